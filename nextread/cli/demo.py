"""`nextread demo`"""

import time
from contextlib import suppress
from typing import Annotated

import typer

from nextread.cli.log_options import JsonOption, print_json
from nextread.cli.results import results
from nextread.cli.service_options import HttpHostOption, HttpPortOption, with_options
from nextread.local.ports import LOOPBACK, free_port
from nextread.settings import ServiceSettings
from nextread.terminal import console, progress_bars
from nextread.web.settings import HttpSettings


def demo(
    exit_when_done: Annotated[bool, typer.Option("--exit", help="Stop when the newsroom has been replayed.")] = False,
    seed: Annotated[int, typer.Option(help="Of the generated newsroom.")] = 0,
    http_host: HttpHostOption = None,
    http_port: HttpPortOption = None,
    site_port: Annotated[int | None, typer.Option(min=0, max=65535, help="Of the site. A free one if not set.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole stack on a generated newsroom, and serve that as a site with the widget on it."""
    from nextread.demo.background import in_background, serve
    from nextread.demo.settings import demo_settings
    from nextread.demo.showcase import Showcase
    from nextread.demo.site import BOX, NewsSite
    from nextread.demo.traffic import send_traffic
    from nextread.simulation import Simulation, scratch_service
    from replay.newsroom.ongoing import OngoingNewsroom
    from serving.text.sentences import download

    out = console if as_json else results
    site_port = free_port(site_port, "the site")
    address = f"http://{LOOPBACK}:{site_port}"
    settings = demo_settings(with_options(HttpSettings(), host=http_host, port=http_port), site_port)
    ongoing = OngoingNewsroom(seed, time.time_ns() // 1_000_000, address)
    newsroom, events, site = ongoing.past, ongoing.past.events(), NewsSite(ongoing.articles)
    in_background(serve(site.application(), site_port))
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
            site.api = service.http or ""
            in_background(send_traffic(site.api, ongoing.events_from(time.time_ns() // 1_000_000), BOX))
            console.print(f"The news site is at {address}, and the editors' desk at {service.http}/desk")
            console.print(f"Still running; Ctrl-C stops it. Try: nextread status --data-dir {service.folder.path}")
            with suppress(KeyboardInterrupt):
                while True:
                    service.watch()
                    time.sleep(0.2)
