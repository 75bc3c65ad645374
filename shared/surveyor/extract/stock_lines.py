"""Lines such as "Last updated…" and "Was this page helpful?", which are no part of what a page says."""

import re
from collections.abc import Sequence

from surveyor.extract.markdown import is_heading

_LONGEST_DATELINE = 60
_EDGE_BLOCKS = 6
_LONGEST_STOCK_LINE = 200
_MONTH = r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*+"
_WHEN = rf"(?:[0-9]{{4}}|[0-9][-/.][0-9]|{_MONTH}\.? [0-9]|[0-9] {_MONTH}| ago|yesterday|today)"
_FEEDBACK = re.compile("#+ Feedback(?:\0|$)")
_ASKS_FOR_FEEDBACK = (
    r"(?:#+ )?(?:was|is|did you find) this(?: page| article| section| content| doc)? (?:helpful|useful)\?.{0,20}$"
)
_STOCK_LINES = (
    r"(?:[^ ]++ · )?(?:(?:this )?(?:page|document|documentation|article) (?:was )?)?"
    r"last (?:updated?|modified|edited|reviewed|changed|built|generated)"
    rf"(?:(?: on| at)?[: ]*$|(?=.*{_WHEN}):?(?: on:?| at)? ?"
    rf"(?:by |[0-9]|(?:[a-z]+,? )?{_MONTH}|[a-z]+day|.{{0,20}} ago))",
    r"(?:最[后後近]更新|上次更新|最終更新|마지막 업데이트|최종 수정|Última actualización|Última atualização"
    r"|Dernière mise à jour|Zuletzt aktualisiert|Последнее обновление).{0,20}[0-9].{0,30}$",
    rf"(?:updated|modified)(?: on|:)? (?=.*{_WHEN})(?:(?:[-0-9/.:, ]|{_MONTH})++|.{{0,20}} ago)$",
    r"(?:generated|created|built|powered) (?:on [^.]{0,80})?(?:by|with|using) "
    r"(?:doxygen|sphinx|mkdocs|hugo|jekyll|docusaurus|gitbook|mintlify|texinfo|javadoc|pandoc)(?:[ .0-9]*$| [0-9])",
    _ASKS_FOR_FEEDBACK,
    r"(?:edit (?:this page|page|on git[a-z]+)(?: on git[a-z]+)?|copy (?:page|as markdown)|on this page|in this article"
    r"|table of contents|rate this page|back to top\W*|skip to (?:main )?content"
    r"|view page source|[0-9]+ min(?:ute)?s? read)$",
    r"(?:an?|[0-9]+) (?:second|minute|hour|day|week|month|year)s? ago$",
    r"(?:[ |·←→«»\[\]]*+(?:next|prev(?:ious)?|up|top|home|contents|index)\b){3,}[ →»\]]*$",
    r"(?:next|previous|up): .*(?:, (?:up|previous): |\[contents\])",
)
# Lines that say only when or from what the page was built. They differ at every build, or every hour.
_AGE = re.compile(
    r"(?:last )?(?:posted|published|edited|updated|modified|created|written|generated|built|synced|reviewed|checked)"
    r"(?: by [^.]{1,40}?)?:? (?:just now|yesterday|today|(?:about |over |almost |less than )?"
    r"(?:an?|a few|[0-9]+) ?[a-z]+ ago)(?: by [^.]{1,40}| · [^.]{1,30})?\.?",
    re.I | re.A,
)
_STAMP_PART = (
    rf"(?:{_MONTH}|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|on|at|in|from|git|commit|revision"
    r"|build|id|ms|seconds|utc|gmt|[ap]m|[a-z]{1,2}[sd]t|ces?t|[a-f]{7,40}|[-+#a-z_.]*+[0-9][-+\w.:/]*+)(?![a-z])"
)
_BUILD_STAMP = (
    r"(?:(?:(?:this )?(?:page|site|document|documentation) (?:was )?)?(?:auto(?:matically)?[- ]?)?"
    r"(?:generated|built|rendered)(?::| on| at| in| from)"
    r"|(?:build|deploy(?:ment)?)(?: (?:id|number|hash|date|time)|:| (?=#))|(?:request|trace) id:)"
    rf"(?=.*[0-9])[ :`]*+(?:{_STAMP_PART}[ ,.:;()`·|]*+)++"
)
_STOCK_LINE = re.compile("|".join([*_STOCK_LINES, f"{_AGE.pattern}$", f"{_BUILD_STAMP}$"]), re.I | re.A)
_COPYRIGHT = re.compile(r"(?:copyright )?(?:©|\(c\))|copyright [0-9]{4}", re.I | re.A)


def stock_lines(
    blocks: list[str], start: int, end: int, dates: Sequence[str] = (), *, has_footer: bool = False
) -> set[int]:
    """The indexes of those near the ends of this slice, and of any that tells the page's age."""
    edges = {*range(start, min(start + _EDGE_BLOCKS, end)), *range(max(end - _EDGE_BLOCKS, start), end)}
    stock = {at for at in edges if blocks[at][0] not in "`|>" and _is_stock_line(blocks[at], dates)}
    stock.update(
        [at for at, block in enumerate(blocks) if len(block) < 60 and " ago" in block and _AGE.fullmatch(block)]
    )
    stock.update(_feedback_form(blocks, start, end))
    last = max(edges - stock, default=start)
    if has_footer and last > start and _is_copyright(blocks[last]) and not is_heading(blocks[last - 1]):
        stock.add(last)
    return stock


def _is_stock_line(block: str, dates: Sequence[str]) -> bool:
    """Whether it is "Last updated…", "Was this page helpful?" or the like. In any language, a dateline that ages is."""
    if len(block) > _LONGEST_STOCK_LINE:
        return False
    if dates and len(block) <= _LONGEST_DATELINE and block[0] not in "#-" and any(date in block for date in dates):
        return True
    return _STOCK_LINE.match(block) is not None


def _feedback_form(blocks: list[str], start: int, end: int) -> range:
    """A closing section that only asks whether the page helped, and thanks the reader."""
    for at in range(max(start + 1, end - 4), end - 1):
        if (
            blocks[at][0] == "#"
            and _FEEDBACK.match(blocks[at])
            and re.match(_ASKS_FOR_FEEDBACK, blocks[at + 1], re.I | re.A)
        ):
            return range(at, end)
    return range(0)


def _is_copyright(block: str) -> bool:
    return len(block) <= _LONGEST_STOCK_LINE and _COPYRIGHT.match(block) is not None
