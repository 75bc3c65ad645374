"""Runs the recipe in worker processes, so that no page can exhaust the memory or the time of the program that read it.

Importing this module loads only the standard library. The parser is loaded in the workers.
"""

import atexit
import gc
import logging
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, cast

from surveyor.errors import SurveyorError
from surveyor.extract.result import Extraction, Reason

_MB = 1_000_000
_INTERPRETER_BYTES = 30 * _MB  # a worker before its first page
# Lambda adds its layers to sys.path at run time, so a worker is given its parent's.
_START = "import sys; sys.path[:] = sys.argv[1:]; from surveyor.extract.worker import serve; serve()"


def memory_needed(page_bytes: int) -> int:
    """The bytes of memory, interpreter included, in which one worker can read real pages of up to this size."""
    return _INTERPRETER_BYTES + 20 * _MB + 40 * page_bytes


def memory_limit(page_bytes: int) -> int:
    """The bytes that a worker may add for one page. It is enough for a page that is nothing but tags."""
    return 120 * _MB * (2 + page_bytes // 600_000)


def cpu_seconds_limit(page_bytes: int) -> float:
    """The CPU time that one page may take. Waiting for a busy machine, or in a frozen Lambda, does not count."""
    return 3 + 2 * page_bytes / _MB


class _Worker:
    """One process, which reads one page at a time and exits when its standard input is closed."""

    def __init__(self) -> None:
        self.pages_read = 0
        command = [sys.executable, "-c", _START, *map(str, sys.path)]
        try:
            # In a session of its own, the terminal's Ctrl-C does not reach it.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise SurveyorError(f"cannot start the process that extracts text: {error}") from error
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        if not self._replies.read(1):  # not a page's fault, so it must not be recorded as `too_complex`
            raise SurveyorError(f"the process that extracts text exited with status {self.stop()} as it started")

    def read(self, body: bytes, content_type: str | None, memory_bytes: int) -> Extraction | None:
        """None if the process died."""
        try:
            pickle.dump((body, content_type, memory_bytes, cpu_seconds_limit(len(body))), self._requests)
            self._requests.flush()
            reply: Extraction | str = pickle.load(self._replies)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):  # so that its own exit status is not taken for a kill
                self._process.wait(1)
            return None
        self.pages_read += 1
        if isinstance(reply, str):
            # A bug of ours on one page must not stop the survey at that page for ever.
            logging.getLogger(__name__).error("the text recipe failed on a page\n%s", reply)
            return Extraction.without_text(Reason.RECIPE_FAILED)
        return reply

    def stop(self) -> int:
        """Ends and reaps the process, and returns its exit status."""
        self._process.kill()
        with suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()
        return self._process.wait()


class Extractor:
    """A pool of long-lived workers, started on demand and at most one for each core. Threads may share it.

    `memory_bytes` is all that one worker may take, where the machine has less than `memory_limit` would allow.
    """

    def __init__(self, memory_bytes: int | None = None) -> None:
        self._spare_bytes = sys.maxsize if memory_bytes is None else max(memory_bytes - _INTERPRETER_BYTES, 0)
        self._cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._slots = threading.Semaphore(self._cores)
        self._closing = threading.Lock()
        self._idle: list[_Worker] = []

    def extract(self, body: bytes, content_type: str | None = None) -> Extraction:
        """Any bytes give a result. Raises SurveyorError only if no worker can be started."""
        memory_bytes = min(memory_limit(len(body)), self._spare_bytes)
        with self._slots:
            killed = 0
            while True:
                worker = self._take()
                try:
                    extraction = worker.read(body, content_type, memory_bytes)
                except BaseException:  # an interrupt: its reply would be taken for the next page's
                    worker.stop()
                    raise
                if extraction is not None:
                    self._idle.append(worker)
                    return extraction
                # A used worker may have been killed while idle, or left short of memory by earlier pages.
                status = worker.stop()
                if status == -signal.SIGKILL:  # from outside, which says nothing about the page
                    if (killed := killed + (not worker.pages_read)) == 2:
                        return Extraction.without_text(Reason.WORKER_KILLED)
                elif status == -signal.SIGPROF or not worker.pages_read:
                    return Extraction.without_text(Reason.TOO_COMPLEX)

    def _take(self) -> _Worker:
        try:
            return self._idle.pop()
        except IndexError:
            return _Worker()

    def close(self) -> None:
        """Waits for the pages in progress, then ends every worker. A later `extract` starts new ones."""
        with self._closing:
            for _ in range(self._cores):
                self._slots.acquire()
            while self._idle:
                self._idle.pop().stop()
            self._slots.release(self._cores)


_shared = Extractor()


def extract(body: bytes, content_type: str | None = None) -> Extraction:
    """Reads a page with this process's shared `Extractor`."""
    return _shared.extract(body, content_type)


def close() -> None:
    """Ends the shared workers, as happens at exit. Their CPU time then counts among this process's children."""
    _shared.close()


def _forget_parents_workers() -> None:
    global _shared
    _shared = Extractor()


atexit.register(close)
os.register_at_fork(after_in_child=_forget_parents_workers)


def serve() -> None:
    """A worker's main function. It answers requests until its input is closed, as it is when the parent ends."""
    from surveyor.extract.readers import read

    # A service manager signals every process. Dying of that would blame the page in progress.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()
    gc.set_threshold(100_000)  # a page makes many objects and almost no cycles
    at_start, limited_to = _address_space(), None
    requests, replies = os.fdopen(0, "rb"), os.fdopen(1, "wb")
    replies.write(b"\n")  # ready
    replies.flush()
    with suppress(EOFError, pickle.UnpicklingError, MemoryError):
        while True:
            body, content_type, memory_bytes, cpu_seconds = pickle.load(requests)
            if memory_bytes != limited_to:
                _limit_address_space(at_start + memory_bytes)
                limited_to = memory_bytes
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # its signal ends the process, even inside the parser
            replies.write(pickle.dumps(_reply(read, body, content_type)))
            replies.flush()
    os._exit(0)


def _reply(read: Callable[[bytes, str | None], Extraction], body: bytes, content_type: str | None) -> Extraction | str:
    """The extraction, or the traceback of a bug."""
    try:
        return read(body, content_type)
    except MemoryError:
        raise
    except Exception:
        return traceback.format_exc()


def _address_space() -> int:
    """The bytes that this process has mapped, or 0 on a system that does not say."""
    try:
        with open("/proc/self/statm", "rb") as usage:  # noqa: PTH123  # pathlib is slow to import
            return int(usage.read().split()[0]) * resource.getpagesize()
    except OSError:
        return 0


def _limit_address_space(limit_bytes: int) -> None:
    """If the system refuses, as macOS does, the time limit is the only guard."""
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (limit_bytes, resource.getrlimit(resource.RLIMIT_AS)[1]))
