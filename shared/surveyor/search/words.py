"""What counts as a word, in a page and in a query alike, and the extra tokens that the index holds beside words.

SQLite's tokenizer splits and stems the text. A change to what this module gives it needs a new `index.INDEX_VERSION`.
"""

import re
import sqlite3
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import cache
from hashlib import blake2b
from zlib import crc32

TOKENIZER = "porter unicode61 remove_diacritics 2"

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: a word there is found as a phrase of single characters.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"

_UNSPACED_LEADS = (0xE0, 0xE1, *range(0xE3, 0xEE), 0xEF)  # their first bytes in UTF-8: a far quicker scan than `re`'s
_UNSPACED_RUN = re.compile(f"[{UNSPACED}][{UNSPACED}]*")
_PLUS_PLUS = re.compile(r"\+\+(?<=\b[CcGg]\+\+)")
_SHARP = re.compile(r"#(?<=\b[CcFf]#)(?!\w)")
_SIGNS = {"++": "plusplus", "#": "sharp"}
_ACCENTED = re.compile("[\u00e0-\u024f\u1e00-\u1eff]")
_VARIANTS = re.compile("[\ufb00-\ufb06\uff01-\uffee]+")  # ligatures, and full-width and half-width forms
_WORD = re.compile(r"[^\W_]+")
_ASCII_WORDS = bytes(ord(chr(code).lower()) if code < 128 and chr(code).isalnum() else 32 for code in range(256))
_SECTION_NUMBER = re.compile(
    r"(?:(?:Chapter|Part|Appendix|Section)\s)?(?:\d+|[A-Z]|[IVX]+)(?:\.\d+)*(?:-\d+)?\.?(?<=[.\d])\s"
)

# The tokenizer takes private-use characters for letters, so these prefixes keep our own tokens apart from the text's.
_IN_HEADING, _TAG = "\ue000", "\ue001"

_STEMS_KEPT = 50_000
_stems: dict[str, str] = {}


def spelt(text: str) -> str:
    """The text as the tokenizer should see it: `C++` is not `C`, and unspaced scripts are spaced."""
    if "++" in text:
        text = _PLUS_PLUS.sub(" plusplus ", text)
    if "#" in text:
        text = _SHARP.sub(" sharp ", text)
    if text.isascii():
        return text
    text = text.replace("ß", "ss").replace("\u1e9e", "ss")
    if not any(map(text.encode().__contains__, _UNSPACED_LEADS)):
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", spelt_alike(text))


def spelt_alike(text: str) -> str:
    """Full-width letters, half-width kana and ligatures as their ordinary forms."""
    return _VARIANTS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)


def folded(text: str) -> str:
    """In lower case and without Latin accents. Each character keeps its position."""
    if text.isascii():
        return text.lower()
    return _ACCENTED.sub(lambda letter: _unaccented(letter[0]), text.replace("İ", "i").lower())


@cache
def _unaccented(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0]


def words_of(text: str) -> list[str]:
    if text.isascii():  # the same result, four times as fast
        return spelt(text).encode().translate(_ASCII_WORDS).decode().split()
    return _WORD.findall(folded(spelt(unicodedata.normalize("NFC", text))))


def located_words(text: str) -> Iterator[tuple[str, int, int]]:
    """Each word with its start and end in the text."""
    pattern = f"[^\\W_{UNSPACED}]+|[^\\W_]|{_PLUS_PLUS.pattern}|{_SHARP.pattern}"
    for found in re.finditer(pattern, folded(text)):
        for word in [_SIGNS.get(found[0], found[0])] if found[0].isascii() else words_of(found[0]):
            yield word, *found.span()


def stems(words: Collection[str]) -> dict[str, str]:
    """Each word's token in the index. SQLite is asked, so that this can never disagree with it."""
    known = {word: stem for word in words if (stem := _stems.get(word))}
    if len(known) < len(words):
        if len(_stems) > _STEMS_KEPT:
            _stems.clear()
        known |= _stemmed([word for word in words if word not in known])
        _stems.update(known)
    return known


def _stemmed(listed: list[str]) -> dict[str, str]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE word USING fts5(text, content='', columnsize=0, tokenize='{TOKENIZER}')")
        db.execute("CREATE VIRTUAL TABLE token USING fts5vocab(word, instance)")
        db.executemany("INSERT INTO word (rowid, text) VALUES (?, ?)", enumerate(listed))
        found = {listed[row]: token for row, token in db.execute("SELECT doc, term FROM token WHERE offset = 0")}
    return {word: found.get(word, word) for word in listed}


def unnumbered(title: str) -> str:
    """`Enumerated Types` for `8.7. Enumerated Types`."""
    number = _SECTION_NUMBER.match(title)
    return title[number.end() :] if number else title


def in_heading(words: Sequence[str]) -> str:
    """The tokens under which these words are indexed a second time when they stand in a heading."""
    return _IN_HEADING + f" {_IN_HEADING}".join(words) if words else ""


def tag(value: str) -> str:
    """One token for any string. It ends in a digit, so that the stemmer leaves it alone.

    Two strings may share one, so whatever a tag finds is checked afterwards.
    """
    return f"{_TAG}{crc32(value.encode()):x}0"


def hashed(value: str) -> int:
    """For comparing strings that the index should not hold."""
    return int.from_bytes(blake2b(value.encode(), digest_size=7).digest())
