"""The features of a running bot, in the order in which they are timed. Those that erase come last."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.features.history import Inputs
from benchmarks.features.measure import PATIENCE, Job, Results, at_rest, timed
from benchmarks.features.talk import PlatformTalk, Talk
from bot.domain import notices
from tests.fakes.fake_openai import Script
from tests.fakes.world import button

Step = Callable[[Any, Inputs], Awaitable[object]]  # It takes a Talk, or a PlatformTalk if the terminal lacks it.
_REPLY = r"ack\d+z"
_LIKES = ("tea", "jazz", "chess", "rain", "maps")


@dataclass(frozen=True)
class Feature:
    name: str
    job: Job
    use: Step
    before: Step | None = None  # This runs before each use, and is not timed.
    once: bool = False
    terminal: bool = True


def typed(words: str, answer: str, **options: str | bool) -> Step:
    """An option's text may name attributes of `Inputs`, as in "{0.topic}"."""

    async def run(talk: Talk, inputs: Inputs) -> None:
        filled = {name: one.format(inputs) if isinstance(one, str) else one for name, one in options.items()}
        found = await talk.command(words, answer, **filled)
        inputs.number = found[1] if found.groups() else inputs.number

    return run


async def _reply(talk: Talk, inputs: Inputs) -> None:
    await talk.ask(inputs.question)


async def _look_up(talk: Talk, inputs: Inputs) -> None:
    talk.chat.model.scripts.append(Script(tool=("search", {"query": inputs.topic})))
    await _reply(talk, inputs)


async def _correct(talk: Talk, inputs: Inputs) -> None:
    link = "last"
    if isinstance(talk, PlatformTalk):  # On Slack the reply is in a thread, where `last` does not look.
        reply = next(post for post in reversed(talk.chat.posts) if re.search(_REPLY, post.text))
        link = talk.link(reply)
    await talk.command("knowledge correct", "now official answer", link=link, text=inputs.topic)


def _ignoring(verb: str, answer: str) -> Step:
    return lambda talk, inputs: talk.command(f"knowledge {verb}", answer, text=talk.mention(inputs.other))


async def _until_stored(talk: PlatformTalk, condition: str) -> None:
    session = talk.platform.session_id(talk.said.place)
    sql = f"SELECT {condition} FROM log WHERE session = '{session}' AND external_id = '{talk.said.id}' AND hidden = 0"
    await talk.chat.until(lambda: talk.chat.bot.query(sql)[0][0], condition)


async def _say(talk: PlatformTalk, inputs: Inputs) -> None:
    """A member writes in a new thread, without a mention of the bot."""
    talk.said = talk.chat.say(talk.chat.thread(talk.place), inputs.question, mention=None)
    await _until_stored(talk, "count(*) > 0")


async def _edit(talk: PlatformTalk, inputs: Inputs) -> None:
    talk.platform.edit(talk.said, inputs.question)
    await _until_stored(talk, "max(edited) > 0")


async def _delete(talk: PlatformTalk, inputs: Inputs) -> None:
    talk.platform.delete(talk.said)
    await _until_stored(talk, "count(*) = 0")


async def _mark_solved(talk: PlatformTalk, inputs: Inputs) -> None:
    await talk.command("knowledge solved", "Marked", link=talk.link(talk.said))


async def _learn(talk: PlatformTalk, inputs: Inputs) -> None:
    await talk.command("memory learn", re.escape(notices.LEARNED[:20]), confirm=True)


async def _gather_facts(talk: Talk, inputs: Inputs) -> None:
    facts = [{"subject": "I", "relation": "likes", "object": thing} for thing in _LIKES]
    talk.chat.model.background_script = Script(json.dumps({"facts": facts}))
    await talk.go(inputs.channel)
    await talk.command("memory strategy", "graph", value="graph", scope="channel")
    await talk.ask(f"I like {', '.join(_LIKES)}")
    async with asyncio.timeout(PATIENCE):
        while not talk.chat.bot.query("SELECT 1 FROM facts"):
            await asyncio.sleep(0.2)
    talk.chat.model.background_script = Script()


async def _open_help_channel(talk: PlatformTalk, inputs: Inputs) -> None:
    desk = talk.platform.channel(inputs.channel, readers=[talk.member])
    await talk.go(inputs.channel)
    await talk.command("memory set", "staff", setting="staff-channel", value=f"<#{desk.id}>")
    await talk.command("memory set", "review", setting="auto-answer", value="review", scope="channel")
    inputs.asked = inputs.question
    await talk.command("knowledge answer", "official answer", question=inputs.asked, text="It is quokka.")


async def _draft(talk: PlatformTalk, inputs: Inputs) -> None:
    talk.chat.model.scripts.append(Script("It is quokka [1]."))
    await talk.expect("quokka", lambda: talk.chat.say(talk.place, inputs.asked, mention=None))


async def _new_draft(talk: PlatformTalk, inputs: Inputs) -> None:
    await _open_help_channel(talk, inputs)
    await _draft(talk, inputs)


async def _post_draft(talk: PlatformTalk, inputs: Inputs) -> None:
    draft = next(post for post in reversed(talk.chat.posts) if button(post, "post"))
    await talk.expect("quokka", lambda: talk.platform.press(draft, talk.member, "post"))


_NOTE = typed("memory remember", r"Pinned as note (\d+)", text="{0.topic}")
_ANSWER = typed("knowledge answer", r"official answer (\d+)", question="{0.question}", text="{0.topic}")
_IGNORE, _UNIGNORE = _ignoring("ignore", "I now leave"), _ignoring("unignore", "again")
# Before a use, the member may be in that state already.
_HAVE_IGNORED, _HAVE_UNIGNORED = _ignoring("ignore", "I now leave|I already"), _ignoring("unignore", "again|I do not")
FEATURES = (
    Feature("first reply", Job.LINEAR, _reply, once=True),
    Feature("reply", Job.SEARCH, _reply),
    Feature("reply with a look-up", Job.SEARCH, _look_up),
    Feature("why", Job.FIXED, typed("memory why", "It was based on"), _reply),
    Feature("prompt", Job.FIXED, typed("memory prompt", "took about"), _reply),
    Feature("ask", Job.SEARCH, typed("memory ask", _REPLY, text="{0.question}")),
    Feature("search", Job.SEARCH, typed("memory search", "Best matches", text="{0.topic}")),
    Feature("catch-up", Job.FIXED, typed("memory catch-up", _REPLY, text="everywhere {0.period}", confirm=True)),
    Feature("show", Job.FIXED, typed("memory show", "Settings")),
    Feature("set", Job.FIXED, typed("memory set", "is now", setting="tokens", value="4000")),
    Feature("usage", Job.FIXED, typed("memory usage", "By purpose"), _reply),
    Feature("remember", Job.FIXED, _NOTE),
    Feature("forget", Job.FIXED, typed("memory forget", "Forgot", text="{0.number}"), _NOTE),
    Feature("an edit", Job.FIXED, _edit, _say, terminal=False),
    Feature("a delete", Job.FIXED, _delete, _say, terminal=False),
    Feature("solved", Job.FIXED, _mark_solved, _say, terminal=False),
    Feature("audit", Job.FIXED, typed("memory audit", "newest first"), _NOTE),
    Feature("answer", Job.FIXED, _ANSWER),
    Feature("list", Job.FIXED, typed("knowledge list", "shows one in full"), _ANSWER),
    Feature("remove", Job.FIXED, typed("knowledge remove", "Erased", text="{0.number}"), _ANSWER),
    Feature("correct", Job.SEARCH, _correct, _reply),
    Feature("ignore", Job.LINEAR, _IGNORE, _HAVE_UNIGNORED),
    Feature("unignore", Job.FIXED, _UNIGNORE, _HAVE_IGNORED),
    Feature("add a site", Job.FIXED, typed("knowledge add", "I have (?:read|finished) ", text="{0.site}"), once=True),
    Feature("report", Job.FIXED, typed("knowledge report", "Questions", text="{0.period}")),
    Feature("report on everything", Job.LINEAR, typed("knowledge report", "Questions", text="9999d"), once=True),
    Feature("export", Job.LINEAR, typed("memory export", "of yours on this server")),
    Feature("learn", Job.FIXED, _learn, lambda talk, inputs: talk.go(inputs.channel, inputs.past), terminal=False),
    Feature("draft", Job.SEARCH, _draft, _open_help_channel, terminal=False),
    Feature("post a draft", Job.FIXED, _post_draft, _new_draft, terminal=False),
    Feature("facts", Job.FIXED, typed("memory facts", "What I know"), _gather_facts, once=True),
    Feature("opt-out", Job.SEARCH, typed("memory opt-out", "store nothing more"), once=True),
    Feature("forget-me", Job.LINEAR, typed("memory forget-me", "Erased [1-9]", confirm=True), once=True),
    Feature("wipe", Job.LINEAR, typed("memory wipe", "Erased [1-9]", scope="server", confirm=True), once=True),
)


async def measure(talk: Talk, interface: str, inputs: Inputs, results: Results) -> None:
    results.add("start", Job.FIXED, interface, inputs.size, [await talk.start()])
    for feature in FEATURES:
        is_warm_up = feature is FEATURES[0]  # Without it, another feature would pay for the start.
        if not (results.wants(feature.name) or is_warm_up) or not (feature.terminal or interface != "terminal"):
            continue
        with results.attempt(feature.name, feature.job, interface, inputs.size) as runs:
            for _ in range(1 if feature.once else inputs.runs):
                if feature.before:
                    await feature.before(talk, inputs)
                    await at_rest(talk.pid)
                runs.append(await timed(talk.pid, feature.use(talk, inputs)))
