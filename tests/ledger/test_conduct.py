import pytest

from surveyor.clock import DAY
from surveyor.entries import Outcome, ban_entry, canonical, digest, file_entry, links_entry, settings_entry
from surveyor.ledger.conduct import Conduct
from surveyor.ledger.schema import seal
from surveyor.settings import validate
from tests.ledger.ledgers import HOST, audited, entry, forge

START = 1_800_000_000.0
OTHER = "http://127.0.0.2/"


def settings(at=0, site_files=False, follow_lastmod=False, **limits):
    values = {
        "seeds": [f"{HOST}/", OTHER],
        "limits": limits,
        "site_files": site_files,
        "follow_lastmod": follow_lastmod,
    }
    return settings_entry(validate(values).model_dump(mode="json"), START + at)


def request(at, path="/", *links, **fields):
    return entry(path, START + at, **{"elapsed_ms": 1000, "links": [HOST + link for link in links], **fields})


def breaches(*entries):
    conduct = Conduct()
    for index, each in enumerate(entries):
        conduct.see(index, each)
    return [(breach.rule, breach.entry) for breach in conduct.breaches()]


@pytest.mark.parametrize(("at", "found"), [(31, []), (30.99, [("cooldown", 2)]), (10.5, [("cooldown", 2)])])
def test_the_cooldown_runs_from_the_end_of_a_request(at, found):
    assert breaches(settings(), request(10, "/", "/a"), request(at, "/a", depth=1)) == found


def test_the_cooldown_binds_a_host_name_on_any_port_and_no_other():
    first = request(10, links=[f"{HOST}:81/"])
    assert breaches(settings(), first, request(12, OTHER), request(13, f"{HOST}:81/", depth=1)) == [("cooldown", 3)]


@pytest.mark.parametrize(("took", "gap", "kept"), [(3, 30, True), (3, 29, False), (9, 60, True), (0.01, 0.5, False)])
def test_a_slow_response_lengthens_the_wait_up_to_the_longest_crawl_delay(took, gap, kept):
    first, second = request(10, "/", "/a", elapsed_ms=int(took * 1000)), request(10 + took + gap, "/a", depth=1)
    assert breaches(settings(cooldown_seconds=1, delay_factor=10), first, second) == ([] if kept else [("cooldown", 2)])


def test_a_site_file_keeps_the_cooldown_too():
    rules = file_entry(f"{HOST}/robots.txt", "robots", START + 10, status=404, failure=None, bytes=0, elapsed_ms=5)
    assert (breaches(settings(), rules, request(31)), breaches(settings(), rules, request(12))) == (
        [],
        [("cooldown", 2)],
    )


@pytest.mark.parametrize(
    ("early", "follows", "kept"),
    [("refresh", False, True), ("lastmod", True, True), ("lastmod", False, False), ("x", True, False)],
)
def test_a_page_is_read_early_only_on_request_or_under_follow_lastmod(early, follows, kept):
    found = breaches(settings(follow_lastmod=follows), request(10), request(100) | {"early": early})
    assert found == ([] if kept else [("revisit", 2)])


def test_a_visit_without_a_request_is_not_judged():
    assert breaches(settings(), request(10), entry("/", START + 11, Outcome.WITHDRAWN, depth=99)) == []


def test_limits_are_those_in_force_at_the_time():
    early = [request(10, "/", "/a", "/b", "/c"), request(12, "/a", depth=1)]
    late = [request(100, "/b", depth=1), request(102, "/c", depth=1)]
    assert breaches(settings(cooldown_seconds=1), *early, settings(50), *late) == [("cooldown", 5)]
    assert breaches(settings(), *early, settings(50, cooldown_seconds=1), *late) == [("cooldown", 2)]


def test_a_request_in_flight_may_run_under_either_settings():
    wide = request(10, "/", "/a", "/b")
    assert breaches(settings(), settings(10.5, links_per_page=1), wide) == []
    assert breaches(settings(links_per_page=1), wide, settings(10.5)) == []
    assert breaches(settings(links_per_page=1), wide, settings(60)) == [("links", 1)]


@pytest.mark.parametrize(
    ("first", "least"),
    [({}, 14 * DAY), ({"outcome": Outcome.TIMEOUT}, 600), ({"reason": "text_being_deleted"}, 600)],
)
def test_a_page_waits_for_its_revisit_or_its_retry(first, least):
    assert breaches(settings(), request(9, **first), request(10 + least)) == []
    assert breaches(settings(), request(9, **first), request(9 + least)) == [("revisit", 2)]


def test_a_revisit_scheduled_under_earlier_limits_stands():
    assert breaches(settings(revisit_days=1), request(9), settings(99), request(2 * DAY)) == []


def test_depth_is_limited_and_a_redirect_keeps_it():
    moved = request(40, "/a", "/b", depth=1, outcome=Outcome.REDIRECT)
    chain = [settings(max_depth=1), request(10, "/", "/a"), moved]
    assert breaches(*chain, request(70, "/b", depth=1)) == []
    assert breaches(*chain, request(70, "/b", "/c", depth=1), request(99, "/c", depth=2)) == [
        ("links", 3),
        ("depth", 4),
    ]


@pytest.mark.parametrize(("moved_to", "found"), [(f"{HOST}/b", []), (None, [("depth", 3)])])
def test_a_redirect_that_withdrew_its_page_keeps_the_depth_too(moved_to, found):
    stub = request(40, "/a", "/b", depth=1, outcome=Outcome.WITHDRAWN, reason="noindex", moved_to=moved_to)
    assert breaches(settings(max_depth=1), request(10, "/", "/a"), stub, request(70, "/b", depth=1)) == found


def test_a_claimed_depth_has_to_follow_from_the_logged_links():
    chain = [settings(), request(10, "/", "/a"), request(40, "/a", "/b", depth=1)]
    assert breaches(*chain, request(70, "/b", depth=1), request(99, "/stray", depth=3)) == [("depth", 3), ("depth", 4)]


def test_no_request_comes_before_the_settings():
    assert breaches(request(0), settings(60)) == [("settings", 0)]


def test_misconduct_in_a_sound_log_exits_1_and_names_the_entry(tmp_path):
    forge(tmp_path, [canonical(each) for each in (settings(), request(10, "/", "/a"), request(12, "/a", depth=1))])
    code, report = audited(tmp_path)
    assert (code, report["result"]) == (1, "misconduct")
    assert report["faults"] == [
        f"cooldown: entry 2, {HOST}/a, began 1.000 s after the end of entry 1, and the least wait was 20 s"
    ]


def listed(at, path, *links, depth=0, sitemap=False):
    return links_entry(HOST + path, depth, [HOST + link for link in links], START + at, sitemap=sitemap)


def format_1(*entries):
    return [each | {"v": 1} for each in entries]


def test_a_sitemap_is_a_root_with_any_number_of_links_but_only_under_site_files():
    later = [listed(9, "/sitemap.xml", *(f"/{n}" for n in range(99)), sitemap=True), request(10, "/98", depth=1)]
    assert breaches(settings(site_files=True), *later) == []
    assert breaches(settings(), *later) == [("links", 1)]
    assert breaches(settings(site_files=True), later[0], request(10, "/98")) == [("depth", 2)]


def test_a_pages_links_entries_are_limited_together_until_it_is_parsed_again():
    start = [settings(links_per_page=2), request(10), listed(20, "/", "/a", "/b")]
    assert breaches(*start, request(40, "/b", depth=1)) == []
    assert breaches(*start, listed(50, "/", "/c")) == [("links", 3)]
    assert breaches(*start, request(15 * DAY, links=None), listed(16 * DAY, "/", "/c")) == [("links", 4)]
    assert breaches(*start, request(15 * DAY), listed(16 * DAY, "/", "/c")) == []
    assert breaches(*start, listed(50, "/a", "/c", depth=4)) == [("links", 3)]


HAD_TEXT = request(9 - 15 * DAY, outcome=Outcome.READ, sha256="a" * 64)


@pytest.mark.parametrize("outcome", [Outcome.NO_TEXT, Outcome.REDIRECT, Outcome.WITHDRAWN, Outcome.NOT_HTML])
def test_only_a_page_that_had_a_text_is_retried_early_when_it_has_lost_it(outcome):
    rules, lost = settings(-16 * DAY), request(9, outcome=outcome)
    assert breaches(rules, HAD_TEXT, lost, request(610)) == []
    assert breaches(rules, HAD_TEXT, lost, request(609)) == [("revisit", 3)]
    assert breaches(rules, lost, request(610)) == [("revisit", 2)]
    assert breaches(*format_1(rules, HAD_TEXT, lost, request(610))) == [("revisit", 3)]
    assert breaches(rules, HAD_TEXT, lost, HAD_TEXT | {"fetched_at": request(610)["fetched_at"]}, request(2000)) == [
        ("revisit", 4)
    ]


@pytest.mark.parametrize("reason", ["to_itself", "no_location", "bad_location"])
def test_a_page_that_had_a_text_is_retried_early_after_a_redirect_that_leads_nowhere(reason):
    rules, nowhere = settings(-16 * DAY), request(9, outcome=Outcome.REDIRECT, reason=reason)
    assert breaches(rules, HAD_TEXT, nowhere, request(610)) == []
    assert breaches(rules, HAD_TEXT, nowhere, request(609)) == [("revisit", 3)]
    assert breaches(rules, nowhere, request(610)) == [("revisit", 2)]


def test_a_maintenance_page_is_retried_early():
    assert breaches(settings(), request(9, reason="maintenance"), request(610)) == []
    read = request(9, outcome=Outcome.READ, sha256="a" * 64)
    for reason, found in (("maintenance", []), ("settings", [("revisit", 3)])):
        restored = entry("/", START + 60, Outcome.RESTORED, reason=reason, sha256="b" * 64)
        assert breaches(settings(), read, restored, request(610)) == found


def test_a_page_that_was_too_large_is_requested_again_once_the_cap_is_raised():
    large, raised = request(9, outcome=Outcome.TOO_LARGE), settings(20, max_bytes=900_000)
    assert breaches(settings(), large, raised, request(40)) == []
    assert breaches(settings(), large, settings(20), request(40)) == [("revisit", 3)]
    assert breaches(settings(), request(9), raised, request(40)) == [("revisit", 3)]
    assert breaches(*format_1(settings(), large, raised, request(40))) == [("revisit", 3)]


def test_a_clock_that_ran_ahead_is_no_misconduct_and_excuses_nothing_after_it():
    year = 365 * DAY
    ahead = [settings(), request(10, "/", "/a", "/b"), settings(year, cooldown_seconds=1), request(year + 10)]
    assert breaches(*ahead, request(DAY), request(DAY + 2, "/a", depth=1)) == []
    assert breaches(*ahead, request(DAY), request(DAY + 1.5, "/a", depth=1)) == [("cooldown", 5)]
    assert breaches(*ahead, request(DAY), request(2 * DAY)) == [("revisit", 5)]
    assert breaches(settings(year), request(year + 10), request(10)) == []
    assert breaches(*format_1(settings(year), request(year + 10), request(10))) == [("settings", 2)]


def test_a_ban_and_a_list_too_long_for_its_entry_pass_an_audit(tmp_path):
    sealed, bulk = seal(listed(9, "/sitemap.xml", *(f"/{n}" for n in range(5000)), sitemap=True))
    ban = ban_entry(f"{HOST}/private/", START + 20, prefix=True, undo=False)
    others = [canonical(each) for each in (settings(site_files=True), request(10, "/4999", depth=1), ban)]
    forge(tmp_path, [others[0], sealed, *others[1:]])
    assert audited(tmp_path)[0] == 3
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / digest(bulk)).write_bytes(bulk)
    assert audited(tmp_path)[0] == 0
