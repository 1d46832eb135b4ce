"""A stand-in for a node. It really starts a pod's command, as a plain process.

There are no containers: an image is a name that it knows or not, and a Secret's volume is a folder
whose path replaces the mount path in the variables.
"""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tradewind_services.standalone.processes import Process, spawn

if TYPE_CHECKING:
    from loadtests.standins.kubernetes_api import Kubernetes

Manifest = dict[str, Any]


class Kubelet:
    def __init__(self, folder: Path, images: set[str], api: "Kubernetes") -> None:
        self._folder, self._images, self._api = folder, images, api
        # By the pod's name.
        self.processes: dict[str, Process] = {}
        self._stopping: dict[str, threading.Event] = {}

    def start(self, pod: Manifest) -> None:
        self._stopping[pod["metadata"]["name"]] = threading.Event()
        threading.Thread(target=self._live, args=[pod], daemon=True).start()

    def stop(self, pod: Manifest) -> None:
        name = pod["metadata"]["name"]
        self._stopping[name].set()
        if process := self.processes.get(name):
            process.send_signal(signal.SIGTERM)

    def close(self) -> None:
        for process in list(self.processes.values()):
            process.kill()

    def output_of(self, name: str) -> str:
        return (self._folder / name / "output").read_text()

    def _live(self, pod: Manifest) -> None:
        container = pod["spec"]["containers"][0]
        volumes = [each["secret"] for each in pod["spec"].get("volumes", ()) if "secret" in each]
        if pod["spec"].get("nodeSelector"):
            why = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
            condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
            status = {"phase": "Pending", "conditions": [condition | {"message": why}]}
            self._api.set_status(pod, status)
        elif missing := [
            v["secretName"] for v in volumes if not self._secret(pod, v["secretName"])
        ]:
            self._api.warn(pod, "FailedMount", f'secret "{missing[0]}" not found')
            self._set(pod, "Pending", waiting={"reason": "ContainerCreating"})
        elif container["image"] not in self._images:
            why = f'failed to pull image "{container["image"]}": not found'
            self._set(pod, "Pending", waiting={"reason": "ErrImagePull", "message": why})
        else:
            self._run(pod, container)
        self._stopping[pod["metadata"]["name"]].wait()
        self._api.forget(pod)

    def _run(self, pod: Manifest, container: Manifest) -> None:
        name = pod["metadata"]["name"]
        (folder := self._folder / name).mkdir(parents=True)
        with (folder / "output").open("wb") as output:
            process = self.processes[name] = spawn(
                [*container["command"], *container.get("args", ())],
                signal.SIGKILL,
                env=self._variables(pod, container, folder),
                cwd=folder,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self._set(pod, "Running", running={})
        code = process.wait()
        end = {"exitCode": 128 - code if code < 0 else code, "reason": "Completed"}
        if code:
            end |= {"reason": "Error", "message": self.output_of(name)[-2048:]}
        self._set(pod, "Failed" if code else "Succeeded", terminated=end)

    def _variables(self, pod: Manifest, container: Manifest, folder: Path) -> dict[str, str]:
        variables = {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "HOME": str(folder),
            "HOSTNAME": pod["metadata"]["name"],
        }
        volumes = {each["name"]: each for each in pod["spec"].get("volumes", ())}
        places = {}
        for mount in container.get("volumeMounts", ()):
            (place := folder / mount["name"]).mkdir()
            places[mount["mountPath"]] = str(place)
            if secret := volumes[mount["name"]].get("secret"):
                for file, text in self._secret(pod, secret["secretName"]).items():
                    (place / file).write_text(text)
        for each in container["env"]:
            if source := each.get("valueFrom", {}).get("secretKeyRef"):
                variables[each["name"]] = self._secret(pod, source["name"])[source["key"]]
            else:
                variables[each["name"]] = places.get(each["value"], each["value"])
        return variables

    def _secret(self, pod: Manifest, name: str) -> dict[str, str]:
        found = self._api.find("secrets", pod["metadata"]["namespace"], name)
        return found["stringData"] if found else {}

    def _set(self, pod: Manifest, phase: str, **state: object) -> None:
        container = pod["spec"]["containers"][0]
        status = {"name": container["name"], "image": container["image"], "imageID": ""}
        status |= {"ready": False, "restartCount": 0, "state": state}
        self._api.set_status(pod, {"phase": phase, "containerStatuses": [status]})
