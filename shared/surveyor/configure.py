"""Which settings apply to a command: a file's, the store's own, and what its caller adds to them."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from surveyor.demo.folder import holds_demo
from surveyor.entries import digest
from surveyor.errors import UsageError
from surveyor.http import urls
from surveyor.http.sections import section_globs
from surveyor.local import LocalHome
from surveyor.settings import (
    QED_SURVEYOR,
    TYPED_PACE,
    VERIFIER,
    Identity,
    IdentityMissing,
    Limits,
    Settings,
    Use,
    contact_identity,
    read_values,
    refuse_secret,
    validate,
    whole_site,
)
from surveyor.store.folder import DataFolder, Folder

Values = dict[str, Any]
Tell = Callable[[str], None]

DEFAULT_FILE = Path("surveyor.toml")

_NOTE = "settings-file"


@dataclass(frozen=True)
class Options:
    """What a command or a program was given."""

    seeds: Sequence[str] = ()  # normalised
    config: Path | None = None
    cooldown: float | None = None
    contact: str | None = None
    uses: Sequence[str] | None = None
    private: bool = False


@dataclass
class Followed:
    """The settings file that a data folder follows, so that an edit to it is never passed over."""

    path: str
    edition: str  # a digest of its values, when they were last read
    added: list[str] = field(default_factory=list)  # seeds that were typed since
    relative: str | None = None  # its path from the data folder, in case the two are moved together

    @classmethod
    def of(cls, path: Path, values: Values) -> "Followed":
        return cls(str(path.resolve()), digest(repr(values).encode()))

    def has_changed(self) -> bool:
        file = Path(self.path)
        return file.is_file() and self.of(file, read_values(file)).edition != self.edition


def recall(data: Path) -> Followed | None:
    file = data / _NOTE
    if not file.is_file():
        return None
    with suppress(ValueError, TypeError):
        followed = Followed(**json.loads(file.read_bytes()))
        if isinstance(followed.path, str) and isinstance(followed.added, list):
            return followed
    raise UsageError(
        f"{file} should name this store's settings file, but is damaged. "
        "Give that file with --config, or delete this one to keep the stored settings."
    )


def remember(data: Path, followed: Followed | None) -> None:
    if followed is None:
        (data / _NOTE).unlink(missing_ok=True)
    else:
        followed = replace(followed, relative=os.path.relpath(followed.path, data.resolve()))
        Folder(data, data).put(_NOTE, json.dumps(asdict(followed)).encode())


def _located(followed: Followed, data: Path, stored: Values, note: Tell) -> Followed:
    """If the project's folder was moved or copied, its file is the one that moved with it and has the same seeds."""
    beside = (data / (followed.relative or f"../{Path(followed.path).name}")).resolve()
    if str(beside) != followed.path and beside.is_file():
        written = read_values(beside).get("seeds")
        seeds = {urls.typed(str(seed)) for seed in written} if isinstance(written, list) else set()
        if not seeds.isdisjoint(stored["seeds"]):
            return replace(followed, path=str(beside))
    if not Path(followed.path).is_file():
        note(f"The settings file {followed.path} has gone, so the stored settings hold. --config FILE names another.")
    return followed


def stored_values(data: Path) -> Values:
    stored = LocalHome(data).survey.stored_settings if DataFolder.exists(data) else None
    return dict(stored.settings) if stored else {}


def settings_for(data: Path, options: Options, note: Tell) -> tuple[Settings, Followed | None]:
    """The settings for a crawl, and the file that the store is to follow.

    Without --config the store's own settings hold, until the file that they came from is edited. A new store made from
    typed URLs holds those sites whole. Only a new store with no typed URL uses ./surveyor.toml, since in a checkout
    that is somebody else's surface.
    """
    seeds, config, cooldown, contact = options.seeds, options.config, options.cooldown, options.contact
    stored = {} if holds_demo(data) else stored_values(data)
    if not (stored or config or seeds):
        if not DEFAULT_FILE.is_file():
            raise UsageError("nothing to read. Give a URL or --config FILE, or try `surveyor demo`.")
        config = DEFAULT_FILE
        note(f"Settings: {config}")
    followed = _followed(data, stored, note, may_be_damaged=config is not None)
    if config:
        values, followed = _from_file(config, stored, followed, contact)
    elif followed and followed.has_changed():
        note(f"Settings: {followed.path}, which has changed")
        seeds = [*followed.added, *seeds]
        values, followed = _from_file(Path(followed.path), stored, followed, contact)
        values = with_identity(values, contact, followed.path).as_dict()
    else:
        values = stored or whole_site(seeds)
    if stored and not config:
        values = _sparing_strangers(values, seeds, cooldown, note)
    values = with_uses(_with_cooldown(with_seeds(values, seeds), cooldown), options)
    settings = with_identity(values, contact, str(config or "settings"), stored=bool(stored and not config))
    if followed:
        followed.added = list(dict.fromkeys([*followed.added, *seeds]))
    return _usable_here(settings), followed


def settings_to_write(data: Path | None, options: Options, note: Tell) -> Settings:
    """For `init`: those of a survey that exists, or else of a new one made from the URLs."""
    stored = LocalHome(data).survey.settings.as_dict() if data else {}
    values = _sparing_strangers(stored, options.seeds, None, note) if stored else whole_site(options.seeds)
    values = with_uses(with_seeds(values, options.seeds), options)
    return with_identity(values, options.contact, "init", stored=bool(stored))


def reader_settings(url: str, data: Path, config: Path | None, contact: str | None) -> Settings:
    """For `verify`: those of --config, or else of the survey in --data, or else the verifier's own."""
    values, source = read_values(config) if config else stored_values(data), str(config or "settings")
    has_identity = bool(values) or contact is not None
    values = _with_contact(with_seeds(values, [url]), contact)  # as a seed, the typed host may be a private address
    if has_identity:
        with suppress(IdentityMissing):
            return _usable_here(validate(values, source, stored=not config))
    return validate(values | {"identity": VERIFIER.model_dump()}, source, stored=not config)


def _followed(data: Path, stored: Values, note: Tell, *, may_be_damaged: bool) -> Followed | None:
    if may_be_damaged:  # --config replaces it, and only needs it to keep an identity
        with suppress(UsageError):
            return recall(data) if stored else None
        return None
    followed = recall(data) if stored else None
    return followed and _located(followed, data, stored, note)


def _from_file(path: Path, stored: Values, earlier: Followed | None, contact: str | None) -> tuple[Values, Followed]:
    """An identity that --contact gave outlasts another reading of the same file."""
    values = read_values(path)
    followed = Followed.of(path, values)
    if contact and _name_in(values) == QED_SURVEYOR.name != _name_in(stored):
        del values["identity"]  # with a contact of one's own, a new survey does not speak as theqed.org
    # What a file does not mention cannot widen a store.
    values = {key: stored[key] for key in ("uses", "publish") if key in stored} | values
    if (contact or (earlier and earlier.path == followed.path)) and "identity" in stored:
        values.setdefault("identity", stored["identity"])
    return values, followed


def _name_in(values: Values) -> object:
    return values["identity"].get("name") if isinstance(values.get("identity"), dict) else None


def with_seeds(values: Values, seeds: Sequence[str]) -> Values:
    """Add typed seeds. Where `include` is just the seeds' own folders, theirs are added too."""
    for seed in seeds:
        refuse_secret(seed)
    earlier = values.get("seeds", [])
    if not seeds or not isinstance(earlier, list):
        return values
    known = [url for seed in earlier if (url := urls.typed(str(seed)))]
    by_section = (
        not values.get("keep_to_sections")
        and values.get("site_files") is True
        and values.get("include", []) == section_globs(known)
    )
    return values | {"seeds": [*earlier, *seeds]} | ({"include": section_globs([*known, *seeds])} if by_section else {})


def with_uses(values: Values, options: Options) -> Values:
    """Uses that were chosen are never given up."""
    if options.uses is not None:
        optional = [need for need in values.get("may_give_up", ()) if need not in tuple(Use)]
        values = values | {"uses": list(options.uses), "may_give_up": optional}
    return values | {"publish": False} if options.private else values


def _with_cooldown(values: Values, cooldown: float | None) -> Values:
    """A quicker cooldown than the default also lifts the tick budget. A gentler one never raises the pace."""
    limits, usual = values.get("limits", {}), Limits().cooldown_seconds
    if cooldown is None or not isinstance(limits, dict):
        return values
    before = limits.get("cooldown_seconds", usual)
    quicker = cooldown < usual and isinstance(before, int | float) and cooldown <= before
    return values | {
        "limits": limits | {"cooldown_seconds": cooldown, "delay_factor": 0} | ({"tick_seconds": 0} if quicker else {})
    }


def _with_contact(values: Values, contact: str | None) -> Values:
    """Only the contact changes. A damaged identity is left for `validate` to explain."""
    with suppress(ValidationError):
        if contact is not None:
            earlier = Identity.model_validate(values["identity"]) if "identity" in values else None
            return values | {"identity": contact_identity(contact, earlier).model_dump()}
    return values


def with_identity(values: Values, contact: str | None, source: str, *, stored: bool = False) -> Settings:
    """Raises IdentityMissing if the sites are owed a contact that was not given."""
    return validate(_with_contact(values, contact), source, stored=stored)


def _usable_here(settings: Settings) -> Settings:
    if "{manual}" in settings.identity.user_agent:
        raise UsageError(
            "identity.user_agent: only a stack can fill in {manual}. Write your manual page's URL there, "
            "or give --contact."
        )
    return settings


def _sparing_strangers(values: Values, seeds: Sequence[str], cooldown: float | None, note: Tell) -> Values:
    """One cooldown holds for the whole store, so a short one meant for one's own site must not reach another's."""

    def remote(hosts: set[str]) -> list[str]:
        return sorted(host for host in hosts if not urls.is_loopback(host))

    known = {urls.parts(seed).host for seed in values["seeds"]} | set(values["hosts"])
    named = {urls.parts(seed).host for seed in seeds}
    limits = Limits.model_validate(values["limits"])
    default = Limits.model_validate(TYPED_PACE if values.get("keep_to_sections") else {})
    is_gentle = limits.cooldown_seconds >= Limits().cooldown_seconds or (
        limits.cooldown_seconds >= default.cooldown_seconds and limits.delay_factor >= default.delay_factor
    )
    if cooldown is None and (new := remote(named - known)) and not is_gentle:
        note(f"{new[0]} is new here, so the pace is the default again. --cooldown sets another.")
        pace = default.model_dump(include={"cooldown_seconds", "delay_factor", "tick_seconds"})
        pace["cooldown_seconds"] = max(default.cooldown_seconds, limits.cooldown_seconds)
        return values | {"limits": values["limits"] | pace}
    # Without its `delay_factor`, only the usual cooldown is surely no quicker on a slow site.
    slowest = max(limits.cooldown_seconds, Limits().cooldown_seconds if limits.delay_factor else 0)
    if cooldown is not None and cooldown < slowest and seeds and (others := remote(known - named)):
        raise UsageError(
            f"this store also reads {others[0]}, which --cooldown {cooldown:g} would hurry too. "
            "Give this site a store of its own with --data DIR."
        )
    return values
