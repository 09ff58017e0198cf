"""For each line of input, does a batch of work that is mostly allocation, and prints its time."""

import json
import sys
import time

rows = [{"id": i, "name": f"user{i}", "tags": [str(j) for j in range(8)]} for i in range(500)]
print(0, flush=True)
for _ in sys.stdin:
    start = time.perf_counter()
    for _ in range(10):
        json.loads(json.dumps(rows))
    print(time.perf_counter() - start, flush=True)
