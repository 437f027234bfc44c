"""Memory strategies: one file for each, and this table. Each chooses from the log, and does no I/O of its own."""

from bot.memory.strategies import buffer, entity, graph, hybrid, summary, summary_buffer, token_buffer, vector, window
from bot.memory.strategies.view import Strategy

STRATEGIES = {
    "hybrid": Strategy(hybrid.select, ("summary", "vectors"), reaches=True),
    "buffer": Strategy(buffer.select),
    "window": Strategy(window.select),
    "token-buffer": Strategy(token_buffer.select),
    "summary": Strategy(summary.select, ("summary",)),
    "summary-buffer": Strategy(summary_buffer.select, ("summary",)),
    "vector": Strategy(vector.select, ("vectors",), reaches=True, follows=False),
    "graph": Strategy(graph.select, ("facts",), reaches=True, follows=False),
    "entity": Strategy(entity.select, ("facts",), reaches=True, follows=False),
}
