"""A server that speaks JSON and takes a bearer token, as both ibshared and Kubernetes do."""

import ipaddress
import re
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests

Json = dict[str, Any]

CONNECT_S = 3
ANSWER_S = 30


class Failure(Exception):
    """`reason` is one word, as in a Kubernetes condition."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


def read_token(file: Path) -> str:
    """No error quotes the file, nor names one that is missing: that may be the token."""
    try:
        words = file.read_text(encoding="utf-8-sig", errors="replace").split()
    except OSError as error:
        raise Failure("BadToken", f"cannot read a token file: {error.strerror}") from None
    if len(words) != 1 or not re.fullmatch("[!-~]+", words[0]):
        raise Failure("BadToken", f"{file}: this is not one token; put the token alone there, in UTF-8")
    return words[0]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def base_url(text: str) -> str:
    wrong = Failure("BadServer", "this is not a server's URL; write it like https://sm1:9684, with no user")
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        if url.scheme not in ("https", "http") or url.port == 0 or "@" in url.netloc or url.query:
            raise wrong
    except ValueError:
        raise wrong from None
    if not url.hostname:
        raise wrong
    if url.scheme == "http" and not is_loopback(url.hostname):
        raise Failure("BadServer", f"{text}: the token would cross the network without TLS; use https://")
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/').removesuffix('/v1')}"


def first_cause(error: BaseException) -> str:
    """The outer errors hold memory addresses, with which a status would differ at every pass."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error)


class Endpoint:
    def __init__(self, url: str, token_file: Path, ca_file: Path | None) -> None:
        self.url = base_url(url)
        self._token_file = token_file
        read_token(token_file)
        self._session = requests.Session()
        # Or else .netrc would replace the token, and a variable the authority.
        self._session.trust_env = False
        if ca_file:
            try:
                ssl.create_default_context(cafile=ca_file)
            except OSError as error:
                raise Failure("BadAuthority", f"{ca_file}: {error.strerror}; name a PEM file") from None
            self._session.verify = str(ca_file)

    def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: Json | None = None,
        headers: dict[str, str] | None = None,
        stream_for_s: int = 0,
    ) -> requests.Response:
        # Read each time, since tokens rotate.
        authorization = {"Authorization": f"Bearer {read_token(self._token_file)}"}
        try:
            return self._session.request(
                method,
                self.url + path,
                params=query,
                json=body,
                headers=authorization | (headers or {}),
                timeout=(CONNECT_S, ANSWER_S + stream_for_s),
                allow_redirects=False,
                stream=stream_for_s > 0,
            )
        except OSError as error:
            raise self.unreachable(error) from None

    def unreachable(self, error: Exception) -> Failure:
        return Failure("Unreachable", f"{self.url}: {first_cause(error)}")

    def json_of(self, response: requests.Response) -> Json:
        try:
            body = response.json()
        except (ValueError, OSError):
            body = None
        if isinstance(body, dict):
            return body
        raise Failure("Unreachable", f"{self.url} answered {response.status_code}, and not with JSON")
