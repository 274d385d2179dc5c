"""The metrics for Prometheus. Label values never come from a request, so a caller cannot add a time series."""

from collections import deque
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.requests import Request

from .key_usage import KeyUsageLog, Use
from .request_stats import RequestStats

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 1, 2, 5, 10, 30, 60)
_RECENT = 100


@dataclass(frozen=True)
class RecentRequest:
    client: str
    ms: int
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    outcome: str  # text, an empty answer's reason, cancelled or failed


class Metrics:
    def __init__(self, key_usage: KeyUsageLog | None) -> None:
        self._key_usage = key_usage
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="foretype", registry=registry)

        def seconds(name: str, meaning: str) -> Histogram:
            return Histogram(name, meaning, ["route"], namespace="foretype", registry=registry, buckets=_SECONDS)

        self._first_token = seconds("time_to_first_token_seconds", "From a request's arrival to its first token")
        self._latency = seconds("request_duration_seconds", "From a request's arrival to the end of its answer")
        self._requests = counter("requests", "Requests that have ended", "route", "status")
        self._read = counter("prompt_tokens", "Tokens of prompts")
        self._reused = counter("cached_tokens", "Tokens of prompts that were reused from the cache")
        self._written = counter("completion_tokens", "Tokens generated")
        self._cancellations = counter("cancellations", "Requests that were stopped early", "cause")
        self._empty = counter("empty_answers", "Answers with no text", "reason")
        self._failures = counter("generation_failures", "Requests that failed while they were generating")
        self._shown = counter("suggestions_shown", "Suggestions that an editor has shown")
        self._accepted = counter("suggestions_accepted", "Suggestions that a user has accepted")
        self.waiting = Gauge("foretype_queue_waiting", "Requests with no token yet", registry=registry)
        self.in_flight = Gauge("foretype_requests_in_flight", "Requests waiting or running", registry=registry)
        self.slots = Gauge("foretype_slots_in_use", "Requests that the engine is running", registry=registry)
        self.cache_bytes = Gauge("foretype_cache_bytes", "Memory of cached prompts", registry=registry)
        for cause in ("disconnect", "superseded", "deadline"):
            self._cancellations.labels(cause)
        self._recent: dict[str, deque[RecentRequest]] = {}

    def recent(self, owner: str) -> deque[RecentRequest]:
        """Gives one API key's latest requests, which the page shows."""
        return self._recent.setdefault(owner, deque(maxlen=_RECENT))

    def record_suggestion(self, stats: RequestStats, *, is_accepted: bool) -> None:
        """Counts a client's report that it has shown a suggestion, or that the user has accepted one."""
        (self._accepted if is_accepted else self._shown).inc()
        self._count_use(stats, Use(accepted=1) if is_accepted else Use(shown=1))

    def record(self, route: str, status: int, stats: RequestStats) -> None:
        self._requests.labels(route, status).inc()
        if not stats.has_generated:
            return
        counts = stats.prompt_tokens, stats.cached_tokens, stats.completion_tokens
        for counter, count in zip((self._read, self._reused, self._written), counts, strict=True):
            counter.inc(max(0, count))
        self._count_use(stats, Use(1, stats.prompt_tokens, stats.completion_tokens))
        if stats.first_token_s is not None:
            self._first_token.labels(route).observe(stats.first_token_s)
        outcome = stats.empty_reason or "text"
        if stats.error:
            outcome = "failed"
            self._failures.inc()
        elif status == 499 or stats.is_superseded:
            outcome = "cancelled"
            self._cancellations.labels("superseded" if stats.is_superseded else "disconnect").inc()
        else:
            self._latency.labels(route).observe(stats.elapsed_s)
            if stats.empty_reason:
                self._empty.labels(outcome).inc()
            if outcome == "deadline":
                self._cancellations.labels(outcome).inc()
        self.recent(stats.owner).append(RecentRequest(stats.client, round(1000 * stats.elapsed_s), *counts, outcome))

    def _count_use(self, stats: RequestStats, use: Use) -> None:
        """Every key can read the metrics, so one person's counts go to a file that only the admin can read."""
        if self._key_usage is not None and stats.key_name:
            self._key_usage.add(stats.key_name, use)


def metrics_of(request: Request) -> Metrics:
    metrics: Metrics = request.app.state.metrics
    return metrics
