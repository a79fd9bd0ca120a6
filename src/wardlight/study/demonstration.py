"""A whole study on synthetic patients."""

import shutil
from importlib.resources import as_file, files
from os import PathLike
from pathlib import Path

from wardlight.study.evaluation import Evaluation
from wardlight.study.folder import output_folder, writing_to
from wardlight.study.loading import load_study
from wardlight.synth import write_hospital

PATIENTS = 10_000


def demo(out: str | PathLike[str] = "demo") -> Evaluation:
    """Write the report into `out`, with the study file and its data for the user to copy."""
    with output_folder(Path(out), trains=True) as folder:
        with writing_to(folder.path), as_file(files("wardlight.study") / "demo.yaml") as original:
            study = load_study(shutil.copyfile(original, folder.draft / "study.yaml"))
            study.data.path.mkdir()
            write_hospital(study.data.path, PATIENTS, parquet=True)
        evaluation = Evaluation.of(study, cache=folder.cache, synthetic=True)
        evaluation.publish(folder)
    return evaluation
