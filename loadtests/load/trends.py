"""Whether memory, descriptors and latency stay flat over a long test."""

import statistics
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from loadtests.load.probes import OWN_PROCESSES
from loadtests.load.report import Trend
from loadtests.load.samples import Latency, Phase, Samples, Series, percentile

# Caches and pools fill, and retention begins to delete, in this first share of the time.
WARM_UP = 0.25
WINDOWS = 12
# Of all pairs of windows, the later is higher in this share. Chance does that one time in forty.
_MOSTLY = 0.72
_JUDGED = (
    Latency.BETWEEN_TASKS,
    Latency.WHOLE_RUN,
    Latency.TRIGGER,
    Latency.READ,
    Latency.HEARTBEAT,
)


class Tolerance(NamedTuple):
    """Growth counts if it passes both the share and the amount."""

    unit: str
    share: float
    amount: float


MEMORY = Tolerance("MB", 0.05, 3)
DESCRIPTORS = Tolerance("descriptors", 0.05, 4)
LATENCY = Tolerance("ms", 0.25, 1)


def trend(name: str, values: Sequence[float], tolerance: Tolerance) -> Trend:
    """The slope is Theil and Sen's, the median of all pairs', which a few spikes do not move."""
    slopes = [(b - a) / (j - i) for (i, a), (j, b) in combinations(enumerate(values), 2)]
    slope = statistics.median(slopes)
    first = statistics.median(value - slope * place for place, value in enumerate(values))
    growth = slope * (len(values) - 1)
    moves = [each > 0 for each in slopes if each]
    grows = (
        growth > max(tolerance.share * first, tolerance.amount)
        and statistics.mean(moves) >= _MOSTLY
    )
    return Trend(
        name=name,
        unit=tolerance.unit,
        first=round(max(first, 0), 1),
        last=round(max(first + growth, 0), 1),
        is_flat=not grows,
    )


def _candidates(samples: Samples) -> Iterator[tuple[str, Series, int, float, Tolerance]]:
    for service in samples.readings[-1].usage:
        if service not in OWN_PROCESSES:
            memory, descriptors = Series(), Series()
            for reading in samples.readings:
                memory.add(reading.at, reading.usage[service].own_megabytes)
                descriptors.add(reading.at, reading.usage[service].descriptors)
            yield f"{service} memory", memory, 50, 1, MEMORY
            yield f"{service} descriptors", descriptors, 50, 1, DESCRIPTORS
    for latency in _JUDGED:
        for percent in (50, 99) if latency in samples.latencies else ():
            name = f"{latency.replace('_', ' ')} p{percent}"
            yield name, samples.latencies[latency], percent, 1000, LATENCY


def find_trends(samples: Samples, phase: Phase) -> list[Trend]:
    """What has samples in fewer than half of the windows is left out."""
    began, found = phase.began + WARM_UP * (phase.ended - phase.began), []
    for name, series, percent, scale, tolerance in _candidates(samples):
        windows = [each for each in series.windows(began, phase.ended, WINDOWS) if each]
        if len(windows) >= WINDOWS / 2:
            found.append(
                trend(name, [scale * percentile(each, percent) for each in windows], tolerance)
            )
    return found
