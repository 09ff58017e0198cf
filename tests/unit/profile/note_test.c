#include "unit.h"

#include "base/memory.h"
#include "profile/file.h"
#include "profile/note.h"

#include <string.h>

/* The first release wrote these files. */
static struct profile read_old(const char *name)
{
    struct profile profile;
    struct error error;
    char *path = xasprintf(FIXTURES "/profiles/notes/%s.cairn", name);
    if (!profile_read(&profile, path, &error))
        fail_msg("%s", error.message);
    free(path);
    return profile;
}

static void assert_note(const struct note *note, enum note_kind kind, uint32_t gaps,
                        const char *subjects)
{
    assert_int_equal(note->kind, kind);
    assert_int_equal(note->gaps, gaps);
    assert_string_equal(note->subjects, subjects);
}

TEST(kinds_are_numbered_once_and_without_holes)
{
    unsigned next = 0;
#define ASSERT_NEXT(name, number, gaps, has_figures) assert_int_equal(number, next++);
    EACH_NOTE_KIND(ASSERT_NEXT)
}

TEST(old_notes_get_kinds_and_subjects)
{
    struct profile recorded = read_old("recorded"), merged = read_old("merged");
    const struct profile *both[] = {&recorded, &merged};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        const struct note *notes = both[i]->notes.items;
        assert_note(&notes[0], NOTE_NOT_FOLLOWED, GAP_HOOKS, "\nstatic\n");
        assert_note(&notes[1], NOTE_OWN_MALLOC, GAP_HEAP, "\nown\n");
        assert_true(notes[2].kind == NOTE_PAUSED && note_is_about(&notes[2], "api"));
        assert_note(&notes[3], NOTE_UNKNOWN_POOL_FREES, GAP_POOLS, "\napi\n");
        assert_note(&notes[4], NOTE_POOL_OVERFLOW, GAP_POOLS, "\napi\n");
        assert_false(notes[0].is_from_merge);
        assert_int_equal(notes[3].is_from_merge, both[i] == &merged);
    }
    profile_free(&recorded);
    profile_free(&merged);
}

TEST(old_notes_of_two_intervals_are_alike)
{
    struct profile second = read_old("interval-2"), third = read_old("interval-3");
    assert_note(&second.notes.items[0], NOTE_INTERVAL, GAP_NONE, "");
    assert_note(&second.notes.items[1], NOTE_INTERVAL_PEAK, GAP_HEAP, "");
    for (size_t i = 0; i < 2; i++)
        assert_ptr_equal(notes_find_like(&third.notes, &second.notes.items[i]),
                         &third.notes.items[i]);
    profile_free(&second);
    profile_free(&third);
}

TEST(an_old_note_is_about_each_program_that_it_lists)
{
    struct notes notes = {0};
    const struct note *note = notes_add_old(
        &notes, "Figures are too low for (sd-pam) (frees: 3), Web Content (frees: 1) and 2 more: "
                "it freed blocks whose allocation Cairn did not see, or freed them twice.");
    assert_note(note, NOTE_UNKNOWN_FREES, GAP_HEAP, "\n(sd-pam)\nWeb Content\n");
    assert_true(note_is_about(note, "Web Content"));
    assert_false(note_is_about(note, "Web") || note_is_about(note, "Cairn"));
    notes_free(&notes);
}

TEST(likeness_goes_by_kind_and_subject_whatever_the_words)
{
    struct notes known = {0}, fresh = {0};
    note_add_subject(notes_add(&known, NOTE_UNKNOWN_FREES, "3 frees"), "cc1");
    notes_add(&known, NOTE_NAMES_MISSING, "No names in Java.");
    notes_add_foreign(&known, "It says: ", "1,024 samples of cc1");
#define IS_LIKE(note) (notes_find_like(&known, note) != NULL)
    assert_true(IS_LIKE(note_add_subject(notes_add(&fresh, NOTE_UNKNOWN_FREES, "other"), "cc1")));
    assert_false(IS_LIKE(note_add_subject(notes_add(&fresh, NOTE_UNKNOWN_FREES, "4 frees"), "ld")));
    assert_false(IS_LIKE(note_add_subject(notes_add(&fresh, NOTE_MISSED_FREES, "4 frees"), "cc1")));
    assert_false(IS_LIKE(notes_add(&fresh, NOTE_NAMES_MISSING, "No names in JavaScript.")));
    assert_true(IS_LIKE(notes_add_foreign(&fresh, "It says: ", "7 samples of cc1")));
    assert_false(IS_LIKE(notes_add_foreign(&fresh, "It says: ", "7 samples of cc2")));
    notes_free(&known);
    notes_free(&fresh);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kinds_are_numbered_once_and_without_holes),
        cmocka_unit_test(old_notes_get_kinds_and_subjects),
        cmocka_unit_test(old_notes_of_two_intervals_are_alike),
        cmocka_unit_test(an_old_note_is_about_each_program_that_it_lists),
        cmocka_unit_test(likeness_goes_by_kind_and_subject_whatever_the_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
