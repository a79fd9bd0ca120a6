"""The settings of pretraining and of tagging, which can be checked without PyTorch."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from wardlight.base.settings import Settings
from wardlight.models import hub


class Size(NamedTuple):
    layers: int
    width: int
    vocabulary: int
    window: int


SIZES = {
    "tiny": Size(2, 128, 8000, 128),
    "mini": Size(4, 256, 16_000, 256),
    "small": Size(6, 512, 30_522, 512),
    "base": Size(12, 768, 30_522, 512),
}


class Pretraining(Settings):
    size: Literal["tiny", "mini", "small", "base"] | None = None
    start: hub.Pretrained | None = None
    vocabulary: int | None = Field(default=None, ge=200, le=500_000)
    epochs: float = Field(default=10, gt=0, le=10_000)
    batch: int | None = Field(default=None, ge=1, le=4096)
    learning_rate: float | None = Field(default=None, gt=0, lt=1)
    seed: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _starts_from_one_thing(self) -> Self:
        if self.start and (self.size or self.vocabulary):
            raise ValueError("an encoder to --start from has its own size and vocabulary")
        return self


class Tagging(Settings):
    pretrained: hub.Pretrained
    weights: Literal["pretrained", "random"] = "pretrained"
    epochs: float = Field(default=5, gt=0, le=1000)
    batch: int = Field(default=16, ge=1, le=4096)
    learning_rate: float | None = Field(default=None, gt=0, lt=1)
    seed: int = Field(default=0, ge=0, lt=2**31)
