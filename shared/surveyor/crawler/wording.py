"""What each host has said lately, so that a page with new text can be told from one of a made-up series.

A host's wording is a set of bits, one for each pair of words in a sample of each new text. The sample is of the lowest
hashes, so two texts that share their wording share their samples. Once half the bits are set they begin afresh, and so
the last few hundred new pages are remembered.
"""

from collections.abc import Iterable
from itertools import pairwise
from zlib import crc32

from surveyor.crawler.models import SeenText
from surveyor.http import urls
from surveyor.store.ports import Table
from surveyor.store.records import read

_NOT_LETTERS = bytes(byte if chr(byte).isalpha() or chr(byte).isdigit() or byte > 127 else 32 for byte in range(256))
_LINES, _LINE_BYTES = 40, 400  # of a text that are looked at
_PAIRS_TESTED, _PAIRS_NEEDED, _PAIRS_KEPT, _SEEN_BITS = 24, 4, 96, 2**16
_STORED_ONE_IN = 16  # pages with new text. The row is large, and little is lost with the others
_HOSTS_KEPT = 1000


class Wording:
    """One fetcher's view. It reads a host's row once."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._seen: dict[str, bytes] = {}

    def after(self, url: str, text: bytes) -> SeenText | None:
        """The host's wording with this page's text added, or None if that says nothing new."""
        if (host := urls.parts(url).host) not in self._seen:
            self.keep(read(self._table, SeenText, SeenText(host).key) or SeenText(host))
        bits = with_text(self._seen[host], text)
        return None if bits is None else SeenText(host, bits.hex())

    def keep(self, seen: SeenText) -> None:
        if len(self._seen) >= _HOSTS_KEPT:
            self._seen.clear()
        self._seen[seen.host] = bytes.fromhex(seen.bits)


def is_stored_with(url: str) -> bool:
    return crc32(url.encode()) % _STORED_ONE_IN == 0


def word_pairs(lines: Iterable[bytes]) -> set[int]:
    """A hash of each word with the one before it in its line. Numbers and ids are not words."""
    pairs: set[int] = set()
    for line in lines:
        words = [word for word in line.translate(_NOT_LETTERS).split() if word.isalpha() or not word.isascii()]
        pairs.update(map(crc32, map(b" ".join, pairwise([b"", *words]))))
    return pairs


def with_text(seen: bytes, text: bytes) -> bytes | None:
    without_numbers = text.translate(None, b"0123456789").split(b"\n")
    lines = dict(zip(map(crc32, without_numbers), text.split(b"\n"), strict=True))
    pairs = sorted(word_pairs(lines[key][:_LINE_BYTES] for key in sorted(lines)[:_LINES]))
    places = [divmod(pair % _SEEN_BITS, 8) for pair in pairs[:_PAIRS_KEPT]]
    bits = bytearray(seen or _SEEN_BITS // 8)
    if sum(not bits[byte] >> bit & 1 for byte, bit in places[:_PAIRS_TESTED]) < _PAIRS_NEEDED:
        return None
    if int.from_bytes(bits).bit_count() >= _SEEN_BITS / 2:
        bits = bytearray(_SEEN_BITS // 8)
    for byte, bit in places:
        bits[byte] |= 1 << bit
    return bytes(bits)
