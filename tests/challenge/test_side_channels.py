"""What a client of `challenge serve` could learn other than from a response's content."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2 as httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy.stats import mannwhitneyu

from tests.challenge.contest import AT_ONCE, scoring
from tests.report.test_page import QUIET
from tests.web.listening import running
from wardlight.challenge import phases


def test_sign_out_clears_the_archive_and_log_of_the_team(challenge, written):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    challenge.amend(AT_ONCE)
    tokens = [challenge.add_team(name) for name in ("Northern", "Southern")]
    entry = written("echo trade-secret", scoring("strong"))
    challenge.submit(entry, "Northern", trial=True)
    challenge.work()
    with running(challenge.listen()) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.set_default_timeout(60_000)

        def sign_in(token):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            page.locator("#team").wait_for()

        page.goto(url)
        sign_in(tokens[0])
        page.get_by_label("Entry").set_input_files(entry / "infer.sh")
        page.get_by_role("button", name="Log").click()
        expect(page.locator("#log")).to_contain_text("trade-secret", timeout=60_000)
        page.get_by_role("button", name="Log").click()  # still in flight at sign-out
        page.get_by_role("button", name="Sign out").click()
        assert "Northern" not in page.content()
        sign_in(tokens[1])
        assert page.get_by_label("Entry").input_value() == ""
        assert "trade-secret" not in page.content()


def test_response_time_is_independent_of_processing_time(challenge, monkeypatch):
    """A sleep in the handler stands for an entry's load, whose size a test cannot control."""
    get_phase = phases.current

    def get_phase_slowly(state):
        time.sleep(0.05)
        return get_phase(state)

    def measure_latencies(client):
        def measure_latency(index):
            time.sleep(index / 32)
            return client.get("/api/challenge").elapsed.total_seconds()

        with ThreadPoolExecutor(32) as pool:
            return list(pool.map(measure_latency, range(32)))

    with running(challenge.listen()) as url, httpx.Client(base_url=url, trust_env=False) as client:
        idle = measure_latencies(client)
        monkeypatch.setattr(phases, "current", get_phase_slowly)
        loaded = measure_latencies(client)
    # The AUROC of telling the two apart by latency is 1 without the tick, and 0.5 with it.
    assert mannwhitneyu(loaded, idle).statistic / 32**2 < 0.85
