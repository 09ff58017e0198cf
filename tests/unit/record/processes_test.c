#include "base/memory.h"
#include "record/heap/ledger.h"
#include "record/snapshot/parts.h"
#include "unit.h"

#include <stdio.h>

#define MS ((uint64_t)1000000)

static struct ledger ledger;
static struct profile profile;
static part_list parts;

static int open_ledger(void **state)
{
    (void)state;
    ledger_init(&ledger, &(struct clock){WIRE_CLOCK_MONOTONIC, .ns_per_tick = 1});
    return 0;
}

static int close_ledger(void **state)
{
    (void)state;
    ledger_free(&ledger);
    profile_free(&profile);
    profile = (struct profile){0};
    VEC_FREE(parts);
    return 0;
}

/* Each entry has one nanosecond of CPU time, so the costs of a row count its entries. */
static struct process_entry *begin(enum process_source source, uint32_t pid, const char *name,
                                   bool is_forked, struct process_entry *parent, uint64_t start_ns)
{
    struct tally *tally = xcalloc(1, sizeof *tally);
    tally_time_costs(tally, tally_begin_thread(tally, pid, name), 0, start_ns)[COST_CPU_NS]++;
    return process_table_begin(&ledger.processes,
                               (struct process_entry){source, pid, is_forked, .parent = parent,
                                                      .start_ns = start_ns, .name = xstrdup(name),
                                                      .tally = tally});
}

static void end(struct process_entry *entry, uint64_t end_ns, enum profile_ending ending)
{
    struct tally *tally = entry->tally;
    process_table_end(&ledger.processes, entry, end_ns, ending);
    free(tally);
}

static void advance(uint64_t time_ns)
{
    for (enum process_source source = 0; source < PROCESS_SOURCES; source++)
        process_table_advance(&ledger.processes, source, time_ns);
    process_table_settle(&ledger.processes, false);
}

static void take_rows(uint64_t now_ns, bool is_final)
{
    struct pending_notes notes = {0};
    profile_free(&profile);
    profile_init(&profile);
    profile.duration_ns = now_ns;
    parts.count = 0;
    process_table_settle(&ledger.processes, is_final);
    process_rows_add(&(struct snapshot_sources){&ledger, .is_final = is_final}, &profile, &parts,
                     &notes);
    pending_notes_free(&notes);
}

static uint64_t entries_in(uint32_t row)
{
    uint64_t count = 0;
    VEC_EACH (part, parts)
        VEC_EACH (site, part->tally->time_sites)
            count += part->process == row ? site->values[COST_CPU_NS] : 0;
    return count;
}

static void check_row(uint32_t row, const char *name, uint32_t parent, uint64_t count,
                      uint64_t entries)
{
    assert_true(row < profile.processes.count);
    assert_string_equal(profile_text(&profile, profile.processes.items[row].name), name);
    assert_int_equal(profile.processes.items[row].parent, parent);
    assert_int_equal(profile.processes.items[row].count, count);
    assert_int_equal(entries_in(row), entries);
}

TEST(a_shell_that_runs_itself_again_to_get_the_agent_has_one_row)
{
    advance(0);
    struct process_entry *first = begin(SOURCE_PERF, 7, "sh", false, NULL, 0);
    end(first, MS, PROFILE_ENDING_EXEC);
    struct process_entry *second = begin(SOURCE_PERF, 7, "sh", false, first, MS);
    advance(300 * MS);
    end(begin(SOURCE_AGENT, 7, "sh", false, NULL, 400 * MS), 500 * MS, PROFILE_ENDING_UNKNOWN);
    advance(450 * MS);
    end(second, 500 * MS, PROFILE_ENDING_UNKNOWN);
    advance(1000 * MS);
    take_rows(1000 * MS, true);
    assert_int_equal(profile.processes.count, 1);
    check_row(0, "sh", PROFILE_NONE, 1, 3);
}

TEST(a_program_that_runs_itself_again_and_renames_itself_has_two_rows)
{
    advance(0);
    /* The worst informed source is the first to tell, and misses the first image. */
    end(begin(SOURCE_WALL, 7, "renamed", false, NULL, 0), 905 * MS, PROFILE_ENDING_UNKNOWN);
    process_table_advance(&ledger.processes, SOURCE_WALL, 2000 * MS);
    process_table_settle(&ledger.processes, false);
    for (int source = SOURCE_PERF; source >= SOURCE_AGENT; source -= SOURCE_PERF) {
        uint64_t loading_ns = source == SOURCE_AGENT ? MS : 0;
        struct process_entry *first = begin(source, 7, "java", false, NULL, loading_ns);
        end(first, 3 * MS, PROFILE_ENDING_EXEC);
        end(begin(source, 7, "java", false, first, 3 * MS + 40 * loading_ns), 900 * MS,
            PROFILE_ENDING_UNKNOWN);
    }
    advance(2000 * MS);
    assert_int_equal(ledger.processes.newest_by_pid.count, 0);
    take_rows(2000 * MS, true);
    assert_int_equal(profile.processes.count, 2);
    check_row(0, "java", PROFILE_NONE, 1, 2);
    check_row(1, "java", 0, 1, 3);
}

TEST(a_snapshot_while_the_loader_runs_leaves_no_second_row)
{
    advance(0);
    struct process_entry *by_perf = begin(SOURCE_PERF, 7, "program", false, NULL, 0);
    take_rows(100 * MS, false);
    check_row(0, "program", PROFILE_NONE, 1, 1);
    end(begin(SOURCE_AGENT, 7, "program", false, NULL, 200 * MS), 300 * MS, PROFILE_ENDING_UNKNOWN);
    advance(5000 * MS); /* the agent's entry must wait for the one that still runs */
    end(by_perf, 300 * MS, PROFILE_ENDING_UNKNOWN);
    take_rows(5000 * MS, true);
    assert_int_equal(profile.processes.count, 1);
    check_row(0, "program", PROFILE_NONE, 1, 2);
}

TEST(an_image_that_only_perf_events_saw_keeps_its_own_row)
{
    advance(0);
    struct process_entry *first = begin(SOURCE_PERF, 7, "static", false, NULL, 0);
    end(first, MS, PROFILE_ENDING_EXEC);
    end(begin(SOURCE_PERF, 7, "dynamic", false, first, MS), 9 * MS, PROFILE_ENDING_UNKNOWN);
    end(begin(SOURCE_AGENT, 7, "dynamic", false, NULL, 2 * MS), 8 * MS, PROFILE_ENDING_UNKNOWN);
    take_rows(10 * MS, true);
    assert_int_equal(profile.processes.count, 2);
    check_row(0, "dynamic", PROFILE_NONE, 1, 2);
    check_row(1, "static", PROFILE_NONE, 1, 1);
}

/* A shell runs commands in turn, with few pids. Wall time finds only some of them. */
TEST(many_images_are_all_counted_in_bounded_room)
{
    enum { COMMANDS = 20000, PIDS = 500 };
    uint64_t seed = 1, polled = 0, now = 0;
    advance(0);
    struct process_entry *shells[PROCESS_SOURCES] = {
        [SOURCE_AGENT] = begin(SOURCE_AGENT, 1, "sh", false, NULL, 0),
        [SOURCE_PERF] = begin(SOURCE_PERF, 1, "sh", false, NULL, 0),
        [SOURCE_WALL] = begin(SOURCE_WALL, 1, "sh", false, NULL, 0),
    };
    for (unsigned i = 0; i < COMMANDS; i++, now += 5 * MS) {
        uint32_t pid = 2 + i % PIDS;
        if (random_below(&seed, 3) == 0 && ++polled)
            end(begin(SOURCE_WALL, pid, "cc", false, shells[SOURCE_WALL], now + 6 * MS),
                now + 9 * MS, PROFILE_ENDING_UNKNOWN);
        struct process_entry *fork = begin(SOURCE_PERF, pid, "sh", true, shells[SOURCE_PERF], now);
        end(fork, now + MS, PROFILE_ENDING_EXEC);
        end(begin(SOURCE_PERF, pid, "cc", false, fork, now + MS), now + 4 * MS,
            PROFILE_ENDING_UNKNOWN);
        end(begin(SOURCE_AGENT, pid, "cc", false, shells[SOURCE_AGENT], now + 2 * MS), now + 3 * MS,
            PROFILE_ENDING_UNKNOWN);
        advance(now + 5 * MS);
        assert_true(ledger.processes.ended.count < 100);
        if (i % 3000 == 0)
            take_rows(now + 5 * MS, false);
    }
    for (enum process_source source = 0; source < PROCESS_SOURCES; source++)
        if (shells[source])
            end(shells[source], now, PROFILE_ENDING_UNKNOWN);
    take_rows(now, true);

    assert_true(ledger.processes.kept.count <= (size_t)PROCESS_SOURCES * MAX_SEPARATE_IMAGES);
    assert_int_equal(profile.processes.count, MAX_SEPARATE_IMAGES + 1);
    check_row(0, "sh", PROFILE_NONE, 1, 3 + COMMANDS);
    uint64_t images = 0, entries = 0;
    for (uint32_t row = 1; row < profile.processes.count; row++) {
        assert_int_equal(profile.processes.items[row].parent, 0);
        images += profile.processes.items[row].count;
        entries += entries_in(row);
    }
    assert_int_equal(images, COMMANDS);
    assert_int_equal(entries, (uint64_t)2 * COMMANDS + polled);
}

/* Each process forks the next and exits, and none has a row of its own. */
TEST(a_long_line_of_forks_does_not_keep_its_ancestors)
{
    enum { FORKS = 5000 };
    advance(0);
    struct process_entry *last = begin(SOURCE_WALL, 1, "daemon", false, NULL, 0);
    for (uint32_t pid = 2; pid < 2 + FORKS; pid++) {
        struct process_entry *child = begin(SOURCE_WALL, pid, "daemon", true, last, pid * MS);
        child->is_parents_work = true;
        end(last, pid * MS, PROFILE_ENDING_UNKNOWN);
        advance(pid * MS + MATCH_SLACK_NS);
        last = child;
    }
    size_t ancestors = 0;
    for (const struct process_entry *entry = last->parent; entry; entry = entry->same_as)
        ancestors++;
    assert_int_equal(ancestors, 2);
    end(last, (FORKS + 2) * MS, PROFILE_ENDING_UNKNOWN);
    take_rows((FORKS + 2) * MS, true);
    assert_int_equal(profile.processes.count, 1);
    check_row(0, "daemon", PROFILE_NONE, 1, 1 + FORKS);
}

static void expect(uint32_t pid, const char *path)
{
    static struct wire_exec exec = {.verdict = EXEC_STATIC};
    exec.pid = pid;
    snprintf(exec.path, sizeof exec.path, "%s", path);
    lineage_expect(&ledger.lineage, NULL, &exec, false, pid * MS);
}

TEST(programs_that_never_report_are_all_counted_in_bounded_room)
{
    enum { RUNS = 20000 };
    advance(0);
    expect(1, "/bin/once");
    for (uint32_t pid = 2; pid < 2 + RUNS; pid++) {
        expect(pid, "/bin/often");
        end(begin(SOURCE_PERF, pid, "often", false, NULL, pid * MS + 1), pid * MS + 2,
            PROFILE_ENDING_UNKNOWN);
        advance(pid * MS);
        assert_true(ledger.processes.newest_by_pid.count <= (size_t)2 * MAX_EXPECTED_PROGRAMS);
    }
    take_rows((RUNS + 2) * MS, true);
    assert_true(ledger.processes.kept.count <= (size_t)2 * MAX_SEPARATE_IMAGES);
    assert_int_equal(profile.processes.count, 2);
    check_row(0, "once", PROFILE_NONE, 1, 0);
    check_row(1, "often", PROFILE_NONE, RUNS, RUNS);
}

#define WITH_LEDGER(test) cmocka_unit_test_setup_teardown(test, open_ledger, close_ledger)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_LEDGER(a_shell_that_runs_itself_again_to_get_the_agent_has_one_row),
        WITH_LEDGER(a_program_that_runs_itself_again_and_renames_itself_has_two_rows),
        WITH_LEDGER(a_snapshot_while_the_loader_runs_leaves_no_second_row),
        WITH_LEDGER(an_image_that_only_perf_events_saw_keeps_its_own_row),
        WITH_LEDGER(many_images_are_all_counted_in_bounded_room),
        WITH_LEDGER(a_long_line_of_forks_does_not_keep_its_ancestors),
        WITH_LEDGER(programs_that_never_report_are_all_counted_in_bounded_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
