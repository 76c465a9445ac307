"""Flags, and the wiring."""

import argparse
import logging
import os
import re
import signal
import sys
import threading
from pathlib import Path

from .cluster import Cluster
from .controller import Controller
from .daemon import Daemon
from .endpoint import Endpoint, Failure

RESYNC_S = 10
TENANT_NAME = r"(?!\.\.?(/|$))[A-Za-z0-9_.][A-Za-z0-9_.-]{0,63}"


def own_cluster() -> str | None:
    host, port = os.getenv("KUBERNETES_SERVICE_HOST"), os.getenv("KUBERNETES_SERVICE_PORT", "443")
    return host and (f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ibshare-kube",
        description="Keeps IBShare's tenants in step with a cluster's FabricTenant resources.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--server", metavar="URL", action="append", help="ibshared's API; may repeat ($IBSHARE_SERVER)")
    add(
        "--token-file",
        metavar="FILE",
        type=Path,
        default=os.getenv("IBSHARE_TOKEN_FILE") or None,
        help="holds a token with the role tenants:PARENT ($IBSHARE_TOKEN_FILE)",
    )
    add(
        "--ca-file",
        metavar="FILE",
        type=Path,
        default=os.getenv("IBSHARE_CA_FILE") or None,
        help="in place of the system's authorities ($IBSHARE_CA_FILE)",
    )
    add(
        "--parent",
        metavar="TENANT",
        default="kubernetes",
        help="where the tenants nest; any other that was added there is removed (%(default)s)",
    )
    add("--kubernetes", metavar="URL", default=own_cluster(), help="the API server (the pod's own)")
    add(
        "--account-dir",
        metavar="DIR",
        type=Path,
        default="/var/run/secrets/kubernetes.io/serviceaccount",
        help="holds its 'token' and 'ca.crt' (%(default)s)",
    )
    return parser


def crash(thread: threading.ExceptHookArgs) -> None:
    """Without one of its watches the controller would act on old facts for ever."""
    logging.critical("a watch failed", exc_info=thread.exc_value)
    os._exit(1)


def main() -> None:
    parser = make_parser()
    flags = parser.parse_args()
    urls = ",".join(flags.server or [os.getenv("IBSHARE_SERVER", "")]).replace(",", " ").split()
    if not urls or not flags.token_file:
        parser.error("give --server and --token-file, or set IBSHARE_SERVER and IBSHARE_TOKEN_FILE")
    if not flags.kubernetes:
        parser.error("this is not a pod; give --kubernetes and --account-dir")
    if not re.fullmatch(f"{TENANT_NAME}(/{TENANT_NAME})*", flags.parent):
        parser.error("--parent is not a tenant's name; write it like kubernetes or cloud/east")
    try:
        daemon = Daemon([Endpoint(url, flags.token_file, flags.ca_file) for url in urls], flags.parent)
    except Failure as failure:
        parser.exit(2, f"ibshare-kube: {failure.message}\n")
    try:
        account = flags.account_dir
        cluster = Cluster(lambda: Endpoint(flags.kubernetes, account / "token", account / "ca.crt"))
    except Failure as failure:
        parser.exit(2, f"ibshare-kube: {failure.message} (see --kubernetes and --account-dir)\n")

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    threading.excepthook = crash
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    logging.info("keeping the tenants under %s", flags.parent)
    Controller(cluster, daemon).run(RESYNC_S)
