"""Turns a model's answer into facts, believing only what the messages bear out."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import json_repair

from bot.domain.facts import names
from bot.domain.facts.fact import Fact
from bot.domain.facts.relations import EQUALS, IS, NAMED
from bot.domain.messages import Message
from bot.domain.text.strings import QUESTION_MARKS, printable
from bot.memory.facts import wording

NAME_CHARACTERS = 100
FACTS_A_MESSAGE = 20
# A fact is an object, which ends early at a string that is never closed, or a list of three strings.
_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:[^"\\{}]|\\[^{}])*+")*+\}?')
_ROW = re.compile(r'\[\s*(?:(\d{1,4})\s*,\s*)?((?:"(?:[^"\\\n]|\\.)*"\s*,\s*){2}"(?:[^"\\\n]|\\.)*")\s*\]')
_ENDS_WHOLE = re.compile(r"""(?::\s*"(?:[^"\\]|\\.)*+"[\s,]*+|:\s*\d++\s*,\s*|\}|^\[.*\])\Z""", re.DOTALL)
_CURLY_QUOTED = re.compile(r":\s*“([^“”]*)”")  # json_repair leaves the closing quote in the value.
_LONGEST_REPAIR = 500  # No fact of more characters is repaired, since json_repair can take quadratic time.
_NOTHING = re.compile(r"\[\s*\]|\{\s*\}")
_SENTENCE = re.compile(rf"[^.!\n{QUESTION_MARKS}]+[.!\n{QUESTION_MARKS}]*")
# "Did you know that ...?" and "Can you note that ...?" do state something.
_QUESTION = re.compile(
    rf"\s*(am|is|are|was|were|do|does|did|should|wh\w+|how) (?!you ).*[{QUESTION_MARKS}]", re.IGNORECASE
)
_POSSESSIVE = re.compile(r"(.+?)(?:['’]s |의 |の|的)(.+)")


@dataclass(frozen=True, slots=True)
class Triple:
    source: int  # This is the message's number in the batch, from 1, or 0 if the model gave none.
    subject: str
    relation: str
    object: str


def salvage(answer: str) -> list[Triple] | None:
    """Finds every whole triple, whatever is around it. Returns None if there is none, and no empty list either."""
    found = []
    for text in _OBJECT.findall(answer):
        if "subject" not in text.lower() or not isinstance(parsed := _parsed(text), dict):
            continue
        fields = {name.lower(): _tidied(value) for name, value in parsed.items()}
        relation, source = fields.get("relation") or fields.get("predicate"), fields.get("message", "")
        if relation and fields.get("subject") and fields.get("object"):
            number = int(source) if re.fullmatch(r"\d{1,4}", source) else 0
            found.append(Triple(number, fields["subject"], relation, fields["object"]))
    for source, strings in _ROW.findall(answer):
        if isinstance(parts := _parsed(f"[{strings}]"), list) and len(parts) == 3:
            found.append(Triple(int(source or 0), *map(_tidied, parts)))
    return found if found or _NOTHING.search(answer) else None


def statements(text: str) -> str:
    """Drops plain questions, since "Do I live in Seoul?" says nothing about Seoul."""
    return "".join(sentence for sentence in _SENTENCE.findall(text) if not _QUESTION.match(sentence))


def ground(triples: Sequence[Triple], batch: Sequence[Message], *, trusted: bool = False) -> list[Fact]:
    """Unless the model is `trusted`, rules for English wording overrule it."""
    said = {message.id: set(names.words_in(statements(message.text), filler=True)) for message in batch}
    everything = {word for message in batch for word in names.words_in(message.text, filler=True)}
    facts: dict[int, dict[tuple[str, ...], Fact]] = {message.id: {} for message in batch}
    for triple in triples:
        if max(map(len, (triple.subject, triple.relation, triple.object))) > NAME_CHARACTERS:
            continue
        sources = [message for message in batch if _within(triple.object, said[message.id])]
        cited = [message for message in batch[triple.source - 1 : triple.source] if message in sources]
        # With a wrong number, the words must leave no doubt about who said it.
        if not cited and len({message.author_id for message in sources}) != 1:
            continue
        source = (cited or sources)[0]
        known = facts[source.id]
        fact = _fact(triple, source, batch, everything if cited else said[source.id], trusted)
        if fact and len(known) < FACTS_A_MESSAGE:
            statement = (fact.node, fact.aspect, fact.relation, names.key(fact.object))
            known.setdefault(statement, replace(fact, number=len(known)))
    return [fact for known in facts.values() for fact in known.values()]


def _fact(triple: Triple, source: Message, batch: Sequence[Message], context: set[str], trusted: bool) -> Fact | None:
    # Small models mix up who has the name.
    if not trusted and (named := wording.named_thing(triple.object, source.text)) is not None:
        triple = replace(triple, subject=f"my {named or 'name'}", relation=NAMED)
    member, aspect = _member(triple.subject, source, batch)
    if (aspect or not member) and not _within(aspect or triple.subject, context):
        return None
    written = wording.tidied(triple.relation)
    # A relation from outside the vocabulary is kept only in the batch's own words.
    relation = wording.relation_for(written) or (written if _within(written, context) else "")
    if member and names.key(aspect) == "name" and relation in (IS, EQUALS, NAMED):
        aspect, relation = "", NAMED
    if member and not aspect:
        relation = relation if trusted else wording.for_a_member(relation, triple.object, source.text)
    elif not trusted and set(names.words(aspect or triple.subject)) <= set(names.words(written)):
        return None  # The model took the verb for the subject.
    else:
        relation = wording.for_a_thing(relation, aspect or triple.subject, triple.object, written, trusted=trusted)
    if not relation or (not member and names.key(triple.subject) == names.key(triple.object)):
        return None
    thing = names.owned(triple.object)
    return Fact(
        member.speaker if member else triple.subject,
        relation,
        f"{source.speaker}'s {thing}" if thing else triple.object,
        source.time,
        source.session,
        source.id,
        tuple(message.id for message in batch),
        subject_id=member.author_id if member else "",
        aspect=aspect,
    )


def _member(subject: str, source: Message, batch: Sequence[Message]) -> tuple[Message | None, str]:
    """Returns a message by the member whom the subject names, and the thing of theirs that it is about."""
    speakers = {message.speaker.casefold(): message for message in (*batch, source)}
    if subject.casefold() in speakers:
        return speakers[subject.casefold()], ""
    if names.is_self(subject):
        return source, ""
    if thing := names.owned(subject):
        return source, thing
    if (match := _POSSESSIVE.fullmatch(subject)) and match[1].casefold() in speakers:
        return speakers[match[1].casefold()], match[2]
    return None, ""


def _within(name: str, said: set[str]) -> bool:
    words = names.words(name)
    return bool(words) and said.issuperset(words)


def _parsed(text: str) -> object:
    """Returns None if the text is cut off within a value, which a repair would pass off as whole."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    if len(text) <= _LONGEST_REPAIR and _ENDS_WHOLE.search(text):
        with suppress(ValueError, RecursionError):
            return json_repair.loads(_CURLY_QUOTED.sub(r': "\1"', text))
    return None


def _tidied(value: object) -> str:
    return printable(" ".join(str(value).split())).rstrip(".,;。") if type(value) in (str, int) else ""
