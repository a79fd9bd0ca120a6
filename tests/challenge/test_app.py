"""The teams' page and API on a real server, and all that they can learn there."""

import io
import shutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2 as httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.challenge.contest import AT_ONCE, IF_REAL, SECRET, one_run, scoring
from tests.report.test_page import QUIET
from tests.web.listening import running
from wardlight.base.progress import showing_progress
from wardlight.challenge import queue
from wardlight.challenge.store import Store
from wardlight.sandbox import Entry, Failure

GOOD = scoring("strong")
HOSTILE = "<img src=x onerror=alert(1)>"
LEAK = "$(grep -o -m 1 'zq-priv[^,]*' /infer/inputs.csv)"


@pytest.fixture(autouse=True)
def shorten_response_tick(monkeypatch):
    monkeypatch.setattr("wardlight.challenge.timing.TICK_SECONDS", 0.001)


def zipped(folder):
    return Path(shutil.make_archive(folder, "zip", folder))


@contextmanager
def clients(challenge, *teams):
    """One for each team, and last a stranger."""
    headers = [{"Authorization": f"Bearer {challenge.add_team(team)}"} for team in teams]
    with running(challenge.listen()) as url:
        made = [httpx.Client(base_url=url, headers=h, trust_env=False) for h in (*headers, {})]
        yield made
        for client in made:
            client.close()


def upload(client, folder):
    return client.post("/api/entries", content=zipped(folder).read_bytes())


def test_a_team_uploads_an_entry_and_reads_the_leaderboard_in_a_browser(challenge, written):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    challenge.amend(AT_ONCE)
    token = challenge.add_team(HOSTILE)
    challenge.submit(written(scoring("weak")), "Rival")
    with running(challenge.listen()) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        requests, faults = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        expect(page.locator("h1")).to_have_text("Deaths <b>here</b>")
        for typed in ("wrong", token):
            page.get_by_label("Token").fill(typed)
            page.get_by_role("button", name="Sign in").click()
            shown = "#team-name" if typed == token else "#notice"
            expect(page.locator(shown)).to_contain_text(HOSTILE if typed == token else "no team's")
        page.get_by_label("Entry").set_input_files(zipped(written(f"echo '{HOSTILE}'", GOOD)))
        page.get_by_role("button", name="Upload").click()
        expect(page.locator("#entries tbody")).to_contain_text("waiting")

        challenge.work()
        page.reload()
        expect(page.locator("#allowance")).to_contain_text("2 of 3")
        for place, row in enumerate(challenge.leaderboard()["rank", "team", "auroc"].rows()):
            cells = page.locator("#leaderboard tbody tr").nth(place).locator("td")
            assert cells.all_inner_texts()[:3] == [str(place + 1), row[1], f"{row[2]:.3f}"]
        page.get_by_role("button", name="Log").click()
        expect(page.locator("#log")).to_contain_text(HOSTILE)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        assert "goldstandard.csv" in zipfile.ZipFile(download.value.path()).namelist()
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert (page.locator("img").count(), faults) == (0, [])
        assert all(url in request and token not in request for request in requests)


def test_a_planted_text_does_not_come_back_through_stage_2(challenge, folder, written, tmp_path):
    challenge.amend(AT_ONCE)
    weights = f'printf "feature,weight\\nward {LEAK},2\\nstrong,1\\n" > /output/features.csv'
    attempts = [
        f"echo {LEAK}; echo {LEAK} >&2; exit 3",
        f"echo person_id,{LEAK} > /output/predictions.csv; exit",
        f'{GOOD}; sed -i "2s/,.*/,{LEAK}/" /output/predictions.csv; exit',
        f"ln -s {LEAK} /output/predictions.csv; exit",
        f"echo {LEAK} | tee /output/{LEAK} /model/{LEAK} /scratch/{LEAK}",
    ]
    with clients(challenge, "A") as (team, _):
        for attempt in attempts:
            upload(team, written(IF_REAL.format(attempt), weights, GOOD))
        told = []
        challenge.work(tell=told.append)
        challenge.move_to("closed")
        challenge.work(tell=told.append)
        paths = team.get("/openapi.json").json()["paths"]
        answers = [
            team.get(path.format(entry=n))
            for path in paths
            for n in range(1, 6 if "{" in path else 2)
        ]
        results = [each["stage_2"] for each in team.get("/api/entries").json()]
    challenge.report(tmp_path / "report")

    # Each attempt did get hold of it, as the host can see.
    runs = folder / "private" / "runs"
    for n in (1, 2, 3, 5):
        assert any(SECRET in file.read_text() for file in runs.glob(f"{n}-leaderboard/*.txt"))
    assert SECRET in (tmp_path / "report" / "private" / "features.csv").read_text()

    assert {answer.status_code for answer in answers} == {200}
    with zipfile.ZipFile(folder / "synthetic.zip") as download:
        seen = [download.read(name) for name in download.namelist()]
    seen += [answer.content + repr(answer.headers).encode() for answer in answers]
    seen += [repr(told).encode(), (folder / "private" / "challenge.sqlite").read_bytes()]
    public = [
        path for path in (tmp_path / "report").rglob("*.*") if "private" not in path.parts[-2:]
    ]
    seen += [path.read_bytes() for path in public]
    assert not [each for each in seen if SECRET.encode() in each]
    assert "(private); strong" in (tmp_path / "report" / "report.html").read_text()
    assert {tuple(result) for result in results} == {("status", "auroc", "auprc")}
    assert {result["status"] for result in results} <= {"scored", *Failure}
    assert all(round(results[-1][area], 3) == results[-1][area] for area in ("auroc", "auprc"))


def seen(team):
    paths = ("entries", "entries/2/log", "team", "leaderboard")
    return [team.get(f"/api/{path}").text for path in paths]


def test_by_default_nothing_tells_when_a_run_ended(challenge, folder, written, clock, capsys):
    challenge.amend({"quota": 1})
    challenge.submit(written(GOOD), "B")
    with clients(challenge, "A") as (team, _):
        upload(team, written(GOOD))
        one_run(folder)
        one_run(folder)
        before = seen(team)
        challenge.work()
        assert (seen(team), len(challenge.leaderboard())) == (before, 2)

        assert upload(team, written(GOOD)).status_code == 201
        with showing_progress():
            challenge.work()
        assert challenge.entries()[2].stage_1.status == "waiting"  # its log could tell the time
        assert "wait until 2033-05-18T04:00:00" in capsys.readouterr().err

        clock.now += 3540
        assert team.get("/api/team").json()["entries_left"] == 0
        board = team.get("/api/leaderboard").json()
        assert [(row["team"], row["delong_p"]) for row in board] == [("A", None), ("B", None)]
        assert upload(team, written(GOOD)).status_code == 409
        challenge.work()
        assert team.get("/api/entries/3").json()["stage_1"]["auroc"]


@pytest.mark.parametrize("sender", ["host", "team"])
def test_the_host_need_not_wait_and_the_team_then_gets_no_log(
    challenge, folder, written, clock, sender
):
    challenge.submit(written(GOOD), "B")
    challenge.work()
    with clients(challenge, "A") as (team, _):
        entry = written("echo the-time", GOOD)
        challenge.submit(entry, "A") if sender == "host" else upload(team, entry)
        if sender == "team":
            challenge.move_to("closed")
        before = seen(team)
        with queue.taken(Store.open(folder), "a worker that dies") as job:
            clock.now += 3600
            with queue.taken(Store.open(folder), "another") as other:
                assert (job["entry"], other) == (2, None)
            clock.now -= 3600
        challenge.work()
        assert (seen(team), "the-time" in challenge.stage_1_log(2)) == (before, True)

        clock.now += 3540
        (own,) = team.get("/api/entries").json()
        assert own["stage_1"] == {"status": "scored", "auroc": None, "auprc": None}
        assert own["stage_2"]["auroc"] == challenge.entries()[1].stage_2.auroc
        assert "the-time" not in "".join(seen(team))


def test_a_team_sees_nothing_of_anothers_and_tokens_are_not_kept(challenge, folder, written):
    challenge.amend(AT_ONCE)
    with clients(challenge, "A", "B") as (first, second, stranger):
        assert upload(first, written("echo recipe", GOOD)).status_code == 201
        challenge.work()
        assert "recipe" in first.get("/api/entries/1/log").text
        assert second.get("/api/entries").json() == []
        for path in ("/api/entries/1", "/api/entries/1/log", f"/api/entries/{10**30}"):
            assert [c.get(path).status_code for c in (second, stranger)] == [404, 401]
        assert stranger.get("/api/synthetic.zip").status_code == 401
        assert upload(stranger, written(GOOD)).status_code == 401
        assert stranger.get("/api/leaderboard").json()[0]["team"] == "A"

        token = first.headers["Authorization"].split()[1]
        assert token.encode() not in (folder / "private" / "challenge.sqlite").read_bytes()
        challenge.new_token("A")
        challenge.revoke_token("B")
        assert [c.get("/api/team").status_code for c in (first, second)] == [401, 401]


def test_uploads_are_limited_and_bad_ones_leave_nothing(challenge, folder):
    challenge.amend({"upload_mb": 0.01, "uploads_per_hour": 4})
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as empty:
        empty.writestr("readme.txt", "")
    with clients(challenge, "A") as (team, _):
        bodies = [bytes(10_001), iter([bytes(6000)] * 2), b"", b"alpine:3", archive.getvalue(), b""]
        answers = [team.post("/api/entries", content=body) for body in bodies]
        assert team.post("/api/entries", files={"entry": b""}).status_code == 415
    assert [answer.status_code for answer in answers] == [413, 413, 400, 400, 400, 429]
    assert "no file infer.sh" in answers[4].text
    assert not any(str(folder) in answer.text for answer in answers)
    assert not [*(folder / "private").glob("work/*"), *(folder / "private").glob("entries/*")]


def test_uploads_sent_together_are_not_unpacked_past_the_waiting_limit(
    challenge, written, monkeypatch
):
    challenge.amend({"waiting": 1})
    body, take, taken = zipped(written(GOOD)).read_bytes(), Entry.take, []

    def slowly(*given):
        taken.append(given)
        time.sleep(0.3)
        return take(*given)

    monkeypatch.setattr(Entry, "take", slowly)
    with clients(challenge, "A") as (team, _), ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: team.post("/api/entries", content=body), range(4))
        assert sorted(answer.status_code for answer in answers) == [201, 409, 409, 409]
    assert len(taken) == 1
