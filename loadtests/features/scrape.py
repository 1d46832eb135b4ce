"""What reading the scheduler's metrics costs with many DAGs."""

import statistics
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from loadtests.rig.scratch import scratch_folder, write_dag_file
from loadtests.rig.standalone import standalone
from tradewind.cli.options import command_group
from tradewind.cli.output import Format, print_data
from tradewind.standalone_state import wait_until_ready

_DAGS_PER_FILE = 100
_DAG_FILE = """\
from datetime import datetime
from airflow.sdk import DAG
from airflow.providers.standard.operators.empty import EmptyOperator

for number in {numbers}:
    with DAG(f"pipeline_{{number}}", start_date=datetime(2020, 1, 1), schedule="@daily"):
        EmptyOperator(task_id="only")
"""

app = command_group("Time a scrape of the scheduler.")
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _fetch(url: str) -> tuple[float, bytes]:
    began = time.perf_counter()
    with _direct.open(url) as response:
        page: bytes = response.read()
    return (time.perf_counter() - began) * 1000, page


def _scrape(url: str) -> dict[str, float]:
    """Health checks during the scrape show for how long it keeps the scheduler from other work."""
    with ThreadPoolExecutor() as threads:
        scraping = threads.submit(_fetch, url)
        waits = [0.0]
        while not scraping.done():
            waits.append(_fetch(url.replace("/metrics", "/health"))[0])
    milliseconds, page = scraping.result()
    return {
        "scrape_ms": milliseconds,
        "slowest_health_check_ms": max(waits),
        "series": page.count(b"\ntradewind_"),
        "megabytes": len(page) / 1e6,
    }


@app.command()
def scrape(
    dags: Annotated[int, typer.Option(min=1)] = 5000,
    repeat: Annotated[int, typer.Option(min=1)] = 9,
) -> None:
    """Print the medians of several scrapes."""
    with scratch_folder("scrape") as folder:
        for first in range(0, dags, _DAGS_PER_FILE):
            numbers = range(first, min(first + _DAGS_PER_FILE, dags))
            write_dag_file(folder, f"from_{first}.py", _DAG_FILE.format(numbers=numbers))
        with standalone(folder, folder / "dags", dags):
            services = wait_until_ready(folder / "home").services
            url = next(each.metrics_url for each in services if each.name == "scheduler")
            scrapes = [_scrape(url) for _ in range(repeat)]
    medians = {name: statistics.median(each[name] for each in scrapes) for name in scrapes[0]}
    print_data({name: round(value, 1) for name, value in medians.items()}, Format.JSON)


if __name__ == "__main__":
    app()
