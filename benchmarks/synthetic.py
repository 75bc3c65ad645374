"""A made-up survey of any size, in a real data folder, for benchmarks: `python -m benchmarks.synthetic DATA PAGES`.

No request is made. Pages go through the survey's own table and outbox, and the real publisher signs them. The site is
left for `LocalHome(data).publish()`, and the search index for the first search.
"""

import itertools
import random
import sys
import time
from functools import partial
from pathlib import Path

from surveyor.crawler.models import Page, file_key
from surveyor.crawler.stored_settings import apply_settings
from surveyor.crawler.transaction import Transaction
from surveyor.crawler.visits import basis
from surveyor.entries import Outcome, canonical, digest
from surveyor.extract import metadata
from surveyor.extract.result import RECIPES, Format
from surveyor.http import urls
from surveyor.ledger.publisher import publish_ledger_here
from surveyor.local import LocalHome
from surveyor.settings import validate
from surveyor.store.layout import meta_key, text_key

COMMON_WORDS = (  # noqa: SIM905
    "the of to and a in is for that with by as on be it an or this are from can if not when each block transaction "
    "contract node value function address gas state call token account network chain data validator fee hash key "
    "request returns error event client storage signature proof balance consensus bridge staking deploy upgrade "
    "parameter interface compiler nonce receipt epoch slot oracle liquidity governance rollup sequencer merkle"
).split()
_SYLLABLES = [onset + vowel for onset in "bcdfghklmnprstvz" for vowel in ("a", "e", "i", "o", "u", "an", "er", "is")]
_VOCABULARY = 60_000
_NEW_LINKS, _LINKS = 10, 14
_PAGES_A_COMMIT = 18  # of five rows each
_PAGES_A_PUBLICATION = 1800
_GAP_SECONDS = 21  # between one host's pages: the default cooldown, and the request


class _Clock:
    def __init__(self, start: float) -> None:
        self.time = start

    def now(self) -> float:
        return self.time

    def sleep(self, seconds: float) -> None:
        self.time += seconds


class _Writer:
    """Markdown whose words follow Zipf's law. Pages draw on one stock of sentences, and each adds words of its own."""

    def __init__(self, chance: random.Random, sentences: int) -> None:
        self._chance = chance
        coined = ("".join(chance.choices(_SYLLABLES, k=chance.randint(2, 4))) for _ in range(_VOCABULARY))
        self._words = list(dict.fromkeys([*COMMON_WORDS, *coined]))
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self._words) + 1)))
        self._stock = [self.words(chance.randint(6, 24)).capitalize() + "." for _ in range(sentences)]

    def words(self, count: int) -> str:
        return " ".join(self._chance.choices(self._words, cum_weights=self._weights, k=count))

    def page(self, number: int) -> bytes:
        chance = self._chance
        blocks = [f"# {self.words(4).title()}", f"Section {number}: {self.words(12)}."]
        for _ in range(min(1 + int(chance.lognormvariate(1.5, 0.9)), 80)):
            sentences, kind = chance.choices(self._stock, k=chance.randint(2, 8)), chance.random()
            if kind < 0.35:
                blocks.append(f"## {self.words(3).capitalize()}")
            blocks.append("- " + "\n- ".join(sentences) if kind > 0.85 else " ".join(sentences))
            if 0.35 < kind < 0.5:
                blocks.append("```\n{} = {}.{}({}, {})\n```".format(*self.words(5).split()))
        return ("\n\n".join(blocks) + "\n").encode()


def page_url(host: int, number: int) -> str:
    """Page 0 is the host's seed, and page n is found on page (n - 1) // 10."""
    section, topic = COMMON_WORDS[25 + number % 37], COMMON_WORDS[25 + number % 41]
    return f"https://docs.project{host}.example/" + (f"guide/{section}/{topic}-{number}.html" if number else "")


def host_count(pages: int) -> int:
    return max(1, round(pages**0.5 / 3))


def build(data: Path, pages: int) -> None:
    """The same `pages` always give the same URLs and texts, read in keeping with the limits up to about now."""
    hosts, chance = host_count(pages), random.Random(pages)
    clock = _Clock(time.time() - (pages // hosts + 2) * _GAP_SECONDS)
    survey = LocalHome(data, create=True, clock=clock).survey
    identity = {"name": "Surveyor", "user_agent": "Surveyor/1.0 (+https://operator.example/)"}
    seeds = [page_url(host, 0) for host in range(hosts)]
    apply_settings(
        survey, validate({"seeds": seeds, "identity": identity, "limits": {"tick_seconds": 0, "max_depth": 6}})
    )
    writer = _Writer(chance, min(pages * 20, 100_000))
    for folder in (text_key(""), meta_key("")):
        (data / "public" / folder).mkdir(parents=True, exist_ok=True)

    def read(serial: int, txn: Transaction) -> None:
        number, host = divmod(serial, hosts)
        page = _found(txn, host, number, clock.now())
        text = writer.page(serial)
        meta = canonical(metadata.load(text.decode(), None).model_dump() | {"lang": "en"})
        for name, content in ((digest(text), text), (meta_key(digest(meta)), meta)):
            (data / "public" / file_key(name)).write_bytes(content)  # not `files.put`, which would sync each one
        page.links, page.discovered = _links(chance, host, number, hosts, pages)
        page.basis = basis(survey.policy, txn.host_of(page.url), page)
        clock.sleep(_GAP_SECONDS / hosts)
        facts = {"status": 200, "bytes": 9000 + 4 * len(text), "elapsed_ms": chance.randint(20, 900)}
        facts |= {"sha256": digest(text), "meta_sha256": digest(meta)}
        txn.record(page, Outcome.READ, None, clock.now(), recipe=RECIPES[Format.HTML], links=page.links, **facts)
        _note_request(txn, page.url, clock.now())

    def read_some(serials: range, txn: Transaction) -> None:
        for serial in serials:
            read(serial, txn)

    for start in range(0, pages, _PAGES_A_COMMIT):
        survey.atomically(partial(read_some, range(start, min(start + _PAGES_A_COMMIT, pages))))
        if start % _PAGES_A_PUBLICATION == 0:
            publish_ledger_here(survey, data)
    publish_ledger_here(survey, data)


def _found(txn: Transaction, host: int, number: int, now: float) -> Page:
    url, depth, ancestor = page_url(host, number), 0, number
    while ancestor:
        depth, ancestor = depth + 1, (ancestor - 1) // _NEW_LINKS
    if number == 0 and (seed := txn.page(url)):
        return seed
    return Page(url, depth, page_url(host, 0), now, parent=page_url(host, (number - 1) // _NEW_LINKS))


def _links(chance: random.Random, host: int, number: int, hosts: int, pages: int) -> tuple[list[str], int]:
    """A page's children, then pages already known: mostly its own host's, and mostly near the top."""
    first = number * _NEW_LINKS + 1
    news = [page_url(host, child) for child in range(first, first + _NEW_LINKS) if child * hosts + host < pages]
    known = [
        page_url(host if chance.random() < 0.9 else chance.randrange(hosts), int(number ** chance.random()) - 1)
        for _ in range(_LINKS - len(news) if number else 0)
    ]
    return list(dict.fromkeys(news + known)), len(news)


def _note_request(txn: Transaction, url: str, now: float) -> None:
    parts = urls.parts(url)
    host = txn.host(parts.host)
    origin = host.origin(parts.origin)
    host.ended_at, host.elapsed = now + 0.3, 0.3
    origin.read_at, origin.asked_at, origin.status = now, now, 404
    txn.put(host)


if __name__ == "__main__":
    build(Path(sys.argv[1]), int(sys.argv[2]))
