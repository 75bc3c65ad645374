"""`surveyor export` and `surveyor train`, and what `--export` adds to `surveyor audit`."""

import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from surveyor.cli.checklist import Checklist
from surveyor.cli.options import DEFAULT_DATA, Data, Json, Key, published_folder
from surveyor.cli.output import count, note, say, say_json, stages
from surveyor.entries import digest
from surveyor.errors import ProofError, SurveyorError, UsageError
from surveyor.export import write
from surveyor.export.check import Checked, check_export
from surveyor.export.folder import Export
from surveyor.export.manifest import Format, Manifest, Reason, Selection
from surveyor.extras import missing_extra
from surveyor.http.surface import Glob
from surveyor.ledger import dates
from surveyor.ledger.reader import Log, open_log
from surveyor.ledger.restored import check_folder
from surveyor.tlog.checkpoint import CHECKPOINT_KEY
from surveyor.tlog.source import open_source

commands = typer.Typer()

_TRAINING_NEEDS = ("torch", "transformers", "tokenizers", "accelerate")
_URLS_SHOWN = 5
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:-[a-z0-9]{1,8})*")
_REASONS: dict[Reason, str] = {
    "language": "in another language",
    "link_list": "of links alone",
    "canonical": "listed as an alias of a canonical page",
    "near_duplicate": "nearly the same as another",
    "repeats": "made only of other pages",
}

_From = Annotated[
    str | None, typer.Option("--from", metavar="SOURCE", help="A survey's public folder or URL, in place of --data.")
]
_Format = Annotated[
    Format, typer.Option(case_sensitive=False, help="Gzipped JSON Lines, Parquet, or a Markdown file for each page.")
]
_At = Annotated[
    str | None, typer.Option(metavar="DATE|SIZE", help="The corpus as it was then, or at that size of the ledger.")
]
_Since = Annotated[
    str | None,
    typer.Option(metavar="DATE|SIZE", help="Only what was added, changed or removed since then. A DATE may be 7d."),
]
_Include = Annotated[
    list[str] | None, typer.Option(metavar="GLOB", help="Only pages that match, such as '/guide/*'. May be repeated.")
]
_Exclude = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="No pages that match. May be repeated.")]
_Lang = Annotated[
    list[str] | None, typer.Option(metavar="TAG", help="Only pages that declare this language. May be repeated.")
]
_All = Annotated[bool, typer.Option("--all", help="Keep link lists, all-in-one pages and near-duplicates.")]
_Sections = Annotated[bool, typer.Option("--sections", help="A row for each section, with its headings and anchor.")]


@commands.command()
def export(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new or empty folder.")],
    source: _From = None,
    format: _Format = "jsonl",
    at: _At = None,
    since: _Since = None,
    include: _Include = None,
    exclude: _Exclude = None,
    lang: _Lang = None,
    keep_all: _All = False,
    sections: _Sections = False,
    key: Key = None,
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Write the current pages as a dataset that anyone can audit.

    It holds each text once, and nothing withdrawn, bookmarked or mirrored. Link lists, pages that only repeat others
    and near-duplicates are left out, and listed in the manifest. A DATE is a day or an RFC 3339 time.
    """
    if source is None:
        _check_own_survey(data)
    elif data != DEFAULT_DATA:
        raise UsageError("give --data or --from, not both")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the draft is cleared away
    with closing(open_source(str(data) if source is None else source)) as opened, stages() as progress:
        # One's own folder may be deleted and begun again under a new key, which is no cause for alarm.
        log = open_log(opened, key, remember=source is not None)
        selection = Selection(
            include=_globs("--include", include),
            exclude=_globs("--exclude", exclude),
            lang=_languages(lang),
            since=_ledger_size(log, since, dates.since_moment),
            all=keep_all,
            sections=sections,
        )
        manifest = write.export(log, out, format, _ledger_size(log, at, dates.at_moment), selection, progress)
    _report(manifest, out, as_json)


def _check_own_survey(data: Path) -> None:
    if published_folder(data).files.get(CHECKPOINT_KEY) is None:
        raise SurveyorError(f"nothing to export: the survey in {data} has read no page yet")
    check_folder(data)


def _ledger_size(log: Log, typed: str | None, moment_of: Callable[[str], float]) -> int | None:
    if typed is None:
        return None
    is_size = re.fullmatch(r"[0-9][0-9,_]{0,18}", typed.strip())
    return int(re.sub("[,_]", "", typed)) if is_size else dates.size_at(log, moment_of(typed))


def _globs(option: str, typed: list[str] | None) -> list[str]:
    """In one order, so that the order of options does not change the manifest."""
    try:
        return sorted({Glob.parse(glob.strip()).written for glob in typed or ()})
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None


def _languages(typed: list[str] | None) -> list[str]:
    tags = sorted({tag.strip().lower().replace("_", "-") for each in typed or () for tag in each.split(",")})
    if (bad := next((tag for tag in tags if not _LANGUAGE_TAG.fullmatch(tag)), None)) is not None:
        raise UsageError(f"--lang: {bad[:200]!r} is not a language tag such as en or pt-BR")
    return tags


def _report(manifest: Manifest, out: Path, as_json: bool) -> None:
    sha256 = digest(manifest.encoded())
    if as_json:
        say_json({"path": str(out), "manifest_sha256": sha256, **manifest.model_dump()})
        return
    sections = f" in {count(manifest.rows, 'section')}" if manifest.selection.sections else ""
    pages = f"{count(manifest.pages, 'page')}{sections} ({manifest.text_bytes:,} bytes)"
    size = f"size {manifest.checkpoint.size:,} of the ledger"
    say(f"Exported {pages} and {count(manifest.links, 'link')} to {out}, at {size}.")
    if manifest.selection.since is not None:
        removed = count(len(manifest.removed), "page")
        say(f"Those are the changes since size {manifest.selection.since:,}. The manifest lists {removed} removed.")
    reasons = manifest.reasons()
    left_out = [f"{count(reasons[reason], 'page')} {words}" for reason, words in _REASONS.items() if reasons[reason]]
    if manifest.withdrawn_since:
        left_out.append(f"{count(len(manifest.withdrawn_since), 'page')} withdrawn since")
    if left_out:
        advice = " --all keeps link lists and repeats." if reasons.keys() - {"language", "canonical"} else ""
        say(f"Left out: {', '.join(left_out)}. The manifest lists each.{advice}")
    private = "" if manifest.publish else " The survey is private, so this export may not be passed on."
    say(f"Uses: {', '.join(manifest.uses)}.{private}")
    say(f"The manifest's sha256 is {sha256}")


@commands.command()
def train(
    export: Annotated[Path, typer.Argument(metavar="EXPORT", help="A folder made by `surveyor export`.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new or empty folder, for the model.")],
    size: Annotated[
        Literal["tiny", "small", "base"],
        typer.Option(case_sensitive=False, help="tiny takes minutes on a CPU. The others want a GPU."),
    ] = "tiny",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="For weights, order and split.")] = 0,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default, four passes or the size's limit.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a small language model on an export alone.

    If it is stopped, the same command resumes it. It needs the `train` extra, and an export whose uses include
    ai-train.
    """
    # The export is checked first, so that nobody installs PyTorch for a corpus that may not be trained on.
    if checked := Export(export) if export.is_dir() else None:
        checked.require_use("ai-train")
    if missing := [name for name in _TRAINING_NEEDS if find_spec(name) is None]:
        raise missing_extra("train", "training", f"{', '.join(missing)} not found")
    os.environ["HF_HUB_OFFLINE"] = "1"
    checked = checked or Export(export)
    from surveyor.train import run  # it loads PyTorch

    record = run.train(checked, out, size, seed, steps, note)
    if as_json:
        say_json({"path": str(out), **record})
    else:
        losses = f"{record['held_out_loss']:.2f} nats a token, against {record['unigram_loss']:.2f} for a unigram model"
        say(f"Held-out loss: {losses}.\nThe model is in {out}.")


def audit_export(typed: str, key: str | None, path: Path, as_json: bool) -> int:
    """Check the export at `path` against the SOURCE that was typed, and print the result. Gives the exit code."""
    checklist = Checklist(as_json, export=str(path))
    if not as_json:
        say()
    try:
        with closing(open_source(typed)) as source, stages() as progress:
            checked = check_export(open_log(source, key), path, progress)
    except ProofError as error:
        checklist.check("export", False, str(error))
        checklist.conclude("broken", "The export is not a snapshot of this ledger.")
        return ProofError.exit_code
    _list_findings(checklist, checked)
    checklist.conclude("sound", "The export is exactly that snapshot, with nothing added or missing.")
    return 0


def _list_findings(checklist: Checklist, checked: Checked) -> None:
    manifest, sha256, withdrawn, unchecked, uses = checked
    checklist.facts |= {"manifest_sha256": sha256, "pages": manifest.pages, "uses": uses}
    checklist.facts |= {"withdrawn_later": withdrawn, "unchecked": unchecked}
    held = f"{count(manifest.pages, 'page')} and {count(manifest.links, 'link')}"
    checklist.check("export", True, f"{held} are the ledger's at size {manifest.checkpoint.size:,}")
    if isinstance(manifest, Manifest):
        if limits := manifest.selection.model_dump(
            include={"include", "exclude", "lang", "since"}, exclude_defaults=True
        ):
            options = "; ".join(f"{name} {value}" for name, value in limits.items())
            checklist.check("selection", None, f"it is only the part of the corpus that these select: {options}")
        if confirmed := len(manifest.left_out) - len(unchecked):
            checklist.check("left out", True, f"the manifest's reason is true of {count(confirmed, 'page')}")
    checklist.check("manifest", True, f"it matches every file, and its sha256 is {sha256}")
    if unchecked:
        checklist.check(
            "left out", None, f"a text since withdrawn is needed to check the reason for {_some(unchecked)}"
        )
    if withdrawn:
        dropping = count(len(withdrawn), "page")
        checklist.check("withdrawn", None, f"export again, to drop {dropping} since withdrawn: {_some(withdrawn)}")
    if uses != manifest.uses:
        checklist.check("uses", None, f"export again: the survey has since narrowed its uses to {', '.join(uses)}")


def _some(urls: list[str]) -> str:
    return ", ".join(urls[:_URLS_SHOWN]) + ", ..." * (len(urls) > _URLS_SHOWN)
