"""Questions about nothing in particular, whose vectors tell what cosines a model gives to unrelated texts.

A server may have one official answer and no chat to compare with. A model also finds all texts alike in a language
that it does not know, so there are several languages.
"""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from bot.domain.ports import Embedder
from bot.memory.search.vectors import Floats

_SPREAD = 0.076  # The default model's cosines of unrelated texts have this standard deviation.
_ENGLISH = (
    "Why do owls hunt at night?", "How long should I boil an egg?", "Who painted the old bridge?",
    "Where can I rent a canoe?", "What does a violin cost?", "Is it safe to eat snow?",
    "When did the empire fall?", "How do I remove a wine stain?", "Which train goes to the coast?",
    "Can a goalkeeper score?", "Why is my knee swollen?", "What is the square root of nine?",
    "How are taxes refunded?", "Do tulips need shade?", "Who wrote that poem?",
    "How far away is Saturn?", "Should I invite my aunt?", "What causes earthquakes?",
    "How do I knit a scarf?", "Why does the engine stall?", "Are chess openings worth learning?",
    "How is glass made?", "When do babies start to walk?", "What does a judge earn?",
)  # fmt: skip
_OTHERS = (
    ("Por que as corujas caçam à noite?", "Quanto tempo devo cozinhar um ovo?", "Quem pintou a ponte velha?"),
    ("Warum jagen Eulen in der Nacht?", "Wie lange soll ich ein Ei kochen?", "Wer hat die alte Brücke gemalt?"),
    ("Почему совы охотятся ночью?", "Как долго нужно варить яйцо?", "Кто нарисовал старый мост?"),
    ("لماذا يصطاد البوم في الليل؟", "كم من الوقت أسلق البيضة؟", "من رسم الجسر القديم؟"),
    ("उल्लू रात में शिकार क्यों करते हैं?", "अंडा कितनी देर उबालना चाहिए?", "पुराने पुल का चित्र किसने बनाया?"),
    ("올빼미는 왜 밤에 사냥을 하나요?", "달걀은 얼마나 오래 삶아야 하나요?", "그 오래된 다리는 누가 그렸어요?"),
    ("猫头鹰为什么在晚上捕食？", "鸡蛋应该煮多长时间？", "那座老桥是谁画的？"),
    ("フクロウはなぜ夜に狩りをするのですか？", "卵はどのくらい茹でればいいですか？", "あの古い橋は誰が描きましたか？"),
)
TEXTS = (*_ENGLISH, *(text for language in _OTHERS for text in language))


@dataclass(frozen=True, slots=True)
class Unrelated:
    english: Floats
    others: Floats  # Each language has a table.
    scale: float

    @classmethod
    async def of(cls, embedder: Embedder) -> Self:
        english, others = np.split(np.asarray(await embedder.embed(TEXTS)), [len(_ENGLISH)])
        cosines = np.vecdot(english[:, None], english)[~np.eye(len(english), dtype=bool)]
        # Where they spread more, more unrelated texts come near by chance.
        scale = np.clip(_SPREAD / max(cosines.std(), 1e-6), 0.6, 1.2)
        return cls(english, others.reshape(len(_OTHERS), -1, english.shape[1]), float(scale))

    def similarity(self, cosines: Floats, question: Floats, text: str) -> Floats:
        """The result is 0 for unrelated texts and about 1 for the same meaning, whatever the model."""
        english, script = float(np.vecdot(self.english, question).mean()), _script(text)
        alike = [at for at, language in enumerate(_OTHERS) if _script(language[0]) == script] or range(len(_OTHERS))
        own = max(english, float(np.median(np.vecdot(self.others[list(alike)], question), axis=1).max()))
        # The more a language stands out, the less the model can tell its texts apart.
        usual = min(max(own + (own - english) / 2, 0), 0.95)
        return np.asarray((self.scale * (cosines - usual) / (1 - usual)).clip(0), np.float32)


def _script(text: str) -> str:
    names = Counter(unicodedata.name(letter, "").partition(" ")[0] for letter in text[:200] if letter.isalpha())
    # Any language borrows English words, and Japanese has several scripts.
    found = max(names, key=lambda name: names[name] * (1 if name == "LATIN" else 5), default="")
    return "CJK" if found in ("HIRAGANA", "KATAKANA") else found
