"""Start everything, keep it running, and stop it in order."""

import hashlib
import logging
import os
import secrets
import signal
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tradewind.private_files import write_private
from tradewind.standalone_state import StandaloneState, start_time
from tradewind_services.standalone.banner import banner
from tradewind_services.standalone.errors import StartError
from tradewind_services.standalone.home import fernet_key, occupy, tokens_by_role
from tradewind_services.standalone.keeper import Keeper
from tradewind_services.standalone.options import Options
from tradewind_services.standalone.postgres import Postgres
from tradewind_services.standalone.processes import end
from tradewind_services.standalone.services import reserve_services, spawn_module

log = logging.getLogger(__name__)

# The executor goes first, while there is still a scheduler to take its last results.
_STOP_ORDER = (("parser", "executor"), ("api", "scheduler"))
_DRAIN_SECONDS = 2
_STOP_PATIENCE_SECONDS = 10
_READY_POLL_SECONDS = 0.025
_REMINDER_SECONDS = 15


def supervise(options: Options) -> None:
    """Run until SIGTERM, SIGINT or SIGHUP."""
    # Blocked, so that a death between a look at the children and the next wait is not missed.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    _on_stop_signals(_interrupt)
    with suppress(KeyboardInterrupt), occupy(options.home):
        supervisor = Supervisor(options)
        try:
            supervisor.start()
            supervisor.keep_running()
        finally:
            supervisor.stop()


def _on_stop_signals(handler: "signal._HANDLER") -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        signal.signal(signal.SIGHUP, handler)


def _interrupt(*_: object) -> None:
    # Wrappers pass on a signal that the terminal has sent too; stopping must not be cut short.
    _on_stop_signals(signal.SIG_IGN)
    raise KeyboardInterrupt


class Supervisor:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._home = options.home
        pid = os.getpid()
        self._state = StandaloneState(pid, start_time(pid), owner_link_key=secrets.token_hex())
        self._state.write(self._home)
        self._dags_folder = options.dags_folder or self._home / "dags"
        self._services = reserve_services(options)
        self._postgres = None if options.database_url else Postgres(self._home / "postgres")
        self._keepers: list[Keeper] = []

    def start(self) -> None:
        if self._options.dags_folder is None:
            self._dags_folder.mkdir(exist_ok=True)
        if self._postgres:
            self._postgres.start()
            self._keepers.append(Keeper("Postgres", self._postgres))
        database_url = self._postgres.url if self._postgres else str(self._options.database_url)
        tokens = tokens_by_role(self._home)
        self._enrol(database_url, tokens)
        self._configure(database_url, tokens)
        for name, service in self._services.items():
            service.start()
            self._keepers.append(Keeper(f"The {name}", service))
        self._wait_until_ready()
        api = self._services["api"]
        self._state = replace(
            self._state,
            ready=True,
            grpc_address=api.grpc.address,
            http_url=api.http_url,
            database_url=database_url,
        )
        self._publish()
        print(banner(self._home, self._dags_folder, self._state), flush=True)

    def keep_running(self) -> None:
        while True:
            for keeper in self._keepers:
                if keeper.tend():
                    self._publish()
            self._reap_orphans()
            if due := [k.restart_at for k in self._keepers if k.restart_at is not None]:
                signal.sigtimedwait([signal.SIGCHLD], max(0, min(due) - time.monotonic()))
            else:
                signal.sigwaitinfo([signal.SIGCHLD])

    def stop(self) -> None:
        for names in _STOP_ORDER:
            processes = [process for name in names if (process := self._services[name].process)]
            end(processes, signal.SIGTERM, _STOP_PATIENCE_SECONDS)
        if self._postgres:
            self._postgres.stop()

    def _enrol(self, database_url: str, tokens: dict[str, str]) -> None:
        """A private cluster keeps a note of the tokens it knows, so later starts skip this."""
        digest = hashlib.sha256(repr(tokens).encode()).hexdigest()
        note: Path | None = self._postgres.data / "tradewind-tokens" if self._postgres else None
        if note and note.exists() and note.read_text() == digest:
            return
        settings = {"database_url": database_url}
        if spawn_module("tradewind_services.standalone.enrol", settings=settings).wait():
            raise StartError("The database could not be prepared. The cause is above.")
        if note:
            write_private(note, digest)

    def _configure(self, database_url: str, tokens: dict[str, str]) -> None:
        """The two services that run user code get no database URL and no key."""
        key = self._options.fernet_key or fernet_key(self._home)
        credentials = {
            "api": {"database_url": database_url, "fernet_key": key},
            "scheduler": {"database_url": database_url},
            "parser": {"token": tokens["parser"]},
            "executor": {"token": tokens["executor"], "drain_seconds": str(_DRAIN_SECONDS)},
        }
        credentials["api"]["owner_link_key"] = self._state.owner_link_key
        credentials["parser"]["bundle_roots"] = os.environ.get("TRADEWIND_BUNDLE_ROOTS") or "/"
        # `ti.log_url` and alert emails would otherwise lead to Airflow's port.
        ui_url = os.environ.get("TRADEWIND_PUBLIC_URL") or self._services["api"].http_url
        os.environ.setdefault("AIRFLOW__WEBSERVER__BASE_URL", ui_url)
        for name, service in self._services.items():
            service.settings |= credentials[name] | {
                "api_address": self._services["api"].grpc.address,
                "scheduler_addresses": self._services["scheduler"].grpc.address,
                "dags_folder": str(self._dags_folder),
            }

    def _wait_until_ready(self) -> None:
        waiting = list(self._services.values())
        remind_at = time.monotonic() + _REMINDER_SECONDS
        while waiting:
            for keeper in self._keepers:
                keeper.tend(must_work=True)
            if waiting[0].is_ready():
                del waiting[0]
                continue
            if time.monotonic() > remind_at:
                log.warning("Still waiting for the %s to be ready", waiting[0].name)
                remind_at += _REMINDER_SECONDS
            time.sleep(_READY_POLL_SECONDS)

    def _publish(self) -> None:
        services = tuple(service.state() for service in self._services.values())
        try:
            replace(self._state, services=services).write(self._home)
        except OSError as error:
            # A full disk is no reason to stop the services.
            log.error("Cannot record the services in %s: %s", self._home, error)

    def _reap_orphans(self) -> None:
        """As a container's first process, we inherit every process that loses its parent."""
        own = {keeper.child.process.pid for keeper in self._keepers if keeper.child.process}
        with suppress(ChildProcessError):
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if ended.si_pid in own:
                    return
                os.waitpid(ended.si_pid, 0)
