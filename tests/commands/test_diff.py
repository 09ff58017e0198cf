"""cairn diff and cairn merge."""

import json
import shutil
import struct

import pytest

from harness import CAIRN, PROGRAMS, Profile, cairn, compile_program, record, run

GROUPINGS = ["function", "line", "file", "module", "thread", "process"]


def build(folder, name, *flags):
    """In a folder of its own, from a source and to a program of another name."""
    folder = folder / name
    folder.mkdir()
    source = shutil.copy(PROGRAMS / "two_versions.c", folder / f"{name}.c")
    return compile_program(source, folder / name, *flags)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    return build(folder, "before", "-O3"), build(folder, "after", "-O1", "-DNEW")


@pytest.fixture(scope="module")
def pair(programs):
    return [record(program.parent, program).path for program in programs]


def diff(*arguments):
    return json.loads(cairn("diff", "--json", *arguments).stdout)


def changes(*arguments):
    return {row["name"]: row["change"] for row in diff("-n", 0, *arguments)["rows"]}


@pytest.mark.quick
def test_functions_are_matched_across_a_rebuild(programs, pair):
    assert "read_config.constprop" in run("nm", programs[0]).stdout
    assert changes(*pair) == {"load_index": 30077, "cache_names": -4000}
    assert changes("--cum", *pair)["main"] == 26077
    text = cairn("diff", *pair).stdout
    assert "27.8 KiB → 53.3 KiB · +25.5 KiB (+91.5%)" in text
    assert "gone" in text


def test_lines_are_matched_although_they_moved(pair):
    result = diff("--by", "line", *pair)
    rows = [(row["name"], row["old"], row["new"], "old_line" in row) for row in result["rows"]]
    assert rows == [
        ("load_index", 20000, 50000, True),
        ("cache_names", 4000, 0, False),
        ("load_index", 0, 77, False),
    ]
    assert result["unchanged"] == {"places": 3, "value": 4500}


@pytest.mark.parametrize("by", GROUPINGS[2:])
def test_a_renamed_file_or_program_is_one_row(pair, by):
    (row,) = diff("--by", by, *pair)["rows"]
    assert (row["old"], row["new"]) == (28500, 54577)
    assert "before" in row["old_name"]


@pytest.mark.parametrize("by", GROUPINGS)
@pytest.mark.parametrize("options", [[], ["--cum"], ["--metric", "allocs", "--threshold", 30]])
def test_rows_add_up_to_the_totals(pair, by, options):
    result = diff("--by", by, "-n", 1, *options, *pair)
    for side in ("old", "new"):
        own = sum(row["self"][side] for row in result["rows"])
        assert own + result["other"][side] + result["unchanged"]["value"] == result["total"][side]


def test_a_filter_need_only_match_in_one(pair):
    assert changes("--focus", "cache_names", *pair) == {"cache_names": -4000}
    assert changes("--ignore", "cache_names", *pair) == {"load_index": 30077}
    assert changes("--alloc-fn", "cache_names", "--alloc-fn", "load_index", *pair) == {
        "main": 26077
    }
    assert diff("--process", "after", *pair)["total"]["change"] == 54577
    failure = cairn("diff", "--focus", "load_indx", *pair, status=1)
    assert "did you mean 'load_index'" in failure.stderr
    cairn("diff", "--focus", "(", *pair, status=2)


def test_what_a_sampled_heap_missed_is_no_change(programs, pair, tmp_path):
    coarse = record(tmp_path, programs[0], flags=["--heap", "sampled", "--sample-bytes", "1G"])
    rows = diff("-n", 0, "--metric", "bytes", coarse.path, pair[0])["rows"]
    assert rows and all(row["within_noise"] for row in rows)
    assert "--sample-bytes tells" in cairn("diff", coarse.path, pair[0]).stdout


def test_each_profiles_instant_is_said(pair):
    options = ["--time-unit", "bytes", "--at", "1KiB"]
    document, text = diff(*options, *pair), cairn("diff", *options, *pair).stdout
    for side, path in zip(("old", "new"), pair, strict=True):
        top = json.loads(cairn("top", "--json", *options, path).stdout)
        assert (document[f"{side}_span"], document["total"][side]) == (top["span"], top["total"])
        assert f"\n{side}: {cairn('top', *options, path).stdout.splitlines()[1]}\n" in text


def test_stripped_builds_are_compared_as_wholes(programs, tmp_path):
    paths = []
    for program in programs:
        (tmp_path / program.name).mkdir()
        stripped = tmp_path / program.name / program.name
        run("strip", "-o", stripped, program)
        paths.append(record(stripped.parent, stripped).path)
    assert changes(*paths) == {"[code without symbols]": 26077}
    assert changes(paths[0], paths[0]) == {}


def test_different_settings_are_said(programs, pair, tmp_path):
    bare = record(tmp_path, programs[1], flags=["--heap", "off", "--hz", 100]).path
    result = diff(pair[0], bare)
    assert result["metric"] == "cpu"
    assert "only the old profile has peak" in result["warnings"][0]
    assert any("997 Hz and the new one at 100 Hz" in text for text in result["warnings"])
    failure = cairn("diff", "--metric", "leaked", pair[0], bare, status=1)
    assert f"{bare}: no metric 'leaked'" in failure.stderr


def write_cpu_profile(path, samples_by_address):
    """In gperftools' format, with a period of 1 ms."""
    words = [0, 3, 0, 1000, 0]
    for address, samples in samples_by_address.items():
        words += [samples, 1, address]
    path.write_bytes(struct.pack(f"<{len(words) + 3}Q", *words, 0, 1, 0))
    return path


def test_sampling_noise_is_marked_and_comes_last(tmp_path):
    old = write_cpu_profile(tmp_path / "old", {0x1000: 10000, 0x2000: 100})
    new = write_cpu_profile(tmp_path / "new", {0x1000: 10200, 0x2000: 200})
    rows = [(row["change"], row["noise"], row["within_noise"]) for row in diff(old, new)["rows"]]
    assert rows == [(100000, 51961, False), (200000, 426380, True)]
    text = cairn("diff", old, new).stdout
    assert "+200 ms~" in text
    assert "+300 ms, within noise" in text


def test_snapshots_of_one_run_differ_by_what_came_between(programs, tmp_path):
    script = '"$0" snapshot $$ -o first; "$1"; "$0" snapshot $$ -o second; :'
    record(tmp_path, "sh", "-c", script, CAIRN, programs[0], cwd=tmp_path)
    snapshots = tmp_path / "first", tmp_path / "second"
    assert changes("--metric", "bytes", "--by", "process", *snapshots)["before"] == 28500
    assert diff("--metric", "cpu", *snapshots)["total"]["noise"] == 0
    assert any("old is the later" in text for text in diff(*snapshots[::-1])["warnings"])


def test_two_callgrind_runs(programs, tmp_path):
    paths = [tmp_path / program.name for program in programs]
    for program, path in zip(programs, paths, strict=True):
        run("valgrind", "--tool=callgrind", f"--callgrind-out-file={path}", program)
    result = diff("-n", 0, *paths)
    for side, path in zip(("old", "new"), paths, strict=True):
        assert f"summary: {result['total'][side]}\n" in path.read_text()
    rows = {row["name"]: row for row in result["rows"]}
    assert rows["load_index"]["new"] > rows["load_index"]["old"] > 0
    assert rows["cache_names"]["new"] == 0
    assert not any(row["within_noise"] for row in result["rows"])


def merge(folder, *paths):
    output = folder / "sum.cairn"
    return Profile(output, cairn("merge", *paths, "-o", output))


@pytest.mark.quick
def test_a_merged_profile_has_the_sum_of_every_stack(pair, tmp_path):
    merged = merge(tmp_path, *pair)
    for metric in ("peak", "allocs", "leaked", "spacetime", "cpu"):
        expected = Profile(pair[0]).stacks(metric)
        for stack, value in Profile(pair[1]).stacks(metric).items():
            expected[stack] = expected.get(stack, 0) + value
        assert merged.stacks(metric) == expected
    report = merged.report()
    assert [process["peak_bytes"] for process in report["processes"]] == [28500, 54577]
    assert any("add up peaks" in text for text in report["warnings"])
    assert "no timeline" in merged.recording.stderr
    assert report["peak_seconds"] is None


def test_hundreds_of_profiles_take_the_room_of_one(pair, tmp_path):
    merged = merge(tmp_path, *[pair[0]] * 300)
    assert merged.path.stat().st_size < pair[0].stat().st_size + 500
    (process,) = merged.report()["processes"]
    assert (process["count"], process["peak_bytes"], process["allocations"]) == (300, 28500, 1500)
    assert merged.report("--process", "before")["peak_bytes"] == 28500
    assert "counts more than once" in " ".join(merged.recording.stderr.split())


def test_a_metric_that_some_lack_is_said_and_proves_no_budget(programs, pair, tmp_path):
    no_cpu = record(tmp_path, programs[1], flags=["--cpu", "off"]).path
    merged = merge(tmp_path, pair[0], no_cpu)
    assert "cover only some of the merged profiles: cpu" in merged.recording.stderr
    cairn("check", "--max", "allocs=10", merged.path)
    assert "UNPROVEN" in cairn("check", "--max", "cpu=1h", merged.path, status=1).stdout


def test_a_bad_input_leaves_no_output(pair, tmp_path):
    cairn("merge", pair[0], status=2)
    failure = cairn("merge", pair[0], tmp_path / "absent", "-o", tmp_path / "sum", status=1)
    assert "absent" in failure.stderr
    assert list(tmp_path.iterdir()) == []
