"""The publisher's side of the survey: entries that wait for the ledger, and files that wait to be deleted."""

from collections.abc import Callable, Iterable
from functools import partial

from surveyor.crawler.models import OUTBOX, UNHELD, OutboxEntry, Text, file_key, text_row
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.store.ports import Key, Table
from surveyor.store.records import decode, read

_RELEASED_AT_ONCE = 50
_ERASED_AT_ONCE = 100


def waiting(table: Table, limit: int) -> list[OutboxEntry]:
    """The oldest entries, in an order fit for the ledger. They stay here until they are retired."""
    rows = [decode(OutboxEntry, body) for _, body in table.query(OUTBOX, limit=limit)]
    present = {row.sort for row in rows}
    # A query is no snapshot: it can see a withdrawal and yet have passed the visit committed just before it.
    unseen = table.get_many(Key(OUTBOX, row.after) for row in rows if row.after and row.after not in present)
    return rows[: next((n for n, row in enumerate(rows) if Key(OUTBOX, row.after) in unseen), None)]


def release_texts(survey: Survey, sorts: Iterable[str], may_delete: Callable[[], bool]) -> bool:
    """Call once these entries are in a signed checkpoint, as often as needed. A text that loses its last holder goes.

    `may_delete` must be true for one publisher at a time. False, with the rest left for later, as soon as it is not.
    """
    for key, body in sorted(survey.table.get_many(Key(OUTBOX, sort) for sort in sorts).items()):
        left = bool(decode(OutboxEntry, body).released)
        while left:
            if not may_delete():
                return False
            unheld, left = survey.atomically(partial(_release, key))
            for text in unheld:
                _erase(survey, text.key)
    return True


def retire(survey: Survey, sorts: Iterable[str]) -> None:
    """For entries that are signed, and whose texts are released."""
    survey.table.discard(Key(OUTBOX, sort) for sort in sorts)


def erase_leftovers(survey: Survey, may_delete: Callable[[], bool]) -> bool:
    """Finish deletions that an earlier publisher began. Until then, no page can store such a text."""
    for key in survey.table.peek(UNHELD, _ERASED_AT_ONCE):
        if not may_delete():
            return False
        _erase(survey, key)
    return True


def _release(key: Key, txn: Transaction) -> tuple[list[Text], bool]:
    """The texts that now have no holder, and whether the entry has more to release."""
    pending = txn.load(OutboxEntry, key)
    if pending is None or not pending.released:
        return [], False
    digests, pending.released = pending.released[:_RELEASED_AT_ONCE], pending.released[_RELEASED_AT_ONCE:]
    txn.put(pending)
    texts = [text for sha256 in digests if (text := txn.load(Text, text_row(sha256)))]
    for text in texts:
        text.holders -= 1
        txn.put(text)
    return [text for text in texts if not text.holders], bool(pending.released)


def _erase(survey: Survey, key: Key) -> None:
    """While the row shows no holder, no fetcher stores this text. So the file goes first, and the row last."""
    text = read(survey.table, Text, key)
    if text is None or text.holders:
        return
    survey.files.delete(file_key(text.sha256))

    def step(txn: Transaction) -> None:
        if txn.load(Text, key) == text:
            txn.delete(text)

    survey.atomically(step)
