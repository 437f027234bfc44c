"""Greetings, thanks and acknowledgements, which no past message helps to answer."""

import re

# These open or close a message in any conversation, so they are no part of a question's topic either.
COURTESY = (
    r"\b(?:(?:good (?:morning|afternoon|evening|night)|hi|hey|hello)(?: all)?|guys|folks|every(?:one|body)"
    r"|thanks|thank you|thx|sorry|lol|ok|okay|hola|ol[aá])\b|안녕하세요|こんにちは|大家好|你好"
)
# Thanks and wishes may be for anything. They end with their clause, or where a request begins.
_THANKS_OR_WISH = (
    r"\b(?:(?:thanks|thank you|thx|cheers)(?: so much| a lot| again)? for|hope (?:you|all)|have an?(?= good"
    r"| nice| great)"
    r"|(?:obrigad[oa]|valeu) (?:por|pel[ao]))(?:[ '](?!(?:wh\w+|how|and|but|now|can|please|is|do|e|mas"
    r"|qu(?:e|em|al|ando))\b)\w+){1,5}"
    # One last word straight after thanks is a name, or the likes of "again".
    r"|\b(?:thanks|thank you|thx|cheers|obrigad[oa]|valeu)(?: so much| a lot| a)? (?!wh|how|help|and\b)\w+(?=\W*$)"
    r"|\w+ ?[줘셔]서(?= 고[마맙]| 감사)|[谢謝感][谢謝][你您]的\w{2}"
)
_PLEASANTRY = re.compile(
    rf"{_THANKS_OR_WISH}|{COURTESY}|\b(?:how(?: are|'re| r) (?:you|u|things)(?: doing)?|how'?s it going"
    r"|what'?s up|see (?:you|ya)(?: \w+)?"
    r"|got it|makes sense|will do|no (?:problem|worries)|never ?mind|take care|well done|i see|you rock|no(?=,? thank)"
    r"|(?:(?:i|we)(?:'ll| will)|(?<=[,.!] )will|let me) (?:try|check|test|do|look (?:at|into)|(?:have|take) a look"
    r"|give (?:it|that) a \w+)|good luck|you(?:'re| are) (?:a|the) \w+$"
    r"|talk (?:to you )?(?:soon|later)|(?:just|exactly) what i needed|(?:good|nice) to (?:know|meet you)|fair enough"
    r"|happy (?:\w+days?|new year)|love it|sweet|neat|congrats|vou (?:tentar|testar)|bom fim de semana|해 ?볼게요?"
    r"|(?:that|it|this) (?:help(?:s|ed)|work(?:s|ed)|(?:did|fixed|solved) it)|appreciated?|understood|noted"
    r"|h+i+|he+y+a?|hello+|hiya|howdy|yo|morning|evening|g[mn]|(?:good)?bye+|cheers|thank(?:s+| u)?|ty(?:vm|sm)?|np"
    r"|o?k+|alright|cool+|ni+ce|great|good|perfect|awesome|excellent|brilliant|amazing|lovely|helpful|gotcha|wow"
    r"|(?:h[ae]){2,}h?|lmao|(?:rs)+|gracias|merci|danke|bonjour|hallo|ciao|спасибо|привет"
    r"|oi+|bom dia|boa (?:tarde|noite)|tudo (?:bem|bom|certo)|(?:o?brigad|[oó]tim|perfeit|combinad)[oa]|obg|valeu|vlw"
    r"|beleza|blz|entendi|t[aá] certo|tchau|at[eé] (?:logo|mais|amanh[aã])|t[aá] bom|de nada|funcionou|ajudou"
    r"|(?:안녕|고마[워웠]|고맙|알겠|알았|수고|반가[워웠]|반갑|좋[아네은]|잘 ?자|감사[합해했드요])\w*|감사"
    r"|땡큐|오케이|넵|하이|확인했\w+|도움이? [됐되]\w+)\b"
    r"|[ㄱ-ㅣ]+|[谢謝]+|[多感][谢謝]|您好|早上好|[早晚午]安|[下中]午好|晚上好|再[见見]|拜拜|好的|收到|明白|知道了|懂了|了解了"
    r"|辛苦|哈{2,}|太[好棒]了|不[错錯]|[没沒][问問][题題]|我[试試]{2}|周末愉快"
    r"|嗨|^早\b|^\+1$|ありがとう(?:ございます)?|おはよう(?:ございます)?"
)
_YES = re.compile(r"\b(?:yes|yeah|yep|yup|sure|o?k+|okay|alright|sim|claro|네|예|응|그래요?|좋아요?)\b|好的?|是的|嗯+")
# These may stand beside a pleasantry without giving it a topic.
_PADDING = re.compile(
    r"\b(?:a|lot|so|very|much|many|really|that|this|it|'s|is|was|you|your|u|to|too|and|for|the|all|there|oh|ah"
    r"|bunch|again|useful|anyway|quick|right|me|now|true|sounds|looks|one|out|job|work|stuff|day|night|weekend|today"
    r"|later|team|mate|man|friend"
    r"|bot|backscroll|muito|demais|e|pessoal|gente|todos|voc[eê]|a[ií]|정말|너무|진짜|아|다들|모두|여러분"
    r"|아침\w*|하루|되세요)\b"
    r"|太|非常|大家|[你您啦了啊呀哦呢的]|[帮幫][助忙]"
)
_POINTING = re.compile(r"[?？^👆☝⬆❓🤔]")
_LONGEST = 120  # characters


def is_pleasantry(text: str, after: str = "") -> bool:
    """`after` is the message before. If that offers something, "yes" and "ok" ask for it."""
    if len(text) > _LONGEST:
        return False
    text = re.sub(
        r"(?<!\w):(?!point_up|question|thinking)[a-z_+\d-]+:", "🙂", text.lower().replace("’", "'")
    )  # Slack spells its emoji.
    if not re.search(r"\w", text):
        return bool(text.strip()) and not _POINTING.search(text)
    if after.rstrip().endswith(("?", "？")) and _YES.search(text):
        return False
    rest = _YES.sub(" ", _PLEASANTRY.sub(" ", text))
    # "Is that good?" is made of the same words as "that is good", so a question must be a set phrase.
    asks = _POINTING.search(text) and not re.search(r"\bhow|what'?s up|tudo", text)
    return rest != text and not asks and not re.search(r"\w", _PADDING.sub("", rest))
