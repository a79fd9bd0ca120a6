"""What a run did, in sentences that the pack's pages share. One that does not apply is empty."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wardlight.analyses.groups import MISSING
from wardlight.report.context import Context
from wardlight.report.findings import Finding, findings
from wardlight.report.findings.adequacy import sample_size
from wardlight.report.pack.about import About
from wardlight.report.view import Result, View
from wardlight.report.wording import count, describe_folds, plain, quoted, requoted, series
from wardlight.tables.typed import FRAME_NAME

_MOST_NAMED = 40
_EXPERIMENTS = {
    "learning_curve": "fewer training rows",
    "note_length": "shortened notes",
    "seeds": "other seeds",
    "sites": "training at single sites",
    "periods": "a random against a later test set",
    "privacy": "coarser demographics",
}


def joined(*sentences: object) -> str:
    return " ".join(str(sentence) for sentence in sentences if sentence)


def names(items: Iterable[object]) -> str:
    return series(map(quoted, items), _MOST_NAMED)


@dataclass(frozen=True, eq=False)
class Facts:
    """Drawn from the public results and the manifest alone."""

    views: Sequence[View]  # the whole, and then each class or label
    findings: Sequence[Finding]
    manifest: Mapping[str, Any]

    def select_model(self, model: str) -> Facts:
        """Return the facts and findings of `model` alone, as if the study had no other."""
        views = [view.select_model(model) for view in self.views]
        return Facts(views, findings(views), self.manifest)

    @property
    def whole(self) -> View:
        return self.views[0]

    @property
    def study(self) -> Context:
        return self.whole.context

    @property
    def judged(self) -> Sequence[View]:
        """The views that hold a model's chief figures."""
        return self.views[1:] if self.study.outcome.kind == "multiclass" else self.views[:1]

    @cached_property
    def about(self) -> About:
        return About.model_validate(self._setting("about") or {})

    @property
    def is_challenge(self) -> bool:
        return "challenge" in self.whole.analyses

    @property
    def is_prospective(self) -> bool:
        return "monitoring" in self.whole.analyses

    @property
    def develops(self) -> bool:
        return bool(self.study.trained) or self.is_challenge

    @property
    def has_risks(self) -> bool:
        return any(map(self.whole.is_risk, self.whole.models))

    @property
    def has_labels(self) -> bool:
        return self.study.outcome.kind == "multilabel"

    @property
    def day(self) -> str:
        return str(self.manifest["created"])[:10]

    @property
    def aim(self) -> str:
        number, outcome = len(self.study.models), quoted(self.study.outcome.name)
        aims = []
        if number:
            verb = "monitored" if self.is_prospective else "evaluated"
            what = "one prediction model" if number == 1 else f"{number} prediction models"
            what += " in a challenge" * self.is_challenge
            if trained := len(self.study.trained):
                if trained == number:
                    verb = f"developed and {verb}"
                else:
                    what += f" ({trained} developed here)"
            aims.append(f"{verb} {what}")
        if self.study.treatment:
            column = f" in the column {quoted(by)}" if (by := self.study.treated_by) else ""
            levels = names(self.whole.contrasts) or "others"
            aims.append(
                f"compared treatments{column}: {levels} against {quoted(self.study.control)}"
            )
        return f"We {series(aims) or 'monitored predictions'}, for the outcome {outcome}."

    @property
    def data(self) -> str:
        given = (each["name"] for each in self.manifest["inputs"])
        sources = series(
            ("a data frame" if name == FRAME_NAME else quoted(name) for name in given), _MOST_NAMED
        )
        invented = "They are synthetic, and describe no real patient." * self.study.synthetic
        return joined(f"The data came from {sources}.", invented)

    @property
    def outcome(self) -> str:
        outcome, labels = self.study.outcome, [view.label for view in self.views[1:]]
        what = ""
        if outcome.kind == "multiclass":
            what = f"Its classes were {names(labels)}, each judged against the rest."
        elif outcome.kind == "multilabel":
            what = f"A row could have any of {len(labels)} labels: {names(labels)}."
        elif outcome.event:
            what = f"The event was the value {' or '.join(map(quoted, outcome.event))}."
        elif isinstance(codes := self._setting("task", "outcome"), list) and codes:  # of a record
            what = f"The event was a record of {' or '.join(codes)}."
        horizon = self._setting("task", "horizon")
        if horizon and self._setting("task", "horizon_verified") is False:
            return joined(
                what,
                f"The horizon was declared as {horizon} from each prediction, and is unverified: "
                "the data gave no event times, so the outcome was taken as recorded.",
            )
        return joined(what, horizon and f"The horizon was {horizon} from each prediction.")

    @property
    def preparation(self) -> str:
        return joined(*map(requoted, self.study.notes))

    @property
    def flow(self) -> str:
        whole = self.whole
        excluded = whole.rows("flow", metric="excluded")
        read, kept = (whole.one("flow", metric=metric) for metric in ("read", "development"))
        of = f"Of {count(read.n)} rows read" if read.n is not None else "Of the rows read"
        left_out = f"some were excluded ({_why(excluded)})" if excluded else "none was excluded"
        return joined(
            f"{of}, {left_out}.",
            kept.n and f"Training and validation took {count(kept.n)} rows.",
            self.sample,
            self.scored,
        )

    @property
    def sample(self) -> str:
        rows, patients, events = (
            self.whole.one("flow", metric=metric) for metric in ("judged", "patients", "events")
        )
        if rows.n is None:
            return "The number of rows judged is withheld."
        text = f"{count(rows.n)} rows"
        if self.study.patient and patients.n is not None:
            text += f" from {count(patients.n)} patients"
        if events.metric:
            text += (
                f", with {'a withheld number of' if events.n is None else count(events.n)} events"
            )
        return f"The evaluation used {text}."

    @property
    def scored(self) -> str:
        """The models whose figures rest on fewer rows than the sample has."""
        judged = self.whole.one("flow", metric="judged").n or 0
        fewer = [
            f"{quoted(model)} on {count(area.n)} rows"
            + f" with {count(area.events)} events" * (area.events is not None)
            for model in self.whole.models
            if (area := self.whole.overall(model, "auroc")).n is not None and area.n < judged
        ]
        return f"For want of scores, we judged {series(fewer)}." if fewer else ""

    @property
    def design(self) -> str:
        return self.study.split if self.study.models else ""

    @property
    def centres(self) -> str:
        if self._setting("split", "kind") == "site":
            return "Each held-out site was judged as a group of its own."
        is_crossed = "sites" in self.whole.analyses
        return "Models trained at each site were judged at every site." if is_crossed else ""

    @property
    def treatment(self) -> str:
        rows = self.whole.rows("treatment_diagnostics", metric="excluded")
        return joined(self.study.treatment, rows and f"That analysis left out rows ({_why(rows)}).")

    @property
    def unit(self) -> str:
        weight = self.study.weight
        return joined(
            "Each row was an observation, and errors allowed for a patient's several rows."
            if self.study.patient
            else "Each row was taken for a different patient.",
            weight and f"Estimates were weighted by {quoted(weight)}; counts were not.",
        )

    @property
    def models(self) -> str:
        """Those with the same description are told together."""
        alike: dict[str, list[str]] = {}
        for name, info in self.study.models.items():
            alike.setdefault(info.description or f"A model of the kind {info.kind}.", []).append(
                name
            )
        return joined(*(f"{names(models)}: {requoted(text)}" for text, models in alike.items()))

    @property
    def inputs(self) -> str:
        known = [name for info in self.study.models.values() for name in info.inputs]
        return f"The models' named inputs were {names(known)}." if known else ""

    @property
    def missing(self) -> str:
        return joined(
            self.study.models
            and "No score was imputed: a row without one was left out of that model's figures.",
            self.study.tabular
            and "Any filling of missing inputs was learnt on training rows alone.",
            any(MISSING in self.whole.groups(name) for name in self.whole.attributes)
            and "A missing attribute formed a group of its own.",
        )

    @property
    def updating(self) -> str:
        models = self._setting("models") or {}
        updated = [name for name, own in models.items() if own.get("recalibrate")]
        if updated:
            return f"{names(updated)}: recalibrated without the test rows."
        return "" if self.is_prospective else "The study asked for no model to be recalibrated."

    @property
    def measures(self) -> str:
        if not self.study.models:
            return ""
        if self.has_labels:
            return (
                "Sets of labels were measured by exact match, Hamming loss, and precision, recall "
                "and F1 averaged over rows, over labels and over both; each label also by AUROC."
            )
        others = (
            "" if all(map(self.whole.is_risk, self.whole.models)) else " of scores that are risks"
        )
        return joined(
            "Discrimination was measured by AUROC and average precision, and decisions by "
            "sensitivity, specificity and predictive values.",
            self.has_risks
            and f"Calibration{others} was measured by the ratio of observed to expected events, "
            "the intercept, the slope and a spline curve, and clinical utility by net benefit.",
        )

    @property
    def thresholds(self) -> str:
        return self.thresholds_of(self.whole.models)

    def thresholds_of(self, models: Sequence[str]) -> str:
        rules: dict[str | None, list[str]] = {}
        for view in self.views:
            for row in (row for model in models for row in view.rows("threshold", model)):
                rules.setdefault(row.method, []).append(plain(row.threshold))
        given = rules.pop("given", None)
        return joined(
            given and f"Scores were cut at {series(given, 20)}.",
            rules
            and f"Where the study gave no threshold, we took {', or '.join(map(str, rules))}.",
        )

    @property
    def intervals(self) -> str:
        if not self.study.models:
            return "Intervals are 95%, and came from each patient's influence." * bool(
                self.study.treatment
            )
        resampled = [
            *("AUROC", "average precision"),
            *["measures of label sets"] * self.has_labels,
            *["paired differences other than AUROC's"] * (len(self.study.models) > 1),
        ]
        return (
            f"Intervals are 95% and treat the models as fixed. Errors of {series(resampled)} came "
            f"from {count(self.study.settings.resamples)} Poisson resamples of patients. Rates "
            f"have Wilson intervals{', and calibration measures sandwich errors' * self.has_risks}."
            f" {describe_folds(self.whole)}"
        ).strip()

    @property
    def comparisons(self) -> str:
        if len(self.study.models) < 2:
            return ""
        metric, name = ("f1_samples", "F1") if self.has_labels else ("auroc", "AUROC")
        pairs = (
            row
            for view in self.judged
            for model in view.models
            for row in view.rows("comparison", model, metric=metric)
        )
        methods = series(row.method for row in pairs if row.method)
        return (
            "Models were compared in pairs on the rows that both scored, with Holm's correction"
            + (f" (for {name}: {methods})." if methods else ".")
        )

    @property
    def groups(self) -> str:
        if not self.whole.attributes:
            return "No subgroup was audited."
        severity, margins = self.study.settings.severity, self.study.settings.margins
        sizes = [f"{plain(margins.rate)} for rates"]
        sizes += [f"{plain(margins.auroc)} for AUROC"] * bool(self.study.models)
        if self.has_risks:
            sizes.append(f"{plain(margins.oe_ratio)} for observed over expected events")
            sizes.append(f"{plain(margins.calibration_slope)} for the calibration slope")
        return joined(
            f"Results were compared between groups of {names(self.whole.attributes)}, with "
            f"margins that included {series(sizes)}.",
            "A gap was called within its margin if its whole interval lay inside, beyond it if the "
            "interval lay outside even after Holm's correction, and otherwise inconclusive.",
            severity and f"Gaps were also standardised for {quoted(severity)}.",
        )

    @property
    def attributes(self) -> str:
        if not (audited := self.whole.attributes):
            return self.groups
        models = self.study.models.values()
        unknown = [quoted(name) for name, info in self.study.models.items() if not info.inputs]
        read = [name for name in audited if any(name in info.inputs for info in models)]
        return joined(
            f"Audited by {names(audited)}.",
            read and f"Of these, a model reads {names(read)}.",
            unknown and f"The inputs of {series(unknown, 3)} are not known.",
        )

    @property
    def sizing(self) -> str:
        if not any(view.ranked for view in self.views):
            return ""
        training = " and for development" * bool(self.study.tabular)
        return (
            f"The sample size was checked afterwards, by Riley's criteria for validation{training}."
        )

    @cached_property
    def size(self) -> Finding | None:
        return next(sample_size(self.views), None)

    @property
    def experiments(self) -> str:
        tried = [words for name, words in _EXPERIMENTS.items() if name in self.whole.analyses]
        return joined(
            tried and f"Further experiments tried {series(tried)}.",
            self.study.privacy,
            "clinicians" in self.whole.analyses and "Models were set against clinicians' calls.",
            "alerts" in self.judged[0].analyses
            and "The burden of alerts was counted by encounter.",
            "drift" in self.whole.analyses and "Drift was tested period by period.",
            self.study.settings.as_published
            and "Published procedures were also run, and are labelled so.",
        )

    @property
    def privacy(self) -> str:
        if (least := self.study.settings.min_cell) <= 1:
            return "Small counts were not withheld."
        return f"Figures that would reveal a count from 1 to {least - 1} were withheld."

    @property
    def whereabouts(self) -> str:
        if sent_to := self.manifest["data_sent_to"]:
            return f"Patients' data were sent to {series(sent_to, _MOST_NAMED)}."
        return "Wardlight sent patients' data to no other machine."

    @property
    def software(self) -> str:
        versions = self.manifest["versions"]
        return (
            f"Analyses used Wardlight {versions['wardlight']} on Python {versions['python']}, "
            f"with the seed {self.study.seed}."
        )

    @property
    def methods(self) -> list[str]:
        """Paragraphs for a paper."""
        about = self.about
        paragraphs = (
            (
                *(self.aim, self.outcome, about.outcome, self.data, about.setting, about.dates),
                *(about.population, self.preparation, self.flow, about.ethics),
            ),
            (self.design, self.models, self.missing, self.treatment, self.experiments),
            (
                *(self.measures, self.thresholds, self.intervals, self.unit, self.comparisons),
                *(self.groups, self.sizing, self.privacy, self.software),
            ),
        )
        return [text for each in paragraphs if (text := joined(*map(sentence, each)))]

    def _setting(self, *keys: str) -> Any:
        found = self.manifest["settings"]
        for key in keys:
            found = found and found.get(key)
        return found


def _why(exclusions: Sequence[Result]) -> str:
    return "; ".join(f"{requoted(str(row.stratum))}: {count(row.n)}" for row in exclusions)


def sentence(text: str) -> str:
    """A person's words, closed so that others can follow them."""
    text = text.strip()
    return f"{text}." if text and text[-1] not in ".!?" else text
