"""Receipts: one reading's entry, text and metadata, with the proof that the entry is in the signed log.

A receipt is a C2SP tlog-proof file. Its `extra` line holds the JSON object `{"v": 1, "entry", "text", "meta"}`, whose
three strings are the exact UTF-8 bytes of the entry and of the two files. `meta` is null if the reading has none.
With a time stamp, `v` is 2, the proof leads to the stamped checkpoint, and `stamp` is the base64 of the reply.
"""

import codecs
import json
from dataclasses import dataclass

from surveyor.clock import rfc3339
from surveyor.entries import canonical, digest
from surveyor.errors import ProofError, SurveyorError, UsageError
from surveyor.extract.metadata import Metadata
from surveyor.ledger.history import Content
from surveyor.ledger.reader import MAX_TEXT_BYTES, Log
from surveyor.ledger.schema import parse
from surveyor.ledger.stamps import Stamp
from surveyor.ledger.versions import reading_of
from surveyor.tlog.checkpoint import Verifier, b64, unb64
from surveyor.tlog.proof import Proof
from surveyor.tlog.tiles import WIDTH
from surveyor.tlog.tree import Tree

MAX_RECEIPT_BYTES = 4 * MAX_TEXT_BYTES
_FIELDS = {1: {"v", "entry", "text", "meta"}, 2: {"v", "entry", "text", "meta", "stamp"}}


@dataclass(frozen=True)
class Receipt:
    """What a receipt proves: the holder of `key` signed that this URL gave this text at this time."""

    url: str
    read_at: str
    text: str
    metadata: Metadata
    sha256: str
    meta_sha256: str | None
    recipe: str | None
    ledger_index: int
    ledger_size: int
    key: str
    has_stamp: bool
    stamped_at: str | None  # only once the stamp has been checked: the authority saw the checkpoint at this time


class Unstamped(SurveyorError):
    """A sound receipt has no stamp to check."""


def issue(log: Log, index: int, content: Content, stamp: Stamp | None = None) -> bytes:
    entry = log.bundle(index // WIDTH)[index % WIDTH]
    meta = None if content.meta is None else content.meta.decode(errors="replace")
    extra = {"v": 1, "entry": entry.decode(), "text": content.text, "meta": meta}
    size, root, note = stamp.checkpoint if stamp else log.checkpoint
    if stamp:
        extra |= {"v": 2, "stamp": b64(stamp.reply)}
    return Proof.of(Tree(log.source, size, root) if stamp else log.tree, note, index, canonical(extra)).encode()


def check(data: bytes, key: Verifier, timestamp_root: bytes | None = None) -> Receipt:
    """Needs no network and no store. Raises ProofError. Line ends that an editor or a mail changed do no harm."""
    if len(data) > MAX_RECEIPT_BYTES:
        raise UsageError(f"a receipt may be at most {MAX_RECEIPT_BYTES:,} bytes long")
    # 1. Unpack it. Nothing in `extra` is trusted yet.
    proof = Proof.decode(data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").strip() + b"\n")
    entry, text, meta, stamp = _unpack(proof.extra)
    # 2. The key signed the checkpoint, and the entry's bytes hash up to its root.
    checkpoint = proof.verify(key, entry)
    # 3. The entry is a reading with a text.
    reading = reading_of(proof.index, parse(proof.index, entry))
    if reading is None or (sha256 := reading.version.sha256) is None:
        raise ProofError("its entry is in the log, but records no text")
    # 4. The text and the metadata are those that the entry names.
    if digest(text) != sha256:
        raise ProofError("its text is not the one that its entry names")
    if (None if meta is None else digest(meta)) != reading.version.meta_sha256:
        raise ProofError("its metadata is not the one that its entry names")
    # 5. An authority under that root stamped the checkpoint.
    stamped_at = None if timestamp_root is None else _stamped_at(stamp, checkpoint.note, timestamp_root)
    content = Content(text.decode(), meta)
    return Receipt(
        url=reading.url,
        read_at=reading.read_at,
        text=content.text,
        metadata=content.metadata,
        sha256=sha256,
        meta_sha256=reading.version.meta_sha256,
        recipe=reading.version.recipe,
        ledger_index=proof.index,
        ledger_size=checkpoint.size,
        key=str(key),
        has_stamp=stamp is not None,
        stamped_at=stamped_at,
    )


def _stamped_at(stamp: bytes | None, note: bytes, root: bytes) -> str:
    from surveyor.ledger import rfc3161  # slow to import

    roots = rfc3161.load_roots(root)
    if stamp is None:
        raise Unstamped("this receipt carries no time stamp, so its time is only the operator's word")
    return rfc3339(rfc3161.verify(stamp, note, roots))


def _unpack(extra: bytes) -> tuple[bytes, bytes, bytes | None, bytes | None]:
    try:
        found = json.loads(extra)
        if found.keys() == _FIELDS[found["v"]]:
            meta, stamp = found["meta"], unb64(found["stamp"]) if "stamp" in found else None
            return found["entry"].encode(), found["text"].encode(), None if meta is None else meta.encode(), stamp
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise ProofError("its `extra` line does not hold an entry and a text in a form that this version can read")
