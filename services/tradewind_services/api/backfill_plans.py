"""The runs that a built-in schedule has in a range. Many are listed in a process of their own.

Listing 100,000 takes seconds of pure Python, for which a thread would keep taking the GIL.
"""

import asyncio
import os
import sys
from datetime import datetime
from itertools import islice

from tradewind.internal.v1.schedule_pb2 import BackfillPlan, Schedule
from tradewind.limits import MAX_BACKFILL_RUNS
from tradewind.schedules.plan import Plan, scheduled_run_id
from tradewind.states import DagRunType
from tradewind_services.messages import dates_message

# Listing so many takes less than starting a process.
_FEW = 400
_TOO_MANY_STATUS = 3


class Planner:
    def __init__(self) -> None:
        self._processes = asyncio.Semaphore(2)

    async def plan(
        self, schedule: Schedule, version: int, first: datetime, last: datetime, now: datetime
    ) -> BackfillPlan | None:
        """None if there are more runs than a backfill may have."""
        moments = (first, last, now)
        if (few := await asyncio.to_thread(_list, schedule, version, *moments, _FEW)) is not None:
            return few
        async with self._processes:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, str(version)),
                *(moment.isoformat() for moment in moments),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
            )
            try:
                output, _ = await process.communicate(schedule.SerializeToString())
            finally:
                if process.returncode is None:  # The caller has gone.
                    process.kill()
        if process.returncode == _TOO_MANY_STATUS:
            return None
        if process.returncode:
            raise RuntimeError(f"The process that lists dates ended with {process.returncode}")
        return BackfillPlan.FromString(output)


def _list(
    schedule: Schedule, version: int, first: datetime, last: datetime, now: datetime, most: int
) -> BackfillPlan | None:
    plan = BackfillPlan()
    for run in islice(Plan(schedule, version).runs_between(first, last, now), most + 1):
        run_id = scheduled_run_id(run, version, DagRunType.BACKFILL_JOB)
        plan.entries.add(dates=dates_message(run), run_id=run_id)
    return plan if len(plan.entries) <= most else None


def _serve(version: int, first: datetime, last: datetime, now: datetime) -> None:
    os.nice(5)
    schedule = Schedule.FromString(sys.stdin.buffer.read())
    if Plan(schedule, version).surely_has_more(MAX_BACKFILL_RUNS, first, min(last, now)):
        sys.exit(_TOO_MANY_STATUS)
    if (plan := _list(schedule, version, first, last, now, MAX_BACKFILL_RUNS)) is None:
        sys.exit(_TOO_MANY_STATUS)
    sys.stdout.buffer.write(plan.SerializeToString())


if __name__ == "__main__":
    _serve(int(sys.argv[1]), *map(datetime.fromisoformat, sys.argv[2:]))
