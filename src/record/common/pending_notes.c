#include "record/common/pending_notes.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_SUBJECTS_NAMED = 5 };

/* A note is the first text, the subjects, and the second. `counts` names what was counted.
 * With no first text, the subjects were not followed, and the second says why. */
static const struct {
    const char *before, *after, *counts;
    enum note_kind kind;
} wordings[REASON_COUNT] = {
#define NOT_SEEN(verdict, why) \
    [REASON_NOT_FOLLOWED + verdict] = {NULL, why, NULL, NOTE_NOT_FOLLOWED}
    NOT_SEEN(EXEC_FOLLOWED,
             "it never reported to Cairn. It may have ended while it was being loaded, "
             "or run in a sandbox; if so, run `cairn record` inside the sandbox."),
    NOT_SEEN(EXEC_MISSING, "it never reported to Cairn. Try starting it by its full path."),
    NOT_SEEN(EXEC_STATIC, "it is statically linked, so it cannot load Cairn's agent. "
                          "Link it dynamically (without -static)."),
    NOT_SEEN(EXEC_PRIVILEGED,
             "it is set-uid, set-gid or has file capabilities, so the loader refuses "
             "Cairn's agent. Record a copy without them."),
    NOT_SEEN(EXEC_OTHER_ARCHITECTURE,
             "it is built for another architecture than " PROCESSOR_NAME ", and what it "
             "runs is not followed. Record a 64-bit build."),
    NOT_SEEN(EXEC_OTHER_LIBC,
             "it uses another libc (such as musl) or a glibc before 2.35, and what it "
             "runs is not followed. Record a build for this system's glibc."),
    NOT_SEEN(EXEC_AGENT_OUT_OF_REACH,
             "it runs as a user, or under a root folder, that cannot read "
             "Cairn's agent. Install Cairn where it can, on a path without spaces."),
    NOT_SEEN(EXEC_OTHER_RECORDING, "another `cairn record` was recording it. See that profile."),
    [REASON_UNSEEN + WIRE_UNSEEN_OWN_MALLOC] =
        {"The heap of ",
         " was not seen, apart from what it passes on to a shared allocator: the executable "
         "defines malloc itself, and Cairn has not hooked it. Build it with the system's "
         "allocator, "
         "or link its own as a shared library.",
         NULL, NOTE_OWN_MALLOC},
    [REASON_UNSEEN +
        WIRE_UNSEEN_UNHOOKED] = {"Only the standard allocation functions were seen in ",
                                 ": Cairn could not "
                                 "redirect the others, such as the allocator's own operator new.",
                                 NULL, NOTE_UNHOOKED_FUNCTIONS},
    [REASON_UNSEEN + WIRE_UNSEEN_BULK_FREE] =
        {"Peak and leaks are too high for ",
         ": its allocator freed a whole arena at once, and those blocks still count as live.", NULL,
         NOTE_PEAK_TOO_HIGH},
    [REASON_UNSEEN + WIRE_UNSEEN_REWRITTEN] =
        {"Part of the heap of ",
         " may not have been seen: it pointed its calls of malloc at another function as it ran.",
         NULL, NOTE_UNHOOKED_FUNCTIONS},
    [REASON_UNSEEN + WIRE_UNSEEN_NO_TIMER] =
        {"CPU time is " PROFILE_UNSAMPLED " in ",
         ": the system refused a timer. Raise `ulimit -i`, or use --cpu perf.", "threads",
         NOTE_NO_TIMER},
    [REASON_UNSEEN + WIRE_UNSEEN_TIMER_STOPPED] =
        {"Some CPU time is " PROFILE_UNSAMPLED " in ",
         ": the program stopped a timer. It reset or held back the timer's signal, has a signal "
         "stack too small for it, or has a seccomp filter. Use --cpu perf.",
         NULL, NOTE_CPU_UNSAMPLED},
#define LINKED(reason, why)                                                                 \
    [REASON_UNSEEN + reason] = {"Part or all of the heap of ", " was not seen: " why, NULL, \
                                NOTE_UNHOOKED_FUNCTIONS}
    LINKED(WIRE_UNSEEN_UNPATCHED,
           "a function of the allocator that is linked into it cannot be hooked safely. Build that "
           "with -fpatchable-function-entry=5 and without LTO, or as a shared library."),
    LINKED(WIRE_UNSEEN_INLINED,
           "the compiler has inlined its allocator into other functions. Build the allocator apart "
           "and without LTO, or name those functions with --allocator."),
    LINKED(WIRE_UNSEEN_UNWRITABLE,
           "Cairn could not patch the allocator that is linked into it. Remove breakpoints and "
           "probes from that, allow writable code, or link it as a shared library."),
    LINKED(WIRE_UNSEEN_RUNNING,
           "the allocator that is linked into it cannot be patched while threads run. Start "
           "profiling before they do, or use `cairn record`."),
    LINKED(WIRE_UNSEEN_NO_PATCHER, "it has an allocator linked in, which Cairn can hook only on "
                                   "x86-64. Link that as a shared library."),
    LINKED(WIRE_UNSEEN_NO_DECODER, "it has an allocator linked in, and to hook that Cairn needs "
                                   "the Capstone library. Install libcapstone."),
    [REASON_UNSEEN +
        WIRE_UNSEEN_CLIENT_REQUESTS] = {"Figures of pools may be wrong or missing in ",
                                        ": Cairn cannot follow all its requests to Valgrind. Name "
                                        "the pool's functions with --pool.",
                                        NULL, NOTE_NAMED_FUNCTIONS},
    [REASON_UNSEEN + WIRE_UNSEEN_OLD_PLAN] =
        {"--allocator and --pool are those of the first recording of ",
         ": Cairn patches each file of a process only once. Restart it to name other functions.",
         NULL, NOTE_UNHOOKED_FUNCTIONS},
    [REASON_UNSEEN + WIRE_UNSEEN_NO_PLAN] =
        {"Part of the heap of ",
         " may not have been seen: the recorder was stopped or too busy to look for an allocator "
         "in a file that it loaded. Record it again.",
         NULL, NOTE_UNHOOKED_FUNCTIONS},
#define NAMED(reason, before, after) [reason] = {before, after, NULL, NOTE_NAMED_FUNCTIONS}
    NAMED(REASON_NAMED_MISSING, "No function was found by the name of ",
          ". Check the spelling, keep the program's symbols, and mark the function noinline."),
    NAMED(REASON_NAMED_UNPATCHED, "Calls of ",
          " were not seen, as it cannot be hooked safely; if it frees, neither were those of the "
          "functions that go with it. On x86-64, build it with -fpatchable-function-entry=5."),
    NAMED(REASON_NAMED_INLINED, "Some or all calls of ",
          " were not seen: the compiler has inlined or copied it. Mark it noinline, and noclone "
          "for GCC."),
    NAMED(REASON_NAMED_ALTERED, "Calls of ",
          " were not seen: the compiler has changed its arguments. Do not make it static, and "
          "build without LTO."),
    NAMED(REASON_NAMED_AMBIGUOUS, "Several functions go by the name of ",
          ", so none was hooked. Give each one's linkage name, as `nm` prints it."),
    [REASON_UNKNOWN_FREES] = {"Figures are too low for ",
                              ": it freed blocks whose allocation Cairn "
                              "did not see, or freed them twice.",
                              "frees", NOTE_UNKNOWN_FREES},
    [REASON_MISSED_FREES] = {"Peak and leaks may be too high for ",
                             ": its allocator reused blocks "
                             "whose release Cairn did not see.",
                             "blocks", NOTE_MISSED_FREES},
    [REASON_PAUSED] = {"The allocations, CPU time and wall time of ",
                       " are left out from cairn_pause to cairn_resume. RSS, mappings and the "
                       "allocator's own figures take in those stretches.",
                       NULL, NOTE_PAUSED},
    [REASON_UNKNOWN_POOL_FREES] =
        {"Figures of pools may be wrong in ",
         ": it freed blocks that the pool did not hold. Call cairn_pool_alloc for each block, or "
         "give --pool every function that allocates.",
         "frees", NOTE_UNKNOWN_POOL_FREES},
    [REASON_POOL_OVERFLOW] =
        {"Figures of pools are too low in ",
         ": blocks of 1 TiB or more are left out. Check the sizes given to cairn_pool_alloc.",
         "blocks", NOTE_POOL_OVERFLOW},
    [REASON_NO_TABLES] =
        {"Stacks through ",
         " may lack frames: it has code without unwind tables, where "
         "frame pointers were followed. Build it with -fasynchronous-unwind-tables.",
         NULL, NOTE_INCOMPLETE_STACKS},
    [REASON_UNWATCHED] = {"The peak of the whole tree may be too high: Cairn could not see when ",
                          " ended, in a PID namespace that is cut off from it. Run `cairn record` "
                          "inside the sandbox.",
                          NULL, NOTE_PEAK_TOO_HIGH},
    [REASON_GAP + WIRE_GAP_SANDBOX] =
        {"Recording stopped early in ",
         ": it installed a seccomp filter under which Cairn's "
         "agent could have got it killed. Turn its sandbox off to record the rest.",
         NULL, NOTE_EVENTS_MISSING},
    [REASON_GAP +
        WIRE_GAP_SHELL] = {"What ",
                           " ran through system, popen or wordexp was not followed: the shell "
                           "could not be given Cairn's agent. Install Cairn where it can read it, "
                           "and keep LD_PRELOAD.",
                           NULL, NOTE_EVENTS_MISSING},
    [REASON_GAP + WIRE_GAP_NO_COUNTER] =
        {"Recording stopped early in ",
         ": it used PR_SET_TSC to forbid reading the processor's counter, which is Cairn's clock.",
         NULL, NOTE_EVENTS_MISSING},
    [REASON_GAP +
        WIRE_GAP_UNPATCHED] = {"Part or all of the heap of ",
                               " was not seen: Cairn could not patch the allocator that is linked "
                               "into it while it ran. Try again, or start it with `cairn record`.",
                               NULL, NOTE_EVENTS_MISSING},
    [REASON_GAP +
        WIRE_GAP_UNJOINED] = {"The heap of ",
                              " is missing: it was running already, and Cairn could not join it. "
                              "Try again, or start the program with `cairn record`.",
                              NULL, NOTE_EVENTS_MISSING},
#define NO_RING(gap, why)                                                                 \
    [REASON_GAP + gap] = {"A thread of ", " got no memory to report through: " why, NULL, \
                          NOTE_EVENTS_MISSING}
    NO_RING(WIRE_GAP_NO_SLOT,
            "Cairn has room for 32,768 threads, or one for each MiB that `ulimit -f` allows."),
    NO_RING(WIRE_GAP_MEMORY_LIMIT,
            "the process is at its limit. Raise `ulimit -v` or `ulimit -d`."),
    NO_RING(WIRE_GAP_LOCK_LIMIT, "the process may lock no more. Raise `ulimit -l`."),
    NO_RING(WIRE_GAP_NO_MAPPING, "the process has all the mappings that vm.max_map_count allows, "
                                 "or the system is out of memory."),
    NO_RING(WIRE_GAP_REFUSED, "a seccomp filter refuses to map it, or could kill the program for "
                              "that. Turn the sandbox off."),
    [REASON_DAMAGED_RING] =
        {"Figures are incomplete for ",
         ": it overwrote the memory through which it reports "
         "to Cairn, and later events were dropped. Look for a wild write in it.",
         NULL, NOTE_EVENTS_MISSING},
    [REASON_DAMAGED_CONTROL] =
        {"Figures are incomplete for ",
         ": one overwrote the memory that they share with Cairn, and recording stopped there. "
         "Look for a wild write.",
         NULL, NOTE_EVENTS_MISSING},
};

void pending_notes_add(struct pending_notes *notes, enum note_reason reason, const char *subject,
                       uint64_t count)
{
    if (!count)
        return;
    string_id id = string_table_add(&notes->subjects, subject);
    uint64_t number = map_get(&notes->by_key, map_pair(reason, id));
    if (!number) {
        number = VEC_PUSH(notes->list, (struct pending_note){reason, id, 0}) + 1;
        map_put(&notes->by_key, map_pair(reason, id), number);
    }
    notes->list.items[number - 1].count += count;
}

void pending_notes_copy(struct pending_notes *to, const struct pending_notes *from)
{
    VEC_EACH (note, from->list)
        pending_notes_add(to, note->reason, string_table_get(&from->subjects, note->subject),
                          note->count);
}

/* Writes the first few subjects, and puts them in `named`. Returns how many those are. */
static size_t list_subjects(const struct pending_notes *notes, enum note_reason reason,
                            const char *named[MAX_SUBJECTS_NAMED], FILE *out)
{
    size_t count = 0, more = 0;
    VEC_EACH (note, notes->list) {
        if (note->reason != reason)
            continue;
        if (count == MAX_SUBJECTS_NAMED) {
            more++;
            continue;
        }
        named[count] = string_table_get(&notes->subjects, note->subject);
        fprintf(out, "%s%s", count ? ", " : "", named[count]);
        if (wordings[reason].counts)
            fprintf(out, " (%s: %" PRIu64 ")", wordings[reason].counts, note->count);
        count++;
    }
    if (more)
        fprintf(out, " and %zu more", more);
    return count;
}

static struct note *word_note(enum note_reason reason, const char *subjects,
                              const struct record_settings *settings, struct notes *notes)
{
    enum note_kind kind = wordings[reason].kind;
    const char *before = wordings[reason].before, *after = wordings[reason].after;
    if (settings->counted.count && reason == REASON_GAP + WIRE_GAP_UNPATCHED)
        return notes_add(
            notes, kind,
            "No calls were counted in %s, nor was a linked allocator seen: Cairn could not patch "
            "it while it ran. Try again, or start it with `cairn record`.",
            subjects);
    if (settings->counted.count && reason == REASON_PAUSED)
        return notes_add(notes, kind, "%s%s%s No calls were counted in them.", before, subjects,
                         after);
    if (settings->counted.count && !before)
        return notes_add(notes, kind, "The calls of %s were not counted%s: %s", subjects,
                         settings->heap ? ", nor its heap seen" : "", after);
    if (before)
        return notes_add(notes, kind, "%s%s%s", before, subjects, after);
    if (settings->cpu != PROFILE_CPU_TIMER)
        return notes_add(notes, kind, "The heap of %s was not seen: %s", subjects, after);
    if (settings->heap)
        return notes_add(notes, kind, "The heap of %s was not seen, nor its CPU time sampled: %s",
                         subjects, after);
    return notes_add(notes, kind, "The CPU time of %s was not sampled: %s", subjects, after);
}

void pending_notes_word(const struct pending_notes *notes, const struct record_settings *settings,
                        struct profile *profile)
{
    for (enum note_reason reason = 0; reason < REASON_COUNT; reason++) {
        const char *named[MAX_SUBJECTS_NAMED];
        char *subjects;
        size_t size;
        FILE *out = check_allocation(open_memstream(&subjects, &size));
        size_t count = list_subjects(notes, reason, named, out);
        fclose(out);
        struct note *note = count ? word_note(reason, subjects, settings, &profile->notes) : NULL;
        for (size_t i = 0; i < count; i++)
            note_add_subject(note, named[i]);
        if (note && (note->gaps & GAP_HOOKS) == GAP_HOOKS && settings->cpu == PROFILE_CPU_TIMER)
            note->gaps |= GAP_CPU | GAP_WAITS; /* timers report through the agent too */
        if (note && settings->counted.count &&
            ((note->gaps & GAP_HOOKS) == GAP_HOOKS || reason == REASON_PAUSED))
            note->gaps |= GAP_CALLS;
        free(subjects);
    }
}

void pending_notes_free(struct pending_notes *notes)
{
    VEC_FREE(notes->list);
    string_table_free(&notes->subjects);
    map_free(&notes->by_key);
}
