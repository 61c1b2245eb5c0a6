"""The options that name a service or its parts."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from messages.errors import UserError
from messages.recommendations import Strategy
from nextread.local.folder import DataFolder
from nextread.settings import load_settings
from streams.kafka.clients import KafkaSettings

DataDirOption = Annotated[Path | None, typer.Option("--data-dir", help="The data folder of a running service.")]
KafkaOption = Annotated[str | None, typer.Option("--kafka", metavar="HOST:PORT", help="Kafka's bootstrap servers.")]
StrategyOption = Annotated[Strategy | None, typer.Option(help="How lists are ordered. fused if not set.")]
WorkersOption = Annotated[int | None, typer.Option(min=1, max=256, help="Worker processes. 1 if not set.")]
TfServingOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Score through TF Serving's gRPC port, not in process.")
]
HttpHostOption = Annotated[str | None, typer.Option(help="Loopback if not set. Any other needs an API key.")]
HttpPortOption = Annotated[int | None, typer.Option(min=0, max=65535, help="A free one if not set.")]
ModelDirOption = Annotated[Path | None, typer.Option(help="The folder of the model versions.")]
FromOption = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="TIME", help="Only pageviews from this time on get lists. Earlier ones warm and train."
    ),
]
OutOption = Annotated[Path | None, typer.Option(dir_okay=False, help="Write the lists to this file, one a line.")]
ReportOption = Annotated[
    Path | None,
    typer.Option("--report", dir_okay=False, metavar="FILE.html", help="Save a report to forward, as one page."),
]


def kafka_settings(data_dir: Path | None, kafka: str | None) -> KafkaSettings:
    if data_dir and not kafka:
        return msgspec.convert(DataFolder(data_dir).read_endpoints()["kafka"], KafkaSettings)
    settings = load_settings().kafka
    if not (servers := kafka or settings.servers):
        raise UserError("Give --data-dir or --kafka")
    return msgspec.structs.replace(settings, servers=servers)


def with_options[Section: msgspec.Struct](section: Section, **options: Any) -> Section:
    given = {name: str(value) if isinstance(value, Path) else value for name, value in options.items() if value}
    return msgspec.structs.replace(section, **given)


def model_folder(data_dir: Path | None, model_dir: Path | None) -> Path:
    """The one that is named, else the running service's, else the settings', else the data folder's own."""
    if model_dir:
        return model_dir
    if data_dir:
        try:
            return Path(DataFolder(data_dir).read_endpoints()["service"]["model_dir"])
        except UserError:
            pass
    if configured := load_settings().service.model_dir:
        return Path(configured)
    if not data_dir:
        raise UserError("Give --data-dir or --model-dir")
    return DataFolder(data_dir).models
