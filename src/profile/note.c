#include "profile/note.h"

#include "base/memory.h"
#include "base/vec.h"

#include <ctype.h>
#include <string.h>

static const struct {
    uint32_t gaps;
    bool has_figures;
} kinds[] = {
#define NOTE_ROW(name, number, gaps, has_figures) [number] = {gaps, has_figures},
    EACH_NOTE_KIND(NOTE_ROW)};

struct note *notes_add(struct notes *notes, enum note_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t index = VEC_PUSH(*notes, (struct note){kind, kinds[kind].gaps, .subjects = xstrdup(""),
                                                  .text = xvasprintf(format, arguments)});
    va_end(arguments);
    return &notes->items[index];
}

struct note *notes_add_copy(struct notes *notes, const struct note *note, const char *prefix)
{
    size_t index = VEC_PUSH(*notes, (struct note){note->kind, note->gaps, note->is_from_merge,
                                                  xstrdup(note->subjects),
                                                  xasprintf("%s%s", prefix, note->text)});
    return &notes->items[index];
}

struct note *notes_add_foreign(struct notes *notes, const char *prefix, const char *text)
{
    struct note *note = notes_add(notes, NOTE_OTHER, "%s%s", prefix, text);
    char *subject = xstrdup(note->text), *end = subject;
    for (const char *at = note->text; *at;) {
        bool is_number = isdigit((unsigned char)*at) && (at == note->text || at[-1] == ' ');
        *end++ = (char)(is_number ? '0' : *at);
        at += is_number ? strspn(at, "0123456789.,") : 1;
    }
    *end = '\0';
    note_add_subject(note, subject);
    free(subject);
    return note;
}

void notes_add_all(struct notes *notes, const struct notes *others)
{
    VEC_EACH (note, *others)
        notes_add_copy(notes, note, "");
}

struct note *note_add_subject(struct note *note, const char *subject)
{
    char *before = note->subjects;
    note->subjects = xasprintf("%s%s\n", *before ? before : "\n", subject);
    free(before);
    return note;
}

bool note_is_about(const struct note *note, const char *subject)
{
    char *line = xasprintf("\n%s\n", subject);
    bool is_found = strstr(note->subjects, line);
    free(line);
    return is_found;
}

struct note *notes_find_like(const struct notes *notes, const struct note *note)
{
    bool has_figures = (size_t)note->kind < COUNT_OF(kinds) && kinds[note->kind].has_figures;
    VEC_EACH (other, *notes)
        if (strcmp(other->text, note->text) == 0 || (has_figures && other->kind == note->kind &&
                                                     other->is_from_merge == note->is_from_merge &&
                                                     strcmp(other->subjects, note->subjects) == 0))
            return other;
    return NULL;
}

void notes_add_once(struct notes *notes, enum note_kind kind, const char *text)
{
    VEC_EACH (note, *notes)
        if (strcmp(note->text, text) == 0)
            return;
    notes_add(notes, kind, "%s", text);
}

bool notes_have(const struct notes *notes, enum note_kind kind)
{
    for (size_t i = 0; i < notes->count; i++)
        if (notes->items[i].kind == kind)
            return true;
    return false;
}

void notes_free(struct notes *notes)
{
    VEC_EACH (note, *notes) {
        free(note->subjects);
        free(note->text);
    }
    VEC_FREE(*notes);
}
