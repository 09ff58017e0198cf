"""--heap sampled. Every recording has a seed, so its samples are the same on each run."""

import json
import os

import pytest

from harness import ALLOCATORS, PROGRAMS, ROOT, cairn, compile_program, record

COUNT = 40_000
BYTES = {
    "temporary_site": 100 * COUNT,
    "mixed_site": 40 * 30_000 + (COUNT - 40) * 10,
    "leaking_site": 64 * COUNT,
    "holding_site": 50 * COUNT,
    "growing_site": 120 * COUNT,
}


def sampled(folder, *command, gap="16K", seed=1, **options):
    flags = ["-q", "--cpu", "off", "--wall", "off", "--sample-bytes", gap, "--sample-seed", seed]
    return record(folder, *command, flags=flags, **options)


def rows(profile, metric):
    top = json.loads(
        cairn("top", "--json", "--cum", "-n0", "--metric", metric, profile.path).stdout
    )
    return {row["name"]: row for row in top["rows"]}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(PROGRAMS / "sampled_mix.c", tmp_path_factory.mktemp("mix") / "mix")


@pytest.fixture(scope="module")
def profile(tmp_path_factory, program):
    return sampled(tmp_path_factory.mktemp("profile"), program)


def test_mixed_sizes_are_weighted_one_by_one(tmp_path):
    program = compile_program(ROOT / "tests/scenarios/mixed_sizes.c", tmp_path / "mixed")
    allocs, size, leaked = sampled(tmp_path, program, gap="512K").totals("mixed_site")
    assert size == pytest.approx(2_560_000_000 + 1_048_576_000, rel=0.05)
    assert allocs == pytest.approx(40_000_500, rel=0.05)
    assert leaked == 0


@pytest.mark.parametrize("library", ["", *ALLOCATORS.values()])
def test_each_block_has_one_chance_and_no_free_is_missed(tmp_path, program, library):
    profile = sampled(tmp_path, program, gap="2K", env={**os.environ, "LD_PRELOAD": library})
    for site, size in BYTES.items():
        allocs, estimate, leaked = profile.totals(site)
        assert estimate == pytest.approx(size, rel=0.12), site
        assert allocs == pytest.approx(COUNT, rel=0.25), site
        assert leaked == (estimate if site == "leaking_site" else 0), site
    assert profile.total("allocs", "empty_site") == pytest.approx(20 * COUNT, rel=0.2)
    assert profile.total("temporary", "temporary_site") == profile.total("allocs", "temporary_site")
    assert profile.total("temporary", "holding_site") == 0
    report = profile.report()
    assert report["lost_events"] == 0
    assert not any("too low" in warning for warning in report["warnings"])


def test_intervals_cover_the_truth_nineteen_times_in_twenty(tmp_path, program):
    covered = []
    for seed in range(60):
        found = rows(sampled(tmp_path, program, seed=seed), "bytes")
        for site, size in BYTES.items():
            covered.append(
                found[site]["interval"]["low"] <= size <= found[site]["interval"]["high"]
            )
    assert 0.91 <= sum(covered) / len(covered) <= 0.985


@pytest.mark.quick
def test_a_seed_repeats_the_samples(tmp_path, program, profile):
    """Weights are rounded at random, which moves a sum by a few bytes."""
    same = pytest.approx(profile.top("--metric", "bytes"), rel=1e-4)
    assert sampled(tmp_path, program).top("--metric", "bytes") == same
    assert sampled(tmp_path, program, seed=2).top("--metric", "bytes") != same


@pytest.mark.parametrize(
    "command", ["report", "top", "tree", "timeline", "list site", "export --format folded"]
)
def test_every_view_says_that_figures_are_estimates(profile, command):
    result = cairn(*command.split(), profile.path)
    assert "estimates" in result.stdout + result.stderr
    assert "variance" not in result.stdout
    assert ("±" in result.stdout) == (command in ["report", "top"])


@pytest.mark.quick
def test_the_summary_has_intervals(profile):
    report = profile.report()
    sampling = report["heap_sampling"]
    assert sampling["sample_bytes"] == 16384
    interval = sampling["intervals"]["bytes"]
    assert interval["low"] < report["allocated_bytes"] < interval["high"]
    assert interval["high"] < 1.1 * report["allocated_bytes"]


def test_chance_is_no_change_and_proves_no_budget(tmp_path, program, profile):
    other = sampled(tmp_path, program, seed=2)
    assert "noise" in cairn("diff", "--metric", "bytes", profile.path, other.path).stdout
    assert "sampled" in cairn("check", "--max", "peak=1GiB", profile.path, status=1).stdout


def test_the_program_never_waits_and_what_is_dropped_is_counted(tmp_path, program):
    profile = sampled(tmp_path, program, "burst", gap="1K")
    assert profile.recording.stdout == "done\n"
    report = profile.report()
    kept = profile.total("allocs", "burst") - profile.total("allocs", "stop_recorder")
    assert kept + report["lost_events"] == pytest.approx(5 * COUNT, abs=10)
    assert report["lost_events"] > COUNT
    assert report["leaked_bytes"] < 2 << 20
    assert any("never waits" in warning for warning in report["warnings"])


@pytest.fixture(scope="module")
def full_ring(tmp_path_factory):
    path = tmp_path_factory.mktemp("full") / "full_ring"
    return compile_program(PROGRAMS / "full_ring.c", path, f"-I{ROOT / 'include'}")


@pytest.mark.parametrize("flood", ["counters", "pools", "mappings", "samples"])
def test_a_full_ring_keeps_room_for_frees_and_resumes(tmp_path, full_ring, flood):
    profile = record(tmp_path, full_ring, flood, flags=["--sample-bytes=1K", "--cpu=timer"])
    assert profile.report()["lost_events"] > 0
    assert profile.totals("holding_site") == (50, 5_000_000, 0)
    assert profile.totals("afterwards") == (1, 100_000, 100_000)
    assert profile.total("cpu", "afterwards") > 0


def test_a_thread_that_only_frees_loses_no_free(tmp_path, full_ring):
    profile = record(tmp_path, full_ring, "handed", flags=["--sample-bytes=1K"])
    assert profile.report()["lost_events"] > 0
    assert profile.total("leaked", "hand_over") < 50_000


def test_forked_children_are_sampled_independently(tmp_path, program):
    """With their parent's gap all 400 would have a sample in the same block, or none would."""
    for seed in range(3):
        profile = sampled(tmp_path, program, "forks", gap="64K", seed=seed)
        assert profile.total("bytes", "child_site") == pytest.approx(400 * 20_000, rel=0.35)


@pytest.mark.parametrize(
    "flags",
    ["--sample-bytes 0", "--sample-bytes 2G", "--sample-bytes x", "--heap exact --sample-seed 1"],
)
def test_bad_options_are_refused(flags):
    assert "--sample-" in cairn("record", *flags.split(), "true", status=2).stderr
