"""Whether the trainer's memory levels off, on more readers and training runs than any of its limits hold."""

from collections.abc import Iterator

from msgspec.structs import replace

from benchmarks.bench import Bench
from benchmarks.kafka_load import publish
from benchmarks.report import Row
from benchmarks.timing import own_memory_mib
from benchmarks.workload import Input, take
from messages.events import Pageview
from serving.models.versions import ModelFolder
from tests.running import Running, eventually

_PARTS = 15
_PART_WITHIN_S = 1200
_ONCE_ONLY = 3


def measure(bench: Bench) -> Iterator[Row]:
    size, events, levels = bench.sizes.trained_on // _PARTS, _with_passers_by(bench), []
    env = {"NEXTREAD_TRAINING__EFFORT": "0.05"}  # the length of a run does not change its memory
    with bench.scratch() as folder, Running(folder, "--role=intake", "--role=trainer", env=env) as service:
        trainer = service.pids()["trainer"]
        for _ in range(_PARTS):
            publish(service.kafka, take(events, size))
            eventually(lambda: service.summary().trainer_lag == 0, "the trainer to catch up", _PART_WITHIN_S)
            levels.append(own_memory_mib(trainer))
        versions = ModelFolder(folder / "models").next_version() - 1
    note = f"{versions} versions; after each {size:,} pageviews: {', '.join(f'{level:,.0f}' for level in levels)}"
    yield Row("MiB of the trainer in the last fifth, against the fifth before", levels[-3:], levels[-6:-3], note=note)


def _with_passers_by(bench: Bench) -> Iterator[Input]:
    """After each pageview of the log come some by readers who never return."""
    for number, event in enumerate(bench.workload.after_warm_up()):
        yield event
        if isinstance(event, Pageview):
            yield from (replace(event, user_id=f"{number}-{other}") for other in range(_ONCE_ONLY))
