"""A page's metadata, as stored in `meta/<sha256>`. Importing this module does not load the HTML parser."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

# The recipe indents or quotes whatever is nested, so only a heading or a fence in the first column counts.
_HEADING_OR_FENCE = re.compile(r"\n(?:(#{1,6}) ([^\n]+)|(`{3,})[^`\n]*(?=\n))")


class Section(BaseModel):
    """A heading, or the definition of a name. It runs until the next section starts."""

    model_config = ConfigDict(frozen=True)

    title: str  # plain text, without Markdown marks
    level: int  # 1 to 6 for a heading; 7 for a defined name, and one more for each definition around it
    anchor: str | None  # the site's own fragment, without the `#`
    start: int  # of its first line in the text, in code points


class Link(BaseModel):
    model_config = ConfigDict(frozen=True)

    text: str
    href: str  # as the page wrote it, so it may be relative


class Metadata(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: str | None = None
    lang: str | None = None
    canonical: str | None = None  # as the page wrote it
    base: str | None = None  # of its `<base>` element
    license: str | None = None  # what the page itself declares: mostly a URL, as the page wrote it
    sections: list[Section] = []
    links: list[Link] = []


def load(text: str, stored: bytes | None) -> Metadata:
    """A text's metadata from its stored file. Raises ValueError if that is malformed.

    Texts of `qed-text/1` have no such file, so their title and sections are taken from their Markdown headings.
    """
    if stored is not None:
        return Metadata.model_validate_json(stored)
    sections = list(_markdown_headings(text))
    return Metadata(title=sections[0].title if sections else None, sections=sections)


def _markdown_headings(text: str) -> Iterator[Section]:
    text, position = "\n" + text, 0
    while found := _HEADING_OR_FENCE.search(text, position):
        hashes, title, fence = found.groups()
        position = found.end()
        if hashes:
            yield Section(title=title.replace("`", ""), level=len(hashes), anchor=None, start=found.start())
        elif (position := text.find(f"\n{fence}\n", position)) < 0:
            return
        else:
            position += len(fence) + 1


class Span(NamedTuple):
    """Where a section lies in its text, and under which headings."""

    section: Section
    end: int  # where the next section of any level starts, or the text ends
    outer_end: int  # the same, but past its own subsections
    path: tuple[str, ...]  # the titles of the sections around it, outermost first, then its own


def spans(sections: Sequence[Section], text_length: int) -> list[Span]:
    """One span for each section, in order. Text before the first section belongs to none."""
    starts = [*(section.start for section in sections), text_length]
    outer_ends = [text_length] * len(sections)
    paths: list[tuple[str, ...]] = []
    enclosing: list[int] = []
    for index, section in enumerate(sections):
        while enclosing and sections[enclosing[-1]].level >= section.level:
            outer_ends[enclosing.pop()] = section.start
        paths.append((*(paths[enclosing[-1]] if enclosing else ()), section.title))
        enclosing.append(index)
    return list(map(Span, sections, starts[1:], outer_ends, paths))
