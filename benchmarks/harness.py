"""What the benchmarks share: sites on loopback, and the cost of running a command."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import NamedTuple

Row = tuple[str, str, str]  # what, target, measured
Pages = Callable[[str], bytes | None]  # from a path to its HTML


class Site(NamedTuple):
    root: Path
    front: str = ""


_DOC = Path("/usr/share/doc")
# The front pages of real sites, by their Debian packages. A site is all that lies in its root.
MANUALS = {
    "python3.11-doc": Site(_DOC / "python3.11/html"),
    "postgresql-doc-15": Site(_DOC / "postgresql-doc-15/html"),
    "python-django-doc": Site(_DOC / "python-django-doc/html"),
    "sqlite3-doc": Site(_DOC / "sqlite3"),
    "git-doc": Site(_DOC / "git-doc"),
}
REFERENCES = {
    "libcppunit-doc": Site(_DOC / "libcppunit-doc/html"),
    "libcommons-lang3-java-doc": Site(_DOC / "libcommons-lang3-java/api"),
    "libghc-lens-doc": Site(_DOC / "libghc-lens-doc/html"),
    "libglib2.0-doc": Site(_DOC / "libglib2.0-doc/glib"),
    "erlang-doc": Site(_DOC / "erlang-doc", "doc/applications.html"),
    "asciidoctor-doc": Site(_DOC / "asciidoctor-doc/html"),
    "rust-doc": Site(_DOC / "rust-doc/html/std"),
}
OTHERS = {
    "maxima-doc": Site(_DOC / "maxima-doc/html", "maxima_toc.html"),
    "gap-doc": Site(Path("/usr/share/gap/doc/ref"), "chap0.html"),
    **{
        f"debian-reference-{code}": Site(Path("/usr/share/debian-reference"), f"index.{code}.html")
        for code in ("ja", "zh-cn", "de")
    },
    "apache2-doc": Site(_DOC / "apache2-doc/manual/en"),
}
DEBIAN_DOCS = (MANUALS["python3.11-doc"].root, MANUALS["postgresql-doc-15"].root)


# pip compiles what it installs, the peers included. A checkout that may not write bytecode would do so at every start.
compileall.compile_dir(Path(__file__).parents[1] / "shared", quiet=1)


def folder_pages(root: Path) -> Pages:
    def page(path: str) -> bytes | None:
        file = root / path.partition("?")[0].lstrip("/")
        found = (each for each in (file, file / "index.html", file.with_name(f"{file.name}.html")) if each.is_file())
        return next((each.read_bytes() for each in found if each.suffix == ".html"), None)

    return page


@contextmanager
def served(pages: Pages, address: str, *, etags: bool = False) -> Iterator[str]:
    """Gives the site's root URL."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            body = pages(self.path)
            etag = f'"{zlib.crc32(body):x}"' if etags and body else None
            if etag and self.headers["If-None-Match"] == etag:
                self.send_response(304)
                self.end_headers()
                return
            self.send_response(404 if body is None else 200)
            if etag:
                self.send_header("ETag", etag)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingTCPServer):
        daemon_threads = True

        def handle_error(self, request: object, client_address: object) -> None:
            """A crawler hangs up on a page that is too large."""

    with Server((address, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{address}:{server.server_address[1]}/"
        finally:
            server.shutdown()


class Cost(NamedTuple):
    cpu: float  # seconds, user and system
    wall: float
    megabytes: float  # peak resident memory
    output: str


# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss / 1024}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run(argv: Sequence[object]) -> Cost:
    """Raises if the command fails. Its memory of other logs is kept apart from the user's."""
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "stderr").open("w+") as errors:
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, f"{scratch}/usage", *map(str, argv)],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | {"XDG_STATE_HOME": scratch},
        )
        wall = time.perf_counter() - began
        if done.returncode:
            errors.seek(0)
            raise RuntimeError(f"{argv} exited with {done.returncode}:\n{errors.read()[-2000:]}")
        cpu, megabytes = map(float, Path(scratch, "usage").read_text().split())
    return Cost(cpu, wall, megabytes, done.stdout)


def surveyor(*arguments: object) -> Cost:
    return run([sys.executable, "-m", "surveyor", *arguments])


def crawl(data: Path, seeds: Iterable[str], *options: object, **limits: float) -> Cost:
    """`surveyor crawl` with no tick budget and, unless `limits` has one, no cooldown."""
    config = data.with_suffix(".toml")
    values = {"tick_seconds": 0, "cooldown_seconds": 0, **limits}
    lines = [f"seeds = {json.dumps(list(seeds))}", "[limits]", *(f"{key} = {value}" for key, value in values.items())]
    config.write_text("\n".join(lines))
    return surveyor("crawl", "--config", config, "--data", data, *options)


def show(rows: Iterable[Row]) -> None:
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
