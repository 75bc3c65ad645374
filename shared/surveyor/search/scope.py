"""The part of a corpus that a query is limited to: a host, a path, a version, or several of these. Pure."""

import re
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from surveyor.http import editions, urls
from surveyor.search.words import tag

_TAGGED_SEGMENTS = 8
_USUAL_PORTS = ("80", "443")  # not tagged, since nearly every passage would have one
_WRITTEN_PORT = re.compile(r"(?:\w+://)?[^/?#]*:(\d+)(?:[/?#]|$)")
_PAGE_SUFFIX = re.compile(r"\.(?:x?html?|php|aspx?|md)$")


class Scope(NamedTuple):
    """What is empty limits nothing."""

    host: str = ""  # with the names under it
    port: str | None = None
    segments: tuple[str, ...] = ()  # of the path, from its root or from a version's folder
    version: str = ""

    def __str__(self) -> str:
        place = "/".join((f"{self.host}:{self.port}" if self.port else self.host, *self.segments))
        return " in ".join(filter(None, (place, self.version and f"version {self.version}")))

    def accepts_host(self, host: str) -> bool:
        return not self.host or f".{host}".endswith(f".{self.host}")

    def accepts(self, url: str) -> bool:
        return (
            self.accepts_host(urls.parts(url).host)
            and self.port in (None, _port(url))
            and (not self.segments or any(path[: len(self.segments)] == self.segments for path in _paths(url)))
            and (not self.version or _plain(self.version) in _series(url))
        )

    @property
    def tags(self) -> list[str]:
        """Every page that it accepts has all of these among its `scope_tags`."""
        path = "".join(f"/{segment}" for segment in self.segments[:_TAGGED_SEGMENTS])
        port = f":{self.port}" if self.port and self.port not in _USUAL_PORTS else ""
        version = self.version and f"@{_plain(self.version)}"
        return [tag(each) for each in (self.host and f"//{self.host}", port, path, version) if each]


def scope_tags(url: str) -> str:
    paths = [each for path in _paths(url) for each in accumulate([f"/{name}" for name in path[:_TAGGED_SEGMENTS]])]
    versions = [f"@{each}" for each in _series(url)]
    return " ".join([_origin_tags(url[: url.index("/", 8) + 1]), *map(tag, paths + versions)])


@lru_cache(maxsize=256)
def _origin_tags(root: str) -> str:
    host, port = urls.parts(root).host, _port(root)
    labels = [host] if host[-1].isdigit() else host.split(".")  # an address has no names above it
    hosts = [f"//{'.'.join(labels[start:])}" for start in range(len(labels))]
    return " ".join(map(tag, hosts if port in _USUAL_PORTS else [*hosts, f":{port}"]))


def place_named(written: str) -> Scope | None:
    """For `HOST[:PORT][/PATH]` or `/PATH`, as people type them. None if it is neither."""
    written = written.strip().rstrip("*")
    is_path = written.startswith("/") and not written.startswith("//")
    if not written.isprintable() or (url := urls.typed(f"localhost{written}" if is_path else written)) is None:
        return None
    port = _WRITTEN_PORT.match(written)
    return Scope("" if is_path else urls.parts(url).host, port and str(int(port[1])), _paths(url)[0])


def _port(url: str) -> str:
    return urls.parts(url).port[1:] or ("443" if url.startswith("https:") else "80")


def _paths(url: str) -> list[tuple[str, ...]]:
    """A URL's segments, then any that follow its version. `/guide`, `/guide/` and `/guide.html` have the same."""
    url = urls.identity(url)
    targets = [url[url.index("/", 8) :], *filter(None, [editions.edition(url).after])]
    return [tuple(filter(None, _PAGE_SUFFIX.sub("", target.partition("?")[0]).split("/"))) for target in targets]


def _plain(version: str) -> str:
    return re.sub(r"^v(?=\d)", "", version.lower())


def _series(url: str) -> list[str]:
    """A page of `v2.2` belongs to `2` and to `2.2`."""
    version = editions.edition(url).version
    return list(accumulate(_plain(version).split("."), "{}.{}".format)) if version else []
