"""A health record in one shape, whatever its format, ready to be read a part at a time."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path

import polars as pl

from wardlight.base.errors import InputError
from wardlight.ehr import clock, intake, markers, visits
from wardlight.ehr.calendars import is_exact, is_shifted
from wardlight.ehr.codes import Codes
from wardlight.ehr.concepts import SOURCE_VALUE, register_concepts, register_fatal_dispositions
from wardlight.ehr.conversions import OTHER_UNIT, UnitConversions
from wardlight.ehr.engines import Engine
from wardlight.ehr.extras import events_of, read_extras
from wardlight.ehr.formats import FORMATS, SUBJECT_SPLITS
from wardlight.ehr.patients import read_patients
from wardlight.ehr.quality import Tally
from wardlight.ehr.queries import sql
from wardlight.ehr.settings import Extract
from wardlight.ehr.stays import TRANSFER, merge_icu_transfers
from wardlight.ehr.units import UNIT_CONCEPTS

ROWS_A_PART = 12_000_000  # of the source's tables; a part is worked on in memory

_MOST_FUTURE = 0.01  # a greater share of future dates is no slip
_LATE_SHARE = 0.001  # of events, which may be stragglers past the real end of the data
_BY_PART = (
    "SELECT coalesce(p.part, 0) AS part, p.pid, s.* FROM {} s "
    "LEFT JOIN timelines p ON p.timeline = s.timeline"
)


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the patients, whose facts are in the engine's table `facts`."""

    number: int
    patients: pl.DataFrame
    visits: pl.DataFrame


class Records:
    def __init__(
        self,
        engine: Engine,
        extract: Extract,
        work: Path,
        *,
        notes: bool,
        like: Collection[str] | None,
        wide: bool,
    ) -> None:
        self.engine, self.extract, self.format = engine, extract, FORMATS[extract.format]
        self.shifted, self.exact = is_shifted(extract), is_exact(extract)
        tomorrow = clock.midnight(date.today() + timedelta(days=2))  # in any time zone
        self.now = clock.midnight(date(2500, 1, 1)) if self.shifted else tomorrow
        self.tally = Tally()
        self.tables = intake.show(engine, extract, work, notes=notes, like=like, wide=wide)
        self.parts = max(1, math.ceil(self.tables.rows / ROWS_A_PART))
        # A split is no input, so an extract to be scored does not need it.
        columns = [c for c in self.tables.columns if not c.startswith(f"{SUBJECT_SPLITS.name}.")]
        self.tables = replace(self.tables, columns=tuple(columns))
        self.is_scoring = like is not None
        self._map()
        has_masked_ages = self.shifted and extract.mapping_version > 1
        self.patients = read_patients(engine, self.parts, self.now, has_masked_ages=has_masked_ages)
        rejected_count = int(self.patients["rejected_death_count"].sum())
        self.tally.count([("patients", "death_date", rejected_count)])
        self.extras = read_extras(extract, self.patients, self.tally)
        self._gather(notes)
        census = self._census()
        self._has_loose_bills = bool(census["loose"].any())
        codes = self._index_codes(census)
        self.conversions = UnitConversions.from_census(census, codes, extract)
        self.census = self.conversions.apply(census)  # the rows of each code and unit
        if (self.census["target"] != self.census["source_code"]).any():
            codes = self._index_codes(self.census)
        other_unit_codes = self.census.filter(unit_mark=OTHER_UNIT)["code"]
        self.codes = replace(codes, other_unit_codes=frozenset(other_unit_codes))
        if len(self.conversions.table):
            engine.put("conversions", self.conversions.table)
        engine.put("limits", self.codes.limits())

    @cached_property
    def end(self) -> int | None:
        """The last moment that the records cover. Shifted dates have none."""
        if self.shifted:
            return None
        if self.extract.ends:
            return clock.midnight(self.extract.ends) + clock.LAST_SECOND
        days = self.engine.frame(
            f"SELECT day, count(*) AS n FROM (SELECT moment // {clock.DAY} AS day FROM gathered "
            f"WHERE fault IS NULL UNION ALL SELECT began // {clock.DAY} FROM gathered_visits "
            f"WHERE began <= {self.now}) dated GROUP BY day"
        ).sort("day", descending=True)
        is_past_stragglers = pl.col("n").cum_sum() > _LATE_SHARE * pl.col("n").sum()
        last = days.filter(is_past_stragglers)["day"].head(1) * clock.DAY
        observed = self.periods.select(pl.col("ended").max()).to_series()
        return min([self.now, *last, *observed.drop_nulls()]) + clock.LAST_SECOND

    @property
    def timing(self) -> dict[str, object]:
        """What the SQL needs to say when a fact became known."""
        delay = clock.span(self.extract.coding_delay)
        return {"exact": self.exact, "has_loose_bills": self._has_loose_bills, "delay": delay}

    def last_facts(self) -> pl.DataFrame:
        """For each `pid` of the part that is loaded, the moment up to which its records run."""
        last = self.engine.frame(
            f"SELECT pid, max(moment) AS last FROM facts WHERE moment <= {self.now} GROUP BY pid"
        )
        if self.end is None:
            return last
        return last.with_columns(last=self.end if self.extract.ends else self._last_moment)

    @cached_property
    def _last_moment(self) -> int:
        began = f"SELECT began FROM gathered_visits WHERE began <= {self.now}"
        every = f"SELECT moment FROM gathered WHERE fault IS NULL UNION ALL {began}"
        return int(self.engine.frame(f"SELECT max(moment) FROM ({every}) dated").item())

    @cached_property
    def periods(self) -> pl.DataFrame:
        """When each patient was under observation."""
        if "observation_period" not in self.tables.present:
            schema = {
                "pid": pl.Int32,
                "began": pl.Int64,
                "ended": pl.Int64,
                "enrolment": pl.Boolean,
            }
            return pl.DataFrame(schema=schema)
        periods = self.engine.frame(_BY_PART.format("source_periods")).drop_nulls("pid")
        return periods.select("pid", "began", pl.col("ended").fill_null(self.now), "enrolment")

    def load(self, number: int) -> Part:
        raw = self.engine.frame(f"SELECT * FROM gathered_visits WHERE part = {number}")
        patients = self.patients.filter(part=number)
        tidy = visits.tidy(
            raw.drop("part", "timeline").drop_nulls("pid"), patients, exact=self.exact, now=self.now
        )
        if self.extract.format == "omop" and self.extract.mapping_version > 1:
            tidy = merge_icu_transfers(tidy)  # visit_detail has a row for each bed or unit
        part = Part(number, visits.deaths(patients, tidy), tidy)
        self._make_events(part, None)
        faults = [("orphan", raw["pid"].null_count()), *tidy["fault"].value_counts().rows()]
        faults.append((TRANSFER, len(tidy.filter(kind=TRANSFER))))
        self.tally.count(("visits", fault, rows) for fault, rows in faults)
        marks = self.engine.frame(
            "SELECT origin, mark, site, count(*) AS n FROM facts GROUP BY origin, mark, site"
        )
        self.tally.count(marks.drop("site").rows())
        self.tally.sites.update(tidy["site"].drop_nulls().unique())
        for origin, site in marks.select("origin", "site").drop_nulls().rows():
            self.tally.filled_at[origin].add(site)
        return part

    def want(self, rows: pl.DataFrame) -> None:
        """Make these rows the engine's table `wanted`."""
        self.engine.put("wanted", rows.select("row_id", "pid", "t", "visit", "stay", "began"))

    def rewind(self, part: Part, cuts: pl.DataFrame) -> Part:
        """Load the part again as it stood, for each `pid`, at its time `t`."""
        living = part.patients.join(cuts, "pid", "semi").with_columns(
            died_on=pl.lit(None, pl.Int64), dead_from=pl.lit(None, pl.Int64)
        )
        earlier = Part(part.number, living, visits.as_of(part.visits, cuts))
        self._make_events(earlier, cuts)
        return earlier

    def _index_codes(self, census: pl.DataFrame) -> Codes:
        used = pl.concat([census["code"], events_of(self.extras)["code"].unique()])
        return Codes.of(self.engine, used, census.filter("billed")["code"], self.extract)

    def _map(self) -> None:
        if self.format.script == "events":
            markers.mark(self.engine, self.extract.codes, must_occur=not self.is_scoring)
        if self.format.script == "omop":
            register_concepts(self.engine, self.extract)
        register_fatal_dispositions(self.engine, self.extract)
        columns = {each.name: [f.name for f in each.fields] for each in self.format.layouts}
        script = sql(
            self.format.script,
            present=self.tables.present,
            columns=columns,
            is_meds=self.extract.format == "meds",
            mapping_version=self.extract.mapping_version,
            unit_concepts=UNIT_CONCEPTS,
            has_icd_source_values=self.extract.icd_vocabularies.get(SOURCE_VALUE) in (9, 10),
        )
        self.engine.run(script)

    def _gather(self, notes: bool) -> None:
        engine = self.engine
        engine.put(
            "timelines", self.patients.select("timeline", "pid", "part", "earliest", "latest")
        )
        store = engine.divide if self.parts > 1 else engine.keep
        events = sql("gather", now=self.now)
        if self.parts == 1 and self.format.script == "events":  # read again faster than it is kept
            engine.run(f"CREATE OR REPLACE TEMPORARY VIEW gathered AS {events}")
        else:
            store("gathered", events)
        store("gathered_visits", _BY_PART.format("source_visits"))
        if notes:
            store("gathered_notes", _BY_PART.format("source_notes"))

    def _census(self) -> pl.DataFrame:
        """Count the events' faults, refuse those that are no slips, and return the sound codes."""
        census = self.engine.frame(sql("census", now=self.now))
        if "CLAIM//unclear" in census["code"]:
            raise InputError(
                "claims: `denied` must be 1, true or yes, or 0, false or no. Recode it."
            )
        if census.filter(fault="future")["n"].sum() > _MOST_FUTURE * int(census["n"].sum()):
            raise InputError(
                "Many of the records' dates lie in the future. If each patient's dates were "
                "shifted to hide them, add `shifted_dates: true` to `data`."
            )
        lost = census.group_by("origin").agg(pl.col("fault").eq_missing("orphan").all())
        if tables := lost.filter("fault")["origin"].drop_nulls().sort().to_list():
            raise InputError(
                f"No row of {tables[0]} belongs to a known patient. Export the tables together, "
                "with identifiers written alike."
            )
        self.tally.count(census.filter(pl.col("origin") != "visits")["origin", "fault", "n"].rows())
        return census.filter(pl.col("fault").is_null()).drop_nulls("code")

    def _make_events(self, part: Part, cuts: pl.DataFrame | None) -> None:
        def numbered(events: pl.DataFrame) -> pl.DataFrame:
            ids = self.codes.table.select("code", "id")
            return events.join(ids, "code").with_columns(code="id").drop("id")

        ends = part.visits.filter(pl.col("fault").is_null()).select(
            "pid",
            "visit",
            "stay",
            "site",
            "began",
            pl.col("ended").fill_null(clock.FOREVER),
            is_stay=pl.col("kind") == "inpatient",
        )
        derived = visits.as_events(part.visits, part.patients)
        extras = events_of(self.extras).join(part.patients, "pid", "semi")
        if cuts is not None:
            self.engine.put("cuts", cuts)
            derived, extras = (
                each.join(cuts, "pid").filter(pl.col("moment") <= pl.col("t")).drop("t")
                for each in (derived, extras)
            )
        self.engine.put("visits", ends)
        self.engine.put("derived", numbered(derived))
        self.engine.put("extras", numbered(extras))
        query = sql(
            "facts",
            part=part.number,
            truncated=cuts is not None,
            has_conversions=len(self.conversions.table) > 0,
            **self.timing,
        )
        self.engine.keep("facts", query)
