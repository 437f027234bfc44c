"""Whether a question asks for the latest of something, the first, or what holds now."""

import re
from typing import Literal

from bot.domain.text.months import MONTH

Order = Literal["newest", "oldest", "current", ""]

# After "first" or "last", these words make a date or a name for something else.
_COMPOUND = (
    r"(?!-|\W+(?:and|or) (?:last|first) names?| (?:names?|night|minute|resort|aid|class|floor|line|page|step|half"
    rf"|quarter|of all|but not|(?:\d+ |few |two |three )?(?:hour|\w*day|week|weekend|month|year)s?|{MONTH}"
    r"|spring|summer|autumn|fall|winter)\b)"
)
_NEWEST = (
    r"\b(?:latest|newest|(?:most )?recent(?:ly)?|lately|nowadays|these days|at (?:the moment|present)|currently|still"
    r"|(?<!the )current(?= )|(?<=the )current(?! (?:of|in|through)\b)|(?<!just )(?:right )?now(?!,)|any ?more"
    rf"|up.to.date|(?<!\bat )(?<!\blong )(?<!\bto )(?<!\bwill )last{_COMPOUND}(?: time)?"
    r"|mais recentes?|recentemente|ultimamente|atual(?:mente)?|agora|hoje em dia|ainda"
    r"|(?<!por )[uú]ltim[oa]s?(?! (?:nome|semana|m[eê]s|ano|noite|hora|dias?|\d+)\b)(?: vez)?)\b"
    r"|(?:가장 |제일 )?\b(?:최근|최신|마지막|요즘|오늘날|요새|지금|현재|아직|여전히|이제)\w*"
    r"|最新|最近(?!的?(?:地铁|车站|路))(?:一次)?|最[后後](?:一[次个個])?|(?<![早晚马馬以])上一?次"
    r"|(?<![出发發实實表体體])[现現]在|目前|[如现現当當]今|[当當]前|仍然|[还還]在"
)
_OLDEST = (
    r"\b(?:earliest|oldest|original(?:ly)?|initial(?:ly)?|(?:at|in) the (?:very )?beginning"
    rf"|(?<!^)(?<!good )(?<!-)first(?!,){_COMPOUND}(?: time)?|originalmente|inicialmente"
    r"|mais antig[oa]s?|no (?:in[ií]cio|come[cç]o)"
    r"|primeir[oa]s?(?!,| (?:nome|semana|dia|andar|passo|socorros)\b)(?: vez)?)\b"
    r"|(?:맨 |가장 |제일 )?\b(?:처음|최초|원래|애초|첫(?: ?번째)?(?=\s))\w*"
    r"|最早|最初|起初|一[开開]始|首次|第一[次个個]|原本|原先"
)
_ORDERS = re.compile(f"(?P<newest>{_NEWEST})|(?P<oldest>{_OLDEST})")
_LASTS = re.compile(r"(\bhow long\b[^?.]*)\blast\b(?=\W*$| for\b)")  # Here it is a verb.
# A Korean verb is in the past if a syllable ends in ㅆ, as 했 and 었 do. 있 and 겠 are the exceptions.
_KOREAN_PAST = "".join(sorted(set(map(chr, range(0xAC00 + 20, 0xD7A4, 28))) - set("있겠")))
_PAST = re.compile(
    r"\b(?:did|was|were|had)(?:n['’]t)?\b|\b(?:used to|ago|ever|said)\b|^\W*(?:who|what) \w+[^e]ed\b"
    r"|\b(?:foi|foram|eram?|estava|tinha|teve|disse|fez|\w{3,}(?:ou|aram|eram|iram|iu))\b"
    rf"|[{_KOREAN_PAST}던]|[了曾]|(?<![通不超经經])[过過](?![程期])|[当當][时時]|以前|之前"
)
_PRESENT = re.compile(
    r"\b(?:is|are|am|do|does)(?:n['’]t)?\b|\b(?:what|who|where|when|how)['’]?s\b|^\W*(?:who|what) \w+s\b"
    r"|\b(?:é|s[aã]o|est[aá]|est[aã]o|ficam?|t[eê]m|usam?|acontecem?|\w{2,}[aei]mos)\b"
    r"|뭐|무엇|무슨|어디|언제|누구|누가|몇|어느|어떤|얼마|[나가]요|什[么麼]|[哪谁誰几幾吗嗎]|多少"
)


def time_order(text: str) -> tuple[Order, str]:
    """Returns the order that a text in lower case asks for, and the text without the words that ask for it."""
    rest = _LASTS.sub(r"\1", text)
    if found := _ORDERS.search(rest):
        return "newest" if found["newest"] else "oldest", _ORDERS.sub(" ", rest)
    return "current" if _PRESENT.search(text) and not _PAST.search(text) else "", text
