"""A polite crawler of documentation sites whose corpus anyone can verify. docs/api.md describes the names here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surveyor.api import (
        Changes,
        Corpus,
        Diff,
        Extracted,
        Page,
        extract_page,
        open_data,
        open_source,
        verify_receipt,
    )
    from surveyor.errors import ProofError, StoreError, SurveyorError, UsageError
    from surveyor.extract.metadata import Metadata
    from surveyor.ledger.history import NoText
    from surveyor.ledger.receipt import Receipt
    from surveyor.ledger.versions import Change
    from surveyor.operate import Run, crawl, refresh
    from surveyor.search.results import Hit, Results

__version__ = "3.0.0"
__all__ = [
    "Change",
    "Changes",
    "Corpus",
    "Diff",
    "Extracted",
    "Hit",
    "Metadata",
    "NoText",
    "Page",
    "ProofError",
    "Receipt",
    "Results",
    "Run",
    "StoreError",
    "SurveyorError",
    "UsageError",
    "crawl",
    "extract_page",
    "open_data",
    "open_source",
    "refresh",
    "verify_receipt",
]

_MODULES = {
    **dict.fromkeys(("Hit", "Results"), "search.results"),
    **dict.fromkeys(("Run", "crawl", "refresh"), "operate"),
    **dict.fromkeys(("ProofError", "StoreError", "SurveyorError", "UsageError"), "errors"),
}


def __getattr__(name: str) -> object:
    """Import the API on first use, so that `surveyor --help` and the Lambdas do not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
