"""A load test's report: what its JSON holds."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from loadtests.errors import LoadTestError

_MOST_BYTES = 50_000_000


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Percentiles(_Part):
    """In milliseconds."""

    count: int
    p50: float
    p90: float
    p99: float
    max: float


class Service(_Part):
    cpu_percent: float
    cpu_ms_per_task: float
    peak_megabytes: float
    peak_descriptors: int


class Step(_Part):
    """Rates are tasks a second."""

    offered: float
    ran: float
    whole_run_p50_ms: float | None
    whole_run_p99_ms: float | None


class Trend(_Part):
    """Where a line that was fitted to it begins and ends."""

    name: str
    unit: str
    first: float
    last: float
    is_flat: bool


class Chart(_Part):
    title: str
    unit: str
    # By name: seconds from the start of what was measured, and the value.
    lines: dict[str, list[tuple[float, float]]]


class Report(_Part):
    format: Literal[1] = 1
    began_at: str
    machine: str
    settings: dict[str, Any]
    # Empty if the test passed. Only the first are listed.
    faults: list[str]
    fault_count: int
    warnings: list[str] = []
    figures: dict[str, float] = {}
    latencies: dict[str, Percentiles] = {}
    services: dict[str, Service] = {}
    steps: list[Step] = []
    trends: list[Trend] = []
    charts: list[Chart] = []


def read_report(path: Path) -> Report:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise LoadTestError(f"{path} is too large to be a report.")
        return Report.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise LoadTestError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise LoadTestError(
            f"{path} is not a load test's report. {where}: {first['msg']}."
        ) from None
    except (ValueError, RecursionError):
        raise LoadTestError(f"{path} is not JSON. Give the .json file of a report.") from None
