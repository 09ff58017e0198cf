"""What threads wait for: the metric contention, `cairn locks`, deadlocks and the summary's part."""

import contextlib
import json
import os
import re
import signal
import time

import pytest

from attaching import Recorder
from harness import PROGRAMS, ROOT, TIMEOUT_SECONDS, Profile, cairn, compile_program, record, run
from live import Live, LiveRecording, public_copies, wait_until
from machine import require

FOREVER = 10**12
ENOUGH_MICROSECONDS = 250_000
NOBODY = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(PROGRAMS / "locks.c", tmp_path_factory.mktemp("locks") / "locks")


@pytest.fixture(scope="module")
def rust_program(tmp_path_factory):
    output = tmp_path_factory.mktemp("rust") / "locks"
    run("rustc", "--edition=2021", "-O", "-Cdebuginfo=1", "-o", output, PROGRAMS / "locks.rs")
    return output


def locks_of(profile, *options):
    return json.loads(cairn("locks", "--json", *options, profile.path).stdout)


def await_snapshot(recording, is_ready):
    """The first snapshot whose `cairn locks --json` satisfies the condition."""
    profile = Profile(recording.profile.path.with_name("snapshot.cairn"))
    deadline, locks = time.monotonic() + TIMEOUT_SECONDS, None
    while locks is None or not is_ready(locks):
        assert time.monotonic() < deadline, locks
        time.sleep(0.15)
        if not cairn("snapshot", "-q", "-o", profile.path, recording.pid, status=None).returncode:
            locks = locks_of(profile)
    return profile


@contextlib.contextmanager
def running(folder, *command, flags=(), **options):
    """A recording that is over, with its files, when the block is left."""
    with LiveRecording(folder, *command, flags=("-q", *flags), **options) as recording:
        try:
            yield recording
        finally:
            os.killpg(recording.pid, signal.SIGTERM)
            recording.finish(-signal.SIGTERM)


def names_of(party):
    return [place["name"].rpartition("::")[2] for place in [party, *party["callers"]]]


def await_culprit(recording, culprit):
    """Until it has 90% of enough time. The victims, which hold the lock too, are left out."""

    def is_ready(locks):
        values = [
            (names, holding["value"])
            for holding in locks["holders"]
            if "victim" not in (names := names_of(holding["holder"]))
        ]
        assert not any("innocent" in name for names, _ in values for name in names), locks
        own = sum(value for names, value in values if culprit in names)
        return own >= max(ENOUGH_MICROSECONDS, 0.9 * sum(value for _, value in values))

    return await_snapshot(recording, is_ready)


def holding_of(profile, culprit):
    return next(one for one in locks_of(profile)["holders"] if culprit in names_of(one["holder"]))


@pytest.mark.parametrize(
    "kind, name",
    [
        *((kind, "big_lock") for kind in ("recursive", "errorcheck", "adaptive", "timed")),
        *(("robust", "big_lock"), ("inherit", "big_lock"), ("nameless", None), ("shared", None)),
        *(("reading", "table_lock"), ("writing", "table_lock"), ("stream", ...)),
    ],
)
def test_a_sleeping_holder_is_found_for_every_kind_of_lock(tmp_path, program, kind, name):
    with running(tmp_path, program, "asleep", kind, FOREVER) as recording:
        holding = holding_of(await_culprit(recording, "culprit_asleep"), "culprit_asleep")
    assert name is ... or holding["lock"] == name, holding
    assert holding["waiters"][0]["name"] in ("victim", "take"), holding
    assert holding["holder_waits_for"] == "sleep", holding


@pytest.fixture(scope="module")
def contended(tmp_path_factory, program):
    """A snapshot in which the finding has appeared."""
    with running(tmp_path_factory.mktemp("run"), program, "asleep", "normal", FOREVER) as recording:
        while not (profile := await_culprit(recording, "culprit_asleep")).report()["findings"]:
            pass
    return profile


@pytest.mark.quick
def test_waiters_are_paired_with_the_holder_of_a_named_lock(contended):
    text = cairn("locks", contended.path).stdout
    assert re.search(r"big_lock is held by culprit_asleep +locks.c:\d+ +← contend", text), text
    assert re.search(r"waiting in take +locks.c:\d+ +← victim", text), text
    locks = locks_of(contended)
    assert locks["total"] == sum(holding["value"] for holding in locks["holders"])
    for holding in locks["holders"]:
        assert holding["value"] == sum(waiter["value"] for waiter in holding["waiters"])
    assert not locks["deadlocks"]


def test_the_summary_and_a_finding_name_the_lock_and_its_holder(contended):
    text = cairn("report", "--full", contended.path).stdout
    assert re.search(r"lock +take +locks.c:\d+ +for big_lock +held by culprit_asleep", text), text
    report = contended.report()
    (finding,) = report["findings"]
    assert (finding["kind"], finding["lock"]) == ("contention", "big_lock"), finding
    assert finding["name"] == "culprit_asleep" and "sleeps meanwhile" in finding["text"], finding
    assert report["locks"]["total"] <= report["waiting"]["by_kind"]["lock"] + 100


def test_contention_is_charged_to_the_programs_own_line(contended):
    assert "culprit_asleep" in contended.top("--metric", "contention")
    assert "culprit_asleep" not in contended.top("--metric", "contention", "--keep-wrappers")


def test_merge_diff_check_and_export_take_contention(tmp_path, contended):
    once = locks_of(contended)
    cairn("merge", "-o", tmp_path / "twice.cairn", contended.path, contended.path)
    twice = Profile(tmp_path / "twice.cairn")
    assert [(one["lock"], one["holder"], one["value"]) for one in locks_of(twice)["holders"]] == [
        (one["lock"], one["holder"], 2 * one["value"]) for one in once["holders"]
    ]
    assert sum(contended.stacks("contention").values()) == once["total"]
    text = cairn("diff", "--metric", "contention", contended.path, twice.path).stdout
    assert "culprit_asleep" in text
    cairn("check", "--allow-incomplete", "--max", "contention=1000s", contended.path)
    broken = cairn("check", "--max", "contention=1ms", contended.path, status=1)
    assert "culprit_asleep" in broken.stdout


def test_intervals_add_up_to_the_run_for_each_waiter(tmp_path, program):
    flags = ["--every", "1s"]
    with running(tmp_path, program, "asleep", "normal", FOREVER, flags=flags) as recording:
        await_culprit(recording, "culprit_asleep")
        wait_until(lambda: list(tmp_path.glob("test?*.cairn")))

    def by_pair(profiles):
        sums = {}
        for holding in (one for profile in profiles for one in locks_of(profile)["holders"]):
            for waiter in holding["waiters"]:
                key = holding["lock"], holding["holder"]["line"], waiter["line"]
                sums[key] = sums.get(key, 0) + waiter["value"]
        return sums

    parts = [Profile(path) for path in tmp_path.glob("test?*.cairn")]
    assert len(parts) > 1 and by_pair(parts) == by_pair([recording.profile])


@pytest.mark.parametrize("source", ["perf", "timer"])
@pytest.mark.parametrize("holder, inside", [("busy", "rebuild"), ("brief", "culprit_brief")])
def test_a_running_holder_has_a_stack_from_inside_the_lock(
    tmp_path, program, source, holder, inside
):
    if source == "perf":
        require("watchpoints")
    with running(
        tmp_path, program, holder, "normal", FOREVER, flags=["--cpu", source]
    ) as recording:
        await_culprit(recording, inside)


def test_a_finding_names_the_caller_of_what_runs_with_the_lock(tmp_path, program):
    flags = ["--cpu", "timer"]
    with running(tmp_path, program, "busy", "normal", FOREVER, flags=flags) as recording:
        while not (findings := await_culprit(recording, "rebuild").report()["findings"]):
            pass
    assert re.search(r"\(locks.c:\d+\), under rebuild, holds it", findings[0]["text"]), findings


@pytest.mark.parametrize(
    "words, flags, label",
    [
        (("asleep", "readers"), (), "[unknown holder]"),
        (("busy", "normal"), ("--cpu", "off"), "[running]"),
    ],
)
def test_what_is_not_known_is_labelled(tmp_path, program, words, flags, label):
    with running(tmp_path, program, *words, FOREVER, flags=flags) as recording:
        assert not holding_of(await_culprit(recording, label), label)["holder_known"]


@pytest.mark.parametrize("flags", [(), ("-static",), ("-static", "-s")])
def test_conditions_barriers_and_joins_are_no_contention(tmp_path, flags):
    built = compile_program(PROGRAMS / "locks.c", tmp_path / "locks", *flags)
    holders = locks_of(record(tmp_path, built, "idle"))["holders"]
    # Threads that start together may meet at one of libc's own locks, but not from these.
    waiters = [names_of(waiter) for holding in holders for waiter in holding["waiters"]]
    assert not [names for names in waiters if "meet" in names or "idle_worker" in names], waiters
    assert "-s" not in flags or not holders, holders


def test_a_stripped_static_program_has_its_holder(tmp_path):
    built = compile_program(PROGRAMS / "locks.c", tmp_path / "locks", "-static", "-s")
    with running(tmp_path, built, "asleep", "normal", FOREVER) as recording:
        await_snapshot(
            recording,
            lambda locks: any(
                one["holder_waits_for"] == "sleep" and (one["lock"] or "").startswith("locks+0x")
                for one in locks["holders"]
            ),
        )


@pytest.mark.parametrize(
    "way, name", [("mutex", "LEDGER"), ("reading", "TABLE"), ("writing", "TABLE")]
)
def test_rusts_locks_are_charged_to_the_thread_that_releases(tmp_path, rust_program, way, name):
    with running(tmp_path, rust_program, way) as recording:
        profile = await_culprit(recording, "culprit")
    assert holding_of(profile, "culprit")["lock"] == f"locks::{name}"
    waiters = [one for holding in locks_of(profile)["holders"] for one in holding["waiters"]]
    assert not any("idle" in names_of(waiter) for waiter in waiters), waiters


def test_rusts_locks_are_seen_without_symbols_and_its_conditions_are_not(tmp_path, rust_program):
    run("strip", "-o", tmp_path / "locks", rust_program)
    with running(tmp_path, tmp_path / "locks", "mutex") as recording:
        profile = await_snapshot(recording, lambda locks: locks["total"] > ENOUGH_MICROSECONDS)
    symbols = run("nm", "--demangle", rust_program).stdout
    ledger = int(re.search(r"(\w+) . locks::LEDGER", symbols)[1], 16)
    names = {holding["lock"] for holding in locks_of(profile)["holders"]}
    assert f"locks+{ledger:#x}" in names, names
    ready = int(re.search(r"(\w+) . locks::READY", symbols)[1], 16)
    assert f"locks+{ready:#x}" not in names, names


def test_a_holders_calls_are_never_interrupted(tmp_path, program):
    with running(tmp_path, program, "polling", "normal", FOREVER) as recording:
        await_culprit(recording, "culprit_polling")  # which aborts at an EINTR


def has_deadlock(locks):
    return locks["deadlocks"]


def test_a_deadlock_of_rusts_locks_is_found_when_nothing_else_can_run(tmp_path, rust_program):
    with running(tmp_path, rust_program, "stuck") as recording:
        (deadlock,) = locks_of(await_snapshot(recording, has_deadlock))["deadlocks"]
    waits = {(one["lock"], one["at"]["name"], one["holder_tid"]) for one in deadlock["threads"]}
    assert waits == {(f"locks::{name}", "locks::take_both", None) for name in ("LEDGER", "INDEX")}


@pytest.mark.parametrize(
    "way, functions, words",
    [
        ("two", ["philosopher"] * 2, "wait for each other"),
        ("three", ["philosopher"] * 3, "3 threads wait for each other, as in philosopher"),
        ("self", ["take_big_lock"], "big_lock, which its own thread holds already"),
        ("ended", ["take_big_lock"], "big_lock, whose holder has ended"),
        ("join", ["take_big_lock", "get_stuck"], "wait for each other"),
        ("upgrade", ["get_stuck"], "table_lock, and no thread is left that could release it"),
    ],
)
def test_a_deadlock_is_called_one_and_outlasts_a_kill(tmp_path, program, way, functions, words):
    with running(tmp_path, program, "stuck", way) as recording:
        await_snapshot(recording, has_deadlock)
    report = recording.profile.report()
    (deadlock,) = report["locks"]["deadlocks"]
    threads = deadlock["threads"]
    assert [thread["at"]["name"] for thread in threads] == functions, deadlock
    assert deadlock["cycle"] == (way not in ("ended", "upgrade")), deadlock
    if deadlock["cycle"]:
        assert [one["holder_tid"] for one in threads] == [
            one["tid"] for one in [*threads[1:], threads[0]]
        ]
    (finding,) = report["findings"]
    assert finding["kind"] == "deadlock" and words in finding["text"], finding


@pytest.mark.needs("ptrace", "sibling")
@pytest.mark.needs("perf_events")
def test_an_ordinary_user_sees_the_deadlock_of_a_running_process(program):
    user = NOBODY if os.geteuid() == 0 else {}
    with public_copies(program) as (tool, copy), Live(copy, "stuck", "two", **user) as target:
        copy.parent.chmod(0o777)
        target.expect("stuck\n")
        launcher = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if user else []
        with Recorder(copy.parent, target.pid, launcher=launcher, command=tool) as recorder:
            recorder.await_start()
            await_snapshot(recorder, has_deadlock)
            text = recorder.stop()
    assert f"Deadlock in locks (pid {target.pid}): 2 threads can never go on" in text, text
    assert (
        len(re.findall(r"for the lock forks\[[01]\], which thread \d+ holds\n +philosopher", text))
        == 2
    )


@pytest.mark.parametrize("way", ["timed", "forked"])
def test_a_time_limit_or_a_holder_that_forked_is_no_deadlock(tmp_path, program, way):
    with running(tmp_path, program, "stuck", way) as recording:
        await_snapshot(recording, lambda locks: locks["total"] > 1_500_000)
    assert not locks_of(recording.profile)["deadlocks"]


def test_a_deadlock_that_ends_was_none(tmp_path, program):
    with running(tmp_path, program, "stuck", "handed") as recording:
        await_snapshot(recording, has_deadlock)
        recording.send()
        recording.expect("released\n")
        await_snapshot(recording, lambda locks: not locks["deadlocks"])


def test_nor_was_one_whose_thread_ends_at_once(tmp_path, program):
    with running(tmp_path, program, "stuck", "rescued") as recording:
        await_snapshot(recording, has_deadlock)
        recording.send()
        await_snapshot(recording, lambda locks: not locks["deadlocks"])


@pytest.mark.parametrize("kind", ["sleep", "io", "child", "condition"])
def test_the_summary_says_what_the_run_waited_for_and_not_the_idle_pool(tmp_path, program, kind):
    with running(tmp_path, program, "waits", kind) as recording:
        snapshot = Profile(tmp_path / "snapshot.cairn")

        def leads(_):
            places = snapshot.report()["waiting"]["places"]
            own = [(place["kind"], place["name"]) for place in places if place["kind"] != "cpu"]
            return (kind, "wait_in_way") in own[:2] and all(
                name != "idle_worker" or what == "lock" for what, name in own
            )

        await_snapshot(recording, leads)
    assert "\nWait " in cairn("report", snapshot.path).stdout


def test_where_it_was_not_recorded_it_is_absent(tmp_path):
    old = ROOT / "tests/fixtures/profiles/version-1.cairn"
    assert "no metric 'contention'" in cairn("locks", old, status=1).stderr
    assert Profile(old).report()["waiting"] is None
    without = record(tmp_path, "true", flags=["--wall", "off"])
    assert "it needs --wall on" in cairn("locks", without.path, status=1).stderr
    assert without.report()["locks"] is None
