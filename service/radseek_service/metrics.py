"""What Prometheus scrapes. No label comes from a caller."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from radseek.images.decoders import Decoders
from radseek.results import IndexInfo

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

registry = CollectorRegistry()
ProcessCollector(registry=registry)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"radseek_{name}", meaning, labels, registry=registry)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"radseek_{name}", meaning, labels, registry=registry)


def _seconds(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(f"radseek_{name}_seconds", meaning, labels, registry=registry, buckets=_SECONDS)


requests = _counter("requests", "Requests that have ended.", "route", "status")
request_seconds = _seconds("request", "From a request's headers to its answer.", "route")
stage_seconds = _seconds("stage", "Time in each stage of a query; decoding counts each file.", "stage")
admitted = _gauge("queue_requests", "Requests that are arriving, waiting or running.", "queue")
waiting = _gauge("queue_waiting", "Requests that wait for a thread.", "queue")
dropped = _counter("dropped_requests", "Requests that were refused for overload, or abandoned.", "queue", "reason")
upload_bytes = _gauge("upload_bytes", "Memory that uploads hold.")
rebuilding = _gauge("rebuilding", "1 while this service runs a rebuild.")
rebuilds = _counter("rebuilds", "Rebuilds that have ended.", "state")
failing = _gauge("upkeep_failing", "1 while the newest generation cannot be served, or erasure fails.", "task")
erasure_pending = _gauge("erasure_pending", "1 while a deleted study is still on the disk.")


class Served(Collector):
    def __init__(self, info: Callable[[], IndexInfo], decoders: Decoders) -> None:
        self._info, self._decoders = info, decoders

    def collect(self) -> Iterator[Metric]:
        info = self._info()
        labels = {"generation": info.generation, "model": info.model, "device": info.runtime.device}
        yield InfoMetricFamily("radseek_generation", "The generation that is being served.", labels)
        yield GaugeMetricFamily("radseek_generation_built_seconds", "When it was built.", info.created.timestamp())
        counts = {"studies": info.studies, "images": info.images, "reports": info.reports}
        for name, count in (counts | {"skipped": sum(info.skipped.values())}).items():
            yield GaugeMetricFamily(f"radseek_generation_{name}", "As /v1/index counts.", count)
        failures = self._decoders.failures
        yield CounterMetricFamily("radseek_decoder_failures", "Files that crashed or hung a decoder.", failures)
