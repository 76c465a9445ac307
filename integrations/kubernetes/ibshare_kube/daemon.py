"""A client of ibshared's API, for the tenants that are nested directly under one parent."""

from .endpoint import Endpoint, Failure, Json


class Refusal(Failure):
    """The master's own answer, to this one request."""


class Daemon:
    def __init__(self, servers: list[Endpoint], parent: str) -> None:
        self._servers = servers
        self._parent = parent

    def tenants(self) -> tuple[int, dict[str, Json]]:
        """The daemon's revision, and the parent's added tenants by their own names."""
        listed = self._ask("GET", "tenants")
        if not listed["managing"]:
            raise Failure("Unavailable", "ibshared is not managing the fabric; see 'ibshare status'")
        ours = (t for t in listed["tenants"] if t["parent"] == self._parent and t["added"])
        return listed["revision"], {t["name"].rpartition("/")[2]: t for t in ours}

    def put(self, name: str, spec: Json) -> list[str]:
        """Returns the warnings."""
        return list(self._ask("PUT", f"tenants/{self._parent}/{name}", spec)["warnings"])

    def remove(self, name: str) -> None:
        self._ask("DELETE", f"tenants/{self._parent}/{name}")

    def environment(self, name: str) -> dict[str, str]:
        request = {"command": "env", "tenant": f"{self._parent}/{name}"}
        return dict(self._ask("POST", "requests", request)["environment"])

    def _ask(self, method: str, path: str, body: Json | None = None) -> Json:
        """Heeds only the daemon beside the master subnet manager: another's tenants may be out of date."""
        failures = []
        for server in self._servers:
            try:
                response = server.send(method, f"/v1/{path}", body)
                answer = server.json_of(response)
            except Failure as failure:
                failures.append(failure)
                continue
            if response.status_code == 401:
                failures.append(Failure("Unauthorized", f"{server.url} does not know the token"))
            elif response.headers.get("IBShare-Role") != "master":
                failures.append(Failure("Unreachable", f"{server.url} is not beside the master"))
            else:
                self._servers = [server, *(other for other in self._servers if other is not server)]
                if response.status_code == 200:
                    return answer
                error = answer["error"]
                message = "; ".join(filter(None, (error["what"], error["remedy"])))
                raise Refusal(error["reason"].title().replace("-", ""), message)
        reason = next((f.reason for f in failures if f.reason != "Unreachable"), "Unreachable")
        raise Failure(reason, "; ".join(dict.fromkeys(f.message for f in failures)))
