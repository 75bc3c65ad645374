"""The text's quality, the anchors of API references, and the recipe's CPU time beside Resiliparse's.

Usage: python -m benchmarks.extraction SHARED_FOLDER
It also reads the Debian packages that docs/performance.md lists, where they are installed.
"""

import json
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from resiliparse.extract.html2text import extract_plain_text

from benchmarks.harness import Row, run, show, surveyor
from benchmarks.references import DOCS, INDEXED, REFERENCES, anchored
from surveyor.extract.content import page_content
from surveyor.extract.decode import parse
from surveyor.extract.page import read_page
from surveyor.extract.readers import read
from surveyor.http.formats import MEDIA_TYPES, Format

TARGETS = {"generated": {"f1": "0.998", "code": "1.000", "headings": "1.000"}, "captured": {"f1": "0.95"}}
MANUALS = ("python3.11/html", "postgresql-doc-15/html", "python-django-doc/html", "git-doc")
ROUNDS = 3
MOST_PAGES = 200  # of each site, spread evenly


def measure(shared: Path) -> list[Row]:
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in (*TARGETS, "real"):
            with tarfile.open(shared / "pages" / f"{name}.tar.xz") as archive:
                archive.extractall(scratch, filter="data")
        for name, targets in TARGETS.items():
            scores = _scores(Path(scratch, name), shared / "pages" / "score.py")
            rows += [(f"Text of {name} pages: {key}", target, f"{scores[key]:.4f}") for key, target in targets.items()]
        manuals = {"real pages": Path(scratch, "real")} | {name.partition("/")[0]: DOCS / name for name in MANUALS}
        references = {name: folder for name, (folder, _) in REFERENCES.items()}
        speeds = _speeds("manuals", "1.5x", manuals) + _speeds("API references", "1.1x", references)
        return [*rows, *_anchors(), *speeds, *other_formats()]


def other_formats() -> Iterator[Row]:
    """Each at two sizes, ten times apart."""
    prose = "The **fee** is paid in `wei`, as the [guide](guide.md) says. It rises when blocks are full.\n" * 5
    fields = {f"field{n}": {"type": "string", "description": "What the caller sends."} for n in range(20)}
    content = {"content": {"application/json": {"schema": {"type": "object", "properties": fields}}}}
    operation = {"post": {"description": prose, "requestBody": content, "responses": {"200": content}}}

    def markdown(sections: int) -> str:
        return "".join(f"## Part {n}\n\n{prose}\n```sh\npay {n}\n```\n\n" for n in range(sections))

    def specification(operations: int) -> str:
        paths = {f"/things/{n}": operation for n in range(operations)}
        return json.dumps({"openapi": "3.0.0", "info": {"title": "Things"}, "paths": paths})

    for kind, write, counts in (
        (Format.MARKDOWN, markdown, (1000, 10_000)),
        (Format.OPENAPI, specification, (80, 800)),
    ):
        reader = partial(read, content_type=MEDIA_TYPES[kind])
        for count in counts:
            body = write(count).encode()
            if len(json.loads(reader(body).metadata or b"{}")["sections"]) < count:
                raise RuntimeError(f"some of {count} sections of {kind} were lost")
            what = f"Reading {kind} of {count:,} sections, {len(body) / 1e6:.1f} MB"
            yield what, "in proportion", f"{_cpu_seconds(reader, [body]):.2f} s"


def _anchors() -> list[Row]:
    rows: list[Row] = []
    for name, (folder, index) in INDEXED.items():
        if folder.is_dir():
            listed, missed = anchored(index(folder))
            share = f"{1 - len(missed) / listed:.2%} of {listed:,}"
            rows.append((f"Indexed names that are sections with that anchor: {name}", "98%", share))
    return rows


def _scores(pages: Path, scorer: Path) -> dict[str, float]:
    records = map(json.loads, surveyor("extract", "--json", *sorted(pages.rglob("*.html"))).output.splitlines())
    lines = [json.dumps(record | {"path": Path(record["path"]).relative_to(pages).as_posix()}) for record in records]
    predictions = pages / "predictions.jsonl"
    predictions.write_text("\n".join(lines))
    scores: dict[str, float] = json.loads(run([sys.executable, scorer, pages, predictions]).output.splitlines()[-1])
    return scores


def _speeds(kind: str, target: str, folders: dict[str, Path]) -> list[Row]:
    """All start from bytes, in this process, and take turns. Resiliparse gives only plain text.

    So the recipe is timed whole, and also without the page's links and its metadata file. `parse` is its first step.
    """
    readers = (
        lambda page: extract_plain_text(page.decode(errors="replace"), main_content=True),
        read_page,
        lambda page: page_content(parse(page, None)),
        lambda page: parse(page, None),
    )
    rows: list[Row] = []
    ratios = []
    for name, folder in folders.items():
        if not (files := sorted(folder.rglob("*.html"))):
            continue
        pages = [file.read_bytes() for file in files[:: -(-len(files) // MOST_PAGES)]]
        rounds = [[_cpu_seconds(reader, pages) for reader in readers] for _ in range(ROUNDS)]
        peer, whole, text, parsing = map(min, zip(*rounds, strict=True))
        ratios.append(peer / whole)
        figures = f"{peer / whole:.2f}x, {1000 * whole / len(pages):.2f} ms a page, {parsing / whole:.0%} of it parsing"
        rows.append((f"Extraction speed over Resiliparse's: {name}", "", f"{figures}; text alone {peer / text:.2f}x"))
    mean = f"{geometric_mean(ratios):.2f}x" if ratios else "none installed"
    return [*rows, (f"Extraction speed over Resiliparse's: geometric mean of {kind}", target, mean)]


def _cpu_seconds(reader: Callable[[bytes], object], pages: Iterable[bytes]) -> float:
    began = time.process_time()
    for page in pages:
        reader(page)
    return time.process_time() - began


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    show(measure(Path(sys.argv[1])))
