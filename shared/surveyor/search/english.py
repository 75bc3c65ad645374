"""What search knows of English, as people use it to ask about software."""


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


QUESTION_WORDS = _words("how what what's when where which who why")
STOP_WORDS = QUESTION_WORDS | _words(
    "a about am an and any are as at be been but by can could did do does for from had has have i if in into is "
    "it its me my of on or our should so some than that the their them then there these they this those to too was we "
    "were will with would you your"
)

# Stop words that programming languages use too, and the nouns after which they are meant so.
KEYWORDS = _words("and as by do for from if in is of or then this when where with")
SYNTAX = _words("block clause expression keyword loop operator statement")

# Words that say more of how a person asks than of what they want.
FILLERS = _words(
    "again all already also another anything back being best between both different each every everything get getting "
    "just keep let like make many much need not now off one only other out own please possible really right same see "
    "several someone something still through up use used using very want way whether while whole within without work"
)

# Words that manuals and their readers use for one another.
_ALIKE = """
    delete remove drop erase | folder directory | create make generate | change modify alter edit update
    run execute invoke | stop kill terminate cancel abort | start launch begin | show display print view
    find search locate | get retrieve fetch obtain | check verify validate test | error failure exception
    argument parameter | option flag setting | configure config configuration | big large size | slow performance
    fast speed performance | concatenate join combine | allow permit enable | block deny forbid prevent
    disable deactivate | undo revert rollback | copy duplicate clone | save store persist | several multiple
    maximum max limit | minimum min | password credential | login authenticate | machine host computer
    repo repository | db database | env environment | auth authentication | app application | doc documentation
    int integer | dict dictionary | func function | dir directory | id identifier | shortcut alias | pause sleep wait
    convert cast parse | sort order | column field | row record | line row | empty blank | latest last recent
    install setup | build compile | send transmit | hide suppress | restore recover | define declare | add append
    iterate loop | image picture | reduce shrink decrease | increase raise | program command | compare diff
"""
SYNONYMS = [group.split() for line in _ALIKE.strip().splitlines() for group in line.split("|")]

# Words that mark an error message.
COMPLAINTS = _words(
    "already ambiguous can't cannot couldn't denied doesn't error expected failed invalid missing must no not refused "
    "unable undefined unexpected unknown unrecognized unsupported violates"
)

# What stands beside a name in the heading of its definition, and before it in an anchor.
KINDS = _words(
    "annotation attribute class command const constant directive enum exception func function interface keyword "
    "macro method module namespace object package primitive property protocol reference struct template trait type "
    "typedef union variable"
)
ANCHOR_KINDS = _words("associatedconstant associatedtype c method structfield t tymethod v variant")
