"""Whatever happens to a site and to the clock, a recovered backup equals the survey that went on."""

import os
import random
import shutil

import pytest

from surveyor.clock import DAY, HOUR
from surveyor.crawler.models import Page, pages_of
from surveyor.crawler.withdrawal import withdraw
from surveyor.ledger.publisher import KEY_FILE
from surveyor.ledger.recovery import recover
from surveyor.operate import ask_for
from surveyor.store.records import scan
from surveyor.tlog.keys import KeyFile
from surveyor.tlog.source import open_source
from tests.support.sites import NOINDEX, Answer, page, redirect, robots, words
from tests.support.surveys import Surveyor

PATHS = [f"/{name}" for name in "abcdef"]
RUNS = int(os.environ.get("RANDOM_HISTORIES", "12"))


class History:
    def __init__(self, seed, host, surveyor):
        self.chance, self.host, self.surveyor, self.clock = random.Random(seed), host, surveyor, surveyor.clock
        host.routes |= {"/": page(*PATHS), "/login": page(title="Sign in", head=NOINDEX)}
        host.routes |= {path: page(text=words(path)) for path in PATHS}
        surveyor.crawl(host.url())

    def step(self):
        events = (
            self.edit,
            self.edit,
            self.move,
            self.move,
            self.refuse,
            self.forbid,
            self.outage,
            self.jump,
            self.ban,
            self.refresh,
        )
        self.chance.choice(events)(self.chance.choice(PATHS))
        self.clock.sleep(self.chance.choice([HOUR, 1.1 * DAY, 2.1 * DAY, 15 * DAY, 15 * DAY]))
        self.surveyor.crawl(pages=self.chance.choice([None, None, 2]))

    def edit(self, path):
        links = self.chance.sample([*PATHS, "/g", "/h"], 2)
        self.host.routes[path] = page(*links, text=words(self.chance.randrange(4), self.chance.choice([10, 200])))

    def move(self, path):
        self.host.routes[path] = redirect(
            self.chance.choice([*PATHS, "/login", "/gate"]), self.chance.choice([301, 302])
        )

    def refuse(self, path):
        answers = [
            page(head=NOINDEX),
            page(headers={"X-Robots-Tag": "noarchive"}),
            *(Answer(status=n) for n in (404, 410, 500)),
        ]
        self.host.routes[path] = self.chance.choice(answers)

    def forbid(self, path):
        self.host.routes["/robots.txt"] = robots(
            f"User-agent: *\nDisallow: {self.chance.choice([path, '/gate', '/x'])}"
        )

    def outage(self, path):
        routes, notice = (
            self.host.routes,
            page(title="Wartung", text="Bald wieder da.", head=self.chance.choice(["", NOINDEX])),
        )
        self.host.routes = routes | dict.fromkeys(["/", *PATHS], self.chance.choice([notice, redirect("/login", 302)]))
        self.clock.pass_days(14.1)
        self.surveyor.live(HOUR / 2)
        self.host.routes = routes

    def jump(self, path):
        ahead = self.chance.choice([3 * HOUR, 20 * DAY, 365 * DAY])
        self.clock.time += ahead
        self.surveyor.crawl(pages=self.chance.choice([None, 1]))
        self.clock.time -= ahead
        if self.chance.random() < 0.5:
            self.surveyor.crawl()

    def refresh(self, path):
        self.edit(path)
        ask_for(self.surveyor.survey, [self.host.url(path)] * self.chance.randrange(2), print)
        self.surveyor.crawl(asked_only=True)

    def ban(self, path):
        withdraw(self.surveyor.survey, self.host.url(path))
        self.surveyor.home.publish()


def recorded(surveyor, host):
    pages = scan(surveyor.survey.table, Page, pages_of(host.host))
    facts = ("state", "sha256", "meta_sha256", "refusal", "moved_to", "moved_for_now", "texts")
    states = {each.url: [getattr(each, name) for name in facts] for each in pages if each.state}
    return states, [surveyor.survey.files.keys(folder) for folder in ("text/", "meta/")]


@pytest.mark.parametrize("seed", range(RUNS))
def test_a_recovered_store_has_the_states_and_files_of_the_live_one_and_goes_on(surveyor, site, tmp_path, seed):
    host = site()
    history = History(seed, host, surveyor)
    for round in range(2):
        live = history.surveyor
        for _ in range(history.chance.randrange(3)):
            history.step()
        live.survey.table.flush()
        restored = Surveyor(shutil.copytree(live.path, tmp_path / f"backup {round}"), live.clock)
        for _ in range(history.chance.randrange(2, 7)):
            history.step()
        recover(restored.survey, KeyFile(restored.path / KEY_FILE), open_source(str(live.public)))
        restored.home.publish()
        assert recorded(restored, host) == recorded(live, host)
        history.surveyor = restored
    history.step()
    assert history.surveyor.audit() == []
