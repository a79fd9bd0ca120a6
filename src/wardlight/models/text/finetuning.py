"""Fine-tuning a pretrained network on labelled notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
import torch
from safetensors.torch import load, save_file
from scipy.optimize import minimize

from wardlight.base.arrays import Floats, Ints
from wardlight.base.cache import code_hash, sha256_of_text
from wardlight.models import hub
from wardlight.models.devices import for_scoring
from wardlight.models.model import Cases, Scores, Training
from wardlight.models.text.cutting import NO_TEXT, Cutter, Note
from wardlight.models.text.linear import Linear, tune
from wardlight.models.text.network import Batch, Classifier
from wardlight.models.text.reader import (
    FittedReader,
    Labelled,
    Reading,
    learning_and_checking,
    require_outcomes,
)
from wardlight.models.text.training import Schedule, by_length, train, usual_rate
from wardlight.stats.discrimination import auroc_influence
from wardlight.stats.sample import Sample

if TYPE_CHECKING:
    from wardlight.models.text.encoder import Encoder

_ATTENTION_DROPOUT = ("attention_probs_dropout_prob", "attention_dropout", "attn_pdrop")
_PULL_TO_NO_CHANGE = 2.0  # in units of log likelihood


@dataclass(frozen=True, eq=False)
class Part:
    """Rows whose text can be read."""

    rows: Labelled
    notes: Sequence[Note]
    offsets: Floats

    @classmethod
    def of(cls, rows: Labelled, cutter: Cutter, base: Linear) -> Self:
        cut = cutter(rows.texts.to_list())
        rows = rows.where(np.array([not isinstance(note, str) for note in cut], bool))
        notes = [note for note in cut if not isinstance(note, str)]
        return cls(rows, notes, base.logits(rows.structured))


@dataclass(frozen=True, eq=False)
class FineTuning:
    reading: Reading
    network: Classifier
    learning: Part
    checking: Part
    size: int

    def epoch(self, random: np.random.Generator) -> list[Ints]:
        lengths = np.array([sum(map(len, note)) for note in self.learning.notes])
        return by_length(lengths, self.size, random)

    def batch(self, examples: Ints) -> Batch:
        part = self.learning
        notes = [part.notes[place] for place in examples]
        return Batch(
            notes, part.offsets[examples], part.rows.truth[examples], part.rows.weights[examples]
        )

    def check(self) -> tuple[float, str]:
        rows = self.checking.rows
        logits = self.network.predict(self.checking.notes) + self.checking.offsets
        loss = self.reading.loss(logits, rows)
        if self.network.exclusive:
            logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        samples = [
            Sample.ranked(*pair, rows.weights) for pair in zip(rows.truth.T, logits.T, strict=True)
        ]
        area = float(np.mean([auroc_influence(s)[0] for s in samples if not s.lacking] or 0.5))
        return area - 1e-6 * loss, f"validation AUROC {area:.3f}"  # the loss breaks ties


def fine_tune(settings: Encoder, training: Training) -> FineTuned:
    reading = settings.reading(training.cohort)
    learning, checking = learning_and_checking(settings, training, reading)
    base = _base(learning, checking, reading)
    torch.manual_seed(training.seed)
    backbone = _backbone(settings.pretrained, fresh=settings.weights == "random")
    cutter = _cutter(settings.pretrained, backbone.config, whole=settings.long_notes == "whole")
    parts = Part.of(learning, cutter, base), Part.of(checking, cutter, base)
    require_outcomes(parts[0].rows, parts[1].rows, reading)
    network = Classifier(backbone, learning.truth.shape[1], cutter.pad, exclusive=reading.exclusive)
    rate = settings.learning_rate or usual_rate(backbone.config)
    schedule = Schedule(
        settings.epochs, rate, training.seed, max(round(2 * settings.epochs), 1), settings.patience
    )
    checkpoint = None
    if training.workspace:
        rows = [each.content_hash() for each in (training.cohort, training.validation) if each]
        name = sha256_of_text(repr([settings.fingerprint, training.seed, rows, code_hash()]))
        checkpoint = training.workspace / "training" / name[:32]
    train(FineTuning(reading, network, *parts, settings.batch), schedule, checkpoint)
    network = for_scoring(network)
    logits = _calibrate(reading, network, parts[1])
    for file in checkpoint.parent.glob(f"{checkpoint.name}.*") if checkpoint else ():
        file.unlink()
    return FineTuned(
        reading.aiming_at(settings.recall, logits, parts[1].rows), cutter, base, network
    )


@dataclass(frozen=True, eq=False)
class FineTuned(FittedReader):
    reading: Reading
    cutter: Cutter
    base: Linear
    network: Classifier

    def predict(self, cases: Cases) -> Scores:
        texts = cases.text(self.reading.texts)
        cut = self.cutter(texts.to_list())
        reasons = pl.Series(
            [note if isinstance(note, str) else None for note in cut], dtype=pl.String
        )
        logits = self.base.logits(self.reading.structured(cases))
        readable = reasons.is_null().to_numpy()
        logits[readable] += self.network.predict(
            [note for note in cut if not isinstance(note, str)]
        )
        if self.reading.inputs:
            reasons = reasons.replace(NO_TEXT, None)
        reasons = self.reading.flag_foreign_texts(reasons, texts)
        return Scores.unless(reasons, self.reading.risks(logits))

    def save(self, folder: Path) -> None:
        for part in (self.reading, self.cutter, self.base):
            part.save(folder)
        self.network.backbone.save_pretrained(folder / "backbone")
        save_file(self.network.head.state_dict(), folder / "head.safetensors")

    @classmethod
    def read(cls, folder: Path) -> Self:
        reading, cutter, base = Reading.read(folder), Cutter.read(folder), Linear.read(folder)
        backbone = _backbone(str(folder.absolute() / "backbone"), fresh=False, use_safetensors=True)
        network = Classifier(
            backbone, len(base.intercepts), cutter.pad, exclusive=reading.exclusive
        )
        with hub.loading(folder):
            network.head.load_state_dict(load((folder / "head.safetensors").read_bytes()))
        return cls(reading, cutter, base, for_scoring(network))


def _backbone(name: str, *, fresh: bool, **options: bool) -> Any:
    config = hub.load("AutoConfig", name)
    # Dropout within attention rules out the fast kernels, and nearly doubles a CPU's time.
    config.update({key: 0.0 for key in _ATTENTION_DROPOUT if hasattr(config, key)})
    backbone = hub.network("AutoModel", name, config, fresh=fresh, **options)
    if getattr(backbone, "pooler", None) is not None:
        backbone.pooler = None  # it would get no gradient, which several devices cannot abide
    return backbone


def _cutter(name: str, config: Any, *, whole: bool) -> Cutter:
    loaded = hub.tokenizer(name)
    tokenizer = loaded.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(hub.window_of(config))
    return Cutter(tokenizer, whole, loaded.unk_token_id, loaded.pad_token_id or 0)


def _base(learning: Labelled, checking: Labelled, reading: Reading) -> Linear:
    """What is known without the text. The network learns only what the text adds."""
    if reading.inputs or reading.graph:
        matrices = learning.structured, checking.structured
        return tune(matrices, learning, checking, reading).linear
    rates = (learning.weights @ learning.truth + 0.5) / (learning.weights.sum() + 1)
    return Linear(
        np.zeros((0, len(rates))), np.log(rates if reading.exclusive else rates / (1 - rates))
    )


def _calibrate(reading: Reading, network: Classifier, part: Part) -> Floats:
    """The best AUROC may come at any scale, so the head is rescaled to the least log loss."""
    logits, labels = network.predict(part.notes), part.offsets.shape[1]

    def moved(change: Floats) -> Floats:
        return np.asarray(part.offsets + np.exp(change[0]) * logits + change[1:])

    def cost(change: Floats) -> float:
        loss = len(logits) * reading.loss(moved(change), part.rows)
        return loss + _PULL_TO_NO_CHANGE * float(change @ change)

    change = minimize(cost, np.zeros(1 + labels), method="L-BFGS-B").x
    with torch.no_grad():
        network.head.weight[:labels] *= np.exp(change[0])
        bias = network.head.bias[:labels]
        bias.mul_(np.exp(change[0])).add_(torch.tensor(change[1:]).to(bias))
    return moved(change)
