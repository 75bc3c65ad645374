"""Connections that go only to public addresses, and end by a deadline."""

import ipaddress
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

import httpcore

from surveyor.http.urls import address_literal

Resolver = Callable[[str], list[str]]

_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_IETF_PROTOCOLS = ipaddress.ip_network("192.0.0.0/24")  # most of it is `is_global` before Python 3.11.10
_LOCAL_ENDINGS = (".localhost", ".local", ".internal", ".home.arpa")  # reserved for private networks
_PROXIED_LOOKUP_SECONDS = 2


class PrivateAddress(Exception):
    pass


def is_public(text: str) -> bool:
    """An IPv6 address that carries an IPv4 one is judged by that."""
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv4Address):
        return address.is_global and not address.is_multicast and address not in _IETF_PROTOCOLS
    carried = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped
    if carried := carried or address.sixtofour:
        return is_public(str(carried))
    return address in _GLOBAL_UNICAST and address.is_global


def resolve(host: str) -> list[str]:
    return list(dict.fromkeys(str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)))


class GuardedNetwork(httpcore.NetworkBackend):
    """Resolves a name once and connects to the very address that it judged. Serves one request at a time."""

    def __init__(self, resolver: Resolver, private_ok: bool) -> None:
        self._resolver = resolver
        self._private_ok = private_ok
        self._deadline = 0.0
        self._unknown: set[str] = set()  # names that only a proxy can resolve

    def allow(self, seconds: float) -> None:
        """Everything from now on, name lookup and handshake included, has this long in all."""
        self._deadline = time.monotonic() + seconds

    def seconds_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise httpcore.ReadTimeout
        return left

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        answers = self._look_up(host, self.seconds_left())
        addresses = [address for address in answers if self._private_ok or is_public(address)]
        if not addresses:
            raise PrivateAddress
        for address in addresses[:-1]:
            try:
                return self._connect(address, port, self.seconds_left() / 3)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue  # the last address reports for all
        return self._connect(addresses[-1], port, self.seconds_left())

    def _connect(self, address: str, port: int, seconds: float) -> httpcore.NetworkStream:
        stream = httpcore.SyncBackend().connect_tcp(address, port, seconds)
        return _TimedStream(stream, self.seconds_left)

    def refuse_private(self, host: str) -> None:
        """For a host that a proxy will connect to. The proxy picks the address, so all of them have to be public.

        Behind a proxy, public names often do not resolve. Such a name is judged by its form.
        """
        try:
            seconds = min(self.seconds_left() / 3, _PROXIED_LOOKUP_SECONDS)
            answers = [] if host in self._unknown else self._look_up(host, seconds)
        except OSError:
            answers = []
            self._unknown.add(host)
        name = host.rstrip(".")
        if not (all(map(is_public, answers)) if answers else "." in name and not name.endswith(_LOCAL_ENDINGS)):
            raise PrivateAddress

    def _look_up(self, host: str, seconds: float) -> list[str]:
        if address_literal(host):
            return [host]
        answer: Future[list[str]] = Future()

        def ask() -> None:
            try:
                answer.set_result(self._resolver(host))
            except (OSError, UnicodeError) as error:
                answer.set_exception(socket.gaierror(str(error)))

        threading.Thread(target=ask, daemon=True).start()  # getaddrinfo takes no timeout
        return answer.result(seconds)


class _TimedStream(httpcore.NetworkStream):
    """httpx's timeouts are per read, which a server that drips never trips."""

    def __init__(self, stream: httpcore.NetworkStream, seconds_left: Callable[[], float]) -> None:
        self._stream = stream
        self._seconds_left = seconds_left

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, self._seconds_left())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, self._seconds_left())

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        secured = self._stream.start_tls(ssl_context, server_hostname, self._seconds_left())
        return _TimedStream(secured, self._seconds_left)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
