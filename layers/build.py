"""What `sam build` runs. It needs Python 3.11 or later, and no installed package.

`build.py layer FOLDER` makes the layer.
`build.py settings FILE` checks that the stack can run surveyor.toml, and writes those settings for the planner.
It also works out the sizes that the functions need for them.
"""

from __future__ import annotations  # an older Python must get as far as the message in `main`

import gzip
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PINS = HERE / "requirements.txt"
SIZES = ROOT / ".aws-sam/run-sam-build-first/sizes.json"  # template.yaml includes it

RUNTIME = "3.13"
MACHINES = ("aarch64", "x86_64")
GLIBC_MINOR = 34  # of the runtime's Amazon Linux 2023
SERVICES = ("dynamodb", "s3", "sqs", "ssm")
CHECK_REQUIREMENTS = ("pydantic", "ada-url", "pyyaml")  # all that check.py imports, directly or not

_NOT_IMPORTED = (
    "bin",
    "boto3/data",
    "boto3/examples",
    "surveyor/cli",
    "surveyor/search",
    "surveyor/export",
    "surveyor/train",
    "surveyor/demo",
)
_NOT_RUN = ("*.c", "*.cpp", "*.h", "*.pxd", "*.pxi", "*.pyi", "*.pyx", "RECORD", "__pycache__")


def build_layer(layer: Path, scratch: Path) -> None:
    pip = _pip(scratch)
    for machine in MACHINES:
        platforms = [f"manylinux_2_{minor}_{machine}" for minor in range(GLIBC_MINOR, 16, -1)]
        options = [f"--platform={platform}" for platform in [*platforms, f"manylinux2014_{machine}"]]
        options += [f"--python-version={RUNTIME}", "--implementation=cp", "--only-binary=:all:", "--no-deps"]
        _run(*pip, *options, "--target", scratch / machine, "--requirement", PINS)
        _tag_extensions(machine, scratch / machine)
        _merge(scratch / machine, layer)
    _merge(ROOT / "shared" / "surveyor", layer / "surveyor")
    for name in _NOT_IMPORTED:
        shutil.rmtree(layer / name, ignore_errors=True)
    _trim_models(layer / "botocore" / "data")
    _write_amazon_roots(layer)
    _compile(layer)


def build_settings(target: Path, scratch: Path) -> None:
    """The settings are read by the same code that will run them, so its libraries are installed for this Python."""
    _run(*_pip(scratch), "--target", scratch / "libraries", "--constraint", PINS, *CHECK_REQUIREMENTS)
    path = os.pathsep.join(map(str, (ROOT / "shared", scratch / "libraries")))
    files = (ROOT / "surveyor.toml", ROOT / "template.yaml", target, SIZES)
    # -S hides what is installed, so that a missing requirement fails on a developer's machine too.
    _run(sys.executable, "-B", "-S", HERE / "check.py", *files, env=os.environ | {"PYTHONPATH": path})


def _run(*command: str | Path, **options: Any) -> None:
    """Exits with the command's status if it fails. Its own message is enough, and a traceback would bury that."""
    if status := subprocess.run(command, **options).returncode:
        sys.exit(status)


def _pip(scratch: Path) -> list[str]:
    """The start of a `pip install` command. A Python without pip gets one in `scratch`."""
    python = sys.executable
    if importlib.util.find_spec("pip") is None:
        if importlib.util.find_spec("ensurepip") is None:
            sys.exit(f"The build needs pip, and {python} has none. On Debian or Ubuntu, install python3-venv.")
        venv.create(scratch / "pip", with_pip=True, symlinks=True)
        python = str(scratch / "pip" / "bin" / "python")
    return [python, "-m", "pip", "install", "--quiet", "--no-compile", "--no-user", "--disable-pip-version-check"]


def _tag_extensions(machine: str, folder: Path) -> None:
    """Puts the architecture in each extension's file name. Python imports only its own, so one layer can hold both."""
    suffix = f".cpython-{RUNTIME.replace('.', '')}-{machine}-linux-gnu.so"
    for path in list(folder.rglob("*.abi3.so")):
        path.rename(path.with_name(path.name.removesuffix(".abi3.so") + suffix))


def _merge(source: Path, target: Path) -> None:
    def copy(found: str, wanted: str) -> None:
        new, old = Path(found), Path(wanted)
        if not old.exists():
            shutil.copy(new, old)
        elif ".dist-info" not in wanted and new.read_bytes() != old.read_bytes():
            sys.exit(f"{old.relative_to(target)} differs between the architectures, so one layer cannot serve both.")

    shutil.copytree(source, target, ignore=shutil.ignore_patterns(*_NOT_RUN), copy_function=copy, dirs_exist_ok=True)


def _trim_models(data: Path) -> None:
    """Drops botocore's unused services and its documentation strings, which every cold start would list or parse."""
    for folder in [path for path in data.iterdir() if path.is_dir() and path.name not in SERVICES]:
        shutil.rmtree(folder)
    for path in list(data.glob("*/*/service-2.json.gz")):
        _write(path.with_suffix(""), json.loads(gzip.decompress(path.read_bytes()), object_hook=_undocumented))
        path.unlink()
    endpoints = json.loads((data / "endpoints.json").read_bytes())
    for partition in endpoints["partitions"]:
        partition["services"] = {name: value for name, value in partition["services"].items() if name in SERVICES}
    _write(data / "endpoints.json", endpoints)


def _undocumented(values: dict[str, Any]) -> dict[str, Any]:
    """The key stays, since botocore expects it in places."""
    return values | {"documentation": ""} if isinstance(values.get("documentation"), str) else values


def _write(path: Path, model: object) -> None:
    path.write_text(json.dumps(model, separators=(",", ":")))


def _write_amazon_roots(layer: Path) -> None:
    """Copies Amazon's root certificates out of certifi's bundle. surveyor/aws/wiring.py says what they are for."""
    pattern = r"^# Subject: CN=(?:Amazon Root CA|Starfield Services Root).*?^-----END CERTIFICATE-----\n"
    roots = re.findall(pattern, (layer / "certifi" / "cacert.pem").read_text(encoding="utf-8"), re.M | re.S)
    if not any("Amazon Root CA 1" in root for root in roots):
        sys.exit("Amazon's root certificates were not found in certifi's bundle.")
    (layer / "surveyor" / "aws" / "amazon-roots.pem").write_text("".join(roots), encoding="utf-8")


def _compile(layer: Path) -> None:
    """A layer is read-only, so without bytecode every cold start compiles all that it imports."""
    python = next(filter(_is_runtime, _pythons()), None)
    if python is None:
        print(f"No Python {RUNTIME} found: the layer has no bytecode. It works, but starts slower.", file=sys.stderr)
        return
    # Zipping loses the times that ordinary bytecode is checked by. Fixed paths and seed keep builds identical.
    options = ("-q", "-j", "0", "--invalidation-mode", "unchecked-hash", "-s", layer, "-p", "/opt/python")
    _run(python, "-m", "compileall", *options, layer, env=_environment_for_bytecode())


def _environment_for_bytecode() -> dict[str, str]:
    moved = ("PYTHONPYCACHEPREFIX", "PYTHONOPTIMIZE")  # either would put it where Lambda does not look
    return {name: value for name, value in os.environ.items() if name not in moved} | {"PYTHONHASHSEED": "0"}


def _pythons() -> Iterator[str | Path]:
    """Bytecode is the same on every processor and system, but only the runtime's own version writes it."""
    yield sys.executable
    yield f"python{RUNTIME}"
    yield from Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob(f"versions/{RUNTIME}.*/bin/python")
    uv_home = Path(os.environ.get("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python")).expanduser()
    yield from uv_home.glob(f"cpython-{RUNTIME}.*/bin/python{RUNTIME}")


def _is_runtime(python: str | Path) -> bool:
    question = "import sys; print(sys.implementation.cache_tag, sys.version_info.releaselevel)"
    if not shutil.which(python):
        return False
    answer = subprocess.run([python, "-I", "-c", question], capture_output=True, text=True).stdout
    return answer.split() == [f"cpython-{RUNTIME.replace('.', '')}", "final"]


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(
            f"The build needs Python 3.11 or later, and {sys.executable} is {sys.version.split()[0]}. "
            "Name a newer one, as in: BUILD_PYTHON=python3.13 sam build"
        )
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:-1] == ["settings"]:
            build_settings(Path(sys.argv[-1]), Path(scratch))
        elif sys.argv[1:-1] == ["layer"]:
            build_layer(Path(sys.argv[-1]), Path(scratch))
        else:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
