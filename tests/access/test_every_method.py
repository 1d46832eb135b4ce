"""Every method and route, tried by every kind of caller.

A new method is covered as soon as it is in a proto. Its request is filled by the names of its
fields, so that it points at things of the team `default`, each of which has "victim" in its name.
"""

import http.client
import json
import re
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest
from google.protobuf.descriptor import FieldDescriptor
from sqlalchemy import insert

from tests.access.calls import METHODS, path_of, request_of
from tradewind.internal.v1.query_pb2 import Query
from tradewind_services.api.rest.routes import OPERATIONS
from tradewind_services.api.web.app import routes_of
from tradewind_services.api.web.grpc_web import GrpcWeb
from tradewind_services.api.web.site import Site
from tradewind_services.common.access import RULES, TASK_QUERY
from tradewind_services.common.permissions import BUILT_IN_ROLES, Kind
from tradewind_services.common.rules import Target
from tradewind_services.store import tables
from tradewind_services.store.tokens import digest_of

REFUSED = ("UNAUTHENTICATED", "PERMISSION_DENIED")
READS = re.compile(r"(Get|BatchGet|List|Watch|Stream|Explain|Export|Count|Search)([A-Z]|$)")
# What removes the things that the others point at comes last.
PATHS = sorted(METHODS, key=lambda path: (METHODS[path].name.startswith("Delete"), path))
PUBLIC = [path for path in PATHS if path.startswith("/tradewind.v1.")]
_SITE = Mock(route=partial(Site.route, None))
ROUTES = [route.name for route in routes_of(_SITE, GrpcWeb(_SITE), 0)]

_DATES = {"from_date": "2020-01-01T00:00Z", "to_date": "2020-01-01T00:00Z"}
# By handler: what gets a change past the checks of its input, so that access decides.
REST_BODIES = {
    name: body
    for handlers, body in {
        "patch_run set_note": {"note": "x"},
        "mark_instance patch_instances try_patching_instances": {"new_state": "failed"},
        "mark_instances": {
            "new_state": "failed",
            "task_id": "victim_task",
            "dag_run_id": "victim_run",
        },
        "patch_dag patch_dags": {"is_paused": True},
        "create_variable": {"key": "k", "value": "v", "team_name": "default"},
        "create_connection": {"connection_id": "k", "conn_type": "http", "team_name": "default"},
        "create_pool": {"name": "k", "slots": 1, "team_name": "default"},
        "create_backfill plan_backfill": {"dag_id": "victim_dag", **_DATES},
    }.items()
    for name in handlers.split()
}


@pytest.fixture(scope="module")
def names(site):
    """What each field that names something is filled with."""
    site.write("victim_broken", "raise ValueError('victim error')")
    site.add(
        "victim_dag",
        """
        from airflow import Dataset
        with make("victim_dag", schedule="@yearly", catchup=False):
            @task(outlets=[Dataset("victim_asset")])
            def victim_task():
                print("victim log")
                return "victim value"
            victim_task()
        """,
    )
    run = site.trigger("victim_dag", run_id="victim_run")
    assert site.results(run) == {"victim_task": ("success", "victim value")}
    day = datetime(2020, 1, 1, tzinfo=UTC)
    backfill = site.api.call(
        site.admin, "CreateBackfill", dag_id="victim_dag", from_date=day, to_date=day
    ).backfill
    site.run("variables", "set", "victim_key", "victim secret")
    site.run("connections", "add", "victim_key", "--conn-uri", "http://u:victim@host")
    site.run("pools", "set", "victim_name", 1)
    site.directory.account("victim_account", "Viewer", "default")
    return {
        "team": "default",
        "bundle": "dags",
        "dag_id": "victim_dag",
        "run_id": "victim_run",
        "task_id": "victim_task",
        "backfill_id": backfill.backfill_id,
        "key": "victim_key",
        "conn_id": "victim_key",
        "name": "victim_name",
    }


@pytest.fixture(scope="module")
def tokens(site):
    directory = site.directory
    directory.team("other")
    # What a task holds when it runs in a pod. A forked one holds nothing, and asks its executor.
    launch = insert(tables.launches).values(
        attempt_id="a" * 20,
        team="other",
        launcher="kubernetes",
        launcher_id="none",
        wait_seconds=600,
        token_digest=digest_of("twa_of_a_task"),
    )
    directory.database.call(lambda connection: connection.execute(launch))
    return {role: directory.account(role.lower(), role) for role in BUILT_IN_ROLES} | {
        "other team": directory.account("outsider", "Admin", "other"),
        "attempt": "twa_of_a_task",
        "executor": directory.credential("executor", "other"),
        "parser": directory.credential("parser", "other"),
    }


def fill(message, names, depth=2):
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        is_list = hasattr(value, "append")
        if field.type == FieldDescriptor.TYPE_STRING:
            if is_list and field.name.removesuffix("s") in names:
                value.append(names[field.name.removesuffix("s")])
            elif field.name in names:
                setattr(message, field.name, names[field.name])
        elif field.name == "map_index":
            message.map_index = -1
        elif depth and hasattr(value, "ListFields") and not field.containing_oneof:
            fill(value, names, depth - 1)
    return message


def pointed(path, names, flag=None):
    request, rule = fill(request_of(path), names), RULES[path]
    if rule.target is Target.STORED:
        assign(request, rule.named_by, names[named_field(rule)])
    if flag:
        assign(request, flag, True)
    return request


def named_field(rule):
    return {"DAG": "dag_id", "backfill": "backfill_id"}.get(rule.noun, rule.noun)


def assign(message, path, value):
    *parents, last = path.split(".")
    for name in parents:
        message = getattr(message, name)
    setattr(message, last, value)


def send(site, path, request, token):
    server = site.scheduler if "SchedulerService" in path else site.api
    return server.send(path, request, token)


def visit(site, route, names, token, body=None):
    """The status, where it redirects to, and the body."""
    method, template = route.split()
    path = re.sub(r"{(\w+)[^}]*}", lambda found: names.get(found[1], "x"), template)
    server = http.client.HTTPConnection(urlsplit(site.state()["http_url"]).netloc, timeout=60)
    with closing(server):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        server.request(method, path, body and json.dumps(body), headers)
        response = server.getresponse()
        return response.status, response.getheader("Location", ""), response.read()


def test_every_method_and_route_has_a_rule_and_no_rule_is_left_over():
    assert {name for name in RULES if " " in name} == set(ROUTES)
    of_methods = {name for name in RULES if name.startswith("/tradewind.")}
    assert of_methods == METHODS.keys()
    of_queries = {name.removeprefix(TASK_QUERY) for name in RULES if name.startswith(TASK_QUERY)}
    assert of_queries <= set(Query.DESCRIPTOR.fields_by_name)


@pytest.mark.parametrize("path", PUBLIC)
def test_a_method_that_changes_something_is_audited_and_beyond_a_viewer(path):
    rule = RULES[path]
    assert rule.target is not Target.OPEN
    if not READS.match(METHODS[path].name):
        assert rule.is_audited(request_of(path))
        assert rule.permission not in BUILT_IN_ROLES["Viewer"]


def test_nobody_may_call_anything(site, names):
    for path in PATHS:
        for token in ("", "tw_guess"):
            assert send(site, path, pointed(path, names), token).code == "UNAUTHENTICATED", path


@pytest.mark.parametrize("kind", [Kind.EXECUTOR, Kind.PARSER, Kind.ATTEMPT])
def test_a_services_credential_opens_only_its_own_methods(site, names, tokens, kind):
    for path in PATHS:
        rule = RULES[path]
        if kind not in rule.kinds or "team" in METHODS[path].input_type.fields_by_name:
            reply = send(site, path, pointed(path, names), tokens[kind])
            assert reply.code == "PERMISSION_DENIED", (path, reply)


def test_rule_2_another_teams_admin_learns_nothing(site, names, tokens):
    token = tokens["other team"]
    for path in PATHS:
        rule = RULES[path]
        if Kind.SERVICE_ACCOUNT in rule.kinds:
            continue
        for request in (pointed(path, names), request_of(path)):
            reply = send(site, path, request, token)
            assert reply.code != "INTERNAL", path
            if rule.target is Target.SOMEWHERE and not READS.match(METHODS[path].name):
                # It may make something of its own with the name that it was given.
                assert reply.code != "OK" or b"default" not in reply.response.SerializeToString()
            elif reply.response is not None and "Audit" not in path:
                shown = reply.response.SerializeToString().replace(b"victim_name", b"")
                assert b"victim" not in shown, path
        if rule.target in (Target.STORED, Target.TEAM, Target.EVERYWHERE):
            hidden = send(site, path, pointed(path, names), token)
            assert hidden.code in ("NOT_FOUND", "PERMISSION_DENIED"), (path, hidden)
            # A name of the same length, since the answer repeats it.
            name = names[named_field(rule) if rule.target is Target.STORED else "team"]
            absent = {key: value.replace(name, "z" * len(name)) for key, value in names.items()}
            missing = send(site, path, pointed(path, absent), token)
            assert repr(missing).replace("z" * len(name), name) == repr(hidden), path
    assert not site.api.call(token, "ListAuditEvents", team="default").audit_events


def test_a_task_of_another_team_learns_nothing(site, names, tokens):
    for field in Query.DESCRIPTOR.fields:
        query, value = Query(), getattr(Query(), field.name)
        if isinstance(value, str | bytes):
            name = names["dag_id"] if field.name == "get_dag" else names["key"]
            setattr(query, field.name, name if isinstance(value, str) else b"")
        else:
            getattr(query, field.name).SetInParent()
            fill(getattr(query, field.name), names | {"key": "", "name": "victim_asset"})
        answer = site.api.call(tokens["executor"], "Ask", query=query).answer
        answer.ClearField("refusal")
        assert b"victim" not in answer.SerializeToString(), field.name
    assert [run.run_type for run in site.client.list_runs("victim_dag")].count("manual") == 1


def test_the_same_requests_do_show_the_owners_things(site, names):
    for name in ("ListDags", "ListImportErrors", "ListAssetEvents", "ListAttempts", "GetDagSource"):
        path = path_of(name)
        request = pointed(path, names) if RULES[path].target is Target.STORED else request_of(path)
        assert b"victim" in send(site, path, request, site.admin).response.SerializeToString(), name


def test_rule_10_an_update_takes_only_the_fields_that_it_lists(site, names, tokens):
    updates = [path for path in PUBLIC if METHODS[path].name.startswith("Update")]
    own = {"Team": "other", "Role": "Custom", "ServiceAccount": "victim_account"}
    site.directory.role("Custom")
    site.directory.user("victim_user")
    for path in updates:
        noun = METHODS[path].name.removeprefix("Update")
        named = {"name": own.get(noun, names["name"]), "username": "victim_user"}
        request = pointed(path, names | named)
        request.update_mask.paths.append("team")
        reply = send(site, path, request, site.admin)
        assert reply.code in ("INVALID_ARGUMENT", "FAILED_PRECONDITION"), (path, reply)
    assert len(updates) > 5


def test_every_route_by_every_caller(site, names, tokens):
    for route in ROUTES:
        rule = RULES[route]
        for who, token in (tokens | {"nobody": "", "a stranger": "tw_guess"}).items():
            status, location, body = visit(site, route, names, token)
            assert status < 500, (route, who)
            if who not in BUILT_IN_ROLES.keys() - {"Public"}:
                # An error may repeat the name that was asked for.
                assert status >= 400 or b"victim" not in body, (route, who)
            if rule.target is not Target.OPEN and who not in tokens:
                assert status in (401, 403) or location.startswith("/login"), (route, who)
            elif rule.permission and rule.permission not in BUILT_IN_ROLES.get(who, ()):
                assert status in (403, 404) or who == "other team", (route, who)


def test_every_route_of_airflows_rest_api(site, names, tokens):
    (asset,) = site.api.call(site.admin, "ListAssets", uri="victim_asset").assets
    (backfill,) = site.api.call(site.admin, "ListBackfills", dag_id="victim_dag").backfills
    (error,) = site.api.call(site.admin, "ListImportErrors").import_errors
    for version, method, path, handler in (each for each in OPERATIONS if each.handler):
        name, is_v1 = handler.__name__, version.name == "v1"
        route, body = f"{method} /api/{version.name}{path}", REST_BODIES.get(name)
        own = names | {"map_index": "-1", "try_number": "1", "key": "return_value"}
        own["name"] = "victim_name" if "pool" in name else "victim_key"
        own["number"] = str((backfill if "backfill" in name else error).number)
        own["asset"] = asset.uri if is_v1 else str(asset.number)
        if name == "create_event":
            body = {"dataset_uri": asset.uri} if is_v1 else {"asset_id": asset.number}
        route += "?dag_id_pattern=victim" * (name == "patch_dags")
        assert visit(site, route, own, "", body)[0] == 401, route
        assert visit(site, route, own, tokens["executor"], body)[0] == 403, route
        status, _, shown = visit(site, route, own, tokens["other team"], body)
        is_list = name.startswith("list_") or name == "patch_dags"
        assert status in (403, 404) or (is_list and status == 200 and b"victim" not in shown), route
        if not name.startswith(("get_", "list_")):
            assert visit(site, route, own, tokens["Viewer"], body)[0] == 403, route
        else:
            assert visit(site, route, own, tokens["Admin"], body)[0] == 200, route


def test_each_role_may_call_what_its_permissions_name(site, names, tokens):
    for path in PATHS:
        rule = RULES[path]
        if Kind.SERVICE_ACCOUNT in rule.kinds:
            continue
        for flag in (None, *rule.also):
            request = pointed(path, names, flag)
            for role, permissions in BUILT_IN_ROLES.items():
                reply = send(site, path, request, tokens[role])
                assert reply.code not in ("INTERNAL", "UNIMPLEMENTED"), (path, role, reply)
                is_allowed = bool(rule.permission) and permissions >= set(rule.needs(request))
                assert (reply.code not in REFUSED) == is_allowed, (path, role, reply)
