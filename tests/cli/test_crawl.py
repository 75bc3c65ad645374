"""`crawl` as a process, in real time."""

import hashlib
import os
import pty
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import pairwise

import pytest

from tests.support.sites import RULES, Answer, page, redirect
from tests.support.surveys import command, json_lines

TREE = {
    "/": page(*(f"/{n}" for n in range(20))),
    **{f"/{n}": page(*(f"/{n}/{m}" for m in range(6))) for n in range(20)},
}


@pytest.fixture
def site(site):
    return lambda routes=None, **options: site(routes, now=time.time, **options)


def start(*arguments, **options):
    argv = [sys.executable, "-m", "surveyor", "crawl", *map(str, arguments)]
    return subprocess.Popen(argv, **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options})


def settings(path, *sites, **limits):
    lines = [f"seeds = {[each.url() for each in sites]}", "[limits]", "tick_seconds = 0"]
    path.write_text("\n".join(lines + [f"{name} = {value}" for name, value in limits.items()]))
    return path


def logged(data):
    return json_lines(command("log", "--json", "--data", data).stdout)


def least_gap(host):
    return min(later.began - earlier.ended for earlier, later in pairwise(host.seen))


def test_a_site_is_read_from_a_typed_url_and_the_store_remembers(site, tmp_path):
    host = site({"/": page("/a", "/gone"), "/gone": Answer(status=404)})
    first = command("crawl", f"{host.host}:{host.port}", "--cooldown", 0.01, "--pages", 1, cwd=tmp_path)
    assert (first.returncode, host.paths) == (0, [*RULES, "/"])
    assert "2 pages waiting" in first.stdout and host.url() in first.stderr
    assert "1 read, 1 http error" in command("crawl", cwd=tmp_path).stdout
    visits = logged(tmp_path / "surveyor-data")
    assert [visit["outcome"] for visit in visits] == ["read", "read", "http_error"]
    later = " meta_sha256 moved_to read_at surprising same_as early"
    assert (
        " ".join(visits[0])
        == "url outcome reason fetched_at status bytes elapsed_ms depth seed sha256 recipe links" + later
    )
    for file in (tmp_path / "surveyor-data/public/text").iterdir():
        assert hashlib.sha256(file.read_bytes()).hexdigest() == file.name


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["docs.example.test"], "--contact"),
        ([], "nothing to read"),
        (["ftp://localhost/"], "not an http or https URL"),
        (["--config", "absent.toml"], "absent.toml: No such file"),
        (["localhost", "--contact", "nobody"], "neither a URL nor an e-mail address"),
    ],
)
def test_bad_usage_exits_2_and_leaves_nothing_behind(tmp_path, arguments, said):
    done = command("crawl", *arguments, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert said in done.stderr


def test_a_contact_is_sent_with_every_request(site, tmp_path):
    host = site()
    command("crawl", host.url(), "--cooldown", 0, "--contact", "ops@example.org", cwd=tmp_path)
    assert [seen.headers["user-agent"] for seen in host.seen] == ["Surveyor/1.0 (+mailto:ops@example.org)"] * 4


def test_it_says_what_waits_and_where_a_seed_went(site, tmp_path):
    closed, moved, elsewhere = site({"/robots.txt": Answer(status=500)}), site(), site()
    moved.routes["/"] = redirect(elsewhere.url())
    done = command("crawl", closed.url(), moved.url(), "--cooldown", 0, cwd=tmp_path)
    assert "1 page waiting until" in done.stdout and "robots.txt answered 500" in done.stdout
    assert f"it leads to {elsewhere.url()}; add it as a seed" in done.stderr


def test_hosts_are_read_side_by_side(site, tmp_path):
    together = threading.Barrier(3, timeout=10)

    def when_all_are_asked(handler):
        together.wait()
        return page()

    hosts = [site({"/": when_all_are_asked}) for _ in range(3)]
    assert "3 read" in command("crawl", *(host.url() for host in hosts), "--cooldown", 0, cwd=tmp_path).stdout


def test_ctrl_c_records_the_request_under_way_and_the_next_run_resumes(site, tmp_path):
    def interrupt(handler):
        process.send_signal(signal.SIGINT)
        return page()

    host = site({"/": page("/a", "/b"), "/a": interrupt})
    process = start(host.url(), "--cooldown", 0.05, "--watch", cwd=tmp_path)
    assert process.wait(60) == 0
    assert len(logged(tmp_path / "surveyor-data")) == 2
    command("crawl", cwd=tmp_path)
    assert host.paths == [*RULES, "/", "/a", "/b", "/sitemap.xml"]


def test_a_terminal_gets_a_live_table(site, tmp_path):
    host, (screen, terminal) = site({"/": page("/a")}), pty.openpty()
    process = start(host.url(), "--cooldown", 0.4, cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # how a terminal says that the other side has gone
        while data := os.read(screen, 4096):
            shown += data
    os.close(screen)
    assert process.wait() == 0
    assert f"for the cooldown of {host.host}".encode() in shown and host.url("/a").encode() in shown


def test_two_crawls_on_one_folder_share_the_work_and_the_cooldown(site, tmp_path):
    host = site(TREE)
    config = settings(tmp_path / "surveyor.toml", host, cooldown_seconds=0.02)
    processes = [start("--config", config, cwd=tmp_path) for _ in range(2)]
    assert [process.wait(100) for process in processes] == [0, 0]
    assert len(host.paths) == len(set(host.paths)) == 100
    assert least_gap(host) >= 0.02
    assert len(logged(tmp_path / "surveyor-data")) == 99
    assert command("audit", tmp_path / "surveyor-data/public").returncode == 0


def test_twenty_kills_change_nothing_but_the_time_it_takes(site, tmp_path):
    chance, asked = random.Random(1), threading.Semaphore(0)

    def noticed(answer):
        return lambda handler: asked.release() or answer

    calm, harried = site(TREE), site({path: noticed(answer) for path, answer in TREE.items()})
    harried.routes |= {f"/{n}/{m}": noticed(page()) for n in range(20) for m in range(6)}
    limits = {"cooldown_seconds": 0.05, "timeout_seconds": 1}
    command("crawl", "--config", settings(tmp_path / "calm.toml", calm, **limits), "--data", tmp_path / "calm")
    arguments = "--config", settings(tmp_path / "harried.toml", harried, **limits), "--data", tmp_path / "harried"
    for _ in range(20):
        process = start(*arguments)
        # Either during start-up, or around a request: in its response, its writes or the cooldown after it.
        if chance.random() < 0.25:
            moment = chance.uniform(0.1, 0.6)
        else:
            moment = chance.choice([0, 0.002, 0.004, 0.008, 0.03, 0.07])
            assert asked.acquire(timeout=30)
        with suppress(subprocess.TimeoutExpired):
            process.wait(moment)
        process.kill()
        assert process.wait() == -signal.SIGKILL
        while asked.acquire(blocking=False):
            pass
    assert command("crawl", *arguments).returncode == 0
    read = [[visit["url"].split("/", 3)[3] for visit in logged(tmp_path / name)] for name in ("calm", "harried")]
    assert read[0] == read[1] and len(read[0]) == 99
    assert least_gap(harried) >= 0.05
    assert command("audit", tmp_path / "harried/public").returncode == 0
