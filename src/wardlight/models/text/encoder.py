"""The settings of a fine-tuned transformer."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from wardlight.base.arrays import Bools
from wardlight.cohort import Cohort
from wardlight.models import hub
from wardlight.models.model import Fitted, Training
from wardlight.models.text.reader import Reader
from wardlight.models.text.seen import Seen


class Encoder(Reader):
    kind: Literal["encoder"] = "encoder"
    pretrained: hub.Pretrained = Field(min_length=1)
    weights: Literal["pretrained", "random"] = "pretrained"
    long_notes: Literal["whole", "first"] = "whole"
    epochs: float = Field(default=10, gt=0, le=1000)
    patience: int = Field(default=5, ge=1)  # half epochs
    batch: int = Field(default=16, ge=1, le=4096)  # notes, for each device
    learning_rate: float | None = Field(default=None, gt=0, lt=1)  # by default, by the width

    @cached_property
    def revision(self) -> str:
        return hub.revision(self.pretrained)

    @property
    def fingerprint(self) -> str:
        return super().fingerprint + self.revision

    def bind(self, cohort: Cohort) -> Self:
        hub.load("AutoConfig", self.pretrained)
        return super().bind(cohort)

    def pretrained_on(self, cohort: Cohort) -> Bools | None:
        seen = Seen.read(Path(self.pretrained))
        return None if seen is None else seen.holds(cohort)

    def describe(self) -> str:
        start = "from random weights" if self.weights == "random" else "from its pretrained weights"
        extent = (
            "Notes were read whole, in windows"
            if self.long_notes == "whole"
            else "Only a note's first window was read"
        )
        return (
            f"The transformer {hub.public_name(self.pretrained)}, fine-tuned {start} for up to "
            f"{self.epochs:g} epochs, then stopped early by AUROC and calibrated on held-out "
            f"patients. {extent}.{self.closing_sentences()}"
        )

    def fit(self, training: Training) -> Fitted:
        from wardlight.models.text.finetuning import fine_tune

        return fine_tune(self, training)

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Fitted:
        hub.transformers()
        from wardlight.models.text.finetuning import FineTuned

        return FineTuned.read(folder)
