"""Prometheus metrics. No label names a server or a member, so their number stays fixed."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.turns = Counter("backscroll_turns", "Turns ended", ["outcome"], registry=registry)
        self.refusals = Counter("backscroll_refusals", "Messages turned away", ["cause"], registry=registry)
        self.jobs = Counter("backscroll_job_steps", "Background steps", ["kind", "outcome"], registry=registry)
        self.erased = Counter("backscroll_erased_messages", "Messages erased", registry=registry)
        self.tokens = Counter("backscroll_tokens", "Tokens spent", ["purpose", "side"], registry=registry)
        self.turn_seconds = Histogram("backscroll_turn_seconds", "Time of a turn", buckets=_SECONDS, registry=registry)
        self.waiting = Gauge("backscroll_waiting_turns", "Messages waiting for a reply", registry=registry)
        self.recall_bytes = Gauge("backscroll_recall_index_bytes", "Memory for recall's indexes", registry=registry)
        self.tasks = Gauge("backscroll_tasks", "Live asyncio tasks", registry=registry)
        self.connected = Gauge("backscroll_connected", "1 if events can arrive", ["platform"], registry=registry)
