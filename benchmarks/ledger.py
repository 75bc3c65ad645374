"""What the ledger costs to write, to audit, to recover and to read a history from: `python -m benchmarks.ledger`."""

import json
import random
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks import synthetic
from benchmarks.harness import DEBIAN_DOCS, Row, folder_pages, served, show, surveyor
from surveyor.clock import rfc3339
from surveyor.crawler.models import Page
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.entries import Outcome, digest
from surveyor.extract.result import RECIPES, Format
from surveyor.extract.worker import extract
from surveyor.ledger.publisher import publish_ledger_here
from surveyor.ledger.reader import open_log
from surveyor.ledger.schema import time_of
from surveyor.ledger.verify import recorded
from surveyor.local import LocalHome
from surveyor.site.feed import FEED_KEY
from surveyor.site.publisher import publish_site
from surveyor.store.layout import meta_key, text_key
from surveyor.tlog.source import PublicFolder

SIZES = (1_000, 100_000)
_ROUNDS = 5
_LONG_PAGE = "library/stdtypes.html"  # one of the longest pages of Python's docs


class _Counted(PublicFolder):
    requests = size = 0

    def get(self, key: str, limit: int) -> bytes | None:
        data = super().get(key, limit)
        self.requests, self.size = self.requests + 1, self.size + len(data or b"")
        return data


def _build(data: Path, visits: int) -> Row:
    spent = []

    def publish(survey: Survey, data: Path) -> None:
        began = time.process_time()
        publish_ledger_here(survey, data)
        spent.append(time.process_time() - began)

    with patch.object(synthetic, "publish_ledger_here", publish):
        synthetic.build(data, visits)
    return f"Ledger and index, CPU a page, {visits:,} visits", "0.2 ms", f"{sum(spent) / visits * 1000:.2f} ms"


def _look_ups(data: Path, visits: int) -> Row:
    """The worst of 100 pages spread over the log: checkpoint, key, index, tiles, bundle, text and metadata."""
    costs, hosts = [], synthetic.host_count(visits)
    for serial in range(0, visits, visits // 100):
        source, url = _Counted(data / "public"), synthetic.page_url(serial % hosts, serial // hosts)
        if not recorded(open_log(source, remember=False), url, print).content:
            raise RuntimeError(f"page {serial} was not found")
        costs.append((source.requests, source.size))
    requests, size = map(max, zip(*costs, strict=True))
    return f"Requests to check a page's record, {visits:,} visits", "a handful", f"{requests}, of {size / 1000:.0f} kB"


def _audit(data: Path, visits: int) -> Row:
    audit = surveyor("audit", data / "public", "--json")
    if json.loads(audit.output)["texts"] != visits:
        raise RuntimeError(f"the audit passed over some texts: {audit.output}")
    return f"`audit` of {visits:,} visits", "30 s of CPU, 200 MB", f"{audit.cpu:.1f} s, {audit.megabytes:.0f} MB"


def _changes(data: Path, visits: int) -> list[Row]:
    """Periods of different lengths at the end of the same log."""
    rows, log = [], open_log(PublicFolder(data / "public"), remember=False)
    for touched in (count for count in (100, 1_000, 10_000, 100_000) if count <= visits):
        cost = surveyor("changes", "--since", time_of(log.entry(log.size - touched)), "--json", "--data", data)
        if (listed := len(cost.output.splitlines())) != touched:
            raise RuntimeError(f"{listed} changes were listed, not {touched}")
        what = f"`changes` over {touched:,} of {visits:,} visits"
        rows.append((what, "in proportion", f"{cost.cpu:.2f} s of CPU, {cost.megabytes:.0f} MB"))
    return rows


def _log_reading(data: Path, url: str, html: bytes) -> None:
    """Add a reading to the ledger as a fetcher would. A real crawl would set the made-up pages aside."""
    survey, found = LocalHome(data).survey, extract(html)
    assert found.text and found.metadata
    sha256, meta_sha256 = digest(found.text.encode()), digest(found.metadata)
    survey.files.put(text_key(sha256), found.text.encode())
    survey.files.put(meta_key(meta_sha256), found.metadata)
    facts = {"sha256": sha256, "meta_sha256": meta_sha256, "recipe": RECIPES[Format.HTML]}
    now = time.time()
    survey.atomically(lambda txn: txn.record(txn.page(url) or Page(url, 0, url, now), Outcome.READ, None, now, **facts))
    publish_ledger_here(survey, data)


def _timed(what: str, *arguments: object, expect: str) -> Row:
    costs = [surveyor(*arguments) for _ in range(_ROUNDS)]
    if expect not in costs[0].output:
        raise RuntimeError(f"{arguments} did not print {expect!r}")
    cpu, wall = (statistics.median(getattr(cost, name) for cost in costs) for name in ("cpu", "wall"))
    return what, "0.3 s", f"{cpu:.2f} s of CPU, {wall:.2f} s in all, {costs[0].megabytes:.0f} MB"


def _one_page(data: Path, visits: int) -> list[Row]:
    """A page in the middle of the log is read twice more: as a long real page, and as that with one word changed."""
    hosts, html = synthetic.host_count(visits), folder_pages(DEBIAN_DOCS[0])(_LONG_PAGE) or b""
    url, among = synthetic.page_url(0, visits // hosts // 2), f"among {visits:,} visits"
    before = rfc3339(time.time())
    _log_reading(data, url, html)
    _log_reading(data, url, html.replace(b"Return a titlecased version", b"Return a capitalised version"))
    rows = [
        _timed(f"`show` {among}", "show", url, "--data", data, expect="a capitalised version"),
        _timed(f"`show --at` {among}", "show", url, "--at", before, "--data", data, expect="Section"),
        _timed(f"`diff` {among}", "diff", url, "--data", data, expect="a titlecased version"),
        _timed(f"`receipt` {among}", "receipt", url, "--data", data, expect="tlog-proof@v1"),
    ]
    with served(lambda path: html if path == "/" else None, "127.0.0.1") as live:
        _log_reading(data, live, html)
        config = data.with_suffix(".toml")
        config.write_text("[limits]\ncooldown_seconds = 0\nmax_bytes = 5_000_000\n")
        cost = surveyor("verify", live, "--from", data / "public", "--config", config)
    return [*rows, (f"`verify` {among}", "flat", f"{cost.cpu:.2f} s of CPU, {cost.megabytes:.0f} MB")]


def _edit(data: Path, visits: int, count: int) -> None:
    """Add a sentence to pages that are spread over the whole log."""
    survey, hosts = LocalHome(data).survey, synthetic.host_count(visits)

    def edit(url: str, txn: Transaction) -> None:
        page = txn.page(url)
        assert page and page.sha256
        text = (data / "public" / text_key(page.sha256)).read_bytes() + b"\nOne of %d edits.\n" % count
        (data / "public" / text_key(digest(text))).write_bytes(text)
        facts = {"sha256": digest(text), "meta_sha256": page.meta_sha256, "recipe": RECIPES[Format.HTML]}
        txn.record(page, Outcome.READ, None, time.time(), **facts)

    for serial in random.Random(count).sample(range(visits), count):
        survey.atomically(partial(edit, synthetic.page_url(serial % hosts, serial // hosts)))
    publish_ledger_here(survey, data)


def _edits(data: Path, visits: int) -> Iterator[Row]:
    """Each way of being told of the same edits."""
    survey = LocalHome(data).survey
    publish_site(survey)
    for count in (10, 1000):
        since, among = rfc3339(time.time()), f"{count:,} edits among {visits:,} pages"
        _edit(data, visits, count)
        began = time.process_time()
        publish_site(survey)
        spent = time.process_time() - began
        if (data / "public" / FEED_KEY).read_text().count('term="changed"') < min(count, 100):
            raise RuntimeError("the feed lacks some edits")
        yield f"The site's list and feed, {among}", "in proportion", f"{spent * 1000:.0f} ms of CPU"
        commands = {("changes",): "changed", ("changes", "--ignore", "^Built"): "changed", ("diff",): "+One of"}
        for arguments, mark in commands.items():
            cost = surveyor(*arguments, "--since", since, "--data", data)
            if cost.output.count(mark) != count:
                raise RuntimeError(f"{arguments} did not show {count} edits")
            measured = f"{cost.cpu:.2f} s of CPU, {cost.megabytes:.0f} MB"
            yield f"`{' '.join(arguments[:2])}`, {among}", "in proportion", measured


def _copy_table(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
        one.backup(other)


def _recoveries(data: Path, visits: int) -> Iterator[Row]:
    """The table is restored to what it was some readings ago."""
    table, backup, hosts = data / "survey.db", data.with_suffix(".db"), synthetic.host_count(visits)
    surveyor("recover", "--data", data)  # there is nothing to take up yet, but it publishes the site
    for lost in (100, 1000):
        _copy_table(table, backup)
        for serial in range(lost):
            html = f"<main><h1>Page {serial}</h1><p>One of {lost} later readings.</p></main>".encode()
            _log_reading(data, synthetic.page_url(serial % hosts, serial // hosts), html)
        _copy_table(backup, table)
        cost = surveyor("recover", "--json", "--data", data)
        if json.loads(cost.output)["entries"] != lost:
            raise RuntimeError(f"{lost} entries were not taken up: {cost.output}")
        yield f"`recover` of {lost:,} entries after {visits:,} visits", "in proportion", f"{cost.cpu:.2f} s of CPU"


def read_back(data: Path, visits: int) -> list[Row]:
    """For a store that `synthetic.build` made. It adds entries."""
    reading = [_look_ups(data, visits), _audit(data, visits), *_changes(data, visits)]
    return [*reading, *_edits(data, visits), *_one_page(data, visits), *_recoveries(data, visits)]


def measure(shared: Path) -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for visits in SIZES:
            data = Path(scratch, str(visits))
            rows += [_build(data, visits), *read_back(data, visits)]
    return rows


if __name__ == "__main__":
    show(measure(Path("../shared")))
