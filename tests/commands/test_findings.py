"""The summary's "Worth a look"."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUILD, PROGRAMS, TIMEOUT_SECONDS, Profile, cairn, compile_program, record, run

MIB = 1 << 20
EARNERS = {
    "grow": ("growth", "remember_request"),
    "churn": ("short_lived", "format_message"),
    "append": ("reallocs", "append_record"),
    "retain": ("retained", "load_batch"),
    "tiny-blocks": ("allocator_overhead", "load_batch"),
    "map": ("own_mappings", "map_arena"),
}
SOUND = [
    "level-off",
    "grow-and-free",
    "churn-a-little",
    "double",
    "resize",
    "trim",
    "large-blocks",
    "reserve",
]


def was_held_up(profile):
    """Whether the machine took so much time from a run that waits that its shape is another."""
    seconds, longest_delay = map(float, profile.recording.stdout.split())
    unseen = profile.report()["duration_seconds"] - seconds
    return longest_delay > 0 and (longest_delay > 0.05 * seconds or unseen > 0.1 * seconds)


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    program = compile_program(PROGRAMS / "earns_findings.c", folder / "habits")

    def make(habits):
        place = folder / f"it's $({habits})"
        place.mkdir()
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            profile = record(place, program, *habits.split(), flags=["--cpu", "off"])
            if not was_held_up(profile):
                return profile
        pytest.fail(f"every run of {habits} was held up")

    runs = [*EARNERS, *SOUND, "churn append map"]
    with ThreadPoolExecutor(4) as pool:  # most of them sleep
        return dict(zip(runs, pool.map(make, runs), strict=True))


def earned(profiles, habit):
    """The tiny blocks come one by one, so a slow run of them rightly earns `growth` as well."""
    findings = profiles[habit].report()["findings"]
    return [each for each in findings if (habit, each["kind"]) != ("tiny-blocks", "growth")]


def paste(command, shell="sh", **options):
    environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    return run(shell, "-c", command, env=environment, **options).stdout


@pytest.mark.parametrize("habit", EARNERS)
def test_a_habit_earns_its_finding_with_a_line_and_a_command_that_works(profiles, habit):
    kind, function = EARNERS[habit]
    (finding,) = earned(profiles, habit)
    assert (finding["kind"], finding["name"]) == (kind, function)
    line = (PROGRAMS / "earns_findings.c").read_text().splitlines()[finding["line"] - 1]
    assert "alloc(" in line or "mmap(" in line
    assert f"earns_findings.c:{finding['line']}" in finding["text"]
    assert function in paste(finding["command"])
    assert f"    {finding['command']}\n" in cairn("report", profiles[habit].path).stdout
    assert "Worth a look" in profiles[habit].recording.stderr


@pytest.mark.parametrize("habit", SOUND)
def test_a_sound_habit_earns_none(profiles, habit):
    assert profiles[habit].report()["findings"] == []
    assert "Worth a look" not in profiles[habit].recording.stderr


def test_the_figures_are_the_programs(profiles):
    found = {habit: earned(profiles, habit)[0] for habit in EARNERS}
    assert found["grow"]["held_bytes"] == 400 * 10000
    assert (found["churn"]["temporary"], found["churn"]["mean_bytes"]) == (300000, 48)
    assert found["append"]["reallocs"] == 39999
    assert found["append"]["realloc_bytes"] == 16 * sum(range(40000))
    assert found["retain"]["freed_bytes"] == 40000 * 1000
    assert found["retain"]["kept_bytes"] == pytest.approx(40000 * 1008, rel=0.1)
    assert found["tiny-blocks"]["held_bytes"] == 1200000 * 4
    assert found["map"]["mapped_bytes"] == 48 * MIB


def test_several_findings_are_shown_together_and_filters_of_stacks_get_none(profiles):
    profile = profiles["churn append map"]
    kinds = [finding["kind"] for finding in profile.report()["findings"]]
    assert sorted(kinds) == ["own_mappings", "reallocs", "short_lived"]
    assert profile.report("--focus", "append_record")["findings"] == []


def test_commands_keep_the_reports_options_and_survive_any_file_name(profiles, tmp_path):
    name = "-a\n\x1b[1m'\udcff.cairn"
    (tmp_path / name).write_bytes(profiles["churn"].path.read_bytes())
    report = Profile(tmp_path / name).report("--alloc-fn", "^format_mes+age$")
    (finding,) = report["findings"]
    assert finding["name"] == "main"
    assert finding["command"].isprintable()
    shown = paste(finding["command"], "bash")
    assert "300,000" in shown
    assert "format_message  " not in shown


@pytest.mark.quick
def test_the_command_matches_a_name_full_of_special_characters(tmp_path):
    source = tmp_path / "odd.cpp"
    source.write_text(
        "#include <cstdlib>\n"
        "void *volatile kept;\n"
        "namespace { template <class T, char C> struct Job {\n"
        "  __attribute__((noipa)) void operator()() { free(kept = malloc(8)); } }; }\n"
        "int main() { for (int i = 0; i < 150000; i++) Job<int *, '+'>()(); }\n"
    )
    profile = record(tmp_path, compile_program(source, tmp_path / "odd"), flags=["--cpu", "off"])
    (finding,) = profile.report()["findings"]
    assert "150,000" in paste(finding["command"])
