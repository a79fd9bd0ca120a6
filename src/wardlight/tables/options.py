"""What a user can say about a file that the file itself leaves open."""

from typing import Literal

from wardlight.base.settings import Settings


class ReadOptions(Settings):
    missing: tuple[str, ...] = ()  # added to the usual markers, such as NA
    encoding: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None  # strftime codes, or excel, sas or unix for serial numbers


def option(key: str, value: str) -> str:
    """An option as it is written in a command and in a study file."""
    in_study = f"[{value!r}]" if key in ("missing", "event", "non_event") else repr(value)
    return f"--{key.replace('_', '-')} {value!r} (in a study, {key}: {in_study})"
