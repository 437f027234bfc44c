"""`/knowledge answer`, `list` and `remove`."""

import re

from bot.commands.handlers.ignore import ignored_lines
from bot.commands.invocation import Invocation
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
from bot.memory.reach import hides_past

_ANSWER = (
    Option("question", "The question, as a member would ask it"),
    Option("text", "The answer"),
    Option("scope", "Who may be shown it (default: server)", required=False, choices=("server", "channel")),
)
_WANTED = Option("text", "Words to look for, a number to read in full, or `page 2`", required=False)
_NUMBER = Option("text", "Its number in `list`")
_PAGE = 10


@Command("answer", "Give the official answer to a question", _ANSWER, slash="knowledge", rank=Rank.STAFF)
async def answer(use: Invocation) -> Answer:
    """It comes first whenever somebody asks that, in any words. The same question given again replaces it."""
    core, place, question, text = use.core, use.place, use.text("question"), use.text("text")
    check_text("question", question, limits.OFFICIAL_QUESTION_CHARACTERS)
    check_text("answer", text)
    for_server = use.text("scope", "server") == "server"
    if not (for_server or use.policy.respond):
        raise InputError("I am turned off in this channel, so I store nothing for it")
    asked, given = (Said(id, use.call.caller, words, use.time) for id, words in ((QUESTION, question), (ANSWER, text)))
    added = await core.store.official_answers.add(place, asked, given, core.count, for_server=for_server)
    await put_in_force(core, added)
    done = "Replaced" if added.replaces else "Saved as"
    return Answer(
        f"{done} official answer {added.number}. {_readers(use, for_server)} "
        f"`/knowledge remove {added.number}` erases it."
    )


def _readers(use: Invocation, for_server: bool) -> str:
    place = use.place
    if place.is_own_server or (place.is_dm and not for_server):
        return "It can be shown only in this conversation."
    if for_server:
        shared = ", except in channels shared with another organisation" if place.kind.shares_channels else ""
        return f"Anybody on this server can now be shown it{shared}."
    if hides_past(use.core.platforms, place):
        return "It is for this channel, but is not shown while somebody here lacks Read Message History."
    if place.private:
        return "It can be shown only in this private thread."
    return "It can be shown in this channel, and in others whose readers can all read this one."


@Command("list", "See the official answers that can be used here", (_WANTED,), slash="knowledge")
async def list_knowledge(use: Invocation) -> Answer:
    """The newest come first. An answer keeps its number for as long as it stands."""
    ignored = await ignored_lines(use) if use.rank >= Rank.STAFF and not use.text("text") else []
    return Answer("\n".join([*await _answer_lines(use), *ignored]))


async def _answer_lines(use: Invocation) -> list[str]:
    table, words, page = use.core.store.official_answers, use.text("text"), 1
    if _number_in(words) is not None:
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
        if words:
            return ["No official answer that can be used here has all those words."]
        return ["No official answer can be used here yet. Staff give one with `/knowledge answer`."]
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
    here = {use.place.pool: ", for this thread", use.place.channel: ", for this channel", use.place.server: ""}
    scope = here.get(one.place.owner, ", from another channel")
    return f"{plain(one.answer.speaker)}, {day(one.answer.time, use.policy.timezone)}{scope}"


@Command("remove", "Erase an official answer", (_NUMBER,), slash="knowledge", rank=Rank.STAFF, run_late=True)
async def remove(use: Invocation) -> Answer:
    """My replies that repeat it leave my memory too. What a correction overruled can be recalled again."""
    one = await _named(use, use.place.server, use.place.pool, use.place.channel)
    entry = use.audit_entry(f"remove an official answer (number {one.number})", one.place.owner)
    await erase(use.core, Selection(use.place.server, sessions=(one.place.session,)), thorough=False, audit_entry=entry)
    return Answer(f"Erased official answer {one.number}.")


async def _usable(use: Invocation, *owners: str) -> dict[str, int]:
    """Those of `owners` count even if they may not be shown here."""
    if not use.state.knowledge:
        return {}
    pools = *(await use.reader()).reach.knowledge, *(knowledge_pool(owner, ANSWERS) for owner in owners)
    return await use.core.store.official_answers.numbers(use.place.server, pools)


def _number_in(text: str) -> int | None:
    found = re.fullmatch(r"[`*]*#?(\d{1,18})\.?[`*]*", text)
    return int(found[1]) if found else None


async def _named(use: Invocation, *owners: str) -> OfficialAnswer:
    """An answer that this place may not use gets the same error as one that never was."""
    if (wanted := _number_in(use.text("text"))) is None:
        raise InputError("name one official answer by its number in `/knowledge list`; nothing was changed")
    homes = [session for session, number in (await _usable(use, *owners)).items() if number == wanted]
    if not (found := await use.core.store.official_answers.at(homes)):
        raise InputError(f"no official answer here has the number {wanted}; `/knowledge list` shows the numbers")
    return found[0]
