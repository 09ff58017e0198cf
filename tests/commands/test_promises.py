"""What every release must keep: old profiles open, and the agent stays a guest."""

import json

import pytest

from harness import BUILD, ROOT, Profile, cairn, run

PROFILES = sorted((ROOT / "tests/fixtures/profiles").glob("*.cairn"))
AGENT = BUILD / "lib/cairn/libcairn.so"


def assert_holds(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


@pytest.mark.quick
@pytest.mark.parametrize("path", PROFILES, ids=lambda path: path.stem)
def test_a_saved_profile_opens_whole(path):
    """Each holds two runs of examples/word_count.c under a shell."""
    profile = Profile(path)
    assert_holds(profile.report(), json.loads(path.with_suffix(".json").read_text()))
    assert profile.total("allocs", "lower_case") == 1_200_000
    assert profile.total("cpu", "count_words") > 0


@pytest.mark.quick
def test_a_saved_timeline_opens_whole():
    path = ROOT / "tests/fixtures/profiles/version-1-timeline.cairn"
    timeline = json.loads(cairn("timeline", "--json", path).stdout)
    profile = Profile(path)
    (peak,) = (point for point in timeline["points"] if point["peak"])
    assert peak["heap_bytes"] == profile.report()["peak_bytes"]
    assert "count_words" in peak["where"]
    half = f"{profile.report()['duration_seconds'] / 2}s"
    parts = [profile.total("allocs", "lower_case", option, half) for option in ("--to", "--from")]
    assert min(parts) > 0
    assert sum(parts) == 1_200_000
    assert profile.total("wall", "count_words") > 0


def dynamic_symbols(path, option):
    lines = run("nm", "-D", option, path).stdout.splitlines()
    return {line.split()[-1].split("@")[0] for line in lines if line.split()[-2] != "w"}


@pytest.mark.quick
def test_the_agent_takes_little_from_libc():
    assert dynamic_symbols(AGENT, "--undefined-only") <= {
        *("__environ", "environ", "__errno_location", "__libc_single_threaded", "__libc_stack_end"),
        *("__register_atfork", "_dl_find_object", "_r_debug", "getauxval"),
    }


@pytest.mark.quick
def test_the_agent_exports_only_names_that_libc_has():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    exported = dynamic_symbols(AGENT, "--defined-only")
    assert "malloc" in exported
    assert exported - dynamic_symbols(libc, "--defined-only") == {"__asan_default_options"}
