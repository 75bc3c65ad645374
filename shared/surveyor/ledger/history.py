"""One page's history, found through the URL index in a few requests however long the ledger is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, takewhile

from surveyor.clock import epoch
from surveyor.current import State
from surveyor.errors import ProofError, SurveyorError
from surveyor.extract import metadata
from surveyor.http import urls
from surveyor.http.messages import MAX_REDIRECTS
from surveyor.ledger.lineage import lineage
from surveyor.ledger.reader import Log
from surveyor.ledger.replay import MissingFiles, decoded
from surveyor.ledger.schema import Entry
from surveyor.ledger.url_index import SETTINGS, Postings, UrlIndex
from surveyor.ledger.versions import Finding, Reading, compare, reading_of, without_maintenance
from surveyor.store.layout import meta_key, text_key
from surveyor.tlog.tiles import WIDTH

SHORT_LOG = 2 * WIDTH  # reading this many entries is as quick as looking one up


class NoText(SurveyorError):
    """The page has no text to give. `state` says why, and is None if the page had not been read."""

    def __init__(self, message: str, state: State | None = None) -> None:
        super().__init__(message)
        self.state = state


@dataclass(frozen=True)
class Content:
    """A text and its metadata file, as stored. Texts of `qed-text/1` have no metadata file."""

    text: str
    meta: bytes | None

    @property
    def metadata(self) -> metadata.Metadata:
        try:
            return metadata.load(self.text, self.meta)
        except ValueError:
            raise ProofError("the page's metadata file is malformed") from None


@dataclass
class Found:
    """What a URL led to at some time."""

    url: str  # after redirects
    reading: Reading | None = None  # None if that page had not been read
    next: Reading | None = None  # its next reading, if the time is in the past
    redirects: list[Reading] = field(default_factory=list)
    similar: str | None = None  # if it was never read: another spelling of its address that was

    def with_text(self) -> Reading:
        """The reading, if it has a text. Otherwise raises NoText, which says why not."""
        if self.reading and self.reading.has_text:
            return self.reading
        if self.reading:
            moves = "".join(f"{describe(redirect)}. " for redirect in self.redirects)
            raise NoText(moves + describe(self.reading), self.reading.version.state)
        if self.redirects:
            raise NoText(f"{describe(self.redirects[-1])}, which has not been read", State.MOVED)
        if self.next:
            raise NoText(f"{self.url} had not been read by then. Its first reading is of {self.next.at}")
        raise NoText(f"{self.url} has not been read" + (f". Did you mean {self.similar}?" if self.similar else ""))


def describe(reading: Reading) -> str:
    """A sentence, without its full stop, about the state in which a reading found its page."""
    url, at, reason = reading.url, reading.at, reading.reason or reading.outcome
    return {
        State.CURRENT: f"{url} was read at {reading.read_at}",
        State.MOVED: f"{url} had moved by {at}, to {reading.version.moved_to or 'an address that was not recorded'}",
        State.GONE: f"{url} was gone at {at} ({reason})",
        State.OUTSIDE: f"{url} has been outside the survey's settings since {at}",
        State.REFUSED: f"{url} was refused by its site at {at} ({reason})",
        State.WITHDRAWN: f"{url} was withdrawn at {at} ({reason}), which deleted every version of its text",
    }[reading.version.state]


class History:
    """Every entry that this returns is checked against the signed log. That no other exists is the index's word.

    If the index is missing or points to the wrong entry, `tell` is told and the log itself is searched.
    """

    def __init__(self, log: Log, tell: Callable[[str], None] = lambda line: None) -> None:
        self.log, self._tell = log, tell
        self._index = UrlIndex(log.source) if log.size > SHORT_LOG else None

    @property
    def is_indexed(self) -> bool:
        return self._index is not None

    @property
    def covered(self) -> int:
        """For how many entries the index is relied on. Valid after a look-up."""
        return min(self._index.covered, self.log.size) if self._index else 0

    def postings(self, url: str) -> Postings:
        """Empty if the index is not in use."""
        try:
            return self._index.postings(url) if self._index else Postings()
        except ProofError as error:
            self.distrust_index(str(error))
            return Postings()

    def distrust_index(self, why: str) -> None:
        self._tell(f"The index is no help ({why}), so the whole log has to be read.")
        self._index = None

    def settings(self) -> Entry | None:
        """The survey's latest settings. An index of an earlier release does not list them."""
        hinted, covered = self.postings(SETTINGS).other, self.covered
        if recent := self.log.latest_settings(covered):
            return recent
        for index in [index for index in hinted if 0 <= index < covered][-1:]:
            if (entry := self.log.entry(index))["type"] == "settings":
                settings: Entry = self.log.whole(entry)["settings"]
                return settings
        return self.log.latest_settings()

    def visits(self, url: str) -> Iterator[tuple[int, Entry]]:
        """Every visit to a page, newest first."""
        postings = self.postings(url)
        return self._walk(url, postings.visits, postings.visits_from)

    def readings(self, url: str, size: int) -> Iterator[Reading]:
        postings = self.postings(url)
        visits = self._walk(url, list(postings.states), postings.states_from)
        return without_maintenance(filter(None, (reading_of(*visit) for visit in visits if visit[0] < size)))

    def sources(self, url: str) -> Iterator[str]:
        page, postings, covered = urls.identity(url), self.postings(url), self.covered
        hinted = ((index, self.log.entry(index)) for index in reversed(postings.arrivals) if 0 <= index < covered)
        readings = (reading_of(*each) for each in chain(self.log.entries_backwards(covered), hinted))
        return (reading.url for reading in readings if reading and reading.leads_to == page)

    def lineage(self, url: str) -> Iterator[Reading]:
        return lineage(self, url, self.log.size)

    def _walk(self, url: str, hinted: list[int], hinted_from: int) -> Iterator[tuple[int, Entry]]:
        """Search the entries that are not indexed yet, read the hinted ones, then search those before the hints."""
        page, stop = urls.identity(url), self.covered
        yield from self._search(page, stop, self.log.size)
        hinted_from = min(max(hinted_from, 0), stop)
        for index in reversed([index for index in hinted if hinted_from <= index < stop]):
            entry = self.log.entry(index)
            if entry["type"] not in ("visit", "links") or urls.identity(entry["url"]) != page:
                self.distrust_index("it points to another page's entry")
                hinted_from = stop
                break
            if entry["type"] == "visit":
                yield index, entry
            stop = index
        yield from self._search(page, 0, hinted_from)

    def _search(self, page: str, start: int, stop: int) -> Iterator[tuple[int, Entry]]:
        entries = self.log.entries_backwards(start, stop)
        return ((n, entry) for n, entry in entries if entry["type"] == "visit" and urls.identity(entry["url"]) == page)

    def find(self, url: str, moment: float | None = None) -> Found:
        """What a URL led to at a moment, or leads to now. Redirects are followed in the log, never on the web."""
        redirects: list[Reading] = []
        while True:
            found = self._at(url, moment)
            found.redirects = redirects
            if not (found.reading or found.next or redirects):
                found.similar = next((other for other in urls.spellings(url)[1:] if any(self.lineage(other))), None)
            if not (found.reading and (url := found.reading.version.moved_to or "")) or len(redirects) == MAX_REDIRECTS:
                return found
            redirects.append(found.reading)

    def _at(self, url: str, moment: float | None) -> Found:
        """It goes by ledger order, so a reading that a wrong clock dated ahead hides none of those after it."""
        later = withdrawal = None
        for reading in self.lineage(url):
            if moment is None:
                return Found(url, reading)
            if epoch(reading.at) <= moment:
                if withdrawal and reading.has_text:
                    return Found(url, withdrawal)
                return Found(url, *(self._narrow(reading, later, moment) if later else (reading, None)))
            later = reading
            withdrawal = reading if reading.version.state == State.WITHDRAWN else withdrawal
        return Found(url, None, later)

    def _narrow(self, before: Reading, after: Reading, moment: float) -> tuple[Reading, Reading]:
        """The readings of one version that lie nearest to a moment. Revisits are evenly spaced, so it interpolates."""
        held = self.postings(before.url).held if before.version == after.version else []
        while between := [index for index in held if before.ledger_index < index < after.ledger_index]:
            share = (moment - epoch(before.at)) / (epoch(after.at) - epoch(before.at))
            index = between[min(int(share * len(between)), len(between) - 1)]
            probe = reading_of(index, self.log.entry(index))
            if probe is None or (probe.url, probe.version) != (before.url, before.version):
                break
            before, after = (probe, after) if epoch(probe.at) <= moment else (before, probe)
        return before, after

    def edits(self, found: Found, since: float | None = None) -> Finding:
        """The page's latest edit and what differs since, or its net edits after a moment. Raises NoText."""
        texts: list[Reading] = []  # newest first
        for address in (found.url, *(redirect.url for redirect in reversed(found.redirects))):
            kept = takewhile(lambda reading: reading.version.state != State.WITHDRAWN, self.lineage(address))
            for reading in (reading for reading in kept if reading.has_text):
                step = compare(reading, texts[-1:])
                texts.append(reading)
                if (step and step.change) if since is None else epoch(reading.at) <= since:
                    break
            if texts:
                return compare(texts[-1], texts[-2::-1]) or Finding(texts[0], None)
        return Finding(found.with_text(), None)  # which raises, with the reason

    def content(self, reading: Reading) -> Content:
        """The checked text and metadata of a reading that has a text. Raises NoText if it has just been withdrawn."""
        sha256, meta_sha256 = reading.version.sha256, reading.version.meta_sha256
        assert sha256
        text = decoded(sha256, self.log.text(sha256))
        meta = self.log.meta(meta_sha256) if meta_sha256 else None
        if text is not None and (meta is not None or not meta_sha256):
            return Content(text, meta)
        MissingFiles(self.log).check(reading.url, text_key(sha256) if text is None else meta_key(meta_sha256 or ""))
        raise NoText(f"{reading.url} was withdrawn a moment ago", State.WITHDRAWN)
