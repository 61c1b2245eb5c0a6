"""`nextread evaluate`"""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from messages.parsing.settings import InputSettings
from nextread.cli.log_options import (
    ArticlesOption,
    JsonOption,
    PageviewsOption,
    print_counts,
    print_json,
    with_input_options,
)
from nextread.cli.results import print_table
from nextread.progress import fetch_encoder_for, read_log, training_bar
from nextread.runtime import import_tensorflow
from nextread.settings import load_settings
from nextread.terminal import progress_bars
from replay.fingerprint import fingerprint
from training.settings import as_published


@with_input_options
def evaluate(
    inputs: InputSettings,
    pageviews: PageviewsOption,
    articles: ArticlesOption = [],  # noqa: B006
    model: Annotated[Literal["mars", "sequence", "both"], typer.Option(help="Whose protocol to run.")] = "both",
    epochs: Annotated[int, typer.Option(min=1, help="The one that validates best is tested.")] = 5,
    published: Annotated[bool, typer.Option("--published", help="Use the published sizes. They need a GPU.")] = False,
    work_dir: Annotated[
        Path | None, typer.Option(help="Keep checkpoints and TensorBoard logs here, and resume.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Train and test MARS and the sequence model under the offline protocols that they were published with."""
    settings = as_published(load_settings().training) if published else load_settings().training
    report: dict[str, Any] = {}
    with ExitStack() as stack:
        log = stack.enter_context(read_log(pageviews, articles, inputs))
        if model != "mars":
            fetch_encoder_for(log, settings.text)
        import_tensorflow()
        from training.networks.fitting import use_threads
        from training.protocols.dataset import Dataset
        from training.protocols.epochs import Epochs
        from training.protocols.mars import evaluate_mars
        from training.protocols.sequence import evaluate_sequence

        use_threads(jobs=1)
        folder = work_dir or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nextread-")))
        made_for = f"{fingerprint(pageviews, articles, inputs).contents} {settings}"
        plan = Epochs(epochs, folder, made_for, training_bar(stack.enter_context(progress_bars())))
        dataset = Dataset(log.events_to_learn_from())
        for name, protocol in (("mars", evaluate_mars), ("sequence", evaluate_sequence)):
            if model in (name, "both"):
                report[name] = protocol(dataset, settings, plan)

    print_counts(log.counts)
    if as_json:
        print_json(report | {"log": log.counts})
        return
    for name, table in report.items():
        header = ["", *(measure.replace("_", " ") for measure in next(iter(table.values())))]
        rows = ([row, *("" if x is None else f"{x:.4f}" for x in figures.values())] for row, figures in table.items())
        print_table(f"The protocol of {'MARS' if name == 'mars' else 'the sequence model'}", header, rows)
