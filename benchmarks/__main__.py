"""`python -m benchmarks [NAME...]`: every benchmark, or those named, as Markdown tables."""

import argparse
import importlib
from pathlib import Path

from benchmarks import harness

NAMES = (
    "crawl",
    "pasting",
    "freshness",
    "extraction",
    "planning",
    "commands",
    "ledger",
    "site",
    "corpus",
    "agent",
    "export",
    "aws",
    "training",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--shared", type=Path, default=Path("../shared"), help="the folder that holds pages/")
options = parser.parse_args()
if unknown := set(options.names) - set(NAMES):
    parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
for name in options.names or NAMES:
    print(f"\n### {name}\n\n| What | Target | Measured |\n|---|---|---|", flush=True)
    harness.show(importlib.import_module(f"benchmarks.{name}").measure(options.shared.resolve()))
