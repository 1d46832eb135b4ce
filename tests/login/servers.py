"""API servers on one database, and an HTTP client that behaves as a browser does."""

import html
import re
import socket
import threading
from contextlib import contextmanager, suppress

import httpx2
from cryptography.fernet import Fernet
from sqlalchemy import select
from werkzeug.serving import make_server

from tests.api.grpc_web import call
from tests.directory.helper import Directory
from tests.standalone.running import Standalone, eventually
from tradewind.client import Client, ClientError
from tradewind_services.standalone.postgres import Postgres
from tradewind_services.standalone.processes import Reservation
from tradewind_services.store import tables

PASSWORD = "correct horse battery"


class Api:
    def __init__(self, commands, environment, name):
        self._ports = grpc, http = Reservation(0), Reservation(0)
        self.address, self.url = grpc.address, f"http://{http.address}"
        self.log = commands.home.with_name(f"{name}.log")
        with self.log.open("w") as log:
            ports = ("--port", grpc.port, "--http-port", http.port)
            self.process = commands.spawn("api", *ports, env=environment, stdout=log, stderr=log)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/health", trust_env=False, verify=False).is_success

    def browser(self, address=None):
        return Browser(self.url, address)

    def grpc_code(self, token):
        """How a call with this token ends."""
        try:
            with Client(self.address, token) as client:
                list(client.list_dags())
        except ClientError as error:
            return error.code
        return "OK"


class Servers:
    def __init__(self, folder, database_url, settings, count, environment):
        (folder / "tradewind.toml").write_text(settings)
        self.commands = Standalone(folder)
        self.directory = Directory(database_url)
        environment = {
            "TRADEWIND_DATABASE_URL": database_url,
            "TRADEWIND_FERNET_KEY": Fernet.generate_key().decode(),
            "TRADEWIND_LOG_LEVEL": "DEBUG",
        } | environment
        self.apis = [Api(self.commands, environment, f"api{n}") for n in range(count)]
        self.api = self.apis[0]

    def rows(self, table, **wanted):
        with self.directory.database.engine.connect() as connection:
            return connection.execute(select(table).filter_by(**wanted)).all()

    def user(self, username):
        return next(iter(self.rows(tables.users, username=username)), None)

    def all_that_is_stored(self):
        rows = [self.rows(table) for table in tables.metadata.sorted_tables]
        plain = [tuple(row) for table in rows for row in table]
        return repr(plain) + "".join(api.log.read_text() for api in self.apis)


@contextmanager
def running(folder, settings, count=1, **environment):
    (folder / "postgres").mkdir()
    cluster = Postgres(folder / "postgres")
    cluster.start()
    servers = Servers(folder, cluster.url, settings, count, environment)
    try:
        for api in servers.apis:
            eventually(api.is_ready)
        yield servers
    finally:
        for api in servers.apis:
            api.process.terminate()
        for api in servers.apis:
            api.process.wait(60)
        servers.directory.database.engine.dispose()
        cluster.stop()


@contextmanager
def serving(app):
    """A WSGI application on a free port. Gives its URL."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=[0.02])
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        thread.join()


def is_listening(process, port):
    assert process.poll() is None
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


class Browser(httpx2.Client):
    def __init__(self, url, address=None):
        """`address` is the loopback address that it calls from."""
        super().__init__(
            base_url=url,
            headers={"Sec-Fetch-Site": "same-origin"},
            transport=httpx2.HTTPTransport(local_address=address, verify=False),
            timeout=60,
            trust_env=False,
        )

    @property
    def token(self):
        return self.cookies.get("tradewind_session")

    def name(self, **options):
        """Who the API says that this is."""
        reply = call(self, "GetCaller", **options)
        return reply.messages[0].name if reply.messages else None

    def sign_in(self, username, password=PASSWORD, **form):
        return self.post("/login", data={"username": username, "password": password, **form})

    def way_back(self, provider, **query):
        """Go to a provider that asks nothing. Gives the URL to which it sends the browser back."""
        left = self.get(f"/login/{provider}", params=query)
        assert left.status_code == 303, problem(left)
        return self.get(left.headers["location"]).headers["location"]

    def sign_in_at(self, provider, **query):
        return self.get(self.way_back(provider, **query))


def problem(response):
    found = re.search(r'role="alert">(.*?)</p>', response.text, re.S)
    return html.unescape(found[1]) if found else ""
