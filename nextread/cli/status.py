"""`nextread status`"""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from messages.errors import UserError
from messages.parsing.times import format_time
from messages.parsing.unused import UnusedFields
from messages.problems import Problem
from nextread.cli.log_options import JsonOption, print_json
from nextread.cli.service_options import DataDirOption, KafkaOption, kafka_settings
from nextread.local.folder import DataFolder
from nextread.web.probe import is_ready
from replay.counts import printable
from serving.disk import disk_problem
from streams.kafka.clients import KafkaUnavailable

if TYPE_CHECKING:
    from streams.status.board import StatusBoard, Summary

_TIMEOUT_S = 5
_LOOK_EVERY_S = 0.5

WaitOption = Annotated[
    bool, typer.Option("--wait", help="Wait until nothing lags, the trainer included, and its model is live.")
]
TimeoutOption = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Wait no longer, and exit with 1.")]


def status(
    data_dir: DataDirOption = None,
    kafka: KafkaOption = None,
    wait: WaitOption = False,
    timeout: TimeoutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say how a service is doing, and what is wrong. Exits with 1 until it is ready."""
    from streams.kafka.admin import require_topics
    from streams.status.board import StatusBoard

    deadline_s = time.monotonic() + (float("inf") if timeout is None else timeout)
    try:
        cluster = kafka_settings(data_dir, kafka)
        require_topics(cluster)
        with closing(StatusBoard(cluster, _TIMEOUT_S)) as board:
            summary, endpoints = _look(board, data_dir)
            while wait and not summary.up_to_date and time.monotonic() < deadline_s:
                time.sleep(_LOOK_EVERY_S)
                summary, endpoints = _look(board, data_dir)
    except UserError as error:
        problems = _local_problems(data_dir) if isinstance(error, KafkaUnavailable) else []
        if as_json:
            print_json({"ready": False, "error": str(error), "problems": problems})
        raise UserError(f"{problems[0].cause}. {error}" if problems else error) from error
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
        _print_report(report)
    if not summary.ready:
        raise UserError(f"The service is not ready. {summary.problems[0].cause}")
    if wait and not summary.up_to_date:
        raise UserError(f"The service has not caught up in {timeout:g} s")


def _look(board: StatusBoard, data_dir: Path | None) -> tuple[Summary, dict[str, Any]]:
    summary, endpoints = board.summary(), DataFolder(data_dir).read_endpoints() if data_dir else {}
    problems = [*_local_problems(data_dir), *summary.problems]
    if summary.ready and endpoints.get("http") and not is_ready(endpoints["http"]):
        summary.ready = summary.up_to_date = False
        problems.append(Problem("role_down", "The HTTP API is not ready"))
    summary.problems = list(dict.fromkeys(problems))
    return summary, endpoints


def _local_problems(data_dir: Path | None) -> list[Problem]:
    """These can be known while Kafka is down."""
    if not data_dir:
        return []
    folder = DataFolder(data_dir)
    recorded = msgspec.convert(folder.read_endpoints().get("problems", []), list[Problem])
    return list(filter(None, [disk_problem(folder.path), *recorded]))


def _print_report(report: dict[str, Any]) -> None:
    problems, feeds, unused, skipped = map(report.pop, ("problems", "feeds", "unused_fields", "skipped"))
    for name, value in report.items():
        shown = ", ".join(f"{key} {part}" for key, part in value.items()) if isinstance(value, dict) else value
        typer.echo(f"{name.replace('_', ' '):14} {'none' if value in (None, {}) else shown}")
    for reason, count in skipped.items():
        typer.echo(f"{'skipped':14} {count:,}: {reason}")
    for kind, fields in unused.items():
        typer.echo(f"{'not used':14} in {kind}s: {printable(', '.join(fields.names))}")
        if fields.suggested_columns or fields.suggested_tracker:
            typer.echo(f"{'':14} perhaps, under [input]: {_as_setting(kind, fields)}")
    for feed in feeds:
        state = f"{feed.entries:,} entries at {format_time(feed.read_ms)}" if feed.read_ms else "not read yet"
        typer.echo(f"{'feed':14} {feed.name}: {state}")
    for problem in problems:
        typer.echo(f"{'problem':14} {problem.cause}")


def _as_setting(kind: str, unused: UnusedFields) -> str:
    if unused.suggested_tracker:
        return f'tracker = "{unused.suggested_tracker}"'
    pairs = ", ".join(f"{field} = {json.dumps(name)}" for field, name in unused.suggested_columns.items())
    return f"{kind}_columns = {{ {pairs} }}"
