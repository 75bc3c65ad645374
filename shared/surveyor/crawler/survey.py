"""One survey: its store, its clock and the rules in force."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from surveyor.clock import Clock
from surveyor.crawler.models import HOSTS, SETTINGS_KEY, STORE_VERSION, Host, Page, StoredSettings, page_key
from surveyor.crawler.policy import Policy
from surveyor.crawler.transaction import Transaction
from surveyor.entries import Visit
from surveyor.errors import Conflict, UsageError
from surveyor.settings import Limits, Settings, validate
from surveyor.store.ports import Files, Key, Table
from surveyor.store.records import decode, read, scan

T = TypeVar("T")

_ATTEMPTS = 25


class Survey:
    """Use it from one thread. Given `settings`, it follows those, but never at a quicker pace than the stored ones."""

    def __init__(self, table: Table, files: Files, clock: Clock, settings: Settings | None = None) -> None:
        self.table, self.files, self.clock = table, files, clock
        self.policy = Policy(table, settings)
        self.on_visit: Callable[[Visit], None] = lambda visit: None
        self.stored_settings: StoredSettings | None = None
        self._stored_body: bytes | None = None
        self._given = settings
        self.refresh()

    def refresh(self) -> None:
        """Take up settings that another process has stored."""
        body = self.table.get(SETTINGS_KEY)
        if body is None or body == self._stored_body:
            return
        stored = decode(StoredSettings, body)
        if stored.store_version > STORE_VERSION:
            raise UsageError(f"this store has format {stored.store_version}. Upgrade surveyor to open it.")
        self.stored_settings, self._stored_body = stored, body
        settings = validate(stored.settings, "the stored settings", stored=True)
        in_force = self._given.no_quicker_than(settings.limits) if self._given else settings
        self.policy.use(in_force, stored)

    @property
    def settings(self) -> Settings:
        return self.policy.settings

    @property
    def limits(self) -> Limits:
        return self.policy.limits

    def atomically(self, step: Callable[[Transaction], T]) -> T:
        """Run `step` in a transaction and commit it, starting again after each conflict.

        A write that landed and was then repeated by the AWS SDK also shows as a conflict. So a step that runs again
        after it has taken effect must do nothing.
        """
        attempts = 0
        while True:
            txn = Transaction(self.table, self.policy, self.clock.now())
            result = step(txn)
            try:
                txn.commit()
            except Conflict:
                if (attempts := attempts + 1) == _ATTEMPTS:
                    raise
            else:
                for visit in txn.visits:
                    self.on_visit(visit)
                return result

    def host(self, name: str) -> Host:
        return read(self.table, Host, Key(HOSTS, name)) or Host(name)

    def page(self, url: str) -> Page | None:
        return read(self.table, Page, page_key(url))

    def hosts(self) -> Iterator[Host]:
        """The hosts with pages in the survey, by name. Not those met only by `read`, `verify` or a robots redirect."""
        return (host for host in scan(self.table, Host, HOSTS) if host.is_surveyed)
