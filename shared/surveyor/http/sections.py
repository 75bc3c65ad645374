"""Which part of a host a typed address stands for. No I/O."""

import re
from collections.abc import Sequence
from itertools import accumulate

from surveyor.http import editions, urls

_NEARLY_ALL = 0.9
_NAMED_FOR_MANUALS = ("/docs/", "/doc/", "/documentation/", "/manual/")  # however long the site's footer is
_FILE = re.compile(r"\.(?:[A-Za-z]{2,5}|markdown)$")  # `index.html` is a file, but `3.11` and `v2.x` are folders
_LISTINGS = re.compile(r"/(?:_modules|src-html|src|source)/")  # they lie beside their manual, and seldom link to it


def own_folder(url: str) -> str:
    """The folder that an address names, or else the one that it is in."""
    address = url.partition("?")[0]
    return urls.folder(address) if _FILE.search(address) or address.endswith("/") else f"{address}/"


def section_globs(seeds: Sequence[str]) -> list[str]:
    """Globs that keep each host to its seeds' own folders, unless one of those is its root."""
    folders = dict.fromkeys(map(own_folder, seeds))
    whole = {urls.parts(folder).host for folder in folders if urls.parts(folder).target == "/"}
    return [f"{folder}*" for folder in folders if urls.parts(folder).host not in whole]


def is_below(url: str, seed: str) -> bool:
    """Only a folder, or a folder's index, has pages below it."""
    seed, url = (re.sub(r"/index\.\w{2,5}$", "/", each.partition("?")[0]) for each in (seed, url))
    return not _FILE.search(seed) and url.startswith(own_folder(seed)) and url != own_folder(seed)


def manual_around(page: str, links: Sequence[str], relative: Sequence[str]) -> str:
    """The folder of the manual that a page belongs to. `relative` are those of its links that begin with `../`.

    A page with pages below it heads its own section. Otherwise it is the smallest folder that holds most of the page's
    links, within its version and language. That is judged in two steps, so that neither a site's header nor one long
    chapter decides: half of the links choose the top folder, and nearly all of those choose a folder within it.
    The folder also holds every relative link, since a generator writes those only within its own manual.
    """
    if editions.aside(page) == editions.Aside.SOURCE and (
        listing := _LISTINGS.search(page, len(urls.parts(page).origin))
    ):
        return page[: listing.start() + 1]
    if any(is_below(link, page) for link in links):
        return own_folder(page)
    folders = _folders_down_to(page)
    links = [link for link in links if link.startswith(folders[0]) and link != folders[0] and not urls.is_asset(link)]
    others = [link for link in links if not page.startswith(link)]  # a way home says nothing of a manual
    if not relative and len(others) < 2 and not any(link.startswith(top) for link in others for top in folders[1:2]):
        return own_folder(page)

    def held(folder: str, among: Sequence[str]) -> int:
        return sum(f"{link}/".startswith(folder) for link in among)

    inside = held(folders[1], links) if len(folders) > 1 else 0
    if inside * 2 <= len(links) and not (inside > 1 and folders[1].endswith(_NAMED_FOR_MANUALS)):
        return folders[0]
    own = held(folders[0], relative)
    fitting = [f for f in folders if held(f, links) >= _NEARLY_ALL * inside and held(f, relative) == own]
    return fitting[-1]


def manual_among(page: str, listed: Sequence[str]) -> str:
    """For a page with no links: the same, judged by the pages that a sitemap lists in its top folder."""
    top = _folders_down_to(page)[:2][-1]
    return manual_around(page, [url for url in listed if url.startswith(top) and url != page], [])


def unlinked_front(page: str, folder: str, links: Sequence[str]) -> bool:
    """Whether the page is a file of a manual whose front page it does not link to, as when scripts draw the menu."""
    fronts = {folder, f"{folder}index.html", f"{folder}index.htm"}
    return re.search(r"(?<!/index)\.html?$", page) is not None and fronts.isdisjoint(links)


def _folders_down_to(page: str) -> list[str]:
    """From the innermost folder that is a version or a language, or else from the root."""
    origin, _, _, target = urls.parts(page)
    names = urls.folder(target).split("/")[:-1]
    folders = list(accumulate((f"{name}/" for name in names), initial=origin))[1:]
    edition = editions.edition(page)
    marks = [n for n, name in enumerate(names) if editions.is_language(name)]
    marks += [
        n for n, folder in enumerate(folders) if edition.version and folder == f"{edition.before}{edition.version}/"
    ]
    return folders[max(marks, default=0) :]
