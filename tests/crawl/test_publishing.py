"""`publish`, and the sites that refuse to be republished."""

import json

import pytest

from surveyor.errors import UsageError
from surveyor.local import LocalHome
from tests.support.corpus import found
from tests.support.sites import page, robots
from tests.support.surveys import Surveyor, command

REFUSALS = [
    {"/": page(head='<meta name="robots" content="noarchive">')},
    {"/": page(headers={"X-Robots-Tag": "NOCACHE"})},
    {"/": page(headers={"Content-Signal": "use=reference"})},
    {"/robots.txt": robots("User-agent: *\nContent-Signal: search=yes, use=reference")},
]


@pytest.mark.parametrize("refusal", REFUSALS)
def test_such_a_page_leaves_a_survey_that_publishes_and_is_read_by_a_private_one(surveyor, site, clock, refusal):
    host = site()
    surveyor.crawl(host.url())
    host.routes |= refusal
    clock.pass_days(15)
    assert surveyor.crawl().outcomes() == {"/": "withdrawn"} and surveyor.survey.files.keys("text/") == []
    private = Surveyor(surveyor.path.with_name("other"), clock)
    assert private.crawl(host.url(), publish=False).outcomes() == {"/": "read"}


@pytest.mark.parametrize("publish", [True, False])
@pytest.mark.parametrize(("use", "outcome"), [("immediate", "opted_out"), ("full", "read")])
def test_use_immediate_refuses_every_survey(surveyor, site, publish, use, outcome):
    host = site({"/robots.txt": robots(f"User-agent: *\nContent-Signal: search=yes, use={use}")})
    assert surveyor.crawl(host.url(), publish=publish).outcomes() == {"/": outcome}


def test_a_survey_can_stop_publishing_and_never_start(surveyor, site, tmp_path):
    host = site({"/": page("/a")})
    surveyor.crawl(host.url(), pages=1)
    running = LocalHome(surveyor.path, clock=surveyor.clock)
    surveyor.crawl(host.url(), publish=False)
    running.survey.files.put("site/late", b"from a process that began earlier")
    assert not surveyor.public.exists() and (surveyor.path / "private/site/late").exists()
    assert len(found(surveyor.path, "blocks")) == 2
    with pytest.raises(UsageError, match="private"):
        surveyor.apply_settings(host.url())

    assert "may not be passed on" in command("export", tmp_path / "out", "--data", surveyor.path).stdout
    assert "may not be passed on" in (tmp_path / "out/README.md").read_text()
    assert json.loads((tmp_path / "out/manifest.json").read_text())["publish"] is False
    assert command("audit", surveyor.path, "--export", tmp_path / "out").returncode == 0


def test_a_new_contact_changes_nothing_else(tmp_path, site):
    host = site({"/robots.txt": robots("User-agent: HandbookSurveyor\nDisallow: /private"), "/": page("/private")})
    identity = 'name = "HandbookSurveyor"\nuser_agent = "HandbookSurveyor/2 (+https://old.test/x)"\noperator = "Acme"'
    (tmp_path / "s.toml").write_text(f'seeds = ["{host.url()}"]\n[identity]\n{identity}')
    command("crawl", "--config", tmp_path / "s.toml", "--cooldown", 0, "--data", tmp_path / "d", check=True)
    command("crawl", host.url("/more"), "--contact", "new@example.org", "--data", tmp_path / "d", check=True)
    assert host.seen[-1].headers["user-agent"] == "HandbookSurveyor/2 (+mailto:new@example.org)"
    assert LocalHome(tmp_path / "d").survey.settings.identity.operator == "Acme" and "/private" not in host.paths


def test_a_site_that_refused_any_name_of_the_survey_has_refused_it(surveyor, site, clock):
    host = site({"/": page("/a", "/b", "/c"), "/b": page(head='<meta name="first" content="noindex">')})
    host.routes["/robots.txt"] = robots(
        "User-agent: First\nDisallow: /a\n\nUser-agent: *\nDisallow: /c\n\nUser-agent: Third\nAllow: /"
    )
    for name in ("First", "Second", "Third"):
        surveyor.crawl(host.url(), identity={"name": name, "user_agent": name})
        clock.pass_days(15)
    assert set(surveyor.current()) == {host.url(), host.url("/c")}
