"""Where the log is kept: never where it would be shared, or lost with the model."""

from pathlib import Path

from wardlight.base.cache import sha256_of_text
from wardlight.base.errors import InputError
from wardlight.serve.log import Version, is_log, meanings_in
from wardlight.study.folder import MANIFEST, PRIVATE

_USUAL = Path("wardlight-log.sqlite")


def place_of_log(given: Path | None, about: Version) -> Path:
    if given is None:
        return _usual_place(about)
    if given.resolve().is_relative_to(about.folder):
        raise InputError(f"The log {given} would be lost with the model. Keep it somewhere else.")
    if _report_that_shares(given):
        raise InputError(
            f"The log {given} would be in a report that gets shared. Give another with --log."
        )
    return given


def _usual_place(about: Version) -> Path:
    """The same at each start. Scores that mean something else get a log of their own."""
    path = _USUAL
    if path.resolve().is_relative_to(about.folder):
        path = Path(about.folder).parent / _USUAL
    if report := _report_that_shares(path):
        path = report / PRIVATE / _USUAL
    own = path.with_stem(f"{path.stem}-{sha256_of_text(about.meaning)[:8]}")
    return own if own.exists() or (is_log(path) and meanings_in(path) - {about.meaning}) else path


def _report_that_shares(path: Path) -> Path | None:
    for folder in path.resolve().parents:
        is_report = (folder / MANIFEST).is_file() and (folder / PRIVATE).is_dir()
        if is_report and not path.resolve().is_relative_to(folder / PRIVATE):
            return folder
    return None
