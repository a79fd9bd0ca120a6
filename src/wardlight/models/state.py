"""What a fitted model remembers, as JSON."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict


class State(BaseModel):
    """An immutable value that is saved in a file named after its class."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def save(self, folder: Path) -> None:
        self.path(folder).write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json(cls.path(folder).read_bytes())

    @classmethod
    def path(cls, folder: Path) -> Path:
        return folder / f"{cls.__name__.lower()}.json"
