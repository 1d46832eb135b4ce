"""From samples to a report."""

import math
import os
import platform
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import pairwise

from loadtests.load.arrivals import KEPT_UP
from loadtests.load.plan import Plan
from loadtests.load.probes import OWN_PROCESSES
from loadtests.load.report import Chart, Percentiles, Report, Service, Step
from loadtests.load.samples import Latency, Phase, Reading, Samples, Series, percentile
from loadtests.load.trends import WARM_UP, find_trends

_FAULTS_LISTED = 20
_MOST_POINTS = 150
_LEAST_POINT_SECONDS = 0.1
_RUNS_A_POINT = 10
_LATE_GENERATOR_MS = 20
# A steady rate is held if this share of it ran.
_HELD = 0.95


def _ms(ordered: list[float], percent: float) -> float:
    return round(1000 * percentile(ordered, percent), 2)


def _percentiles(series: Series, phase: Phase) -> Percentiles | None:
    [values] = series.windows(phase.began, phase.ended)
    if not values:
        return None
    p50, p90, p99, most = (_ms(values, percent) for percent in (50, 90, 99, 100))
    return Percentiles(count=len(values), p50=p50, p90=p90, p99=p99, max=most)


def _step(samples: Samples, phase: Phase) -> Step:
    runs = _percentiles(samples.latencies[Latency.WHOLE_RUN], phase)
    return Step(
        offered=round(phase.offered or 0, 1),
        ran=round(samples.throughput(phase), 1),
        whole_run_p50_ms=runs.p50 if runs else None,
        whole_run_p99_ms=runs.p99 if runs else None,
    )


def _around(readings: list[Reading], phase: Phase) -> list[Reading]:
    """From the last one before the phase to the first one after it."""
    first = max(place for place, each in enumerate(readings) if each.at <= phase.began)
    after = (place for place, each in enumerate(readings) if each.at >= phase.ended)
    return readings[first : next(after, len(readings)) + 1]


def _add_costs(report: Report, samples: Samples, phase: Phase) -> None:
    readings = _around(samples.readings, phase)
    first, last = readings[0], readings[-1]
    if not (tasks := samples.tasks_between(first.at, last.at)):
        return
    for name in first.usage:
        cpu = max(last.usage[name].cpu_seconds - first.usage[name].cpu_seconds, 0)
        report.services[name] = Service(
            cpu_percent=round(100 * cpu / (last.at - first.at), 1),
            cpu_ms_per_task=round(1000 * cpu / tasks, 3),
            peak_megabytes=round(max(each.usage[name].megabytes for each in readings), 1),
            peak_descriptors=max(each.usage[name].descriptors for each in readings),
        )
    if theirs := [name for name in first.usage if name not in OWN_PROCESSES]:
        cpu = sum(report.services[name].cpu_ms_per_task for name in theirs)
        peak = max(sum(each.usage[name].megabytes for name in theirs) for each in readings)
        report.figures |= {"cpu_ms_per_task": round(cpu, 3), "peak_megabytes": round(peak, 1)}
    for name in first.totals:
        report.figures[f"{name}_per_task"] = round(
            (last.totals[name] - first.totals[name]) / tasks, 3
        )


def _charts(samples: Samples, phase: Phase) -> Iterator[Chart]:
    began, ended = phase.began, phase.ended
    # Each point stands for a few runs, or the line would show only when they happened to arrive.
    most = _MOST_POINTS if phase.offered is None else samples.runs_ended // _RUNS_A_POINT
    count = max(min(_MOST_POINTS, most, int((ended - began) / _LEAST_POINT_SECONDS)), 2)
    width = (ended - began) / count
    times = [round((place + 0.5) * width, 3) for place in range(count)]
    started = [0] * count
    for at in samples.starts:
        if began <= at < ended:
            started[min(int((at - began) / width), count - 1)] += 1
    rates = {
        "ran": [(at, round(tasks / width, 1)) for at, tasks in zip(times, started, strict=True)]
    }
    for each in [samples.measured] if samples.measured else samples.steps:
        for edge in (each.began, each.ended):
            if each.offered:
                rates.setdefault("offered", []).append(
                    (round(edge - began, 3), round(each.offered, 1))
                )
    yield Chart(title="Throughput", unit="tasks/s", lines=rates)

    for latency in Latency:
        windows = zip(times, samples.latencies[latency].windows(began, ended, count), strict=True)
        filled = [(at, values) for at, values in windows if values]
        if len(filled) > 1 and latency is not Latency.GENERATOR_LAG:
            lines = {f"p{p}": [(at, _ms(values, p)) for at, values in filled] for p in (50, 90, 99)}
            yield Chart(title=f"Latency: {latency.replace('_', ' ')}", unit="ms", lines=lines)

    yield from _usage_charts(_around(samples.readings, phase), began)


def _usage_charts(readings: list[Reading], began: float) -> Iterator[Chart]:
    cpu, memory, descriptors = (defaultdict[str, list[tuple[float, float]]](list) for _ in range(3))
    for then, now in pairwise([readings[0], *readings]):
        at, elapsed = round(max(now.at - began, 0), 3), now.at - then.at
        for name, used in now.usage.items():
            memory[name].append((at, round(used.megabytes, 1)))
            descriptors[name].append((at, used.descriptors))
            # Over a moment, the ticks in which CPU time is counted are too coarse.
            if elapsed > 2 * _LEAST_POINT_SECONDS:
                seconds = max(used.cpu_seconds - then.usage[name].cpu_seconds, 0)
                cpu[name].append((at, round(100 * seconds / elapsed, 1)))
    yield Chart(title="CPU", unit="% of a core", lines=cpu)
    yield Chart(title="Memory", unit="MB", lines=memory)
    yield Chart(title="Descriptors", unit="open", lines=descriptors)


def _soak_faults(report: Report, samples: Samples, plan: Plan, phase: Phase) -> Iterator[str]:
    report.trends = find_trends(samples, phase)
    for each in report.trends:
        if not each.is_flat:
            yield f"Not flat: {each.name} grew from {each.first:,} to {each.last:,} {each.unit}."
    if not report.trends:
        yield "The soak was too short to show any trend."
    if samples.throughput(phase) < _HELD * (phase.offered or 0):
        yield "The rate was not held."
    if plan.retention_seconds and (kept := samples.extras.get("runs_kept")) is not None:
        report.figures["runs_deleted"] = samples.runs_ended - kept
        # Each DAG keeps its latest run for ever.
        if kept > 2 * WARM_UP * samples.runs_ended + plan.dags:
            yield f"Retention fell behind: {kept:,.0f} of {samples.runs_ended:,} runs are left."


def _add_figures(report: Report, samples: Samples, whole: Phase) -> None:
    figures, timed = report.figures, whole
    figures["tasks"] = samples.tasks_between(whole.began, whole.ended)
    figures["seconds"] = round(whole.ended - whole.began, 2)
    if samples.steps:
        report.steps = [_step(samples, each) for each in samples.steps]
        figures["saturation_tasks_per_s"] = round(samples.saturation(), 1)
    if samples.measured:
        figures["tasks_per_s"] = round(samples.throughput(whole), 1)
    else:
        steps = zip(samples.steps, report.steps, strict=True)
        kept_up = [phase for phase, step in steps if step.ran >= KEPT_UP * step.offered]
        timed = kept_up[-1] if kept_up else samples.steps[0]
    if whole.offered:
        figures["offered_tasks_per_s"] = round(whole.offered, 1)
        if figures["tasks_per_s"] < _HELD * whole.offered:
            report.warnings.append(
                "Less ran than was offered: that is past saturation, or the test is too short."
            )
    figures |= {name: round(value, 2) for name, value in samples.extras.items()}
    for latency in Latency:
        if found := _percentiles(samples.latencies[latency], timed):
            report.latencies[latency] = found
    if (lag := report.latencies.get(Latency.GENERATOR_LAG)) and lag.p99 > _LATE_GENERATOR_MS:
        report.warnings.append(
            f"The generator was late by {lag.p99:,.0f} ms at p99, which the latencies of triggers, "
            "reads and runs include. Its machine is busy."
        )


def build_report(plan: Plan, samples: Samples, *, is_soak: bool, target: str) -> Report:
    whole, faults = samples.measured, list(samples.faults)
    if not whole and samples.steps:
        whole = Phase(samples.steps[0].began, samples.steps[-1].ended)
    began = datetime.fromtimestamp(whole.began, UTC) if whole else datetime.now(UTC)
    report = Report(
        began_at=began.isoformat(timespec="seconds"),
        machine=f"{len(os.sched_getaffinity(0))} {platform.machine()} cores, Python "
        f"{platform.python_version()}, Tradewind {version('tradewind')}",
        settings=plan.as_settings() | {"target": target},
        faults=[],
        fault_count=0,
    )
    if whole and math.isfinite(whole.ended):
        _add_figures(report, samples, whole)
        _add_costs(report, samples, whole)
        report.charts = [chart for chart in _charts(samples, whole) if any(chart.lines.values())]
        if is_soak and samples.measured:
            faults += _soak_faults(report, samples, plan, whole)
    report.faults, report.fault_count = faults[:_FAULTS_LISTED], len(faults)
    return report
