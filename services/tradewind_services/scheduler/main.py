"""The scheduler process: a standby until it leads, and a standby again whenever a commit fails."""

import gc
import logging
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

from prometheus_client import REGISTRY

from tradewind.internal.v1 import scheduler_service_pb2_grpc as rpc
from tradewind.settings import Settings
from tradewind_services.common.service import Service
from tradewind_services.engine.quarantine import LASTS, Owner, Quarantine
from tradewind_services.engine.state import State
from tradewind_services.scheduler import dag_metrics
from tradewind_services.scheduler.garbage import collect_seldom
from tradewind_services.scheduler.gauges import StateCollector
from tradewind_services.scheduler.servicer import NOT_THE_LEADER, SchedulerServicer
from tradewind_services.scheduler.term import Term
from tradewind_services.store import schema
from tradewind_services.store.audit import AuditLog
from tradewind_services.store.database import Database, DatabaseError, explain, once_available
from tradewind_services.store.directory.callers import Callers
from tradewind_services.store.leadership import DeposedError, Leadership
from tradewind_services.store.refusals import RefusedError

log = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    database = Database(settings.require("database_url", "The scheduler needs a database"))
    service = Service("scheduler", settings, Callers(database), explain, audit=AuditLog(database))
    servicer = SchedulerServicer()
    name = "tradewind.internal.v1.SchedulerService"
    service.add(name, rpc.add_SchedulerServiceServicer_to_server, servicer)
    _export_state(service, servicer)
    quarantines: dict[Owner, Quarantine] = {}

    async def stand_by() -> None:
        servicer.excuse = NOT_THE_LEADER
        # A standby is ready too: it is doing its job.
        await service.set_ready(True)

    async def lead_once() -> None:
        leadership = Leadership(database, service.address, settings.leader_lease_seconds)
        with closing(leadership):
            try:
                await leadership.connect()
                epoch = await leadership.acquire(stand_by)
                # An earlier term's memory is freed before this one's is filled.
                gc.collect()
                term = Term(database, leadership, epoch, settings.attempt_lease_seconds)
                await term.load(quarantines)
                log.info("Leading, in epoch %d", epoch)
                servicer.term = term
                await service.set_ready(True)
                await term.run()
            except DeposedError:
                log.warning("Another scheduler has taken over; standing by")
            except DatabaseError as error:
                servicer.excuse = str(error)
                if isinstance(error, RefusedError):
                    _quarantine(quarantines, error)
                raise
            finally:
                servicer.term = None
                await service.set_ready(False)

    async def lead() -> None:
        while True:
            await once_available(lead_once)

    await once_available(partial(database.run, schema.upgrade))
    await service.serve(collect_seldom(), lead())


def _quarantine(quarantines: dict[Owner, Quarantine], error: RefusedError) -> None:
    for owner, cause in error.blamed.items():
        quarantines[owner] = Quarantine(cause, datetime.now(UTC) + LASTS)
        log.error("The %s %s is in quarantine, since a row of it was refused: %s", *owner, cause)


def _export_state(service: Service, servicer: SchedulerServicer) -> None:
    def leader_state() -> State | None:
        # One whose commit hangs leads in name only, and must set off the alert.
        term = servicer.term
        return term.engine.state if term and not term.is_stalled else None

    REGISTRY.register(StateCollector(leader_state))
    service.export(lambda: dag_metrics.render(leader_state()))
