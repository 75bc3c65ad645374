"""Hosts of mixed behaviour, as functions of the virtual time. They note every request for the observer."""

import random
from dataclasses import dataclass, field, replace

from surveyor.clock import DAY
from surveyor.entries import Outcome
from surveyor.http.messages import Failure, Response
from tests.support.sites import html

BEHAVIOURS = [
    "plain",
    "crawl-delay",
    "slow",
    "flaky",
    "busy",
    "robots-down",
    "robots-moved",
    "changes-mind",
    "opts-out",
    "changing",
    "redirects",
    "twin",
    "gone",
    "unreachable",
    "two-schemes",
    "moves",
    "to-https",
    "maintenance",
    "blackout",
    "takedown",
]
# In days. The first revisits are on day 14, and the second on day 28.
MOVED_ON, ROBOTS_REFUSE_ON, PAGES_REFUSE_ON, MAINTENANCE = 5, 15.2, 20, (13.9, 14.5)
NOTICE = "Wir sind in Kürze wieder da."
NOINDEX = '<meta name="robots" content="noindex">'


@dataclass
class Exchange:
    """What a site can see of one request, and what it answered."""

    url: str
    user_agent: str
    began: float
    ended: float
    status: int | None
    headers: dict = field(default_factory=dict)
    body: str = ""
    links: list = field(default_factory=list)
    says: str | None = None  # the sentence that tells this page's text from any other
    is_notice: bool = False
    skew: float = 0.0  # how far ahead the crawler's clock was
    lost: bool = False  # the one thing that no site can see: the fetcher died before it recorded the answer


class VirtualWeb:
    """Page n links to 20 pages below it and to a few others. Sites change their ways at fractions of `days`."""

    def __init__(self, clock, behaviours, pages, days, seed):
        self.clock, self.pages, self.days, self.start = clock, pages, days, clock.now()
        self.hosts = {f"{behaviour}.{n}.test": behaviour for n, behaviour in enumerate(behaviours)}
        self.random = random.Random(seed)
        self.exchanges = []
        self.skew = 0.0

    @property
    def seeds(self):
        return [
            f"{'http' if behaviour == 'to-https' else 'https'}://{host}/0" for host, behaviour in self.hosts.items()
        ]

    def get(self, request):
        """Times in the response are by the crawler's clock."""
        if self.clock.now() + self.skew > request.start_by:
            return None
        response = self._respond(request)
        return replace(response, began=response.began + self.skew, ended=response.ended + self.skew)

    @property
    def _day(self):
        return (self.clock.now() - self.start) / DAY

    def _respond(self, request):
        began = self.clock.now()
        scheme, _, host, path = request.url.split("/", 3)
        behaviour, progress = self.hosts.get(host, "plain"), (began - self.start) / (self.days * DAY)
        if behaviour == "unreachable" and progress < 0.3:
            failure = Failure(Outcome.NETWORK_ERROR, "no_connection")
            return Response(began=began, ended=began + 0.1, connected=False, failure=failure)
        seconds = self.random.uniform(3, 14) if behaviour == "slow" else self.random.uniform(0.05, 1)
        exchange = Exchange(request.url, request.user_agent, began, began + min(seconds, request.timeout_seconds), 200)
        exchange.skew = self.skew
        self.exchanges.append(exchange)
        if seconds > request.timeout_seconds:
            exchange.status = None
            return Response(began=began, ended=exchange.ended, failure=Failure(Outcome.TIMEOUT, "no_answer"))
        if path.endswith(".txt"):
            self._robots(exchange, behaviour, progress)
        else:
            self._page(exchange, request, host, behaviour, int(path.removeprefix("new/")), progress)
        is_down = behaviour in ("maintenance", "blackout") and MAINTENANCE[0] < self._day < MAINTENANCE[1]
        if is_down or (behaviour == "takedown" and self._day > MOVED_ON and not path.endswith(".txt")):
            self._answer(exchange, 200)
            exchange.body = html(title="Wartung", text=NOTICE, head=NOINDEX * (behaviour != "maintenance"))
            exchange.says, exchange.is_notice = NOTICE, True
        if behaviour == "moves" and self._day > MOVED_ON and path.isdigit():
            self._answer(exchange, 301, location=f"https://{host}/new/{path}")
        if scheme == "http:" and (behaviour == "two-schemes" or self._day > MOVED_ON):
            self._answer(exchange, 301, location=f"https://{host}/{path}")
        headers = {"content-type": ["text/html"], **{name: [value] for name, value in exchange.headers.items()}}
        body = exchange.body.encode()
        return Response(
            began=began, ended=exchange.ended, status=exchange.status, headers=headers, body=body, size=len(body)
        )

    @staticmethod
    def _answer(exchange, status, **headers):
        exchange.status, exchange.body, exchange.says = status, "", None
        exchange.headers = {name.replace("_", "-"): value for name, value in headers.items()}
        exchange.links = [headers["location"]] if "location" in headers else []

    def _robots(self, exchange, behaviour, progress):
        exchange.body = "User-agent: *\nDisallow: /13\n"
        if behaviour == "crawl-delay":
            exchange.body += f"Crawl-delay: {45 if progress < 0.5 else 500}\n"
        elif behaviour == "changes-mind" and 0.3 < progress < 0.7:
            exchange.body += "Disallow: /1\n"
        elif behaviour == "opts-out" and progress > 0.4:
            exchange.body += "Content-Signal: ai-train=no\n"
        elif behaviour in ("moves", "to-https", "maintenance") and self._day > ROBOTS_REFUSE_ON:
            exchange.body += "Disallow: /new/2\n" if behaviour == "moves" else "Disallow: /2\n"
        elif behaviour == "robots-down" and 0.2 < progress < 0.5:
            self._answer(exchange, 503)
        elif behaviour == "robots-moved":
            self._answer(exchange, 302, location=f"https://{next(iter(self.hosts))}/moved.txt")

    def _page(self, exchange, request, host, behaviour, number, progress):
        edition = int(progress * 9) if behaviour == "changing" else 0
        below = [n for n in range(number * 20 + 1 + edition, number * 20 + 21 + edition) if n < self.pages]
        scheme = "http" if behaviour == "two-schemes" and number % 2 == 0 else "https"
        scheme = request.url.partition(":")[0] if behaviour == "to-https" else scheme
        section = "new/" * ("/new/" in request.url)
        exchange.links = [f"{scheme}://{host}/{section}{n}" for n in (0, *below)]
        exchange.links += [f"https://{list(self.hosts)[number % len(self.hosts)]}/{number * 7 % self.pages}"]
        exchange.links += ["https://outside.test/0"]
        # Twins have the same text as the host that opts out, so that a withdrawal has to spare it.
        author = "shared" if behaviour in ("twin", "opts-out") else host
        exchange.says = f"Page {section}{number} by {author}, in edition {edition}."
        refuses = behaviour in ("moves", "maintenance") and self._day > PAGES_REFUSE_ON and number % 3 == 1
        text = f"{exchange.says} {_topic(number)}"
        exchange.body = html(*exchange.links, text=text, head=NOINDEX * refuses)
        exchange.headers = {"etag": f'"{edition}{"n" * refuses}"'}
        if behaviour == "flaky" and (number % 9 == 8 or self.random.random() < 0.2):
            self._answer(exchange, 500)
        elif behaviour == "busy" and self.random.random() < 0.1:
            self._answer(exchange, 429, retry_after=str(self.random.choice([90, 2000])))
        elif behaviour == "redirects" and number % 4 and number + 1 < self.pages:
            self._answer(exchange, 301, location=f"https://{host}/{number + 1}")
        elif behaviour == "gone" and progress > 0.4 and number % 2:
            self._answer(exchange, 410 if number % 4 == 1 else 404)
        elif request.etag == exchange.headers["etag"] and number % 2:
            exchange.status, exchange.body, exchange.links, exchange.headers = 304, "", [], {}


def _topic(number):
    """Words of the page's own, as a real page has."""
    chance = random.Random(number)
    return " ".join("".join(chance.choices("abcdefghijklmnop", k=6)) for _ in range(8))
