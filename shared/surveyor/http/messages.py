"""A request, its response, and the port through which the survey reaches the web."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from surveyor.entries import Outcome
from surveyor.http.directives import Headers, is_challenge
from surveyor.http.formats import Format, declared_format, format_of, named_format

REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
TEMPORARY_STATUSES = frozenset({302, 303, 307})
MAX_REDIRECTS = 5
MAX_INFLATION = 10  # a page may inflate to this many times `max_bytes`


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    url: str
    user_agent: str
    timeout_seconds: float
    max_bytes: int  # as the server sends them
    inflation: int = 1  # the body may inflate to this many times `max_bytes`
    start_by: float  # it is not sent after this time, since the lease would no longer cover it
    private_ok: bool = False
    any_type: bool = False  # otherwise only a body in HTML or one of the `formats` is read
    formats: Collection[Format] = (Format.HTML,)
    target: str | None = None  # the path and query to send, if they are not the URL's own
    etag: str | None = None
    last_modified: str | None = None

    @property
    def accept(self) -> str:
        """Markdown is named only for a file of it, since some servers would give it in place of a page's HTML."""
        if self.any_type:
            return "text/plain, */*;q=0.1"
        if (named := named_format(self.url)) in self.formats:
            return "text/markdown, */*;q=0.1" if named == Format.MARKDOWN else "application/json, */*;q=0.1"
        only_html = all(each == Format.HTML for each in self.formats)
        return "text/html, application/xhtml+xml" + ("" if only_html else ", */*;q=0.1")

    def format_of(self, response: "Response") -> Format | None:
        """None unless it is one that is read. HTML always is, since it may refuse us or point to another format."""
        found = format_of(self.url, response.header("content-type"))
        return found if found == Format.HTML or found in self.formats else None


class Failure(NamedTuple):
    outcome: Outcome
    reason: str


@dataclass(slots=True, kw_only=True)
class Response:
    """With a `failure`, the body is empty, though the status and headers may have come."""

    began: float
    ended: float = 0.0
    connected: bool = True
    status: int | None = None
    headers: Headers = field(default_factory=dict)
    body: bytes = b""
    size: int | None = None  # bytes taken in, after decompression
    failure: Failure | None = None

    def header(self, name: str) -> str | None:
        return self.headers[name][-1] if name in self.headers else None

    @property
    def elapsed_ms(self) -> int:
        return int((self.ended - self.began) * 1000)

    @property
    def is_html(self) -> bool:
        return declared_format(self.header("content-type")) == Format.HTML


def is_passing(response: Response) -> bool:
    """Whether the server could not answer just now, so that the response says nothing of the file asked for."""
    status = response.status or 0
    cut_short = response.failure is not None and response.failure.outcome != Outcome.TOO_LARGE and status < 300
    return cut_short or status == 429 or status >= 500 or is_challenge(response.headers)


class Web(Protocol):
    def get(self, request: Request) -> Response | None:
        """One GET, never retried or redirected. None if it was too late to send. No server can make it raise."""
