"""One pass compares everything with what is wished, so it does not matter which events were missed."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from .cluster import CONFIG_MAP, Cluster, Snapshot
from .daemon import Daemon, Refusal
from .endpoint import Failure, Json
from .wishes import Wish, wishes_of

# A refused tenant costs the daemon a plan, so it is sent again only this often, unless something changes.
RETRY_REFUSED_S = 60
MOST_WARNINGS = 20
LONGEST_MESSAGE = 2000


@dataclass
class Answer:
    """The daemon's answer to the last PUT of a tenant, and the facts for which it holds."""

    spec: Json
    at: float
    warnings: list[str]
    refusal: Refusal | None = None
    revision: int = 0
    placement: Json | None = None

    def holds(self, spec: Json, tenant: Json | None, revision: int, now: float) -> bool:
        if spec != self.spec:
            return False
        if self.refusal:
            lasting = self.refusal.reason != "Unavailable"
            return lasting and revision == self.revision and now < self.at + RETRY_REFUSED_S
        untouched = tenant is not None and tenant["spec"] == spec and not tenant["expires"]
        return untouched and placement_of(tenant) == self.placement


def placement_of(tenant: Json | None) -> Json:
    """What a resource's status says of its tenant."""
    names = {
        "tenant": "name",
        "sl": "sl",
        "ports": "ports",
        "heldBy": "enforcement",
        "guaranteeHeld": "guarantee_held",
    }
    return {ours: tenant[theirs] for ours, theirs in names.items() if tenant and tenant[theirs] is not None}


def ready_condition(resource: Json, failure: Failure | None) -> Json:
    unknown = ("Unreachable", "Unavailable", "Unauthorized", "BadToken")
    status = "True" if not failure else "Unknown" if failure.reason in unknown else "False"
    since = {
        old["status"]: old.get("lastTransitionTime")
        for old in resource.get("status", {}).get("conditions", [])
    }
    return {
        "type": "Ready",
        "status": status,
        "reason": failure.reason if failure else "Accepted",
        "message": failure.message[:LONGEST_MESSAGE] if failure else "",
        "observedGeneration": resource["metadata"]["generation"],
        "lastTransitionTime": since.get(status) or datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }


class Controller:
    def __init__(self, cluster: Cluster, daemon: Daemon) -> None:
        self._cluster = cluster
        self._daemon = daemon
        self._answers: dict[str, Answer] = {}
        self._environments: dict[str, dict[str, str]] = {}
        self._troubles: set[str] = set()
        self._last_troubles: set[str] = set()

    def reconcile(self, snapshot: Snapshot, now: float) -> None:
        self._last_troubles, self._troubles = self._troubles, set()
        wishes = wishes_of(snapshot)
        try:
            tenants = self._keep_tenants(wishes, now)
            self._environments = {n: self._environment(n, t["sl"]) for n, t in tenants.items() if n in wishes}
        except Failure as failure:
            self._tell(failure.message)
            for wish in wishes.values():
                self._report(wish, wish.resource.get("status", {}), failure)
            return
        used = {namespace for name in self._environments for namespace in wishes[name].namespaces}
        for (namespace, _), config_map in snapshot.config_maps.items():
            if config_map["ours"] and namespace not in used:
                try:
                    self._cluster.remove_config_map(namespace)
                except Failure as failure:
                    self._tell(failure.message)
        for name, wish in wishes.items():
            answer = self._answers[name]
            clashes = wish.clashes + self._keep_config_maps(wish, self._environments.get(name), snapshot)
            trouble: Failure | None = answer.refusal
            if not trouble and not wish.spec["members"]:
                trouble = Failure("NoMembers", "no node is selected, and no network gives a P_Key")
            if not trouble and clashes:
                trouble = Failure("NoConfigMap", "; ".join(clashes))
            warnings = (wish.warnings + answer.warnings)[:MOST_WARNINGS]
            self._report(wish, placement_of(tenants.get(name)) | {"warnings": warnings}, trouble)

    def _keep_tenants(self, wishes: dict[str, Wish], now: float) -> dict[str, Json]:
        revision, tenants = self._daemon.tenants()
        # Removals come first, since they make room.
        unwanted = sorted(tenants.keys() - wishes.keys())
        for name in unwanted:
            try:
                self._daemon.remove(name)
                logging.info("%s: removed its tenant", name)
            except Refusal as refusal:
                self._tell(f"{name}: cannot remove its tenant: {refusal.message}")
        answers = {
            name: answer
            for name, answer in self._answers.items()
            if name in wishes and answer.holds(wishes[name].spec, tenants.get(name), revision, now)
        }
        self._answers = answers
        due = [name for name in wishes if name not in answers]
        for name in due:
            spec = wishes[name].spec
            try:
                answers[name] = Answer(spec, now, self._daemon.put(name, spec))
            except Refusal as refusal:
                answers[name] = Answer(spec, now, [], refusal, revision)
        if unwanted or due:
            _, tenants = self._daemon.tenants()
        for name in due:
            answers[name].placement = placement_of(tenants.get(name))
        return tenants

    def _environment(self, name: str, sl: int | None) -> dict[str, str]:
        known = self._environments.get(name, {})
        return known if known.get("IBSHARE_SL") == str(sl) else self._daemon.environment(name)

    def _keep_config_maps(self, wish: Wish, data: dict[str, str] | None, snapshot: Snapshot) -> list[str]:
        """Returns what went wrong. A tenant that does not exist has no `data`, and gets none."""
        problems = []
        uid = wish.resource["metadata"]["uid"]
        for namespace in wish.namespaces:
            found = snapshot.config_maps.get((namespace, CONFIG_MAP))
            if data is None or (found and uid in found["owners"] and data.items() <= found["data"].items()):
                continue
            try:
                self._cluster.write_config_map(namespace, wish.resource, data)
            except Failure as failure:
                problems.append(failure.message)
        return problems

    def _report(self, wish: Wish, facts: Json, failure: Failure | None) -> None:
        metadata = wish.resource["metadata"]
        ready = ready_condition(wish.resource, failure)
        status = facts | {"observedGeneration": metadata["generation"], "conditions": [ready]}
        if status == wish.resource.get("status"):
            return
        logging.info("%s: %s %r", metadata["name"], ready["reason"], ready["message"] or facts)
        try:
            self._cluster.write_status(wish.resource, status)
        except Failure as error:
            self._tell(error.message)

    def _tell(self, trouble: str) -> None:
        """Once, for as long as it lasts."""
        if trouble not in self._troubles | self._last_troubles:
            logging.warning("%s", trouble)
        self._troubles.add(trouble)

    def run(self, resync_s: float) -> None:
        self._cluster.start()
        while True:
            # The daemon has no watch, so its side is seen only on the timer.
            self._cluster.changed.wait(resync_s)
            # Lets a burst of changes become one plan.
            time.sleep(0.5)
            self._cluster.changed.clear()
            if snapshot := self._cluster.snapshot():
                self.reconcile(snapshot, time.monotonic())
