"""Putting settings in force."""

from dataclasses import replace
from functools import partial
from typing import Any

from surveyor.clock import DAY
from surveyor.crawler import enqueue, frontier, schedule
from surveyor.crawler.models import SETTINGS_KEY, STORE_VERSION, StoredSettings
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction, outbox_sort
from surveyor.entries import publishes, settings_entry, uses_of
from surveyor.errors import UsageError
from surveyor.settings import QED_SURVEYOR, Settings, validate

_RELINKING_SECONDS = DAY


def apply_settings(survey: Survey, settings: Settings) -> None:
    """Store them, enter any change in the ledger, and add the seeds. Known pages are then due for a review."""
    survey.refresh()
    if survey.stored_settings:
        settings = settings.after(survey.settings)  # what the survey has found out or given up stays so
    if survey.stored_settings is None or survey.stored_settings.settings != settings.as_dict():
        if not settings.publish:  # first, so that no text read for a private survey is ever in a public place
            refuse_wider_uses(survey.stored_settings.settings if survey.stored_settings else {}, settings)
            survey.files.make_private()
        survey.atomically(partial(_store, settings))
        survey.refresh()
    if survey.stored_settings and not survey.stored_settings.planted:
        enqueue.add_seeds(survey)
        survey.atomically(partial(_amend, survey.stored_settings, replace(survey.stored_settings, planted=True)))
        survey.refresh()


def _store(settings: Settings, txn: Transaction) -> None:
    old = txn.load(StoredSettings, SETTINGS_KEY)
    if old:
        # Again, since on a stack another fetcher may have found its seed's section meanwhile.
        settings = settings.after(validate(old.settings, stored=True))
        if old.settings == settings.as_dict():
            return
        refuse_wider_uses(old.settings, settings)
    new = succeed(old, settings, _next_after(old, txn) if old else txn.now)
    txn.put(new)
    txn.log(settings_entry(settings.published(), txn.now), "settings", new.adopted_at)


def succeed(old: StoredSettings | None, settings: Settings, at: float) -> StoredSettings:
    """The row that puts these settings in force."""
    if old is None:
        return StoredSettings(STORE_VERSION, settings.as_dict(), at)
    new = replace(old, settings=settings.as_dict(), adopted_at=at, planted=False)
    if not settings.seed_set.issuperset(old.settings["seeds"]):
        replaced = not settings.seed_set.issubset(old.settings["seeds"])
        new.dropped_seeds, new.relinking_until = True, at + (_RELINKING_SECONDS if replaced else 0)
    name = old.settings.get("identity", QED_SURVEYOR.model_dump())["name"]
    new.former_names = sorted({*old.former_names, name} - {settings.identity.name})
    return new


def end_relinking(survey: Survey) -> bool:
    """Once the seeds' links have all been followed, or a day has passed, a page that no seed reaches has to go."""
    stored, now = survey.stored_settings, survey.clock.now()
    if stored is None or stored.relinking_until is None:
        return False
    if now < stored.relinking_until <= now + _RELINKING_SECONDS and any(
        frontier.is_exploring(survey.policy, host) for host in survey.hosts()
    ):
        return False
    survey.atomically(partial(_amend, stored, replace(stored, relinking_until=None)))
    survey.refresh()
    return True


def _next_after(old: StoredSettings, txn: Transaction) -> float:
    """Clocks differ, but settings must be logged in order. Once logged, ones dated by a wrong clock delay no others."""
    if schedule.is_in_future(old.adopted_at, txn.now) and not txn.is_in_outbox(outbox_sort(old.adopted_at, "settings")):
        return txn.now
    return max(txn.now, old.adopted_at + 0.001)


def refuse_wider_uses(stored: dict[str, Any], settings: Settings) -> None:
    earlier = uses_of(stored)
    if added := [use for use in settings.uses if use not in earlier]:
        listed = ", ".join(f'"{use}"' for use in earlier)
        raise UsageError(
            f"uses: this store's pages were read for {listed} only, and their sites may refuse {added[0]}. "
            f"Keep uses = [{listed}], or start a new store."
        )
    if settings.publish and not publishes(stored):
        raise UsageError(
            "publish: this store is private, and its sites may refuse to be republished. "
            "Keep publish = false, or start a new store."
        )


def _amend(old: StoredSettings, new: StoredSettings, txn: Transaction) -> None:
    if txn.load(StoredSettings, SETTINGS_KEY) == old:
        txn.put(new)
