"""Prints seismometer's encounter-level figures for a configuration. Runs in its own environment."""

import json
import os
import sys
import time
from pathlib import Path

import seismometer
from seismometer.data.pandas_helpers import event_score
from seismometer.data.performance import calculate_bin_stats
from seismometer.seismogram import Seismogram
from sklearn.metrics import roc_auc_score

os.chdir(Path(sys.argv[1]).parent)
started = time.perf_counter()
seismometer.run_startup(config_path=".")
loaded = Seismogram()
rows, keys, (threshold,) = loaded.dataframe, loaded.entity_keys, loaded.thresholds
encounters = event_score(rows, keys, "Score", "Time", "Sepsis", "max")
truth = encounters["Sepsis_Value"]
stats = calculate_bin_stats(truth, encounters["Score"])
at = stats[stats["Threshold"] == round(100 * threshold)].iloc[0]
# As its plot of lead times chooses them.
warned = rows[(rows["Sepsis_Value"] == 1) & (rows["Score"] > threshold)]
warned = event_score(warned, keys, "Score", "Time", aggregation_method="first")
figures = {
    "encounters": len(encounters),
    "events": int(truth.sum()),
    "auroc": roc_auc_score(truth, encounters["Score"]),
    "flag_rate": at["Flag Rate"],
    "sensitivity": at["Sensitivity"],
    "specificity": at["Specificity"],
    "ppv": at["PPV"],
    "npv": at["NPV"],
    "number_needed_to_evaluate": at["NNE"],
    "lead_hours": (warned["Sepsis_Time"] - warned["Time"]).median().total_seconds() / 3600,
}
# The nearest to our report: performance by score, by encounter and by group, and lead times.
for per_context in False, True:
    seismometer.plot_model_evaluation({}, "Sepsis", "Score", [threshold], per_context)
groups = loaded.available_cohort_groups["Age"]
seismometer.plot_cohort_evaluation("Age", groups, "Sepsis", "Score", [threshold])
seismometer.plot_cohort_lead_time("Age", groups, "Sepsis", "Score", threshold)
print(json.dumps(figures | {"seconds": time.perf_counter() - started}))
