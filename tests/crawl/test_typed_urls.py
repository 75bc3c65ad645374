"""A survey made from a pasted address: its section, pace, order and uses."""

from itertools import pairwise

import pytest

from surveyor.clock import DAY
from surveyor.configure import Options
from surveyor.crawler.stored_settings import apply_settings
from surveyor.errors import UsageError
from surveyor.http.sections import manual_around
from surveyor.operate import start
from surveyor.settings import load, render, validate, whole_site
from tests.support.sites import Answer, page, redirect, robots

HEADER = ["/", "/blog/", "/pricing"]
MANAGED = "User-agent: *\nContent-Signal: search=yes,ai-train=no,use=reference\nAllow: /"


def paste(surveyor, *urls, pages=None, **options):
    """As `surveyor crawl URL`. Gives the visits, with all that was said in their `told`."""
    told = []
    start(surveyor.path, Options(urls, **options), told.append, clock=surveyor.clock)
    surveyor.survey.refresh()
    visits = surveyor.crawl(pages=pages)
    visits.told[:0] = told
    return visits


@pytest.mark.parametrize(
    ("seed", "links", "folder"),
    [
        (
            "/docs/start/install",
            ["/docs/start/next", "/docs/api/a", "/docs/api/b", "/docs/guides/a", *HEADER],
            "/docs/",
        ),
        (
            "/docs/start/install/",
            [*(f"/docs/start/{n}" for n in range(9)), "/docs/api/", "/docs/cli/", *HEADER],
            "/docs/",
        ),
        ("/reference/overview", ["/reference/a", "/reference/b", "/"], "/reference/"),
        ("/docs/mail/intro", [*(f"/docs/mail/{n}" for n in range(30)), "/docs/chat/", "/docs/"], "/docs/mail/"),
        ("/start/install", ["/start/next", "/api/a", "/guides/a"], "/"),
        (
            "/en/2.0/ref/a.html",
            ["/en/2.0/intro/", "/en/1.0/ref/a.html", "/fr/2.0/ref/a.html", "/en/2.0/faq/"],
            "/en/2.0/",
        ),
        ("/docs/15/a.html", ["/docs/14/a.html", "/docs/13/a.html", "/docs/15/b.html"], "/docs/15/"),
        ("/p/lib/json.html", [*(f"/p/lib/{n}.html" for n in range(40)), "../index.html"], "/p/"),
        ("/docs/api/", ["/docs/api/a", "/docs/b", "/docs/c", "/docs/d"], "/docs/api/"),
        ("/docs/api/index.html", ["/docs/api/a", "../b"], "/docs/api/"),
        ("/docs/", ["/", "/blog/"], "/docs/"),
        ("/docs/a.html", [], "/docs/"),
        ("/guide/a", ["/guide/b", "/"], "/guide/"),
        ("/docs/start/a", ["/docs/start/b", "/docs/api", *(f"/footer-{n}" for n in range(9))], "/docs/"),
        ("/api/src-html/org/jar/Jar.html", [], "/api/"),
    ],
)
def test_the_manual_around_a_page(seed, links, folder):
    host = "https://d.test"
    above = host + seed.rsplit("/", 2)[0]
    relative = [above + link[2:] for link in links if link.startswith("../")]
    absolute = [host + link for link in links if link.startswith("/")]
    assert manual_around(host + seed, absolute + relative, relative) == host + folder


def manual(site):
    menu = ["/docs/start/install", "/docs/start/next", "/docs/api/a", "/docs/api/b", "/docs/guides/a"]
    return site(dict.fromkeys(menu, page(*menu, *HEADER))), set(menu)


def test_one_page_of_a_manual_gives_the_manual_and_says_so(surveyor, site):
    host, menu = manual(site)
    visits = paste(surveyor, host.url("/docs/start/install"))
    assert set(visits.outcomes()) == menu and surveyor.audit() == []
    assert visits.told == [
        f"{host.url('/docs/start/install')} is one page of a manual, so the survey reads all of {host.url('/docs/')}"
    ]


def test_what_was_found_outlasts_the_file_that_knew_nothing_of_it(surveyor, site, tmp_path):
    host, menu = manual(site)
    host.routes["/"] = page()
    host.routes["/go"] = redirect("/docs/start/install")
    (file := tmp_path / "made.toml").write_text(render(validate(whole_site([host.url("/go")]))))
    paste(surveyor, config=file)
    assert paste(surveyor, config=file) == [] and set(surveyor.current()) == set(map(host.url, menu))
    apply_settings(surveyor.survey, load(file))  # as a stack does at each tick
    assert surveyor.crawl() == []
    file.write_text(render(surveyor.survey.settings))
    assert load(file) == surveyor.survey.settings


def test_a_file_that_does_not_link_to_its_manuals_front_page_leads_there_too(surveyor, site):
    host = site({"/api/jar.html": page("lid.html"), "/api/": page("guide.html", "/shop")})
    assert list(paste(surveyor, host.url("/api/jar.html")).outcomes()) == [
        "/api/jar.html",
        "/api/",
        "/api/lid.html",
        "/api/guide.html",
    ]
    assert surveyor.audit() == []


def test_nothing_widens_a_files_globs(surveyor, site):
    host, _ = manual(site)
    host.routes["/docs/start/old"] = redirect("/docs/api/a")
    seeds = [host.url("/docs/start/install"), host.url("/docs/start/old")]
    apply_settings(surveyor.survey, validate(whole_site(seeds) | {"include": ["*/docs/start/*"]}))
    assert all(path.startswith("/docs/start/") for path in surveyor.crawl().outcomes())


def test_the_wait_is_a_second_or_ten_times_the_last_response(surveyor, site, clock):
    def taking(seconds):
        return lambda handler: clock.sleep(seconds) or page()

    host = site(
        {
            "/": page("/quick", "/slow", "/stuck", "/last"),
            "/quick": taking(0.05),
            "/slow": taking(0.5),
            "/stuck": taking(9),
        }
    )
    began = clock.now()
    paste(surveyor, host.url())
    waits = {earlier.path: round(later.began - earlier.ended, 1) for earlier, later in pairwise(host.seen)}
    assert [waits[path] for path in ("/robots.txt", "/quick", "/slow", "/stuck")] == [1, 1, 5, 60]
    assert host.seen[2].path == "/" and host.seen[2].began - began < 3 and surveyor.audit() == []


def test_a_store_keeps_its_pace_and_a_cooldown_ends_the_delay_factor(surveyor, site):
    host = site()
    surveyor.apply_settings(host.url(), limits={"cooldown_seconds": 20})
    paste(surveyor, host.url("/a"), pages=1)
    assert (surveyor.survey.limits.cooldown_seconds, surveyor.survey.limits.delay_factor) == (20, 0)
    limits = start(surveyor.path / "new", Options([host.url()], cooldown=3), print).survey.limits
    assert (limits.cooldown_seconds, limits.delay_factor) == (3, 0)


def test_a_quicker_pace_for_ones_own_site_does_not_reach_a_stranger(tmp_path):
    stranger = Options(["https://docs.example.test/"], contact="ops@example.org")
    start(tmp_path, Options(["http://localhost:1/"], cooldown=0), print)
    limits = start(tmp_path, stranger, print).survey.limits
    assert (limits.cooldown_seconds, limits.delay_factor) == (1, 10)
    with pytest.raises(UsageError, match="would hurry too"):
        start(tmp_path, Options(["http://localhost:1/"], cooldown=1), print)


def test_the_manuals_own_pages_come_first(surveyor, site):
    late = ["/1.0/", "/ja/", "/2.0/genindex.html", "/2.0/_modules/jar.html", "/2.0/whatsnew/2.0.html"]
    host = site({"/": page(*late, "/2.0/"), "/2.0/": page("z", "a"), "/2.0/z": page("deep"), "/1.0/": page("a")})
    host.routes["/sitemap.xml"] = Answer(f"<urlset><url><loc>{host.url('/2.0/listed')}</loc></url></urlset>")
    order = list(paste(surveyor, host.url()).outcomes())
    assert order == ["/", "/2.0/", "/2.0/z", "/2.0/a", "/2.0/deep", "/2.0/listed", *late[2:], "/1.0/", "/ja/", "/1.0/a"]


@pytest.mark.parametrize(
    ("routes", "uses", "publish"),
    [
        ({"/robots.txt": robots(MANAGED)}, ["search", "ai-input"], False),
        ({"/robots.txt": robots("User-agent: *\nContent-Signal: ai-train=no")}, ["search", "ai-input"], True),
        ({"/": page("/a", headers={"X-Robots-Tag": "noarchive"})}, ["search", "ai-input", "ai-train"], False),
        ({"/": page("/a", headers={"Content-Signal": "ai-train=no, use=reference"})}, ["search", "ai-input"], False),
    ],
)
def test_an_empty_survey_gives_up_training_or_publishing_and_reads_on(surveyor, site, routes, uses, publish):
    host = site({"/": page("/a"), **routes})
    visits = paste(surveyor, host.url())
    settings = surveyor.survey.settings
    assert visits.outcomes() == {"/": "read", "/a": "read"} and host.paths.count("/") == 1
    assert (settings.uses, settings.publish, surveyor.public.exists()) == (uses, publish, publish)
    assert f"so this is now a {'public' if publish else 'private'} survey" in visits.told[0]
    assert paste(surveyor, host.url()) == [] and surveyor.audit() == []


@pytest.mark.parametrize("signal", ["search=no", "ai-input=no, ai-train=no", "use=immediate"])
def test_search_and_ai_input_are_never_given_up(surveyor, site, signal):
    host = site({"/robots.txt": robots(f"User-agent: *\nContent-Signal: {signal}")})
    assert paste(surveyor, host.url()).outcomes() == {"/": "opted_out"}
    assert (len(surveyor.survey.settings.uses), surveyor.survey.settings.publish) == (3, True)


def test_uses_that_were_chosen_are_not_given_up(surveyor, site):
    host = site({"/robots.txt": robots(MANAGED)})
    assert paste(surveyor, host.url(), uses=["search", "ai-train"]).outcomes() == {"/": "opted_out"}


def test_a_survey_that_holds_pages_names_the_command_that_narrows_it(surveyor, site):
    strict = site({"/robots.txt": robots(MANAGED)})
    paste(surveyor, site().url())
    visits = paste(surveyor, strict.url())
    assert visits.outcomes() == {"/": "opted_out"} and surveyor.survey.settings.publish
    assert "surveyor crawl --uses search,ai-input --private" in visits.told[0]
    assert paste(surveyor, uses=["search", "ai-input"], private=True).outcomes() == {"/": "read"}


def test_a_change_that_drops_pages_says_how_many_before_it_is_made(surveyor, site, tmp_path):
    host = site({"/a/": page("1"), "/b/": page("1", "2")})
    paste(surveyor, host.url("/a/"), host.url("/b/"))
    (file := tmp_path / "one.toml").write_text(render(validate(whole_site([host.url("/a/")]))))
    told = []

    def refuse():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        start(surveyor.path, Options(config=file), told.append, refuse, surveyor.clock)
    assert "set aside up to 3 of the pages" in told[0] and surveyor.crawl() == []


@pytest.mark.parametrize("tick", [0, 180])
def test_a_run_is_one_pass_however_soon_pages_fall_due(surveyor, site, tick):
    host = site({"/": page(*(f"/{n}" for n in range(12)))})
    surveyor.apply_settings(host.url(), site_files=True, limits={"revisit_days": 0.0001, "tick_seconds": tick})
    assert len(surveyor.crawl(pages=100)) == 13 and host.paths.count("/sitemap.xml") == 1
    surveyor.clock.sleep(60)
    assert len(surveyor.crawl(pages=100)) == 13


@pytest.mark.parametrize("at_first", [True, False])
def test_an_outage_does_not_widen_the_section(surveyor, site, clock, at_first):
    outage = redirect("/maintenance.html", 302)
    host = site({"/docs": outage if at_first else redirect("/docs/"), "/docs/": page("a", "/shop")})
    paste(surveyor, host.url("/docs"))
    host.routes["/docs"] = outage if at_first else redirect("/status/", 302)
    clock.pass_days(15)
    paste(surveyor)
    assert surveyor.survey.settings.globs == [host.url("/docs/*")] and not surveyor.survey.settings.sections


@pytest.mark.parametrize(
    ("target", "status", "days", "held"),
    [("/manual/", 301, 0, 2), ("/manual/", 302, 1, 0), ("/manual/", 302, 3, 2), ("/", 301, 3, 0)],
)
def test_a_survey_follows_its_manual_when_that_moves_for_good(surveyor, site, clock, target, status, days, held):
    host = site({"/docs/": page("a"), "/manual/": page("a")})
    paste(surveyor, host.url("/docs/"))
    host.routes |= {"/docs/": redirect(target, status), "/docs/a": redirect(f"{target}a", status)}
    clock.pass_days(15)
    surveyor.live(days * DAY + 60)
    assert len(surveyor.current()) == held and surveyor.audit() == []


@pytest.mark.parametrize(("seed", "read"), [("/docs/start/a", 4), ("/docs/api", 2)])
def test_where_scripts_draw_the_menu_the_sitemap_shows_the_manual(surveyor, site, seed, read):
    host, listed = (
        site(),
        ["/docs/start/a", "/docs/start/b", "/docs/api", "/docs/api/c", *(f"/shop/{n}" for n in range(9))],
    )
    host.routes["/sitemap.xml"] = Answer("\n".join(map(host.url, listed)))
    assert len(paste(surveyor, host.url(seed))) == read and surveyor.audit() == []


def test_numbered_versions_of_a_manual_without_a_number_come_last(surveyor, site):
    host = site({"/docs/a": page("/docs/2.x/a", "/docs/1.x/a", "/docs/b", "/docs/c")})
    assert list(paste(surveyor, host.url("/docs/a")).outcomes())[:3] == ["/docs/a", "/docs/b", "/docs/c"]


def test_a_use_is_given_up_for_where_the_seed_redirects(surveyor, site):
    host = site(
        {"/robots.txt": robots("User-agent: *\nContent-Signal: /docs/ ai-train=no"), "/docs": redirect("/docs/a")}
    )
    assert paste(surveyor, host.url("/docs")).outcomes()["/docs/a"] == "read"


def test_a_refusal_of_ai_names_the_survey_that_could_read_the_site(surveyor, site):
    [told] = paste(surveyor, site({"/": page(headers={"X-Robots-Tag": "noai"})}).url()).told
    assert "surveyor crawl --uses search; surveyor refresh" in told
