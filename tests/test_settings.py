import tomllib
from pathlib import Path

import pytest

from surveyor.errors import UsageError
from surveyor.http.sections import section_globs
from surveyor.settings import IdentityMissing, Purpose, contact_identity, load, render, validate

LOCAL = {"seeds": ["http://127.0.0.1:8000/"]}


def test_the_shipped_surface_is_valid_and_speaks_as_promised():
    settings = load(Path(__file__).parents[1] / "surveyor.toml")
    assert len(settings.surface.hosts) == 15 and len(settings.seeds) > 1200 and not settings.site_files
    assert {settings.identity.agent(purpose) for purpose in Purpose} == {"QEDSurveyor/1.0 (+https://theqed.org/manual)"}
    assert "https://ethereum.org/de/wallets/" not in settings.surface
    assert list(settings.limits.model_dump().values()) == [6, 180, 20, 0, 60, 12, 600_000, 24, 14, 14, 4, 100_000]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"limits": {"cooldown": 5}}, "limits.cooldown: unknown key. Did you mean cooldown_seconds"),
        ({"max_depth": 5}, "Did you mean max_depth under [limits]"),
        ({"limits": {"exclude": []}}, "belongs at the top of the file"),
        ({"limits": {"links_per_page": 100_001}}, "limits.links_per_page: should be less than or equal to 100000"),
        ({"limits": {"timeout_seconds": "12s"}}, "limits.timeout_seconds: should be a valid number"),
        ({"limits": {"cooldown_seconds": float("nan")}}, "limits.cooldown_seconds"),
        ({"limits": {"robots_ttl_hours": 0.001}}, "must be longer than cooldown_seconds"),
        ({"seeds": "localhost"}, "seeds: should be a list"),
        ({"seeds": []}, "seeds: give at least one"),
        ({"seeds": ["ftp://localhost/"]}, "seeds[0]: 'ftp://localhost/' is not an http or https URL"),
        ({"hosts": ["localhost:81"]}, "a port or path goes in a seed"),
        ({"exclude": ["library/*"]}, "is for a host named library"),
        ({"exclude": [""]}, "is not a URL glob"),
        ({"identity": {"name": "A"}}, "identity.user_agent: it is required"),
        ({"identity": {"name": "A", "user_agent": "A/1\r\nCookie: x"}}, "one line of printable ASCII"),
        ({"identity": {"name": "Bot", "user_agent": "Mozilla/5.0 Bot"}}, "must not imitate a browser"),
        ({"identity": {"name": "Bot", "user_agent": "Other/1"}}, "must contain the name"),
        ({"identity": {"name": "Bot", "user_agent": "Bot ({why})"}}, "only the placeholders"),
    ],
)
def test_a_mistake_names_its_key_and_what_would_be_right(values, said):
    with pytest.raises(UsageError) as raised:
        validate(LOCAL | values)
    assert said in str(raised.value)


@pytest.mark.parametrize("values", [{"seeds": ["docs.example.org"]}, LOCAL | {"hosts": ["docs.example.org"]}])
def test_nobody_speaks_in_anothers_name_by_accident(values):
    with pytest.raises(IdentityMissing):
        validate(values)


def test_the_loopback_default_is_not_remembered_as_a_choice():
    with pytest.raises(IdentityMissing):
        validate(validate(LOCAL).as_dict() | {"hosts": ["docs.example.org"]})


@pytest.mark.parametrize(
    ("contact", "agent"),
    [
        ("ops@example.org", "Surveyor/1.0 (+mailto:ops@example.org)"),
        ("https://example.org/bot#why", "Surveyor/1.0 (+https://example.org/bot#why)"),
        ("example.org/bot", "Surveyor/1.0 (+https://example.org/bot)"),
        ("https://example.org/a\r\nX: y", "Surveyor/1.0 (+https://example.org/aX:%20y)"),
    ],
)
def test_a_contact_makes_an_identity_of_ones_own(contact, agent):
    assert contact_identity(contact).user_agent == agent


@pytest.mark.parametrize("contact", ["", "me", "two words", "me@"])
def test_a_contact_must_reach_someone(contact):
    with pytest.raises(UsageError):
        contact_identity(contact)


def test_a_file_as_people_save_it_gives_the_same_settings(tmp_path):
    clean, saved = tmp_path / "clean.toml", tmp_path / "saved.toml"
    clean.write_text('seeds = ["http://localhost:81/"]\nhosts = ["localhost"]\nexclude = ["/a/*"]\n')
    untidy = (
        '\r\nseeds = [" HTTP://LocalHost:81 ", "localhost:81"]\r\n\r\nhosts = ["LOCALHOST "]\r\nexclude = [" /a/* "]'
    )
    saved.write_text(untidy, encoding="utf-8-sig")
    assert load(saved) == load(clean)


def test_the_manuals_address_can_be_left_to_the_stack():
    settings = validate(LOCAL | {"identity": {"name": "Bot", "user_agent": "Bot/1 ({purpose}; +{manual})"}})
    agent = settings.with_manual("https://b.test/manual").identity.agent(Purpose.CRAWL)
    assert agent == "Bot/1 (automatic crawling; +https://b.test/manual)"


@pytest.mark.parametrize(
    "more", [{}, {"identity": {"name": "B", "user_agent": 'B "1" \\'}, "limits": {"max_depth": 2}}]
)
def test_a_written_file_reads_back_the_same(more):
    settings = validate(LOCAL | more)
    assert validate(tomllib.loads(render(settings))).as_dict() == settings.as_dict()


def test_a_host_is_kept_to_its_seeds_sections():
    seeds = ["https://a.test/docs", "https://b.test/en/index.html", "https://c.test/x/", "https://c.test/"]
    assert section_globs(seeds) == ["https://a.test/docs/*", "https://b.test/en/*"]


@pytest.mark.parametrize(
    ("values", "meant"),
    [
        ({"exclude": ["changelog.html"]}, "*/changelog.html"),
        ({"include": ["https://docs.exmaple.org/guide/*"]}, "https://docs.example.org/guide/*"),
        ({"include": ["https://example.org/guide/*"]}, "https://docs.example.org/guide/*"),
        ({"exclude": ["https://doc.example.org/old/*"]}, "https://docs.example.org/old/*"),
    ],
)
def test_a_glob_that_can_match_nothing_is_refused_with_the_one_meant(values, meant):
    values |= {"seeds": ["docs.example.org"], "identity": {"name": "B", "user_agent": "B/1"}}
    with pytest.raises(UsageError) as raised:
        validate(values)
    assert f"Did you mean {meant!r}?" in str(raised.value)
    assert validate(values, stored=True)


def test_a_glob_left_over_from_a_dropped_host_is_harmless():
    assert validate(LOCAL | {"include": ["127.0.0.1/a/*", "127.0.0.2/b/*"], "exclude": ["https://gone.example/c"]})


def test_seed_files_are_read_beside_the_settings_file_as_people_save_them(tmp_path):
    (tmp_path / "lists").mkdir()
    (tmp_path / "surveyor.toml").write_text('seed_files = ["lists/a.txt"]')
    seeds = tmp_path / "lists/a.txt"
    seeds.write_text("# mine\r\n HTTP://LocalHost:81/a \r\n\r\nlocalhost:81/b", encoding="utf-8-sig")
    assert load(tmp_path / "surveyor.toml").seeds == ["http://localhost:81/a", "http://localhost:81/b"]
    seeds.write_text("localhost:81/a\nftp://localhost/")
    with pytest.raises(UsageError, match=r"a\.txt, line 2"):
        load(tmp_path / "surveyor.toml")
