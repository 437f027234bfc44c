"""A comparison in words: the table, and what its figures do and do not mean."""

from collections.abc import Iterator, Sequence
from statistics import mean

from bot.compare.chat import Chat, Probe
from bot.compare.results import PER, Comparison, Result
from bot.domain.text.strings import counted

_NEAR = 0.02  # Recall that is this close to the best counts as a tie.
_MOST_KINDS = 6


def table(comparison: Comparison) -> str:
    above = ["", "", "prompt", "prompt", "prompt", "background", "background", "cost per", "evidence"]
    header = ["strategy", "limit", "early", "middle", "late", "calls", "tokens", f"{PER:,} replies", "recall"]
    return _aligned([above, header, *(_row(result, comparison) for result in comparison.results)])


def by_kind(comparison: Comparison, probes: Sequence[Probe]) -> str:
    """Returns "" unless the questions are of a few kinds."""
    kinds = sorted({probe.kind for probe in probes})
    if not 1 < len(kinds) <= _MOST_KINDS:
        return ""
    places = {kind: [at for at, probe in enumerate(probes) if probe.kind == kind] for kind in kinds}
    rows = [["recall by kind", "limit", *(f"{kind or 'other'} ({len(places[kind])})" for kind in kinds)]]
    for result in comparison.at_main_limit:
        if result.recalls:
            shares = (f"{mean(result.recalls[at] for at in places[kind]):.0%}" for kind in kinds)
            rows.append([result.variant.strategy, _limit(result, comparison), *shares])
    return _aligned(rows)


def advice(comparison: Comparison) -> str:
    if not (measured := [result for result in comparison.results if result.recalls]):
        return (
            "Evidence recall was not measured. To measure it, give --questions FILE with lines such as "
            '{"question": "Where is the party?", "evidence": ["the id of a message that says so"]}.'
        )
    measured = [result for result in measured if result.variant.strategy != "buffer"]  # It grows with the chat.
    if not any(result.recall for result in measured):
        return "No strategy quoted any question's evidence in full within a limit. Try a higher one with --tokens."
    measure = "Cheapest" if all(result.cost for result in measured) else "Smallest prompts"
    choice = _best_value(measured)
    near = f"within {100 * _NEAR:.0f} points of the best recall"
    words = f"{measure} {near}, the ever-growing buffer apart: {_name(choice)}."
    if choice.variant.strategy == "vector":
        other = _best_value([result for result in measured if result.variant.strategy != "vector"])
        words += f" But vector leaves out the conversation under way; of those that keep it: {_name(other)}."
    return words


def _best_value(results: Sequence[Result]) -> Result:
    best, priced = max(result.recall or 0 for result in results), all(result.cost for result in results)
    near = (result for result in results if (result.recall or 0) >= best - _NEAR)
    return min(near, key=lambda result: result.expense(priced))


def _name(result: Result) -> str:
    return result.variant.strategy + f" with {result.variant.tokens:,} tokens" * result.variant.limited


def caveats(comparison: Comparison, chat: Chat, *, live: bool) -> Iterator[str]:
    sampled, turns = len(chat.samples), len(chat.turns)
    which = f"{sampled} of the {turns:,} turns" if sampled < turns else counted(turns, "turn")
    yield f"Prompt sizes are mean tokens in each third of the chat, from {which}."
    if not chat.answered:
        yield "The bot never answers in this history, so each message counts as a turn, with a reply as long."
    elif len(chat.answered) < len(chat.by_members):
        yield "Messages that the bot did not answer are remembered too, as after `import` or with `listen all`."
    if any(result.background.scaled for result in comparison.results):
        yield "~ Background work was followed through the start of the chat, and scaled up to all of it."
    if live:
        yield "Summaries and facts came from the background model. No reply was generated."
    else:
        yield (
            "No chat model was called. Summaries are simulated, by filler of the length asked for, and no facts are "
            "extracted, so figures with ≥ lack the tokens that facts would add. --live uses the background model."
        )
    if comparison.questions:
        yield (
            "Evidence recall is the share of each question's evidence that the prompt quotes in full. It cannot tell "
            "what a summary or extracted facts would preserve: summaries count for nothing in it, and graph and "
            "entity have no figure."
        )
    if any(result.cost is None for result in comparison.results):
        yield "A model's price is unknown. Give it in BACKSCROLL_PRICES, as in model=0.15/0.60."


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.3f}"


def _row(result: Result, comparison: Comparison) -> list[str]:
    floor, about, spent = "≥" * result.floor, "~" * result.background.scaled, result.background
    sizes = list(result.prompts.values())
    starts = [len(sizes) * part // 3 for part in range(4)]
    thirds = [sizes[starts[part] : max(starts[part + 1], starts[part] + 1)] for part in range(3)]
    recall = "not measured" if result.recall is None else f"{result.recall:.1%}"
    return [
        result.variant.strategy,
        _limit(result, comparison),
        *(f"{floor}{mean(third):,.0f}" for third in thirds),
        f"{about}{spent.calls:,.0f}",
        f"{floor or about}{spent.prompt_tokens + spent.completion_tokens:,.0f}",
        floor * (result.cost is not None) + dollars(result.cost),
        recall,
    ]


def _limit(result: Result, comparison: Comparison) -> str:
    return {"buffer": "none", "window": f"k={comparison.k}"}.get(result.variant.strategy, f"{result.variant.tokens:,}")


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
