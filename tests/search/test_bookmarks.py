import itertools
import stat
import time
from contextlib import closing

import pytest

from surveyor.clock import SystemClock
from surveyor.crawler.survey import Survey
from surveyor.errors import SurveyorError
from surveyor.http.client import HttpClient
from surveyor.search import bookmarks, index
from surveyor.settings import QED_SURVEYOR, validate
from tests.support.corpus import about, copy, files_with, found, hits, revisit
from tests.support.sites import Answer, page, redirect, robots
from tests.support.surveys import Surveyor, command, json_lines

DISCLOSING = {"name": "Reader", "user_agent": "Reader/1.0 ({purpose}; +https://reader.example/)"}
DENIALS = {
    "line 2 of .*robots.txt says `[Dd]isallow: /a`": {"/robots.txt": robots("User-agent: *\nDisallow: /a")},
    "noindex": {"/a": page(headers={"X-Robots-Tag": "noindex"})},
    "opted out": {"/a": page(head='<meta name="robots" content="noai">')},
}


def read(surveyor, url, **values):
    settings = validate({"seeds": [url], **values})
    survey = Survey(surveyor.survey.table, surveyor.survey.files, surveyor.clock, settings)
    with closing(HttpClient(surveyor.clock)) as web:
        return bookmarks.read(survey, web, surveyor.path, url, lambda line: None)


@pytest.fixture
def quick(tmp_path):
    (tmp_path / "quick.toml").write_text("[limits]\ncooldown_seconds = 0\n")
    return ["--config", tmp_path / "quick.toml"]


def test_a_bookmark_is_shown_found_listed_and_forgotten(site, tmp_path, quick):
    docs = site({"/old": redirect("/new"), "/new": about("zqalpaca", "/linked", title="Herds")})
    data = ["--data", tmp_path / "new"]
    shown = command("read", docs.url("/old"), *data, *quick)
    assert shown.stdout.startswith("# Herds\n")
    assert docs.paths == ["/robots.txt", "/old", "/new"]
    assert {seen.headers["user-agent"] for seen in docs.seen} == {QED_SURVEYOR.user_agent}
    (hit,) = json_lines(command("search", "zqalpaca", "--json", *data).stdout)
    (listed,) = json_lines(command("read", "--list", "--json", *data).stdout)
    assert (hit["source"], hit["url"], hit["sha256"]) == ("bookmark", docs.url("/new"), listed["sha256"])
    private = [index.bookmark_file(tmp_path / "new"), tmp_path / "new/survey.db"]
    assert {stat.S_IMODE(file.stat().st_mode) for file in private} == {0o600}
    assert command("read", "--forget", docs.url("/old"), *data).returncode == 0
    assert files_with(tmp_path / "new", "alpaca") == files_with(tmp_path / "new", docs.url("/new")) == []
    assert command("read", "--forget", docs.url("/old"), *data).returncode == 1


def test_reading_again_replaces_the_text_and_forgetting_spares_the_rest(surveyor, site):
    docs = site({"/a": about("zqalpaca"), "/b": about("zqbison")})
    read(surveyor, docs.url("/a"))
    read(surveyor, docs.url("/b"))
    docs.routes["/a"] = about("xqllama")
    read(surveyor, docs.url("/a"))
    assert (found(surveyor.path, "zqalpaca"), found(surveyor.path, "xqllama")) == ([], [docs.url("/a")])
    bookmarks.forget(surveyor.path, docs.url("/a"))
    assert files_with(surveyor.path, "alpaca") == files_with(surveyor.path, "llama") == []
    assert found(surveyor.path, "handbook") == [docs.url("/b")]


@pytest.mark.parametrize("why", DENIALS)
def test_a_denial_binds_unless_the_identity_discloses_its_purpose(surveyor, site, why):
    docs = site(DENIALS[why])
    with pytest.raises(SurveyorError, match=f"{why}.*QEDSurveyor promises"):
        read(surveyor, docs.url("/a"))
    assert bookmarks.listing(surveyor.path) == []
    assert ("/a" in docs.paths) == ("robots" not in why)
    read(surveyor, docs.url("/a"), identity=DISCLOSING)
    assert found(surveyor.path, "blocks") == [docs.url("/a")]
    assert docs.seen[-1].headers["user-agent"] == "Reader/1.0 (user-initiated retrieval; +https://reader.example/)"


def test_every_purpose_is_named_and_waits_for_the_cooldown(surveyor, site):
    docs = site({"/old": redirect("/new")})
    surveyor.crawl(docs.url(), identity=DISCLOSING, limits={"cooldown_seconds": 30})
    read(surveyor, docs.url("/old"), identity=DISCLOSING, limits={"cooldown_seconds": 0})
    surveyor.crawl(docs.url(), docs.url("/more"), identity=DISCLOSING, limits={"cooldown_seconds": 30})
    purposes = [seen.headers["user-agent"].split("(")[1].split(";")[0] for seen in docs.seen]
    crawl, person = "automatic crawling", "user-initiated retrieval"
    assert purposes == ["crawling instructions retrieval", crawl, person, person, crawl]
    assert min(second.began - first.ended for first, second in itertools.pairwise(docs.seen)) >= 30


def test_the_command_keeps_the_cooldown_of_the_data_folder(site, tmp_path, quick):
    docs, surveyor = site(now=time.time), Surveyor(tmp_path / "data", SystemClock())
    surveyor.apply_settings(docs.url(), limits={"cooldown_seconds": 0.4})
    assert command("read", docs.url("/a"), "--data", surveyor.path, *quick).returncode == 0
    assert docs.seen[1].began - docs.seen[0].ended >= 0.4


def test_a_bookmark_never_reaches_public_an_export_or_a_mirror(surveyor, site, tmp_path):
    docs = site({"/zqsecret": about("zqalpaca")})
    same_host, elsewhere = site(address=docs.host), site()
    surveyor.crawl(docs.url())
    for each in (docs, same_host, elsewhere):
        read(surveyor, each.url("/zqsecret"))
    revisit(surveyor)
    assert [hit.source for hit in hits(surveyor.path, "zqalpaca")] == ["bookmark"]
    assert command("export", tmp_path / "out", "--data", surveyor.path).stdout.startswith("Exported 1 page ")
    assert copy(tmp_path / "other", surveyor.public)[0].pages == 1
    for folder in (surveyor.public, tmp_path / "out", tmp_path / "other"):
        for trace in ("zqsecret", "zqalpaca", elsewhere.origin, same_host.origin):
            assert files_with(folder, trace) == []


@pytest.mark.parametrize("identity", [DISCLOSING, QED_SURVEYOR.model_dump()])
def test_a_redirect_may_not_lead_to_a_private_address_that_was_not_typed(surveyor, site, identity):
    inner = site()
    outer = site({"/": redirect(inner.url("/admin"))})
    with pytest.raises(SurveyorError, match=r"private|public"):
        read(surveyor, outer.url(), identity=identity)
    assert inner.seen == []


def test_a_stranger_is_owed_a_contact(tmp_path):
    refused = command("read", "https://docs.example/", "--data", tmp_path / "new", input="")
    assert (refused.returncode, "--contact" in refused.stderr) == (2, True)
    assert not (tmp_path / "new").exists()


def test_a_page_without_text_is_not_kept_and_the_reason_is_given(surveyor, site):
    docs = site({"/gone": Answer(status=404), "/loop": redirect("/loop")})
    for path, why in (("/gone", "status 404"), ("/loop", "too many redirects")):
        with pytest.raises(SurveyorError, match=why):
            read(surveyor, docs.url(path))
    assert bookmarks.listing(surveyor.path) == []
