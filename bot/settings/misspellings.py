"""Finds variables that nothing reads, and names the one that was probably meant."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

_PREFIX = "BACKSCROLL_"
_OF_THE_TESTS = ("BACKSCROLL_BIN", "BACKSCROLL_TEST_")
# Other bots use these names.
_ELSEWHERE = {
    "OPENAI_API_BASE": "OPENAI_BASE_URL",
    "OPENAI_MODEL": "BACKSCROLL_MODEL",
    "DISCORD_BOT_TOKEN": "DISCORD_TOKEN",
    "SLACK_TOKEN": "SLACK_BOT_TOKEN",
}


def misspellings(given: Collection[str], known: Collection[str]) -> Iterator[str]:
    """Yields a sentence for each misspelt variable. It never holds a value, which may be a secret."""
    # The shared start would make all names look alike. A setting also goes by its bare name, if no variable has that.
    short = {name.removeprefix(f"{_PREFIX}DEFAULT_"): name for name in known if name.startswith(f"{_PREFIX}DEFAULT_")}
    short |= {name.removeprefix(_PREFIX): name for name in known}
    for name in given:
        spelt = name.upper().replace("-", "_")
        if name in known or name.startswith(_OF_THE_TESTS):
            continue
        if spelt in known:
            yield f"{name} is ignored; did you mean {spelt}?"
        elif get_close_matches(spelt.partition("_")[0], [_PREFIX[:-1]], cutoff=0.8):
            meant = _closest(spelt.partition("_")[2].replace("DB", "DATABASE"), short, 0.7)
            hint = f"did you mean {short[meant]}?" if meant else "docs/configuration.md lists the variables"
            yield f"{name} is ignored; {hint}"
        # Any other name may be another program's, so it counts only if ours is missing.
        elif (meant := _ELSEWHERE.get(spelt) or _closest(spelt, known, 0.85)) and meant not in given:
            yield f"{name} is ignored; did you mean {meant}?"


def _closest(name: str, known: Collection[str], cutoff: float) -> str | None:
    return next(iter(get_close_matches(name, known, n=1, cutoff=cutoff)), None)
