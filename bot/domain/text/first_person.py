"""Whether askers speak of themselves."""

import re

# Askers speak of themselves with these words. "Tell me" does not count, in any language, and neither does "we".
_ENGLISH = r"\b(?:i(?!\.e\b)|my|mine|myself)\b"
_KOREAN = (
    r"\b(?:[내제](?:가|게|꺼\w*|것\w*|이름\w*|생일\w*)|[나저](?:는|의|를|도|만|랑|와|하고|한테\w*|에게\w*|보고)|난|나|내거\w*)\b"
    r"|\b[내제]\b(?! ?\d)|\b저\b(?! (?:사람|분|거|것|쪽))"  # 제 3회 is "third", and 저 also "that"
)
_CHINESE = r"(?<!自)我的|(?<!告诉|告訴)(?<![帮幫自])[我俺](?![们們国國])"
_JAPANESE = r"私[はがのもにをと]|僕"
_PORTUGUESE = r"\b(?:meus?|minhas?|mim|comigo|tenho|estou|falei)\b"
_MYSELF = re.compile("|".join([_ENGLISH, _KOREAN, _CHINESE, _JAPANESE, _PORTUGUESE]))
# English has "the EU" and "me" too, so these count only among other Portuguese words.
_EU_OR_ME = re.compile(
    r"(?<![\w.-])(?:eu|me(?! (?:dig?[az]|fal[ae]|cont[ae]|lembr[ae]|ajud[ae]|explica|mostra)\b))(?![\w-])"
)
_OTHER_PORTUGUESE = re.compile(
    r"\b(?:qu(?:[eê]|em|al|ais|ando|ant[oa]s?)|a?onde|como|porque|n[aã]o|j[aá]|uma|sou|voc[eê]|disse|pra|é)\b"
)
ABOUT_ME = re.compile(
    r"\b(?:know )?about me\b|\bwho am i\b"
    r"|\b[나저]에 ?대해서?(?: (?:뭐|뭘|무엇을))?(?: (?:알|기억)\w*)?(?: 있\w*)?"
    r"|我是[谁誰]|你?(?:知道|记得|記得)?[关關][于於]我的?(?:什[么麼]|哪些事?)"
    r"|\b(?:o que )?(?:voc[eê] |vc )?(?:sabe|lembra) (?:sobre|de) mim\b|\bquem sou eu\b"
)


def speaks_of_self(text: str) -> bool:
    """The text must be in lower case."""
    return bool(
        ABOUT_ME.search(text) or _MYSELF.search(text) or (_EU_OR_ME.search(text) and _OTHER_PORTUGUESE.search(text))
    )
