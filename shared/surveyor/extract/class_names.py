"""What an element's class names say that it is. Names are conventions of site generators, never of one site."""

import re
from enum import IntEnum, auto
from functools import lru_cache

_READ_CHARACTERS = 1000


class Kind(IntEnum):
    CONTROL = auto()  # never text: a heading's anchor, an icon
    LABEL = auto()  # line numbers, or a word beside code; but "copy" may also name prose
    POPUP = auto()  # shown when the pointer is over the word beside it
    TOOLTIP = auto()  # a pop-up, or else the word that opens one
    SWITCH = auto()  # may only say what a click does
    TABS = auto()  # a row of tab labels
    CHROME = auto()  # boilerplate, unless it turns out to hold the page's content
    MENU = auto()  # boilerplate if it is mostly links: a "sidebar" may also be an author's aside
    CONTENTS = auto()  # a table of contents: a menu, unless it stands in the text and lists other pages
    HEADER = auto()  # boilerplate above the title and outside the main landmark; elsewhere it heads a card or a section
    MARGIN = auto()  # boilerplate outside the main landmark
    HIDDEN = auto()
    PANEL = auto()  # a tab or a fold: content even while hidden
    ADMONITION = auto()
    CODE = auto()
    MATHS = auto()
    BADGE = auto()  # a label that a style sets apart from the word before it
    BLOCK = auto()  # an inline element that is styled as a block
    NOTES = auto()  # footnotes: content, though they may be an <aside> full of links
    TITLE = auto()  # a <div> that stands for the <h1>
    BODY = auto()  # may be all of the page's content
    SIGNATURE = auto()  # the declaration of a function, class or field
    DECLARATION = auto()  # the same, but it may only be quoted here: it defines a name if it has an anchor
    TABLE = auto()  # a table made of other elements, with ARIA roles
    GRID = auto()  # a CSS grid, which may be a table
    FLEX = auto()  # a box whose style keeps its children apart, even with no space between them


SIGNATURES = frozenset({Kind.SIGNATURE, Kind.DECLARATION})


def _whole(names: str) -> str:
    return rf"^(?:{'|'.join(names.split())})$"


def _words(names: str) -> str:
    """Anywhere in a name."""
    return rf"(?:^|-)(?:{'|'.join(names.split())})(?:-|$)"


def _ending(names: str) -> str:
    """A name's last words, apart from one that only means "box"."""
    box = "wrap|wrapper|container|section|area|bar|box|block|list|links?"
    return rf"(?:^|-)(?:{'|'.join(names.split())})(?:-(?:{box}))?$"


# Each is searched in each name, put in lower case with hyphens between its words. The first to match decides.
_RULES = [
    (Kind.MATHS, _whole("katex katex-display math arithmatex mwe-math-element math-?tex latex formula-(?:inl|dsp)")),
    (Kind.CONTROL, _whole("headerlink hash-link header-anchor doc-anchor copiable-anchor anchorjs-link hideme")),
    (Kind.CONTROL, _whole("mw-editsection mw-jump-link mw-cite-backlink footnote-backref reversefootnote")),
    (Kind.CONTROL, _whole("math-jax(?:-preview|-display|-svg|-chtml)? twoslash-popup-[a-z]+ ttc out-of-band")),
    (Kind.CONTROL, _whole("material-(?:icons|symbols)[a-z-]* viewcode-link srclink hide-when-js-enabled")),
    (
        Kind.POPUP,
        _ending("(?:tool-?tip|pop-?up|popover|hover|annot(?:ation)?|tip)-?(?:text|content|body|card|info|inner|type)"),
    ),
    (Kind.CONTROL, _ending("sr-only visually-?hidden screen-?reader(?:-text|-only)? show-for-sr")),
    (Kind.CONTROL, _ending("skip-(?:link|nav|to-[a-z]+) copy-pop-?up")),
    (Kind.LABEL, _whole("linenos? linenodiv lnt? gutter rouge-gutter blob-num hljs-ln-numbers")),
    (
        Kind.LABEL,
        _whole("lang language-(?:name|label) code-lang(?:uage)? copybtn copy clipboard (?:[a-z]+-)?source-toggle"),
    ),
    (Kind.LABEL, _ending("line-?(?:number|no) line-?numbers-(?:wrapper|rows) copy-(?:code-)?(?:button|btn)")),
    (Kind.TABS, _whole("tabbed-labels tab-?(?:labels?|list|bar|buttons?) nav-tabs")),
    (Kind.CODE, _whole("fragment cm-content code-mirror-code syntaxhighlighter js-file-line-container")),
    (Kind.CHROME, _words("breadcrumbs? prev-next back-to-top on-this-page toc-collapsible related-(?:posts|articles)")),
    (Kind.CHROME, _words("last-?(?:updated?|modified|mod|edited) git-revision-date md-source-file page-meta")),
    (Kind.CHROME, _words("edit-(?:this-)?page edit-(?:link|on-github|meta) (?:social|page|post)-shar(?:e|ing)")),
    (Kind.CHROME, _words("lang(?:uage)?-(?:select[a-z]*|switch[a-z]*|picker) interlanguage share-buttons")),
    (Kind.CHROME, _words("(?:cookies?|consent|gdpr)-?(?:banner|notice|consent|bar|popup|law) onetrust")),
    (Kind.CHROME, _words("version-(?:banner|warning|switcher|selector) doc-version-badge")),
    (Kind.CHROME, _ending("feedback newsletter announcement page-actions")),
    (Kind.CHROME, _ending("(?:site|page|docs?|global|main|article)-footer")),
    (Kind.CHROME, _whole("navheader navfooter navpath nav-panel sphinxsidebar printfooter catlinks mw-portlet")),
    (Kind.CHROME, _whole("nocontent modal advert advertisement ads? consent dropdown-menu")),
    (Kind.CHROME, _whole("md-content-button toplang bottomlang tocset navset(?:top|bottom)")),
    (Kind.ADMONITION, _whole("(?:[a-z]+-)?(?:admonition|callout) admonitionblock (?:markdown-)?alert custom-block")),
    (Kind.ADMONITION, _whole("note tip warning caution important danger hint notice seealso notecard starlight-aside")),
    (Kind.PANEL, _words("tab tabs tabbed tabpanel tabcontent pane panel collapse collapsible accordion")),
    (Kind.MENU, _ending("nav navbar navigation subnav sidenav topnav menu mainmenu submenu sidebar toolbar navbox")),
    (Kind.MENU, _ending("noprint localtoc pagination pager related")),
    (Kind.CONTENTS, _ending("toc shorttoc shortcontents table-of-contents")),
    (Kind.DECLARATION, _whole("(?:method|function|func|member)-(?:head(?:er|ing)|proto|decl)")),
    (Kind.HEADER, _ending("header masthead banner logo titlearea tagline")),
    (Kind.MARGIN, _ending("footer comments")),
    (Kind.MARGIN, _whole("copyright search(?:-?(?:box|form|bar))? search-results-container")),
    (Kind.NOTES, _whole("footnotes? footnote-list citation")),
    (Kind.TITLE, _whole("headertitle")),
    (Kind.HIDDEN, _whole("hidden d-none is-hidden")),
    (Kind.BADGE, _words("badge pill chip mlabel stab")),
    (Kind.BLOCK, _whole("block d-block sd-tab-label")),
    (Kind.SIGNATURE, _whole("sig sig-object (?:func|member|method|tsd|type)-signature column-definition")),
    (Kind.DECLARATION, _whole("src signature memname monospace")),
    (Kind.BODY, _whole("(?:(?:main|page|docs?|post|entry|article|body)-?)?content main document")),
    (Kind.SWITCH, _words("click advice toggler?")),
    (Kind.TOOLTIP, _ending("tool-?tip popover pop-?up")),
    (Kind.BODY, _whole("(?:markdown|article|docs)-body")),
    (Kind.GRID, _whole("grid d-grid (?:summary|details|grid)-table [a-z]+-column-summary")),
    (Kind.FLEX, _whole("(?:d-)?(?:inline-)?flex")),
]
_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _RULES]

# Names that describe a state or a style, such as `has-sidebar`, `md:hidden` or `pt-[--header]`, say nothing of purpose.
_NAME = re.compile(
    r"(?<![^\t\n\f\r ])"
    r"(?!(?:has|with|no|not|show(?!-for)|hide|language|lang|highlight)[-_](?!name|label|select|switch|picker))"
    r"[\w-]++(?![^\t\n\f\r ])",
    re.A,
)
_MODULE_HASH = re.compile(r"(?<=[a-z])(?:_(?=[a-z]*[A-Z0-9_-])[\w-]{4}|__(?=[a-z]*[A-Z0-9_-])[\w-]{5})(?![^ ])", re.A)
_WORD_GAP = re.compile(r"(?<=[a-z])(?=[A-Z])|[-_]+")
_MAY_NAME_CONTENT = re.compile("[Cc]ontent|[Mm]ain|[Dd]ocument|[Bb]ody")
_SHOWN_WHEN_WIDE = re.compile(r"\b(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table)", re.A)


@lru_cache(maxsize=4096)
def _first_rule(name: str) -> int:
    """Attributes differ far more than the names in them do."""
    return next((number for number, (_, pattern) in enumerate(_PATTERNS) if pattern.search(name)), len(_PATTERNS))


def _judge(classes: str) -> Kind | None:
    names = _WORD_GAP.sub("-", _MODULE_HASH.sub("", " ".join(_NAME.findall(classes)))).lower()
    first = min(map(_first_rule, names.split(" ")))
    kind = _PATTERNS[first][0] if first < len(_PATTERNS) else None
    if kind is Kind.HIDDEN and "dark:" in classes:
        return Kind.CONTROL  # the dark theme's copy of its neighbour
    return None if kind is Kind.HIDDEN and _SHOWN_WHEN_WIDE.search(classes) else kind


class _Kinds(dict[str | None, Kind | None]):
    """A bounded cache. A site repeats a few hundred class attributes, and a hit must cost no Python call."""

    def __missing__(self, classes: str | None) -> Kind | None:
        if classes and len(classes) > _READ_CHARACTERS:
            return self[classes[:_READ_CHARACTERS]]
        if len(self) >= 10_000:
            self.clear()
        kind = self[classes] = _judge(classes) if classes else None
        return kind


KIND_OF = _Kinds()


def names_content(name: str) -> bool:
    """Whether an id says that its box holds the page's content. Quicker than KIND_OF, since few ids are met twice."""
    return _MAY_NAME_CONTENT.search(name) is not None and KIND_OF[name] is Kind.BODY
