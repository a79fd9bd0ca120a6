"""A model's card, with the fields of CHAI's Applied Model Card (draft 0.2) in their order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from wardlight.report.pack import sizes
from wardlight.report.pack.about import AboutModel
from wardlight.report.pack.facts import Facts, joined, names
from wardlight.report.view import Result, View
from wardlight.report.wording import NAMES, count, in_sentence, plain, quoted, series

_USEFULNESS = (
    *("auroc", "auprc", "flag_rate", "sensitivity", "specificity", "ppv", "net_benefit"),
    *("f1_samples", "precision_samples", "recall_samples", "exact_match"),
)
_RELIABILITY = ("oe_ratio", "calibration_intercept", "calibration_slope", "brier", "hamming_loss")
_FAIRNESS = ("auroc", "oe_ratio", "sensitivity", "f1_samples")
_SCALES = {
    "risk": "It gives a probability",
    "points": "It gives a score, on which higher is riskier,",
    "reversed points": "It gives a score, on which lower is riskier,",
}


@dataclass(frozen=True)
class Field:
    tag: str
    title: str
    told: str = ""  # by the run
    key: str = ""  # where a study supplies the rest
    supplied: str = ""
    figures: Sequence[tuple[str, Result]] | None = None


@dataclass(frozen=True)
class Section:
    path: str  # of its element
    title: str
    fields: Sequence[Field]


@dataclass(frozen=True)
class Card:
    study_facts: Facts
    model: str

    @cached_property
    def facts(self) -> Facts:
        """Every field reads these, so no other model's estimate can reach the card."""
        return self.study_facts.select_model(self.model)

    @cached_property
    def sections(self) -> list[Section]:
        facts, ask, own = self.facts, self._asked, self._asked_of_model
        study, info = facts.study, facts.study.models[self.model]
        output = f"{_SCALES[info.scale]} for the outcome {quoted(study.outcome.name)}."
        inputs = f"Its named inputs are {names(info.inputs)}." if info.inputs else ""
        seen = [name for name in facts.whole.attributes if name in info.inputs]
        sees = f"Of the audited attributes it reads {names(seen)}." if seen else ""
        learnt = self.model in study.trained and joined(facts.data, study.split)
        return [
            Section("BasicInfo", "Identity", [
                Field("ModelName", "Name", self.model),
                own("ModelDeveloper", "Developer", "developer"),
                own("DeveloperContact", "Contact", "contact"),
            ]),
            Section("ReleaseInfo", "Release", [
                own("ReleaseStage", "Stage", "stage"),
                own("ReleaseDate", "Date", "released"),
                own("ReleaseVersion", "Version", "version"),
                own("GlobalAvailability", "Availability", "availability"),
                own("RegulatoryApproval", "Regulatory approval", "approval"),
            ]),
            Section("ModelSummary", "Summary", [
                Field("Summary", "In brief", joined(output, facts.sample, self._unscored)),
            ]),
            Section("UsesAndDirections", "Uses and directions", [
                ask("IntendedUseAndWorkflow", "Intended use", "purpose"),
                ask("PrimaryIntendedUsers", "Users", "users"),
                ask("HowToUse", "How to use it", "action"),
                ask("TargetedPatientPopulation", "Patients", "population"),
                ask("CautionedOutOfScopeSettings", "Where not to use it", "not_for"),
            ]),
            Section("Warnings", "Warnings", [
                ask("KnownRisksAndLimitations", "Risks and limits", "limitations", self._warnings),
                ask("KnownBiasesOrEthicalConsiderations", "Biases", "inequalities",
                    joined(sees, self._fairness)),
                ask("ClinicalRiskLevel", "Clinical risk", "risk_level"),
            ]),
            Section("TrustIngredients/AISystemFacts", "The system", [
                Field("OutcomesAndOutputs", "Outcome and output", joined(output, facts.outcome)),
                Field("ModelType", "Kind of model", info.description or info.kind),
                ask("InputDataSource", "Source of inputs", "setting", facts.data),
                ask("OutputAndInputDataTypes", "Inputs", "predictors", inputs),
                own("DevelopmentDataCharacterization", "Development data", "training_data",
                    f"In this study it learnt from local rows. {learnt}" if learnt else ""),
                own("BiasMitigationApproaches", "Bias mitigation", "bias_mitigation"),
                ask("OngoingMaintenance", "Maintenance", "monitoring"),
                Field("Security", "Data in this study", facts.whereabouts),
            ]),
            Section("TrustIngredients/TransparencyInformation", "Transparency", [
                own("FundingSource", "Funding of the model", "funding"),
                ask("StakeholdersConsulted", "Who was consulted", "involvement"),
            ]),
            self._metrics(
                "UsefulnessUsabilityEfficacy", "Usefulness", "To find those with the outcome.",
                self._figures(_USEFULNESS),
                "These measure predictions, and not usability or any effect on care.",
                joined(facts.design, facts.thresholds_of([self.model]), facts.intervals),
            ),
            self._metrics(
                "FairnessEquity", "Fairness", "To serve each group as well as the reference group.",
                self._widest_gaps(), self._fairness, facts.groups,
            ),
            self._metrics(
                "SafetyReliability", "Reliability", "To give outputs that mean what they say.",
                self._figures(_RELIABILITY), self._reliability, joined(facts.sizing, facts.privacy),
            ),
            Section("Resources", "Resources", [
                Field("EvaluationReferences", "This evaluation",
                      f"The report {quoted(study.title)} of {facts.day}. {facts.software}"),
                own("PeerReviewedPublications", "Publications", "publications"),
                ask("PatientConsentOrDisclosure", "What patients are told", "disclosure"),
            ]),
        ]  # fmt: skip

    def _asked(self, tag: str, title: str, key: str, told: str = "") -> Field:
        return Field(tag, title, told, f"about.{key}", getattr(self.facts.about, key).strip())

    def _asked_of_model(self, tag: str, title: str, key: str, told: str = "") -> Field:
        about = self.facts.about.models.get(self.model, AboutModel())
        return Field(tag, title, told, f"about.models.NAME.{key}", getattr(about, key).strip())

    def _metrics(
        self,
        tag: str,
        title: str,
        goal: str,
        figures: list[tuple[str, Result]],
        reading: str,
        process: str,
    ) -> Section:
        facts = self.facts
        timing = "prospective" if facts.is_prospective else "retrospective"
        fields = [
            Field("MetricGoal", "Goal", goal),
            Field("Results", "Results", figures=figures),
            Field("Interpretation", "Reading", reading),
            Field("TestType", "Test", f"A {timing} analysis of the study's data."),
            Field(
                "TestingDataDescription", "Data", joined(facts.data, facts.sample, self._unscored)
            ),
            Field("ValidationProcessAndJustification", "Process", process),
        ]
        return Section(f"KeyMetrics/{tag}", title, fields)

    def _figures(self, metrics: Sequence[str]) -> list[tuple[str, Result]]:
        return [
            (self._label(view, row), row)
            for view in dict.fromkeys([self.facts.whole, *self.facts.judged])
            for metric in metrics
            for row in view.rows("performance", self.model, metric=metric)
            if not (row.note or "").startswith("not applicable")
        ]

    def _widest_gaps(self) -> list[tuple[str, Result]]:
        """For each attribute and metric, the widest of those with the gravest verdict."""
        found = []
        for view in self.facts.judged:
            for attribute in view.attributes:
                for metric in _FAIRNESS:
                    gaps = view.gaps(self.model, attribute, metric=metric)
                    if gaps := [gap for gap in gaps if gap.verdict]:
                        gap = max(gaps, key=_gravity)
                        groups = f"{attribute} {quoted(gap.group)} less {quoted(gap.reference)}"
                        found.append((f"{self._label(view, gap)}: {groups}", gap))
        return found

    def _label(self, view: View, row: Result) -> str:
        sign = "≤" if view.context.models[self.model].scale == "reversed points" else "≥"
        at = "" if row.threshold is None else f" at {sign} {plain(row.threshold)}"
        of = "" if view.label is None else f", for {quoted(view.label)}"
        is_mean = row.metric == "auroc" and view.label is None and len(self.facts.views) > 1
        return f"{'Mean ' * is_mean}{NAMES[row.metric]}{at}{of}"

    @property
    def _unscored(self) -> str:
        rows = sum(
            row.n or 0 for row in self.facts.whole.rows("flow", self.model, metric="excluded")
        )
        return f"This model gave no score for {count(rows)} of the rows." if rows else ""

    @property
    def _warnings(self) -> str:
        own = (finding.statement for finding in self.facts.findings if finding.is_warning)
        return joined(*own) or "The run raised no warning about it, which does not show it is safe."

    @property
    def _fairness(self) -> str:
        if not self.facts.whole.attributes:
            return self.facts.groups
        rows = list(group_verdicts(self.facts, self.model))
        beyond, unsure = (
            names(row.attribute for row in rows if row.verdict == verdict)
            for verdict in ("beyond", "inconclusive")
        )
        return joined(
            beyond and f"Some gaps lie beyond their margins, between groups of {beyond}.",
            unsure and f"Some gaps are inconclusive, which is not a pass, for {unsure}.",
        ) or ("Every gap is within its margin." if rows else "No gap could be judged.")

    @property
    def _reliability(self) -> str:
        views, rows = self.facts.views, list(calibration_verdicts(self.facts, self.model))
        verdicts = {
            words: series(in_sentence(row.metric) for row in rows if row.verdict == verdict)
            for verdict, words in (
                ("beyond", "Beyond the margin"),
                ("inconclusive", "Inconclusive"),
                ("within", "Within the margin"),
            )
        }
        need = [sizes.strictest(view, self.model) for view in self.facts.views]
        return joined(
            *(f"{words}: {metrics}." for words, metrics in verdicts.items() if metrics),
            len(views) > 1
            and rows
            and "A measure is listed under each verdict that a class or label has.",
            not self.facts.whole.is_risk(self.model) and "Calibration does not apply to points.",
            any(map(sizes.is_short, need)) and "The sample is too small for precise figures.",
            "Clinical safety was not tested.",
        )


def calibration_verdicts(facts: Facts, model: str) -> Iterator[Result]:
    return (row for view in facts.views for row in view.rows("performance", model) if row.verdict)


def group_verdicts(facts: Facts, model: str) -> Iterator[Result]:
    for view in facts.views:
        for attribute in view.attributes:
            yield from (gap for gap in view.gaps(model, attribute) if gap.verdict)


def _gravity(gap: Result) -> tuple[bool, bool, float]:
    """A figure that can be shown comes before one that cannot, unless that is beyond."""
    return gap.verdict == "beyond", gap.estimate is not None, abs(gap.estimate or 0)
