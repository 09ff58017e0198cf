/* Says which heaps were not seen, wholly or in part. */
#include "query/notes/notes.h"

#include "base/listing.h"
#include "base/quantity.h"

enum { MAX_BYPASS_NOTES = 3 };

bool note_tells_of_unseen_heap(const struct note *note)
{
    return note->kind == NOTE_BYPASSED || note->kind == NOTE_NOT_FOLLOWED ||
           note->kind == NOTE_OWN_MALLOC || note->kind == NOTE_UNHOOKED_FUNCTIONS ||
           note->kind == NOTE_SECOND_LIBC;
}

bool heap_was_wholly_seen(const struct profile *profile, const struct profile_process *process)
{
    VEC_EACH (note, profile->notes)
        if (note_tells_of_unseen_heap(note) && note->kind != NOTE_NOT_FOLLOWED &&
            note_is_about(note, profile_text(profile, process->name)))
            return false;
    return process->allocator && !process->unseen_bytes;
}

/* The recorder explains an unseen heap where it knows the reason. */
static bool is_explained(const struct profile *profile, const char *program)
{
    VEC_EACH (note, profile->notes)
        if (note->gaps & GAP_HEAP && note_is_about(note, program))
            return true;
    return false;
}

static bool has_stated_cause(const struct profile *profile, const char *program)
{
    VEC_EACH (note, profile->notes)
        if (note->kind == NOTE_EVENTS_MISSING ||
            (note_tells_of_unseen_heap(note) && note_is_about(note, program)))
            return true;
    return profile->lost_events;
}

static void note_bypass(struct notes *notes, const struct profile *profile,
                        const struct profile_process *process)
{
    const char *name = profile_text(profile, process->name);
    const char *allocator = profile_text(profile, process->unseen_allocator);
    char size[SIZE_TEXT_BYTES];
    size_format((double)process->unseen_bytes, size);
    struct note *note;
    if (has_stated_cause(profile, name))
        note = notes_add(notes, NOTE_BYPASSED,
                         "About %s of the memory of %s is missing from the heap's figures.", size,
                         name);
    else if (*allocator)
        note = notes_add(
            notes, NOTE_BYPASSED,
            "About %s of the heap of %s was not seen: it calls a linked-in copy of %s, whose "
            "functions Cairn has not found, or that were inlined. If the file is stripped, install "
            "its debug file or record an unstripped build; otherwise name them with --allocator.",
            size, name, allocator);
    else
        note =
            notes_add(notes, NOTE_BYPASSED,
                      "About %s of the heap of %s was not seen: it got that memory past Cairn's "
                      "hooks, by direct system calls or by calling an allocator's code directly. "
                      "Build or configure it to call malloc and mmap through libc.",
                      size, name);
    note->gaps |= *allocator ? GAP_NONE : GAP_MAPPINGS;
    note_add_subject(note, name);
}

/* NULL if none is left. */
static const struct profile_process *find_largest_untold(const struct query *query,
                                                         const struct notes *told)
{
    const struct profile *profile = query->profile;
    const struct profile_process *largest = NULL;
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        bool is_candidate = query->process_selected[i] &&
                            process->unseen_bytes > (largest ? largest->unseen_bytes : 0);
        for (size_t j = 0; is_candidate && j < told->count; j++)
            is_candidate = !note_is_about(&told->items[j], profile_text(profile, process->name));
        largest = is_candidate ? process : largest;
    }
    return largest;
}

struct notes bypass_notes_collect(const struct query *query)
{
    struct notes notes = {0};
    const struct profile_process *process;
    while ((process = find_largest_untold(query, &notes)) && notes.count < MAX_BYPASS_NOTES)
        note_bypass(&notes, query->profile, process);
    if (process)
        notes_add(&notes, NOTE_BYPASSED,
                  "Parts of the heaps of further programs were not seen either.")
            ->gaps |= GAP_MAPPINGS;
    return notes;
}

void notes_add_unseen_heaps(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    struct notes bypasses = bypass_notes_collect(query);
    notes_add_all(notes, &bypasses);
    notes_free(&bypasses);
    struct listing names = {0};
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        const char *name = profile_text(profile, process->name);
        if (query->process_selected[i] && !process->allocator && !is_explained(profile, name))
            listing_add(&names, name);
    }
    if (names.length)
        notes_add(notes, NOTE_NOT_FOLLOWED,
                  "The heap of %s was not seen, and is missing from these figures.",
                  listing_finish(&names));
}
