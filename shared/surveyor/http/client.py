"""The HTTP client. It makes plain GETs (promise 1) within limits of size and time (promise 5).

It calls an httpx transport directly and not through `httpx.Client`, which would keep cookies, send credentials
from a URL and inflate a body without bound.
"""

import socket
import ssl
import threading
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import httpcore
import httpx

from surveyor.clock import Clock
from surveyor.entries import Outcome
from surveyor.http import trust, urls
from surveyor.http.messages import Failure, Request, Response
from surveyor.http.network import GuardedNetwork, PrivateAddress, Resolver, resolve

_KEEP_ALIVE_SECONDS = 2  # under the idle limit of common servers, so that we never send into a closing connection
_MAX_IDLE_CONNECTIONS = 200
_STEP_BYTES = 64 * 1024
_GZIP = 16 + zlib.MAX_WBITS
_GZIP_FIRST_BYTE = 0x1F


class _Upload(NamedTuple):
    body: bytes
    content_type: str


class _Dropped(Exception):
    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.failure = Failure(outcome, reason)


_ERRORS = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    httpcore.TimeoutException,
    httpx.InvalidURL,
    OSError,
    UnicodeError,
)


class _Body(httpx.SyncByteStream):
    def __init__(self, reply: httpcore.Response) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        return self._reply.iter_stream()

    def close(self) -> None:
        self._reply.close()


class _Connection(httpx.BaseTransport):
    """One connection to one origin. `httpx.HTTPTransport` has no option for the network below it, so this is ours."""

    def __init__(
        self, resolver: Resolver, private_ok: bool, tls: ssl.SSLContext | None, proxy: httpx.Proxy | None
    ) -> None:
        self.network = GuardedNetwork(resolver, private_ok or proxy is not None)  # a proxy is usually private itself
        self._private_ok, self._tls, self._proxy = private_ok, tls, proxy
        self._open: httpcore.ConnectionInterface | None = None
        # How far the latest request got.
        self.is_at_proxy = False  # nothing has been sent to the proxy yet
        self.reached = False  # the origin may have seen it

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url, extensions = request.url, {}
        target = request.extensions["target"]
        address = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=target)
        if self._open and self._open.is_available() and not self._open.has_expired():
            self.reached = True
        else:
            self._open, extensions = self._reopen(address.origin), {"trace": self._trace}
        outgoing = httpcore.Request(
            request.method, address, headers=request.headers.raw, content=request.content, extensions=extensions
        )
        reply = self._open.handle_request(outgoing)
        if self._proxy and not self._tls and _is_from_proxy(reply):
            reply.close()
            self.reached = False
            raise httpcore.ProxyError
        return httpx.Response(reply.status, headers=reply.headers, stream=_Body(reply))

    def _reopen(self, origin: httpcore.Origin) -> httpcore.ConnectionInterface:
        self.close()
        self._open, self.is_at_proxy, self.reached, proxy = None, False, False, None
        if self._proxy:
            if not self._private_ok:
                self.network.refuse_private(origin.host.decode())
            proxy = httpcore.Proxy(str(self._proxy.url), self._proxy.raw_auth, ssl_context=self._proxy.ssl_context)
            self.is_at_proxy = True
        pool = httpcore.ConnectionPool(
            self._tls, proxy, keepalive_expiry=_KEEP_ALIVE_SECONDS, network_backend=self.network
        )
        return pool.create_connection(origin)

    def _trace(self, event: str, facts: dict[str, Any]) -> None:
        if event == "http11.send_request_headers.started":
            self.is_at_proxy, self.reached = False, facts["request"].method != b"CONNECT"

    def close(self) -> None:
        if self._open:
            self._open.close()


def _is_from_proxy(reply: httpcore.Response) -> bool:
    """Without a tunnel, a proxy's own error comes as if the site had sent it. RFC 9209 and Squid mark theirs."""
    headers = {name.lower(): value for name, value in reply.headers}
    is_marked = b"x-squid-error" in headers or b"error=" in headers.get(b"proxy-status", b"")
    return reply.status == 407 or (reply.status >= 400 and is_marked)


class HttpClient:
    """May be used from several threads. Raises UsageError if a proxy or certificate variable cannot be used."""

    def __init__(self, clock: Clock, resolver: Resolver = resolve, tls: ssl.SSLContext | None = None) -> None:
        self._clock = clock
        self._resolver = resolver
        self._tls = tls
        self._idle: dict[tuple[str, bool], _Connection] = {}
        self._lock = threading.Lock()

    def get(self, request: Request) -> Response | None:
        return self._send(request, None)

    def post(self, request: Request, body: bytes, content_type: str) -> Response | None:
        """Under the same limits. It is for the operator's timestamp authority, and never for a surveyed site."""
        return self._send(request, _Upload(body, content_type))

    def _send(self, request: Request, upload: _Upload | None) -> Response | None:
        key = (urls.parts(request.url).origin, request.private_ok)
        with self._lock:
            connection = self._idle.pop(key, None)
        if connection is None:
            tls = (self._tls or trust.tls_context()) if request.url.startswith("https:") else None
            connection = _Connection(self._resolver, request.private_ok, tls, trust.proxy_for(request.url))
        response = self._exchange(connection, request, upload)
        with self._lock:
            if key not in self._idle and len(self._idle) < _MAX_IDLE_CONNECTIONS:
                self._idle[key] = connection
            else:
                connection.close()
        return response

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.popitem()[1].close()

    def _exchange(self, connection: _Connection, request: Request, upload: _Upload | None) -> Response | None:
        response = Response(began=self._clock.now())
        if response.began > request.start_by:
            return None
        connection.network.allow(request.timeout_seconds)
        try:
            reply = connection.handle_request(_outgoing(request, upload))
            try:
                _read_reply(reply, request, response)
            finally:
                reply.close()
        except (_Dropped, PrivateAddress, *_ERRORS) as error:
            response.failure = _failure(error, response, at_proxy=connection.is_at_proxy)
        response.connected = connection.reached
        response.ended = self._clock.now()
        return response


def _outgoing(request: Request, upload: _Upload | None) -> httpx.Request:
    parts = urls.parts(request.url)
    origin, target = parts.origin, request.target or parts.target
    headers = {
        "User-Agent": request.user_agent,
        "Accept": request.accept,
        "Accept-Encoding": "gzip",
        "If-None-Match": request.etag,
        "If-Modified-Since": request.last_modified,
        **({"Accept": "*/*", "Content-Type": upload.content_type} if upload else {}),
    }
    present = {name: value for name, value in headers.items() if value}
    method, body = ("POST", upload.body) if upload else ("GET", None)
    # The extension sends the target as written, where httpx's URL would escape it again.
    return httpx.Request(
        method, _origin_url(origin), headers=present, content=body, extensions={"target": target.encode()}
    )


@cache
def _origin_url(origin: str) -> httpx.URL:
    return httpx.URL(origin)


def _read_reply(reply: httpx.Response, request: Request, response: Response) -> None:
    headers: dict[str, list[str]] = {}
    for name, value in reply.headers.raw:
        headers.setdefault(name.decode().lower(), []).append(value.decode(errors="replace"))
    response.status, response.headers = reply.status_code, headers
    if reply.status_code // 100 == 3 or not (request.any_type or request.format_of(response)):
        return
    if int(response.header("content-length") or 0) > request.max_bytes:  # h11 has checked that it is a number
        raise _Dropped(Outcome.TOO_LARGE, "declared_length")
    pieces = []
    response.size = 0
    for piece in _decoded(_capped(reply.iter_raw(), request.max_bytes), headers.get("content-encoding", ())):
        response.size += len(piece)
        if response.size > request.max_bytes * request.inflation:
            raise _Dropped(Outcome.TOO_LARGE, "body")
        pieces.append(piece)
    response.body = b"".join(pieces)


def _capped(raw: Iterator[bytes], max_bytes: int) -> Iterator[bytes]:
    for data in raw:
        max_bytes -= len(data)
        if max_bytes < 0:
            raise _Dropped(Outcome.TOO_LARGE, "body")
        yield data


def _decoded(raw: Iterator[bytes], declared: Iterable[str]) -> Iterator[bytes]:
    codings = [coding for value in declared for coding in value.lower().replace(",", " ").split()]
    match [coding for coding in codings if coding != "identity"]:
        case []:
            return raw
        case ["gzip" | "x-gzip"]:
            return _inflated(raw)
        case _:
            raise _Dropped(Outcome.NETWORK_ERROR, "unsupported_encoding")


def _inflated(raw: Iterator[bytes]) -> Iterator[bytes]:
    """Small steps, so that a bomb is dropped at the cap. A stream may hold several members, and each must end.

    What follows the last member, such as a cache's comment, is ignored.
    """
    inflater, taken = zlib.decompressobj(_GZIP), 0
    for data in raw:
        taken += len(data)
        while data:
            if inflater.eof:
                if data[0] != _GZIP_FIRST_BYTE:
                    return
                inflater = zlib.decompressobj(_GZIP)
            try:
                yield inflater.decompress(data, _STEP_BYTES)
            except zlib.error as error:
                raise _Dropped(Outcome.NETWORK_ERROR, "bad_gzip") from error
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if taken and not inflater.eof:
        raise _Dropped(Outcome.NETWORK_ERROR, "cut_off")


def _failure(error: BaseException, response: Response, *, at_proxy: bool) -> Failure:
    if isinstance(error, _Dropped):
        return error.failure
    if isinstance(error, PrivateAddress):
        return Failure(Outcome.PRIVATE_ADDRESS, "not_public")
    if isinstance(error, httpcore.ProxyError):
        return Failure(Outcome.NETWORK_ERROR, "proxy_refused")
    if at_proxy:
        reason = _network_reason(error)
        return Failure(Outcome.NETWORK_ERROR, reason if reason == "bad_certificate" else "no_proxy_connection")
    if isinstance(error, httpcore.TimeoutException | TimeoutError):
        return Failure(Outcome.TIMEOUT, "no_answer" if response.status is None else "slow_body")
    return Failure(Outcome.NETWORK_ERROR, "cut_off" if response.status else _network_reason(error))


def _network_reason(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLError):
            return "bad_certificate" if isinstance(cause, ssl.SSLCertVerificationError) else "tls"
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, socket.gaierror | httpx.InvalidURL | UnicodeError):
        return "unknown_host"
    if isinstance(error, httpcore.ConnectError):
        return "no_connection"
    return "bad_response" if isinstance(error, httpcore.ProtocolError) else "reset"
