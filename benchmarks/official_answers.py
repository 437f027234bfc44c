"""Measures how often a question brings its own official answer first, and an unrelated one brings any.

    python -m benchmarks.official_answers NAME.history.jsonl [...] [--elsewhere OTHER.questions.jsonl ...]

The official answers are the stored questions of NAME.questions.jsonl with their evidence, and as many more of the
chats' questions, each with the replies that name its asker, as make 1,000. The chats are stored beside them.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.fit_recall import read_lines

_REPLIES_WITHIN = 30  # messages


@dataclass
class Pair:
    chat: int
    question: str
    answer: str
    reworded: list[str] = field(default_factory=list)


def read_pairs(histories: Sequence[Path], size: int) -> list[Pair]:
    labelled, mined = list[Pair](), list[Pair]()
    for chat, path in enumerate(histories):
        lines = read_lines(path)
        texts = {line["id"]: line["text"] for line in lines}
        questions = read_lines(path.with_name(path.name.replace(".history.", ".questions.")))
        for stored in (one for one in questions if one["kind"] in ("replied", "thanked")):
            evidence = set(stored["evidence"])
            reworded = [one for one in questions if one["kind"] == "reworded" and evidence & set(one["evidence"])]
            questions = [one for one in questions if one not in reworded]
            answer = "\n".join(texts[id] for id in stored["evidence"])
            labelled.append(Pair(chat, stored["question"], answer, [one["question"] for one in reworded]))
        # Whoever asked a labelled question may have repeated it, which would make a second right answer.
        known = {pair.question for pair in labelled}
        askers = {line["author"] for line in lines if line["text"] in known}
        for at, line in enumerate(lines):
            if "?" in line["text"] and len(line["text"].split()) >= 7 and line["author"] not in askers:
                askers.add(line["author"])
                name = re.compile(rf"{re.escape(line['author'])}[:,] *")
                after = (one["text"] for one in lines[at + 1 : at + _REPLIES_WITHIN])
                if replies := [name.sub("", text) for text in after if name.match(text)]:
                    mined.append(Pair(chat, line["text"], "\n".join(replies[:3])))
    pick = random.Random(0)
    pairs = [*labelled, *pick.sample(mined, min(max(size - len(labelled), 0), len(mined)))]
    pick.shuffle(pairs)  # The newer of two wins, which must favour neither kind.
    return pairs
