"""How much time and memory the functions need under given limits. The build and the fetcher both use it.

The build imports this module with few packages installed: see layers/check.py.
"""

import math

from surveyor.extract import worker
from surveyor.settings import Limits

MEGABYTE = 2**20  # as Lambda counts MemorySize
WHOLE_CORE_MEGABYTES = 1769  # a function with less memory gets that share of a core

_INFLATION = 10  # a page may inflate to this many times max_bytes
_HANDLER_BYTES = 85_000_000  # the handler's own process, with its libraries and caches
_PAGE_COPIES = 4  # that the handler may hold at once: in chunks, joined, on its way to the worker, and as text
_OVERHEAD_SECONDS = 22  # for taking the lease, and for the writes after a request and their retries
_SLACK_SECONDS = 30  # a fetcher starts a request only while the whole of its time is left, so it needs some to spare
_VISIBILITY_FACTOR = 6  # AWS's advice for a queue that feeds a function
_CPU_A_HOST, _CPU_A_PAGE = 0.002, 0.0005  # in seconds: over twice what benchmarks/planning.py measures
_USUAL_PLANNING_SECONDS = 15  # the planner gets the share of a core with which it takes about this long
_LEAST_PLANNER_MEGABYTES, _LEAST_FETCHER_MEGABYTES, _LEAST_PUBLISHER_MEGABYTES = 256, 384, 512
_LEAST_FETCHER_SECONDS = 180


def _largest_page(limits: Limits) -> int:
    return _INFLATION * limits.max_bytes


def _handler_bytes(limits: Limits) -> int:
    return _HANDLER_BYTES + _PAGE_COPIES * _largest_page(limits)


def fetcher_megabytes(limits: Limits) -> int:
    """The least MemorySize in which a fetcher can read real pages of the largest size allowed."""
    return math.ceil((_handler_bytes(limits) + worker.memory_needed(_largest_page(limits))) / MEGABYTE)


def worker_bytes(limits: Limits, megabytes: int) -> int:
    """The parser's memory cap in a fetcher of this size: all that the handler does not need."""
    return megabytes * MEGABYTE - _handler_bytes(limits)


def request_seconds(limits: Limits, megabytes: int) -> float:
    """The longest that a fetcher of this size can take to request, parse and record one page."""
    parsing = worker.cpu_seconds_limit(_largest_page(limits)) * max(WHOLE_CORE_MEGABYTES / megabytes, 1)
    return limits.timeout_seconds + parsing + _OVERHEAD_SECONDS


def planner_cpu_seconds(limits: Limits, hosts: int) -> float:
    """It reads every host's row and rules, looks into the queues of those that may have a page, and sends the jobs."""
    pages = limits.pages_per_tick
    if limits.cooldown_seconds:  # it plans no more than the cooldown lets through, however large the budget
        pages = min(pages, hosts * math.ceil(limits.tick_seconds / limits.cooldown_seconds))
    return hosts * _CPU_A_HOST + pages * _CPU_A_PAGE


def sizes(limits: Limits, hosts: int) -> dict[str, int]:
    """The values of the mapping `Sizes` in template.yaml."""
    fetcher = max(fetcher_megabytes(limits), _LEAST_FETCHER_MEGABYTES)
    seconds = max(math.ceil(request_seconds(limits, fetcher)) + _SLACK_SECONDS, _LEAST_FETCHER_SECONDS)
    core_share = min(planner_cpu_seconds(limits, hosts) / _USUAL_PLANNING_SECONDS, 1)
    planner = max(math.ceil(core_share * WHOLE_CORE_MEGABYTES), _LEAST_PLANNER_MEGABYTES)
    return {
        "PlannerMegabytes": planner,
        "PublisherMegabytes": max(planner, _LEAST_PUBLISHER_MEGABYTES),
        "FetcherMegabytes": fetcher,
        "FetcherSeconds": seconds,
        "VisibilitySeconds": _VISIBILITY_FACTOR * seconds,
    }
