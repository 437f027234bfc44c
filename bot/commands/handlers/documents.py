"""`/knowledge add` and `refresh`, and what `list` and `remove` do for sources of documents."""

import asyncio
from contextlib import suppress

from bot.commands.addresses import comparable, number_in, one_address
from bot.commands.invocation import Invocation
from bot.commands.knowledge_scope import SCOPE, chosen_owner, readers, scope_of
from bot.commands.source_text import at_address, public_address, status
from bot.commands.spec import Command, Option
from bot.documents import sources
from bot.domain.commands import Answer, Rank, to_paste
from bot.domain.documents import Source
from bot.domain.errors import InputError, PlatformError
from bot.domain.messages import Attachment
from bot.domain.places import DOCUMENTS, knowledge_pool
from bot.domain.records import Selection
from bot.domain.text.strings import counted, excerpt, literal

_ADD = (Option("text", "The address of a site, a sitemap, an llms.txt or one page", required=False), SCOPE)
_FILE = "A file to read in place of an address: Markdown, reStructuredText, HTML, text or PDF"
_WHICH = Option("text", "Its address, or its number in `list` (default: all)", required=False)
_FAULTS = 15
_TRY_SECONDS = 3
_ASK_OPERATOR = "my operator sees the cause with `backscroll knowledge list`"


@Command("add", "Have me read your documentation", _ADD, slash="knowledge", rank=Rank.ADMIN, slow=True, file=_FILE)
async def add(use: Invocation) -> Answer:
    """I read the pages under that address, answer from them with links, and read them again each day.

    Or attach a file, on Slack to a message with `!knowledge add`. A file of the same name replaces it.
    """
    owner, text = chosen_owner(use), use.text("text")
    if use.call.attachments:
        if text:
            raise InputError("with a file, write at most `server` or `channel`. Add an address by itself")
        return Answer("\n".join([await _add_file(use, owner, file) for file in use.call.attachments]))
    if not text:
        example = to_paste(use.place, "/knowledge add text:https://docs.example.org/")
        raise InputError(f"give an address, as in {example}, or attach a file")
    address = use.core.readers.site_address(one_address(text))
    held = await use.core.store.documents.sources(use.place.server, [knowledge_pool(owner, DOCUMENTS)])
    working = (one.address for one in held if one.kind == "site" and one.pages and not one.fault)
    address = next((one for one in working if comparable(one) == comparable(address)), address)  # It gets no twin.
    await _try_address(use, address)
    source = await sources.add(use.core, owner, address, use.call.caller.id, tell=use.place)
    return Answer(
        f"I am reading {_name(source)} as source {source.number}, and will say here when I have finished. "
        f"`/knowledge list` shows how far I am. {await _readers(use, source)}"
    )


async def _try_address(use: Invocation, address: str) -> None:
    """Refuses at once what can never be read. A site that is slow or down is left to the job, which tries again."""
    loader = use.core.readers.open("site", address, "")
    try:
        with suppress(TimeoutError, PlatformError):
            async with asyncio.timeout(_TRY_SECONDS):
                await loader.listed()
    except InputError as error:
        raise InputError(f"I cannot read {literal(address)}: {excerpt(str(error), 300)}. Nothing was added") from None
    finally:
        await loader.close()


async def _add_file(use: Invocation, owner: str, file: Attachment) -> str:
    try:
        source = await sources.add_file(use.core, owner, file, use.call.caller.id, use.place)
    except (InputError, PlatformError) as error:
        return f"That did not work for {literal(file.name)}: {excerpt(str(error), 300)}."
    lacking = "".join(f"Note: {excerpt(cause, 200)}. " for _, cause in await use.core.store.documents.faults(source, 1))
    return (
        f"I have read {_name(source)} as source {source.number}. {lacking}{await _readers(use, source)} "
        f"`/knowledge remove {source.number}` erases it, and `forget-me` does not."
    )


async def _readers(use: Invocation, source: Source) -> str:
    """A source that is added for one channel stays open to the server if it was added for that too."""
    if source.owner != source.server:
        wider = await use.core.store.documents.sources(source.server, [knowledge_pool(source.server, DOCUMENTS)])
        if twin := next((one for one in wider if one.address == source.address), None):
            return f"The whole server can still be shown it as source {twin.number}, until you remove that."
    return readers(use, source.owner)


@Command("refresh", "Read the documentation again now", (_WHICH,), slash="knowledge", rank=Rank.STAFF)
async def refresh(use: Invocation) -> Answer:
    """I do that each day anyway. Only pages that have changed are stored again, and an outage loses none."""
    chosen = await usable_sources(use)
    if text := use.text("text"):
        if not (named := named_source(chosen, text)):
            raise InputError("no source here has that address or number; `/knowledge list` shows them")
        chosen = [named]
    if not chosen:
        raise InputError("no documents can be used here yet. An admin adds some with `/knowledge add`")
    if not (chosen := [one for one in chosen if one.kind != "file"]):
        raise InputError("I cannot fetch an attached file again. To replace it, add a file of the same name")
    await sources.refresh(use.core, *chosen, tell=use.place)
    what = _name(chosen[0]) if len(chosen) == 1 else counted(len(chosen), "source")
    return Answer(f"I am reading {what} again, and will say here when I have finished.")


async def usable_sources(use: Invocation, *owners: str) -> list[Source]:
    """Those of `owners` count even if they may not be shown here."""
    if not use.state.knowledge:
        return []
    pools = [*(await use.reader(wide=False)).reach.documents, *(knowledge_pool(owner, DOCUMENTS) for owner in owners)]
    return list(await use.core.store.documents.sources(use.place.server, pools)) if pools else []


def named_source(known: list[Source], text: str) -> Source | None:
    return next((one for one in known if one.number == number_in(text)), None) or at_address(known, text)


async def wiped_with(use: Invocation, selection: Selection) -> str:
    """Names the sources that a wipe of these places takes."""
    store, known = use.core.store, await use.core.store.documents.sources(selection.server)
    if known and (selection.sessions or selection.channel):
        threads = await store.sessions.within(selection.server, selection.channel) if selection.channel else ()
        owners = {*selection.sessions, selection.channel, *(place.session for place in threads)}
        known = [one for one in known if one.owner in owners]
    pages = counted(sum(one.pages for one in known), "page")
    return f" and {counted(len(known), 'source')} of documents ({pages})" if known else ""


async def remove_source(use: Invocation, source: Source) -> Answer:
    await sources.remove(use.core, source, use.call.caller.id)
    return Answer(f"Erased source {source.number}, {_name(source)}, with its {counted(source.pages, 'page')}.")


def source_lines(use: Invocation, known: list[Source], words: str) -> list[str]:
    found = [one for one in known if all(word in public_address(one).casefold() for word in words.casefold().split())]
    if not found:
        return []
    return [f"**{counted(len(found), 'source')} of documents**", *(f"- {_line(use, one)}" for one in found)]


async def source_in_full(use: Invocation, source: Source) -> list[str]:
    lines = [_line(use, source)]
    if source.failed and source.kind == "folder":
        return [*lines, f"For each page that could not be read, {_ASK_OPERATOR}."]
    faults = await use.core.store.documents.faults(source, _FAULTS)
    lines += [f"- {literal(address)}: {excerpt(cause, 200)}" for address, cause in faults]
    return lines + [f"- and {source.failed - _FAULTS:,} more"] * (source.failed > _FAULTS)


def _line(use: Invocation, source: Source) -> str:
    line = f"**{source.number}** {_name(source)} ({status(source, use.policy.timezone)}{scope_of(use, source.owner)})"
    if not source.fault:
        return line
    cause = _ASK_OPERATOR if source.kind == "folder" else excerpt(source.fault, 300)  # It may name a path.
    return f"{line}. The last reading failed: {cause}."


def _name(source: Source) -> str:
    return literal(address) if (address := public_address(source)) else "a folder of my operator's"
