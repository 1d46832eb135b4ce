"""The options of `run` and `soak`, and which of them go together."""

import math
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from loadtests.load.delivery import Branch, Delivery, Folder
from loadtests.load.plan import Arrival
from loadtests.load.shapes import SHAPES, Shape
from tradewind.cli.output import WRONG_USAGE, fail
from tradewind.isolation import Isolation

_MOST_DAGS = _MOST_TASKS = 100_000


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("It must be a finite number.")
    return value


def _amount(text: str, least: float = 0, most: float | None = None) -> object:
    return typer.Option(min=least, max=most, callback=_finite, help=text)


ShapeName = Annotated[str, typer.Argument(metavar="SHAPE", help=f"One of {', '.join(SHAPES)}.")]
Dags = Annotated[int | None, _amount("How many DAGs.", 1, _MOST_DAGS)]
Tasks = Annotated[int | None, _amount("Task instances in each run.", 1, _MOST_TASKS)]
Runs = Annotated[int | None, _amount("Runs of each DAG, in a burst.", 1, 1_000_000)]
ActiveRuns = Annotated[
    int | None, _amount("Each DAG's max_active_runs: 16, or all in a backlog.", 1)
]
TaskSeconds = Annotated[float, _amount("How long each task sleeps.")]
Seed = Annotated[int, typer.Option(help="Decides the wiring of layers.")]
Hold = Annotated[bool, typer.Option("--hold", help="Start a burst only once all its runs exist.")]
Rate = Annotated[
    str | None,
    typer.Option(metavar="N|N%", help="A steady rate: tasks a second, or a share of saturation."),
]
Ramp = Annotated[bool, typer.Option("--ramp", help="Raise the rate until saturation.")]
Seconds = Annotated[float | None, _amount("How long a steady rate lasts (30), or a burst may.", 1)]
Minutes = Annotated[float, _amount("How long the rate lasts.", 0.2)]
StepSeconds = Annotated[float, _amount("The least length of a ramp's step.", 1)]
Reads = Annotated[float | None, _amount("API reads a second, beside the load.", 0, 100_000)]
IsolationChoice = Annotated[
    Isolation | None, typer.Option(case_sensitive=False, help="How real tasks get processes.")
]
Simulated = Annotated[
    int, _amount("Use this many simulated executors, and no real one.", 0, 10_000)
]
Slots = Annotated[int | None, _amount("Attempts at once on each executor.", 1)]
Queued = Annotated[int, _amount("Keep this many more task instances waiting meanwhile.")]
Finished = Annotated[int, _amount("First write a history of this many task instances.")]
CountStatements = Annotated[
    bool, typer.Option("--count-statements", help="Count SQL statements, with pg_stat_statements.")
]
Timeout = Annotated[float, _amount("Give up when nothing has happened for this many seconds.", 1)]
Tolerance = Annotated[float, _amount("By how many per cent a figure may get worse.")]
Via = Annotated[
    str | None,
    typer.Option(
        metavar="FOLDER|GIT_URL",
        help="Test your own deployment, whose parser gets the DAG files from here.",
    ),
]
ConnId = Annotated[str, typer.Option(help="The connection with which the parser fetches from git.")]
Team = Annotated[str, typer.Option(help="The team that owns the load.")]
MetricsUrls = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=URL", help="A service's /metrics, for its CPU and memory."),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="NAME", help="Write NAME.json and NAME.html; in reports/ by default."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the report as JSON, not as tables.")]


def refuse(message: str) -> NoReturn:
    fail(message, WRONG_USAGE)


def find_shape(name: str, tasks: int | None) -> Shape:
    if not (shape := SHAPES.get(name)):
        refuse(f"No shape is named {name}. Choose from {', '.join(SHAPES)}.")
    if tasks and tasks < shape.least_tasks:
        refuse(f"{name} needs at least {shape.least_tasks} tasks.")
    return shape


def parse_rate(text: str | None) -> tuple[float | None, float | None]:
    """Tasks a second, or else the share of saturation."""
    if text is None:
        return None, None
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        refuse(
            f"--rate takes tasks a second, such as 200, or a share, such as 80%, and not {text}."
        )
    return (None, value / 100) if "%" in text else (value, None)


def choose_arrival(shape: str, *, hold: bool, steady: bool, ramp: bool, runs: bool) -> Arrival:
    asked = {Arrival.HELD: hold, Arrival.STEADY: steady, Arrival.RAMP: ramp}
    chosen = [arrival for arrival, is_asked in asked.items() if is_asked]
    if len(chosen) > 1:
        refuse("Choose one of --hold, --rate and --ramp.")
    if runs and (steady or ramp or shape == Arrival.CRON):
        refuse("--runs is for a burst.")
    if shape not in (Arrival.CRON, Arrival.BACKLOG):
        return chosen[0] if chosen else Arrival.BURST
    if chosen:
        refuse(f"The runs of {shape} arrive together, so it takes no --hold, --rate or --ramp.")
    return Arrival(shape)


def choose_delivery(via: str, conn_id: str) -> Delivery:
    if ":" in via and not Path(via).is_dir():
        return Branch(via, conn_id)
    if not Path(via).expanduser().is_dir():
        refuse(f"--via takes a folder or a git URL, and {via} is neither.")
    return Folder(Path(via).expanduser().resolve())


def parse_metrics(given: list[str] | None) -> dict[str, str]:
    pairs = [each.partition("=") for each in given or ()]
    if not all(name and url.startswith(("http://", "https://")) for name, _, url in pairs):
        refuse("--metrics takes NAME=URL, such as scheduler=http://127.0.0.1:7403/metrics.")
    urls = {name: url for name, _, url in pairs}
    if len(urls) < len(pairs):
        refuse("Give each --metrics a name of its own.")
    return urls
