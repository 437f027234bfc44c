"""Lists the replies that may have drawn on some messages, for an erasure to follow."""

from collections.abc import Collection

from storage.engine.database import Row, Tx

_MOST_PATTERNS = 30


def bind(parameters: list[object], value: object) -> str:
    """Adds a parameter, and returns its place. An id in the SQL itself would add to each connection's statements."""
    parameters.append(value)
    return f"${len(parameters)}"


def above(table: str, column: str, after: int, parameters: list[object]) -> str:
    """The LIMIT makes the planner start from these few rows, whatever else a query asks."""
    return f"(SELECT * FROM {table} WHERE {column} > {bind(parameters, after)} LIMIT {2**62})" if after else table


async def links(
    tx: Tx, sessions: Collection[str], oldest: int, after: int, only: set[int] | None, quoted: set[int]
) -> list[Row]:
    """Replies in the order of ids, each with its session unless it is erased, and what it drew on in one of these.

    `only` narrows those that drew on a summary, which is nearly every later reply. The few whose prompts may have
    quoted one of `quoted` are all listed.
    """
    parameters: list[object] = [list(sessions), oldest]
    if only is None:
        sources, log = above("sources", "reply", after, parameters), above("log", "id", after, parameters)
    else:
        parameters += [sorted(only), min(quoted, default=2**62), max(quoted, default=0)]
        prefilter = "TRUE"
        if len(quoted) <= _MOST_PATTERNS:
            # Only a prefilter, as 12 matches 123 too. It spares reading every later reply's list.
            patterns = [f"ids LIKE {bind(parameters, f'%{number}%')}" for number in quoted]
            prefilter = " OR ".join(["ids IS NULL", *patterns])
        sources = (
            f"(SELECT * FROM (SELECT * FROM sources WHERE reply IN [$3] LIMIT {2**62}) suspected UNION "
            "SELECT * FROM sources WHERE session IN [$1] AND last_id >= $4 AND first_id <= $5 "
            f"AND kind <> 'summary' AND ({prefilter}))"
        )
        log = f"(SELECT * FROM log WHERE id IN [$3] LIMIT {2**62})"
    found = await tx.rows(
        "SELECT s.reply, (SELECT session FROM log WHERE id = s.reply AND hidden = 0), s.session, s.first_id, "
        f"s.last_id, s.ids, s.kind FROM {sources} s "
        "WHERE s.session IN [$1] AND s.last_id >= $2 AND s.kind <> 'version' "
        # An imported reply has no stored sources: it may have drawn on anything before it, as through a summary.
        f"UNION ALL SELECT id, session, session, 0, id - 1, NULL, 'summary' FROM {log} m "
        "WHERE session IN [$1] AND id + 0 > $2 AND role = 'assistant' AND origin <> 'own' AND hidden = 0",
        *parameters,
    )
    return sorted(found, key=lambda link: link[0])
