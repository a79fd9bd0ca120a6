"""Every code in an extract, with its name and ancestors, and patterns that choose among them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from wardlight.ehr.engines import Engine
from wardlight.ehr.measures import MEASURES, NOT_RECORDED
from wardlight.ehr.patterns import SEARCH, is_found, is_under
from wardlight.ehr.settings import Reading

KINDS = ("inpatient", "emergency", "icu", "outpatient", "other")
DERIVED = (
    *(f"VISIT//{kind}" for kind in KINDS),
    *("VISIT//inpatient//urgent", "VISIT//inpatient//planned"),
    *("STAY//died", "STAY//survived", "DEATH"),
)

# By mapping version. The second adds national editions, and the marks of dual coding.
_ICD = {
    1: r"^(?:DIAGNOSIS//)?ICD(?://|-)?(9|10)(?:-?CM)?(?://|/|:)([A-Za-z0-9.]*)$",
    2: r"^(?:DIAGNOSIS//)?(?:ICD|CIM)(?://|-)?(9|10)(?:-?[A-Z]{2})?(?://|/|:)([A-Za-z0-9.]*)[-+*!†]*$",
}
_ICD_GROUP = r"^(ICD9//E\d{3}|ICD\d+//...)"
_MEASURE = "MEASURE//"
_NEVER_HISTORY = ("STAY", "DEATH", "SCORE", "EXTRA")


@dataclass(frozen=True, eq=False)
class Codes:
    table: pl.DataFrame  # id, code, name, billed, and icd in the form ICD10//I509
    parents: pl.DataFrame  # id, parent (a code), levels
    measures: Mapping[str, Sequence[str]]
    other_unit_codes: frozenset[str] = frozenset()  # not in their test's reference unit

    @classmethod
    def of(
        cls,
        engine: Engine,
        used: pl.Series,
        billed: pl.Series,
        reading: Reading,
    ) -> Self:
        used = pl.concat([used, pl.Series(DERIVED)]).unique()
        version = reading.mapping_version
        # A code with an answer or a unit has its concept's ancestors.
        concept = pl.col("code").str.extract(r"^(OMOP//\d+)") if version > 1 else pl.col("code")
        engine.put("used", used.to_frame("code").with_columns(concept=concept))
        parents = engine.frame(
            "SELECT u.code, parent, CAST(levels AS BIGINT) AS levels "
            "FROM source_parents p JOIN used u ON u.concept = p.code"
        )
        group = _icd(pl.col("code"), reading).str.extract(_ICD_GROUP)
        groups = used.to_frame("code").select(
            "code",
            parent=group.str.replace("ICD", "DIAGNOSIS//ICD//"),
            levels=pl.lit(1, pl.Int64),
        )
        parents = pl.concat([parents, groups.filter(pl.col("parent") != pl.col("code"))])
        table = pl.concat([used, parents["parent"]]).unique().to_frame("code")
        table = table.sort(is_under(table["code"], _NEVER_HISTORY), "code").select(
            id=pl.int_range(pl.len(), dtype=pl.Int32),
            code="code",
            icd=_icd(pl.col("code"), reading),
            billed=pl.col("code").is_in(billed.implode()),
        )
        measures = {
            name: ()
            if NOT_RECORDED in own
            else (*measure.get_codes(version), _MEASURE + name, *own)
            for name, measure in MEASURES.items()
            for own in [reading.measures.get(name, ())]
        }
        parents = parents.join(table, "code").select("id", "parent", "levels").unique()
        return cls(_named(engine, table), parents, measures)

    @property
    def learnable(self) -> pl.DataFrame:
        """The first part of the table: all but outcomes, other models' scores and extra tables."""
        return self.table.filter(~is_under(self.table["code"], _NEVER_HISTORY))

    def matching(self, patterns: Iterable[str]) -> pl.Series:
        """The ids of these codes and of all that descend from them."""
        plain: list[str] = []
        diagnoses, ids, found = [], self.table["id"], []
        for pattern in patterns:
            if pattern.startswith(SEARCH):
                found.append(ids.filter(is_found(self._described, pattern)))
            elif pattern == "BILLED":
                found.append(ids.filter(self.table["billed"]))
            elif icd := _match_icd(pattern):
                diagnoses.append(f"ICD{icd[1]}//{icd[2].replace('.', '').upper()}*")
            else:
                plain += self.measures.get(pattern.removeprefix(_MEASURE), [pattern])
        plain += [f"OMOP//{pattern}" for pattern in plain if pattern.isdigit()]
        if diagnoses:
            found.append(ids.filter(is_under(self.table["icd"], diagnoses)))
        if plain:
            found.append(ids.filter(is_under(self.table["code"], plain)))
            found.append(self.parents["id"].filter(self.parents["parent"].is_in(plain)))
        return pl.concat([ids.clear(), *found]).unique().sort()

    def match_values(self, patterns: Sequence[str]) -> pl.Series:
        """Like `matching`, but without a code in another unit, unless a pattern is that code."""
        ids = self.matching(patterns)
        return ids.filter(~self.table["code"][ids].is_in(self.other_unit_codes - set(patterns)))

    def unused(self, patterns: Sequence[str]) -> list[str]:
        """Those that take no code. A concept set of thousands is not searched one by one."""
        concepts = pl.concat([self.table["code"], self.parents["parent"]])
        present = set(concepts.str.extract(r"^(?:OMOP//)?(\d+)(?://|$)").drop_nulls())
        own = self._among(self.matching(patterns))
        return [
            each
            for each in patterns
            if (each not in present if each.isdecimal() else own.matching([each]).is_empty())
        ]

    def _among(self, ids: pl.Series) -> Self:
        is_kept = pl.col("id").is_in(ids.implode())
        return replace(self, table=self.table.filter(is_kept), parents=self.parents.filter(is_kept))

    @property
    def _described(self) -> pl.Series:
        joined = pl.concat_str("code", "name", separator=" ", ignore_nulls=True)
        return self.table.select(joined).to_series()

    def limits(self) -> pl.DataFrame:
        """Each code's id, with the range of its values if it is a vital sign."""
        ranges = [
            (code, name == "temperature", *measure.valid, *measure.credible)
            for name, measure in MEASURES.items()
            if measure.valid and measure.credible
            for code in self.match_values([name])
        ]
        schema = {"id": pl.Int32, "is_temperature": pl.Boolean}
        schema |= dict.fromkeys(("low", "high", "lowest", "highest"), pl.Float64)
        known = pl.DataFrame(ranges, schema, orient="row").unique("id", keep="first")
        return self.table.select("id", "code").join(known, "id", "left")


def is_icd_pattern(pattern: str) -> bool:
    return _match_icd(pattern) is not None


def _match_icd(pattern: str) -> re.Match[str] | None:
    return re.fullmatch(_ICD[2], pattern, re.IGNORECASE)


def _icd(code: pl.Expr, reading: Reading) -> pl.Expr:
    prefixes = {} if reading.format == "omop" else reading.icd_vocabularies
    for prefix, icd_version in prefixes.items():
        if icd_version != "none":
            code = code.str.replace(f"^{pl.escape_regex(prefix)}[/:_ -]*", f"ICD{icd_version}//")
    pattern = f"(?i){_ICD[reading.mapping_version]}"
    version, rest = (code.str.extract(pattern, group) for group in (1, 2))
    return "ICD" + version + "//" + rest.str.replace_all(".", "", literal=True).str.to_uppercase()


def _named(engine: Engine, table: pl.DataFrame) -> pl.DataFrame:
    """A code that ends in a coded answer or in a unit takes the names of both parts."""
    without_unit = pl.col("code").str.extract(r"^(.+)//in [^ ]+$")
    unit = pl.col("code").str.extract(r"//(in [^ ]+)$")
    question = pl.col("code").str.extract(r"^(OMOP//\d+)//\d+$")
    answer = "OMOP//" + pl.col("code").str.extract(r"^OMOP//\d+//(\d+)$")
    wanted = table.select(
        pl.concat([pl.col("code"), question, answer, without_unit]).drop_nulls().unique()
    )
    engine.put("used", wanted)
    names = engine.frame(
        "SELECT n.code, min(name) AS name FROM source_names n JOIN used u ON u.code = n.code "
        "GROUP BY n.code"
    )

    def name(code: pl.Expr) -> pl.Expr:
        return code.replace_strict(
            names["code"], names["name"], default=None, return_dtype=pl.String
        )

    return table.with_columns(
        name=pl.coalesce(
            name(pl.col("code")),
            name(question) + ": " + name(answer),
            name(without_unit) + ", " + unit,
        )
    )
