"""After a simulation: is every request in the ledger once, every link in the frontier, and every text in its place?"""

import gzip
import json
from collections import Counter

from surveyor.clock import rfc3339
from surveyor.crawler.models import Page, pages_of
from surveyor.crawler.survey import Survey
from surveyor.export.manifest import Selection
from surveyor.export.write import export
from surveyor.ledger.reader import open_log
from surveyor.store.records import scan
from surveyor.tlog.source import OwnFiles
from tests.simulation.observer import Corpus, outage_objections
from tests.support.surveys import command


def visits_of(world):
    log = open_log(OwnFiles(world.folder.files), remember=False)
    return [entry for _, entry in log.entries() if entry["type"] == "visit"]


def corpus_objections(world):
    """The observer's judgement of a real export, and of the public store."""
    public, out = world.folder.files.root, world.folder.path / "export"
    export(open_log(OwnFiles(world.folder.files), remember=False), out, selection=Selection(all=True))
    rows = [
        json.loads(line)
        for shard in sorted(out.glob("data/*.gz"))
        for line in gzip.decompress(shard.read_bytes()).splitlines()
    ]
    moved = {each.url for each in world.web.exchanges if each.status == 301}  # an alias may be an address that moved
    exported = {url: row["text"] for row in rows for url in (row["url"], *set(row["aliases"]) - moved)}
    corpus = Corpus(world.web.exchanges)
    assert corpus.refused
    texts = [file.read_text() for file in public.glob("text/*")]
    return [*corpus.objections(exported, texts), *outage_objections(world.web.exchanges, world.days, exported)]


def discrepancies(world):
    survey = Survey(world.folder.table, world.folder.files, world.clock)
    hosts = {host.name: host for host in survey.hosts()}
    pages = {page.url: page for name in hosts for page in scan(survey.table, Page, pages_of(name))}
    visits = visits_of(world)
    yield from _requests(world.web.exchanges, visits)
    yield from _texts(survey.files, visits, pages)
    if (audit := command("audit", world.folder.path)).returncode:
        yield f"the audit fails: {audit.stdout}"
    followed = {link for visit in visits for link in visit["links"] or ()}
    yield from (f"a followed link is not in the frontier: {url}" for url in followed - pages.keys())
    for name, host in hosts.items():
        if host.tally != Counter(page.standing for url, page in pages.items() if f"//{name}/" in url):
            yield f"the tally of {name} is wrong"


def _requests(exchanges, visits):
    recorded = Counter((visit["url"], visit["fetched_at"]) for visit in visits if visit["elapsed_ms"] is not None)
    for exchange in exchanges:
        times = recorded[exchange.url, rfc3339(exchange.began + exchange.skew)]
        if not exchange.url.endswith(".txt") and times != 1 and not (exchange.lost and times == 0):
            yield f"recorded {times} times: {exchange.url} at {exchange.began:.2f}"


def _texts(files, visits, pages):
    versions = {}
    for visit in visits:
        if visit["outcome"] == "withdrawn":
            versions.pop(visit["url"], None)
        elif visit["sha256"]:
            versions.setdefault(visit["url"], set()).add(visit["sha256"])
    owed = set().union(*versions.values())
    stored = {key.removeprefix("text/") for key in files.keys("text/")}
    noted = {sha256 for page in pages.values() for sha256 in page.noted}
    yield from (f"a text is missing without a withdrawal: {sha256}" for sha256 in owed - stored)
    yield from (f"a text is public without a holder: {sha256}" for sha256 in stored - owed - noted)
