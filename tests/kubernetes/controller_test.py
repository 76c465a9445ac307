import json
import logging
import unittest
from typing import Any
from unittest.mock import create_autospec

from ibshare_kube.cluster import Cluster, Snapshot
from ibshare_kube.controller import RETRY_REFUSED_S, Controller
from ibshare_kube.daemon import Daemon, Refusal
from ibshare_kube.endpoint import Failure, Json
from ibshare_kube.wishes import wishes_of

logging.disable()


def resource(name: str, created: str = "2030", **spec: Any) -> Json:
    return {
        "metadata": {"name": name, "uid": name, "generation": 1, "creationTimestamp": created},
        "spec": spec,
    }


def snapshot(*resources: Json, **rest: Any) -> Snapshot:
    kinds = {"labels": {}, "networks": {}, "config_maps": {}} | rest
    return Snapshot({("", found["metadata"]["name"]): found for found in resources}, **kinds)


def network(pkey: Any) -> str:
    return json.dumps({"type": "ib-sriov", "pkey": pkey})


class Wishes(unittest.TestCase):
    def test_a_selector_takes_nodes_with_all_its_labels_and_no_partitions(self) -> None:
        labels = {("", "b"): {"x": "1", "y": "2"}, ("", "a"): {"x": "1"}, ("", "c"): {"x": "2", "y": "2"}}
        for selector, nodes in (({"x": "1", "y": "2"}, ["b"]), ({}, ["a", "b", "c"]), ({"z": ""}, [])):
            asked = resource("t", nodeSelector=selector, namespaces=["n"], members="store", weight=2)
            wish = wishes_of(snapshot(asked, labels=labels, networks={("n", "ib"): network("0x5")}))["t"]
            self.assertEqual(wish.spec, {"members": ["store", *nodes], "weight": 2})

    def test_partitions_come_from_its_own_namespaces_ib_sriov_networks(self) -> None:
        networks = {
            ("n", "full"): network("0x8005"),
            ("n", "twin"): network("0X5"),
            ("n", "chain"): json.dumps({"plugins": [7, {"type": "tuning"}, json.loads(network("0x1A"))]}),
            ("n", "ethernet"): json.dumps({"type": "macvlan", "name": "not-ib-sriov", "pkey": "0x7"}),
            ("n", "on-the-node"): "",
            ("other", "ib"): network("0x6"),
        }
        wish = wishes_of(snapshot(resource("t", namespaces=["n"]), networks=networks))["t"]
        self.assertEqual((wish.spec["members"], wish.warnings), (["pkey:0x0005", "pkey:0x001a"], []))

    def test_a_bad_or_default_partition_is_left_out_with_a_warning(self) -> None:
        configs = [network(pkey) for pkey in (None, "0xffff", "0x7fff", "0x0", 5, "5", "0x5,*", "0x10005")]
        for config in [*configs, '{"type": "ib-sriov",}', "[" * 100_000 + "ib-sriov"]:
            networks = {("n", "bad"): config, ("n", "good"): network("0x9")}
            wish = wishes_of(snapshot(resource("t", namespaces=["n"]), networks=networks))["t"]
            self.assertEqual(wish.spec["members"], ["pkey:0x0009"])
            self.assertRegex(wish.warnings[0], "^network n/bad is left out")

    def test_a_namespace_goes_to_the_oldest_resource_that_is_not_being_deleted(self) -> None:
        new, old, dying = (resource(n, age, namespaces=["n"]) for n, age in ("a3", "b2", "c1"))
        dying["metadata"]["deletionTimestamp"] = "4"
        wishes = wishes_of(snapshot(new, old, dying, networks={("n", "ib"): network("0x5")}))
        self.assertEqual([wish.spec["members"] for wish in wishes.values()], [["pkey:0x0005"], []])
        self.assertEqual([(name, w.namespaces) for name, w in wishes.items()], [("b", ["n"]), ("a", [])])


class Passes(unittest.TestCase):
    def setUp(self) -> None:
        self.cluster = create_autospec(Cluster, instance=True)
        self.cluster.write_status.side_effect = lambda found, status: found.update(status=status)
        self.daemon = create_autospec(Daemon, instance=True)
        self.daemon.put.return_value = []
        self.daemon.environment.return_value = {"IBSHARE_SL": "3"}
        self.tenant = {"name": "k/t", "sl": 3, "ports": 1, "enforcement": "hardware", "guarantee_held": None}
        self.tenant |= {"spec": {"members": ["a"]}, "expires": None}
        self.daemon.tenants.return_value = 1, {"t": self.tenant}
        self.resource = resource("t", members=["a"], namespaces=["n"])
        self.controller = Controller(self.cluster, self.daemon)

    def ready(self, now: float = 0, **rest: Any) -> tuple[str, str]:
        self.controller.reconcile(snapshot(self.resource, **rest), now)
        condition = self.resource["status"]["conditions"][0]
        return condition["status"], condition["reason"]

    def test_a_second_pass_writes_nothing(self) -> None:
        self.assertEqual(self.ready(), ("True", "Accepted"))
        self.ready(
            1000,
            config_maps={("n", "ibshare-env"): {"ours": True, "owners": ["t"], "data": {"IBSHARE_SL": "3"}}},
        )
        writes = (self.daemon.put, self.cluster.write_status, self.cluster.write_config_map)
        self.assertEqual([write.call_count for write in writes], [1, 1, 1])

    def test_a_new_sl_reaches_the_status_and_the_config_map(self) -> None:
        self.ready()
        self.tenant["sl"] = 4
        self.daemon.environment.return_value = {"IBSHARE_SL": "4"}
        self.ready()
        self.assertEqual(self.resource["status"]["sl"], 4)
        self.cluster.write_config_map.assert_called_with("n", self.resource, {"IBSHARE_SL": "4"})

    def test_a_refused_tenant_is_sent_again_only_after_a_change_or_a_pause(self) -> None:
        self.daemon.put.side_effect = Refusal("Conflict", "it does not fit")
        for revision, now, puts in (
            (1, 0, 1),
            (1, 10, 1),
            (2, 20, 2),
            (2, 30, 2),
            (2, 20 + RETRY_REFUSED_S, 3),
        ):
            self.daemon.tenants.return_value = revision, {}
            self.assertEqual(self.ready(now), ("False", "Conflict"))
            self.assertEqual(self.daemon.put.call_count, puts)
        self.cluster.write_config_map.assert_not_called()

    def test_someone_elses_config_map_is_neither_written_nor_removed(self) -> None:
        theirs = {(namespace, "ibshare-env"): {"ours": False, "owners": [], "data": {}} for namespace in "nm"}
        self.assertEqual(self.ready(config_maps=theirs), ("False", "NoConfigMap"))
        self.cluster.write_config_map.assert_not_called()
        self.cluster.remove_config_map.assert_not_called()

    def test_a_tenant_that_selects_nothing_is_not_ready(self) -> None:
        self.resource = resource("t", nodeSelector={"team": "typo"})
        self.assertEqual(self.ready(), ("False", "NoMembers"))

    def test_without_the_daemon_the_sl_and_the_config_map_stay(self) -> None:
        self.ready()
        self.daemon.tenants.side_effect = Failure("Unreachable", "refused")
        ours = {("n", "ibshare-env"): {"ours": True, "owners": ["t"], "data": {}}}
        self.assertEqual(self.ready(config_maps=ours), ("Unknown", "Unreachable"))
        self.assertEqual(self.resource["status"]["sl"], 3)
        self.cluster.remove_config_map.assert_not_called()
