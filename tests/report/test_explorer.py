"""The threshold explorer in a real browser, against counts made here."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.audits import analysed, assembled, risks
from wardlight.analyses import AuditSettings
from wardlight.report import Context, Report

VENDOR, ATTRIBUTE = "</script><script>document.title='run'</script>", "'><img src=x.png>"
GROUPS = ["__proto__", '<b>"日本"</b>', "few", "tiny"]
ROWS = 6000

rng = np.random.default_rng(0)
TRUTH, RISK = risks(rng, ROWS)
GROUP = rng.choice([*GROUPS, "most"], ROWS, p=[0.25, 0.2, 0.028, 0.002, 0.52])
SCORES = {
    VENDOR: RISK,
    "noisy": (RISK * rng.uniform(0.3, 1, ROWS)).round(3),
    # Stored with its sign turned, since a low value is the risky one.
    "coma scale": -np.round(15 - 12 * RISK - rng.random(ROWS)),
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    data = {"by": {ATTRIBUTE: GROUP}, "scales": {"coma scale": "reversed points"}}
    cohort, predictions = assembled(TRUTH, SCORES, **data)
    context = Context("Title", "", cohort.outcome, "", predictions.models, AuditSettings(), 0)
    path = tmp_path_factory.mktemp("explorer") / "report.html"
    report = Report.build(analysed(TRUTH, SCORES, **data, resamples=50), context)
    path.write_text(report.html, encoding="utf-8")
    return path.as_uri()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture(scope="module")
def page(browser, address):
    page, complaints = browser.new_page(offline=True), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(address)
    yield page
    assert complaints == []


def walk(page, model):
    """From the first step to the last, by the keyboard: the rule, and the rows of both tables."""
    page.select_option(".explorer select", index=[*SCORES].index(model))
    page.focus(".explorer select")
    page.keyboard.press("Tab")
    page.keyboard.press("Home")
    for _ in range(int(page.get_attribute(".explorer input", "max")) + 1):
        rows = page.eval_on_selector_all(
            ".explorer .live tbody tr:not(.band, .never)",
            "all => all.map(r => [...r.cells].map(c => [...c.childNodes].map(n => n.textContent)))",
        )
        yield page.get_attribute(".explorer input", "aria-valuetext"), rows
        page.keyboard.press("ArrowRight")


def number(text):
    return float(text.replace(",", "").replace("−", "-"))  # noqa: RUF001


def within(text, count):
    ends = [number(each) for each in re.findall(r"[\d,]+", text)]
    low = ends[0] if ends and not text.startswith("at most") else 0
    return low <= count <= (ends[-1] if ends and not text.startswith("at least") else ROWS)


@pytest.mark.parametrize("model", SCORES, ids=["risk", "tied risk", "reversed points"])
def test_every_figure_at_every_step_equals_a_plain_count(page, model):
    rules, checked, ranges = [], 0, 0
    for rule, rows in walk(page, model):
        _, sign, threshold = rule.split()
        threshold = number(threshold)
        rules.append(threshold if sign == "≥" else -threshold)
        for (name, *_), flags, misses, benefit in rows:
            flagged = SCORES.get(name, SCORES[model]) >= rules[-1]
            among = np.isin(GROUP, name.replace("(rare values)", "tiny").split(" + ")) | (
                name in SCORES
            )
            if name == "Flagging everybody":
                flagged = among = np.ones(ROWS, bool)
            else:
                counts = (flagged & among).sum(), (TRUTH & ~flagged & among).sum()
                if flags[0] == "withheld":
                    assert all(map(within, (flags[1], misses[1]), counts, strict=True))
                    ranges += " to " in flags[1]
                    continue
                assert (number(flags[0]), number(misses[0])) == counts
                assert number(flags[1].split("%")[0]) == pytest.approx(
                    100 * flagged[among].mean(), abs=0.051
                )
            if model == "coma scale":
                assert benefit[0] == "n/a"
            else:
                worth = np.where(TRUTH, 1, -threshold / (1 - threshold)) * flagged
                assert number(benefit[0]) == pytest.approx(worth[among].mean(), abs=0.00051)
            checked += 1
    assert rules == sorted(set(rules))
    assert len(rules) >= 8
    assert checked >= 2 * len(rules)
    assert ranges or model == "coma scale"


def test_users_text_stays_text(page):
    assert page.title() == "Title"
    assert page.locator(".explorer :is(img, b, script)").count() == 0
    assert page.locator(".explorer option").all_text_contents() == [*SCORES]
    assert page.text_content(".explorer .band") == ATTRIBUTE
    page.select_option(".explorer select", index=0)
    assert page.text_content(".explorer .never") == "Withheld at every step: few; (rare values)"


@pytest.mark.parametrize(("media", "width"), [("screen", 360), ("print", 688)])
def test_it_fits_a_phone_and_prints_the_chosen_step_without_controls(page, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.eval_on_selector(".explorer", "each => each.scrollWidth <= each.clientWidth")
    assert page.is_visible(".explorer input") == (media == "screen")
    assert "flagged if score" in page.inner_text(".explorer caption >> nth=0")
    page.emulate_media(media="screen")


def test_where_scripts_do_not_run_the_steps_are_listed(browser, address):
    page = browser.new_page(java_script_enabled=False)
    page.goto(address)
    assert not page.is_visible(".explorer input")
    page.click(".explorer summary >> nth=0")
    rule, flags, _, _ = page.locator(".still tbody tr").first.locator("> *").all_inner_texts()
    threshold = number(re.search(r"[\d.]+", rule)[0])
    assert number(flags.split()[0]) == (threshold <= RISK).sum()
