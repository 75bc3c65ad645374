"""`demo`, `init`, `status`, `why`, `withdraw` and `log`."""

import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import time
from pathlib import Path

import pytest
import trustme

from surveyor.cli.options import url_argument
from surveyor.cli.progress import opening
from surveyor.cli.settings import settings_for
from surveyor.configure import Followed, remember
from surveyor.crawler.status import explain
from surveyor.errors import UsageError
from surveyor.settings import Purpose, load
from tests.support.sites import RULES, Answer, page, redirect, robots
from tests.support.surveys import command, json_lines


@pytest.fixture
def host(surveyor, site, clock):
    clock.time = time.time() - 30
    busy = Answer(status=429, headers={"Retry-After": "7200"})
    host = site({"/robots.txt": robots("User-agent: *\nDisallow: /staff/"), "/busy": busy, "/gone": Answer(status=404)})
    host.routes |= {"/": page("/a", "/gone"), "/a": page("/a/b", "/busy", "/later")}
    surveyor.crawl(host.url(), exclude=["*/old/*"])
    return host


def ask(surveyor, *arguments):
    [answer] = json_lines(command(*arguments, "--json", "--data", surveyor.path).stdout)
    return answer


def test_status_counts_each_host_and_says_how_long_is_left(surveyor, host):
    [row] = ask(surveyor, "status")["hosts"]
    assert (row["host"], row["read"], row["waiting"]) == (host.host, 3, 1)
    assert row["skipped"] == {"http_error/status_404": 1, "http_error/status_429": 1}
    assert row["paused_until"].endswith("Z") and 7000 < row["seconds_to_finish"] < 7210
    assert row["origins"][0]["rules"] == ["Disallow: /staff/"]
    assert "paused until" in command("status", "--data", surveyor.path).stdout


@pytest.mark.parametrize(
    ("path", "state", "said"),
    [
        ("/a/b#part", "read", "Path from its seed (depth 2)"),
        ("/later", "waiting", "Next request: not before"),
        ("/gone", "skipped", "http_error (status_404)"),
        ("/staff/list", "left_out", "/robots.txt says `Disallow: /staff/`"),
        ("/v1/old/a", "left_out", "the exclude glob */old/*"),
        ("/paper.pdf", "left_out", "no page"),
        ("/unlinked", "unknown", "no link to it has been followed"),
    ],
)
def test_why(surveyor, host, path, state, said):
    assert ask(surveyor, "why", host.url(path))["state"] == state
    assert said in command("why", host.url(path), "--data", surveyor.path).stdout


def test_why_gives_the_path_by_links_where_there_is_one_and_else_by_the_sitemap(surveyor, site):
    host = site({"/": page("/a"), "/b": page("/c"), "/c": page("/b")})
    listed = "".join(f"<url><loc>{host.url(path)}</loc></url>" for path in ("/b", "/c"))
    host.routes["/sitemap.xml"] = Answer(f"<urlset>{listed}</urlset>")
    surveyor.crawl_whole(host.url())
    assert ask(surveyor, "why", host.url("/c"))["path"] == [host.url("/sitemap.xml"), host.url("/c")]
    host.routes["/a"] = page("/b")
    surveyor.clock.pass_days(15)
    surveyor.crawl()
    assert ask(surveyor, "why", host.url("/c"))["path"] == list(map(host.url, ("/", "/a", "/b", "/c")))


def test_withdraw_removes_the_text_at_once_and_the_log_says_so(surveyor, host):
    assert ask(surveyor, "withdraw", host.url("/a"), "--prefix")["withdrawn"] == 2
    assert len(list((surveyor.public / "text").iterdir())) == 1
    visits = json_lines(command("log", "--json", "--data", surveyor.path).stdout)
    assert {(visit["url"], visit["reason"]) for visit in visits if visit["outcome"] == "withdrawn"} == {
        (host.url("/a"), "by_operator"),
        (host.url("/a/b"), "by_operator"),
    }


def test_log_includes_visits_that_are_not_published_yet(surveyor, site, monkeypatch):
    surveyor.crawl(site({"/": page("/a")}).url(), pages=1)
    monkeypatch.setattr(surveyor.home, "publish", lambda: None)
    surveyor.crawl()
    assert [visit["depth"] for visit in json_lines(command("log", "--json", "--data", surveyor.path).stdout)] == [0, 1]


@pytest.mark.parametrize("name", ["status", "log"])
def test_a_folder_without_a_survey_is_a_usage_error(tmp_path, name):
    done = command(name, cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "no survey in surveyor-data" in done.stderr


def test_init_writes_settings_that_crawl_finds_and_follows_as_they_are_edited(site, tmp_path):
    host = site({"/docs/": page("a", "b", "/blog/")})
    assert command("init", host.url("/docs/"), cwd=tmp_path).returncode == 0
    file = tmp_path / "surveyor.toml"
    assert load(file).globs == [host.url("/docs/*")]
    assert command("init", "localhost", cwd=tmp_path).returncode == 2
    command("crawl", "--cooldown", 0, "--pages", 1, cwd=tmp_path)
    file.write_text(file.read_text().replace("# exclude = []", 'exclude = ["*/a"]'))
    command("crawl", "--cooldown", 0, cwd=tmp_path)
    assert host.paths == [*RULES, "/docs/", "/docs/b", "/docs/sitemap.xml", "/sitemap.xml"]


def test_a_typed_url_does_not_part_a_store_from_its_file(site, tmp_path):
    host = site({"/": page("/a", "/b"), "/typed": page("/c")})
    file = tmp_path / "own.toml"
    file.write_text(f'seeds = ["{host.url()}"]')
    command("crawl", "--config", file, "--cooldown", 0, "--pages", 1, cwd=tmp_path)
    assert ": 0 s between" in command("crawl", host.url("/typed"), "--pages", 1, cwd=tmp_path).stderr
    file.write_text(f'seeds = ["{host.url()}"]\nexclude = ["/a"]\n[limits]\ncooldown_seconds = 0.01\ntick_seconds = 0')
    assert ": 0.01 s between" in command("crawl", cwd=tmp_path).stderr
    assert sorted(host.paths) == ["/", "/b", "/c", "/robots.txt", "/typed"]


def test_an_edited_files_short_cooldown_does_not_reach_a_stranger_who_was_typed(surveyor, tmp_path):
    (file := tmp_path / "own.toml").write_text('seeds = ["localhost:1"]\n[limits]\ncooldown_seconds = 0')
    surveyor.apply_settings("localhost:1")
    remember(surveyor.path, Followed(str(file), "older", ["https://docs.example.test/"]))
    settings, _ = settings_for(surveyor.path, None, [], None, "ops@example.org")
    assert (len(settings.seeds), settings.limits.cooldown_seconds) == (2, 20)


def test_a_crawl_that_holds_nothing_says_why(site, tmp_path):
    host = site({"/robots.txt": robots("User-agent: *\nDisallow: /")})
    (tmp_path / "surveyor.toml").touch()
    assert "surveyor.toml is not in use" in command("crawl", host.url(), "--cooldown", 0, cwd=tmp_path).stderr
    assert "says `Disallow: /`" in command("crawl", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["init", "urls.txt"], "$(cat urls.txt)"),
        (["init", "http//localhost:81"], "not an http or https URL"),
        (["init", "http:/localhost:81"], "not an http or https URL"),
        (["init", "http://localhost:81/a,http://localhost:82/"], "not an http or https URL"),
        (["init", "localhost:81/a localhost:82/b"], "not an http or https URL"),
        (["init", "localhost:81/*"], "is a glob"),
        (["init", "localhost:81", "--config", "absent/surveyor.toml"], "no folder absent"),
        (["read", "localhost:81", "--data", "urls.txt"], "urls.txt is a file"),
        (["withdraw", "localhost:81/sql-*"], "--prefix"),
        (["status", "--stack", "survey", "--data", "mine"], "not both"),
    ],
)
def test_a_slip_of_the_keyboard_is_named(tmp_path, arguments, said):
    (tmp_path / "urls.txt").touch()
    done = command(*arguments, cwd=tmp_path)
    assert (done.returncode, len(list(tmp_path.iterdir()))) == (2, 1) and said in done.stderr


def test_a_withdrawal_that_finds_no_text_says_so(surveyor, host):
    assert "No text was withdrawn" in command("withdraw", host.url("/aa"), "--data", surveyor.path).stdout


def test_a_short_cooldown_is_not_passed_on_to_a_strangers_site(surveyor, site):
    surveyor.apply_settings(site().url())
    settings, _ = settings_for(surveyor.path, None, ["https://docs.example.test/"], None, "ops@example.org")
    assert (len(settings.seeds), settings.limits.cooldown_seconds, settings.limits.tick_seconds) == (2, 20, 180)


def test_the_demo_reads_its_handbook_and_never_mixes_with_a_real_survey(site, tmp_path):
    done = command("demo", cwd=tmp_path)
    assert done.returncode == 0 and "holds 14 pages" in done.stdout and "surveyor serve" in done.stdout
    assert "no visits. The survey holds 14 pages" in command("demo", cwd=tmp_path).stdout
    assert command("audit", "surveyor-data/public", cwd=tmp_path).returncode == 0
    assert "holds 1 page from 1 host" in command("crawl", site().url(), "--cooldown", 0, cwd=tmp_path).stdout
    assert command("audit", "surveyor-data/public", cwd=tmp_path).returncode == 0
    assert "14 pages read" in command("status", "--data", "surveyor-data/demo", cwd=tmp_path).stdout
    assert command("demo", cwd=tmp_path).returncode == 2


@pytest.mark.skipif(sys.prefix == sys.base_prefix, reason="needs a virtual environment")
def test_the_commands_that_the_demo_suggests_run_in_the_shell_that_ran_make(tmp_path):
    where = {"cwd": tmp_path, "env": os.environ | {"PATH": os.defpath}}
    suggested = command("demo", **where).stdout.partition("Try:\n")[2].partition("  surveyor serve")[0]
    done = subprocess.run(["bash", "-ec", suggested], capture_output=True, text=True, **where)
    assert done.returncode == 0 and "The ledger is sound" in done.stdout


def test_a_short_cooldown_for_ones_own_site_does_not_hurry_a_stranger_in_the_same_store(surveyor):
    surveyor.apply_settings(
        "docs.example.test", identity={"name": "Bot", "user_agent": "Bot/1"}, limits={"cooldown_seconds": 20}
    )
    with pytest.raises(UsageError, match=r"also reads docs\.example\.test"):
        settings_for(surveyor.path, None, ["http://localhost:8000/"], 0, None)


def test_why_finds_what_the_look_up_page_finds(surveyor, site):
    cases = json.loads((Path(__file__).parents[1] / "support/url_cases.json").read_text())
    host = site()
    surveyor.crawl(*map(host.url, cases["held"]))
    where = f"{host.host}:{host.port}"
    for case in cases["cases"]:
        found = explain(surveyor.survey, url_argument(case["typed"].format(host=where)))
        assert (found.url if found.state == "read" else None) == (case["finds"] and host.url(case["finds"])), case
    for typed in cases["not_urls"]:
        with pytest.raises(UsageError):
            url_argument(typed.format(host=where))


def test_withdraw_names_the_copies_that_remain(site, tmp_path):
    same = page(text="Two addresses have this very text.")
    host = site({"/": page("/guide/", "/guide/index.html"), "/guide/": same, "/guide/index.html": same, "/mine": same})
    command("crawl", host.url(), "--cooldown", 0, cwd=tmp_path)
    command("read", host.url("/mine"), cwd=tmp_path, check=True)
    said = command("withdraw", host.url("/guide/"), cwd=tmp_path).stdout
    assert f"  {host.url('/guide/index.html')}\n" in said and f"{host.url('/mine')}  (bookmark)" in said


def test_status_and_the_crawls_last_lines_count_what_was_left_out(site, tmp_path):
    host = site({"/latest/": page("a", "/1.0/a", "/1.0/b")})
    done = command("crawl", host.url("/latest/"), "--cooldown", 0, cwd=tmp_path)
    assert host.paths == [*RULES, "/latest/", "/latest/a", "/latest/sitemap.xml", "/sitemap.xml"]
    assert "Left out: 2 linked pages outside the included sections (add a seed there" in done.stdout
    assert "left out: 2 outside" in command("status", cwd=tmp_path).stdout
    assert json.loads(command("status", "--json", cwd=tmp_path).stdout)["left_out"] == {"include": 2}
    command("crawl", host.url("/1.0/"), cwd=tmp_path)
    assert sorted(path for path in host.paths if path.startswith("/1.0")) == [
        "/1.0/",
        "/1.0/a",
        "/1.0/b",
        "/1.0/sitemap.xml",
    ]


@pytest.mark.parametrize("from_init", [False, True])
def test_a_new_survey_starts_from_where_its_seed_lands(site, tmp_path, from_init):
    host = site({"/docs": redirect("/stable/"), "/stable/": redirect("/en/2.0/"), "/en/2.0/": page("a", "/en/1.0/")})
    if from_init:
        command("init", host.url("/docs"), cwd=tmp_path)
    done = command("crawl", *([] if from_init else [host.url("/docs")]), "--cooldown", 0, cwd=tmp_path)
    assert done.returncode == 0 and "holds 2 pages" in done.stdout and "/en/1.0/" not in host.paths
    if from_init:
        with (tmp_path / "surveyor.toml").open("a") as file:
            file.write("revisit_days = 20\n")
    assert "holds 2 pages" in command("crawl", "--cooldown", 0, cwd=tmp_path).stdout


def test_a_seed_that_leads_to_another_site_is_only_named(site, tmp_path):
    elsewhere = site()
    done = command("crawl", site({"/": redirect(elsewhere.url())}).url(), "--cooldown", 0, cwd=tmp_path)
    assert (done.returncode, elsewhere.paths) == (1, []) and elsewhere.url() in done.stdout


def test_a_new_survey_says_how_long_it_expects_to_take(surveyor, site):
    surveyor.apply_settings(site().url(), limits={"cooldown_seconds": 20})
    said = " ".join(opening(surveyor.survey, Purpose.CRAWL))
    assert "33 min for each 100 pages" in said and "--cooldown" in said


@pytest.mark.parametrize(("cooldown", "tick"), [(30, 180), (20, 180), (5, 0)])
def test_a_gentler_cooldown_never_raises_the_pace(tmp_path, cooldown, tick):
    (file := tmp_path / "own.toml").write_text('seeds = ["localhost:1"]')
    assert settings_for(tmp_path / "data", file, [], cooldown, None)[0].limits.tick_seconds == tick


def test_a_project_that_is_moved_still_follows_its_settings_file(site, tmp_path):
    host, first, second = site({"/": page("/a", "/b")}), tmp_path / "first", tmp_path / "second"
    first.mkdir()
    (first / "surveyor.toml").write_text(f'seeds = ["{host.url()}"]')
    command("crawl", "--cooldown", 0, "--pages", 1, cwd=first)
    shutil.move(first, second)
    (second / "surveyor.toml").write_text(f'seeds = ["{host.url()}"]\nexclude = ["*/a"]')
    command("crawl", "--cooldown", 0, cwd=second)
    assert host.paths == ["/robots.txt", "/", "/b"]
    (second / "surveyor.toml").unlink()
    assert "surveyor.toml has gone" in command("crawl", cwd=second).stderr


@pytest.mark.parametrize("content", ["", "[]", '{"path": 3, "edition": ""}'])
def test_a_damaged_note_of_the_settings_file_is_a_clear_error(surveyor, host, content):
    (surveyor.path / "settings-file").write_text(content)
    done = command("crawl", "--data", surveyor.path)
    assert done.returncode == 2 and "--config" in done.stderr


def test_a_read_only_data_folder_can_be_read(site, tmp_path):
    host, data = site(), tmp_path / "surveyor-data"
    command("crawl", host.url(), "--cooldown", 0, cwd=tmp_path)
    subprocess.run(["chmod", "-R", "a-w", data], check=True)
    # Permissions bind root only once it has given up its capabilities.
    unprivileged = ["setpriv", "--inh-caps=-all", "--bounding-set=-all"] if os.geteuid() == 0 else []

    def run(*arguments):
        argv = [*unprivileged, sys.executable, "-m", "surveyor", *arguments]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)

    for arguments in (
        ["status"],
        ["log"],
        ["why", host.url()],
        ["search", "blocks"],
        ["export", "out"],
        ["show", host.url()],
    ):
        assert (done := run(*arguments)).returncode == 0, done.stderr
    assert "is read-only" in run("crawl").stderr
    subprocess.run(["chmod", "-R", "u+w", data], check=True)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (Answer(status=429), "tdmrep.json answered 429"),
        (Answer(status=403, headers={"cf-mitigated": "challenge"}), "tdmrep.json answered with a bot challenge"),
    ],
)
def test_trouble_with_tdmrep_alone_is_named_with_the_next_try(site, tmp_path, answer, said):
    host = site({"/.well-known/tdmrep.json": answer})
    command("crawl", host.url(), "--cooldown", 0, cwd=tmp_path)
    assert re.search(rf"held up: {said}; next try .* \(in (10|9.\d) min\)", command("status", cwd=tmp_path).stdout)
    why = command("why", host.url(), cwd=tmp_path).stdout
    assert said in why and "Next request: not before" in why


def test_status_names_a_sitemap_on_a_host_off_the_surface(surveyor, site):
    host = site({"/robots.txt": robots("Sitemap: https://cdn.example.test/map.xml\nSitemap: /own.xml")})
    surveyor.crawl_whole(host.url())
    [origin] = ask(surveyor, "status")["hosts"][0]["origins"]
    assert origin["sitemaps_elsewhere"] == ["https://cdn.example.test/map.xml"]
    assert "the sitemap https://cdn.example.test/map.xml" in command("status", "--data", surveyor.path).stdout


def test_status_and_why_say_what_to_set_for_an_unknown_authority_and_the_site_does_not(surveyor, site):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    host = site(address="127.0.0.1", tls=context)
    surveyor.crawl(host.url())
    for arguments in (["status"], ["why", host.url()]):
        assert "SSL_CERT_FILE" in command(*arguments, "--data", surveyor.path).stdout
    assert surveyor.files_with("SSL_CERT_FILE") == []


def test_withdraw_finds_a_page_however_its_address_is_escaped(surveyor, site):
    host = site({"/": page("/caf%c3%a9-au-lait", "/a|b", "/other")})
    surveyor.crawl(host.url())
    for path in ("/café-au-lait", "/%61%7Cb"):
        assert ask(surveyor, "withdraw", host.url(path))["withdrawn"] == 1
    assert sorted(surveyor.current()) == [host.url(), host.url("/other")]
