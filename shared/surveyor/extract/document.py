"""What the Markdown and OpenAPI recipes share: a text made of blocks, with its sections and metadata."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from surveyor.entries import canonical
from surveyor.extract import markdown
from surveyor.extract.page import stored_href
from surveyor.extract.sections import SectionRecord

_LONGEST_TITLE = 300
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_NOT_IN_A_SLUG = re.compile(r"[\0-\x1f!-,./:-@\[-^`{-\xbf\u2000-\u2bff\u3000-\u303f\ufe0f\U0001f000-\U0001faff]")


class Block(NamedTuple):
    text: str
    level: int = 0  # of a heading, or 0
    anchor: str | None = None  # a heading's, if it has one of its own


def decoded(body: bytes, content_type: str | None) -> str:
    """By the byte-order mark, the header, or else as UTF-8. A <meta> in the text is only an example."""
    return html_to_unicode(f"{content_type or ''}; charset=utf-8", body)[1]


def cleaned(text: str) -> str:
    """With LF line endings, and no control codes or halves of characters."""
    return _CONTROLS.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def prose(run: str) -> list[Block]:
    return list(map(Block, markdown.paragraphs(run)))


def one_line(run: str) -> str:
    return " ".join(markdown.mid_line(line) for text in markdown.paragraphs(run) for line in text.split("\n"))


def heading(level: int, run: str, anchor: str | None = None) -> list[Block]:
    """Nothing, if it has no words."""
    words = "\n".join(markdown.paragraphs(run))
    return [Block(markdown.heading("#" * level + " ", words), level, anchor)] if words else []


def joined(blocks: Iterable[Block]) -> str:
    return "\n\n".join([block.text for block in blocks])


def title_of(block: Block) -> str:
    return markdown.plain(block.text[block.level + 1 :])


def slug(title: str) -> str:
    """The anchor that GitHub, and most generators after it, give a heading."""
    return _NOT_IN_A_SLUG.sub("", title).lower().replace(" ", "-")


def sections(blocks: Sequence[Block]) -> list[SectionRecord]:
    """Each has an anchor that no other has, so that it can be asked for alone."""
    found: list[SectionRecord] = []
    start, repeats = 0, dict[str, int]()
    for block in blocks:
        if block.level:
            anchor = name = block.anchor or slug(title_of(block)) or "section"
            while anchor in repeats:
                repeats[name] += 1
                anchor = f"{name}-{repeats[name]}"
            repeats[anchor] = 0
            found.append({"anchor": anchor, "level": block.level, "start": start, "title": title_of(block)})
        start += len(block.text) + 2
    return found


def metadata(blocks: Sequence[Block], links: Iterable[tuple[str, str]], **declared: str | None) -> bytes:
    """A `metadata.Metadata` as canonical JSON. `links` are hrefs with their words, and `declared` are its fields."""
    outline = sections(blocks)
    kept = {(stored_href(href), markdown.squeeze(words)): None for href, words in links}
    record = {
        name: markdown.squeeze(cleaned(declared.get(name) or "")) or None for name in ("lang", "license", "title")
    }
    title = record["title"] or (outline[0]["title"] if outline else "")
    return canonical(
        {
            **record,
            "base": None,
            "canonical": None,
            "links": [{"href": href, "text": words} for href, words in kept if href],
            "sections": outline,
            "title": title[:_LONGEST_TITLE] or None,
        }
    )
