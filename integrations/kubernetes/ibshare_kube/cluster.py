"""A client of Kubernetes: copies of what the controller reads, kept by list and watch, and its writes."""

import json
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import requests

from .endpoint import Endpoint, Failure, Json

API_VERSION = "fabric.ibshare/v1"
CONFIG_MAP = "ibshare-env"
MANAGER = "ibshare-kube"
MANAGED_BY = "app.kubernetes.io/managed-by"

PAGE = 500
WATCH_S = 300
LONGEST_PAUSE_S = 8

Key = tuple[str, str]  # namespace and name


@dataclass(frozen=True)
class Kind:
    path: str
    # What is kept of an object. A change to anything else, such as a node's heartbeat, starts no pass.
    keep: Callable[[Json], Any]
    field_selector: str | None = None
    metadata_only: bool = False
    optional: bool = False  # its definition need not be installed


def keep_config_map(found: Json) -> Json:
    labels = found["metadata"].get("labels", {})
    return {
        "ours": labels.get(MANAGED_BY) == MANAGER,
        "owners": [owner["uid"] for owner in found["metadata"].get("ownerReferences", [])],
        "data": found.get("data", {}),
    }


KINDS = {
    "resources": Kind(f"/apis/{API_VERSION}/fabrictenants", lambda found: found),
    "labels": Kind("/api/v1/nodes", lambda found: found["metadata"].get("labels", {}), metadata_only=True),
    "networks": Kind(
        "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions",
        lambda found: found.get("spec", {}).get("config", ""),
        optional=True,
    ),
    "config_maps": Kind("/api/v1/configmaps", keep_config_map, field_selector=f"metadata.name={CONFIG_MAP}"),
}


@dataclass(frozen=True)
class Snapshot:
    resources: dict[Key, Json]
    labels: dict[Key, dict[str, str]]  # of nodes
    networks: dict[Key, str]  # a NetworkAttachmentDefinition's configuration
    config_maps: dict[Key, Json]


def failure_of(status: Json) -> Failure:
    return Failure(status.get("reason") or "Failure", f"Kubernetes: {status.get('message')}")


def checked(server: Endpoint, response: requests.Response) -> requests.Response:
    if response.status_code in (200, 201, 202):
        return response
    # For a kind that is not installed, the body is plain text.
    if response.status_code == 404 and "json" not in response.headers.get("Content-Type", ""):
        raise Failure("NotFound", "Kubernetes has no such kind; install its definition")
    raise failure_of(server.json_of(response))


def key_of(found: Json) -> Key:
    return found["metadata"].get("namespace", ""), found["metadata"]["name"]


class Mirror:
    """Every object of one kind. `objects` is None while they are not known."""

    def __init__(self, server: Endpoint, kind: Kind, changed: threading.Event) -> None:
        self.objects: dict[Key, Any] | None = None
        self._server = server
        self._kind = kind
        self._changed = changed

    def run(self) -> None:
        pause, told = 1, ""
        while True:
            began = time.monotonic()
            try:
                version = self._list()
                while True:
                    version = self._watch(version)
                    time.sleep(1)
            except Failure as failure:
                if time.monotonic() > began + LONGEST_PAUSE_S:
                    pause, told = 1, ""
                absent = self._kind.optional and failure.reason == "NotFound"
                self._publish({} if absent else None)
                if failure.message != told and not absent:
                    logging.warning("listing %s again: %s", self._kind.path, failure.message)
                told = failure.message
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_S)

    def _publish(self, objects: dict[Key, Any] | None) -> None:
        """A published dictionary never changes, so the controller's thread needs no lock."""
        if objects != self.objects:
            self.objects = objects
            self._changed.set()

    def _get(self, query: Json, shape: str, stream_for_s: int = 0) -> requests.Response:
        accept = "application/json" + (f";as={shape};g=meta.k8s.io;v=v1" if self._kind.metadata_only else "")
        query = query | {"fieldSelector": self._kind.field_selector}
        response = self._server.send("GET", self._kind.path, None, query, {"Accept": accept}, stream_for_s)
        return checked(self._server, response)

    def _list(self) -> str:
        objects: dict[Key, Any] = {}
        rest = None
        while True:
            response = self._get({"limit": PAGE, "continue": rest}, "PartialObjectMetadataList")
            page = self._server.json_of(response)
            objects |= {key_of(found): self._kind.keep(found) for found in page["items"] or []}
            if not (rest := page["metadata"].get("continue")):
                self._publish(objects)
                return str(page["metadata"]["resourceVersion"])

    def _watch(self, version: str) -> str:
        """Until the server ends the watch. Returns the version to go on from."""
        query = {"watch": 1, "allowWatchBookmarks": "true", "timeoutSeconds": WATCH_S}
        with self._get(query | {"resourceVersion": version}, "PartialObjectMetadata", WATCH_S) as response:
            try:
                for line in response.iter_lines(chunk_size=None):
                    event = json.loads(line)
                    self._take(event["type"], event["object"])
                    version = event["object"]["metadata"]["resourceVersion"]
            except (OSError, ValueError) as error:
                raise self._server.unreachable(error) from None
        return version

    def _take(self, event: str, found: Json) -> None:
        if event == "ERROR":
            raise failure_of(found)
        if event == "BOOKMARK":
            return
        objects = dict(self.objects or {})
        objects[key_of(found)] = self._kind.keep(found)
        if event == "DELETED":
            del objects[key_of(found)]
        self._publish(objects)


class Cluster:
    def __init__(self, connect: Callable[[], Endpoint]) -> None:
        self.changed = threading.Event()
        self._server = connect()
        # A session is not for sharing between threads.
        self._mirrors = {name: Mirror(connect(), kind, self.changed) for name, kind in KINDS.items()}

    def start(self) -> None:
        for mirror in self._mirrors.values():
            threading.Thread(target=mirror.run, daemon=True).start()

    def snapshot(self) -> Snapshot | None:
        """None unless every kind is known: what is unknown must not pass for deleted."""
        kinds: dict[str, Any] = {name: mirror.objects for name, mirror in self._mirrors.items()}
        return None if None in kinds.values() else Snapshot(**kinds)

    def write_status(self, resource: Json, status: Json) -> None:
        """Does nothing to a resource that has changed since, for which another pass is due."""
        metadata = resource["metadata"]
        patch = {
            "metadata": {"resourceVersion": metadata["resourceVersion"]},
            "status": dict.fromkeys(resource.get("status", {})) | status,
        }
        path = f"{KINDS['resources'].path}/{metadata['name']}/status"
        headers = {"Content-Type": "application/merge-patch+json"}
        response = self._server.send("PATCH", path, patch, {"fieldManager": MANAGER}, headers)
        if response.status_code not in (404, 409):
            checked(self._server, response)

    def write_config_map(self, namespace: str, owner: Json, data: dict[str, str]) -> None:
        reference = {"apiVersion": API_VERSION, "kind": "FabricTenant"}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        metadata = {"name": CONFIG_MAP, "labels": {MANAGED_BY: MANAGER}, "ownerReferences": [reference]}
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        path = f"/api/v1/namespaces/{namespace}/configmaps/{CONFIG_MAP}"
        query = {"fieldManager": MANAGER, "force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        checked(self._server, self._server.send("PATCH", path, body, query, headers))

    def remove_config_map(self, namespace: str) -> None:
        response = self._server.send("DELETE", f"/api/v1/namespaces/{namespace}/configmaps/{CONFIG_MAP}")
        if response.status_code != 404:
            checked(self._server, response)
