"""Runs a command, and prints its seconds, CPU seconds and peak gigabytes (on Linux)."""

import resource
import subprocess
import sys
import time

start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
if status not in (0, 4):  # `monitor` ends with 4 when the scores stop before the outcomes do
    sys.exit(status)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)
