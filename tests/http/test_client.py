import datetime
import gzip
import math
import select
import socket
import ssl
import struct
import threading
import tracemalloc

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from surveyor.clock import SystemClock
from surveyor.http.client import HttpClient
from surveyor.http.messages import Request
from surveyor.http.network import is_public
from tests.support.sites import Answer

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
GZIP = {"Content-Encoding": "gzip"}


def get(url, client=None, **options):
    defaults = {"timeout_seconds": 5, "max_bytes": 600_000, "start_by": math.inf, "private_ok": True}
    own = client or HttpClient(SystemClock())
    response = own.get(Request(url=url, user_agent="Test/1", **defaults | options))
    if client is None:
        own.close()
    return response


def raw(data):
    return lambda handler: handler.connection.sendall(data)


def drip(first, piece):
    def answer(handler):
        handler.connection.sendall(first)
        while not select.select([handler.connection], [], [], 0.02)[0]:
            handler.connection.sendall(piece)

    return answer


def test_the_target_goes_out_as_written_with_no_cookie_and_loopback_is_not_proxied(site, monkeypatch):
    host, proxy = site({"/": Answer("x", headers={"Set-Cookie": "sid=1"})}), site()
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.origin)
    client = HttpClient(SystemClock())
    for path in ("/", "/a%2fb|[c]?d=%zz&e={f}"):
        get(host.url(path), client)
    client.close()
    assert (host.paths, proxy.paths) == (["/", "/a%2fb|[c]?d=%zz&e={f}"], [])
    assert set(host.seen[1].headers) == {"host", "user-agent", "accept", "accept-encoding"}


def test_a_request_past_its_lease_is_not_sent(site):
    host = site()
    assert get(host.url(), start_by=0) is None
    assert host.paths == []


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (Answer(b"x" * 1001), ("too_large", "declared_length")),
        (raw(HEAD + b"\r\n" + b"x" * 1001), ("too_large", "body")),
        (Answer(gzip.compress(b"x" * 1001), headers=GZIP), ("too_large", "body")),
        (raw(HEAD + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"") * 100), ("too_large", "body")),
        (Answer(gzip.compress(b"<p>whole</p>")[:-6], headers=GZIP), ("network_error", "cut_off")),
        (Answer(b"<p>plain</p>", headers=GZIP), ("network_error", "bad_gzip")),
        (Answer(b"\x1b\x03", headers={"Content-Encoding": "br"}), ("network_error", "unsupported_encoding")),
        (raw(HEAD + b"Content-Length: 50\r\n\r\n<p>half"), ("network_error", "cut_off")),
        (raw(HEAD + b"Transfer-Encoding: chunked\r\n\r\n7\r\n<p>half\r\n"), ("network_error", "cut_off")),
        (raw(HEAD + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx"), ("network_error", "bad_response")),
        (raw(HEAD + b"no colon here\r\n\r\n"), ("network_error", "bad_response")),
        (raw(HEAD + b"X: " + b"y" * 300_000 + b"\r\n\r\n"), ("network_error", "bad_response")),
        (raw(b"\x00\x01 not http\r\n\r\n"), ("network_error", "bad_response")),
        (raw(b"HTTP/1.1 101 Switching\r\nUpgrade: x\r\n\r\n"), ("network_error", "bad_response")),
        (raw(b""), ("network_error", "bad_response")),
    ],
)
def test_a_bad_response_is_a_named_failure_with_no_body(site, answer, failure):
    response = get(site({"/": answer}).url(), max_bytes=1000)
    assert (response.failure, response.body) == (failure, b"")


@pytest.mark.parametrize(
    "answer",
    [
        Answer(b"x" * 1000),
        Answer(gzip.compress(b"x" * 400) + gzip.compress(b"x" * 600), headers={"Content-Encoding": "GZIP"}),
        Answer(gzip.compress(b"x" * 1000) + b"\n<!-- from the cache -->", headers=GZIP),
        Answer(b"x" * 1000, headers={"Content-Encoding": "identity", "X-Odd": "caf\xe9"}),
        raw(b"HTTP/1.1 103 Early Hints\r\n\r\n" + HEAD + b"Content-Length: 1000, 1000\r\n\r\n" + b"x" * 1000),
    ],
)
def test_a_body_at_the_cap_is_read_whole(site, answer):
    assert get(site({"/": answer}).url(), max_bytes=1000).body == b"x" * 1000


def test_a_bomb_is_dropped_in_bounded_memory(site):
    host = site({"/": Answer(gzip.compress(bytes(50_000_000)), headers=GZIP)})
    tracemalloc.start()
    response = get(host.url())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert response.failure == ("too_large", "body")
    assert peak < 5_000_000


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (drip(HEAD, b"X"), "no_answer"),
        (drip(b"", b"HTTP/1.1 100 Continue\r\n\r\n"), "no_answer"),
        (drip(HEAD + b"\r\n", b"x"), "slow_body"),
    ],
)
def test_the_timeout_covers_a_server_that_drips(site, answer, reason):
    assert get(site({"/": answer}).url(), timeout_seconds=0.5).failure == ("timeout", reason)


def test_the_timeout_covers_the_name_lookup():
    answered = threading.Event()
    client = HttpClient(SystemClock(), lambda name: answered.wait() and [])
    response = get("http://slow.test/", client, timeout_seconds=0.05)
    answered.set()
    assert (response.failure, response.connected) == (("timeout", "no_answer"), False)


def test_a_reset_is_a_failure_after_a_connection(site):
    def reset(handler):
        handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        socket.close(handler.connection.detach())

    response = get(site({"/": reset}).url())
    assert (response.failure, response.connected) == (("network_error", "reset"), True)


def test_no_connection_and_no_name_are_told_apart(site):
    def unknown(name):
        raise socket.gaierror("no such name")

    closed = site()
    closed.close()
    responses = get(closed.url()), get("http://nowhere.test/", HttpClient(SystemClock(), unknown))
    assert [(r.failure.reason, r.connected) for r in responses] == [("no_connection", False), ("unknown_host", False)]


@pytest.mark.parametrize("form", ["{}", "::ffff:{}"])
def test_a_name_that_resolves_to_a_private_address_is_refused(site, form):
    host = site()
    client = HttpClient(SystemClock(), lambda name: [form.format(host.host)])
    assert get(f"http://docs.test:{host.port}/", client, private_ok=False).failure.outcome == "private_address"
    assert host.paths == []


def test_the_next_address_is_tried_when_one_refuses(site):
    host, closed = site(), site()
    closed.close()
    client = HttpClient(SystemClock(), lambda name: [closed.host, host.host])
    assert get(f"http://docs.test:{host.port}/", client).status == 200
    assert host.seen[0].headers["host"] == f"docs.test:{host.port}"
    client.close()


def test_which_addresses_are_public():
    """Judged as text: nothing is contacted."""
    private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.8 224.0.0.1"
    private += " 255.255.255.255 :: ::1 fe80::1 fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1"
    private += " 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1"
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.215.14", "2606:2800::1", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"]))


@pytest.fixture
def certificate(tmp_path):
    """A self-signed certificate for docs.test: the server's context, and a client's that trusts it."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=docs.test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("docs.test")]), False).sign(
        key, hashes.SHA256()
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    file = tmp_path / "docs.pem"
    file.write_bytes(signed.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    server.load_cert_chain(file)
    client.load_verify_locations(file)
    return server, client


def test_a_certificate_must_be_trusted_and_name_the_host(site, certificate):
    host = site(tls=certificate[0])
    trusting, wary = (HttpClient(SystemClock(), lambda name: [host.host], tls) for tls in (certificate[1], None))
    assert get(f"https://docs.test:{host.port}/good", trusting).status == 200
    for client, name in ((trusting, "other.test"), (wary, "docs.test")):
        response = get(f"https://{name}:{host.port}/bad", client)
        assert (response.failure, response.connected) == (("network_error", "bad_certificate"), False)
    assert host.paths == ["/good"]
    trusting.close()
