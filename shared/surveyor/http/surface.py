"""The surface: which addresses a survey may read."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from surveyor.http import urls
from surveyor.http.robots import comparable, matches

_GLOB = re.compile(r"(?:[A-Za-z*]+://)?(\[[^/\]]*\]|[^/:]*)(:[\d*]+)?(/.*)?")


@dataclass(frozen=True)
class Glob:
    """`*` is any run of characters. A final `/` takes in all below it, as it does in robots.txt.

    The scheme is ignored, and so is the port unless the glob has one.
    """

    written: str
    host: list[str]
    whole: list[str]
    has_port: bool

    @classmethod
    def parse(cls, written: str) -> "Glob":
        anywhere = written.startswith("*") and "/" not in written  # such as `*.html` or `*?print=*`
        found = _GLOB.fullmatch(f"*/{written}" if anywhere else written)
        if not found or not written or re.search(r"\s", written):
            raise ValueError(f"{written!r} is not a URL glob such as 'https://docs.example.org/guide/*'")
        host, port, path = found[1].lower() or "*", found[2] or "", found[3] or "/*"
        path += "*" if path.endswith("/") else ""
        if "*" not in host:
            host = host_name(host)
        port = "" if port in (":80", ":443", ":*") else port
        pieces = [comparable(piece) for piece in f"{host}{port}{path}".split("*")]
        return cls(written, host.split("*"), pieces, bool(port))

    def fits(self, parts: urls.Parts) -> bool:
        text = comparable(f"{parts.host}{parts.port if self.has_port else ''}{parts.target}")
        return matches(self.host, parts.host) and matches(self.whole, text)


def host_name(written: str) -> str:
    """A host as URLs spell it: lower case, and punycode. Raises ValueError for anything more than a host."""
    bare_ipv6 = written.count(":") > 1 and "[" not in written and "/" not in written
    url = urls.typed(f"[{written}]" if bare_ipv6 else written)
    if url is None or "*" in url or urls.parts(url).port or urls.parts(url).target != "/":
        raise ValueError(f"{written!r} is not a host name such as 'docs.example.org' (a port or path goes in a seed)")
    return urls.parts(url).host


class Objection(NamedTuple):
    setting: str  # "hosts", "include" or "exclude"
    detail: str


class Surface:
    def __init__(self, seeds: Sequence[str], hosts: Sequence[str], include: Sequence[str], exclude: Sequence[str]):
        self._seeds = frozenset(seeds)
        self._ports = {(part.host, part.port) for part in map(urls.parts, seeds)}
        self._include = [Glob.parse(glob) for glob in include]
        self._exclude = [Glob.parse(glob) for glob in exclude]
        self.hosts = frozenset(hosts) | {host for host, _ in self._ports}
        self._include_by_host = globs_by_host(self._include, self.hosts)

    def has_origin(self, parts: urls.Parts) -> bool:
        return parts.host in self.hosts and (not parts.port or (parts.host, parts.port) in self._ports)

    def objection(self, url: str) -> Objection | None:
        """Why a normalised URL is off the surface, or None when it is on it. A seed needs no `include` glob."""
        parts = urls.parts(url)
        if parts.host not in self.hosts:
            return Objection("hosts", f"{parts.host} is not among the seeds or hosts")
        if not self.has_origin(parts):
            return Objection("hosts", f"no seed names port {parts.port[1:]} of {parts.host}")
        for glob in self._exclude:
            if glob.fits(parts):
                return Objection("exclude", f"it matches the exclude glob {glob.written}")
        limited_to = self._include_by_host[parts.host]
        if limited_to and url not in self._seeds and not any(glob.fits(parts) for glob in limited_to):
            listed = ", ".join(glob.written for glob in limited_to)
            return Objection("include", f"it matches none of the host's include globs ({listed})")
        return None

    def __contains__(self, url: str) -> bool:
        return self.objection(url) is None

    def mistakes(self) -> Iterator[str]:
        """Globs that match no host and were surely meant to, each with the glob that was most likely meant."""
        for key, globs in (("include", self._include), ("exclude", self._exclude)):
            for glob in globs:
                hosts = self.hosts.intersection(glob.host) or self.hosts
                if not any(matches(glob.host, host) for host in hosts) and (meant := self._meant(key, glob)):
                    host = "*".join(glob.host)
                    yield f"{key}: the glob {glob.written!r} is for a host named {host}. Did you mean {meant!r}?"

    def _meant(self, key: str, glob: Glob) -> str | None:
        """None for a glob that may be left over from a host that was dropped."""
        host, written = "*".join(glob.host), glob.written
        candidates = [name for name in self.hosts if key == "exclude" or not self._include_by_host[name]]
        none_matches = key == "include" and not any(self._include_by_host.values())
        is_path = "://" not in written and ("." not in host or "/" not in written)
        cutoff = 0 if none_matches and not is_path else 0.8
        if near := difflib.get_close_matches(host, candidates, n=1, cutoff=cutoff):
            return re.sub(re.escape(host), near[0], written, count=1, flags=re.IGNORECASE)
        return f"*/{written}" if is_path else None


def globs_by_host(globs: Iterable[Glob], hosts: Iterable[str]) -> dict[str, list[Glob]]:
    found: dict[str, list[Glob]] = {host: [] for host in hosts}
    for glob in globs:
        for host in glob.host if len(glob.host) == 1 else found:
            if host in found and matches(glob.host, host):
                found[host].append(glob)
    return found
