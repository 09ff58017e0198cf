/* The only code that reads a note's words. They are the first release's, so they never change. */
#include "profile/note.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>

#define MERGED "In one of the merged profiles: "

/* The first row that fits counts. Subjects stand between `start` and `after`. A note that is not
 * here has no subject and no figures that matter, so its text and gaps are all that it needs. */
static const struct {
    enum note_kind kind;
    const char *start, *after;
} wordings[] = {
    {NOTE_OWN_MALLOC, "The heap of ", " was not seen, apart from"},
    {NOTE_NOT_FOLLOWED, "The heap of ", " was not seen"},
    {NOTE_NOT_FOLLOWED, "The CPU time of ", " was not sampled: "},
    {NOTE_EVENTS_MISSING, "Recording stopped early in ", ": it installed"},
    {NOTE_EVENTS_MISSING, "Figures are incomplete for ", ": it overwrote"},
    {NOTE_UNHOOKED_FUNCTIONS, "Only the standard allocation functions were seen in ", ": the sys"},
    {NOTE_UNKNOWN_FREES, "Figures are too low for ", ": it freed"},
    {NOTE_MISSED_FREES, "Peak and leaks may be too high for ", ": its allocator"},
    {NOTE_UNKNOWN_POOL_FREES, "Figures of pools may be wrong in ", ": cairn_pool_free"},
    {NOTE_POOL_OVERFLOW, "Figures of pools are too low in ", ": blocks of"},
    {NOTE_PAUSED, "The allocations, CPU time and wall time of ", " are left out from"},
    {NOTE_NO_TIMER, "CPU time is [unsampled] in ", ": the system refused"},
    {NOTE_FEW_WALL_SAMPLES, "To keep the cost down with so many busy threads", NULL},
    {NOTE_LATE_STACKS, "% of CPU stacks were deeper", NULL},
    {NOTE_NAMES_AMBIGUOUS, "Some generated code may have the wrong name", NULL},
    {NOTE_NAMES_PENDING, "Some functions have no names: their symbols were still", NULL},
    {NOTE_CHECKPOINT, "This is a checkpoint from ", NULL},
    {NOTE_PROGRAM_STOPPED, "A debugger kept the program stopped", NULL},
    {NOTE_RECORDER_STOPPED, "The recorder was stopped for", NULL},
    {NOTE_MARKS_DROPPED, " marks were dropped", NULL},
    {NOTE_INTERVAL, "This is a part of a longer recording", NULL},
    {NOTE_INTERVAL_PEAK,
     "The peak is the highest of the instants that were stored; between them the heap may have "
     "reached",
     NULL},
    {NOTE_SERIES_PEAK, "The peak is the highest of the instants that were stored", NULL},
};

/* The list is like "a (frees: 3), b (frees: 1) and 2 more". */
static void add_subjects(struct note *note, const char *start, const char *end)
{
    char *list = xasprintf("%.*s", (int)(end - start), start), *more = strstr(list, " and ");
    if (more && strcmp(more + 5 + strspn(more + 5, "0123456789"), " more") == 0)
        *more = '\0';
    for (char *name = list, *comma; name; name = comma ? comma + 2 : NULL) {
        if ((comma = strstr(name, ", ")))
            *comma = '\0';
        char *count = strrchr(name, '(');
        if (count && count > name && strstr(count, ": "))
            count[-1] = '\0';
        note_add_subject(note, name);
    }
    free(list);
}

struct note *notes_add_old(struct notes *notes, const char *text)
{
    const char *own = text + (text_starts_with(text, MERGED) ? strlen(MERGED) : 0);
    own += strspn(own, "0123456789.");
    struct note *note = NULL;
    for (size_t i = 0; !note && i < COUNT_OF(wordings); i++) {
        if (!text_starts_with(own, wordings[i].start))
            continue;
        const char *start = own + strlen(wordings[i].start);
        const char *end = wordings[i].after ? strstr(start, wordings[i].after) : start;
        note = end ? notes_add(notes, wordings[i].kind, "%s", text) : NULL;
        if (note && end > start)
            add_subjects(note, start, end);
    }
    note = note ? note : notes_add_foreign(notes, "", text);
    note->is_from_merge = strstr(text, "merged profiles");
    return note;
}
