"""The versions of what can shape a result."""

import platform
import re
from contextlib import suppress
from importlib import metadata


def versions() -> dict[str, str]:
    """Of Python, Wardlight and each installed package that it uses."""
    needed = [r for r in metadata.requires("wardlight") or () if not re.search(r"== .dev.", r)]
    found = {"python": platform.python_version()}
    for package in ("wardlight", *(re.split(r"[^\w.-]", each)[0] for each in needed)):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found
