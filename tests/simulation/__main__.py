"""Prints the tables of docs/validation.md."""

from functools import partial

from joblib import Parallel, delayed

from tests.simulation import watching
from tests.simulation.alarms import false_alarms
from tests.simulation.coverage import coverage
from tests.simulation.folds import simulate_fold_coverage
from tests.simulation.sites import SITE_SIZES, simulate_site_coverage
from tests.simulation.worlds import WORLDS


def print_table(heading, simulate, jobs, worlds=WORLDS):
    columns = Parallel(n_jobs=jobs)(delayed(simulate)(world) for world in worlds.values())
    print(f"\n| {heading} | {' | '.join(worlds)} |\n|---|{'--:|' * len(worlds)}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{100 * column[name]:.1f}' for column in columns)} |")


# One world at a time, since fitting its huge population takes many gigabytes.
print_table("Coverage, %", partial(coverage, runs=2000), jobs=1)
print_table("Coverage within folds, %", partial(simulate_fold_coverage, runs=1000), jobs=1)
print_table("Coverage over sites, %", partial(simulate_site_coverage, runs=300), -1, SITE_SIZES)
print_table("False alarms, %", partial(false_alarms, runs=1000), jobs=-1)
for heading, alarms, runs in (
    ("False alarms in a year, %", watching.of_performance, 200),
    ("False alarms in a year, %", watching.of_drift, 75),
    ("Changes found, %", watching.of_changes, 40),
):
    print_table(heading, partial(watching.how_often, alarms, runs=runs), -1, watching.WORLDS)
