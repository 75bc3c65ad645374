"""`surveyor verify` and `surveyor audit`."""

import codecs
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from surveyor.cli.checklist import Checklist, entries
from surveyor.cli.history import From, say_diff
from surveyor.cli.options import DEFAULT_DATA, Config, Contact, Data, Json, Key, url_argument
from surveyor.cli.output import count, note, say, stages
from surveyor.cli.settings import reader_settings
from surveyor.clock import SystemClock, epoch
from surveyor.crawler.fetch_once import OneOffFetcher, Retrieval
from surveyor.crawler.survey import Survey
from surveyor.entries import digest, uses_of
from surveyor.errors import ProofError, SurveyorError, UsageError
from surveyor.extract.result import recipe_for
from surveyor.http.advice import with_advice
from surveyor.http.client import HttpClient
from surveyor.ledger import receipt as receipts
from surveyor.ledger.audit import MAX_LISTED, Report
from surveyor.ledger.audit import audit as audit_log
from surveyor.ledger.dates import CLOCK_STEP_SECONDS
from surveyor.ledger.diff import diff_content
from surveyor.ledger.history import Content, History
from surveyor.ledger.reader import Log, open_log, parse_key
from surveyor.ledger.schema import Entry
from surveyor.ledger.verify import PageRecord, Result, compare, recorded
from surveyor.settings import Purpose, Settings
from surveyor.store.folder import DataFolder
from surveyor.tlog.checkpoint import MAX_NOTE_BYTES
from surveyor.tlog.known_logs import state_folder
from surveyor.tlog.source import open_source

commands = typer.Typer()

_FAULTS_SHOWN = 20
_MAX_ROOT_BYTES = 16 * 2**20
_EXIT_CODES = {Result.VERIFIED: 0, Result.BROKEN: ProofError.exit_code}
_SENTENCES = {
    Result.VERIFIED: "Verified: the page reads today as it was recorded.",
    Result.CHANGED: "The record holds, but the page has changed since it was read.",
    Result.OTHER_RECIPE: "The record holds, but it was read with another recipe, so the two texts cannot be compared.",
    Result.UNREADABLE: "The record holds, but the live page gave no text to compare with it.",
    Result.NEVER_READ: "This page was never read, as of this checkpoint.",
    Result.MOVED: "This page has moved, and there is no text on record at its new address.",
    Result.GONE: "This page is gone from its site. `surveyor show URL --at DATE` prints what it said before.",
    Result.OUTSIDE: "This page is outside the survey's settings now, so it has no current text to verify.",
    Result.WITHDRAWN: "This page was withdrawn, so there is no text to verify.",
    Result.BROKEN: "The proof is broken.",
}


@commands.command()
def verify(
    url: Annotated[str | None, typer.Argument(metavar="URL", help="The page.")] = None,
    source: From = None,
    receipt: Annotated[
        Path | None,
        typer.Option("--receipt", metavar="FILE", help="Check this receipt offline, in place of a URL. Needs --key."),
    ] = None,
    timestamp_root: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also check the receipt's time stamp, against this root certificate."),
    ] = None,
    key: Key = None,
    config: Config = None,
    contact: Contact = None,
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Check a page's record, then read the live page and compare. Or check a receipt.

    The live page is read under robots.txt and the cooldown. Exits 0 if it gives the recorded text and metadata; 1 if
    it has changed, cannot be read, or has no current text on record; 3 if a proof is broken.
    """
    if receipt is not None and url is None and source is None:
        raise typer.Exit(_verify_receipt(receipt, key, timestamp_root, as_json))
    if url is None or receipt is not None:
        raise UsageError("give either a URL, or --receipt FILE with --key KEY")
    if timestamp_root is not None:
        raise UsageError("--timestamp-root goes with --receipt FILE. `surveyor receipt URL` makes one.")
    url = url_argument(url)
    if source is None and not DataFolder.exists(data):
        raise UsageError(f"no survey in {data}. Say whose record to check with --from SOURCE.")
    verification = _Verification(url, reader_settings(url, data, config, contact), data, as_json)
    raise typer.Exit(verification.run(source, key))


@commands.command()
def audit(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A survey's public folder, or its bucket's URL.")],
    key: Key = None,
    since: Annotated[
        Path | None,
        typer.Option("--since", metavar="FILE", help="A checkpoint kept earlier, which the log must extend."),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="OUT", exists=True, file_okay=False, help="An export, which must be this log's snapshot."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a whole ledger, every text and metadata file, and the survey's conduct.

    Exits 0 if all holds, 1 if the log is sound but shows a limit broken, and 3 if a proof is broken.
    """
    code = run_audit(source, key, since, as_json)
    if export and code != ProofError.exit_code:
        from surveyor.cli.export import audit_export  # slow to import, and no other check needs it

        code = max(code, audit_export(source, key, export, as_json))
    raise typer.Exit(code)


class _Verification:
    def __init__(self, url: str, settings: Settings, data: Path, as_json: bool) -> None:
        self._url, self._settings, self._data = url, settings, data
        unknown = dict.fromkeys(("index", "entry", "moved_to", "live_sha256", "live_meta_sha256", "diff"))
        self._list = Checklist(as_json, url=url, **unknown)

    def run(self, typed_source: str | None, key: str | None) -> int:
        """Returns the exit code. One's own folder is not remembered, since it may be started again with a new key."""
        with closing(open_source(str(self._data) if typed_source is None else typed_source)) as source:
            self._list.facts["source"] = source.name
            try:
                log = open_log(source, key, remember=typed_source is not None)
                self._list.opened(log, key is not None)
                self._settings = self._settings.unpublished(uses_of(History(log).settings() or {}))
                result = self._judge(recorded(log, self._url, note))
            except ProofError as error:
                self._list.check("record", False, str(error))
                result = Result.BROKEN
        self._list.conclude(result, _SENTENCES[result])
        return _EXIT_CODES.get(result, SurveyorError.exit_code)

    def _judge(self, record: PageRecord) -> Result:
        check, facts = self._list.check, self._list.facts
        for redirect in record.redirects:
            facts["moved_to"] = target = redirect.version.moved_to
            check("entry", True, f"number {redirect.ledger_index} is in the log: {redirect.url} has moved to {target}")
        if (shown := record.deciding or record.latest) is None:
            hint = "" if record.complete else ", according to its index"
            check("entry", False, f"the log has no visit to {facts['moved_to'] or 'this page'}{hint}")
            return record.absence
        facts |= {"index": shown.number, "entry": shown.entry}
        check("entry", True, f"number {shown.number} is in the log: {_visit(shown.entry)}")
        if record.latest and record.latest != shown:
            check("entry", None, f"number {record.latest.number} is its latest visit: {_visit(record.latest.entry)}")
        if record.content is None:
            never = record.absence == Result.NEVER_READ
            check("text", False, "no visit gave a text" if never else f"it has no current text ({record.absence})")
            return record.absence
        also = "" if record.content.meta is None else ", and so does its metadata"
        check("text", True, f"the stored text matches its digest, {shown.entry['sha256']}{also}")
        return self._judge_live(shown.entry, record.content)

    def _judge_live(self, entry: Entry, stored: Content) -> Result:
        check = self._list.check
        try:
            found = self._read_live(entry["recipe"])
        except SurveyorError as error:
            check("live", False, str(error))
            return Result.UNREADABLE
        page = "the live page" if found.url == self._url else f"the live page, now at {found.url},"
        if (text := found.verdict.text) is None:
            why = ", ".join(filter(None, (found.verdict.outcome, found.verdict.reason)))
            words = f"{page} was not read ({why})" + (f": {found.detail}" if found.detail else "")
            check("live", False, with_advice(words, found.verdict.reason))
            return Result.UNREADABLE
        live = Content(text.decode(), found.verdict.metadata)
        self._list.facts |= {"live_sha256": digest(text), "live_meta_sha256": live.meta and digest(live.meta)}
        if entry["recipe"] != (recipe := recipe_for(entry["recipe"])):
            check("recipe", None, f"it was read with another recipe, {entry['recipe']}; this surveyor has {recipe}")
        if (result := compare(entry, live, recipe)) == Result.VERIFIED:
            check("live", True, f"{page} gives the same digest")
            return result
        if live.text == stored.text:
            check("live", False, f"{page} gives the same text, but its links or other metadata differ")
        else:
            check("live", False, f"{page} gives another digest, {digest(text)}")
        lines = diff_content(stored, live, "stored", "live")
        self._list.facts["diff"] = "\n".join(lines)
        if not self._list.as_json:
            say()
            say_diff(lines)
        return result

    def _read_live(self, recipe: str | None) -> Retrieval:
        """A writable survey in --data shares its leases and robots rules. Otherwise the state folder keeps them."""
        shared = DataFolder.exists(self._data) and DataFolder(self._data).writable
        path = self._data if shared else state_folder() / "reader"
        folder = DataFolder(path, create=True)
        survey = Survey(folder.table, folder.files, SystemClock(), self._settings)
        note(f"Reading the live page as {self._settings.identity.agent(Purpose.PERSON)}.")
        with closing(HttpClient(survey.clock)) as client:
            return OneOffFetcher(survey, client, note).retrieve(self._url, recipe)


def _visit(entry: Entry) -> str:
    reason = f" ({entry['reason']})" if entry["reason"] else ""
    return f"{entry['outcome']}{reason} at {entry['fetched_at']}"


def _verify_receipt(path: Path, key: str | None, root: Path | None, as_json: bool) -> int:
    """Returns the exit code."""
    if key is None:
        raise UsageError("--receipt needs --key KEY: the survey's verifier key, from someone or somewhere you trust")
    verifier, checklist = parse_key(key), Checklist(as_json, receipt=str(path))
    try:
        data = _read(path, receipts.MAX_RECEIPT_BYTES + 1)
        receipt = receipts.check(data, verifier, _read(root, _MAX_ROOT_BYTES) if root else None)
    except receipts.Unstamped as error:
        checklist.check("timestamp", False, str(error))
        checklist.conclude("unstamped", "The receipt is sound, but no authority vouches for its time.")
        return error.exit_code
    except ProofError as error:
        checklist.check("receipt", False, f"{path}: {error}")
        doubt = ", or stamped by another authority" if root else ""
        checklist.conclude(Result.BROKEN, f"The receipt is damaged or forged{doubt}, and proves nothing.")
        return ProofError.exit_code
    checklist.facts |= asdict(receipt) | {"metadata": receipt.metadata.model_dump()}
    checklist.check("signature", True, f"the checkpoint of {entries(receipt.ledger_size)} is signed by {receipt.key}")
    checklist.check("entry", True, f"number {receipt.ledger_index} is in that log")
    checklist.check("text", True, f"the text matches its digest, {receipt.sha256}")
    sentence = f"Verified: the survey recorded this text of {receipt.url} at {receipt.read_at}."
    if receipt.stamped_at:
        when = receipt.stamped_at.replace(".000Z", "Z")  # most authorities count whole seconds
        checklist.check("timestamp", True, f"an authority under {root} stamped that checkpoint at {when}")
        sentence += f" The authority vouches that this record existed at {when}."
        if epoch(receipt.read_at) > epoch(receipt.stamped_at) + CLOCK_STEP_SECONDS:
            checklist.check("clock", None, "the reading is dated after its own stamp, so one of those times is false")
    elif receipt.has_stamp:
        checklist.check("timestamp", None, "it carries a time stamp, which --timestamp-root FILE would check")
    checklist.conclude(Result.VERIFIED, sentence)
    if not as_json:
        say("\n" + receipt.text.removesuffix("\n"))
    return 0


def _read(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def run_audit(typed: str, key: str | None, since: Path | None, as_json: bool) -> int:
    """Returns the exit code."""
    kept = None if since is None else _read_kept(since)
    with closing(open_source(typed)) as source:
        checklist = Checklist(as_json, source=source.name)
        try:
            log = open_log(source, key)
            checklist.opened(log, key is not None)
            if kept is not None:
                _check_kept(checklist, log, kept, str(since))
            with stages() as advance:
                report = audit_log(log, lambda stage, done, total: advance(f"Checking {stage}", done, total))
        except ProofError as error:
            checklist.check("ledger", False, str(error))
            checklist.conclude("broken", "The proof is broken.")
            return ProofError.exit_code
    _show_report(checklist, log, report)
    if report.ledger_faults or report.text_faults:
        checklist.conclude("broken", "The proof is broken.")
        return ProofError.exit_code
    if report.breaches:
        checklist.conclude("misconduct", "The ledger is sound, and it shows that the survey broke its limits.")
        return SurveyorError.exit_code
    checklist.conclude("sound", "The ledger is sound, and the survey kept its limits.")
    return 0


def _read_kept(path: Path) -> bytes:
    """The checkpoint as it was signed, even if an editor or a mail program has changed its line ends."""
    lines = _read(path, MAX_NOTE_BYTES).removeprefix(codecs.BOM_UTF8).strip().splitlines()
    return b"\n".join([*lines, b""])


def _check_kept(checklist: Checklist, log: Log, note: bytes, name: str) -> None:
    try:
        kept = log.key.open(note)
    except ProofError:
        raise ProofError(f"{name} is not a checkpoint signed by this log's key") from None
    log.check_extends(kept.size, kept.root)
    checklist.check("history", True, f"it extends the checkpoint of {entries(kept.size)} in {name}")


def _show_report(checklist: Checklist, log: Log, report: Report) -> None:
    checklist.facts |= {
        name: getattr(report, name)
        for name in ("visits", "texts", "metadata", "withdrawn", "requests", "refreshed", "pace", "unknown")
    }
    checklist.facts["breaches"] = [breach._asdict() for breach in report.breaches]
    hashed = f"{entries(log.size)} ({count(report.visits, 'visit')}) and every tile hash to the signed root"
    _section(checklist, "ledger", report.ledger_faults, hashed)
    if report.unknown:
        checklist.check("ledger", None, f"{entries(report.unknown)} of an unknown type could be hashed, but not judged")
    withdrawn = f", and {report.withdrawn:,} withdrawn" if report.withdrawn else ""
    metadata = f" and {count(report.metadata, 'metadata file')}" if report.metadata else ""
    matching = f"{count(report.texts, 'text')}{metadata} present with the right digest{withdrawn}"
    if report.requests is None and not report.text_faults:
        checklist.check("texts", None, f"{matching}, but a damaged log cannot say which are missing")
    else:
        _section(checklist, "texts", report.text_faults, matching)
    if report.lingering:
        example = f"such as {report.lingering[0]}"
        checklist.check("texts", None, f"{count(len(report.lingering), 'withdrawn file')} not deleted yet, {example}")
    for index in report.clock_steps[:_FAULTS_SHOWN]:
        checklist.check("clock", None, f"it was set back before entry {index}, so waits across that are not judged")
    if report.requests is None:
        checklist.check("conduct", None, "not judged, since the log is damaged")
    else:
        breaches = [f"{rule}: entry {entry}, {url}, {detail}" for rule, entry, url, detail in report.breaches]
        kept = f"{count(report.requests, 'request')} kept the cooldown, depth, link and revisit limits then in force"
        if report.refreshed:
            kept += f", apart from {report.refreshed:,} that a person asked to be read again"
        if report.pace:
            kept += f". The wait between requests is now {report.pace}"
        _section(checklist, "conduct", breaches, kept)


def _section(checklist: Checklist, name: str, faults: Sequence[str], otherwise: str) -> None:
    shown = faults if checklist.as_json else faults[:_FAULTS_SHOWN]
    for fault in shown:
        checklist.check(name, False, fault)
    if rest := len(faults) - len(shown):
        at_least = "at least " if len(faults) == MAX_LISTED else ""
        checklist.check(name, False, f"and {at_least}{rest:,} more: --json lists up to {MAX_LISTED:,}")
    if not faults:
        checklist.check(name, True, otherwise)
