"""What a path says about the version and language of a manual. It guides what is read first, and what is shown."""

import re

_RELEASE = re.compile(
    r"v?(\d{1,3}(?:\.(?:\d{1,4}|x)){1,3})([-_.]?(?:a|b|rc|alpha|beta|dev|pre)[-.]?\d*)?|v(\d{1,3})", re.I
)
CURRENT_NAMES = ("stable", "latest", "current")  # the most trusted comes first
_UNRELEASED_NAMES = ("dev", "devel", "next", "nightly", "master", "main", "unstable", "beta", "canary")


def is_version(folder: str) -> bool:
    return folder.lower() in CURRENT_NAMES + _UNRELEASED_NAMES or _RELEASE.fullmatch(folder) is not None
