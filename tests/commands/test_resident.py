"""The account of resident memory, and its checks against the kernel and the allocator."""

import os

import pytest

from harness import ROOT, cairn, compile_program, record

MIB = 1 << 20
PARTS = ["heap", "allocator", "mapped", "file", "stack", "cairn", "unexplained"]
PARTS += ["shared", "inherited", "unseen"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("resident") / "resident"
    return compile_program(ROOT / "tests/programs/resident.c", output)


@pytest.mark.parametrize(
    ("way", "part"),
    [
        ("heap", "heap"),
        ("arena", "heap"),
        ("partly-touched", "heap"),
        ("freed", "heap"),
        ("trimmed", "heap"),
        ("padding", "allocator"),
        ("shared", "shared"),
        ("mapped", "mapped"),
        ("static", "file"),
        ("stack", "stack"),
        ("raw", "unexplained"),
    ],
)
def test_memory_is_put_down_to_its_owner(program, tmp_path, way, part):
    (process,) = record(tmp_path, program, way).report()["processes"]
    account = process["resident"]
    parts = {name: account[f"{name}_bytes"] for name in PARTS}
    assert sum(parts.values()) == account["rss_bytes"]
    assert 0.95 * process["max_rss_bytes"] <= account["rss_bytes"] <= process["max_rss_bytes"]
    assert 30 * MIB < parts.pop(part) < 36 * MIB
    assert max(parts.values()) < 3 * MIB
    assert parts.get("unexplained", 0) < MIB / 4


def test_a_fork_has_shared_memory_and_an_inherited_heap(program, tmp_path):
    report = record(tmp_path, program, "fork").report()
    child = report["processes"][1]["resident"]
    for part in ("shared", "inherited", "mapped"):
        assert child[f"{part}_bytes"] == pytest.approx(32 * MIB, rel=0.01)
    assert max(child[f"{part}_bytes"] for part in ("heap", "allocator", "unexplained")) < MIB
    assert report["heap_seen"]


def test_glibcs_count_takes_in_the_blocks_that_it_maps(program, tmp_path):
    (process,) = record(tmp_path, program, "large").report()["processes"]
    assert process["cross_check"]["allocator_bytes"] == pytest.approx(32 * MIB, abs=MIB / 8)


def test_reading_the_heap_at_exit_does_not_make_its_pages_look_touched(program, tmp_path):
    (process,) = record(tmp_path, program, "untouched-in-heap").report()["processes"]
    assert process["cross_check"]["allocator_bytes"] > 60 * MIB
    assert process["resident"]["heap_bytes"] < 3 * MIB  # a page of each of 400 blocks, and 1 MiB


def test_the_summary_says_that_a_large_block_is_not_resident(program, tmp_path):
    summary = record(tmp_path, program, "partly-touched").recording.stderr
    assert "heap of 256 MiB was never touched" in summary


@pytest.mark.quick
@pytest.mark.parametrize("library", ["", "libtcmalloc_minimal.so.4", "libjemalloc.so.2"])
def test_the_allocator_agrees_with_the_count_at_exit(program, tmp_path, library):
    profile = record(tmp_path, program, "heap", env={**os.environ, "LD_PRELOAD": library})
    (process,) = profile.report()["processes"]
    check = process["cross_check"]
    assert check["counted_bytes"] == process["leaked_bytes"]
    assert check["counted_bytes"] < check["allocator_bytes"] < 1.05 * check["counted_bytes"]
    assert process["resident"]["unexplained_bytes"] < MIB / 4
    assert "own count" in cairn("report", "--full", profile.path).stdout


def test_most_of_the_compilers_memory_is_its_own_mappings(tmp_path):
    source = ROOT / "bench/workloads/words.cpp"
    profile = record(tmp_path, "g++", "-O1", "-c", source, "-o", tmp_path / "words.o")
    processes = {process["name"]: process for process in profile.report()["processes"]}
    assert {"cc1plus", "as"} <= processes.keys()
    account = processes["cc1plus"]["resident"]
    assert account["unexplained_bytes"] < 0.05 * account["rss_bytes"]
    assert "cairn top --metric mapped --process cc1plus" in cairn("report", profile.path).stdout


@pytest.mark.parametrize(("way", "can_trim"), [("scattered", False), ("packed", True)])
def test_trimming_is_advised_only_where_it_returns_memory(program, tmp_path, way, can_trim):
    profile = record(tmp_path, program, way)
    (finding,) = (each for each in profile.report()["findings"] if "remedy" in each)
    assert finding["remedy"] == ("release" if can_trim else "move_line")
    kept, freed = ("heap_bytes", "freed_bytes") if can_trim else ("held_bytes", "pinned_bytes")
    assert finding[kept] == pytest.approx(3.2 * MIB, rel=0.02)
    assert finding[freed] == pytest.approx(28.8 * MIB, rel=0.02 if can_trim else 0.1)
    assert profile.recording.stdout == ("trimmed" if can_trim else "kept")
