"""Tiny web sites on loopback that write down every request they receive."""

import itertools
import random
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

SITE_FILES = ["/robots.txt", "/.well-known/tdmrep.json", "/sitemap.xml"]
RULES = SITE_FILES[:2]  # requested before any page. A first sitemap waits for the linked pages

NOINDEX = '<meta name="robots" content="noindex">'

_addresses = (f"127.7.{n // 250}.{n % 250 + 1}" for n in itertools.count())


@dataclass
class Answer:
    body: str | bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)  # a list as value repeats the header; None leaves it out


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    began: float
    ended: float = 0.0


def html(*links, text="", head="", title="Handbook"):
    items = "".join(f'<li><a href="{link}">Section {n}</a></li>' for n, link in enumerate(links))
    text = text or "This is the page at {path}, and it explains how blocks are made."
    return f"<!doctype html><title>{title}</title>{head}<main><h1>{title}</h1><p>{text}</p><ul>{items}</ul></main>"


def page(*links, headers=None, **parts):
    """`{path}` in the body becomes the page's own host and path, so that each page has its own text."""
    return Answer(html(*links, **parts), headers=headers or {})


def robots(text):
    return Answer(text, headers={"Content-Type": "text/plain"})


def redirect(target, status=301):
    return Answer(status=status, headers={"Location": target})


def words(seed, count=30):
    """Words that no other seed gives."""
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefghijklmnop", k=7)) for _ in range(count))


class Everywhere(dict):
    """Routes for a site that answers every path, but for its site files."""

    def __init__(self, answer):
        super().__init__(dict.fromkeys(SITE_FILES, Answer(status=404)))
        self._answer = answer

    def get(self, path):
        return super().get(path) or self._answer(path)


class Site:
    """`routes` maps a path to an Answer, or to a function of the handler that returns one or writes to the socket.

    Other paths give a page without links, and /robots.txt gives 404. Each site has a host name of its own.
    """

    def __init__(self, routes=None, *, address=None, port=0, now=time.time, tls=None):
        self.routes = {"/robots.txt": Answer(status=404), **(routes or {})}
        self.seen = []
        self.now = now
        self.host = address or next(_addresses)
        self._server = _Server((self.host, port), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.origin = f"{'https' if tls else 'http'}://{self.host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, path="/"):
        return self.origin + path

    @property
    def paths(self):
        return [request.path for request in self.seen]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    def server_bind(self):
        TCPServer.server_bind(self)  # skips HTTPServer's look-up of its own name
        self.server_port = self.server_address[1]

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server.site
        path = self.requestline.split()[1]
        seen = Seen(self.command, path, {name.lower(): value for name, value in self.headers.items()}, site.now())
        site.seen.append(seen)
        answer = site.routes.get(path) or page()
        try:
            answer = answer(self) if callable(answer) else answer
        finally:
            seen.ended = site.now()
        if answer is None:
            self.close_connection = True
        else:
            self._send(answer, site.host + path)

    do_HEAD = do_POST = do_GET

    def _send(self, answer, where):
        body = answer.body.replace("{path}", where).encode() if isinstance(answer.body, str) else answer.body
        self.send_response(answer.status)
        headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body), **answer.headers}
        for name, values in headers.items():
            for value in values if isinstance(values, list) else [] if values is None else [values]:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
