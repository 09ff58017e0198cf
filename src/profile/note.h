/* A note tells the user what makes figures less than exact, or helps to read them. Its text is for
 * people. Code goes by its kind, its subject and its gaps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a note says of the figures. */
enum gap {
    GAP_NONE = 0,
    /* These figures may be too low. */
    GAP_HEAP = 1,
    GAP_MAPPINGS = 2,
    GAP_POOLS = 4,
    GAP_CPU = 8,
    GAP_FAULTS = 16,
    GAP_WALL = 32,
    GAP_OTHER_METRICS = 64,
    GAP_CPU_STACKS = 128,    /* CPU time is all there, but some lacks its stack */
    GAP_HEAP_TOO_HIGH = 256, /* blocks count as live that were not */
    GAP_CONTENTION = 512,    /* this may be too low */
    GAP_CALLS = 1024,
    GAP_WAITS = GAP_WALL | GAP_CONTENTION,
    GAP_HOOKS = GAP_HEAP | GAP_MAPPINGS | GAP_POOLS,
    GAP_ALL = 2047,
};

/* Each kind's name, its number, its gaps, and whether its text has figures that vary from one
 * profile to the next. Files hold the numbers, so never change or reuse one. */
#define EACH_NOTE_KIND(DO)                                                                        \
    DO(OTHER, 0, GAP_NONE, true) /* worded elsewhere: see notes_add_foreign */                    \
    /* From the recorder. The subjects are the programs or modules that the text names. */        \
    DO(NOT_FOLLOWED, 1, GAP_HOOKS, false)                                                         \
    DO(EVENTS_MISSING, 2, GAP_HOOKS, false)                                                       \
    DO(OWN_MALLOC, 3, GAP_HEAP, false)                                                            \
    DO(UNHOOKED_FUNCTIONS, 4, GAP_HEAP, false)                                                    \
    DO(SECOND_LIBC, 5, GAP_HEAP | GAP_MAPPINGS, false)                                            \
    DO(UNKNOWN_FREES, 6, GAP_HEAP, true)                                                          \
    DO(MISSED_FREES, 7, GAP_HEAP_TOO_HIGH, true)                                                  \
    DO(PEAK_TOO_HIGH, 8, GAP_HEAP_TOO_HIGH, false)                                                \
    DO(UNKNOWN_POOL_FREES, 9, GAP_POOLS, true)                                                    \
    DO(POOL_OVERFLOW, 10, GAP_POOLS, true)                                                        \
    DO(PAUSED, 11, GAP_HEAP | GAP_POOLS | GAP_CPU | GAP_FAULTS | GAP_WAITS, false)                \
    DO(NO_TIMER, 12, GAP_CPU_STACKS, true)                                                        \
    DO(CPU_UNSAMPLED, 13, GAP_CPU_STACKS, false)                                                  \
    DO(CPU_MISSING, 14, GAP_CPU, false)                                                           \
    DO(WALL_MISSING, 15, GAP_WAITS, false)                                                        \
    DO(FEW_WALL_SAMPLES, 16, GAP_NONE, true)                                                      \
    DO(INCOMPLETE_STACKS, 17, GAP_NONE, false)                                                    \
    DO(LATE_STACKS, 18, GAP_NONE, true)                                                           \
    DO(NAMES_MISSING, 19, GAP_NONE, false)                                                        \
    DO(NAMES_AMBIGUOUS, 20, GAP_NONE, true)                                                       \
    DO(CHECKPOINT, 21, GAP_NONE, true)                                                            \
    DO(LEFT_RUNNING, 22, GAP_NONE, false)                                                         \
    DO(PROGRAM_STOPPED, 23, GAP_NONE, true)                                                       \
    DO(RECORDER_STOPPED, 24, GAP_NONE, true)                                                      \
    DO(REQUEST_IGNORED, 25, GAP_NONE, false)                                                      \
    DO(MARKS_DROPPED, 26, GAP_NONE, true)                                                         \
    DO(TIMELINE_INCOMPLETE, 27, GAP_NONE, false)                                                  \
    DO(DATA_MISSING, 28, GAP_ALL, false)                                                          \
    /* From intervals and merges. */                                                              \
    DO(INTERVAL, 29, GAP_NONE, true)                                                              \
    DO(INTERVAL_PEAK, 30, GAP_HEAP, true)                                                         \
    DO(SERIES_PEAK, 31, GAP_HEAP, false)                                                          \
    DO(MERGE, 32, GAP_NONE, false)                                                                \
    /* From other tools' files. */                                                                \
    DO(IMPORT, 33, GAP_NONE, false)                                                               \
    DO(IMPORT_SAMPLED, 34, GAP_HEAP, true)                                                        \
    DO(IMPORT_CUT_SHORT, 35, GAP_ALL, true)                                                       \
    DO(IMPORT_CALLEES, 36, GAP_NONE, true)                                                        \
    DO(IMPORT_PEAK, 37, GAP_HEAP, true)                                                           \
    DO(IMPORT_OVERHEAD, 38, GAP_NONE, true)                                                       \
    DO(IMPORT_UNNAMED_FILES, 39, GAP_NONE, true)                                                  \
    /* From queries, which work them out afresh. Where it matters, the metric is a subject. */    \
    DO(LOST_EVENTS, 40, GAP_HOOKS, true)                                                          \
    DO(LOST_HEAP_SAMPLES, 41, GAP_HOOKS, true)                                                    \
    DO(LOST_CPU_SAMPLES, 42, GAP_CPU_STACKS, true)                                                \
    DO(ESTIMATES, 43, GAP_NONE, false)                                                            \
    DO(HIGHEST_STORED, 44, GAP_NONE, true)                                                        \
    DO(HIGHEST_OF_RUNS, 45, GAP_NONE, true)                                                       \
    DO(NO_KNOWN_TIME, 46, GAP_NONE, true)                                                         \
    DO(TRUNCATED, 47, GAP_NONE, true)                                                             \
    DO(UNREADABLE_SYMBOLS, 48, GAP_NONE, true)                                                    \
    DO(STRIPPED, 49, GAP_NONE, true)                                                              \
    DO(SELECTION, 50, GAP_NONE, false)  /* what a filter or a span does to the figures */         \
    DO(COMPARISON, 51, GAP_NONE, false) /* what makes two runs hard to compare */                 \
    DO(QUOTATION, 52, GAP_NONE, false)  /* repeats a note of one of several profiles */           \
    DO(BUDGET, 53, GAP_NONE, false)                                                               \
    DO(OUTPUT, 54, GAP_NONE, false)  /* what a view or an export leaves out or adds */            \
    DO(BYPASSED, 55, GAP_HEAP, true) /* memory went past the hooks; the subject is the program */ \
    DO(NOT_SCANNED, 56, GAP_NONE, false) /* why a scan that was asked for was not made */         \
    DO(UNSCANNED_PART, 57, GAP_NONE, true)                                                        \
    DO(ATTACHED, 58, GAP_HOOKS, false)         /* what came before the recording is missing */    \
    DO(NAMED_FUNCTIONS, 59, GAP_POOLS, false)  /* of an allocator, that are not wholly seen */    \
    DO(NAMES_PENDING, 60, GAP_NONE, false)     /* symbols were still being read */                \
    DO(UNSEEN_OBJECTS, 61, GAP_NONE, true)     /* that a runtime keeps in its own mappings */     \
    DO(IMPORT_TEMPORARIES, 62, GAP_NONE, true) /* their number may be far too high */             \
    /* Of --count. The subjects of the first five are all such functions. */                      \
    DO(CALLS_UNPATCHED, 63, GAP_CALLS, false)                                                     \
    DO(CALLS_INLINED, 64, GAP_CALLS, false)                                                       \
    DO(CALLS_PARTLY_INLINED, 65, GAP_CALLS, false)                                                \
    DO(CALLS_RENAMED, 66, GAP_NONE, false)                                                        \
    DO(NO_CALLS, 67, GAP_NONE, false)                                                             \
    DO(CALLS_MISSING, 68, GAP_CALLS, false)                                                       \
    DO(INLINING_UNKNOWN, 69, GAP_NONE, false)

enum note_kind {
#define NOTE_ENUMERATOR(name, number, gaps, has_figures) NOTE_##name = (number),
    EACH_NOTE_KIND(NOTE_ENUMERATOR)
};

struct note {
    enum note_kind kind; /* a later release's file may give any number */
    uint32_t gaps;       /* its kind's, and any that were added */
    bool is_from_merge;  /* a merge wrote or reworded it, so its text speaks of a sum */
    char *subjects;      /* each between two newlines; "" for none */
    char *text;
};

/* A VEC that owns its notes. */
struct notes {
    struct note *items;
    size_t count, capacity;
};

/* These return the new note, which stays where it is until the next is added. */
struct note *notes_add(struct notes *notes, enum note_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
struct note *notes_add_copy(struct notes *notes, const struct note *note, const char *prefix);

/* For a text that this release did not word. It is like those that differ only in numbers. */
struct note *notes_add_foreign(struct notes *notes, const char *prefix, const char *text);

void notes_add_all(struct notes *notes, const struct notes *others);

/* Does nothing if a note has that text already. */
void notes_add_once(struct notes *notes, enum note_kind kind, const char *text);

/* Returns the note. */
struct note *note_add_subject(struct note *note, const char *subject);
bool note_is_about(const struct note *note, const char *subject);

/* The first that says the same as `note`, perhaps with other figures; or NULL. */
struct note *notes_find_like(const struct notes *notes, const struct note *note);

bool notes_have(const struct notes *notes, enum note_kind kind);

void notes_free(struct notes *notes);

/* The first release stored only the text and the gaps of a note. This adds such a note, with the
 * kind and the subjects that its words show. */
struct note *notes_add_old(struct notes *notes, const char *text);
