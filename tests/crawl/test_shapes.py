"""Addresses that a program makes up: the budget of each shape."""

import random
from urllib.parse import parse_qsl, urlencode

import pytest

from surveyor.crawler.status import explain
from tests.support.sites import NOINDEX, Answer, Everywhere, page, redirect, words
from tests.support.surveys import command

MONTHS = [
    "Januar",
    "Februar",
    "März",
    "April",
    "Mai",
    "Juni",
    "Juli",
    "August",
    "September",
    "Oktober",
    "November",
    "Dezember",
]


def calendar(path):
    year, month, *day = map(int, (path.partition("=")[2] or "2027-01").split("-"))
    near = [
        f"/events?d={(year * 12 + month - 1 + step) // 12}-{(month - 1 + step) % 12 + 1:02}" for step in (-1, 1, 12)
    ]
    days = [] if day else [f"/events?d={year}-{month:02}-{n:02}" for n in range(1, 29)]
    return page(
        *near, *days, title=f"{MONTHS[month - 1]} {year}", text="Nichts an diesem Tag." if day else "Keine Termine."
    )


def counter(path):
    number = int(path.partition("=")[2] or 0)
    return page(f"/list?page={number + 1}", f"/list?page={number - 1}", text=f"Page {number} has no results.")


def with_a_session(path):
    token = f"{random.Random(path).getrandbits(48):012x}1"
    return page(*(f"/{n}?s={token}" for n in range(10)), text=words(path.partition("?")[0]))


def under_any_folder(path):
    return page("intro/", "gas/", "fees/", "nodes/", "blocks/", "faq/", text=words(path.split("/")[-2]))


@pytest.mark.parametrize(
    "answer",
    [
        calendar,
        counter,
        lambda path: page("more/", text="The same."),
        lambda path: page("guide/", "api/", "faq/"),
        with_a_session,
        under_any_folder,
    ],
)
def test_an_endless_site_ends_and_says_why(surveyor, site, answer):
    host = site()
    host.routes = Everywhere(answer)
    surveyor.crawl_whole(host.url(), pages=400)
    assert len(host.paths) < 300 and "endless" in surveyor.left_out(host)


def test_a_terse_index_is_paged_through_as_long_as_it_leads_to_new_text(surveyor, site):
    def answer(path):
        number = int(path.rpartition("/")[2])
        if path.startswith("/notes/"):
            return page(text=words(path))
        return page(f"/page/{number + 1}", *[f"/notes/{number}"] * (number <= 200), text="Older notes")

    host = site()
    host.routes = Everywhere(answer)
    surveyor.crawl(host.url("/page/1"), pages=700, limits={"max_depth": 1000})
    assert sum(path.startswith("/notes/") for path in host.paths) == 200 and len(host.paths) < 600


def month(path, head=""):
    year, number = map(int, (path.removeprefix("/events/").strip("/") or "2027-01").split("-"))
    near = [divmod(year * 12 + number - 1 + step, 12) for step in (-12, -1, 1, 12)]
    links = (f"/events/{year}-{index + 1:02}" for year, index in near)
    return page(*links, title=f"{MONTHS[number - 1]} {year}", text=f"{words(0, 25)} Keine Termine.", head=head)


@pytest.mark.parametrize(
    "answer", [lambda path: month(path, NOINDEX), lambda path: month(path) if path[-1] == "/" else redirect(f"{path}/")]
)
def test_a_calendar_ends_when_it_is_marked_noindex_or_every_link_redirects(surveyor, site, answer):
    host = site()
    host.routes = Everywhere(answer)
    surveyor.crawl_whole(host.url(), pages=700)
    assert len({path.rstrip("/") for path in host.paths}) < 300 and "endless" in surveyor.left_out(host)


def test_a_second_version_with_the_same_index_is_read_whole(surveyor, site):
    chapters = "".join(f'<li><a href="p{n}">Chapter {n}</a>' for n in range(230))
    index = Answer(f"<title>API</title><nav><a href=/v1/>v1</a></nav><main><h1>API</h1><p>{words(0)}<ul>{chapters}")
    host = site()
    host.routes = Everywhere(lambda path: index if path in ("/", "/v1/") else page(text=words(path)))
    surveyor.crawl_whole(host.url())
    assert (len(surveyor.current()), surveyor.left_out(host)) == (462, {})


@pytest.mark.parametrize("chained", [False, True])
def test_real_pages_that_differ_only_in_their_query_are_all_read(surveyor, site, chained):
    def article(number):
        if chained:
            return page(*[f"/doc?id={number + 1}"] * (number < 329), text=words(number, 12))
        return page(text=f"Article {number}")

    host = site({f"/doc?id={n}": article(n) for n in range(330)})
    host.routes["/"] = page(*(f"/doc?id={n}" for n in range(1 if chained else 330)))
    surveyor.crawl_whole(host.url())
    assert len(surveyor.current()) == 331


def whole(surveyor, site, answer, pages=3000):
    host = site()
    host.routes = Everywhere(answer)
    surveyor.crawl_whole(host.url(), pages=pages)
    return host, {url.removeprefix(host.origin) for url in surveyor.current()}


def releases(path, months=22):
    """Terse indexes, each of twelve notes."""
    match path.strip("/").split("/"):
        case [_]:
            return page(*(f"/releases/{2025 + n // 12}/{n % 12 + 1:02}/" for n in range(months)), text=words(path))
        case [_, year, number]:
            return page(*(f"{day:02}" for day in range(1, 13)), title="Releases", text=f"{year}-{number}")
    return page(text=words(path, 12))


def test_release_notes_under_terse_indexes_and_a_reference_named_calendar_are_all_read(surveyor, site):
    def answer(path):
        if path.startswith("/calendar/"):
            return page(*(f"/calendar/v3/method-{n}" for n in range(250 * (path == "/calendar/"))), text=words(path, 8))
        return releases(path) if path != "/" else page("/releases/", "/calendar/")

    host, read = whole(surveyor, site, answer)
    assert len(read) == 1 + (1 + 22 + 264) + (1 + 250) and surveyor.left_out(host) == {}


def test_a_calendar_spends_only_its_own_budget_and_is_not_revisited_in_full(surveyor, site, clock):
    months = [2]

    def answer(path):
        if path.startswith("/events"):
            return month(path)
        return releases(path, months[0]) if path != "/" else page("/events/", "/releases/")

    host, _ = whole(surveyor, site, answer)
    months[0] = 4
    clock.pass_days(15)
    host.seen.clear()
    surveyor.crawl()
    assert host.url("/releases/2025/04/12") in surveyor.current()
    assert len([path for path in host.paths if path.startswith("/events")]) < 30
    assert surveyor.audit() == []


FILTERS = {"lang": "go rust java ruby", "os": "linux mac bsd", "level": "easy hard deep", "kind": "howto note tour"}


def faceted(path, in_path=False):
    if path.startswith("/guide/"):
        return page(text=words(path))
    steps = path.split("/")[2:]
    chosen = dict(zip(steps[::2], steps[1::2], strict=False) if in_path else parse_qsl(path.partition("?")[2]))
    number, listed = int(chosen.pop("page", 0)), []
    for n in range(60):
        if all(random.Random(f"{n}{name}").choice(FILTERS[name].split()) == value for name, value in chosen.items()):
            listed.append(words(n, 1))
    choices = [chosen | {name: value} for name, values in FILTERS.items() for value in values.split()]
    choices += [chosen | {"page": number + 1}] * (number * 10 + 10 < len(listed))
    spell = (
        (lambda pairs: "/" + "/".join(f"{a}/{b}" for a, b in pairs.items()))
        if in_path
        else lambda pairs: f"?{urlencode(pairs)}"
    )
    items = "".join(f'<p><a href="/guide/{name}">{name} {words(name, 5)}</a>' for name in listed[number * 10 :][:10])
    return page(*(f"/guides{spell(each)}" for each in choices), text=f"Guides for {', '.join(chosen.values())}{items}")


def wiki(path):
    name, _, query = path.removeprefix("/wiki/").partition("?")
    asked = dict(parse_qsl(query))
    if path == "/":
        return page(*(f"/wiki/{words(n, 1)}" for n in range(30)))
    if not asked:
        return page("?action=history", "?action=edit", text=words(name))
    if asked.get("action") == "history":
        links = (f"?{kind}={n}" for n in range(40) for kind in ("oldid", "diff"))
        return page(*links, title="History", text=f"40 revisions of {name}")
    return page(title=f"Revision {asked.get('oldid', asked.get('diff', 0))}", text=words(name))


def forge(path):
    def commit(n):
        return f"{random.Random(n).getrandbits(156):039x}1"

    if path == "/":
        return page("/docs/intro", "/repo/commits")
    if path == "/repo/commits":
        return page(*(f"/repo/commit/{commit(n)}" for n in range(100)), text=words(path))
    if path.startswith("/repo/commit/"):
        links = (f"/repo/blob/{path[-40:]}/src/{words(n, 1)}" for n in range(30))
        return page(*links, title=f"Commit {path[-40:]}", text=words(path, 6))
    return page(text=words(path.rpartition("/")[2]))


def with_a_tip(path):
    answer = calendar(path)
    answer.body = answer.body.replace("</h1>", f"</h1><p>Tip: {words(random.Random(path).randrange(30), 10)}</p>")
    return answer


@pytest.mark.parametrize(
    ("answer", "real", "count", "others"),
    [
        (faceted, "/guide/", 60, 300),
        (lambda path: faceted(path, in_path=True), "/guide/", 60, 2 * 300),
        (wiki, "/wiki/", 30, 2 * 300),
        (forge, "/repo/commit/", 100, 2 * 300),
        (with_a_tip, "/", 1, 300),
    ],
    ids=["filters", "filters in the path", "wiki", "forge", "tip"],
)
def test_every_real_page_is_read_and_few_made_up_ones(surveyor, site, answer, real, count, others):
    host, read = whole(surveyor, site, answer)
    assert len([path for path in read if path.startswith(real) and "?" not in path]) == count
    surveyor.live(2 * 86400)
    assert len(host.paths) <= count + others and "waiting" not in surveyor.survey.host(host.host).tally
    assert "no new text comes from addresses of the shape " in command("status", "--data", surveyor.path).stdout


def test_a_page_with_new_text_has_its_link_followed_into_a_spent_shape(surveyor, site, clock):
    host, _ = whole(surveyor, site, lambda path: month(path) if path != "/" else page("/events/"))
    far = next(url for n in range(2028, 2200) if explain(surveyor.survey, url := host.url(f"/events/{n}-01")).because)
    assert "/events/#-#" in explain(surveyor.survey, far).because
    host.routes["/"] = page("/events/", "/news")
    host.routes["/news"] = page(far, text=words("news"))
    clock.pass_days(15)
    surveyor.crawl()
    assert far in surveyor.current()


def test_a_version_that_is_a_copy_of_another_is_read_whole(surveyor, site):
    def answer(path):
        name = path.split("/", 2)[-1]
        links = {"": ["all/"], "all/": ["more/"], "all/more/": [words(n, 1) for n in range(200)]}.get(name, [])
        return page(*links, text=words(name, 200)) if path != "/" else page("/2.2/", "/3.0/")

    assert len(whole(surveyor, site, answer)[1]) == 1 + 2 * 203
