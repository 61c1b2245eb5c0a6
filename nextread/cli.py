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
from nextread.commands.backtest import backtest
from nextread.commands.demo import demo
from nextread.commands.evaluate import evaluate
from nextread.commands.experiments import experiments
from nextread.commands.inspect import inspect
from nextread.commands.models import models
from nextread.commands.replay import replay
from nextread.commands.run import run
from nextread.commands.simulate import simulate
from nextread.commands.status import status
from nextread.commands.tail import tail
from nextread.commands.train import train
from nextread.runtime import prepare_process
from nextread.settings import FILE_VARIABLE
from nextread.terminal import ConsoleHandler, console

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, run, status, experiments, replay, tail, simulate, backtest, train, evaluate, models, inspect):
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
