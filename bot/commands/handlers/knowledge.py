"""`/knowledge answer`, `list` and `remove`."""

import re

from bot.commands.addresses import number_in
from bot.commands.handlers import documents
from bot.commands.handlers.ignore import ignored_lines
from bot.commands.invocation import Invocation
from bot.commands.knowledge_scope import SCOPE, chosen_owner, readers, scope_of
from bot.commands.official_answers import put_in_force
from bot.commands.spec import Command, Option
from bot.domain import limits
from bot.domain.commands import Answer, Rank
from bot.domain.errors import InputError
from bot.domain.messages import Said
from bot.domain.official_answers import ANSWER, QUESTION, OfficialAnswer, check_text
from bot.domain.places import ANSWERS, knowledge_pool
from bot.domain.records import Selection
from bot.domain.text.strings import counted, excerpt, plain
from bot.domain.transcript import day
from bot.forgetting.confirming import doubtful
from bot.forgetting.erase import erase
from bot.memory.api import CONFIRM_SECONDS

_ANSWER = (
    Option("question", "The question, as a member would ask it"),
    Option("text", "The answer"),
    SCOPE,
)
_WANTED = Option("text", "Words to look for, a number to read in full, or `page 2`", required=False)
_NUMBER = Option("text", "Its number in `list`, or a source's address")
_PAGE = 10
_NO_DOCUMENTS = "Nor can any documents. An admin adds some with `/knowledge add`."


@Command("answer", "Give the official answer to a question", _ANSWER, slash="knowledge", rank=Rank.STAFF)
async def answer(use: Invocation) -> Answer:
    """It comes first whenever somebody asks that, in any words. The same question given again replaces it."""
    core, place, question, text = use.core, use.place, use.text("question"), use.text("text")
    check_text("question", question, limits.OFFICIAL_QUESTION_CHARACTERS)
    check_text("answer", text)
    owner = chosen_owner(use)
    for_server = owner == place.server
    asked, given = (Said(id, use.call.caller, words, use.time) for id, words in ((QUESTION, question), (ANSWER, text)))
    added = await core.store.official_answers.add(place, asked, given, core.count, for_server=for_server)
    await put_in_force(core, added)
    done = "Replaced" if added.replaces else "Saved as"
    return Answer(
        f"{done} official answer {added.number}. {readers(use, owner)} `/knowledge remove {added.number}` erases it."
    )


@Command("list", "See the documents and official answers that can be used here", (_WANTED,), slash="knowledge")
async def list_knowledge(use: Invocation) -> Answer:
    """Each keeps its number for as long as it stands. A source's number shows the pages that could not be read."""
    text, sources = use.text("text"), await documents.usable_sources(use)
    if text and (source := documents.named_source(sources, text)):
        return Answer("\n".join(await documents.source_in_full(use, source)))
    listed = [] if number_in(text) is not None else documents.source_lines(use, sources, text)
    ignored = await ignored_lines(use) if use.rank >= Rank.STAFF and not text else []
    return Answer("\n".join([*listed, *await _answer_lines(use, bool(listed)), *ignored]))


async def _answer_lines(use: Invocation, has_sources: bool) -> list[str]:
    table, words, page = use.core.store.official_answers, use.text("text"), 1
    if number_in(words) is not None:
        (one,) = await _confirmed(use, [await _named(use)])
        question = [f"**{plain(one.question.text)}**"] if one.question else []
        return [
            f"Official answer {one.number} ({_origin(use, one)})",
            *question,
            *map(plain, one.answer.text.splitlines()),
        ]
    if paged := re.search(r"(?:^|\s)page (\d{1,9})$", words, re.IGNORECASE):
        words, page = words[: paged.start()].strip(), int(paged[1])
    homes = [*await _usable(use)]
    if words:
        homes = [one.place.session for one in await table.at(homes) if _holds(one, words)]
    if not homes:
        if has_sources:
            return ["`/knowledge list NUMBER` shows a source with the pages that could not be read."]
        if use.text("text"):
            return ["Nothing that can be used here has all those words."]
        return ["No official answer can be used here yet. Staff give one with `/knowledge answer`.", _NO_DOCUMENTS]
    pages = -(-len(homes) // _PAGE)
    if not 1 <= page <= pages:
        raise InputError(f"the list has {counted(pages, 'page')}")
    shown = reversed(await _confirmed(use, await table.at(homes[::-1][(page - 1) * _PAGE :][:_PAGE])))
    lines = [f"**{counted(len(homes), 'official answer')}**", *(_line(use, one) for one in shown)]
    if pages > 1:
        onward = f" Add `page {page + 1}` for the next." if page < pages else ""
        lines.append(f"Page {page} of {pages}.{onward}")
    return [*lines, "`/knowledge list NUMBER` shows one in full, and `/knowledge list WORDS` searches them."]


async def _confirmed(use: Invocation, answers: list[OfficialAnswer]) -> list[OfficialAnswer]:
    """Leaves out the questions whose originals may have been deleted while the bot was away."""
    gone = await doubtful(use.core, use.place, [one.question.id for one in answers if one.question], CONFIRM_SECONDS)
    return [one._replace(question=None) if one.question and one.question.id in gone else one for one in answers]


def _holds(one: OfficialAnswer, words: str) -> bool:
    text = f"{one.question.text if one.question else ''} {one.answer.text}".casefold()
    return all(word in text for word in words.casefold().split())


def _line(use: Invocation, one: OfficialAnswer) -> str:
    question = f"{excerpt(one.question.text, 70)} → " if one.question else ""
    return f"- **{one.number}** {question}{excerpt(one.answer.text, 90)} ({_origin(use, one)})"


def _origin(use: Invocation, one: OfficialAnswer) -> str:
    scope = scope_of(use, one.place.owner)
    return f"{plain(one.answer.speaker)}, {day(one.answer.time, use.policy.timezone)}{scope}"


@Command(
    "remove", "Erase an official answer or a source", (_NUMBER,), slash="knowledge", rank=Rank.STAFF, run_late=True
)
async def remove(use: Invocation) -> Answer:
    """My replies that repeat it leave my memory too. What a correction overruled can be recalled again."""
    owners = use.place.server, use.place.pool, use.place.channel
    if source := documents.named_source(await documents.usable_sources(use, *owners), use.text("text")):
        return await documents.remove_source(use, source)
    one = await _named(use, *owners)
    entry = use.audit_entry(f"remove an official answer (number {one.number})", one.place.owner)
    await erase(use.core, Selection(use.place.server, sessions=(one.place.session,)), thorough=False, audit_entry=entry)
    return Answer(f"Erased official answer {one.number}.")


async def _usable(use: Invocation, *owners: str) -> dict[str, int]:
    """Those of `owners` count even if they may not be shown here."""
    if not use.state.knowledge:
        return {}
    pools = *(await use.reader(wide=False)).reach.answers, *(knowledge_pool(owner, ANSWERS) for owner in owners)
    return await use.core.store.official_answers.numbers(use.place.server, pools)


async def _named(use: Invocation, *owners: str) -> OfficialAnswer:
    """An answer that this place may not use gets the same error as one that never was."""
    if (wanted := number_in(use.text("text"))) is None:
        raise InputError("name one by its number or address in `/knowledge list`; nothing was changed")
    homes = [session for session, number in (await _usable(use, *owners)).items() if number == wanted]
    if not (found := await use.core.store.official_answers.at(homes)):
        raise InputError(f"no official answer or source here has the number {wanted}; see `/knowledge list`")
    return found[0]
