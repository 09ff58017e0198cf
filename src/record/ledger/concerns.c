#include "record/ledger/concerns.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_SUBJECTS_NAMED = 5 };

/* A warning is the first text, the subjects, and the second. `counts` names what was counted.
 * With no first text, the subjects were not followed, and the second says why. */
static const struct {
    const char *before, *after, *counts;
    uint32_t gaps;
} wordings[CONCERN_KINDS] = {
#define NOT_SEEN(verdict, why) [CONCERN_NOT_FOLLOWED + verdict] = {NULL, why, NULL, GAP_HOOKS}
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
    [CONCERN_UNSEEN + WIRE_UNSEEN_OWN_MALLOC] =
        {"The heap of ",
         " was not seen, apart from what it passes on to a shared allocator: the executable "
         "defines malloc itself. Build it with the system's allocator, or link its own as a shared "
         "library.",
         NULL, GAP_HEAP},
    [CONCERN_UNSEEN +
        WIRE_UNSEEN_UNHOOKED] = {"Only the standard allocation functions were seen in ",
                                 ": the system refused to let Cairn "
                                 "redirect the others, such as the allocator's own operator new.",
                                 NULL, GAP_HEAP},
    [CONCERN_UNSEEN + WIRE_UNSEEN_BULK_FREE] =
        {"Peak and leaks are too high for ",
         ": blocks that mi_heap_destroy frees all at once still count as live.", NULL,
         GAP_HEAP_TOO_HIGH},
    [CONCERN_UNSEEN + WIRE_UNSEEN_NO_TIMER] =
        {"CPU time is " PROFILE_UNSAMPLED " in ",
         ": the system refused a timer. Raise `ulimit -i`, or use --cpu perf.", "threads",
         GAP_CPU_STACKS},
    [CONCERN_UNSEEN + WIRE_UNSEEN_TIMER_STOPPED] =
        {"Some CPU time is " PROFILE_UNSAMPLED " in ",
         ": Cairn stopped a timer, since the program uses signal 60 itself, has a signal stack too "
         "small for it, or has a seccomp filter. Use --cpu perf.",
         NULL, GAP_CPU_STACKS},
    [CONCERN_UNKNOWN_FREES] = {"Figures are too low for ",
                               ": it freed blocks whose allocation Cairn "
                               "did not see, or freed them twice.",
                               "frees", GAP_HEAP},
    [CONCERN_MISSED_FREES] = {"Peak and leaks may be too high for ",
                              ": its allocator reused blocks "
                              "whose release Cairn did not see.",
                              "blocks", GAP_HEAP_TOO_HIGH},
    [CONCERN_PAUSED] = {"The allocations, CPU time and wall time of ",
                        " are left out from cairn_pause to cairn_resume. RSS, mappings and the "
                        "allocator's own figures take in those stretches.",
                        NULL, GAP_HEAP | GAP_POOLS | GAP_CPU | GAP_FAULTS | GAP_WALL},
    [CONCERN_UNKNOWN_POOL_FREES] = {"Figures of pools may be wrong in ",
                                    ": cairn_pool_free named blocks that the pool did not hold. "
                                    "Call cairn_pool_alloc for each block.",
                                    "frees", GAP_POOLS},
    [CONCERN_POOL_OVERFLOW] =
        {"Figures of pools are too low in ",
         ": blocks of 1 TiB or more are left out. Check the sizes given to cairn_pool_alloc.",
         "blocks", GAP_POOLS},
    [CONCERN_NO_TABLES] =
        {"Stacks through ",
         " may lack frames: it has code without unwind tables, where "
         "frame pointers were followed. Build it with -fasynchronous-unwind-tables.",
         NULL, GAP_NONE},
    [CONCERN_UNWATCHED] = {"The peak of the whole tree may be too high: Cairn could not see when ",
                           " ended, in a PID namespace that is cut off from it. Run `cairn record` "
                           "inside the sandbox.",
                           NULL, GAP_HEAP_TOO_HIGH},
    [CONCERN_GAP + WIRE_GAP_SANDBOX] =
        {"Recording stopped early in ",
         ": it installed a seccomp filter under which Cairn's "
         "agent could have got it killed. Turn its sandbox off to record the rest.",
         NULL, GAP_HOOKS},
    [CONCERN_GAP +
        WIRE_GAP_SHELL] = {"What ",
                           " ran through system or popen was not followed: the shell could not "
                           "read Cairn's agent. Install Cairn where it can.",
                           NULL, GAP_HOOKS},
    [CONCERN_GAP + WIRE_GAP_NO_RING] = {"A thread of ",
                                        " could not map the memory through which it reports. "
                                        "Raise `ulimit -v`, `ulimit -l` or `ulimit -f`.",
                                        NULL, GAP_HOOKS},
    [CONCERN_GAP +
        WIRE_GAP_NAMESPACE] = {"Part of the heap of ",
                               " was not seen: libraries loaded with dlmopen or LD_AUDIT "
                               "have a libc of their own. Load them with dlopen.",
                               NULL, GAP_HEAP | GAP_MAPPINGS},
    [CONCERN_DAMAGED_RING] =
        {"Figures are incomplete for ",
         ": it overwrote the memory through which it reports "
         "to Cairn, and later events were dropped. Look for a wild write in it.",
         NULL, GAP_HOOKS},
    [CONCERN_DAMAGED_CONTROL] =
        {"Figures are incomplete for ",
         ": one overwrote the memory that they share with Cairn, and recording stopped there. "
         "Look for a wild write.",
         NULL, GAP_HOOKS},
};

void concerns_add(struct concerns *concerns, enum concern_kind kind, const char *subject,
                  uint64_t count)
{
    if (!count)
        return;
    string_id id = string_table_add(&concerns->subjects, subject);
    uint64_t number = map_get(&concerns->by_key, map_pair(kind, id));
    if (!number) {
        number = VEC_PUSH(concerns->list, (struct concern){kind, id, 0}) + 1;
        map_put(&concerns->by_key, map_pair(kind, id), number);
    }
    concerns->list.items[number - 1].count += count;
}

void concerns_copy(struct concerns *to, const struct concerns *from)
{
    VEC_EACH (concern, from->list)
        concerns_add(to, concern->kind, string_table_get(&from->subjects, concern->subject),
                     concern->count);
}

/* Returns how many there are. */
static size_t list_subjects(const struct concerns *concerns, enum concern_kind kind, FILE *out)
{
    size_t listed = 0;
    VEC_EACH (concern, concerns->list) {
        if (concern->kind != kind || listed++ >= MAX_SUBJECTS_NAMED)
            continue;
        fprintf(out, "%s%s", listed > 1 ? ", " : "",
                string_table_get(&concerns->subjects, concern->subject));
        if (wordings[kind].counts)
            fprintf(out, " (%s: %" PRIu64 ")", wordings[kind].counts, concern->count);
    }
    if (listed > MAX_SUBJECTS_NAMED)
        fprintf(out, " and %zu more", listed - MAX_SUBJECTS_NAMED);
    return listed;
}

static void warn_not_followed(struct profile *profile, const struct record_settings *settings,
                              uint32_t gaps, const char *subjects, const char *why)
{
    if (settings->cpu != PROFILE_CPU_TIMER)
        profile_warn_of_gaps(profile, gaps, "The heap of %s was not seen: %s", subjects, why);
    else if (settings->heap)
        profile_warn_of_gaps(profile, gaps,
                             "The heap of %s was not seen, nor its CPU time sampled: %s", subjects,
                             why);
    else
        profile_warn_of_gaps(profile, gaps, "The CPU time of %s was not sampled: %s", subjects,
                             why);
}

void concerns_word(const struct concerns *concerns, const struct record_settings *settings,
                   struct profile *profile)
{
    for (enum concern_kind kind = 0; kind < CONCERN_KINDS; kind++) {
        char *subjects;
        size_t size;
        FILE *out = check_allocation(open_memstream(&subjects, &size));
        size_t count = list_subjects(concerns, kind, out);
        fclose(out);
        uint32_t gaps = wordings[kind].gaps;
        if ((gaps & GAP_HOOKS) == GAP_HOOKS && settings->cpu == PROFILE_CPU_TIMER)
            gaps |= GAP_CPU | GAP_WALL; /* timers report through the agent too */
        if (count && !wordings[kind].before)
            warn_not_followed(profile, settings, gaps, subjects, wordings[kind].after);
        else if (count)
            profile_warn_of_gaps(profile, gaps, "%s%s%s", wordings[kind].before, subjects,
                                 wordings[kind].after);
        free(subjects);
    }
}

bool concerns_name(const struct profile *profile, enum concern_kind kind, const char *subject)
{
    VEC_EACH (warning, profile->warnings) {
        const char *text = profile_text(profile, *warning), *before = wordings[kind].before;
        const char *end = strstr(text, wordings[kind].after);
        if (!end || !text_starts_with(text, before))
            continue;
        text += strlen(before);
        char *subjects = xasprintf("%.*s", (int)(end - text), text);
        bool is_named = text_mentions(subjects, subject);
        free(subjects);
        return is_named;
    }
    return false;
}

void concerns_free(struct concerns *concerns)
{
    VEC_FREE(concerns->list);
    string_table_free(&concerns->subjects);
    map_free(&concerns->by_key);
}
