import json
import socket
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from ibshare_kube.daemon import Daemon
from ibshare_kube.endpoint import Endpoint, Failure, base_url, read_token


class Servers(unittest.TestCase):
    def setUp(self) -> None:
        self.token = Path(self.enterContext(tempfile.TemporaryDirectory())) / "token"
        self.token.write_text("secret\n")

    def serve(self, role: str, *added: str, managing: bool = True) -> Endpoint:
        tenants = [{"name": name, "parent": name.rpartition("/")[0], "added": True} for name in added]
        tenants.append({"name": "k/from-the-policy", "parent": "k", "added": False})

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_response_only(200)
                self.send_header("IBShare-Role", role)
                self.end_headers()
                self.wfile.write(
                    json.dumps({"revision": 1, "managing": managing, "tenants": tenants}).encode()
                )

        server = self.enterContext(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.shutdown)
        return Endpoint(f"http://127.0.0.1:{server.server_port}", self.token, None)

    def dead(self) -> Endpoint:
        deaf = self.enterContext(socket.socket())
        deaf.bind(("127.0.0.1", 0))
        return Endpoint(f"http://127.0.0.1:{deaf.getsockname()[1]}", self.token, None)

    def test_only_the_masters_added_children_of_the_parent_count(self) -> None:
        master = self.serve("master", "k", "k/a", "k/a/b", "kk/c")
        daemon = Daemon([self.dead(), self.serve("away", "k/stale"), master], "k")
        self.assertEqual(list(daemon.tenants()[1]), ["a"])

    def test_tenants_that_nothing_enforces_are_unavailable(self) -> None:
        with self.assertRaises(Failure) as caught:
            Daemon([self.serve("master", "k/a", managing=False)], "k").tenants()
        self.assertEqual(caught.exception.reason, "Unavailable")

    def test_without_a_master_the_message_names_each_cause_and_no_memory_address(self) -> None:
        daemon = Daemon([self.dead(), self.serve("away", "k/stale")], "k")
        url = r"http://127.0.0.1:\d+"
        with self.assertRaisesRegex(
            Failure, rf"^{url}: \[Errno \d+\] Connection refused; {url} is not beside the master$"
        ):
            daemon.tenants()

    def test_a_token_is_read_as_editors_save_it_and_never_repeated(self) -> None:
        self.token.write_bytes(b"\xef\xbb\xbf secret\r\n")
        self.assertEqual(read_token(self.token), "secret")
        for content in (b"kube admin secret", b"", "secret".encode("utf-16"), b"secret\x01"):
            self.token.write_bytes(content)
            for file in (self.token, self.token.with_name("secret")):
                with self.assertRaises(Failure) as caught:
                    read_token(file)
                self.assertNotIn("secret", caught.exception.message)

    def test_a_url_is_https_unless_it_is_on_loopback(self) -> None:
        for typed in ("sm1:9684", "https://sm1:9684/", "https://sm1:9684/v1/"):
            self.assertEqual(base_url(typed), "https://sm1:9684")
        self.assertEqual(base_url("http://[::1]:1"), "http://[::1]:1")
        for typed in (
            "http://sm1",
            "http://127.example",
            "ftp://sm1",
            "https://",
            "sm1:x",
            "https://a:b@sm1",
        ):
            self.assertRaises(Failure, base_url, typed)
