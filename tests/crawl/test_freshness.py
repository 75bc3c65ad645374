"""Pages that are read before their time: on request, and when a sitemap's date moves on."""

import pytest

import surveyor as api
from surveyor.clock import DAY, rfc3339
from surveyor.crawler import freshness
from surveyor.errors import UsageError
from surveyor.operate import ask_for, not_refreshed
from tests.support.sites import NOINDEX, Answer, page, redirect, robots, words
from tests.support.surveys import command, json_lines


def refresh(surveyor, *urls, prefix=False):
    ask_for(surveyor.survey, urls, print, prefix=prefix)
    return surveyor.crawl(asked_only=True)


@pytest.mark.parametrize("tick", [0, 180])
def test_refresh_reads_those_pages_once_and_no_others(surveyor, site, tick):
    host = site({"/": page("/docs/a", "/docs/b", "/other")})
    surveyor.crawl(host.url(), limits={"tick_seconds": tick, "cooldown_seconds": 20})
    host.routes["/docs/a"] = page("/docs/new", text=words(1, 300))
    [visit] = refresh(surveyor, host.url("/docs/a"))
    assert (visit.outcome, visit.early) == ("read", "refresh")
    assert refresh(surveyor, host.url("/docs/"), prefix=True).outcomes() == dict.fromkeys(
        ["/docs/a", "/docs/b"], "unchanged"
    )
    assert len(refresh(surveyor)) == 4 and surveyor.audit() == []
    assert [(visit.url, visit.early) for visit in surveyor.crawl()] == [(host.url("/docs/new"), None)]


def test_refresh_obeys_robots_txt_and_a_pause(surveyor, site, clock):
    host = site({"/": page("/a", "/b", "/c")})
    surveyor.crawl(host.url())
    host.routes |= {"/robots.txt": robots("User-agent: *\nDisallow: /a"), "/b": Answer(status=429)}
    clock.pass_days(2)
    assert refresh(surveyor, host.url("/a")).outcomes() == {"/a": "withdrawn"} and host.paths.count("/a") == 1
    refresh(surveyor, host.url("/b"))
    assert refresh(surveyor, host.url("/c")) == []
    clock.sleep(700)
    assert surveyor.crawl()[0].url == host.url("/c")


def test_a_waiting_page_that_is_asked_for_or_wanted_goes_first(surveyor, site):
    host = site({"/": page("/a", "/b", "/json", "/z")})
    surveyor.crawl(host.url(), pages=1)
    assert (
        freshness.bring_forward(
            surveyor.survey, freshness.waiting_pages(surveyor.survey), lambda each: "json" in each.url
        )
        == 1
    )
    ask_for(surveyor.survey, [host.url("/z")], print)
    assert list(surveyor.crawl().outcomes()) == ["/z", "/json", "/a", "/b"]


def test_refresh_of_an_unknown_page_asks_for_nothing(surveyor, site):
    host = site()
    surveyor.crawl(host.url())
    with pytest.raises(UsageError, match="surveyor crawl"):
        refresh(surveyor, host.url(), host.url("/unknown"))
    assert surveyor.crawl() == []


def test_the_command_and_the_api_crawl_and_refresh_alike(site, tmp_path):
    host, data = site({"/": page("/a")}), tmp_path / "surveyor-data"
    assert api.crawl(host.url(), data, cooldown=0, uses="Search, ai-input") == api.Run({"read": 2}, 2, 0, [])
    host.routes["/a"] = page(text=words(1, 300))
    again = command("crawl", host.url("/a"), cwd=tmp_path)
    assert f"surveyor refresh {host.url('/a')}" in again.stderr and "no visits" in again.stdout
    done = command("refresh", f"{host.host}:{host.port}/a", cwd=tmp_path)
    assert done.returncode == 0 and "1 read" in done.stdout
    assert api.refresh(data=data).outcomes == {"unchanged": 2}
    assert [visit["early"] for visit in json_lines(command("log", "--json", cwd=tmp_path).stdout)][1:3] == [
        None,
        "refresh",
    ]
    assert command("audit", data).returncode == 0


def test_init_writes_all_of_a_surveys_settings(surveyor, site, tmp_path):
    host = site()
    surveyor.crawl_whole(*(host.url(f"/{name}/") for name in "abcd"))
    assert "4 seeds" in command("init", "--data", surveyor.path, cwd=tmp_path).stdout
    done = command("crawl", "--config", "surveyor.toml", "--data", surveyor.path, cwd=tmp_path)
    assert "holds 4 pages" in done.stdout and "set aside" not in done.stderr


class Dated:
    """A site whose sitemap gives each page's last edit, unless `stamp` is set."""

    def __init__(self, site, clock, count):
        self.clock, self.stamp = clock, None
        self.edited = {f"/p{n}": clock.now() - DAY for n in range(count)}
        self.host = site({"/": page(*self.edited), "/sitemap.xml": self.sitemap})

    def edit(self, path):
        self.edited[path] = self.clock.now()
        self.host.routes[path] = page(text=words(self.clock.now(), 300))

    def sitemap(self, handler):
        dates = {path: rfc3339(self.stamp() if self.stamp else at) for path, at in self.edited.items()}
        items = (f"<url><loc>{self.host.url(path)}</loc><lastmod>{at}</lastmod></url>" for path, at in dates.items())
        return Answer(f"<urlset>{''.join(items)}</urlset>")


def next_day(surveyor):
    surveyor.clock.pass_days(1.01)
    return surveyor.crawl()


@pytest.mark.parametrize("follows", [True, False])
def test_a_page_whose_date_has_moved_on_is_read_within_a_day(surveyor, site, follows):
    docs = Dated(site, surveyor.clock, 60)
    surveyor.crawl(docs.host.url(), site_files=True, follow_lastmod=follows, limits={"links_per_page": 99})
    edited = [f"/p{n}" for n in range(40)]
    for path in edited:
        docs.edit(path)
    visits = next_day(surveyor)
    assert visits.outcomes() == dict.fromkeys(edited * follows, "read") and all(
        each.early == "lastmod" for each in visits
    )
    assert next_day(surveyor) == [] and surveyor.audit() == []


def test_dates_that_move_in_vain_lose_their_right_and_true_ones_win_it_back(surveyor, site, clock):
    docs = Dated(site, clock, 100)
    docs.stamp = clock.now
    assert len(surveyor.crawl_whole(docs.host.url())) == 101
    assert [len(next_day(surveyor)) for _ in range(4)] == [20, 5, 5, 5]
    docs.stamp = None
    for path in docs.edited:
        docs.edit(path)
    assert [len(next_day(surveyor)) for _ in range(3)] == [20, 80, 0]
    assert surveyor.audit() == []


def swagger(address):
    return Answer(f"<title>API</title><div id=app></div><script>SwaggerUIBundle({{url: '{address}'}})</script>")


def test_refreshing_a_page_that_needs_scripts_refreshes_its_source(surveyor, site):
    specification = '{"openapi": "3.1.0", "info": {"title": "Orders"}, "paths": {"/orders": {"get": {}}}}'
    source = Answer(specification.encode(), headers={"Content-Type": "application/json"})
    host = site({"/docs": swagger("/openapi.json"), "/openapi.json": source})
    surveyor.crawl_whole(host.url("/docs"))
    assert refresh(surveyor, host.url("/docs")).outcomes() == {"/docs": "no_text", "/openapi.json": "unchanged"}


def test_a_source_on_another_host_is_named_and_not_requested(surveyor, site):
    other = site()
    [told] = surveyor.crawl_whole(site({"/docs": swagger(other.url("/api.json"))}).url("/docs")).told
    assert f"is drawn from {other.url('/api.json')}" in told and not other.paths


def test_refresh_gets_the_ticks_budget_while_other_hosts_have_pages_waiting(surveyor, site):
    hosts = [site({"/": page("/a", "/b")}) for _ in range(3)]
    surveyor.crawl(*(host.url() for host in hosts), pages=3, limits={"tick_seconds": 180, "pages_per_tick": 2})
    assert [len(refresh(surveyor, host.url())) for host in hosts] == [1, 1, 1]


def test_a_refresh_during_an_outage_leaves_a_ledger_that_passes_audit(surveyor, site, clock):
    host = site({"/": page(text=words(1, 300))})
    surveyor.crawl(host.url())
    host.routes["/"] = page(title="Wartung", text="Bald wieder da.")
    clock.pass_days(14.1)
    surveyor.live(DAY / 5)
    assert len(refresh(surveyor)) == len(surveyor.live(DAY)) == 1 and surveyor.audit() == []


def test_refreshing_everything_during_an_outage_deletes_three_pages_at_most(surveyor, site):
    paths = [f"/{n}" for n in range(8)]
    host = site({"/": page(*paths)})
    surveyor.crawl(host.url())
    host.routes |= dict.fromkeys(["/", *paths], page(title="Wartung", text="Bald wieder da.", head=NOINDEX))
    assert len(refresh(surveyor)) == 3 and "as in an outage" in not_refreshed(surveyor.survey)[0]
    assert len(refresh(surveyor, *list(surveyor.current())[:1])) == 1 and len(surveyor.current()) == 5
    surveyor.live(1.1 * DAY)
    assert surveyor.current() == {} and surveyor.audit() == []


def test_refresh_follows_a_redirect_old_or_new(surveyor, site):
    host = site({"/a": redirect("/a/")})
    surveyor.crawl(host.url("/a"))
    host.routes["/a/"] = redirect("/b")
    assert refresh(surveyor, host.url("/a")).outcomes() == {"/a": "redirect", "/a/": "redirect", "/b": "read"}


def test_a_date_in_the_future_that_was_put_right_hides_no_later_edit(surveyor, site, clock):
    host = site()

    def list_as_of(moment):
        entry = f"<url><loc>{host.url()}</loc><lastmod>{rfc3339(moment)}</lastmod></url>"
        host.routes["/sitemap.xml"] = Answer(f"<urlset>{entry}</urlset>")

    list_as_of(clock.now() + 3650 * DAY)
    surveyor.crawl_whole(host.url())
    surveyor.live(2.5 * DAY)
    host.routes["/"] = page(text=words(1, 300))
    list_as_of(clock.now())
    assert surveyor.live(2 * DAY).outcomes() == {"/": "read"} and surveyor.audit() == []
