"""Questions about nothing in particular, whose vectors tell what cosine a model gives to unrelated texts.

A server may have one official answer and no chat to compare with. A model also finds all texts alike in a language
that it does not know, so there are several languages.
"""

import numpy as np

from bot.memory.search.vectors import Floats

_PER_LANGUAGE = 3
UNRELATED = (
    *("Why do owls hunt at night?", "How long should I boil an egg?", "Who painted the old bridge?"),
    *("Por que as corujas caçam à noite?", "Quanto tempo devo cozinhar um ovo?", "Quem pintou a ponte velha?"),
    *("Warum jagen Eulen in der Nacht?", "Wie lange soll ich ein Ei kochen?", "Wer hat die alte Brücke gemalt?"),
    *("Почему совы охотятся ночью?", "Как долго нужно варить яйцо?", "Кто нарисовал старый мост?"),
    *("لماذا يصطاد البوم في الليل؟", "كم من الوقت أسلق البيضة؟", "من رسم الجسر القديم؟"),
    *("उल्लू रात में शिकार क्यों करते हैं?", "अंडा कितनी देर उबालना चाहिए?", "पुराने पुल का चित्र किसने बनाया?"),
    *("올빼미는 왜 밤에 사냥을 하나요?", "달걀은 얼마나 오래 삶아야 하나요?", "그 오래된 다리는 누가 그렸어요?"),
    *("猫头鹰为什么在晚上捕食？", "鸡蛋应该煮多长时间？", "那座老桥是谁画的？"),
    *("フクロウはなぜ夜に狩りをするのですか？", "卵はどのくらい茹でればいいですか？", "あの古い橋は誰が描きましたか？"),
)


def usual_cosine(unrelated: Floats, question: Floats) -> float:
    """The more one language stands out, the less the model can tell its texts apart, so the higher the result."""
    by_language = np.median(np.vecdot(unrelated, question).reshape(-1, _PER_LANGUAGE), axis=1)
    return float(np.clip(1.5 * by_language.max() - 0.5 * np.median(by_language), 0, 0.95))
