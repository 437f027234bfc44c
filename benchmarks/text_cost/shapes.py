"""Hostile text at any length: long runs, nesting and odd Unicode."""

import random
from collections.abc import Callable, Sequence

Shape = Callable[[int], str]  # takes a number of characters

# Each is repeated between two letters, so that no `strip` takes the run away and no pattern finds its end.
_RUNS = [
    *" \n\ta1A?.#*_~`\"'[]<>&|\\-+@{:",
    *("\r\n", " \n", "a ", "a\n", "1,", "a'", "n't", "C++", ".net", "what ", "my ", "A1 ", "a-", "one ", "today "),
    *("<@", "<#", "<a", "<a:", "<a|", "<t:1", "&a", "&#1", "http://", "http://a(", "<http://a", "5/5/2020 "),
    *("![", "[a](", "*a ", "**a", "_a ", "`a``", "```\n", "~~~a\n", "\n> ", "\n- ", "\n# ", "|a", "|-", "|a|\n|-|\n"),
    *("<think>", "</think", "<|", '{"a":', "a:'", '["a",', '\\"'),
    *("\u0301\u0316", "\uff9e\u0316", "\u0f73", "\u05be" + "\u0316\u0301" * 14, "\u094dक", "\ufdfa", "\u1100"),
    *("🇰🇷", "👨\u200d", "\u200d", "각", "é", "İ", "ก", "\u3000", "\u202e", "\x00"),
]
_NESTED = [("[", "](http://a)"), ("*a ", " a*"), ("> ", ""), ("- ", ""), ("{", "}"), ("<think>", "</think>")]
_BEGINNINGS = ["```\n", "|a|\n|-", "<", "{", '{"a":"', "[a](", "http://", "!memory set ", "<think>"]
_OPENED = [*((start, unit) for start in _BEGINNINGS for unit in " a"), ("{", "a:'"), ("{", "a:“")]
_ALPHABETS = {
    "random words": "etaoinshrdlucmfwypvb    ",
    "random Han": [chr(code) for code in range(0x4E00, 0x9FA0)],
    "random Hangul": [chr(code) for code in range(0xAC00, 0xD7A0)],
    "random emoji": [chr(code) for code in range(0x1F300, 0x1F650)],
    "random Unicode": [chr(code) for code in range(0x20, 0x3400)],
    "random markup": _RUNS,
}


def _run(unit: str, beginning: str = "x") -> Shape:
    return lambda size: (beginning + unit * (size // len(unit)))[: size - 1] + "x"


def _nested(opening: str, closing: str) -> Shape:
    def shape(size: int) -> str:
        depth = (size - 1) // len(opening + closing)
        return f"{opening * depth}x{closing * depth}"

    return shape


def _random(alphabet: Sequence[str], seed: int) -> Shape:
    return lambda size: "".join(random.Random(seed).choices(alphabet, k=size))[:size]


def shapes(seed: int = 0, mixtures: int = 10) -> dict[str, Shape]:
    """By name. `mixtures` more repeat a few pieces that the seed picks."""
    chance = random.Random(seed)
    units = [*_RUNS, *("".join(chance.choices(_RUNS, k=chance.randint(2, 4))) for _ in range(mixtures))]
    return (
        {ascii(unit[:12]): _run(unit) for unit in units}
        | {f"{start!a} then {unit!a}": _run(unit, start) for start, unit in _OPENED}
        | {f"nested {opening!a}": _nested(opening, closing) for opening, closing in _NESTED}
        | {name: _random(alphabet, seed) for name, alphabet in _ALPHABETS.items()}
    )
