"""What a path says about the version, language and kind of a page. It guides what is read first, and what is shown.

These are guesses, so none of them decides what is recorded. Each function takes a normalised URL, or a folder's name.
"""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from surveyor.http import urls

_RELEASE = re.compile(
    r"v?((?:\d{1,3}|20\d\d)(?:\.(?:\d{1,4}|x)){1,3})([-_.]?(?:a|b|rc|alpha|beta|dev|pre)[-.]?\d*)?"
    r"|v(\d{1,3})((?:alpha|beta)\d*)?",
    re.IGNORECASE,
)
CURRENT_NAMES = ("stable", "latest", "current")  # the most trusted comes first
_UNRELEASED_NAMES = ("dev", "devel", "next", "nightly", "master", "main", "unstable", "beta", "canary")
_NAMED_RELEASE = re.compile(r"([A-Za-z][\w.-]*?[-@])(v?\d{1,3}(?:\.(?:\d{1,4}|x)){1,3})")  # `stdlib-4.2`
_MAY_BE_VERSION = re.compile(rf"/(?:[^/\d]*\d[^/]*|{'|'.join(CURRENT_NAMES + _UNRELEASED_NAMES)})/", re.IGNORECASE)
_ROOTS_OF_MANUALS = ("", "doc", "docs", "documentation", "manual")
_ABOUT_A_RELEASE = re.compile(r"releas|change|news|whats|migrat|upgrad|blog|announce", re.IGNORECASE)

# Those into which manuals are translated. The whole of ISO 639 would take in folders such as `io`, `os` and `ts`.
_LANGUAGE = re.compile(
    r"(?:ar|bg|bn|ca|cn|cs|da|de|el|en|es|et|fa|fi|fr|he|hi|hr|hu|id|it|ja|jp|ko|kr|lt|lv|nb|nl|no|pl|pt|ro|ru|sk|sl"
    r"|sr|sv|th|tr|tw|uk|ur|vi|zh)(?:[-_](?:han[st]|latn|cyrl))?(?:[-_](?:[a-z]{2}|419))?",
    re.IGNORECASE,
)


class Aside(StrEnum):
    """A kind of page that mentions much and explains little."""

    INDEX = "index"
    SOURCE = "source"
    RELEASE_NOTES = "release_notes"


# The names that documentation generators give such pages. Each is matched against a path without its `.html`.
_ASIDES = {
    Aside.SOURCE: re.compile(
        r"/(?:_modules|_sources|src-html)/|_source$"
        r"|/(?:src|source)/(?:.*\.(?:rs|py|[ch](?:pp)?|cc|go|java|[jt]s|rb|hs)|[A-Z]\w*(?:[.-][A-Z]\w*)+)$"
    ),
    Aside.INDEX: re.compile(
        r"/(?:class-use|index-files|tags|categories)/|-members$|/(?:"
        r"(?:gen|book|the|(?:\w+-)?mod|doc-|api-|keyword_|permuted)index(?:-[^/]*)?|index-all|ix\d\d|chapind"
        r"|(?:[\w-]+-)?(?:concept|function|variable)-index|all(?:classes|packages)[\w-]*"
        r"|(?:functions|globals|namespacemembers)(?:_(?:func|vars|type|enum|eval|defs|rela|0x\w\w|[^/]))+"
        r"|(?:package|overview)-(?:tree|use)|deprecated-list|constant-values|serialized-form"
        r"|contents|table[-_]of[-_]contents|site-?map)$",
        re.IGNORECASE,
    ),
    Aside.RELEASE_NOTES: re.compile(
        r"/(?:release[-_]?(?:notes?|log|history)|relnotes|change[-_]?logs?|whats[-_]?new)(?:[/_.-]|$)"
        r"|/(?:releases|changes|news)(?:/index|(?:/v?\d[^/]*)*)$|/release[-_]v?\d[^/]*$",
        re.IGNORECASE,
    ),
}


class Edition(NamedTuple):
    """A URL, cut at the version of the manual that it names."""

    before: str
    version: str  # empty if it names none
    after: str

    @property
    def page(self) -> str:
        """The same for every version of one page, and for its address without a version."""
        return self.before + self.after

    @property
    def folder(self) -> str:
        """Where this version of the manual begins, if it names one."""
        return f"{self.before}{self.version}/"

    @property
    def is_certain(self) -> bool:
        """Not for no version, a bare number, a name such as `dev`, or a last folder, as in `/lessons/1.2/`."""
        if self.version.lower() in CURRENT_NAMES:
            return True
        return _RELEASE.fullmatch(self.version) is not None and self.after not in ("", "index.html")


def is_version(folder: str) -> bool:
    return folder.lower() in CURRENT_NAMES + _UNRELEASED_NAMES or _RELEASE.fullmatch(folder) is not None


def is_language(folder: str) -> bool:
    return _LANGUAGE.fullmatch(folder) is not None


@lru_cache(maxsize=1024)
def edition(url: str) -> Edition:
    """The first folder that is a version counts. So does a bare number where a manual begins, as in `/docs/15/`."""
    start = url.index("/", 8) + 1
    if not _MAY_BE_VERSION.search(url, start - 1):  # only quicker
        return Edition(url, "", "")
    names = url[start - 1 :].partition("?")[0].split("/")
    for place, name in enumerate(names[1:-1], 1):
        parent, end = names[place - 1], start + len(name)
        is_last = place == len(names) - 2 and names[-1] in ("", "index.html")
        if is_last and _ABOUT_A_RELEASE.search(f"{parent}/{name}"):  # `/releases/4.2/` is a page about a version
            break
        is_number = name.isdecimal() and len(name) <= 2 and name[0] != "0"
        if is_version(name) or (is_number and (parent.lower() in _ROOTS_OF_MANUALS or is_language(parent))):
            return Edition(url[:start], name, url[end + 1 :])
        if not is_last and (named := _NAMED_RELEASE.fullmatch(name)):
            return Edition(url[:start] + named[1], named[2], url[end:])
        start = end + 1
    return Edition(url, "", "")


def version_order(version: str) -> tuple[int, tuple[float, ...]]:
    """A sort key that puts the preferred version first.

    That is `stable`, `latest` or `current`, then no version at all, then releases from the highest down, then
    pre-releases, and last the names of unreleased work. `3` and `3.x` stand for the highest release of their series.
    """
    version = version.lower()
    if version in CURRENT_NAMES:
        return 0, (CURRENT_NAMES.index(version),)
    if not version:
        return 1, ()
    if version in _UNRELEASED_NAMES:
        return 4, (_UNRELEASED_NAMES.index(version),)
    release = _RELEASE.fullmatch(version)
    numbers, early = (release[1] or release[3], release[2] or release[4]) if release else (version, None)
    descending = [-float(number) for number in numbers.split(".") if number.isdecimal()]
    return 3 if early else 2, (*descending, float("-inf"))


def preference(url: str) -> tuple[int, tuple[float, ...]]:
    """A sort key for the versions of one page: the one to show or to keep comes first.

    An audit applies it to exports made earlier, so a change to its answers needs a new export format.
    """
    return version_order(edition(url).version)


def aside(url: str) -> Aside | None:
    """What the page seems to be, if it is not the documentation itself."""
    path = re.sub(r"(?:\.x?html?|\.md|/)$", "", urls.parts(url).target.partition("?")[0])
    return next((kind for kind, pattern in _ASIDES.items() if pattern.search(path)), None)
