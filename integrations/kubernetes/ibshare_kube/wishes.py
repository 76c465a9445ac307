"""What the cluster asks for: a pure function of a snapshot."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from .cluster import CONFIG_MAP, Snapshot
from .endpoint import Json

DEFAULT_PKEY = 0x7FFF


@dataclass
class Wish:
    resource: Json
    spec: Json  # the tenant, for the API
    warnings: list[str] = field(default_factory=list)
    namespaces: list[str] = field(default_factory=list)  # those that get its ConfigMap
    clashes: list[str] = field(default_factory=list)  # why the others do not


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def pkeys_in(config: str) -> set[int]:
    """Those of a network definition's ib-sriov plugins. Raises ValueError with what is wrong."""
    if "ib-sriov" not in config:
        return set()
    try:
        top = json.loads(config)
    except (ValueError, RecursionError):
        raise ValueError("its configuration is not JSON") from None
    pkeys = set()
    for plugin in [top, *as_list(top.get("plugins"))] if isinstance(top, dict) else []:
        if not isinstance(plugin, dict) or plugin.get("type") != "ib-sriov":
            continue
        text = plugin.get("pkey") or hex(DEFAULT_PKEY)
        if not isinstance(text, str) or not re.fullmatch("0[xX][0-9a-fA-F]{1,4}", text):
            raise ValueError('its pkey is not a string like "0x5"')
        pkey = int(text, 16) & DEFAULT_PKEY
        if pkey in (0, DEFAULT_PKEY):
            raise ValueError("it has no partition of its own; give it a pkey from 0x1 to 0x7ffe")
        pkeys.add(pkey)
    return pkeys


def partitions_of(namespaces: list[str], snapshot: Snapshot, warnings: list[str]) -> list[str]:
    pkeys: set[int] = set()
    for namespace, name in sorted(key for key in snapshot.networks if key[0] in namespaces):
        try:
            pkeys |= pkeys_in(snapshot.networks[namespace, name])
        except ValueError as error:
            warnings.append(f"network {namespace}/{name} is left out: {error}")
    return [f"pkey:{pkey:#06x}" for pkey in sorted(pkeys)]


def nodes_of(selector: dict[str, str], snapshot: Snapshot) -> list[str]:
    return sorted(name for (_, name), labels in snapshot.labels.items() if selector.items() <= labels.items())


def wishes_of(snapshot: Snapshot) -> dict[str, Wish]:
    """By name, the oldest first: it has the first claim to a namespace, and to a guarantee."""
    wishes = {}
    holders: dict[str, str] = {}
    ages = {key: (found["metadata"]["creationTimestamp"], key) for key, found in snapshot.resources.items()}
    for _, key in sorted(ages.values()):
        resource, name = snapshot.resources[key], key[1]
        if "deletionTimestamp" in resource["metadata"]:
            continue
        wish = wishes[name] = Wish(resource, dict(resource["spec"]))
        selector, namespaces = wish.spec.pop("nodeSelector", None), wish.spec.pop("namespaces", [])
        if selector is None:
            found = partitions_of([n for n in namespaces if n not in holders], snapshot, wish.warnings)
        else:
            found = nodes_of(selector, snapshot)
        wish.spec["members"] = as_list(wish.spec.get("members", [])) + found
        for namespace in namespaces:
            existing = snapshot.config_maps.get((namespace, CONFIG_MAP))
            if holders.setdefault(namespace, name) != name:
                wish.clashes.append(f"namespace {namespace} belongs to the older {holders[namespace]}")
            elif existing and not existing["ours"]:
                wish.clashes.append(f"ConfigMap {namespace}/{CONFIG_MAP} is someone else's; delete it")
            else:
                wish.namespaces.append(namespace)
    return wishes
