"""Millions of small objects: run with PYTHONMALLOC=malloc so that each is a malloc call."""

import json

rows = [{"id": i, "name": f"user{i}", "tags": [str(j) for j in range(8)]} for i in range(60_000)]
for _ in range(4):
    rows = json.loads(json.dumps(rows))
print(len(rows))
