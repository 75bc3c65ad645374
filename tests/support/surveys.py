"""A real survey in a temporary folder, on a clock that jumps instead of sleeping."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager

from surveyor.clock import DAY
from surveyor.crawler.frontier import Frontier, outlook
from surveyor.crawler.runner import Runner
from surveyor.crawler.status import host_report
from surveyor.crawler.stored_settings import apply_settings
from surveyor.http.client import HttpClient
from surveyor.ledger.audit import audit
from surveyor.ledger.reader import OwnLog, open_log
from surveyor.ledger.replay import replay
from surveyor.local import LocalHome
from surveyor.settings import validate, whole_site
from surveyor.site.server import open_server
from surveyor.store.layout import text_key
from surveyor.tlog.source import OwnFiles


class JumpingClock:
    def __init__(self, start=1_800_000_000.0):
        self.time = start

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += max(seconds, 0)

    def pass_days(self, days):
        self.sleep(days * DAY)


class Visits(list):
    """The watcher of a run: it keeps the visits."""

    visited = list.append

    def __init__(self):
        super().__init__()
        self.told = []
        self.tell = self.told.append

    def read_file(self, claim, response):
        pass

    def left_behind(self, url, target):
        pass

    def waiting(self, in_flight, until, host):
        pass

    def outcomes(self):
        """Each path's last outcome."""
        return {"/" + visit.url.split("/", 3)[3]: visit.outcome for visit in self}

    def of(self, url):
        return [visit for visit in self if visit.url == url]


class Surveyor:
    def __init__(self, path, clock):
        self.path, self.clock = path, clock
        self.home = LocalHome(path, create=True, clock=clock)
        self.survey = self.home.survey
        self.public = path / "public"

    def apply_settings(self, *seeds, limits=None, **settings):
        """There is no tick budget, and a cooldown of a second, unless `limits` says otherwise."""
        limits = {"tick_seconds": 0, "cooldown_seconds": 1, **(limits or {})}
        apply_settings(self.survey, validate({"seeds": list(seeds), "limits": limits, **settings}))

    def crawl(self, *seeds, pages=None, client=None, asked_only=False, **settings):
        """Run to the end, under new settings if seeds are given. Returns this run's visits."""
        if seeds:
            self.apply_settings(*seeds, **settings)
        visits, client = Visits(), client or HttpClient(self.clock)
        Runner(self.survey, client, self.home.publish, visits).run(pages=pages, asked_only=asked_only)
        client.close()
        return visits

    def crawl_whole(self, *seeds, pages=None):
        """With the settings that typed URLs get, but this class's pace."""
        settings = whole_site(seeds)
        settings["limits"]["delay_factor"] = 0
        return self.crawl(*settings.pop("seeds"), pages=pages, **settings)

    def live(self, seconds):
        """Crawl whenever a page is due, as `--watch` would, for this long. Returns the visits."""
        visits, end = Visits(), self.clock.now() + seconds
        while self.clock.now() < end:
            visits += self.crawl()
            survey, now = self.survey, self.clock.now()
            due = (outlook(Frontier(survey.table, survey.policy, host, now), now).page_at for host in survey.hosts())
            self.clock.sleep(max(min(end, now + DAY, *due) - now, 1))
        return visits

    def audit(self):
        """What `audit` finds wrong."""
        report = audit(open_log(OwnFiles(self.survey.files), remember=False), lambda *progress: None)
        return [*report.ledger_faults, *report.text_faults, *report.breaches, *report.lingering]

    def current(self):
        """The current pages' digests by URL, from the ledger. The table must count as many."""
        with replay(OwnLog(self.survey.files).entries()) as db:
            pages = dict(db.execute("SELECT url, sha256 FROM page WHERE state = 'current'"))
        assert len(pages) == sum(host.tally.get("read", 0) for host in self.survey.hosts())
        return pages

    def left_out(self, site):
        return host_report(self.survey, self.survey.host(site.host)).left_out

    def files_with(self, word):
        return [path for path in self.path.rglob("*") if path.is_file() and word.encode() in path.read_bytes()]

    def text(self, sha256):
        data = self.survey.files.get(text_key(sha256))
        return data and data.decode()


def command(*arguments, **options):
    """Run `surveyor` as a process."""
    argv = [sys.executable, "-m", "surveyor", *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, text=True, timeout=120, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@contextmanager
def serving(public, port=None, private=None):
    """Serve a public folder on another thread until the block ends. Gives the site's address."""
    with open_server(public, port, private) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()
