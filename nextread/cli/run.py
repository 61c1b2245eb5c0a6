"""`nextread run`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec.structs import replace

from messages.errors import UserError
from messages.parsing.times import parse_time
from nextread.cli.log_options import JsonOption, print_json
from nextread.cli.service_options import (
    HttpHostOption,
    HttpPortOption,
    KafkaOption,
    ModelDirOption,
    StrategyOption,
    TfServingOption,
    WorkersOption,
    with_options,
)
from nextread.plan import ROLES
from nextread.settings import load_settings
from nextread.terminal import console

RoleOption = Annotated[
    list[str] | None, typer.Option("--role", help=f"Start only this role; may be repeated. Of: {', '.join(ROLES)}.")
]
ListsFromOption = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Earlier pageviews warm and train, and send no list. `now` is its first use."),
]


def run(
    data_dir: Annotated[Path, typer.Option(help="Where the service keeps its data.")],
    workers: WorkersOption = None,
    strategy: StrategyOption = None,
    kafka: KafkaOption = None,
    milvus: Annotated[str | None, typer.Option(metavar="URI", help="A Milvus server, not Milvus Lite.")] = None,
    tf_serving: TfServingOption = None,
    model_dir: ModelDirOption = None,
    role: RoleOption = None,
    lists_from: ListsFromOption = None,
    http_host: HttpHostOption = None,
    http_port: HttpPortOption = None,
    kafka_port: Annotated[int | None, typer.Option(help="Of the local broker. A free one if not set.")] = None,
    milvus_port: Annotated[int | None, typer.Option(help="Of Milvus Lite. A free one if not set.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the service until it is stopped."""
    import time

    from nextread.service import Launch, running_service

    if unknown := set(role or ()) - set(ROLES):
        raise UserError(f"There is no role {unknown.pop()!r}: choose from {', '.join(ROLES)}")
    settings = load_settings()
    chosen = {"workers": workers, "strategy": strategy, "milvus": milvus, "tf_serving": tf_serving}
    settings = replace(
        settings,
        service=with_options(settings.service, model_dir=model_dir, **chosen),
        http=with_options(settings.http, host=http_host, port=http_port),
        kafka=replace(settings.kafka, servers=kafka or settings.kafka.servers),
    )
    lists_from_ms: int | Literal["now"] = "now"
    if lists_from != "now":
        lists_from_ms = parse_time(lists_from, settings.input.timezone) if lists_from else 0
    launch = Launch([name for name in ROLES if name in (role or ROLES)], kafka_port, milvus_port, lists_from_ms)

    with suppress(KeyboardInterrupt), running_service(data_dir, settings, launch) as service:
        console.print(f"Starting. Kafka is at {service.settings.kafka.servers}; logs are in {service.folder.logs}")
        if not role:
            service.wait_until_ready()
        console.print(f"Running{f' at {service.http}' if service.http else ''}. Ctrl-C stops it.")
        if as_json:
            print_json(
                {
                    "kafka": service.settings.kafka.servers,
                    "http": service.http,
                    "milvus": service.settings.service.milvus,
                }
            )
        service.board.rest()
        while True:
            service.watch()
            time.sleep(0.5)
