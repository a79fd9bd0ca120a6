"""The EHR DREAM Challenge on the synthetic hospital, with three entries, from init to the report.

python examples/challenge.py FOLDER [PATIENTS]
"""

import sys
from pathlib import Path

import wardlight
from wardlight.sandbox import shipped

TEAMS = {"Team Starter": "starter", "Team Codes": "codes", "Team Roll-up": "winner"}
COLUMNS = ("rank", "team", "auroc", "lower", "upper", "auprc", "bayes_factor", "delong_p")


def main(folder: Path, patients: int = 30_000, **rules: int) -> wardlight.Evaluation:
    wardlight.synthesize(folder / "hospital", patients=patients, parquet=True, notes=False)
    study = {
        "title": "Death within 180 days of the last admission",
        "data": {"format": "omop", "path": folder / "hospital"},
        "task": {"name": "mortality-180d", "visits": "inpatient", "index": "last-visit"},
    }
    challenge = wardlight.Challenge.create(folder / "challenge", study, rules)
    for team, entry in TEAMS.items():
        challenge.submit(shipped(entry), team)
    challenge.work()
    print("Leaderboard phase", challenge.leaderboard().select(COLUMNS), sep="\n")

    challenge.move_to("closed")  # each team's best entry now meets the sealed test set
    challenge.work()
    print("Sealed test set", challenge.leaderboard().select(COLUMNS), sep="\n")
    return challenge.report(folder / "report")


if __name__ == "__main__":
    print(main(Path(sys.argv[1]), *map(int, sys.argv[2:])))
    print("Report:", Path(sys.argv[1], "report", "report.html"))
