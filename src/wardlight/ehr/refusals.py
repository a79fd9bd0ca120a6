"""Why these records cannot support this task."""

import re
from collections.abc import Sequence

from wardlight.base.errors import InputError, NoRowsError, suggestion
from wardlight.cohort import Exclusion
from wardlight.ehr.clock import DAY, span
from wardlight.ehr.coverage import validate_visit_concepts
from wardlight.ehr.measures import NOT_RECORDED
from wardlight.ehr.records import Records
from wardlight.ehr.task import Definition

_NEEDS = {
    "DEATH": "they hold no deaths with a usable date",
    "STAY": "they do not say how any stay ended",
    "CLAIM": "they have no table `claims` with a visit's identifier, `denied` and `decided`",
    "VISIT": "they have no such visits",
}
_VISIT_REMEDIES = {
    "omop": ". If they have other concept ids, give those in data.visit_concepts",
    "events": ". If they have other codes, give those in data.codes",
}
_MIMICS_DEATHS = 365 * DAY
_WELL_FORMED = re.compile(r"\d+$|ICD(9|10)//|~")
_NO_DEATHS = (
    "they hold no deaths: no table `death`, and no discharge disposition that is known to mean "
    "death. Export that table, or list such concept ids or source values in data.fatal_dispositions"
)


def check_support(records: Records, task: Definition, labelled: bool) -> None:
    looks_past_the_stay = bool(task.outcome) and not task.is_about_the_stay
    if not records.format.follows_up and (
        task.index != "every"
        or task.labels is not None
        or (looks_past_the_stay and not task.trigger)
    ):
        raise _refusal(records, task, "it has no dates, and nothing after the hospital stay")
    validate_visit_concepts(records, task)
    if not labelled:
        return
    kinds = records.engine.frame("SELECT DISTINCT kind FROM gathered_visits")["kind"]
    if task.labels is None and not task.trigger and not set(kinds) & set(task.visits or kinds):
        reason = f"they have no {' or '.join(task.visits)} visits".replace("  ", " ")
        raise _refusal(records, task, reason + _VISIT_REMEDIES.get(records.format.script, ""))
    is_long = bool(task.horizon) and span(str(task.horizon)) > _MIMICS_DEATHS
    if (
        records.extract.format == "mimic"
        and looks_past_the_stay
        and is_long
        and "DEATH" in task.outcome
    ):
        raise _refusal(records, task, "they hold deaths for only 365 days after a last discharge")
    if (
        records.extract.format == "omop"
        and "STAY//died" in task.outcome
        and "death" not in records.tables.present
        and not records.engine.frame("SELECT count(*) FROM fatal_discharges").item()
    ):
        raise _refusal(records, task, _NO_DEATHS)


def unmatched_codes(records: Records, task: Definition) -> list[str]:
    """The task's codes that no record has. One of many may be unused, but some are mistakes."""
    lists = {
        f"task.{key}": getattr(task, key) for key in ("outcome", "trigger", "having", "without")
    }
    lists |= {f"task.lookups.{name}": each.codes for name, each in task.lookups.items()}
    lists |= {
        f"data.measures.{name}": codes
        for name, codes in records.extract.measures.items()
        if NOT_RECORDED not in codes
    }
    lists["task.history.codes"] = task.history.codes if task.history else ()
    known = records.codes.table["code"]
    families = {*known.str.split("//").list.first(), "CLAIM"}
    found = []
    for key, patterns in lists.items():
        unused = records.codes.unused(patterns) if patterns else []
        odd = [
            each
            for each in unused
            if not _WELL_FORMED.match(each) and each.split("//")[0] not in families
        ]
        if key == "task.outcome" and unused == ["CLAIM//denied"] and len(patterns) == 1:
            raise no_outcome(records, task)
        if odd or (unused and len(unused) == len(patterns)):
            first = (odd or unused)[0]
            raise InputError(
                f"{key}: the records have no code {first!r}. {suggestion(first, known)}"
            )
        found += unused
    return found


def no_outcome(records: Records, task: Definition) -> InputError:
    kind = task.outcome[0].split("//")[0] if task.outcome else ""
    remedy = _VISIT_REMEDIES.get(records.format.script, "") if kind == "VISIT" else ""
    return _refusal(records, task, _NEEDS.get(kind, "its outcome is never recorded") + remedy)


def no_rows(exclusions: Sequence[Exclusion]) -> InputError:
    reasons = "; ".join(f"{step.reason} ({step.rows:,})" for step in exclusions)
    return NoRowsError(
        f"The task leaves no rows. {reasons or 'Nothing in the records starts one'}."
    )


def _refusal(records: Records, task: Definition, reason: str) -> InputError:
    what = f"the task {task.name}" if task.name else "this task"
    return InputError(f"These {records.extract.format} records cannot support {what}: {reason}.")
