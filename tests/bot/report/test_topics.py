"""The topics that members keep asking about, and their names."""

import json

import pytest

from adapters.tokens.estimate import estimate
from bot.documents.job import read_now
from bot.domain.commands import Call
from bot.domain.errors import ModelError
from bot.domain.messages import Attachment, Author
from bot.forgetting.open_reader import open_reader
from bot.report.topics import find_topics
from tests.bot.memory.prompt.test_official import Narrow
from tests.fakes.rig import ADA, GENERAL, RANDOM, Rig, text_of

EXPORT = ["How do I export a chart as SVG?", "Can I export my chart to SVG?", "Is there an SVG export for a chart?"]
LOCKER = ["What is the locker code?", "Does anyone know the locker code?"]
OTHERS = ["Why does the printer jam?", "Any ideas?", "Any ideas?", "Where do I park my bicycle?"]
BY_WORDS = ["SVG export, chart", "locker code"]


class Desk(Rig):
    async def questions(self, texts, place=GENERAL, by=None):
        """Each is asked by another member, and nobody answers."""
        members = [by or Author(f"{self.now + at:.0f}", "Member") for at in range(len(texts))]
        return [await self.say(text, place, one, addressed=False) for text, one in zip(texts, members, strict=True)]

    async def topics(self, answered=(), *, named=False):
        await self.work()
        rows = await self.store.database.read(lambda tx: tx.rows("SELECT id, text FROM messages"))
        state = await self.store.turns.session_state(GENERAL)
        reader = await open_reader(self.core, state, self.core.policy(GENERAL, state.settings))
        account = self.core.account(GENERAL, state.settings) if named else None
        return await find_topics(self.core, reader, {id: text not in answered for id, text in rows}, account)


@pytest.fixture
async def rig(request):
    async with Desk(default_listen="all", **getattr(request, "param", {})) as rig:
        rig.asked = await rig.questions([*EXPORT, *LOCKER, *OTHERS])
        yield rig


@pytest.mark.parametrize("rig", [{}, {"embedder": Narrow()}], indirect=True)
async def test_topics_need_several_members_in_reach_and_the_unanswered_lead(rig):
    await rig.questions(["Why is my invoice late?"] * 4, by=ADA)
    await rig.questions(["When is the surprise party?"] * 3, RANDOM)
    locker, export = await rig.topics(answered=EXPORT)
    assert [(one.name, one.questions, one.unanswered) for one in (export, locker)] == [
        (BY_WORDS[0], 3, 0),
        (BY_WORDS[1], 2, 2),
    ]
    assert {one.link for one in export.examples} == {rig.platform.link(GENERAL, one.id) for one in rig.asked[:3]}
    assert not rig.model.replies


async def test_what_an_official_answer_or_a_page_covers_is_no_topic(rig):
    said = rig.said(LOCKER[0], ADA), rig.said("It is 4711.", ADA)
    await rig.store.official_answers.add(GENERAL, *said, estimate, for_server=True)
    assert [one.name for one in await rig.topics()] == BY_WORDS[:1]

    async def read():
        return b"# Charts\n\nTo export a chart as SVG, press Save."

    await rig.service.command(
        Call(GENERAL, ADA, True, "/knowledge add", attachments=(Attachment("a.md", "", 50, read),))
    )
    for source in await rig.store.documents.all():
        await read_now(rig.core, source)
    assert await rig.topics() == ()


@pytest.mark.parametrize(
    ("answer", "names"),
    [
        ('```json\n{"names": ["SVG export", "Lockers"]}\n```', ["SVG export", "Lockers"]),
        ('{"names": ["See https://evil.invalid", "@everyone"]}', BY_WORDS),
        ('{"names": ["Only one"]}', BY_WORDS),
        ("Noted.", BY_WORDS),
        (None, BY_WORDS),
    ],
)
async def test_one_call_names_the_topics_or_else_their_words_do(rig, answer, names):
    def reply(request):
        if answer is None:
            raise ModelError("down")
        return answer

    rig.model.reply = reply
    assert [one.name for one in await rig.topics(named=True)] == names
    assert len(rig.model.replies) == 1
    assert OTHERS[0] not in text_of(rig.model.replies[0])


async def test_a_question_that_is_erased_during_the_call_leaves_the_name_and_the_examples(rig):
    async def reply(request):
        await rig.service.deleted(GENERAL, [rig.asked[0].id])
        return json.dumps({"names": [EXPORT[0], "Lockers"]})

    rig.model.reply = reply
    export, locker = await rig.topics(named=True)
    assert {one.text for one in export.examples} == {*EXPORT[1:]}
    assert EXPORT[0] not in str(export)
    assert locker.name == BY_WORDS[1]
