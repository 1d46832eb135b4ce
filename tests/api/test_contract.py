"""What every method and both clients must have in common."""

import importlib
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import tradewind.v1
from tradewind.client import AsyncClient, Client

ROOT = Path(__file__).parents[2]
METHODS = [
    method
    for found in pkgutil.iter_modules(tradewind.v1.__path__, "tradewind.v1.")
    if found.name.endswith("_pb2")
    for service in importlib.import_module(found.name).DESCRIPTOR.services_by_name.values()
    for method in service.methods
]


def test_every_method_has_the_fields_of_its_kind():
    for method in METHODS:
        given, returned = method.input_type.fields_by_name, method.output_type.fields_by_name
        if method.name.startswith("List"):
            assert {"page_size", "page_token"} <= set(given), method.name
            assert "next_page_token" in returned, method.name
        # The token that ends a session cannot be used for a second call.
        elif not method.name.startswith(
            ("Get", "Watch", "Stream", "Explain", "Export", "Search", "EndSession")
        ):
            assert "request_id" in given, method.name
        if method.name.startswith("Update"):
            assert "update_mask" in given, method.name


def test_buf_notices_a_field_that_changes_its_number(tmp_path):
    protos = shutil.copytree(ROOT / "protos", tmp_path / "protos")
    file = protos / "tradewind/v1/run_service.proto"
    file.write_text(file.read_text().replace("string conf_json = 4;", "string conf_json = 40;"))
    buf = [Path(sys.executable).with_name("buf"), "breaking", "--against", "baseline.binpb"]
    done = subprocess.run(buf, cwd=protos, capture_output=True, text=True)
    assert done.returncode == 100
    assert '"conf_json" on message "TriggerRunRequest" was deleted' in done.stdout


def test_the_blocking_client_has_every_method():
    assert {name for name in dir(AsyncClient) if not name.startswith("_")} <= set(dir(Client))


def test_the_client_needs_only_grpcs_libraries():
    script = (
        "import sys; before = set(sys.modules); from tradewind.client import Client\n"
        "Client('127.0.0.1:1', 'token').close()\n"
        "new = [sys.modules[name] for name in set(sys.modules) - before]\n"
        "print(*{m.__name__.split('.')[0] for m in new if 'site-packages' in str(m)})"
    )
    used = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    # gRPC imports its own extensions where they are installed.
    others = {name for name in used if not name.startswith("grpc")}
    assert others <= {"google", "typing_extensions", "tradewind"}
