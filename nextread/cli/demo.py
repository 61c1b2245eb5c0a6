"""`nextread demo`"""

import time
from contextlib import suppress
from typing import Annotated

import typer

from nextread.cli.log_options import JsonOption, print_json
from nextread.cli.results import results
from nextread.cli.service_options import HttpHostOption, HttpPortOption, with_options
from nextread.settings import ServiceSettings, Settings
from nextread.terminal import console, progress_bars
from nextread.web.settings import HttpSettings


def demo(
    exit_when_done: Annotated[bool, typer.Option("--exit", help="Stop when the newsroom has been replayed.")] = False,
    seed: Annotated[int, typer.Option(help="Of the generated newsroom.")] = 0,
    http_host: HttpHostOption = None,
    http_port: HttpPortOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole stack on a generated newsroom."""
    from nextread.showcase import Showcase
    from nextread.simulation import Simulation, scratch_service
    from replay.newsroom import generate
    from serving.text.sentences import download

    out = console if as_json else results
    settings = Settings(http=with_options(HttpSettings(), host=http_host, port=http_port))
    newsroom = generate(seed).ending_at(time.time_ns() // 1_000_000)
    events = newsroom.events()
    out.print(
        f"All data here are generated: {len(newsroom.articles):,} articles and {len(newsroom.pageviews):,} pageviews."
    )
    download(settings.training.text.encoder)
    console.print("Starting Kafka, Milvus and the workers")
    with scratch_service(settings, ServiceSettings(), is_live=True) as service:
        console.print(f"The dashboard and the API are at {service.http}")
        showcase = Showcase(service.settings.kafka, newsroom)
        with progress_bars() as bars:
            task = bars.add_task("Replaying and training", total=len(events))
            simulation = Simulation(service, lambda handled: bars.update(task, completed=handled))
            for number, _ in enumerate(simulation.replay([events])):
                if number == 0:
                    bars.stop()
                    out.print(showcase.latest("Before the first model"))
                    bars.start()
        report = simulation.report()
        out.print(showcase.latest("After three days of learning"))
        out.print(
            f"Of {report['questions']:,} next reads, the list before held {report['recall@10']:.1%} (Recall@10); "
            f"MRR@10 is {report['mrr@10']:.3f}. These figures come from generated data."
        )
        if as_json:
            print_json({"generated": True, **report})
        if not exit_when_done:
            console.print(f"Still running; Ctrl-C stops it. Try: nextread status --data-dir {service.folder.path}")
            with suppress(KeyboardInterrupt):
                while True:
                    service.watch()
                    time.sleep(0.2)
