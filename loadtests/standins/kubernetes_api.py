"""A stand-in for Kubernetes' API server, with the calls that a launcher makes.

It speaks TLS, wants a token, and holds each manifest to Kubernetes' published schema.
"""

import json
import re
import secrets
import ssl
import threading
import uuid
from contextlib import suppress
from copy import deepcopy
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import kubernetes_validate

from loadtests.standins.kubelet import Kubelet, Manifest

_SCHEMA_VERSION = "1.33"
_ROUTE = re.compile(r"/api/v1/namespaces/([^/]+)/(pods|secrets|events)(?:/([^/]+))?")
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_REQUIREMENT = re.compile(r"([\w./-]+)(?:=([\w.-]+)| in \(([^)]*)\))")


class _Failure(Exception):
    def __init__(self, code: HTTPStatus, reason: str, message: str) -> None:
        self.code = code
        self.status = {"kind": "Status", "code": code, "reason": reason, "message": message}


class Kubernetes:
    def __init__(self, folder: Path, certs: Path, images: set[str]) -> None:
        # By kind, namespace and name.
        self.objects: dict[tuple[str, str, str], Manifest] = {}
        self.created: list[Manifest] = []
        self.is_over_quota = False
        self.kubelet = Kubelet(folder, images, self)
        self._history: list[tuple[str, Manifest]] = []
        self._changed = threading.Condition()
        self._watches_ended = 0
        self.token = secrets.token_hex()
        self._server = ThreadingHTTPServer(
            ("127.0.0.1", 0), type("Handler", (_Handler,), {"cluster": self})
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certs / "api/tls.crt", certs / "api/tls.key")
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        server = f"https://127.0.0.1:{self._server.server_port}"
        cluster = {"server": server, "certificate-authority": str(certs / "ca.crt")}
        self.kubeconfig = folder / "kubeconfig"
        config = {
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"token": self.token}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }
        self.kubeconfig.write_text(json.dumps(config))

    def close(self) -> None:
        self.end_watches()
        self._server.shutdown()
        self._server.server_close()
        self.kubelet.close()

    def all(self, kind: str) -> list[Manifest]:
        with self._changed:
            return [deepcopy(each) for key, each in self.objects.items() if key[0] == kind]

    def end_watches(self) -> None:
        with self._changed:
            self._watches_ended += 1
            self._changed.notify_all()

    def find(self, kind: str, namespace: str, name: str) -> Manifest | None:
        return self.objects.get((kind, namespace, name))

    def set_status(self, pod: Manifest, status: Manifest) -> None:
        with self._changed:
            pod["status"] = status
            self._record("MODIFIED", pod)

    def warn(self, pod: Manifest, reason: str, message: str) -> None:
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        event = {"metadata": {"namespace": namespace}, "reason": reason, "message": message}
        with self._changed:
            self.objects["events", namespace, name] = event | {"involvedObject": {"name": name}}

    def forget(self, pod: Manifest) -> None:
        with self._changed:
            del self.objects["pods", pod["metadata"]["namespace"], pod["metadata"]["name"]]
            self._collect_garbage()
            self._record("DELETED", pod)

    def _collect_garbage(self) -> None:
        alive = {each["metadata"].get("uid") for each in self.objects.values()}
        for key, each in list(self.objects.items()):
            if any(
                owner["uid"] not in alive for owner in each["metadata"].get("ownerReferences", ())
            ):
                del self.objects[key]

    def delete_pod(self, namespace: str, name: str) -> Manifest:
        with self._changed:
            pod = self._get("pods", namespace, name)
            if "deletionTimestamp" not in pod["metadata"]:
                pod["metadata"]["deletionTimestamp"] = "2025-01-01T00:00:00Z"
                self._record("MODIFIED", pod)
                self.kubelet.stop(pod)
            return deepcopy(pod)

    def _record(self, change: str, pod: Manifest) -> None:
        pod["metadata"]["resourceVersion"] = str(len(self._history) + 1)
        self._history.append((change, deepcopy(pod)))
        self._changed.notify_all()

    def _get(self, kind: str, namespace: str, name: str) -> Manifest:
        if found := self.find(kind, namespace, name):
            return found
        raise _Failure(HTTPStatus.NOT_FOUND, "NotFound", f'{kind} "{name}" not found')

    def answer(self, verb: str, key: tuple[str, str, str], selector: str, body: Any) -> Manifest:
        kind, namespace, name = key
        if body:
            _check(body)
        with self._changed:
            match verb:
                case "GET" if not name:
                    items = [each for each in self.all(kind) if _selects(namespace, selector, each)]
                    return {
                        "metadata": {"resourceVersion": str(len(self._history))},
                        "items": items,
                    }
                case "POST":
                    return deepcopy(self._create(kind, namespace, body))
                case "PUT":
                    (stored := self._get(*key)).update(body)
                    self._collect_garbage()
                    return deepcopy(stored)
                case "DELETE" if kind == "pods":
                    return self.delete_pod(namespace, name)
                case "DELETE":
                    self._get(*key)
                    del self.objects[key]
                    return {"kind": "Status", "status": "Success"}
            return deepcopy(self._get(*key))

    def _create(self, kind: str, namespace: str, body: Manifest) -> Manifest:
        name = body["metadata"]["name"]
        if self.find(kind, namespace, name):
            raise _Failure(HTTPStatus.CONFLICT, "AlreadyExists", f'{kind} "{name}" already exists')
        if kind == "pods" and self.is_over_quota:
            message = f'pods "{name}" is forbidden: exceeded quota: tasks, requested: pods=1'
            raise _Failure(HTTPStatus.FORBIDDEN, "Forbidden", message)
        self.created.append(deepcopy(body))
        body["metadata"] |= {"namespace": namespace, "uid": str(uuid.uuid4())}
        self.objects[kind, namespace, name] = body
        if kind == "pods":
            body["status"] = {"phase": "Pending"}
            self._record("ADDED", body)
            self.kubelet.start(body)
        return body

    def watch(self, namespace: str, selector: str, seen: int, send: Any) -> None:
        generation = self._watches_ended
        while generation == self._watches_ended:
            with self._changed:
                if len(self._history) == seen:
                    self._changed.wait(1)
                news, seen = self._history[seen:], len(self._history)
            for change, pod in news:
                if _selects(namespace, selector, pod):
                    send({"type": change, "object": pod})


def _check(manifest: Manifest) -> None:
    try:
        kubernetes_validate.validate(manifest, _SCHEMA_VERSION, strict=True)
    except kubernetes_validate.ValidationError as error:
        raise _Failure(HTTPStatus.BAD_REQUEST, "BadRequest", error.message) from None
    if not _NAME.fullmatch(name := manifest["metadata"]["name"]):
        raise _Failure(HTTPStatus.UNPROCESSABLE_ENTITY, "Invalid", f"Invalid name {name!r}")


def _selects(namespace: str, selector: str, manifest: Manifest) -> bool:
    labels = manifest["metadata"].get("labels", {})
    return manifest["metadata"].get("namespace") == namespace and all(
        labels.get(key) in (one or several).split(",")
        for key, one, several in _REQUIREMENT.findall(selector)
    )


class _Handler(BaseHTTPRequestHandler):
    cluster: Kubernetes
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def _serve(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "null")
        try:
            if self.headers["authorization"] != f"Bearer {self.cluster.token}":
                raise _Failure(HTTPStatus.UNAUTHORIZED, "Unauthorized", "Unauthorized")
            if not (route := _ROUTE.fullmatch(url.path)):
                raise _Failure(HTTPStatus.NOT_FOUND, "NotFound", "no such route")
            namespace, kind, name = route.groups("")
            selector = query.get("labelSelector", "")
            if query.get("watch", "").lower() == "true":
                self._begin(HTTPStatus.OK)
                self.cluster.watch(namespace, selector, int(query["resourceVersion"]), self._send)
            else:
                answer = self.cluster.answer(self.command, (kind, namespace, name), selector, body)
                self._begin(HTTPStatus.CREATED if self.command == "POST" else HTTPStatus.OK)
                self._send(answer)
        except _Failure as failure:
            self._begin(failure.code)
            self._send(failure.status)
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def _begin(self, code: HTTPStatus) -> None:
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def _send(self, message: object) -> None:
        line = json.dumps(message).encode() + b"\n"
        self.wfile.write(b"%x\r\n%b\r\n" % (len(line), line))
