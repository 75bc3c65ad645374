"""Markdown, llms.txt, docsify and OpenAPI in a crawl: what is asked for, and that every promise holds for it."""

import gzip
import json
import shutil

import pytest

from surveyor import crawl, open_data, refresh, verify_receipt
from surveyor.crawler.withdrawal import withdraw
from surveyor.ledger.history import NoText
from tests.support.corpus import copy, revisit
from tests.support.sites import SITE_FILES, Answer, page, redirect, robots, words
from tests.support.surveys import Surveyor, command, json_lines

MISSING = Answer(status=404)


def file(text, content_type="text/markdown", **headers):
    return Answer(text.encode(), headers={"Content-Type": content_type, **headers})


def markdown(name, *links, content_type="text/markdown", **headers):
    listed = "".join(f"- [Link]({link})\n" for link in links)
    return file(f"# {name}\n\n{words(name)}\n\n## Details\n\nAll about zq{name}.\n\n{listed}", content_type, **headers)


def specification(summary="List the zqorders", content_type="application/json", **headers):
    paths = {"/orders": {"get": {"summary": summary, "responses": {"200": {"description": "OK"}}}}}
    return file(json.dumps({"openapi": "3.1.0", "info": {"title": "Shop"}, "paths": paths}), content_type, **headers)


def shell(markup="", **headers):
    return Answer(f'<title>Docs</title>{markup}<div id="app"></div><script src="/app.js"></script>', headers=headers)


SWAGGER = shell("<script>SwaggerUIBundle({url: '/openapi.json'})</script>")
DOCSIFY = shell("<script>window.$docsify = {loadSidebar: true}</script>")


class Only(dict):
    """Routes for a site that has nothing else."""

    def __init__(self, routes, otherwise=MISSING):
        super().__init__(dict.fromkeys(SITE_FILES, MISSING) | routes)
        self._otherwise = otherwise

    def get(self, path):
        return super().get(path, self._otherwise)


@pytest.fixture
def serve(site):
    def make(routes, **options):
        made = site()
        made.routes = Only(routes, **options)
        return made

    return make


def held(surveyor, docs):
    assert surveyor.audit() == []
    return sorted(url.removeprefix(docs.origin) for url in surveyor.current())


def asked(docs):
    return [path for path in docs.paths if path not in SITE_FILES and "sitemap" not in path]


def found(data, query):
    with open_data(data) as corpus:
        return [hit.link for hit in corpus.search(query).hits]


@pytest.mark.parametrize("content_type", ["text/markdown", "text/plain; charset=utf-8", "application/octet-stream"])
def test_llms_txt_as_the_seed_gives_its_pages_once_and_by_section(serve, surveyor, content_type):
    docs = serve(
        {
            "/llms.txt": markdown("index", "/a.md", "/b/index.md", "notes.txt", content_type=content_type),
            "/a.md": markdown("alpha", "/b/", "/only-html", content_type=content_type),
            "/b/index.md": markdown("beta", "/a", content_type=content_type),
            "/only-html": page("/a", "/b/"),
            "/sitemap.xml": file("<urlset><url><loc>/a</loc></url></urlset>", "text/xml"),
        }
    )
    surveyor.crawl_whole(docs.url("/llms.txt"))
    assert held(surveyor, docs) == sorted(asked(docs)) == ["/a.md", "/b/index.md", "/llms.txt", "/only-html"]
    assert found(surveyor.path, "zqbeta") == [docs.url("/b/index.md#details")]


@pytest.mark.parametrize(
    "start",
    [
        shell('<link rel="alternate" type="text/markdown" href="/raw/start">'),
        shell(Link='</de/>; rel="alternate"; hreflang=de, </raw/start>; type="text/markdown"; rel=alternate'),
    ],
    ids=["in the page", "in a header"],
)
def test_a_shell_gives_way_to_its_markdown_alternate(serve, surveyor, start):
    docs = serve({"/docs/": start, "/raw/start": markdown("start")})
    surveyor.crawl_whole(docs.url("/docs/"))
    assert (held(surveyor, docs), asked(docs)) == (["/raw/start"], ["/docs/", "/raw/start"])


@pytest.mark.parametrize("otherwise", [MISSING, shell()], ids=["404", "the shell for every address"])
@pytest.mark.parametrize("place", ["/docs/llms.txt", "/llms.txt"])
def test_a_shell_that_names_no_source_leads_to_its_sections_llms_txt(serve, surveyor, place, otherwise):
    routes = {"/docs/a.md": markdown("alpha"), "/blog/b.md": markdown("beta")}
    docs = serve({"/docs/": shell(), place: markdown("index", *routes), **routes}, otherwise=otherwise)
    surveyor.crawl_whole(docs.url("/docs/"))
    assert held(surveyor, docs) == sorted(["/docs/a.md", place])
    assert len(asked(docs)) == 4


def test_a_shell_deep_in_a_manual_gives_all_that_its_llms_txt_lists(serve, surveyor):
    routes = {"/docs/guide/start.md": markdown("start"), "/docs/api/fees.md": markdown("fees")}
    docs = serve({"/docs/guide/start": shell(), "/docs/llms.txt": markdown("index", *routes), **routes})
    surveyor.crawl_whole(docs.url("/docs/guide/start"))
    assert held(surveyor, docs) == sorted([*routes, "/docs/llms.txt"])


def test_a_shell_deep_in_a_manual_gives_the_manual_that_its_alternate_links_to(serve, surveyor):
    paths = ["/docs/guide/start", "/docs/guide/next", "/docs/api/fees"]
    routes = {path: shell(f'<link rel="alternate" type="text/markdown" href="{path}.md">') for path in paths}
    docs = serve(routes | {f"{path}.md": markdown(path[-4:], *paths) for path in paths})
    surveyor.crawl_whole(docs.url(paths[0]))
    assert held(surveyor, docs) == sorted(f"{path}.md" for path in paths)


def test_a_page_whose_html_gives_a_text_is_never_fetched_again_as_markdown(serve, surveyor):
    """Neither by its own links, nor by the llms.txt to which another page leads, even if that is read first."""
    chain = {f"/p{n}": page(f"/p{n + 1}" if n < 3 else "/last", f"/p{n}.md", text=words(n)) for n in range(1, 4)}
    home = page(
        "/app", "/p1", "/llms.txt", "/notes.md", head='<link rel="alternate" type="text/markdown" href="index.md">'
    )
    listed = {path: markdown(path[1:-3]) for path in ("/index.md", "/app.md", "/p1.md", "/p2.md", "/p3.md")}
    docs = serve(
        {"/": home, "/app": shell(), "/llms.txt": markdown("list", *listed), "/last": page(), **chain, **listed}
    )
    docs.routes["/p1"] = page("/p2", "/p3", "/p1.md", text=words(1))
    surveyor.crawl_whole(docs.url())
    assert [path for path in asked(docs) if path.endswith((".md", ".txt"))] == ["/llms.txt", "/app.md"]
    assert all("markdown" not in seen.headers["accept"] for seen in docs.seen if "." not in seen.path)


def test_a_listed_file_waits_for_its_html_page_and_is_read_if_that_needs_scripts(serve, surveyor):
    menu = '<a href="/a"></a><a href="/b"></a>'
    listed = {"/a.md": markdown("alpha"), "/b.md": markdown("beta")}
    docs = serve({"/": shell(menu), "/a": shell(), "/b": page(), "/llms.txt": markdown("list", *listed), **listed})
    surveyor.crawl_whole(docs.url())
    assert held(surveyor, docs) == ["/a.md", "/b", "/llms.txt"]


@pytest.mark.parametrize("root", ["/", "/manual/"])
def test_docsify_gives_every_page(serve, surveyor, root):
    files = {
        "README.md": markdown("home", "#/hashed?id=part", "https://elsewhere.example/x", "logo.png"),
        "_sidebar.md": markdown("menu", "/", "quick-start", "/guide/", "guide/fees.md", "v1.2"),
        "quick-start.md": markdown("quick"),
        "hashed.md": markdown("hashed"),
        "v1.2.md": markdown("release"),
        "guide/README.md": markdown("guide", "quick-start.md", "../up.md"),
        "guide/fees.md": markdown("fees", "rooted", "beside"),
        "guide/_sidebar.md": markdown("inner", "/guide/only-here"),
        "guide/only-here.md": markdown("only"),
        "guide/beside.md": markdown("beside"),
        "rooted.md": markdown("rooted"),
        "up.md": markdown("up"),
    }
    docs = serve({root: DOCSIFY} | {root + name: answer for name, answer in files.items()})
    surveyor.crawl_whole(docs.url(root))
    assert held(surveyor, docs) == sorted(root + name for name in files)
    assert sorted(set(asked(docs)) - set(docs.routes)) == [f"{root}beside.md", f"{root}guide/rooted.md"]


@pytest.mark.parametrize(
    ("routes", "files"),
    [
        (
            {"/": shell("<script>$docsify = {ext: '.markdown', loadSidebar: true}</script>")},
            {"/README.markdown": [], "/_sidebar.markdown": ["a", "b/"], "/a.markdown": [], "/b/README.markdown": []},
        ),
        (
            {"/": shell("<script>$docsify = {alias: {'/.*/_sidebar.md': '/_sidebar.md', '/news': '/x/LOG'}}</script>")},
            {"/README.md": ["news"], "/x/LOG.md": []},
        ),
        (
            {
                "/": shell(
                    '<nav><a href="#/zh/">Chinese</a><a href="#/api?id=a">API</a></nav><script>$docsify={}</script>'
                )
            },
            {"/README.md": [], "/zh/README.md": [], "/api.md": []},
        ),
        (
            {
                "/": shell('<script src="js/config.js"></script><script src="js/docsify.min.js"></script>'),
                "/js/config.js": file("window.$docsify = {basePath: 'md/'}", "text/javascript"),
            },
            {"/md/README.md": ["a"], "/md/a.md": []},
        ),
        (
            {"/": shell("<script>$docsify = {loadSidebar: 'nav/_sidebar.md'}</script>")},
            {"/README.md": [], "/nav/_sidebar.md": ["a", "/b"], "/a.md": [], "/b.md": []},
        ),
    ],
    ids=["ext", "alias", "a menu in the shell", "settings in a script", "a sidebar in a folder"],
)
def test_docsify_is_read_however_it_is_set_up(serve, surveyor, routes, files):
    docs = serve(routes | {path: markdown(path, *links) for path, links in files.items()})
    surveyor.crawl_whole(docs.url())
    assert held(surveyor, docs) == sorted(files)


def test_text_files_in_a_folder_named_for_llms_are_markdown(serve, surveyor):
    listed = {path: markdown(path, content_type="text/plain") for path in ("/_llms-txt/api.txt", "/llms/guides.txt")}
    docs = serve({"/llms.txt": markdown("list", *listed), **listed})
    surveyor.crawl_whole(docs.url("/llms.txt"))
    assert held(surveyor, docs) == sorted(["/llms.txt", *listed])


@pytest.mark.parametrize(
    ("seed", "routes"),
    [
        ("/docs", {"/docs": SWAGGER}),
        ("/docs/", {"/docs/": page("api"), "/docs/api": shell('<redoc spec-url="../openapi.json"></redoc>')}),
        (
            "/docs",
            {"/docs": shell('<script id="api-reference" data-url="/old"></script>'), "/old": redirect("/openapi.json")},
        ),
        (
            "/ui/",
            {
                "/ui/": shell('<div id="swagger-ui"></div><script src="swagger-initializer.js"></script>'),
                "/ui/swagger-initializer.js": file('SwaggerUIBundle({"configUrl": "/config"})', "text/javascript"),
                "/config": file('{"configUrl": "/config", "url": "/openapi.json"}', "application/json"),
            },
        ),
        (
            "/docs",
            {
                "/docs": shell('<div id="swagger-ui"></div><script src="/static/ui/init.js"></script>'),
                "/static/ui/init.js": file('SwaggerUIBundle({url: "./openapi.json"})', "text/javascript"),
            },
        ),
        ("/openapi.json", {}),
        ("/spec", {"/spec": redirect("/openapi.json")}),
    ],
    ids=[
        "Swagger UI",
        "Redoc in a manual",
        "Scalar and a redirect",
        "a set-up script",
        "a set-up script in another folder",
        "the seed",
        "the seed's redirect",
    ],
)
def test_a_specification_is_read_wherever_it_lies_and_nothing_else_outside_the_section(serve, surveyor, seed, routes):
    docs = serve({"/": page(), "/openapi.json": specification(), **routes})
    surveyor.crawl_whole(docs.url(seed))
    assert "/openapi.json" in held(surveyor, docs) and "/" not in docs.paths
    assert found(surveyor.path, "zqorders") == [docs.url("/openapi.json#get-orders")]


def test_refreshing_a_shell_reads_its_source_again(serve, tmp_path):
    docs = serve({"/docs": SWAGGER, "/openapi.json": specification()})
    crawl(docs.url("/docs"), tmp_path, cooldown=0)
    docs.routes["/openapi.json"] = specification("Count the zqcups")
    refresh(docs.url("/docs"), tmp_path)
    assert found(tmp_path, "zqcups")


def test_a_source_on_another_host_is_named_and_not_requested(serve, site, tmp_path):
    other = site()
    docs = serve({"/docs": shell(f'<redoc spec-url="{other.url("/a.json")}"></redoc>')})
    assert other.url("/a.json") in crawl(docs.url("/docs"), tmp_path, cooldown=0).notes[0]
    assert other.paths == []


def test_other_json_is_no_page(serve, surveyor):
    docs = serve({"/a.md": markdown("alpha", "data.json"), "/data.json": file('{"a": 1}', "application/json")})
    visit = surveyor.crawl_whole(docs.url("/a.md"))[-1]
    assert (visit.outcome, visit.reason) == ("not_html", "not_openapi")


def test_the_default_formats_ask_for_none_of_them(serve, surveyor):
    docs = serve(
        {"/": page("/a", "/b", "/c", "/llms.txt"), "/a": SWAGGER, "/b": DOCSIFY, "/c": shell(), "/d.md": markdown("d")}
    )
    assert surveyor.crawl(docs.url(), docs.url("/d.md")).outcomes()["/d.md"] == "not_html"
    assert sorted(asked(docs)) == ["/", "/a", "/b", "/c", "/d.md"]
    assert {seen.headers["accept"] for seen in docs.seen[1:]} == {"text/html, application/xhtml+xml"}


@pytest.mark.parametrize(
    "settings",
    [{"include": ["*/docs/*"]}, {"exclude": ["*.json", "*.txt"], "follow_sources": True}],
    ids=["include", "exclude"],
)
def test_a_source_does_not_widen_the_globs_of_a_settings_file(serve, surveyor, settings):
    docs = serve({"/docs/": page("api", "app"), "/docs/api": SWAGGER, "/docs/app": shell()})
    surveyor.crawl(docs.url("/docs/"), formats=["html", "markdown", "openapi"], **settings)
    assert all(path.startswith("/docs/") for path in asked(docs))


@pytest.mark.parametrize("refusal", ["noindex", "nofollow", "noai"])
def test_a_shell_that_refuses_us_has_its_source_left_alone(serve, surveyor, refusal):
    docs = serve({"/": shell(f'<meta name="robots" content="{refusal}">'), "/llms.txt": markdown("list")})
    surveyor.crawl_whole(docs.url())
    assert asked(docs) == ["/"]


def test_a_format_that_is_turned_off_is_set_aside_with_no_request(serve, surveyor):
    docs = serve({"/a.md": markdown("alpha", "b"), "/b": page()})
    surveyor.crawl(docs.url("/a.md"), formats=["html", "markdown"])
    docs.seen.clear()
    surveyor.crawl(docs.url("/a.md"), formats=["html"])
    assert (held(surveyor, docs), docs.paths) == (["/b"], [])


# Every promise, for a source that lies outside the seed's section


@pytest.fixture(params=["markdown", "openapi"])
def source(request, serve, surveyor):
    """A surveyed site, the source's path, its recipe, and a function that gives it a new word and new headers."""
    if request.param == "markdown":
        path, start = "/raw/a.md", shell('<link rel="alternate" type="text/markdown" href="/raw/a.md">')
    else:
        path, start = "/v3/api-docs", shell("<script>SwaggerUIBundle({url: '/v3/api-docs'})</script>")
    docs = serve({"/docs/": start})

    def say(word, **headers):
        make = (
            markdown if request.param == "markdown" else lambda word, **headers: specification(f"zq{word}", **headers)
        )
        docs.routes[path] = make(word, **headers)

    say("first", ETag='"1"')
    surveyor.crawl_whole(docs.url("/docs/"))
    assert held(surveyor, docs) == [path]
    return docs, path, f"qed-{request.param}/1", say


@pytest.mark.parametrize("how", ["X-Robots-Tag", "robots.txt", "410", "the operator"])
def test_a_refusal_deletes_its_text(source, surveyor, how):
    docs, path, _, say = source
    assert found(surveyor.path, "zqfirst")
    if how == "X-Robots-Tag":
        say("first", **{"X-Robots-Tag": "noindex"})
    elif how == "robots.txt":
        docs.routes["/robots.txt"] = robots(f"User-agent: *\nDisallow: {path}")
    elif how == "410":
        docs.routes[path] = Answer(status=410)
    else:
        withdraw(surveyor.survey, docs.url(path))
    docs.seen.clear()
    revisit(surveyor)
    assert (path in docs.paths) == (how in ("X-Robots-Tag", "410"))
    assert held(surveyor, docs) == found(surveyor.path, "zqfirst") == []
    assert [file for file in surveyor.files_with("zqfirst") if surveyor.public in file.parents] == []
    with open_data(surveyor.path) as corpus, pytest.raises(NoText, match="withdrawn"):
        corpus.show(docs.url(path))


def test_a_revisit_is_conditional_and_an_edit_has_a_diff_and_a_receipt(source, surveyor):
    docs, path, recipe, say = source
    revisit(surveyor)
    assert [seen.headers.get("if-none-match") for seen in docs.seen if seen.path == path] == [None, '"1"']
    say("second")
    revisit(surveyor)
    with open_data(surveyor.path) as corpus:
        assert [(each["outcome"], each["recipe"]) for each in corpus.visits(docs.url(path))] == [
            (outcome, recipe) for outcome in ("read", "unchanged", "read")
        ]
        assert any(line[0] == "+" and "zqsecond" in line for line in corpus.diff(docs.url(path)).lines)
        receipt = verify_receipt(corpus.receipt(docs.url(path)), (surveyor.public / "ledger/key").read_text())
    assert "zqsecond" in receipt.text


def test_a_stranger_verifies_mirrors_and_exports_it(source, surveyor, tmp_path):
    docs, path, recipe, say = source
    (quick := tmp_path / "quick.toml").write_text("[limits]\ncooldown_seconds = 0")

    def verify():
        done = command("verify", docs.url(path), "--from", surveyor.public, "--config", quick, "--json", cwd=tmp_path)
        return json_lines(done.stdout)[-1]["result"]

    assert verify() == "verified"
    say("second")
    assert verify() == "changed"
    copy(theirs := Surveyor(tmp_path / "theirs", surveyor.clock).path, surveyor.public)
    assert found(theirs, "zqfirst")[0].startswith(docs.url(path) + "#")
    assert command("export", tmp_path / "out", "--data", surveyor.path, "--all").returncode == 0
    assert command("audit", surveyor.public, "--export", tmp_path / "out").returncode == 0
    [shard] = (tmp_path / "out").rglob("*.jsonl.gz")
    assert json.loads(gzip.decompress(shard.read_bytes()))["recipe"] == recipe


def test_recover_keeps_a_source_that_was_read_after_the_backup(serve, surveyor, tmp_path):
    docs = serve({"/docs": SWAGGER, "/openapi.json": specification()})
    surveyor.apply_settings(docs.url("/docs"), include=["*/docs/*"], formats=["html", "openapi"], follow_sources=True)
    surveyor.home.publish()
    shutil.copytree(surveyor.path, backup := tmp_path / "backup")
    surveyor.crawl()
    done = command("recover", "--data", backup, "--from", surveyor.public)
    assert done.returncode == 0, done.stderr
    recovered = Surveyor(backup, surveyor.clock)
    assert recovered.survey.page(docs.url("/openapi.json")).parked is None
    assert held(recovered, docs) == ["/openapi.json"]


def test_read_takes_a_file_or_the_source_of_a_shell(serve, tmp_path):
    docs = serve({"/docs": SWAGGER, "/openapi.json": specification(), "/a.md": markdown("alpha")})
    for path, word in (("/a.md", "zqalpha"), ("/docs", "zqorders")):
        assert word in command("read", docs.url(path), "--data", tmp_path / "data", "--cooldown", 0).stdout
