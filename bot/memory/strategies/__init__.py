"""Memory strategies: a file for each family, and this table. Each chooses from the log, and does no I/O of its own."""

from bot.memory.strategies import buffers, facts, recall, summaries
from bot.memory.strategies.view import Strategy

STRATEGIES = {
    "hybrid": Strategy(
        recall.hybrid,
        "I see the latest messages, a summary, and the older conversations that best match the question.",
        ("summary", "vectors"),
        reaches=True,
        official=True,
    ),
    "buffer": Strategy(
        buffers.buffer, "I see all of this channel or thread that fits. That costs the most.", limited=False
    ),
    "window": Strategy(buffers.window, "I see only the last `k` questions and answers.", limited=False),
    "token-buffer": Strategy(buffers.token_buffer, "I see as many of the latest messages as fit `tokens`."),
    "summary": Strategy(summaries.summary, "I see a running summary, and what it does not cover yet.", ("summary",)),
    "summary-buffer": Strategy(
        summaries.summary_buffer, "I see the latest messages, and a summary of all before them.", ("summary",)
    ),
    "vector": Strategy(
        recall.vector,
        "I see only the older messages that are nearest in meaning to the question.",
        ("vectors",),
        reaches=True,
        official=True,
        follows=False,
    ),
    "graph": Strategy(
        facts.graph,
        "I see facts about what the question names. Collecting them takes many calls to the model.",
        ("facts",),
        reaches=True,
        follows=False,
    ),
    "entity": Strategy(
        facts.entity,
        "I see a profile of each person or thing that the question names. That takes many calls to the model.",
        ("facts",),
        reaches=True,
        follows=False,
    ),
}
