"""What the AWS adapters share: how a client is made, and how its errors become ours."""

import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from surveyor.errors import StoreError
from surveyor.store.ports import Each

_CALLS_AT_ONCE = 16

# The SDK's own minute per read would outlast a fetcher. Its standard mode retries throttling, 5xx and timeouts.
_CONFIG = Config(
    connect_timeout=3,
    read_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 5},
    tcp_keepalive=True,
    max_pool_connections=_CALLS_AT_ONCE,
    parameter_validation=False,
)
T = TypeVar("T")
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


class Aws:
    """Makes clients. Region, credentials and endpoint are the SDK's usual ones, unless `endpoint_url` is given."""

    def __init__(self, endpoint_url: str | None = None) -> None:
        self.session = boto3.Session()
        self._endpoint_url = endpoint_url

    def client(self, service: Any, **config: Any) -> Any:
        return self.session.client(service, endpoint_url=self._endpoint_url, config=_CONFIG.merge(Config(**config)))


def side_by_side() -> Each:
    """A `map` that makes as many calls at once as a client has connections."""
    return ThreadPoolExecutor(_CALLS_AT_ONCE).map


def error_code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def translated(what: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise StoreError(f"{what}: {error}") from error


def pause(seconds: float) -> None:
    """For about this long, so that those who collided do not come back together."""
    time.sleep(seconds * random.uniform(0.5, 1))


def attempts(what: str) -> Iterator[None]:
    """For refusals that the SDK does not retry. Leave the loop on success: running out of turns raises StoreError."""
    yield
    for seconds in _PAUSES:
        pause(seconds)
        yield
    raise StoreError(f"{what}: still refused after {len(_PAUSES) + 1} attempts")


def until_done(what: str, send: Callable[[list[T]], list[T]], items: list[T]) -> None:
    """For a batch that may come back unfinished. `send` returns what is left. Only turns that do nothing count."""
    while items:
        for _ in attempts(what):
            with translated(what):
                left = send(items)
            if len(left) < len(items):
                break
        items = left
