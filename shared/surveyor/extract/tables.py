"""Tables and tabs: the two layouts in which a label stands apart from the content that it labels.

A table of data becomes pipe rows, and one used only for layout gives the blocks that it holds. Each tab's label is
moved to just before its own panel.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice, takewhile

from surveyor.extract.boilerplate import Region, is_hidden
from surveyor.extract.class_names import KIND_OF, SIGNATURES, Kind
from surveyor.extract.dom import (
    Attributes,
    Node,
    ancestors,
    element_before,
    has,
    is_blank,
    siblings,
    tag_id,
    tag_ids,
    with_role,
)
from surveyor.extract.markdown import (
    inline_code,
    is_fenced,
    is_heading,
    mid_line,
    paragraphs,
    plain,
    squeeze,
    starts_block,
)

_TH, _TABLE = map(tag_id, ["th", "table"])
_CODE = tag_ids("pre code")
_CELLS, _ROW_GROUPS = tag_ids("td th"), tag_ids("thead tbody tfoot")
_CELL_ROLES = ("cell", "gridcell", "columnheader", "rowheader")
_GRID_HEADER = re.compile(r"\b(?:head(?:er|ing)?|th|font-(?:semi)?bold|columnheader)\b", re.A)
_SPAN = re.compile(r"[\t\n +]*([0-9]{1,7})")
_STRUCTURE = re.compile(r"^[ >:-]*(?:```|\| --- )", re.M)
_NUMBERS = re.compile(r"(?:```\n)?[0-9\n ]+(?:```)?")
_LONGEST_PLAIN_CELL = 600
_SPACE_AT_BRACKET = re.compile(r" (?=[(),;];?(?: |$))|(?<=\() ")
_OPENS_CALL = re.compile(r"\w\($")
_CALL = re.compile(r"`[^`]+`\(")
_COMMENT_ENDS = frozenset({"*)", "*/", "-}"})
_COMMENT_MARKS = _COMMENT_ENDS | {"(*", "(**", "/*", "/**", "//", "{-"}


@dataclass(slots=True)
class Cell:
    node: Node
    attributes: Attributes
    blocks: list[str]


Row = list[Cell]
Render = Callable[[Node], list[str]]  # gives the blocks inside a cell
Write = Callable[[Node, int], list[str]]  # the same, given the cell's depth


def html_table(table: Node, region: Region, render: Write, declare: Write, depth: int) -> list[str]:
    """`declare` writes a cell that is named as a declaration."""
    rows, headed = _html_rows(table, region, render, declare, depth)
    if rows and not headed and (lines := _aligned_code(table, rows)) is not None:
        return lines
    in_admonition = table.parent is not None and KIND_OF[table.parent.attributes.get("class")] is Kind.ADMONITION
    if in_admonition and _is_icon_and_words(rows, headed):
        if len(rows) == 1:
            _name_icons(rows)  # the icon is all that says "Warning"
    elif not _is_layout(table, rows, headed):
        return _data_table(rows, headed)
    return [block for row in rows for block in _dissolve(row)]


def aria_table(table: Node, render: Render) -> list[str] | None:
    """A table whose rows and cells are known by their roles. None if they do not hold all of its text."""
    rows = [list(with_role(row, _CELL_ROLES)) for row in with_role(table, ("row",))]
    in_cells = "".join(cell.text_lexbor() for row in rows for cell in row)
    if "".join(in_cells.split()) != "".join(table.text_lexbor().split()):
        return None
    shown = [row for row in rows if row and not (row[0].parent and is_hidden(row[0].parent.attributes))]
    return _data_table([[_cell(cell, render) for cell in row] for row in shown], headed=True)


def grid_table(grid: Node, render: Render) -> list[str] | None:
    """A CSS grid is a table if it starts with column headings and its other children fill whole rows."""
    cells = [child for child in grid.iter() if child.is_element_node]
    width = len(list(takewhile(_is_grid_header, cells)))
    if width < 2 or len(cells) == width or len(cells) % width or squeeze(grid.text(deep=False)):
        return None
    rows = [cells[start : start + width] for start in range(0, len(cells), width)]
    return _data_table([[_cell(cell, render) for cell in row] for row in rows], headed=True)


def _is_grid_header(cell: Node) -> bool:
    return _GRID_HEADER.search(f"{cell.attrs.get('class')} {cell.attrs.get('role')}") is not None


def _cell(node: Node, render: Render) -> Cell:
    spans = {name: node.attrs[f"aria-{name}"] for name in ("colspan", "rowspan") if f"aria-{name}" in node.attrs}
    return Cell(node, spans, render(node))


def _html_rows(table: Node, region: Region, render: Write, declare: Write, depth: int) -> tuple[list[Row], bool]:
    """The rows, and whether any cell is a <th>."""
    rows: list[Row] = []
    headed = False
    for row in [row for group in table.iter() if group.tag_id in _ROW_GROUPS for row in group.iter()]:
        if (attributes := row.attributes) and is_hidden(attributes) and region.judge(row, attributes) is Kind.CONTROL:
            continue
        cells: Row = []
        for cell in row.iter():
            if (tag := cell.tag_id) in _CELLS:
                attributes = cell.attributes
                # Under headings, a class such as "menu" or "lang" names a column of data.
                headed = headed or tag == _TH
                if headed or not attributes or not region.is_telling(attributes):
                    blocks = render(cell, depth)
                elif (kind := region.judge(cell, attributes)) is Kind.DECLARATION:
                    blocks = declare(cell, depth)
                else:
                    blocks = [] if kind is Kind.CONTROL else render(cell, depth)
                cells.append(Cell(cell, attributes, blocks))
        if cells:
            rows.append(cells)
    return rows, headed


def _aligned_code(table: Node, rows: list[Row]) -> list[str] | None:
    """The lines of a table that only lines up the parts of a declaration, or None. Its brackets fill whole cells."""
    lead = rows[1] if len(rows) > 1 and len(rows[0]) == 1 and len(rows[1]) > 3 else rows[0]  # after `template<class T>`
    first = [plain(cell.blocks[0]) for cell in lead if cell.blocks]
    opens = ("(" in first[1:4] and not first[0].isdigit()) or (bool(first) and _OPENS_CALL.search(first[0]))
    closes = opens and any(")" in block for cell in rows[-1] for block in cell.blocks)
    if closes or KIND_OF[table.attributes.get("class")] in SIGNATURES:
        cells = [cell.blocks for row in rows for cell in row if cell.blocks]
        code = " ".join([plain(blocks[0]) for blocks in cells])
        if code and "\n" not in code and code.count("(") == code.count(")") and max(map(len, cells)) == 1:
            return [inline_code(_SPACE_AT_BRACKET.sub("", code))]
    is_call = len(rows) == 1 and first and rows[0][0].blocks and _CALL.match(rows[0][0].blocks[0])
    if not is_call and not _continues_code(table, rows):
        return None
    lines = ([block for cell in row for block in cell.blocks if plain(block) not in _COMMENT_MARKS] for row in rows)
    return [block for line in lines for block in (line if any(map(starts_block, line)) else [" ".join(line)]) if block]


def _continues_code(table: Node, rows: list[Row]) -> bool:
    """Whether its rows are the fields or cases of the type that is declared just above it, or end in comments."""
    before = element_before(table)
    if before is not None and before.tag_id in _CODE and before.text_lexbor().rstrip().endswith(("{", "=", "[", "(")):
        return True
    ends = (row[-1].blocks for row in rows if len(row) > 3)
    return any(len(blocks) == 1 and plain(blocks[0]) in _COMMENT_ENDS for blocks in ends)


def _is_icon_and_words(rows: list[Row], headed: bool) -> bool:
    if len(rows) == 1 and len(rows[0]) == 2 and not headed:
        return True
    return len(rows) <= 2 and any(not cell.blocks for row in rows for cell in row)


def _is_layout(table: Node, rows: list[Row], headed: bool) -> bool:
    if table.attributes.get("role") in ("presentation", "none"):
        return True
    if len(rows) > 1 or headed or not rows:
        return False
    return sum(bool(cell.blocks) for cell in rows[0]) < 2 or any(map(_wraps_table, rows[0]))


def _wraps_table(cell: Cell) -> bool:
    return any(child.tag_id == _TABLE for child in cell.node.iter())


def _data_table(rows: list[Row], headed: bool) -> list[str]:
    """Pipe rows, broken by the blocks of any row that one line would spoil."""
    widest = max(map(len, rows), default=0)
    if widest < 2:
        return [block for row in rows for block in _dissolve(row)]
    if headed or len(rows) > 1:
        _name_icons(rows)
    blocks: list[str] = []
    lines = zip(rows, _lines(rows, widest, headed), strict=True)
    for fits, group in groupby(lines, key=lambda pair: pair[1] is not None):
        if fits:
            blocks += _pipe_table([line for _, line in group if line and any(line)])
        else:
            blocks += [block for row, _ in group for block in _dissolve(row)]
    return blocks


def _name_icons(rows: list[Row]) -> None:
    """Gives a cell that holds only an icon, such as a tick, the icon's name."""
    for cell in [cell for row in rows for cell in row if not cell.blocks and next(cell.node.iter(), None)]:
        icon = cell.node.css_first("img[alt],svg[aria-label],[role=img][aria-label],i[title],span[title],svg > title")
        if icon is not None:
            names = (icon.attrs.get(name) for name in ("alt", "aria-label", "title"))
            cell.blocks.extend(paragraphs(next(filter(None, names), icon.text_lexbor())))


def _dissolve(row: Row) -> list[str]:
    cells = [cell.blocks for cell in row]
    if len(cells) == 2 and any(map(is_fenced, cells[1])) and _NUMBERS.fullmatch("\n".join(cells[0])):
        return cells[1]  # line numbers beside their code
    return [block for blocks in cells for block in blocks]


def _line(blocks: list[str], headed: bool) -> str | None:
    """A cell on one line, or None if that would spoil it."""
    if len(blocks) == 1 and "\n" not in (text := blocks[0]) and text[0] != "#":
        return (mid_line(text) if "\\" in text else text).replace("|", "\\|")
    pieces = []
    for block in blocks:
        if headed and is_fenced(block) and block.count("\n") == 2:
            block = inline_code(squeeze(block.split("\n")[1]))
        elif headed and is_heading(block):
            block = block.lstrip("#")[1:]
        elif is_heading(block) or _STRUCTURE.search(block) or (not headed and block.count("\n- ") >= 3):
            return None
        pieces += [mid_line(line.lstrip(" ")) for line in block.split("\n") if line]
    text = " ".join(pieces)
    return None if not headed and len(text) > _LONGEST_PLAIN_CELL else text.replace("|", "\\|")


def _lines(rows: list[Row], widest: int, headed: bool) -> Iterator[list[str] | None]:
    """Each row's cells in their columns, with an empty one wherever a span covers. None for a row that won't fit."""
    covered_until: dict[int, int] = {}
    for number, row in enumerate(rows):
        line: list[str] = []
        fits = True
        for cell in row:
            attributes, blocks = cell.attributes, cell.blocks
            while covered_until and covered_until.get(len(line), 0) > number:
                line.append("")
            text = _line(blocks, headed) if blocks else ""
            fits = fits and text is not None
            line.append(text or "")
            if "colspan" in attributes or "rowspan" in attributes:
                columns = min(_span(attributes.get("colspan")), widest)
                until = number + _span(attributes.get("rowspan"))
                covered_until.update(dict.fromkeys(range(len(line) - 1, len(line) - 1 + columns), until))
                line += [""] * (columns - 1)
        yield line if fits else None


def _span(value: str | None) -> int:
    found = _SPAN.match(value or "")
    return max(int(found[1]), 1) if found else 1


def _pipe_table(lines: list[list[str]]) -> list[str]:
    if not lines:
        return []
    width = max(map(len, lines))
    lines.insert(1, ["---"] * width)
    return ["\n".join([f"| {' | '.join(line)} |" + "  |" * (width - len(line)) for line in lines])]


def tab_labels(box: Node) -> list[Node]:
    """The tabs of a tab list: those with that role, or else its labels, buttons or items."""
    tabs = list(with_role(box, ("tab",))) or box.css("label,button") or box.css("li") or box.css("a")
    return [tab for tab in tabs if tab.mem_id != box.mem_id and not is_blank(tab)]


def is_row_of_tabs(box: Node) -> bool:
    """Whether a box that is named for tabs holds only their labels."""
    tags = [child.tag for child in islice(box.iter(), 100) if child.is_element_node and child.tag != "input"]
    return len(tags) > 1 and set(tags) <= {"label", "button"}


def label_panels(tab_list: Node, tabs: list[Node]) -> bool:
    """Copies each tab's label to just before its panel, further on in the tree. False if the panels are not found."""
    panels = _panels_after(tab_list, len(tabs))
    pairs = [
        (tab, panel)
        for panel in panels
        for tab in tabs
        if (panel.id and tab.attrs.get("aria-controls") == panel.id)
        or (tab.id and panel.attrs.get("aria-labelledby") == tab.id)
    ]
    if not pairs and len(panels) == len(tabs):
        pairs = list(zip(tabs, panels, strict=True))
    elif not pairs and len(panels) == 1:  # the others are drawn by a script when they are chosen
        pairs = [(tab, panels[0]) for tab in tabs if tab.attrs.get("aria-selected") == "true"]
    # Several tabs for one panel only filter it.
    pairs.sort(key=lambda pair: pair[0].attrs.get("aria-selected") != "true")
    for tab, panel in {panel.mem_id: (tab, panel) for tab, panel in reversed(pairs)}.values():
        panel.attrs["role"] = "tabpanel"  # so that it is read even while hidden
        if not is_blank(panel):
            panel.insert_before(tab.text_lexbor())
    return bool(pairs)


def _panels_after(tab_list: Node, count: int) -> list[Node]:
    """The panels follow the list or a box around it. They have their role, or else are as many as the tabs."""
    for box in (tab_list, *islice(ancestors(tab_list), 3)):
        following = [other for other in islice(siblings(box, before=False), count + 3) if other.tag != "input"]
        panels: list[Node] = []
        for other in following:
            found = [other] if other.attrs.get("role") == "tabpanel" else list(with_role(other, ("tabpanel",)))
            if len(panels) >= count or (not found and (panels or has(other, "p,pre"))):
                break
            panels += found
        if panels:
            return panels
        if following and any(has(other, "p,pre,table,li") for other in following):
            inside = [child for child in following[0].iter() if child.is_element_node]
            candidates = following if len(following) == count else inside
            return candidates if len(candidates) == count and all(p.tag != "p" for p in candidates) else []
    return []
