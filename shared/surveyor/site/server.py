"""`surveyor serve`'s server: the public folder over HTTP on loopback, with private pages such as search beside it."""

import errno
import html
import re
import sys
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

from surveyor.entries import digest
from surveyor.errors import SurveyorError, UsageError
from surveyor.http import urls
from surveyor.store.layout import cache_control, content_type

DEFAULT_PORT = 8420

PrivatePage = Callable[[Mapping[str, str]], str]
"""From the fields of a query string to a whole HTML page. It is called on a thread of its own for each connection."""

_ADDRESS = "127.0.0.1"
_HOST = re.compile(r"(\[[^\]]*\]|[^:]*)(?::\d*)?")
_NAVIGATION = b"<!--private pages-->"  # in templates/base.html
_HTML, _TEXT = content_type("index.html"), content_type("")
_ALWAYS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class _Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    type: str = _TEXT
    caching: str = "no-store"
    location: str | None = None


class SiteServer(ThreadingTCPServer):
    """`private` maps a name such as "search" to the page at `/search`, which every page's navigation then links to."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, public: Path, port: int, private: Mapping[str, PrivatePage]) -> None:
        self._public, self._private = public.resolve(), private
        super().__init__((_ADDRESS, port), _Handler)
        self.url = f"http://{_ADDRESS}:{self.server_address[1]}/"
        self.meanwhile: Callable[[], None] = lambda: None  # called between requests, on the thread that accepts them

    def service_actions(self) -> None:
        self.meanwhile()

    def answer(self, hosts: list[str], target: str) -> _Reply:
        # A web page can point a name of its own at this address, but cannot make the browser send another Host.
        if len(hosts) != 1 or not _is_loopback(hosts[0]):
            return _Reply(
                HTTPStatus.FORBIDDEN, f"Only requests addressed to loopback are answered: {self.url}\n".encode()
            )
        path, _, query = target.partition("?")
        key = unquote(path).removeprefix("/") or "index.html"
        if (page := key.rstrip("/")) != key and "/" not in page and (page in self._private or self._read(page)):
            # A page's links are relative, so it works only at its own address.
            address = f"/{quote(page)}?{urlencode(parse_qsl(query))}".removesuffix("?")
            return _Reply(HTTPStatus.FOUND, b"", location=address)
        if key in self._private:
            return self._private_page(key, dict(parse_qsl(query)))
        if (body := self._read(key)) is None:
            return _Reply(HTTPStatus.NOT_FOUND, b"There is no such file in the public store.\n")
        kind = content_type(key)
        # Not the bucket's caching: tomorrow this port may serve another survey, whose tiles have the same names.
        return _Reply(
            HTTPStatus.OK, self._with_private_links(body, key) if kind == _HTML else body, kind, cache_control("")
        )

    def _private_page(self, name: str, fields: Mapping[str, str]) -> _Reply:
        try:
            return _Reply(HTTPStatus.OK, self._with_private_links(self._private[name](fields).encode(), name), _HTML)
        except SurveyorError as error:
            status = HTTPStatus.BAD_REQUEST if isinstance(error, UsageError) else HTTPStatus.INTERNAL_SERVER_ERROR
            return _Reply(status, f"{error}\n".encode())

    def _read(self, key: str) -> bytes | None:
        try:
            path = (self._public / key).resolve()
            return path.read_bytes() if path.is_relative_to(self._public) and path.is_file() else None
        except (OSError, ValueError):  # an impossible file name, or a text that has just been withdrawn
            return None

    def _with_private_links(self, page: bytes, current: str) -> bytes:
        links = (
            f'<a href="{html.escape(name)}"{" aria-current=page" * (name == current)}>{html.escape(name.title())}</a>'
            for name in self._private
        )
        return page.replace(_NAVIGATION, "".join(links).encode(), 1)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a browser may close its connection at any time
            super().handle_error(request, client_address)


def _is_loopback(host_header: str) -> bool:
    found = _HOST.fullmatch(host_header.strip().lower())
    return found is not None and urls.is_loopback(found[1])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120
    server: SiteServer

    def do_GET(self) -> None:
        status, body, kind, caching, location = self.server.answer(self.headers.get_all("Host", []), self.path)
        etag = f'"{digest(body)[:32]}"'
        fresh = status == HTTPStatus.OK and self.headers["If-None-Match"] == etag
        self.send_response(HTTPStatus.NOT_MODIFIED if fresh else status)
        headers = {"Content-Type": kind, "Content-Length": str(len(body)), "Cache-Control": caching, "ETag": etag}
        for name, value in (headers | _ALWAYS | ({"Location": location} if location else {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET" and not fresh:
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing is logged: search queries are private, and the plate makes a request every few seconds."""


def open_server(public: Path, port: int | None = None, private: Mapping[str, PrivatePage] | None = None) -> SiteServer:
    """Listening, but not yet answering. With no port named, DEFAULT_PORT if it is free and otherwise any."""
    try:
        return SiteServer(public, DEFAULT_PORT if port is None else port, private or {})
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return open_server(public, 0, private)
        raise UsageError(f"cannot listen on port {port}: {error.strerror}. Name another with --port.") from None
