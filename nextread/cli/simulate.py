"""`nextread simulate`"""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from messages.errors import UserError
from messages.parsing.settings import InputSettings
from messages.parsing.times import parse_time
from messages.recommendations import Recommendation
from nextread.cli.log_options import (
    ArticlesOption,
    JsonOption,
    PageviewsOption,
    print_counts,
    print_json,
    with_input_options,
)
from nextread.cli.results import print_table
from nextread.cli.service_options import (
    FromOption,
    ModelDirOption,
    OutOption,
    ReportOption,
    StrategyOption,
    TfServingOption,
    WorkersOption,
    with_options,
)
from nextread.output import output_file
from nextread.progress import fetch_encoder_for, read_log
from nextread.settings import ServiceSettings, load_settings
from nextread.terminal import console, progress_bars

if TYPE_CHECKING:
    from nextread.service import Service
    from replay.log import Log


@with_input_options
def simulate(
    inputs: InputSettings,
    pageviews: PageviewsOption,
    articles: ArticlesOption = [],  # noqa: B006
    start: FromOption = None,
    out: OutOption = None,
    report_path: ReportOption = None,
    strategy: StrategyOption = None,
    workers: WorkersOption = None,
    tf_serving: TfServingOption = None,
    model_dir: ModelDirOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replay a log through the whole service, on a broker of its own, and report how good the lists were."""
    from nextread.simulation import Simulation, scratch_service
    from serving.models.versions import ModelFolder
    from streams.kafka.reading import read_to_end, value_of

    if tf_serving and not model_dir:
        raise UserError("--tf-serving needs --model-dir: the folder that it serves")
    if model_dir and ModelFolder(model_dir).versions():
        raise UserError(f"{model_dir} holds models, which may have seen this log: give an empty folder")
    settings = load_settings()
    own = ServiceSettings(strategy=settings.service.strategy, workers=settings.service.workers)
    own = with_options(own, strategy=strategy, workers=workers, tf_serving=tf_serving, model_dir=model_dir)
    from_ms = parse_time(start, inputs.timezone) if start else 0

    with output_file(out) as file, output_file(report_path) as page, read_log(pageviews, articles, inputs) as log:
        fetch_encoder_for(log, settings.training.text)
        console.print("Starting Kafka, Milvus and the workers")
        with scratch_service(settings, own, from_ms) as service, progress_bars() as bars:
            task = bars.add_task("Simulating", total=log.pageview_count + log.article_count)
            simulation = Simulation(service, lambda handled: bars.update(task, completed=handled))
            for _ in simulation.replay(log.events_to_learn_from()):
                pass
            report = {"strategy": own.strategy, **simulation.report()}
            if page:
                page.write(_report_page(service, report["questions"], log, pageviews, from_ms))
            kafka = service.settings.kafka
            for messages in read_to_end(kafka, kafka.topics.recommendations) if file else ():
                assert file is not None
                file.writelines(value_of(message) + b"\n" for message in messages)

    print_counts(log.counts)
    if as_json:
        print_json(report | {"log": log.counts})
    else:
        rows = ([name.replace("_", " "), "none" if value is None else str(value)] for name, value in report.items())
        print_table("Simulation", ["", ""], rows)


def _report_page(service: Service, questions: int, log: Log, source: list[str], from_ms: int) -> bytes:
    from nextread.report.comparison import comparison_of_simulation
    from nextread.report.page import report_page
    from nextread.report.samples import Samples
    from serving.models.versions import ModelFolder
    from streams.kafka.reading import read_to_end, value_of
    from streams.monitor.figures import latest_figures

    # The monitor publishes its series less often than its totals.
    service.wait_until(
        lambda board: (seen := latest_figures(board)) is not None and seen.quality.overall.questions >= questions
    )
    figures = latest_figures(service.board)
    assert figures is not None
    settings, kafka, samples = service.settings.service, service.settings.kafka, Samples()
    for messages in read_to_end(kafka, kafka.topics.recommendations):
        samples.add(msgspec.json.decode(value_of(message), type=Recommendation) for message in messages)
    models = ModelFolder(Path(settings.model_dir)).manifests()
    return report_page(comparison_of_simulation(figures, settings.strategy), samples, models, log, source, from_ms)
