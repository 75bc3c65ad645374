"""A SOURCE: the public files of a log, in a folder or behind a URL. Nothing in it is trusted."""

import errno
import math
import os
import re
import stat
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from surveyor import __version__
from surveyor.clock import Clock, SystemClock
from surveyor.errors import ProofError, StoreError, UsageError
from surveyor.http import urls
from surveyor.http.advice import with_advice
from surveyor.http.messages import Request, Response
from surveyor.store.folder import store_folder
from surveyor.store.ports import Files

if TYPE_CHECKING:
    from surveyor.http.client import HttpClient

_MISSING = (403, 404)  # S3 answers 403 for a missing key to anyone who may not list the bucket
_PASSING = (408, 429, 500, 502, 503, 504)
_RETRY_PAUSES = (0.3, 1.5)
_TIMEOUT_SECONDS = 20
_SLOWEST_BYTES_A_SECOND = 500_000
_FRAMING_BYTES = 4096  # an error page, or gzip's own bytes, may be longer than a small tile
_PAGE_AT_TOP = re.compile(r"/(?:index\.html|manual|ledger/checkpoint)?$")


class Source(Protocol):
    name: str  # one spelling for each place: an absolute path, or a URL without its final slash
    remote: bool  # each `get` is a request, so it pays to make several at once, from threads

    def get(self, key: str, limit: int) -> bytes | None:
        """None if there is no such file. TooLarge if it is over `limit` bytes, StoreError if it cannot be had."""

    def close(self) -> None: ...


def open_source(text: str) -> Source:
    """For what a person typed: a public folder, a data folder, or the URL of a bucket or of a page at its top."""
    text = text.strip()
    if "://" in text:
        return HttpSource(text)
    path = Path(os.path.expanduser(text))  # noqa: PTH111  (Path raises for an unknown user)
    if not text or not path.is_dir():
        raise UsageError(f"{text[:200]!r} is neither a folder nor a URL that starts with https:// or http://")
    if not (path / "ledger").is_dir() and (inner := store_folder(path)).is_dir() and not inner.is_symlink():
        path = inner
    return PublicFolder(path)


class TooLarge(ProofError):
    def __init__(self, key: str, limit: int) -> None:
        super().__init__(f"{key} is larger than the {limit:,} bytes that it may be")


class PublicFolder:
    """The folder may have come in a stranger's archive, so pipes, devices and links that leave it are refused."""

    remote = False

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._inside: set[str] = set()
        self.name = str(self._root)

    def get(self, key: str, limit: int) -> bytes | None:
        path, folder = f"{self.name}/{key}", key.rpartition("/")[0]
        try:
            found = os.lstat(path)
            if not stat.S_ISREG(found.st_mode) or not self._holds(folder):
                raise ProofError(f"{key} is not a plain file inside {self.name}")
            if found.st_size > limit:
                raise TooLarge(key, limit)
            with open(path, "rb") as file:  # noqa: PTH123 - a Path costs as much as reading a text does
                # Its length is asked again, since a publisher may have replaced it meanwhile.
                return file.read(min(os.fstat(file.fileno()).st_size, limit))
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR):
                return None
            raise StoreError(f"{path}: {error.strerror}") from error

    def _holds(self, folder: str) -> bool:
        if folder not in self._inside and (self._root / folder).resolve().is_relative_to(self._root):
            self._inside.add(folder)
        return folder in self._inside

    def close(self) -> None:
        pass


class HttpSource:
    """Read without credentials. Each answer's size and time are bounded, and no redirect is followed."""

    remote = True

    def __init__(self, typed: str, clock: Clock | None = None) -> None:
        if (url := urls.typed(typed)) is None:
            raise UsageError(f"{typed[:200]!r} is not an http or https URL")
        self.name = _PAGE_AT_TOP.sub("", url.partition("?")[0])
        self._clock = clock or SystemClock()
        self._clients: dict[int, HttpClient] = {}  # one for each thread, since each keeps one connection

    def get(self, key: str, limit: int) -> bytes | None:
        response = self._request(key, limit)
        if response.status in _MISSING:
            return None
        if response.status not in (200, None):
            hint = ". Redirects are not followed: give the final URL" if response.header("location") else ""
            raise StoreError(f"{self.name}/{key} answered {response.status}{hint}")
        if len(response.body) > limit or _was_too_large(response):
            raise TooLarge(key, limit)
        if response.failure:
            words = with_advice(" ".join(response.failure).replace("_", " "), response.failure.reason)
            raise StoreError(f"{self.name}/{key} could not be read: {words}")
        return response.body

    def _request(self, key: str, limit: int) -> Response:
        request = Request(
            url=f"{self.name}/{key}",
            user_agent=f"qed-surveyor/{__version__}",
            timeout_seconds=_TIMEOUT_SECONDS + limit / _SLOWEST_BYTES_A_SECOND,
            max_bytes=limit + _FRAMING_BYTES,
            start_by=math.inf,
            private_ok=True,
            any_type=True,
        )
        pauses = iter(_RETRY_PAUSES)
        while True:
            response = self._client().get(request)
            assert response is not None  # only a request that misses its `start_by` has none
            passing = response.status in _PASSING or (response.failure and not _was_too_large(response))
            if not passing or (pause := next(pauses, None)) is None:
                return response
            self._clock.sleep(pause)

    def _client(self) -> "HttpClient":
        from surveyor.http.client import HttpClient  # httpx is slow to import, and a folder's reader does without it

        if (thread := threading.get_ident()) not in self._clients:
            self._clients[thread] = HttpClient(self._clock)
        return self._clients[thread]

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()


def _was_too_large(response: Response) -> bool:
    return response.failure is not None and response.failure.outcome == "too_large"


class OwnFiles:
    """Our own public store, as a Source."""

    name = "the public store"
    remote = False

    def __init__(self, files: Files) -> None:
        self._files = files

    def get(self, key: str, limit: int) -> bytes | None:
        data = self._files.get(key)
        if data and len(data) > limit:
            raise TooLarge(key, limit)
        return data

    def close(self) -> None:
        pass
