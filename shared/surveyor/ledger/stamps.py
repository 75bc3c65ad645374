"""Having an authority stamp the checkpoint, and finding the stamp that first covers an entry.

`stamps/SIZE.checkpoint` is a checkpoint as it was signed, and `stamps/SIZE.tsr` the authority's reply about it.
`stamps/sizes` lists them, and is written last. Nothing in the ledger waits for any of these.
"""

import math
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from surveyor import __version__
from surveyor.clock import HOUR, epoch, span
from surveyor.errors import Conflict, ProofError, SurveyorError
from surveyor.http.advice import with_advice
from surveyor.http.messages import Request
from surveyor.ledger.dates import CLOCK_STEP_SECONDS
from surveyor.ledger.head import STAMPING, Stamping
from surveyor.ledger.reader import Log, OwnLog
from surveyor.store.ports import Files, Write
from surveyor.store.records import encode
from surveyor.tlog.checkpoint import MAX_NOTE_BYTES, Checkpoint

if TYPE_CHECKING:
    from surveyor.crawler.survey import Survey

SIZES_KEY = "stamps/sizes"

_TIMEOUT_SECONDS = 10
_MAX_REPLY_BYTES = 100_000
_MAX_LIST_BYTES = 16 * 2**20  # over a century of hourly stamps


class Stamp(NamedTuple):
    checkpoint: Checkpoint
    reply: bytes


def stamp_checkpoint(survey: "Survey", *, patient: bool = False) -> None:
    """Ask the authority, if a text has been logged since the last stamp and it has not been asked for an hour.

    With `patient`, a crawl that is reading is given up to an hour to end, so that a short one is stamped whole.
    The authority's faults are only noted, for `status`.
    """
    if not (url := survey.stored_settings and survey.settings.timestamp_url):
        return
    before, now = survey.table.get(STAMPING), survey.clock.now()
    state = Stamping.of(before, url)
    if abs(now - state.asked_at) < HOUR:
        return
    log, sizes = OwnLog(survey.files), _sizes(survey.files.get(SIZES_KEY))
    unstamped = (entry for _, entry in log.entries(max(sizes, default=0)))
    first = next((entry for entry in unstamped if entry["type"] == "visit" and entry["sha256"]), None)
    if not (first and log.note) or (patient and abs(now - epoch(first["fetched_at"])) < HOUR and _is_reading(survey)):
        return
    with suppress(Conflict):  # another publisher is asking
        asking = replace(state, asked_at=now)
        survey.table.transact([Write(STAMPING, before, encode(asking))])
        try:
            reply, at = _ask(survey, url, log.note)
        except SurveyorError as error:
            result = replace(asking, trouble=str(error))
        else:
            _keep(survey.files, log.size, log.note, reply)
            result = replace(asking, size=log.size, stamped_at=at, trouble=_disagreement(at - now))
        survey.table.transact([Write(STAMPING, encode(asking), encode(result))])


def _is_reading(survey: "Survey") -> bool:
    from surveyor.crawler import activity  # slow to import, and `receipt` does without it

    return activity.phase_now(survey).state == activity.Activity.READING


def _ask(survey: "Survey", url: str, note: bytes) -> tuple[bytes, float]:
    """The reply and its time. No error names the URL, which may hold a key."""
    from surveyor.http.client import HttpClient  # these are slow to import, and needed once an hour
    from surveyor.ledger import rfc3161

    query = rfc3161.request_for(note)
    request = Request(
        url=url,
        user_agent=f"qed-surveyor/{__version__}",
        timeout_seconds=_TIMEOUT_SECONDS,
        max_bytes=_MAX_REPLY_BYTES,
        start_by=math.inf,
        private_ok=True,
        any_type=True,
    )
    with closing(HttpClient(survey.clock)) as client:
        response = client.post(request, query.as_bytes(), "application/timestamp-query")
    assert response is not None  # only a request that misses its `start_by` has none
    if response.status not in (200, None):
        raise SurveyorError(f"it answered {response.status}")
    if failure := response.failure:
        raise SurveyorError(with_advice(f"it gave no answer ({' '.join(failure).replace('_', ' ')})", failure.reason))
    return response.body, rfc3161.accept(response.body, query)


def _disagreement(ahead: float) -> str | None:
    """The stamp is kept all the same, since the wrong clock may be ours."""
    if abs(ahead) <= CLOCK_STEP_SECONDS:
        return None
    return f"its clock is {span(abs(ahead))} {'ahead of' if ahead > 0 else 'behind'} ours, so one of the two is wrong"


def first_stamp(log: Log, index: int, tell: Callable[[str], None]) -> Stamp | None:
    """The earliest that covers an entry. If the log has stamps and none will do, `tell` is told why."""
    try:
        sizes = _stamped(log)
        if covering := [size for size in sizes if size > index]:
            return _stamp_at(log, min(covering))
        if sizes:
            tell("This receipt has no time stamp yet. One made after the survey's next stamp will have it.")
    except ProofError as error:  # the reading's own proof is no less sound
        tell(f"This receipt has no time stamp: {error}.")
    return None


def copy_stamps(log: Log, files: Files) -> None:
    """For `recover`: take up the stamps that `files` lacks. One that is damaged or missing is passed over."""
    for size in sorted(set(_stamped(log)).difference(_sizes(files.get(SIZES_KEY)))):
        with suppress(ProofError):
            checkpoint, reply = _stamp_at(log, size)
            _keep(files, size, checkpoint.note, reply)


def _stamped(log: Log) -> list[int]:
    return [size for size in _sizes(log.source.get(SIZES_KEY, _MAX_LIST_BYTES)) if size <= log.size]


def _stamp_at(log: Log, size: int) -> Stamp:
    """Its checkpoint is checked against the log. Its reply is not checked, since that needs a root."""
    note_key, reply_key = _key(size, "checkpoint"), _key(size, "tsr")
    note, reply = log.source.get(note_key, MAX_NOTE_BYTES), log.source.get(reply_key, _MAX_REPLY_BYTES)
    if not (note and reply):
        raise ProofError(f"{reply_key if note else note_key} is missing")
    checkpoint = log.key.open(note, note_key)
    if checkpoint.size != size or not log.tree.extends(size, checkpoint.root):
        raise ProofError(f"{note_key} is not this log's checkpoint at that size")
    return Stamp(checkpoint, reply)


def _keep(files: Files, size: int, note: bytes, reply: bytes) -> None:
    files.put(_key(size, "checkpoint"), note)
    files.put(_key(size, "tsr"), reply)
    listed = files.get(SIZES_KEY)
    files.swap(SIZES_KEY, listed, b"".join(b"%d\n" % each for each in sorted({*_sizes(listed), size})))


def _sizes(listed: bytes | None) -> list[int]:
    return [int(word) for word in (listed or b"").split() if word.isdigit() and len(word) < 19]


def _key(size: int, suffix: str) -> str:
    return f"stamps/{size}.{suffix}"
