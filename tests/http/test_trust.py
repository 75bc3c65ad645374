"""Certificate authorities and proxies. Names under .example exist only for the proxy, which runs on loopback."""

import base64
import json
import math
import select
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import trustme

from surveyor.clock import SystemClock
from surveyor.errors import UsageError
from surveyor.http import trust
from surveyor.http.client import HttpClient
from surveyor.http.messages import Request
from tests.http.test_client import get
from tests.support.sites import Answer, Everywhere, page, redirect
from tests.support.surveys import command

PASSWORD = "s3cret/word"
CONTACT = ("--contact", "me@example.org")
# A machine behind a proxy often cannot resolve public names. Nor can a command that starts with this.
NO_DNS = """
import runpy, socket
real = socket.getaddrinfo
def loopback_only(host, *rest, **options):
    if host.endswith(".example"):
        raise socket.gaierror(socket.EAI_NONAME, "no such name")
    return real(host, *rest, **options)
socket.getaddrinfo = loopback_only
runpy.run_module("surveyor", run_name="__main__")
"""


class Relay(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self._relay(self.path.rpartition(":")[0], b"", b"HTTP/1.1 200 OK\r\n\r\n")

    def do_GET(self):
        url = urlsplit(self.path)
        lines = [f"{name}: {value}" for name, value in self.headers.items() if not name.startswith("Proxy-")]
        target = self.path.removeprefix(f"http://{url.netloc}")
        head = "\r\n".join([f"GET {target} HTTP/1.1", *lines, "Connection: close", "", ""])
        self._relay(url.hostname, head.encode(), b"")

    def _relay(self, name, to_site, to_client):
        self.server.asked.append(f"{self.command} {self.path}")
        if self.headers["Proxy-Authorization"] != f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}":
            return self.send_error(407)
        if name not in self.server.sites:
            return self.wfile.write(b"HTTP/1.1 403 No\r\nProxy-Status: x; error=http_request_denied\r\n\r\n")
        with socket.create_connection(self.server.sites[name]) as site:
            site.sendall(to_site)
            self.connection.sendall(to_client)
            other = {site: self.connection, self.connection: site}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        return None

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def proxy(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.asked, server.sites, server.handle_error = [], {}, lambda *_: None
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for name in ("HTTPS_PROXY", "http_proxy"):
            monkeypatch.setenv(name, f"http://me:{PASSWORD.replace('/', '%2F')}@{server.address}")
        yield server
        server.shutdown()


@pytest.fixture
def authority(tmp_path):
    """Its file, and a server's context for docs.example and 127.0.0.1."""
    made, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    made.issue_cert("docs.example", "127.0.0.1").configure_cert(context)
    made.cert_pem.write_to_path(tmp_path / "authority.pem")
    return str(tmp_path / "authority.pem"), context


@pytest.fixture
def docs(site, proxy, authority, monkeypatch):
    """https://docs.example/, through the proxy."""
    host = site({"/": page("/a")}, tls=authority[1])
    proxy.sites["docs.example"] = (host.host, host.port)
    monkeypatch.setenv("SSL_CERT_FILE", authority[0])
    return host


def resolving(clock=None, **names):
    def resolve(host):
        if (name := host.partition(".")[0]) not in names:
            raise socket.gaierror("no such name")
        return names[name]

    return HttpClient(clock or SystemClock(), resolve)


def public_get(url, **names):
    client = resolving(**names)
    response = get(url, client, private_ok=False)
    client.close()
    return response


def without_dns(*arguments):
    return subprocess.run([sys.executable, "-c", NO_DNS, *map(str, arguments)], capture_output=True, text=True)


def test_an_authority_in_the_systems_store_is_trusted(site, authority, monkeypatch):
    """A test cannot write to that store, so the call that loads it loads this authority too."""
    host, load = site(address="127.0.0.1", tls=authority[1]), ssl.SSLContext.set_default_verify_paths
    assert get(host.url()).failure.reason == "bad_certificate"
    with_ours = lambda context: (load(context), context.load_verify_locations(authority[0]))  # noqa: E731
    monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", with_ours)
    trust._openssl_context.cache_clear()
    assert get(host.url()).status == 200
    trust._openssl_context.cache_clear()


def test_on_macos_each_connection_has_a_context_of_its_own_that_adds_the_named_file(site, authority, monkeypatch):
    import truststore  # noqa: F401  (first, so that it keeps this system's backend)

    host = site(address="127.0.0.1", tls=authority[1])
    monkeypatch.setattr(sys, "platform", "darwin")
    assert trust.tls_context() is not trust.tls_context()
    assert get(host.url()).failure.reason == "bad_certificate"
    monkeypatch.setenv("SSL_CERT_FILE", authority[0])
    assert get(host.url()).status == 200


def test_a_crawl_that_met_an_unknown_authority_reads_the_site_once_it_is_named(site, authority, tmp_path, monkeypatch):
    host, data = site(address="127.0.0.1", tls=authority[1]), tmp_path / "data"
    refused = command("crawl", host.url(), "--cooldown", 0, "--data", data)
    assert (refused.returncode, host.paths) == (1, [])
    for said in (refused, command("status", "--data", data), command("read", host.url(), "--data", data)):
        assert "SSL_CERT_FILE" in said.stdout + said.stderr
    monkeypatch.setenv("SSL_CERT_FILE", authority[0])
    assert command("crawl", "--data", data).returncode == 0
    assert "/" in host.paths


def test_a_file_that_holds_no_certificate_is_named(site, authority, tmp_path, monkeypatch):
    host = site(address="127.0.0.1", tls=authority[1])
    (tmp_path / "words").write_text("no certificate")
    for name in ("words", "missing"):
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
        with pytest.raises(UsageError, match=f"SSL_CERT_FILE.*{name}"):
            get(host.url())


def test_one_tunnel_serves_several_requests_and_the_site_never_sees_the_password(docs, proxy):
    client = resolving()
    responses = [get(f"https://docs.example{path}", client, private_ok=False) for path in ("/", "/a%2fb|c")]
    client.close()
    assert [(response.status, response.connected) for response in responses] == [(200, True)] * 2
    assert (proxy.asked, docs.paths) == (["CONNECT docs.example:443"], ["/", "/a%2fb|c"])
    assert set(docs.seen[0].headers) == {"host", "user-agent", "accept", "accept-encoding"}


def test_plain_http_is_forwarded(site, proxy):
    host = site()
    proxy.sites["docs.example"] = (host.host, host.port)
    assert public_get("http://docs.example/a?b=%zz").status == 200
    assert (proxy.asked, host.paths) == (["GET http://docs.example/a?b=%zz"], ["/a?b=%zz"])


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_what_the_proxy_says_is_not_taken_for_the_sites_answer(docs, proxy, monkeypatch, site, scheme):
    def result():
        response = public_get(f"{scheme}://other.example/robots.txt")
        return response.status, response.failure.reason, response.connected

    assert result() == (None, "proxy_refused", False)
    monkeypatch.setenv(f"{scheme}_proxy", proxy.address)  # with no password
    assert result() == (None, "proxy_refused", False)
    (closed := site()).close()
    monkeypatch.setenv(f"{scheme}_proxy", closed.origin)
    assert result() == (None, "no_proxy_connection", False)


def test_a_certificate_is_checked_through_the_tunnel(docs, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    response = public_get("https://docs.example/")
    assert (response.failure.reason, response.connected, docs.paths) == ("bad_certificate", False, [])


@pytest.mark.parametrize("listed", ["docs.example", " other.example, .EXAMPLE", "*"])
def test_a_host_in_no_proxy_is_asked_directly(docs, proxy, monkeypatch, listed):
    monkeypatch.setenv("NO_PROXY", listed)
    client = resolving(docs=[docs.host])
    assert (get(f"https://docs.example:{docs.port}/", client).status, proxy.asked) == (200, [])
    client.close()


@pytest.mark.parametrize(
    ("listed", "exempt", "proxied"),
    [
        ("*.corp.example", "https://docs.corp.example/", "https://docs.notcorp.example/"),
        ("a.example b.example", "https://b.example/", "https://c.example/"),
        ("docs.example:443", "https://docs.example/", "http://docs.example/"),
        ("localhost,192.0.2.0/24", "http://192.0.2.7:8080/", "http://198.51.100.7/"),
        ("2001:db8::/48", "http://[2001:db8::1]/", "http://[2001:db8:1::1]/"),
    ],
)
def test_no_proxy_is_read_as_other_programs_read_it(proxy, monkeypatch, listed, exempt, proxied):
    monkeypatch.setenv("no_proxy", listed)
    assert trust.proxy_for(exempt) is None and trust.proxy_for(proxied)


def test_an_authority_with_no_key_usage_is_trusted_where_python_is_strict(site, tmp_path, monkeypatch):
    new = "openssl req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for rest in ("-keyout ca.key -out ca.pem -subj /CN=Company", f"-keyout key -out pem -subj /CN=Docs {leaf}"):
        subprocess.run(f"{new} {rest}".split(), cwd=tmp_path, check=True, capture_output=True)
    server, strict = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context(cafile=tmp_path / "ca.pem")
    server.load_cert_chain(tmp_path / "pem", tmp_path / "key")
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr("httpx.create_ssl_context", lambda: strict)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert get(site(address="127.0.0.1", tls=server).url()).status == 200


@pytest.mark.parametrize("name", ["docs.example", "wiki", "wiki.internal", "wiki.localhost."])
def test_the_proxy_is_not_asked_for_a_private_host(docs, proxy, name):
    response = public_get(f"https://{name}/", docs=[docs.host])
    assert (response.failure.outcome, proxy.asked) == ("private_address", [])


def test_a_redirect_of_robots_txt_cannot_reach_a_private_host_through_the_proxy(surveyor, docs, proxy, site, clock):
    inner = site()
    proxy.sites["inner.example"] = (inner.host, inner.port)
    docs.routes["/robots.txt"] = redirect("http://inner.example/robots.txt")
    client, identity = resolving(clock, inner=[inner.host]), {"name": "Test", "user_agent": "Test/1"}
    visits = surveyor.crawl("https://docs.example/", client=client, identity=identity)
    assert (visits.outcomes(), inner.paths) == ({"/": "private_address"}, [])


@pytest.mark.parametrize("form", ["socks5://me:s3cret@{}", "http://me:s3cret/word@{}", "http://me:1/s3cret@{}", ":"])
def test_a_proxy_that_cannot_be_used_is_an_error_that_keeps_the_password(proxy, monkeypatch, form):
    monkeypatch.setenv("HTTPS_PROXY", form.format(proxy.address))
    with pytest.raises(UsageError, match="HTTPS_PROXY must name an HTTP proxy") as caught:
        public_get("https://docs.example/")
    assert "s3cret" not in str(caught.value) and caught.value.__context__ is None


def test_a_post_takes_the_same_way(docs, proxy):
    docs.routes["/stamp"] = lambda asked: Answer(asked.rfile.read(int(asked.headers["Content-Length"])).upper())
    limits = {"timeout_seconds": 5, "max_bytes": 100, "start_by": math.inf, "any_type": True}
    with closing(resolving()) as client:
        response = client.post(Request(url="https://docs.example/stamp", user_agent="T", **limits), b"query", "a/b")
    assert (response.body, docs.seen[0].method, docs.seen[0].headers["content-type"]) == (b"QUERY", "POST", "a/b")
    assert proxy.asked == ["CONNECT docs.example:443"]


def test_every_command_goes_through_the_proxy_and_none_records_its_password(docs, proxy, site, tmp_path):
    data, outputs = tmp_path / "data", []

    def run(*arguments):
        before, done = len(proxy.asked), without_dns(*arguments)
        assert (done.returncode, len(proxy.asked) > before) == (0, True), done.stdout + done.stderr
        outputs.append(done.stdout + done.stderr)
        return done.stdout

    settings = {"seeds": ["https://docs.example/"], "private_hosts": ["docs.example"]}
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    (config := tmp_path / "own.toml").write_text("\n".join([*lines, "[limits]", "cooldown_seconds = 0"]))
    run("crawl", "--config", config, "--pages", 1, "--data", data, *CONTACT)
    assert "how blocks are made" in run("read", "https://docs.example/b", "--data", data)
    run("verify", "https://docs.example/", "--data", data)
    files = {f"/{path.relative_to(data / 'public')}": path for path in data.glob("public/**/*") if path.is_file()}
    bucket = site()
    bucket.routes = Everywhere(lambda at: Answer(files[at].read_bytes()) if at in files else Answer(status=404))
    proxy.sites["survey.example"] = (bucket.host, bucket.port)
    run("audit", "http://survey.example")
    run("mirror", "http://survey.example", "--data", data.with_name("reader"))
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"s3cret" in each for each in [*written, *map(str.encode, outputs)])
