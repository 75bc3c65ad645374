"""Search: how often it answers, beside Pagefind and bm25s, and what it costs at 1,000 and 100,000 pages.

python -m benchmarks.corpus [--semantic] [--data FOLDER | --questions | --names]

`--semantic` adds the embedding model, which takes minutes. `--data` times a synthetic store that is already built.
`--questions` and `--names` give only those rows, without the other engines.
"""

import argparse
import asyncio
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from benchmarks import harness, names, synthetic
from benchmarks.harness import Row
from benchmarks.references import DOCS
from surveyor.entries import digest
from surveyor.extract import metadata
from surveyor.extract.page import read_page
from surveyor.search.index import IndexedPage, mirror_file, opened, own_file
from surveyor.search.library import Library
from surveyor.search.words import words_of

SITES = {
    "python": harness.DEBIAN_DOCS[0],
    "postgres": harness.DEBIAN_DOCS[1],
    "django": DOCS / "python-django-doc/html",
    "git": DOCS / "git-doc",
    "apache": DOCS / "apache2-doc/manual/en",
    "erlang": DOCS / "erlang-doc",
    "rust": DOCS / "rust-doc/html",
    "sqlite": DOCS / "sqlite3",
    "glib": DOCS / "libglib2.0-doc",
}
_FOLDERS = {"rust": ("std", "alloc", "book", "src/alloc", "src/std")}  # the whole of it has 32,000 pages
_HELD_OUT = "glib"  # the ranking was not tuned on it
# Model-written and model-labelled, each before its site was first searched.
_QUERIES = Path(__file__).with_name("queries.jsonl")
_NAMES_OF_A_KIND, _NAMES_SEED = 200, 1  # the ranking was tuned on the names of seed 0
_ORIGIN = "https://docs.example"
_QUERIES_OF_A_KIND = 40

Pages = dict[str, tuple[str, bytes]]  # by path: the text and its metadata
Engine = Callable[[list[str]], list[list[str]]]  # from queries to the paths of each one's first three pages

# Pagefind's own browser code, with `fetch` reading its files.
_PAGEFIND_SCRIPT = """
import fs from "node:fs";
globalThis.fetch = async (url) => new Response(fs.readFileSync(String(url).replace(/^file:..|\\?.*/g, "")));
const pagefind = await import(process.argv[1] + "/pagefind.mjs");
await pagefind.options({ basePath: process.argv[1] + "/", baseUrl: "/" });
const answers = [];
for (const query of JSON.parse(fs.readFileSync(0))) {
  const { results } = await pagefind.search(query);
  answers.push(await Promise.all(results.slice(0, 3).map(async (result) => (await result.data()).raw_url)));
}
console.log(JSON.stringify(answers));
"""


def site_pages(root: Path, folders: Iterable[str] = ()) -> Pages:
    """Those in some of its folders, or else all. `rglob` would pass over a folder that is a link."""
    folders = folders or ["", *(each.name for each in root.iterdir() if each.is_symlink() and each.is_dir())]
    files = sorted(file for folder in folders for file in (root / folder).rglob("*.html"))
    read = ((f"/{file.relative_to(root)}", read_page(file.read_bytes())) for file in files)
    return {path: (page.text, page.metadata) for path, page in read if page.text and page.metadata}


def index_site(pages: Pages, data: Path) -> float:
    """Gives the CPU seconds that it took."""
    began = time.process_time()
    with opened(mirror_file(data, _ORIGIN)) as index, index.changing():
        for path, (text, meta) in pages.items():
            index.put(IndexedPage(_ORIGIN + path, digest(text.encode()), "", None, digest(meta)), text, meta)
    return time.process_time() - began


def ours(data: Path, *, semantic: bool) -> Engine:
    def first_three(query: str) -> list[str]:
        return [hit.url.removeprefix(_ORIGIN) for hit in Library(data).search(query, limit=3, semantic=semantic).hits]

    return lambda queries: list(map(first_three, queries))


def bm25s_over_sections(pages: Pages) -> Engine:
    """Our sections, each under its page's title, with the English stemmer and stop words that its README uses."""
    import bm25s
    import Stemmer

    paths, texts = [], []
    for path, (text, meta) in pages.items():
        facts = metadata.load(text, meta)
        starts = sorted({0, len(text), *(section.start for section in facts.sections)})
        texts += [f"{facts.title}\n{text[start:end]}" for start, end in pairwise(starts)]
        paths += [path] * (len(starts) - 1)
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    retriever = bm25s.BM25()
    retriever.index(bm25s.tokenize(texts, **options), show_progress=False)

    def answer(queries: list[str]) -> list[list[str]]:
        found, scores = retriever.retrieve(bm25s.tokenize(queries, **options), k=200, show_progress=False)
        matched = (row[score > 0] for row, score in zip(found, scores, strict=True))
        return [list(dict.fromkeys(paths[number] for number in row))[:3] for row in matched]

    return answer


def pagefind(root: Path, folder: Path) -> Engine:
    """With its defaults, on the site's own HTML. It needs Node.js."""

    def dangling(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if not Path(parent, name).exists()]

    site = shutil.copytree(root, folder / "site", ignore=dangling)  # it follows no link to a folder
    harness.run([sys.executable, "-m", "pagefind", "--site", site, "--output-path", folder])
    (folder / "pagefind.js").rename(folder / "pagefind.mjs")

    def answer(queries: list[str]) -> list[list[str]]:
        argv = ["node", "--input-type=module", "-e", _PAGEFIND_SCRIPT, str(folder)]
        done = subprocess.run(argv, input=json.dumps(queries), stdout=subprocess.PIPE, text=True, check=True)
        return [[re.sub("/$", "/index.html", url) for url in urls] for urls in json.loads(done.stdout)]

    return answer


def question_rows(shared: Path, scratch: Path, *, semantic: bool, peers: bool) -> Iterator[Row]:
    files = [file for file in (shared / "search/queries.jsonl", _QUERIES) if file.exists()]
    queries = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    right: dict[tuple[str, str], dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for site, root in SITES.items():
        if not root.exists() or not (asked := [query for query in queries if query["site"] == site]):
            continue
        pages, data = site_pages(root, _FOLDERS.get(site, ())), scratch / site
        yield f"Indexing the {site} docs", "", f"{1000 * index_site(pages, data) / len(pages):.2f} ms of CPU a page"
        engines = {"Surveyor": ours(data, semantic=False)}
        if peers:
            engines["bm25s over sections"] = bm25s_over_sections(pages)
        if peers and site not in _FOLDERS:
            engines["Pagefind"] = pagefind(root, scratch / f"{site}-pagefind")
        if semantic and site not in _FOLDERS:
            engines["Surveyor with --semantic"] = ours(data, semantic=True)
        for name, engine in engines.items():
            shares = right[f"{site}, held out" if site == _HELD_OUT else "the sites of the tuning", name]
            for query, paths in zip(asked, engine([query["query"] for query in asked]), strict=True):
                shares[query["kind"]].append(not set(paths).isdisjoint(query["pages"]))
    for (sites, name), shares in right.items():
        yield f"A right page in the first three: {name}, on {sites}", "0.80", _shares(shares, "{}s")


def name_rows(scratch: Path) -> Iterator[Row]:
    for number, (reference, (root, listed)) in enumerate(names.NAMED.items()):
        if not root.exists():
            continue
        index_site(site_pages(root), data := scratch / f"reference-{number}")
        shares = {
            kind: [_finds(data, query, root, places) for query, places in queries.items()]
            for kind, queries in names.sample(listed(), _NAMES_OF_A_KIND, _NAMES_SEED).items()
        }
        yield f"The right page and anchor in the first three: {reference}", "0.95", _shares(shares, "{} names")


def _finds(data: Path, query: str, root: Path, places: set[tuple[Path, str]]) -> bool:
    right = {(f"{_ORIGIN}/{os.path.relpath(page, root)}", anchor) for page, anchor in places}
    return any((hit.url, unquote(hit.anchor or "")) in right for hit in Library(data).search(query, limit=3))


def _shares(shares: dict[str, list[bool]], noun: str) -> str:
    return ", ".join(f"{statistics.mean(each):.3f} of {len(each)} {noun.format(kind)}" for kind, each in shares.items())


def sample_queries(data: Path) -> dict[str, list[tuple[str, str | None]]]:
    """Words and a filter, by kind. Words taken from running text are as common as they are there."""
    chance, common = random.Random(0), synthetic.COMMON_WORDS
    with opened(own_file(data)) as index:
        pages = chance.sample(index.pages(), _QUERIES_OF_A_KIND)
        titles, texts = [index.title(page) or "" for page in pages], [words_of(index.text(page)) for page in pages]
    hosts = [page.record.url.split("/")[2] for page in pages]

    def run(words: list[str], length: int) -> str:
        start = chance.randrange(len(words) - length)
        return " ".join(words[start : start + length])

    return {
        "a title": [(title, None) for title in titles],
        "a word of a page": [(chance.choice(words), None) for words in texts],
        "2 to 6 words of a page": [(run(words, chance.randint(2, 6)), None) for words in texts],
        "a question of 8 words": [(f"how do I {run(words, 5)}", None) for words in texts],
        "a quoted phrase of a page": [(f'"{run(words, chance.randint(2, 4))}"', None) for words in texts],
        "one of the commonest words": [(word, None) for word in common[:_QUERIES_OF_A_KIND]],
        "2 to 4 of the commonest words": [(" ".join(chance.sample(common, chance.randint(2, 4))), None) for _ in pages],
        "a common word on one host": [(chance.choice(common), host) for host in hosts],
    }


def _spread(times: list[float]) -> str:
    p95 = statistics.quantiles(times, n=20)[-1]
    return f"{p95:.0f} ms (median {statistics.median(times):.0f}, worst {max(times):.0f})"


def query_rows(data: Path, size: str) -> Iterator[Row]:
    def timed(typed: str, site: str | None) -> float:
        began = time.process_time()
        Library(data).search(typed, site=site)
        return 1000 * (time.process_time() - began)

    times = {kind: [timed(*query) for query in asked] for kind, asked in sample_queries(data).items()}
    every = [each for kind in times.values() for each in kind]
    yield f"CPU of a query with ten snippets, {size}, 95th percentile of {len(every)}", "50 ms", _spread(every)
    for kind, each in times.items():
        yield f"The same for {kind}", "", _spread(each)


def mcp_rows(data: Path, size: str) -> list[Row]:
    """Client and server are in this process, so the CPU time is that of both."""
    from mcp import Client

    from surveyor.mcp_server.server import make_server

    async def calls() -> list[Row]:
        times = defaultdict(list)
        async with Client(make_server(data)) as client:

            async def timed(tool: str, **values: str) -> dict:
                began = time.process_time()
                result = await client.call_tool(tool, values)
                times[tool].append(1000 * (time.process_time() - began))
                assert not result.is_error, result.content
                return result.structured_content

            for typed, _ in sample_queries(data)["a question of 8 words"][:20]:
                await timed("read_page", url=(await timed("search", query=typed))["hits"][0]["url"])
            for _ in range(3):
                await timed("list_sites")
        return [(f"CPU of MCP's `{tool}`, {size}", "0.3 s", _spread(each)) for tool, each in times.items()]

    return asyncio.run(calls())


def cost_rows(data: Path) -> Iterator[Row]:
    def cost(*arguments: object) -> str:
        spent = harness.surveyor(*arguments, "--data", data)
        return f"{spent.cpu:.2f} s of CPU, {spent.megabytes:.0f} MB"

    size = f"{sum(site.pages for site in Library(data).sites()):,} pages"
    yield f"A first `search`, which indexes whatever is new, {size}", "", cost("search", "block")
    yield f"`search`, the whole process, {size}", "0.3 s", cost("search", "how", "is", "the", "block", "fee", "paid")
    yield from query_rows(data, size)
    yield from mcp_rows(data, size)
    yield f"Building the site, {size}", "", cost("recover")  # it has nothing to take up, and publishes
    withdrawn = cost("withdraw", Library(data).search("oracle").hits[0].url)
    yield f"`withdraw` of one page, with a search index, {size}", "1 s", withdrawn


def measure(shared: Path, semantic: bool = False) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from question_rows(shared, Path(scratch), semantic=semantic, peers=True)
        yield from name_rows(Path(scratch))
        for pages in (1000, 100_000):
            synthetic.build(data := Path(scratch, str(pages)), pages)
            yield from cost_rows(data)
            spent = harness.surveyor("mirror", data, "--data", data.with_suffix(".mirror"))
            yield f"`mirror` of a folder, {pages:,} pages", "", f"{spent.cpu:.2f} s of CPU, {spent.megabytes:.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--semantic", action="store_true")
    parser.add_argument("--data", type=Path, help="one of its pages is withdrawn")
    parser.add_argument("--questions", action="store_true")
    parser.add_argument("--names", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.questions:
            harness.show(question_rows(Path("../shared"), Path(folder), semantic=options.semantic, peers=False))
        elif options.names:
            harness.show(name_rows(Path(folder)))
        else:
            harness.show(cost_rows(options.data) if options.data else measure(Path("../shared"), options.semantic))
