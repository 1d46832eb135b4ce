"""Two reports side by side."""

from collections.abc import Iterator
from typing import NamedTuple

from loadtests.load.probes import OWN_PROCESSES
from loadtests.load.report import Chart, Report
from loadtests.load.samples import Latency
from loadtests.load.tables import FIGURES, number

_HIGHER_IS_BETTER = ("tasks_per_s", "saturation_tasks_per_s")
# These say what the test was, and not how it went.
_NEITHER = ("offered_tasks_per_s", "tasks", "seconds", "runs_deleted", "runs_kept")
# A percentile needs this many samples beyond it before its change means anything.
_LEAST_TAIL = 10


class Change(NamedTuple):
    name: str
    before: float
    after: float
    # 1 if more is better, -1 if less is, and 0 if it is only shown.
    direction: int

    @property
    def percent(self) -> float | None:
        return 100 * (self.after - self.before) / abs(self.before) if self.before else None

    def verdict(self, tolerance: float) -> str:
        gain = self.direction * (self.percent or 0)
        return "better" if gain > tolerance else "worse" if gain < -tolerance else ""

    def as_row(self, tolerance: float) -> dict[str, str]:
        return {
            "figure": self.name,
            "before": number(self.before),
            "after": number(self.after),
            "change": "" if self.percent is None else f"{self.percent:+.0f}%",
            "verdict": self.verdict(tolerance),
        }


def changes(before: Report, after: Report) -> Iterator[Change]:
    for name, label in FIGURES.items():
        if name in before.figures and name in after.figures:
            direction = 0 if name in _NEITHER else 1 if name in _HIGHER_IS_BETTER else -1
            yield Change(label, before.figures[name], after.figures[name], direction)
    for name, old in before.latencies.items():
        if (new := after.latencies.get(name)) and name != Latency.GENERATOR_LAG:
            for percent, pair in {50: (old.p50, new.p50), 99: (old.p99, new.p99)}.items():
                counts = min(old.count, new.count) * (100 - percent) / 100 >= _LEAST_TAIL
                yield Change(f"{name.replace('_', ' ')} p{percent}, ms", *pair, -counts)
    for name, then in before.services.items():
        if (now := after.services.get(name)) and name not in OWN_PROCESSES:
            yield Change(f"{name}: CPU ms a task", then.cpu_ms_per_task, now.cpu_ms_per_task, 0)
            yield Change(f"{name}: peak MB", then.peak_megabytes, now.peak_megabytes, 0)


def differences(before: Report, after: Report) -> list[str]:
    """What makes the two hard to compare."""
    old, new = ({"machine": each.machine, **each.settings} for each in (before, after))
    found = [
        f"They differ in {name}: {old.get(name, 'none')}, then {new.get(name, 'none')}."
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    reports = {"first": before, "second": after}
    return found + [
        f"The {which} test failed." for which, each in reports.items() if each.fault_count
    ]


def overlays(before: Report, after: Report) -> Iterator[Chart]:
    later = {chart.title: chart for chart in after.charts}
    for old in before.charts:
        for line in ("ran", "p50", "p99", "scheduler"):
            if (new := later.get(old.title)) and line in old.lines and line in new.lines:
                lines = {"before": old.lines[line], "after": new.lines[line]}
                title = old.title if line == "ran" else f"{old.title}, {line}"
                yield Chart(title=title, unit=old.unit, lines=lines)
