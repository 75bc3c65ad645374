"""Addresses that a program makes up, as in a calendar or a faceted list, and the budget that ends them (promise 7).

Addresses of one shape share a budget. A request that brings nothing new spends one of it, and a page with new text
gives some back. Once it is spent, only an address that a seed, a sitemap or a page with new text vouches for is read.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache

from surveyor.crawler.models import Discovery, Host, Page
from surveyor.http import editions, urls

BUDGET, REFILL, OVERDRAFT = 160, 2, 100
_FAVOURED = 4  # links of each shape, by a page with new text whose own address is made up
_SHAPES_KEPT = 32  # in a host's row

_NUMBER = re.compile(r"(?<![A-Za-z\d])(?:(?=[a-f]*\d)[\da-f]{7,}|(?=[A-Za-z]*\d)[A-Za-z\d]{16,}|\d+)(?![A-Za-z\d])")


class Suspicion(IntEnum):
    NONE = 0
    FAVOURED = 1  # one of a few links of a made-up page with new text. It may overdraw the budget
    NUMBERED = 2  # the budget holds for it if its address has a number or a query
    ANY = 3  # it was found through two pages in a row that said nothing new
    NESTED = 4  # it was found on a page whose relative links lead one folder deeper each time


@lru_cache(maxsize=4096)
def numbered_shapes(url: str, seed: str) -> tuple[str, ...]:
    """Empty for an address with neither a query nor a number below its seed's folder. The last is the narrowest."""
    path, mark, query = urls.parts(url).target.partition("?")
    names, fixed = path.rstrip("/").split("/"), urls.folder(urls.parts(seed).target).split("/")
    start = next((n for n, pair in enumerate(zip(names, fixed, strict=False)) if pair[0] != pair[1]), len(fixed))
    masked = [
        name if n < start or (n + 1 < len(names) and editions.is_version(name)) else _NUMBER.sub("#", name)
        for n, name in enumerate(names)
    ]
    if mark:
        parameters = "&".join(sorted({f"{pair.partition('=')[0]}=" for pair in query.split("&")}))
        return f"{'/'.join(masked) or '/'}?*", f"{'/'.join(masked[:-1])}/*?{_NUMBER.sub('#', parameters)}"
    if (first := next((n for n, name in enumerate(masked) if name != names[n]), None)) is None:
        return ()
    end = next((n for n in range(first, len(names)) if masked[n] == names[n]), len(names))
    return ("*/" * (first > 2) + "/".join(masked[first - 1 if first > 2 else 0 : end]) + "/*" * (end < len(names)),)


def shapes_of(page: Discovery) -> tuple[str, ...]:
    """Another version of a manual is no made-up series, although it may say nothing new."""
    if page.suspicion == Suspicion.NESTED:
        return ("/**",)
    if numbered := numbered_shapes(page.url, page.seed):
        return numbered
    path, section = urls.folder(urls.parts(page.url).target), urls.folder(urls.parts(page.seed).target)
    if any(map(editions.is_version, path.split("/"))):
        return ()
    section = section if path.startswith(section) else "/"
    return (section + "".join(path.removeprefix(section).partition("/")[:2]) + "*",)


def is_budgeted(page: Discovery) -> bool:
    return bool(page.suspicion and (page.suspicion != Suspicion.NUMBERED or numbered_shapes(page.url, page.seed)))


def spent_shape(host: Host, page: Discovery) -> str | None:
    """The shape whose budget keeps this page from being read, if one does."""
    shapes = shapes_of(page) if host.shapes and is_budgeted(page) else ()
    budget = BUDGET + OVERDRAFT * (page.suspicion == Suspicion.FAVOURED)
    return next((shape for shape in shapes if host.shapes.get(shape, 0) >= budget), None)


def is_slowed(host: Host, page: Page) -> bool:
    return page.ended_at is not None and not page.novel and spent_shape(host, page) is not None


def spent_shapes(host: Host) -> list[str]:
    return sorted(shape for shape, spent in host.shapes.items() if spent >= BUDGET)


def charge(host: Host, page: Discovery, *, novel: bool) -> None:
    _spend(host, shapes_of(page), -REFILL if novel else 1)


def credit(host: Host, index: Page | None, page: Page) -> None:
    """A terse index that has led to a page with new text was worth its request."""
    if index and index.novel is False and urls.parts(index.url).host == host.name:
        _spend(host, [shape for shape in shapes_of(index) if shape not in shapes_of(page)], -1)


def _spend(host: Host, shapes: Iterable[str], requests: int) -> None:
    for shape in shapes:
        if (spent := min(host.shapes.pop(shape, 0) + requests, BUDGET + OVERDRAFT)) > 0:
            host.shapes[shape] = spent
    while len(host.shapes) > _SHAPES_KEPT:
        del host.shapes[min(host.shapes, key=host.shapes.__getitem__)]
    # The host is reviewed when this changes, so it must not change with every request.
    host.strained = sorted(
        {*spent_shapes(host), *(each for each in host.strained if host.shapes.get(each, 0) > BUDGET / 2)}
    )


def suspicions(page: Page, links: list[str]) -> Iterator[Suspicion]:
    """For each of a page's links. Ones that were listed with no verdict on its text count as found on new text."""
    if page.novel is False:
        nested = _leads_deeper_again(page, links)
        level = Suspicion.NESTED if nested else Suspicion.ANY if page.suspicion else Suspicion.NUMBERED
        yield from (level for _ in links)
        return
    is_made_up, taken = is_budgeted(page) or (page.depth and numbered_shapes(page.url, page.seed)), Counter[str]()
    for link in links:
        shape = (shapes_of(Discovery(link, 0, page.seed, 0)) or ("",))[-1] if is_made_up else ""
        if shape and (numbered_shapes(link, page.seed) or shape in shapes_of(page)):
            taken[shape] += 1
            yield Suspicion.FAVOURED if taken[shape] <= _FAVOURED else Suspicion.ANY
        else:
            yield Suspicion.NONE


def _leads_deeper_again(page: Page, links: list[str]) -> bool:
    step = page.url.removeprefix(urls.folder(page.parent)) if page.parent else page.url
    return "/" in step and urls.folder(page.url) + step in links
