"""A fitted scikit-learn estimator, and how it is stored without pickle."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from wardlight.base.arrays import Floats
from wardlight.base.errors import InputError
from wardlight.models.model import Cases, Fitted, Scores
from wardlight.models.state import State
from wardlight.models.tabular.encoding import Encoding
from wardlight.models.tabular.migration import NEEDLESS_WARNING, migrated
from wardlight.models.threads import one_thread

MOST_INDICATORS = 30  # for one input, since the matrix is dense

# Parts of scikit-learn's own estimators that hold only numbers, beyond those that skops trusts.
TRUSTED = (
    "numpy.dtype",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.interpolate._bsplines._BSpline",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels.ConstantKernel",
    "sklearn.gaussian_process.kernels.Product",
    "sklearn.gaussian_process.kernels.RBF",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.model_selection._split._CVIterableWrapper",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "wardlight.models.tabular.migration.Uncalibrated",
)


class RawColumns(State):
    """The inputs as a data frame, for a pipeline that prepares them itself."""

    names: tuple[str, ...]

    def __call__(self, inputs: pl.DataFrame) -> object:
        chosen = inputs[list(self.names)]
        return chosen.to_pandas() if find_spec("pandas") else chosen


class OneHot(State):
    """Unscaled numbers, and indicators of categories. `medians` stand in for missing numbers."""

    encoding: Encoding
    medians: dict[str, float]
    flagged: tuple[str, ...]  # the numbers that have an indicator of being missing

    @classmethod
    def fit(cls, inputs: pl.DataFrame, keep_missing: bool) -> Self:
        encoding = Encoding.fit(inputs)
        numbers = [name for name, levels in encoding.levels.items() if levels is None]
        filled = [] if keep_missing else numbers
        return cls(
            encoding=encoding,
            medians={name: inputs.select(inputs[name].median()).item() for name in filled},
            flagged=tuple(name for name in filled if inputs[name].has_nulls()),
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self.encoding.names

    def __call__(self, inputs: pl.DataFrame) -> Floats:
        columns = []
        for (name, levels), values in zip(
            self.encoding.levels.items(), self.encoding(inputs).T, strict=True
        ):
            if levels is None:
                columns.append(np.nan_to_num(values, nan=self.medians.get(name, np.nan)))
            else:
                columns += [values == code for code in range(min(len(levels), MOST_INDICATORS))]
            if name in self.flagged:
                columns.append(np.isnan(values))
        return np.column_stack(columns).astype(np.float64, copy=False)


class Preparation(State):
    prepare: RawColumns | OneHot
    unsaved: str | None = None  # why the estimator's file is absent


@dataclass(frozen=True)
class FittedEstimator(Fitted):
    estimator: Any
    prepare: RawColumns | OneHot

    @property
    def input_columns(self) -> tuple[str, ...]:
        return self.prepare.names

    def predict(self, cases: Cases) -> Scores:
        score = getattr(self.estimator, "predict_proba", None) or self.estimator.decision_function
        with one_thread():
            try:
                values = np.asarray(score(self.prepare(cases.inputs)), dtype=np.float64)
            except ValueError as error:
                raise InputError(f"the estimator could not score new rows: {error}") from error
        values = values.reshape(len(cases), -1)
        return Scores(values[:, 1:] if values.shape[1] == 2 else values)

    def save(self, folder: Path) -> None:
        import skops.io

        unsaved = None
        try:
            content = skops.io.dumps(self.estimator)
            types = skops.io.get_untrusted_types(data=content)
            if not set(types) <= set(TRUSTED):  # a lambda, for one, is written but cannot be read
                skops.io.loads(content, trusted=types)
            (folder / "estimator.skops").write_bytes(content)
        except Exception as error:  # a user's own class can fail in any way; the run goes on
            unsaved = f"{type(error).__name__}: {error}"
        Preparation(prepare=self.prepare, unsaved=unsaved).save(folder)

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Self:
        import skops.io

        saved = Preparation.read(folder)
        if saved.unsaved:
            raise InputError(f"its estimator could not be saved without pickle ({saved.unsaved}).")
        content = migrated((folder / "estimator.skops").read_bytes())
        types = skops.io.get_untrusted_types(data=content)
        if unknown := sorted(set(types) - {*TRUSTED, *trusted}):
            raise InputError(
                "loading it would run code that Wardlight cannot vouch for. If you trust that "
                f"code, load it in Python with load_model(folder, trusted={unknown})."
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", NEEDLESS_WARNING)
            return cls(skops.io.loads(content, trusted=types), saved.prepare)


def has_unsaved_estimator(model_directory: Path) -> bool:
    files = model_directory.rglob(Preparation.path(model_directory).name)
    return any(Preparation.read(file.parent).unsaved for file in files)


def list_estimator_types(model_directory: Path) -> list[str]:
    """Return the types in the model's estimators that skops does not trust by default."""
    types = []
    for file in model_directory.rglob("estimator.skops"):
        import skops.io  # slow, and most models have no estimator

        types += skops.io.get_untrusted_types(file=file)
    return types
