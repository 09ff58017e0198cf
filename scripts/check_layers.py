"""Fails if the folders of src/ do not follow src/layers.txt."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

MAX_FILES_IN_FOLDER = 25
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def read_layers(table: Path) -> dict[str, set[str]]:
    """Maps each folder to the folders and single headers that it may include."""
    layers: dict[str, set[str]] = {}
    for line in table.read_text().splitlines():
        folder, *names = line.partition("#")[0].split() or [""]
        if not folder:
            continue
        if folder in layers:
            sys.exit(f"{table}: {folder} has two lines")
        allowed = {folder}
        for name in names:
            # Only earlier lines can be named, so the table cannot hold a cycle.
            if (name.rpartition("/")[0] if name.endswith(".h") else name) not in layers:
                sys.exit(f"{table}: {folder} names {name}, which no earlier line has")
            allowed |= layers.get(name, {name})
        layers[folder] = allowed
    return layers


def find_faults(root: Path) -> Iterator[str]:
    layers = read_layers(root / "layers.txt")
    sources = sorted(root.rglob("*.[ch]"))
    for path, count in Counter(source.parent for source in sources).items():
        if str(path.relative_to(root)) not in layers:
            yield f"{path}: this folder has no line in layers.txt"
        if count > MAX_FILES_IN_FOLDER:
            yield f"{path}: {count} source files, where {MAX_FILES_IN_FOLDER} is the most; split it"
    for source in sources:
        folder = str(source.parent.relative_to(root))
        for number, line in enumerate(source.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if not match or folder not in layers:
                continue
            for path in (source.parent / match[1], root / match[1]):
                if path.is_file():
                    header = Path(os.path.relpath(path, root))
                    if not {str(header), str(header.parent)} & layers[folder]:
                        yield f"{source}:{number}: {folder} may not include {header}"
                    break


if __name__ == "__main__":
    faults = list(find_faults(Path(sys.argv[1])))
    sys.exit("\n".join(faults) or None)
