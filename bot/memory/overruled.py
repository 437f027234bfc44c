"""Works out, when a reply is corrected, what it was asked and where its wrong answer stands."""

from dataclasses import replace

from bot.concurrency.threads import off_loop
from bot.domain.conversations import GAP, is_official
from bot.domain.messages import Message
from bot.domain.places import KNOWLEDGE, Place
from bot.domain.text.follow_ups import is_follow_up, topic_words
from bot.memory.corrections import Claim, claim_of
from storage.store import Store
from storage.tables.corrections import Overruled

_BEFORE_TOKENS, _BEFORE = 20_000, 30  # A follow-up's topic is sought in so much of the talk before it.
_QUESTIONS = 3
_MOST_COPIES = 200


async def with_topic(store: Store, place: Place, question: Message) -> list[Message]:
    """Returns the question, after those that a follow-up such as "and on Windows?" needs to be understood."""
    asked = [question]
    before = await store.history.newest(question, _BEFORE_TOKENS, _BEFORE) if is_follow_up(question.text) else []
    by_id = {one.external_id: one for one in before}
    while len(asked) < _QUESTIONS and is_follow_up((first := asked[0]).text):
        earlier = [one for one in before if one.role == "user" and one.position < first.position]
        quoted = by_id.get(first.reply_to or "")
        quoted = by_id.get(quoted.reply_to or "") if quoted and quoted.role == "assistant" else quoted
        if quoted in earlier:
            earlier = [quoted]
        elif not place.parent:  # A channel holds many conversations at once.
            near = [one for one in earlier if first.position - one.position <= GAP]
            earlier = [one for one in near if one.author_id == first.author_id] or near
        earlier = [one for one in earlier if topic_words(one.text)[0]]
        # What the bot was asked is likelier to be the topic than the talk in between.
        if not (earlier := [one for one in earlier if one.origin == "addressed"] or earlier):
            break
        asked.insert(0, earlier[-1])
    return asked


async def find_overruled(
    store: Store, reply: Message, question: str, right: str, cited: list[Message] | None = None
) -> list[Overruled]:
    """Finds what the reply cited or, failing that, plainly repeats, and the copies that others have made of it.

    Give `cited` for a draft, which is not in the log.
    """
    tables, server = store.corrected_replies, Place(reply.session).server
    cited = await _whole(store, cited or await store.reply_sources.cited(reply.id))
    claim = claim_of(question, reply.text, right, cited)
    holders = await tables.holding(server, sorted(claim.wrong))
    if not cited:  # Most words of such a reply are the model's own, so only those that it was shown count.
        shown = [one for one in await tables.shown_to(reply.id) if one.role != "assistant"]
        cited = await _whole(store, await off_loop(sum(len(one.text) for one in shown), _repeated, claim, shown))
        claim = claim_of(question, reply.text, right, cited)
    claim = replace(claim, wrong=frozenset(claim.wrong & holders.keys()) or claim.wrong)
    ids = sorted({number for word in claim.wrong for number in holders.get(word, ())})[-_MOST_COPIES:]
    copies, citing = await store.history.visible(ids), await tables.citing(cited)

    def judge() -> list[Overruled]:
        found = [one for one in copies if KNOWLEDGE not in one.session and claim.is_plainly_in(one.text)]
        found += [one for one, asked in citing if claim.is_about(asked) or claim.is_in(one.text)]
        # The right answer takes over the reply's id.
        return [Overruled.of(one, claim.wrong) for one in dict.fromkeys([*cited, *found]) if one.id != reply.id]

    return await off_loop(sum(len(one.text) for one in (*cited, *copies)), judge)


async def _whole(store: Store, sources: list[Message]) -> list[Message]:
    """An official answer is overruled with its question, whichever of the two was cited."""
    official = await store.official_answers.at([one.session for one in sources if is_official(one)])
    return [*sources, *(row for one in official for row in (one.question, one.answer) if row and row not in sources)]


def _repeated(claim: Claim, shown: list[Message]) -> list[Message]:
    """Returns the messages on the question's subject that share most with the reply."""
    held = {one: len(claim.held_by(one.text)) for one in shown if claim.is_about(one.text) or claim.is_in(one.text)}
    most = max(held.values(), default=0)
    return [one for one, words in held.items() if words and 2 * words > most]
