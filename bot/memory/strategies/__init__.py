"""Memory strategies: a file for each family, and this table. Each chooses from the log, and does no I/O of its own."""

from bot.memory.strategies import buffers, facts, recall, summaries
from bot.memory.strategies.view import Strategy

STRATEGIES = {
    "hybrid": Strategy(recall.hybrid, ("summary", "vectors"), reaches=True),
    "buffer": Strategy(buffers.buffer, limited=False),
    "window": Strategy(buffers.window, limited=False),
    "token-buffer": Strategy(buffers.token_buffer),
    "summary": Strategy(summaries.summary, ("summary",)),
    "summary-buffer": Strategy(summaries.summary_buffer, ("summary",)),
    "vector": Strategy(recall.vector, ("vectors",), reaches=True, follows=False),
    "graph": Strategy(facts.graph, ("facts",), reaches=True, follows=False),
    "entity": Strategy(facts.entity, ("facts",), reaches=True, follows=False),
}
