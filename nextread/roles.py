"""One role of the service, in a process of its own: `python -m nextread.roles ROLE NAME`."""

import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from threading import Event as Flag
from typing import TYPE_CHECKING

import msgspec
import uvloop

from messages.errors import UserError
from messages.events import stable_key
from nextread.plan import PLAN_VARIABLE, Plan
from nextread.runtime import WithoutRepeats, import_tensorflow, prepare_process

if TYPE_CHECKING:
    from serving.switch import Services

log = logging.getLogger("nextread.roles")

_THREAD_TURN_S = 0.001  # Python's usual 5 ms would show in the latency whenever a background thread runs
_NICENESS = {"embedder": 10, "monitor": 10, "trainer": 15}  # no list waits for these


def _services(plan: Plan) -> "Services":
    from serving.grpc_scorer import GrpcScorer
    from serving.local_scorer import LocalScorer
    from serving.milvus_index import MilvusIndex
    from serving.switch import Services
    from serving.versions import ModelFolder

    service = plan.settings.service
    models = ModelFolder(Path(service.model_dir))
    scorer = GrpcScorer(service.tf_serving) if service.tf_serving else LocalScorer(models.path)
    return Services(models, scorer, MilvusIndex(service.milvus, plan.settings.kafka.group))


def _intake(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from streams.intake import Intake

    Intake(plan.settings.kafka, plan.settings.input).run(stop)


def _worker(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from serving.composer import Policy
    from streams.worker import Worker, WorkerOptions

    async def run() -> None:
        settings, host = plan.settings, plan.settings.http.worker_host
        policy = Policy(settings.lists, settings.experiment)
        options = WorkerOptions(settings.service.strategy, plan.lists_from_ms, plan.patient, host, policy)
        worker = Worker(plan.settings.kafka, plan.settings.input, _services(plan), options, folder)
        gc.freeze()  # a full collection over TensorFlow's objects takes a fifth of a second
        await worker.run(name, stop)

    uvloop.new_event_loop().run_until_complete(run())


def _embedder(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from streams.embed_agent import EmbedAgent

    async def run() -> None:
        settings, text = plan.settings, plan.settings.training.text
        await EmbedAgent(settings.kafka, settings.input, _services(plan), text, folder, plan.patient).run(stop)

    uvloop.new_event_loop().run_until_complete(run())


def _trainer(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from nextread.trainer import run_trainer

    run_trainer(plan, folder, stop)


def _monitor(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from streams.monitor import Monitor, MonitorOptions

    settings = plan.settings
    options = MonitorOptions(settings.service.strategy, settings.experiment, plan.lists_from_ms)
    Monitor(settings.kafka, settings.input, options, folder).run(stop)


def _web(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from nextread.web.server import serve

    uvloop.new_event_loop().run_until_complete(serve(plan.settings, stop))


_RUNNERS: dict[str, Callable[[Plan, Path, str, Flag], None]] = {
    "intake": _intake,
    "worker": _worker,
    "embedder": _embedder,
    "trainer": _trainer,
    "monitor": _monitor,
    "web": _web,
}


def run_role(role: str, process_name: str, stop: Flag) -> None:
    from streams.lease import lease

    plan = msgspec.json.decode(os.environ[PLAN_VARIABLE], type=Plan)
    if not plan.patient:
        os.nice(_NICENESS.get(role, 0))  # before any thread starts, as each has its own
    folder = Path(plan.state, process_name)
    folder.mkdir(parents=True, exist_ok=True)
    name = f"{process_name}-{stable_key(f'{socket.gethostname()} {folder}'):x}"
    if role in ("worker", "embedder", "trainer"):
        import_tensorflow()  # now: importing it for the first model would hold up the lists for seconds
    if role in ("worker", "web"):  # there may be many of these
        _RUNNERS[role](plan, folder, name, stop)
        return
    with lease(plan.settings.kafka, role, name, stop) as held:
        if held:
            _RUNNERS[role](plan, folder, name, stop)


def main() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(WithoutRepeats())
    prepare_process(log_format="%(asctime)s %(levelname)s %(name)s: %(message)s", handler=handler)
    sys.setswitchinterval(_THREAD_TURN_S)
    stop, status = Flag(), 1
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        run_role(sys.argv[1], sys.argv[2], stop)
        status = 0
    except UserError as error:
        print(error, file=sys.stderr)
    except Exception:
        log.exception("The %s has failed", sys.argv[1])
    sys.stderr.flush()
    os._exit(status)  # the threads of Faust and TensorFlow would keep a failed process alive


if __name__ == "__main__":
    main()
