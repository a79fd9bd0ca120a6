"""Lines up the figures that sites have in common, and gives each a summary."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from wardlight.analyses.groups import RARE
from wardlight.analyses.results import Row, table
from wardlight.base.errors import InputError, listed
from wardlight.pooling.sites import NAMES, POOLED, Site
from wardlight.stats.estimate import Z95, wilson
from wardlight.stats.pooling import FEWEST_TO_PREDICT, METHOD, random_effects
from wardlight.stats.scales import METRICS, Scale, get_scale

KEY = (*NAMES, "threshold")
_ANALYSES = ("performance", "comparison", "subgroup", "treatment")
_PAIRS = {"subgroup_pairs": "subgroup", "treatment_pairs": "treatment"}
_SUMMARY = {
    "sites": pl.Int64(),
    **dict.fromkeys(("tau", "i_squared"), pl.Float64()),
}
_SITE_SPECIFIC_GROUPS = [RARE, "(withheld groups, pooled)"]  # their members differ by site
_OWN_THRESHOLD = "the other model is at its own threshold"


def combine(sites: Sequence[Site]) -> pl.DataFrame:
    """Each figure's row from each site, named in `split`, and then its summary."""
    _require_one_control(sites)
    figures: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    # Other pairs of groups count only where some site has one of them as its reference.
    for analyses in (_ANALYSES, tuple(_PAIRS)):
        for site in sites:
            for row in _comparable(site, analyses):
                if _key(other := _reversed(row)) in figures:
                    row = other
                if analyses is _ANALYSES or _key(row) in figures:
                    figures[_key(row)].append(row)
    rows = [row for figure in figures.values() for row in (*figure, _summary(figure))]
    results = table(rows, **_SUMMARY).drop("withheld", "rounded")
    if results.filter(pl.col("metric") != "outcome_rate", split=POOLED)["estimate"].is_null().all():
        raise InputError(_nothing_shared(sites))
    return results


def _comparable(site: Site, analyses: Sequence[str]) -> Iterator[Row]:
    rows = site.rows.filter(
        pl.col("analysis").is_in(analyses),
        pl.col("metric").is_in(METRICS),
        pl.col("versus").is_null() | pl.col("attribute").is_null(),
        ~pl.any_horizontal(
            pl.col("group", "reference").fill_null("").str.contains_any(_SITE_SPECIFIC_GROUPS)
        ),
        ~pl.col("note").fill_null("").str.contains(_OWN_THRESHOLD, literal=True),
    )
    if (repeats := rows.filter(rows.select(KEY).is_duplicated())).height:
        raise InputError(
            f"Site {site.name!r} has {repeats['metric'][0]!r} twice for one model and group. "
            "Give each site's results.csv as it was written, in a file of its own."
        )
    is_effect = pl.col("contrast").is_not_null() & pl.col("attribute").is_null()
    named = rows.with_columns(
        pl.col("analysis").replace(_PAIRS),
        split=pl.lit(site.name),
        n=pl.when(is_effect).then(pl.lit(site.rows_in_arms, pl.Int64)).otherwise("n"),
    )
    return named.iter_rows(named=True)


def _key(row: Row) -> tuple[object, ...]:
    return tuple(row[name] for name in KEY)


def _reversed(row: Row) -> Row:
    """B less A, from A less B. Sites may list their models, or rank their groups, differently."""
    first, second = ("model", "versus") if row["versus"] else ("group", "reference")
    if not row[second]:
        return row
    is_ratio, turned = row["metric"] == "risk_ratio", {first: row[second], second: row[first]}
    for name, source in (("estimate", "estimate"), ("lower", "upper"), ("upper", "lower")):
        turned[name] = row[source] and (1 / row[source] if is_ratio else -row[source])
    if is_ratio and row["se"] and row["estimate"]:
        turned["se"] = row["se"] / row["estimate"] ** 2
    return row | turned | ({} if row["versus"] else {"n": None, "events": None})


def _summary(rows: list[Row]) -> Row:
    is_difference = bool(rows[0]["versus"] or rows[0]["reference"])
    scale = get_scale(rows[0]["metric"], is_difference=is_difference)
    placed = [(row, place) for row in rows if (place := scale.place(row))]
    summary = {name: rows[0][name] for name in KEY} | {"split": POOLED, "sites": len(placed)}
    if len(placed) < 2:
        return summary | {"note": "fewer than two sites have this figure"}
    for name in ("n", "events"):
        counts = [row[name] for row, _ in placed]
        summary[name] = None if None in counts else sum(counts)
    trials = [scale.unanimous_trials(row) for row, _ in placed]
    if all(trials) and len(ends := {round(row["estimate"]) for row, _ in placed}) == 1:
        return summary | _unanimous(ends.pop(), sum(trials))
    return summary | _random_effects([place for _, place in placed], scale)


def _unanimous(end: float, trials: float) -> Row:
    lower, upper = wilson(end, trials)(Z95)
    note = "the same at every site, so nothing shows how it varies"
    return {"estimate": end, "lower": lower, "upper": upper, "method": "Wilson", "note": note}


def _random_effects(places: list[tuple[float, float]], scale: Scale) -> Row:
    pooled = random_effects(*np.array(places).T)
    names = ("estimate", "lower", "upper", "prediction_lower", "prediction_upper")
    limits = [
        float(scale.back(each)) for each in (pooled.mean, *pooled.interval, *pooled.prediction)
    ]
    is_few = len(places) < FEWEST_TO_PREDICT
    return {
        **dict(zip(names, limits, strict=True)),
        "se": pooled.se * scale.stretch(limits[0]),
        "tau": pooled.tau,
        "i_squared": pooled.i_squared,
        "method": f"{METHOD}; scale: {scale.name}",
        "note": f"a prediction interval needs {FEWEST_TO_PREDICT} sites" if is_few else None,
    }


def _require_one_control(sites: Sequence[Site]) -> None:
    controls = {site.control: site.name for site in sites if site.control is not None}
    if len(controls) > 1:
        (one, first), (other, second), *_ = controls.items()
        raise InputError(
            f"Treatments are compared with {one!r} at {first!r}, but with {other!r} at {second!r}. "
            "Give every site's study the same treatment.control."
        )


def _nothing_shared(sites: Sequence[Site]) -> str:
    held = (
        f"{site.name!r} has {listed(names, 4) if names else 'none'}"
        for site in sites[:4]
        for names in [site.rows["model"].drop_nulls().unique(maintain_order=True).to_list()]
    )
    return (
        "No two sites show a figure for the same model or treatment. "
        f"Of models, {'; '.join(held)}. A model must have one name at every site, so run the "
        "same study at each."
    )
