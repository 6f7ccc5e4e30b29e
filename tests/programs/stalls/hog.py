"""Takes its core from everything else, for the seconds on each line of input. It needs root."""

import os
import sys
import time

os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
for line in sys.stdin:
    until = time.monotonic() + float(line)
    while time.monotonic() < until: pass  # noqa: E701 - line: core
    print(flush=True)
