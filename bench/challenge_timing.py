"""Whether an entry's CPU load shows in the response times of `challenge serve`."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2 as httpx
import numpy as np
import polars as pl
from scipy.stats import mannwhitneyu

import wardlight

REQUEST_COUNT = 200
REQUEST_INTERVAL = 0.11  # seconds, within the rate limit
ENTRY_SECONDS = 28
SPIN = "for _ in $(seq {count}); do timeout {seconds} sh -c 'while :; do :; done' & done"


def measure_latencies(url: str) -> np.ndarray:
    """Return the latency of each of `REQUEST_COUNT` evenly spaced requests, in milliseconds."""
    with httpx.Client(base_url=url, trust_env=False) as client, ThreadPoolExecutor(16) as pool:
        responses = []
        for _ in range(REQUEST_COUNT):
            responses.append(pool.submit(client.get, "/api/challenge"))
            time.sleep(REQUEST_INTERVAL)
        return np.array([1000 * future.result().elapsed.total_seconds() for future in responses])


def main() -> None:
    random = np.random.default_rng(0)
    table = pl.DataFrame({"x": random.normal(size=2000), "died": random.random(2000) < 0.2})
    study = {"data": table, "task": {"outcome": "died", "patient": "none"}}
    print("busy processes | median latency, ms | AUROC of latency against the idle entry's")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        challenge = wardlight.Challenge.create(Path(scratch, "challenge"), study)
        entry = Path(scratch, "entry")
        entry.mkdir()
        listener = challenge.listen()
        pool.submit(listener.run)
        latencies = {}
        for process_count in (0, 4, 64):
            script = SPIN.format(count=process_count, seconds=ENTRY_SECONDS)
            (entry / "infer.sh").write_text(f"{script}\nsleep {ENTRY_SECONDS}\n")
            challenge.submit(entry, "team", trial=True)
            worker = pool.submit(challenge.work)
            time.sleep(4)
            latencies[process_count] = measured = measure_latencies(listener.url)
            worker.result()
            auroc = mannwhitneyu(measured, latencies[0]).statistic / REQUEST_COUNT**2
            print(f"{process_count} | {np.median(measured):.1f} | {auroc:.2f}", flush=True)
        listener.stop()
