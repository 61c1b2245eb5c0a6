"""`nextread train`"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from messages.errors import UserError
from messages.events import Event
from messages.parsing.settings import InputSettings
from nextread.cli.log_options import (
    ArticlesOption,
    ImpressionsOption,
    JsonOption,
    PageviewsOption,
    print_counts,
    print_json,
    with_input_options,
)
from nextread.cli.results import results
from nextread.cli.service_options import DataDirOption, KafkaOption, ModelDirOption, kafka_settings, model_folder
from nextread.progress import counted, fetch_encoder_for, read_log, training_bar
from nextread.runtime import import_tensorflow
from nextread.settings import Settings, load_settings
from nextread.terminal import console, progress_bars
from replay.fingerprint import fingerprint
from streams.kafka.clients import KafkaSettings


@with_input_options
def train(
    inputs: InputSettings,
    pageviews: PageviewsOption = [],  # noqa: B006 - Typer copies it
    articles: ArticlesOption = [],  # noqa: B006
    impressions: ImpressionsOption = [],  # noqa: B006
    data_dir: DataDirOption = None,
    kafka: KafkaOption = None,
    model_dir: ModelDirOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train on log files, or else on a service's journal. A run that was interrupted goes on where it stopped."""
    from nextread.local.folder import DataFolder

    settings = load_settings()
    folder = model_folder(data_dir, model_dir)
    extra: dict[str, Any] = {}
    with ExitStack() as stack:
        if pageviews:
            log = stack.enter_context(read_log(pageviews, articles, inputs, impressions))
            fetch_encoder_for(log, settings.training.text)
            if data_dir and not data_dir.exists():
                stack.enter_context(DataFolder(data_dir))  # so that `run` knows the folder as its own
            source = fingerprint([*pageviews, *impressions], articles, inputs).contents
            manifest = _train(log.events_to_learn_from(), log.event_count, source, settings, folder)
            print_counts(log.counts)
            extra["log"] = log.counts
        elif data_dir or kafka or settings.kafka.servers:
            manifest = _train(_journal(kafka_settings(data_dir, kafka)), None, None, settings, folder)
        else:
            raise UserError("Give --pageviews, or the --data-dir or --kafka of a service")
    if as_json:
        print_json(
            {"model_version": manifest.version, "model_dir": str(folder), "holdout_mrr": manifest.holdout_mrr, **extra}
        )
    else:
        results.print(f"The newest version is {manifest.version}, in {folder}", soft_wrap=True)


def _journal(kafka: KafkaSettings) -> Iterator[Sequence[Event]]:
    from streams.kafka.accepted import AcceptedReader
    from streams.kafka.admin import require_topics
    from streams.kafka.journal import JournalReader

    require_topics(kafka)
    with closing(JournalReader(kafka, 0)) as journal:
        yield from journal.expired_edits()
        deletions = AcceptedReader(kafka).deletions()
        yield from (deletions.sifted(entry.events) for entry in journal.read_to_end())


def _train(
    chunks: Iterable[Sequence[Event]], total: int | None, source: str | None, settings: Settings, folder: Path
) -> Any:
    """`source` names the events. Without it nothing is saved but the versions, which a later run goes on from."""
    import_tensorflow()
    from replay.backtest import evenly_chunked
    from serving.models.versions import ModelFolder
    from serving.snapshots import Snapshot
    from training.learner import Learner, LearnerState

    models = ModelFolder(folder)
    checkpoint = Snapshot(folder / "train-checkpoint.npz", f"{source} {settings.training}")
    state = checkpoint.load(LearnerState(settings.training, "fused")) if source else None
    if state:
        console.print(f"Resuming after {state.engine.pageview_count:,} pageviews")
    with progress_bars() as bars:
        learner = Learner(settings.training, "fused", models, training_bar(bars), folder / "tensorboard", state)
        for number, chunk in enumerate(evenly_chunked(counted(chunks, bars, "Learning", total)), 1):
            if number > learner.state.offset:
                runs, learner.state.offset = learner.runs, number
                learner.take_in(chunk)
                if source and learner.runs > runs:
                    checkpoint.save(learner.state)
        learner.train()
    checkpoint.discard()
    if (newest := models.newest()) is None:
        raise UserError(f"{learner.pageviews:,} pageviews are too few to train on: readers must read several articles")
    return newest
