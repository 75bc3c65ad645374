"""The files that change only with the settings or the release: the pages, their styles and scripts, and the surface."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from surveyor import __version__
from surveyor.entries import canonical, digest
from surveyor.http import urls
from surveyor.http.surface import Glob
from surveyor.settings import Settings
from surveyor.site.manual import manual_values
from surveyor.store.ports import Files

# The User-Agent names `manual`. The site links to the copy, since a plain file server picks a type by the suffix.
_MANUAL, _MANUAL_COPY = "manual", "manual.html"
_HERE = Path(__file__).parent
_PAGES = ("index.html", "changes.html", "host.html", "graph.html", "page.html")
_IMPORT = re.compile(r'from "\./([\w-]+\.js)"')


def publish_pages(files: Files, settings: Settings | None, former_names: Sequence[str] = ()) -> None:
    """The manual is written last, and ends in a stamp of everything that the pages are made from.

    So one read tells that all are current, and files left behind by a crash or a slower publisher are put right.
    """
    made_from = _release() + (settings.model_dump_json(exclude={"private_hosts"}) if settings else "")
    made_from += " ".join(former_names)
    stamp = f"<!-- {digest(made_from.encode())} -->\n".encode()
    if (files.get(_MANUAL) or b"").endswith(stamp):
        return
    from surveyor.site.render import render  # Jinja2 is slow to import, and few ticks get this far

    manual = render("manual.html", **manual_values(settings, former_names)) if settings else render("no-manual.html")
    wanted = {f"site/assets/{path.name}": path.read_bytes() for path in _files_in("assets")}
    wanted |= {name: render(name, modules=_modules).encode() for name in _PAGES}
    wanted |= {"site/surface.json": canonical(_surface(settings)), _MANUAL_COPY: manual.encode()}
    for key, body in wanted.items():
        if files.get(key) != body:
            files.put(key, body)
    for key in set(files.keys("site/assets/")) - wanted.keys():  # left by an earlier release
        files.delete(key)
    files.put(_MANUAL, manual.encode() + stamp)


def _surface(settings: Settings | None) -> dict[str, Any]:
    """What assets/urls.js needs to spell a typed URL as the crawler would, and to say why it is left out."""
    patterns = {
        "tracking": urls.TRACKING,
        "session_in_query": urls.SESSION_IN_QUERY,
        "session_in_path": urls.SESSION_IN_PATH,
        "mistyped": urls.MISTYPED,
        "secret": urls.SECRET,
        "asset": urls.ASSET,
    }
    seeds = settings.seeds if settings else []
    taken_in = [url for seed in seeds for url in settings.sections.get(seed, ())] if settings else []
    return {
        "patterns": {name: pattern.pattern for name, pattern in patterns.items()},
        "seeds": seeds,
        "taken_in": taken_in,
        "ports": sorted({parts.host + parts.port for parts in map(urls.parts, seeds + taken_in) if parts.port}),
        "hosts": sorted(settings.surface.hosts) if settings else [],
        "include": [asdict(Glob.parse(glob)) for glob in settings.globs] if settings else [],
        "exclude": [asdict(Glob.parse(glob)) for glob in settings.exclude] if settings else [],
        "follow_sources": bool(settings and settings.follow_sources),
    }


def _files_in(folder: str) -> list[Path]:
    return sorted((_HERE / folder).glob("[!.]*"))


@cache
def _release() -> str:
    """The manual also prints constants of the crawler, which change only with the version."""
    sources = [*_files_in("assets"), *_files_in("templates")]
    return __version__ + digest(b"".join(path.read_bytes() for path in sources))


def _modules(script: str) -> set[str]:
    """Every module that a script imports, so that the browser asks for them at once and not level by level."""
    direct = _IMPORT.findall((_HERE / "assets" / script).read_text("utf-8"))
    return set(direct).union(*map(_modules, direct))
