"""How people put a question to a room, with or without a question mark, and what they say that has no topic."""

import re

from bot.domain.text.small_talk import COURTESY
from bot.domain.text.strings import QUESTION_MARK
from bot.domain.text.terms import terms

_CHARACTERS = 600  # Of a long message, only the start and the end are read.
_QUOTED = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|https?://\S+|^>.*?$", re.DOTALL | re.MULTILINE)
_SENTENCE = re.compile(r"(?<=[.!?:])\s|(?<=[。！？\n])")
_SOMEBODY = r"(?:any ?(?:one|body)|some ?(?:one|body)|any1|some1)"
_LEAD_IN = r"(?:hi|hey|hello|all|guys|so|ok|okay|but|and|also|btw) "
_VERB = r"(?:do|does|did|is|are|was|were|can|could|should|would|will|has|have)"
_MARK = re.compile(rf"(?:{QUESTION_MARK}|¿)(?![a-z0-9]*=)")
# These open a clause, in English, Spanish or Portuguese.
_OPENINGS = [
    rf"(?:what|where|when|who|why|how|which)(?:'?s| {_VERB})",
    rf"how (?:to|come|many|much|long|often)|where to|(?:what|which) \w+ {_VERB}",
    r"(?:can|could|should|do) (?:i|we)|(?:is|are) there|is it possible",
    rf"{_SOMEBODY} (?:here |else )?(?:knows?|have|has|had|got|tried|using|used?|seen|remembers?)",
    r"cómo|dónde|cuándo|cuál|quién|cuánto|por qué|qué es|onde|qual|quem sabe|cadê|o que é",
]
# These may stand anywhere.
_PHRASES = [
    rf"(?:does|do|did|can|could|has|would) {_SOMEBODY}|(?:how|where) (?:do|can|would|should) (?:i|we|you|one)",
    r"any (?:ideas?|tips|advice|suggestions?|clues?|pointers)|need (?:some )?help|help me|wondering (?:if|how)",
    r"(?:please|pls|plz) help|help (?:please|pls|plz)|(?:can'?t|cannot|trying to) figure out",
    r"algu(?:ien|[eé]m) (?:sabe|tiene|tem|puede|pode|me|conoce|conhece)|como (?:puedo|hago|fa[cç]o|posso)",
    r"necesito ayuda|preciso de ajuda|alguna idea|alguma ideia",
]
_UNSPACED_FORMS = [
    # Korean
    r"(?:나요|[인은는한던]가요|[을할될일]까요?|[습합됩입]니까|뭐[야죠지]|뭔가요|뭐예요|어디[야죠]|어디예요|언제[야죠]|언제예요)(?!\w)",
    r"아시는 ?분|아는 ?사람|알려 ?주(?:세요|실)|알려 ?줘|도와 ?주세요",
    r"궁금(?:합니다|해요)|어떻게 (?:해요?|하죠|하지)(?!\w)",
    # Japanese
    r"(?:ですか|ますか|ませんか|でしょうか|だっけ)(?!\w)|教えて(?:ください|下さい|ほしい|欲しい)|どうすれば|どうやって",
    # Chinese
    r"[吗嗎](?!\w)|请问|請問|怎[么麼](?!也|都)|如何|[为為]什[么麼]|是什[么麼]|在哪|是多少|有[没沒]有|[谁誰]知道|有人知道|求助",
]
_OPENING = f"(?:{'|'.join(_OPENINGS)})"
# A pattern that opens with a set of characters is searched faster than one with \b, so `asks` puts a line break first.
_OPENS_CLAUSE = re.compile(rf"[.,;:!\n-] ?{_OPENING}\b")
_ASKS = re.compile(rf"\W(?:{_LEAD_IN}{_OPENING}|{'|'.join(_PHRASES)})\b")
_ASKS_UNSPACED = re.compile("|".join(_UNSPACED_FORMS))
# A member who tells of a fault or a need wants help, though they ask nothing.
_TROUBLE = re.compile(
    r"\b(?:i(?: (?:still |just )?(?:can'?t|can ?not|couldn'?t) (?!wait|believe|make|attend|join|remember|say|help|come)"
    r"|(?:'?m| am|'ve been) (?:trying to|unable|stuck|looking for|getting an? "
    r"|having (?:\w+ ){0,2}(?:trouble|problem|issue))"
    r"| (?:have|got|get|keep getting) (?:\w+ ){0,3}(?:problem|issue|error|trouble)| need (?:an?|some|to know)\b)"
    r"|(?:my|our) (?:\S{1,30} ){1,4}(?:fail[se]|crash|freez|hangs|broke|won'?t|doesn'?t|does not|stopped|keeps)"
    r"|(?:how|where) (?:i|we) (?:can|could)\b|get help with|when i (?:\S{1,30} ){1,12}(?:i get|it says|where will)\b"
    r"|(?:fails|failing|crashes) (?:with|when|on)\b|(?:not|stopped|isn'?t) working"
    r"|no (?:(?:me )?funciona|puedo)|n[aã]o (?:funciona|consigo)|ten[gh]o u[nm] (?:problema|erro)|me da (?:un )?error)"
)
_TROUBLE_UNSPACED = re.compile(
    r"안 ?(?:돼요|됩니다|되네요)|(?:오류|에러)가 (?:나|납|떠|뜹|발생)"
    r"|エラーが出|動きません|できません|报错|報錯|[无無]法|打不[开開]"
)
# These words make a sentence a question, or a polite one, and no answer would repeat them.
_PHRASING = re.compile(
    r"(?:\b(?=[a-z])|(?=[^\x00-\x7f]))(?:"  # This skips most places at once.
    rf"\b(?:{_SOMEBODY}(?: here| else)?(?: happens? to)?(?: knows?| remembers?)?|(?:you|u)(?: guys| all)? know"
    r"|any (?:ideas?|tips|advice|suggestions?|clues?|pointers)|(?:need (?:some )?)?help(?: me)?|wondering"
    r"|(?:a |quick ){1,2}question|please|pls|plz|btw|algu(?:ien|[eé]m)(?: sabe)?|cu[aá]l es|qual [eé]|por favor)\b"
    rf"|{COURTESY}|아시는 ?분|아는 ?사람|알려 ?주세요|알려 ?줘|혹시|뭔가요|뭐예요|뭐[야죠지]|인가요"
    r"|教えて(?:ください|下さい)|何?ですか|でしょうか|请问|請問|[谁誰]知道|有人知道|是什[么麼]|是多少|[吗嗎])",
    re.IGNORECASE,
)
# These are what "how are you?", "right?" and "anyone around?" leave without their stop words.
_SMALL_TALK = """
    right really sure yes yeah yep huh eh hm hmm wtf wait mean think know go get work good well fine new today tonight
    day weekend morning happen wrong around alive awake online home still else ask question one way ya yall y u r sup
    whats hows oh ah um uh serious true
    qué que tal cómo como estás están va tudo bem todo bien vai você vocês verdad né sí
    뭐 왜 네 응 진짜 정말 그래 맞아 맞죠 잘 어떻게 지내세요 뭐해 什么 真的 好 是 在 怎么样 え 何 本当 お元気
"""
_EMPTY_TERMS = frozenset(terms(_SMALL_TALK, syllables=False))
_NO_ANSWER = re.compile(
    r"\b(?:me too|me neither|same (?:here|problem|issue|question)|no (?:idea|clue)|(?:don'?t|like to) know|dunno|idk"
    r"|not sure|good question|ni idea|no s[eé]|n[aã]o sei)\b|^(?:same|bump|\+1)\W*$"
    r"|저도요|몰라|모르겠|不知道|同问|かりません"
)
_SHORT = 50  # A "not sure, but ..." of more characters goes on to say something.


def prose(text: str) -> str:
    """Shortens the text, and drops code, links and quoted lines, whose question marks ask nothing."""
    if len(text) > _CHARACTERS:
        text = f"{text[: _CHARACTERS * 2 // 3]} {text[-_CHARACTERS // 3 :]}"
    return unquoted(text)


def unquoted(text: str) -> str:
    return (_QUOTED.sub(" ", text) if "`" in text or ">" in text or "://" in text else text).strip()


def asks(text: str) -> bool:
    words = f"\n{_folded(text)}"
    if words.isascii():  # A report reads every message, and most need only these forms.
        return bool(("?" in words and _MARK.search(words)) or _OPENS_CLAUSE.search(words) or _ASKS.search(words))
    return any(form.search(words) for form in (_MARK, _OPENS_CLAUSE, _ASKS, _ASKS_UNSPACED))


def reports_trouble(text: str) -> bool:
    return bool(_TROUBLE.search(words := _folded(text)) or (not words.isascii() and _TROUBLE_UNSPACED.search(words)))


def questions_among(text: str) -> list[str]:
    """Returns the sentences that ask something, if the text has several. A first line may be a post's title."""
    sentences = [one for one in _SENTENCE.split(prose(text)) if one.strip()]
    if len(sentences) < 2:
        return []
    return [one for number, one in enumerate(sentences) if asks(one) or (number == 0 and one.endswith("\n"))]


def topic(text: str) -> str:
    """Drops greetings and the likes of "does anybody know"."""
    return _PHRASING.sub(" ", prose(text))


def is_small_talk(text: str) -> bool:
    return _EMPTY_TERMS.issuperset(terms(topic(text), syllables=False))


def says_nothing(text: str) -> bool:
    """Greetings, thanks, "me too" and "no idea" say nothing. A bare link or command does say something."""
    return len(text) <= _SHORT and bool(
        _NO_ANSWER.search(_folded(text)) or not re.search(r"\w", _PHRASING.sub("", text))
    )


def _folded(text: str) -> str:
    return prose(text).lower().replace("’", "'")
