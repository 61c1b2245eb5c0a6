"""`nextread status`"""

import msgspec
import typer

from messages.errors import UserError
from nextread.commands.log_options import JsonOption, print_json
from nextread.commands.service_options import DataDirOption, KafkaOption, kafka_settings
from nextread.local.folder import DataFolder
from nextread.web.probe import is_ready

_TIMEOUT_S = 5


def status(data_dir: DataDirOption = None, kafka: KafkaOption = None, as_json: JsonOption = False) -> None:
    """Say how a service is doing. Exits with 1 until it is ready."""
    from streams.admin import require_topics
    from streams.status import StatusBoard

    try:
        cluster = kafka_settings(data_dir, kafka)
        endpoints = DataFolder(data_dir).read_endpoints() if data_dir else {}
        require_topics(cluster)
        board = StatusBoard(cluster, _TIMEOUT_S)
        summary = board.summary()
    except UserError as error:
        if as_json:
            print_json({"ready": False, "error": str(error)})
        raise
    if summary.ready and endpoints.get("http"):
        summary.ready = is_ready(endpoints["http"])
    report = {
        **msgspec.structs.asdict(summary),
        "kafka": cluster.servers,
        "http": endpoints.get("http"),
        "milvus": endpoints.get("service", {}).get("milvus"),
        "pids": endpoints.get("pids", {}),
    }
    if as_json:
        print_json(report)
    else:
        for name, value in report.items():
            shown = ", ".join(f"{key} {part}" for key, part in value.items()) if isinstance(value, dict) else value
            typer.echo(f"{name.replace('_', ' '):14} {'none' if value is None else shown}")
    board.close()
    if not summary.ready:
        raise UserError("The service is not ready yet")
