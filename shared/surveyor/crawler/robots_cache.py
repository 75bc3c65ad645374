"""Keeping each origin's robots.txt fresh (promise 3). Each redirect is a separate request under its host's lease."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from surveyor.crawler import politeness, schedule
from surveyor.crawler.models import WAITING, Origin, Page, RobotsFile, new_queue
from surveyor.crawler.politeness import Claim, Later, Wanted
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.entries import Cause, Outcome, canonical, digest
from surveyor.extract.result import Extraction
from surveyor.http import robots, urls
from surveyor.http.directives import is_challenge
from surveyor.http.messages import MAX_REDIRECTS, REDIRECT_STATUSES, Response
from surveyor.settings import Purpose
from surveyor.store.ports import fits
from surveyor.store.records import decode, encode

Extract = Callable[[bytes, str | None], Extraction]

PATH = "/robots.txt"
_CLOSURE_VISITS = 20


@dataclass(frozen=True)
class Answer:
    """The origin is closed, or there is a next hop, or else it is open under `file` (None for no rules)."""

    closed: str | None = None
    hop: str | None = None
    file: RobotsFile | None = None
    is_other_page: bool = False  # such as a maintenance page. The rules that we knew still stand


def interpret(url: str, response: Response, extract: Extract) -> Answer:
    status = response.status or 0
    if is_challenge(response.headers):
        return Answer(closed="challenge")
    if status in REDIRECT_STATUSES:
        location = response.header("location")
        hop = urls.normalise(location, url) if location else None
        return Answer(hop=hop) if hop and not urls.secret_parameter(hop) else Answer(closed="bad_redirect")
    if status // 100 == 4 and status != 429:
        return Answer(closed="challenge" if status == 403 and _is_challenge_page(response, extract) else None)
    if status and status // 100 != 2:
        return Answer(closed=f"status_{status}")
    if response.failure:
        return Answer(closed=str(Cause(*response.failure)))
    if directives := robots.parse(response.body):
        file = rules_file(directives)
        return Answer(file=file) if file else Answer(closed="too_many_rules")
    if _is_challenge_page(response, extract):
        return Answer(closed="challenge")
    return Answer(is_other_page=robots.is_other_page(response.body))


def _is_challenge_page(response: Response, extract: Extract) -> bool:
    is_page = response.is_html and response.body.strip()
    return bool(is_page) and extract(response.body, response.header("content-type")).reads_as_challenge


def rules_file(directives: list[robots.Directive]) -> RobotsFile | None:
    """None if they are too many for a row of the table."""
    file = RobotsFile(digest(canonical(directives))[:32], directives)
    return file if fits(encode(file)) else None


def keep(txn: Transaction, file: RobotsFile | None) -> None:
    if file and not txn.load(RobotsFile, file.key):
        txn.put(file)


def begin(name: str, max_losses: int, txn: Transaction) -> Claim | Later | None:
    """The next request towards the rules of this origin. None when none is due, or cached rules have answered."""
    now, limits = txn.now, txn.policy.limits
    home = txn.host_of(name + PATH)
    origin = home.origin(name)
    if now < schedule.robots_at(origin, limits):
        return None
    if not origin.chain and origin.via and now < schedule.own_robots_at(origin, limits):
        origin.chain = [name + PATH, origin.via]
    url = origin.chain[-1] if origin.chain else name + PATH
    parts, host = urls.parts(url), txn.host_of(url)
    other = host.origins.get(parts.origin) if origin.chain and parts.target == PATH else None
    if other and (other.chain or now < schedule.robots_at(other, limits)):
        if not other.chain and not other.closed and now >= schedule.robots_fresh_until(other, limits):
            return Later(schedule.robots_at(other, limits))  # its rules have only just run out
        _borrow(origin, other, url, now)
        txn.put(home)
        return None
    if later := politeness.wait(txn.policy, host, now):
        if host is not home:  # the origin's own host need not stand idle meanwhile
            origin.retry_at = later.at
            txn.put(home)
        return later
    txn.put(home)
    if politeness.losses(host, url) >= max_losses:
        politeness.release(txn, host, None)
        _conclude(origin, Answer(closed="result_lost"), Response(began=now, ended=now))
        return None
    size = max(limits.max_bytes, robots.MAX_ROBOTS_BYTES)
    # Only a private origin's robots.txt may lead to a private address.
    private_ok = txn.policy.settings.may_be_private >= {host.name, home.name}
    details = {"max_bytes": size, "inflation": 1, "any_type": True, "private_ok": private_ok}
    claim = politeness.take(txn, host, url, Purpose.ROBOTS, **details)
    return replace(claim, wanted=Wanted.ROBOTS, origin=name)


def _borrow(origin: Origin, other: Origin, url: str, now: float) -> None:
    """Answer a redirect to a robots.txt that we asked for recently, as from http to https, from its cached rules."""
    if not other.chain:
        origin.chain, origin.retry_at, origin.closed, origin.read_at = [], None, other.closed, other.read_at
        origin.status, origin.via = other.status, None if other.closed else url
        origin.rules = origin.rules if other.closed else other.rules
        origin.redirected_to = other.redirected_to or url
    elif _is_endless(chain := origin.chain + other.chain[1:]):
        _conclude(origin, Answer(closed="too_many_redirects"), Response(began=now, ended=now))
    else:
        origin.chain = chain


def _is_endless(chain: list[str]) -> bool:
    return len(set(chain)) < len(chain) or len(chain) > MAX_REDIRECTS + 1


def finish(claim: Claim, response: Response, answer: Answer, txn: Transaction) -> None:
    """Release the lease, and record the answer for every origin whose robots.txt is in the chain of redirects."""
    if politeness.release_file(txn, claim, response) is None:
        return
    origin = _origin_to_change(txn, claim.origin + PATH)
    chain = origin.chain or [claim.origin + PATH]
    # A chain taken up at a remembered redirect has not asked the origin itself, whose own turn must still come.
    remembered = (origin.via, origin.asked_at) if origin.chain and origin.via else None
    unreached = origin.unreached + 1 if len(chain) == 1 and not response.connected else 0
    keep(txn, answer.file)
    if answer.hop and not txn.policy.settings.may_address(urls.parts(answer.hop).host):
        _conclude(origin, Answer(closed="redirect_needs_identity"), response)
    elif answer.hop and _is_endless([*chain, answer.hop]):
        _conclude(origin, Answer(closed="too_many_redirects"), response)
    else:
        _advance(txn, chain, answer, response)
    if remembered and not answer.closed:
        origin.via, origin.asked_at = remembered
    if unreached:
        limits = txn.policy.limits
        retry_at = response.ended + schedule.backoff_seconds(unreached, limits.robots_ttl_seconds)
        origin.unreached, origin.retry_at = unreached, min(retry_at, schedule.own_robots_at(origin, limits))


def _advance(txn: Transaction, chain: list[str], answer: Answer, response: Response) -> None:
    for number, url in enumerate(chain):
        if urls.parts(url).target != PATH:
            continue
        origin = _origin_to_change(txn, url)  # it was asked just as its own turn would ask it
        if answer.hop:
            origin.chain, origin.via, origin.asked_at = [*chain[number:], answer.hop], None, response.ended
            origin.retry_at, origin.unreached = None, 0
        else:
            _conclude(origin, answer, response)
            origin.redirected_to = chain[-1] if url != chain[-1] else None


def _origin_to_change(txn: Transaction, url: str) -> Origin:
    host = txn.host_of(url)
    txn.put(host)
    return host.origin(urls.parts(url).origin)


def _conclude(origin: Origin, answer: Answer, response: Response) -> None:
    origin.chain, origin.via, origin.redirected_to, origin.retry_at, origin.unreached = [], None, None, None, 0
    origin.asked_at, origin.status, origin.closed = response.ended, response.status, answer.closed
    origin.read_at = None if answer.closed else response.began
    if not answer.closed and not answer.is_other_page:
        origin.rules = answer.file.sha256 if answer.file else ""


def retry_unreached(name: str, txn: Transaction) -> None:
    """A person is waiting, so origins on this host to which no connection was ever made are due at once."""
    host = txn.host(name)
    for origin in host.origins.values():
        if origin.unreached and origin.retry_at:
            origin.retry_at = None
            txn.put(host)


def closure_outcome(closed: str) -> tuple[Outcome, str]:
    """The outcome and reason for a page that waits behind a closed origin."""
    kind, reason = Cause.parse(closed)
    if kind in (Outcome.PRIVATE_ADDRESS, Outcome.NETWORK_ERROR, Outcome.TIMEOUT):
        return Outcome(kind), f"robots_{reason}"
    return Outcome.DISALLOWED, f"robots_{kind}"


def record_closure(survey: Survey, name: str) -> None:
    """If this origin is closed, give its first waiting pages a visit that says why. They keep their turn."""
    host = urls.parts(name + PATH).host
    if not survey.host(host).origin(name).closed:
        return

    def step(txn: Transaction) -> None:
        closed = txn.host(host).origin(name).closed
        for page in filter(None, map(txn.page, waiting)):
            if closed and page.standing == WAITING and (page.outcome, page.reason) != closure_outcome(closed):
                txn.record(page, *closure_outcome(closed), txn.now)

    rows = survey.table.get_many(survey.table.peek(new_queue(name), _CLOSURE_VISITS))
    waiting = [decode(Page, body).url for body in rows.values()]
    survey.atomically(step)
