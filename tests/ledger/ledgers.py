"""Ledgers made to order by the real publisher, and second opinions on them."""

import hashlib
import io
import json
import random
from contextlib import redirect_stdout
from functools import partial

from surveyor.cli.verify import run_audit
from surveyor.clock import DAY, rfc3339
from surveyor.crawler.models import Page, page_key
from surveyor.crawler.stored_settings import succeed
from surveyor.entries import Outcome, Visit, canonical, digest, visit_entry
from surveyor.ledger.publisher import publish_ledger_here
from surveyor.ledger.reader import open_log
from surveyor.ledger.url_index import Indexer, UrlIndex
from surveyor.settings import validate
from surveyor.store.folder import Folder
from surveyor.store.layout import meta_key, text_key
from surveyor.store.records import read
from surveyor.tlog import tiles
from surveyor.tlog.checkpoint import Signer, new_secret
from surveyor.tlog.source import open_source

HOST = "http://127.0.0.1"
START = 1_800_000_000.0


def entry(path="/", at=START, outcome=Outcome.NO_TEXT, **fields):
    url = path if "://" in path else HOST + path
    facts = {"depth": 0, "seed": f"{HOST}/", **fields}
    return visit_entry(Visit(url=url, outcome=outcome, fetched_at=rfc3339(at), **facts).as_dict())


class Ledger:
    """Visits go through a transaction, as a fetcher's would. They claim no request, so conduct is not at issue."""

    def __init__(self, surveyor):
        self.survey, self.data, self.public = surveyor.survey, surveyor.path, surveyor.public
        self.count = 0
        if self.survey.stored_settings is None:  # in force, and kept out of the log
            settings = validate({"seeds": [HOST]})
            self.survey.policy.use(settings, succeed(None, settings, START))

    def visit(self, path, outcome=Outcome.READ, text=None, **facts):
        sha256 = digest(text := (text or f"The text of {path}\n").encode()) if outcome == Outcome.READ else None
        if sha256:
            (self.public / "text").mkdir(parents=True, exist_ok=True)
            (self.public / text_key(sha256)).write_bytes(text)
        self.survey.clock.sleep(1)
        self.survey.atomically(partial(self._record, HOST + path, outcome, sha256, facts))
        self.count += 1
        return sha256

    def _record(self, url, outcome, sha256, facts, txn):
        page = txn.page(url) or Page(url, 0, f"{HOST}/", 0.0, due_at=0.0)
        txn.record(page, outcome, None, self.survey.clock.now(), sha256=sha256, **facts)

    def withdraw(self, path):
        assert read(self.survey.table, Page, page_key(HOST + path)).texts
        self.visit(path, Outcome.WITHDRAWN)

    def fill(self, size):
        """Read pages until the log would have this size."""
        while self.count < size:
            self.visit(f"/{self.count}")
        return self

    def publish(self):
        publish_ledger_here(self.survey, self.data)
        return self

    def log(self):
        return open_log(open_source(str(self.public)), remember=False)

    def paths(self):
        return [found["url"].removeprefix(HOST) for _, found in self.log().entries() if found["type"] == "visit"]

    def files(self):
        return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in self.public.rglob("*")}


def forge(public, entries, signer=None):
    """A log of any bytes, as whoever holds a key can make one. Gives the signer."""
    signer = signer or Signer(new_secret("forged.example/ledger"))
    files, root = tiles.grow(0, {}, entries)
    named = {tile.key: data for tile, data in files.items()}
    named |= {"ledger/key": str(signer.verifier).encode(), "ledger/checkpoint": signer.sign(len(entries), root)}
    for key, data in named.items():
        (public / key).parent.mkdir(parents=True, exist_ok=True)
        (public / key).write_bytes(data)
    return signer


class ScriptedLog:
    """A log written entry by entry, with its files and index, for turns of events that a crawl is slow to reach."""

    def __init__(self, public):
        self.public, self.entries, self.signer = public, [], None
        self.files = Folder(public, public.with_name("scratch"))

    def add(self, day, path, outcome, **fields):
        self.entries.append(entry(path, START + day * DAY, outcome, **fields))

    def read(self, day, path, text, link="/", outcome=Outcome.READ, recipe="qed-text/2", **fields):
        text, meta = f"{text}\n".encode(), canonical({"links": [{"text": "Download", "href": link}]})
        (self.public / "text").mkdir(parents=True, exist_ok=True)
        (self.public / "meta").mkdir(exist_ok=True)
        (self.public / text_key(digest(text))).write_bytes(text)
        (self.public / meta_key(digest(meta))).write_bytes(meta)
        meta_sha256 = None if recipe == "qed-text/1" else digest(meta)
        self.add(day, path, outcome, sha256=digest(text), meta_sha256=meta_sha256, recipe=recipe, **fields)

    def move(self, day, path, target):
        self.add(day, path, Outcome.REDIRECT, links=[HOST + target], moved_to=HOST + target)

    def pad(self, day, count):
        self.entries += [entry(f"/other/{len(self.entries) + n}", START + day * DAY) for n in range(count)]

    def publish(self, batch=200):
        self.signer = forge(self.public, list(map(canonical, self.entries)), self.signer)
        while (indexer := Indexer(self.files)).size < len(self.entries):
            added = self.entries[indexer.size : indexer.size + batch]
            indexer.add(enumerate(added, indexer.size), indexer.size + len(added))
        return self

    def drop_tags(self):
        """Cut the index's rows down to the three lists that the first release wrote."""
        for path in self.public.glob("index/*.json"):
            node = json.loads(path.read_bytes())
            path.write_bytes(canonical(node | {"rows": ["|".join(row.split("|")[:4]) for row in node["rows"]]}))


def random_history(script, seed, folder=""):
    """Thirty days, with one reading a day: pages come, change, move onto each other, go and are withdrawn."""
    chance = random.Random(seed)
    for number in range(30):
        path, other = chance.sample([f"{folder}/{n}" for n in range(2 + number // 3)][-5:], 2)
        if (luck := chance.random()) < 0.55:
            script.read(number, path, chance.choice(["One", "Two", "Three"]))
        elif luck < 0.88:
            script.move(number, path, chance.choice([other, f"{folder}/{2 + number // 3}"]))
        elif luck < 0.96:
            script.add(number, path, Outcome.HTTP_ERROR, reason="status_404")
        else:
            script.add(number, path, Outcome.WITHDRAWN, reason="operator")


def day(number):
    return rfc3339(START + number * DAY)


def rfc6962(entries):
    """The root by the RFC's own recursion, sharing nothing with the tiles."""
    if len(entries) <= 1:
        return hashlib.sha256(b"\0" + entries[0] if entries else b"").digest()
    split = 1 << (len(entries) - 1).bit_length() - 1
    return hashlib.sha256(b"\1" + rfc6962(entries[:split]) + rfc6962(entries[split:])).digest()


def audited(source, key=None, since=None):
    """The command's exit code and JSON, with `faults` added: the details of the checks that failed."""
    with redirect_stdout(io.StringIO()) as output:
        code = run_audit(str(source), key, since, True)
    report = json.loads(output.getvalue())
    return code, report | {"faults": [check["detail"] for check in report["checks"] if check["ok"] is False]}


def look_up(source, url):
    """One URL's postings, and how many entries are indexed."""
    index = UrlIndex(source)
    return index.postings(url), index.covered
