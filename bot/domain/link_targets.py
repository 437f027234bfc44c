"""Which message of a cited conversation a link leads to."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from bot.domain.conversations import Conversation, asks, is_source
from bot.domain.messages import Message
from bot.domain.text.terms import terms

_READ = 2000  # characters of each text


class LinkTargets:
    """Serves the citations of one text, in their order."""

    def __init__(self, question: str) -> None:
        self._terms = cache(lambda text: frozenset(terms(text[:_READ], syllables=False)))
        self._asked = self._terms(question)
        self._last: dict[int, Message] = {}

    def of(self, conversation: Conversation, sentence: str) -> Message:
        """Unless the sentence clearly draws on another message, a conversation's link stays where it was."""
        if conversation.is_official:
            return conversation.best
        if conversation.is_document:
            return self._piece(conversation, sentence)
        best = conversation.best
        usual = self._last.get(best.id, best)
        # The words of the question would lead to whoever asked it before, and names to whoever was addressed.
        names = (self._terms(speaker) for speaker in {one.speaker for one in conversation.messages})
        said = self._terms(sentence).difference(self._asked, *names)

        shared = {one: len(said & self._terms(one.text)) for one in (usual, *_linkable(conversation))}
        clear = (one for one in shared if one == usual or shared[one] >= max(min(2, len(said) / 2), 1))
        target = max(clear, key=lambda one: shared[one] / 2 if shared[one] and asks(one) else shared[one])
        self._last[best.id] = target
        return target

    def _piece(self, page: Conversation, sentence: str) -> Message:
        """Words count for less the more of the page's pieces hold them. Among equals, the best match wins."""
        said = {one: self._terms(sentence) & self._terms(one.text) for one in (page.best, *page.messages)}
        spread = Counter(term for held in said.values() for term in held)
        shared = {one: sum(1 / spread[term] for term in held) for one, held in said.items()}
        # One word in common may be chance, unless the sentence has hardly any other.
        return max(shared, key=lambda one: shared[one] + (one == page.best) * (len(self._terms(sentence)) > 1))


def _linkable(conversation: Conversation) -> Sequence[Message]:
    """Lists the newest first. A point of a catch-up may also cite other threads, whose places are not at hand."""
    place = conversation.label.place
    here = (one for one in conversation.messages if one.session == place.session or one.external_id == place.root_id)
    return [one for one in here if is_source(one)][::-1]
