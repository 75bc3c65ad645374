import pytest

from surveyor.http import editions
from surveyor.http.editions import Aside

SITE = "https://docs.example"


@pytest.mark.parametrize(
    ("path", "version", "page"),
    [
        ("/en/stable/tls.html", "stable", "/en/tls.html"),
        ("/v1/tls?tab=2", "v1", "/tls?tab=2"),
        ("/help/2024.10/tls", "2024.10", "/help/tls"),
        ("/2.2/", "2.2", "/"),
        ("/docs/15/sql-select.html", "15", "/docs/sql-select.html"),
        ("/ja/3/library/", "3", "/ja/library/"),
        ("/en/5.0/releases/4.2/", "5.0", "/en/releases/4.2/"),
        ("/lib/stdlib-4.2/lists.html", "4.2", "/lib/stdlib-/lists.html"),
        ("/releases/15.0.0/docs/guide.html", "15.0.0", "/releases/docs/guide.html"),
    ],
)
def test_a_version_is_cut_out_of_its_url(path, version, page):
    found = editions.edition(SITE + path)
    assert (found.version, found.page) == (version, SITE + page)


@pytest.mark.parametrize(
    "path", ["/", "/guide/tls", "/issues/15/", "/2024/01/post", "/releases/4.2/", "/migration/v2/", "/a?from=/v1/b"]
)
def test_other_numbers_are_not_versions(path):
    assert editions.edition(SITE + path) == (SITE + path, "", "")


def test_the_current_version_is_preferred_and_then_the_highest_release():
    folders = ["stable/", "Latest/", "", "10.0/", "3.x/", "3.10/", "v3.9.1/", "v2/", "11.0rc1/", "v1beta1/", "dev/"]
    ordered = [f"{SITE}/{folder}tls" for folder in folders]
    assert sorted(set(ordered), key=editions.preference) == ordered


def test_languages_are_told_from_short_names():
    assert all(map(editions.is_language, ["en", "ja", "zh-CN", "pt_BR", "zh-Hans", "es-419"]))
    assert not any(map(editions.is_language, ["io", "os", "go", "js", "ts", "api", "de-bug", ""]))


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        (Aside.INDEX, "genindex-A.html py-modindex/ api/index-all.html a/class-use/B.html functions_func_a.html"),
        (Aside.SOURCE, "_modules/a/b.html src/alloc/vec/mod.rs.html _test_8h_source.html src/Control.Lens.html"),
        (Aside.RELEASE_NOTES, "whatsnew/3.11.html releases/4.2/ release-15-1.html CHANGELOG.md releaselog/3_1.html"),
        (None, "index.html library/functions.html sql-createindex.html sdk/web3.js.html src/guide.html"),
        (None, "releases/1.2/docs/guide.html rest/releases/assets functions-json.html indexes.html"),
    ],
)
def test_indexes_listings_and_release_notes_are_known_by_their_paths(kind, paths):
    assert {path: editions.aside(f"{SITE}/{path}") for path in paths.split()} == dict.fromkeys(paths.split(), kind)
