"""Runs every benchmark, or those named: python -m bench audit"""

import importlib
import sys

if __name__ == "__main__":  # and not in a process that a benchmark spawns
    for name in sys.argv[1:] or (
        "commands",
        "audit",
        "growth",
        "models",
        "records",
        "treatment",
        "monitoring",
        "llm",
        "text",
        "serve",
        "screening",
        "sandbox",
        "challenge",
        "challenge_timing",
    ):
        importlib.import_module(f"bench.{name}").main()
