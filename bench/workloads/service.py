"""For each line of input, does a batch of work that is mostly allocation, and prints its time."""

import json
import os
import sys
import time

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # the same for all that are compared
rows = [{"id": i, "name": f"user{i}", "tags": [str(j) for j in range(8)]} for i in range(500)]
print(0, flush=True)
while sys.stdin.readline():
    start = time.perf_counter()
    for _ in range(10):
        json.loads(json.dumps(rows))
    print(time.perf_counter() - start, flush=True)
