"""One role of the service, in a process of its own: `python -m nextread.roles ROLE NAME`."""

import gc
import logging
import os
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from threading import Event as Flag
from threading import Timer
from typing import TYPE_CHECKING

import msgspec
import uvloop

from messages.errors import UserError
from nextread.plan import BACKGROUND, BACKGROUND_NICENESS, PLAN_VARIABLE, Plan, unique_name
from nextread.runtime import WithoutRepeats, import_tensorflow, prepare_process

if TYPE_CHECKING:
    from serving.models.switch import Services

log = logging.getLogger("nextread.roles")

_THREAD_TURN_S = 0.001  # Python's usual 5 ms would show in the latency whenever a background thread runs
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # a batch makes more than the usual 2,000, and drops them itself
_OBJECTS_IN_THE_BACKGROUND = 200_000  # where batches are larger, and no list waits for a collection
_STANDBY_STATE_KEPT_S = 3600


def _services(plan: Plan) -> Services:
    from serving.models.grpc_scorer import GrpcScorer
    from serving.models.local_scorer import LocalScorer
    from serving.models.switch import Services
    from serving.models.versions import ModelFolder
    from serving.vectors.milvus_index import MilvusIndex
    from serving.waiting import Lockstep, NeverWait

    service = plan.settings.service
    models = ModelFolder(Path(service.model_dir))
    scorer = GrpcScorer(service.tf_serving) if service.tf_serving else LocalScorer(models.path)
    index = MilvusIndex(service.milvus, plan.settings.kafka.group)
    return Services(models, scorer, index, Lockstep() if plan.in_lockstep else NeverWait())


def _intake(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from streams.intake import Intake

    Intake(plan.settings.kafka, plan.settings.input).run(stop)


def _worker(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from ranking.features.custom import load_custom
    from serving.composer import Policy
    from streams.worker.role import Worker, WorkerOptions

    async def run() -> None:
        settings, host = plan.settings, plan.settings.http.worker_host
        policy = Policy(settings.lists, settings.experiment)
        custom = load_custom(settings.training.features)
        options = WorkerOptions(
            settings.service.strategy, plan.lists_from_ms, host, policy, custom, settings.service.snapshot_every_s
        )
        worker = Worker(settings.kafka, _services(plan), options, folder)
        gc.freeze()  # or each full collection would go through the libraries' objects
        await worker.run(name, stop)

    uvloop.new_event_loop().run_until_complete(run())


def _embedder(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from streams.embedder import EmbedderRole

    EmbedderRole(plan.settings.kafka, _services(plan), plan.settings.training.text, not plan.in_lockstep).run(stop)


def _trainer(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from serving.models.versions import ModelFolder
    from streams.trainer import Trainer, TrainerOptions

    settings = plan.settings
    options = TrainerOptions(settings.service.strategy, is_live=not plan.in_lockstep)
    Trainer(
        settings.kafka, settings.training, ModelFolder(Path(settings.service.model_dir)), options, folder, stop
    ).run()


def _monitor(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from streams.monitor.role import Monitor, MonitorOptions

    settings = plan.settings
    options = MonitorOptions(settings.service.strategy, settings.experiment, plan.lists_from_ms)
    Monitor(settings.kafka, options, folder).run(stop)


def _feeds(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from streams.feeds.role import FeedsRole

    settings = plan.settings
    role = FeedsRole(settings.kafka, settings.site.polled, settings.site.poll_every_s, settings.input)
    uvloop.new_event_loop().run_until_complete(role.run(stop))


def _web(plan: Plan, folder: Path, name: str, stop: Flag) -> None:
    from nextread.web.server import serve

    uvloop.new_event_loop().run_until_complete(serve(plan, name, stop))


_RUNNERS: dict[str, Callable[[Plan, Path, str, Flag], None]] = {
    "intake": _intake,
    "worker": _worker,
    "embedder": _embedder,
    "trainer": _trainer,
    "monitor": _monitor,
    "feeds": _feeds,
    "web": _web,
}


def run_role(role: str, process_name: str, stop: Flag) -> None:
    from streams.kafka.lease import lease

    plan = msgspec.json.decode(os.environ[PLAN_VARIABLE], type=Plan)
    gc.set_threshold(_OBJECTS_IN_THE_BACKGROUND if role in BACKGROUND else _OBJECTS_BETWEEN_COLLECTIONS)
    if role in BACKGROUND:
        os.nice(BACKGROUND_NICENESS)  # before any thread starts, as each has its own
        if sys.platform == "linux":  # then none interrupts a list as it wakes
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    folder = Path(plan.state, process_name)
    folder.mkdir(parents=True, exist_ok=True)
    name = unique_name(folder)
    if role in ("worker", "embedder") and plan.settings.service.tf_serving:
        import_tensorflow()  # now: importing it for the first model would hold up the lists for seconds
    if role in ("worker", "web"):  # there may be many of these
        _RUNNERS[role](plan, folder, name, stop)
        return
    # A standby's snapshot would keep the readers that are deleted meanwhile.
    (clearing := Timer(_STANDBY_STATE_KEPT_S, shutil.rmtree, [folder])).start()
    with lease(plan.settings.kafka, role, name, stop) as held:
        clearing.cancel()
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
        log.error("%s", error)
    except Exception:
        log.exception("The %s has failed", sys.argv[1])
    os._exit(status)  # the threads of Faust and TensorFlow would keep a failed process alive


if __name__ == "__main__":
    main()
