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

# Words that mark an error message.
COMPLAINTS = _words(
    "already ambiguous can't cannot couldn't denied doesn't error expected failed invalid missing must no not refused "
    "unable undefined unexpected unknown unrecognized unsupported violates"
)
