"""The `nextread` command."""

import logging
import os
import signal
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from messages.errors import UserError
from nextread.cli.backtest import backtest
from nextread.cli.demo import demo
from nextread.cli.evaluate import evaluate
from nextread.cli.experiments import experiments
from nextread.cli.inspect import inspect
from nextread.cli.models import models
from nextread.cli.newsletter import newsletter
from nextread.cli.reader import reader
from nextread.cli.replay import replay
from nextread.cli.run import run
from nextread.cli.simulate import simulate
from nextread.cli.status import status
from nextread.cli.tail import tail
from nextread.cli.train import train
from nextread.runtime import prepare_process
from nextread.settings import FILE_VARIABLE
from nextread.terminal import ConsoleHandler, console

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_ON_A_SERVICE = demo, run, status, experiments, newsletter, reader, replay, tail
for command in (*_ON_A_SERVICE, simulate, backtest, train, evaluate, models, inspect):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version("nextread"))
        raise typer.Exit


@app.callback()
def _common(
    config: Annotated[Path | None, typer.Option(help="The settings file. nextread.toml, if there is one.")] = None,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print it.")] = False,
) -> None:
    """A streaming news recommender: pageviews in through Kafka, a fresh top ten out."""
    if config:
        os.environ[FILE_VARIABLE] = str(config)


def main() -> None:
    prepare_process(logging.INFO, handler=ConsoleHandler())
    # Each of these unwinds like Ctrl-C, which stops the child processes and removes temporary folders.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop == signal.SIGINT or signal.getsignal(stop) != signal.SIG_IGN:  # nohup must keep working
            signal.signal(stop, signal.default_int_handler)
    try:
        app()
    except UserError as error:
        console.print(f"nextread: {error}", soft_wrap=True)
        sys.exit(1)
