/* The notes whose subjects are all the matches that have no count, or not a whole one. */
#include "record/counts/count_plans.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>

enum { MAX_NAMED = 5 };

/* Further bits beside those of enum count_outcome. */
enum {
    WAS_CALLED = COUNT_RENAMED << 1,
    IS_IN_LOADER = WAS_CALLED << 1,
    HAS_UNPATCHED_VERSION = IS_IN_LOADER << 1, /* of several, of which only one is in use */
};

typedef VEC(const char *) name_list;

/* Each name's bits of enum count_outcome, in all modules together. */
struct outcomes {
    struct string_table names;
    struct map bits;
};

static void add_outcome(struct outcomes *outcomes, const char *name, unsigned bits)
{
    string_id id = string_table_add(&outcomes->names, name);
    map_put(&outcomes->bits, id, map_get(&outcomes->bits, id) | bits);
}

/* glibc has several private names for most of its functions. */
static bool is_private_alias(const struct counted_name *name, const char *text)
{
    return name->outcome == COUNT_RENAMED && *text == '_';
}

static void add_module(struct outcomes *outcomes, struct counted_module *module)
{
    const struct count_plan *plan = module->plan;
    /* It has copies of many of libc's functions, for its own use. */
    bool is_loader = text_starts_with(module->name, "ld-linux");
    VEC_EACH (name, plan->names) {
        const char *text = string_table_get(&plan->strings, name->name);
        unsigned bits = name->outcome;
        if (bits & (COUNT_PLANNED | COUNT_RENAMED)) {
            if (module->is_refused || module->has_failed[name->function] ||
                !plan->functions.items[name->function].is_planned)
                bits = bits == COUNT_RENAMED ? HAS_UNPATCHED_VERSION : COUNT_UNPATCHED;
            else if (module->was_called[name->function])
                bits |= WAS_CALLED;
        }
        if (!is_private_alias(name, text) || plan->functions.count == 1)
            add_outcome(outcomes, text, is_loader ? IS_IN_LOADER : bits);
    }
    if (module->search.run)
        job_wait(module->search);
    module->search = (struct job){0};
    for (string_id id = 1; !is_loader && id < module->inlined.texts.count; id++)
        add_outcome(outcomes, string_table_get(&module->inlined, id), COUNT_INLINED);
}

/* Those of the program and the user come before those of the implementation. */
static int compare_names(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return (*a == '_') != (*b == '_') ? (*a == '_') - (*b == '_') : strcmp(a, b);
}

/* Frees the list. */
static void add_note(struct notes *notes, enum note_kind kind, const char *before, name_list names,
                     const char *after)
{
    if (!names.count)
        return;
    char *text, *subjects;
    size_t text_size, subjects_size;
    FILE *named = check_allocation(open_memstream(&text, &text_size));
    FILE *all = check_allocation(open_memstream(&subjects, &subjects_size));
    VEC_SORT(names, compare_names);
    fputc('\n', all);
    for (size_t i = 0; i < names.count; i++) {
        if (i < MAX_NAMED)
            fprintf(named, "%s%s", i ? ", " : "", names.items[i]);
        fprintf(all, "%s\n", names.items[i]);
    }
    if (names.count > MAX_NAMED)
        fprintf(named, " and %zu more", names.count - MAX_NAMED);
    bool is_listed = names.count > MAX_NAMED && kind >= NOTE_CALLS_UNPATCHED &&
                     kind <= NOTE_CALLS_PARTLY_INLINED;
    fclose(named);
    fclose(all);
    struct note *note = notes_add(notes, kind, "%s%s%s%s", before, text, after,
                                  is_listed ? " `cairn top --metric calls -n 0` lists them." : "");
    free(note->subjects);
    note->subjects = subjects;
    free(text);
    VEC_FREE(names);
}

static enum note_kind kind_of(uint64_t bits)
{
    if (bits & COUNT_UNPATCHED || bits == IS_IN_LOADER ||
        (bits & HAS_UNPATCHED_VERSION && !(bits & WAS_CALLED)))
        return NOTE_CALLS_UNPATCHED;
    if (bits & COUNT_INLINED)
        return bits & WAS_CALLED ? NOTE_CALLS_PARTLY_INLINED : NOTE_CALLS_INLINED;
    if (!(bits & WAS_CALLED))
        return NOTE_NO_CALLS;
    return bits & COUNT_PLANNED ? NOTE_OTHER : NOTE_CALLS_RENAMED;
}

static void note_functions(const struct outcomes *outcomes, struct notes *notes)
{
    static const struct {
        enum note_kind kind;
        const char *before, *after;
    } wordings[] = {
        {NOTE_CALLS_UNPATCHED, "Calls of ",
         " were not counted: Cairn cannot patch that code safely. In your own code, build with "
         "-fpatchable-function-entry=5."},
        {NOTE_CALLS_INLINED, "Calls of ",
         " were not counted: the compiler has inlined all of them. Use the attribute noinline."},
        {NOTE_CALLS_PARTLY_INLINED, "The counts of ",
         " leave out the calls that the compiler has inlined. Use the attribute noinline."},
        {NOTE_CALLS_RENAMED, "Calls of ", " are counted under another name of the same code."},
        {NOTE_NO_CALLS, "No call was made of ", "."},
    };
    for (size_t i = 0; i < COUNT_OF(wordings); i++) {
        name_list names = {0};
        MAP_EACH (entry, outcomes->bits)
            if (kind_of(entry->value) == wordings[i].kind)
                VEC_PUSH(names, string_table_get(&outcomes->names, (string_id)entry->key));
        add_note(notes, wordings[i].kind, wordings[i].before, names, wordings[i].after);
    }
}

void count_plans_add_notes(struct count_plans *plans, struct notes *notes)
{
    struct outcomes outcomes = {0};
    name_list unread = {0}, unsearched = {0}, unmatched = {0};
    VEC_EACH (item, plans->all) {
        struct counted_module *module = *item;
        if (module->is_used && module->plan)
            add_module(&outcomes, module);
        if (module->is_used && !module->plan)
            VEC_PUSH(unread, module->name);
        else if (module->is_used && module->plan->names.count && !module->knows_inlined &&
                 !module->is_refused)
            VEC_PUSH(unsearched, module->name);
    }
    VEC_EACH (pattern, plans->patterns)
        if (!pattern->has_matched && plans->by_module.count)
            VEC_PUSH(unmatched, pattern->text);
    add_note(notes, NOTE_CALLS_MISSING, "No function matches --count ", unmatched,
             ". Check the spelling, and keep the program's symbols. Without -g, Cairn cannot see a "
             "function that was inlined everywhere.");
    add_note(notes, NOTE_CALLS_MISSING, "No calls were counted in ", unread,
             ": Cairn could not read that file.");
    note_functions(&outcomes, notes);
    add_note(notes, NOTE_INLINING_UNKNOWN,
             "Inlined calls are not counted. To tell whether there are any in ", unsearched,
             ", Cairn needs debug information (-g).");
    string_table_free(&outcomes.names);
    map_free(&outcomes.bits);
}
