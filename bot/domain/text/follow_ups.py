"""The words of a question that name its topic, as against those that could be asked about anything."""

import re
from collections.abc import Collection, Iterable

from bot.domain.text.terms import terms

POINTS_BACK = re.compile(
    r"^\W*(?:and|but|so|also|what about|how about|e|mas|então)\b"
    r"|\b(?:that|it|those|them|they|he|she|(?<!\bis )(?<!\bare )(?<!\bwas )(?<!\bwere )there(?!'s| is| are)"
    r"|[dn]?isso|d?el[ae]s?|그(?:거|건|게|걸|것|때|럼)\w*|거기\w*)\b"
    r"|那[个個么麼]|[它她]|(?<!其)他|^那|呢\W*$"
)
_CARRIED, _CARRIED_IN_ALL = 0.8, 3.0  # A carried word, and all those of one message, weigh at most so much.
_SHORT = 3  # words
_UNSPACED = "\u3000"  # Chinese, Japanese and Korean letters come after this one.
_GENERAL_WORDS = """
    say tell mention remember remind recall please talk discuss kind type anyone anybody someone somebody something
    anything somewhere anywhere else ever yet still already exactly actually really instead since far one thing way
    come go get make take give find see look know think try use need want ask happen work help start end finish agree
    decide suggest propose report reply respond confirm explain change fix solve resolve cause handle cost affect
    workaround solution answer reason result outcome conclusion decision status update progress news latest plan next
    alternative option example detail link number date time deadline price problem issue idea response objection
    long many much often good better successful possible available
    o os as um uma de da dos das em na para pra por com que qual quais quem quando onde como quanto porque e é foi tem
    há já se alguém algum alguma achou encontrou resolveu sabe disse aconteceu decidiu funcionou custa solução
    alternativa motivo causa resultado prazo preço exemplo detalhes novidade resposta problema
"""
_GENERAL = frozenset(terms(_GENERAL_WORDS))
# Korean words carry endings, and Chinese has no spaces, so these are cut out of the text.
_GENERAL_UNSPACED = re.compile(
    r"\b(?:누[가구]|언제|어디|왜|어떻|어떤|얼마|무슨|뭐|혹시|해결|방법|우회|대안|이유|원인|결과|결론|결정|링크|마감|가격|비용|문제"
    r"|예시|자세|찾|있|없|했|됐|되|나왔|고쳤|고친|걸[려렸]|사람)\w*"
    r"|有人|[为為]?什[么麼]|怎[么麼][样樣]?|[时時]候|多[少久]|哪[里裡]?|解[决決]|[办辦方]法|方案|替代|[临臨][时時]|原因|[结結][果论論]"
    r"|[决決]定|[链鏈]接|截止|日期|[价價]格|[问問][题題]|例子|[进進]展|[后後][来來]|找到|想到|修[好复復]|[谁誰有没沒是的了吗嗎呢在钱錢]"
)


def topic_words(text: str) -> tuple[set[str], bool]:
    """Returns the terms that name a topic, and whether the text also has words that any topic would suit."""
    rest, cuts = _GENERAL_UNSPACED.subn(" ", POINTS_BACK.sub(" ", text.lower()))
    found = set(terms(rest, syllables=False))
    return found - _GENERAL, bool(cuts or found & _GENERAL)


def is_follow_up(text: str) -> bool:
    """Tells whether a question names too little of its topic to be understood alone."""
    words = _word_count(topic_words(text[:2000])[0])
    return words <= (_SHORT if POINTS_BACK.search(text[:2000].lower()) else 1)


def carried_terms(before: Iterable[str], subject: Collection[str], known: Collection[str]) -> dict[str, float]:
    """Weighs the topic of the exchange `before`, if a question's own `subject` is so short that it may rely on it."""
    found = dict[str, float]()
    for text in before if 0 < _word_count(subject) <= _SHORT else ():
        words = sorted(topic_words(text)[0].difference(known, found))
        weight = min(_CARRIED, _CARRIED_IN_ALL / max(_word_count(words), 1))
        # Single syllables are searched too, as those of the question are.
        syllables = [part for word in words if word >= _UNSPACED for part in terms(word)]
        found |= {term: weight for term in words + syllables if term not in known}
    return found


def _word_count(found: Iterable[str]) -> float:
    """Scripts without spaces give overlapping pairs of characters, about two for a word."""
    return sum(0.5 if term >= _UNSPACED else 1 for term in found)
