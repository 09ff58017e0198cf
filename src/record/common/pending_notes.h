/* Notes about programs and modules. Their subjects are gathered while recording, and each reason
 * becomes one note at the end. */
#pragma once

#include "profile/profile.h"
#include "record/common/settings.h"
#include "wire/control.h"
#include "wire/event.h"
#include "wire/executable.h"

enum note_reason {
    REASON_NOT_FOLLOWED,                                 /* plus an enum exec_verdict */
    REASON_UNSEEN = REASON_NOT_FOLLOWED + EXEC_VERDICTS, /* plus an enum wire_unseen */
    REASON_UNKNOWN_FREES = REASON_UNSEEN + WIRE_UNSEEN_KINDS,
    REASON_MISSED_FREES,
    REASON_PAUSED,
    REASON_UNKNOWN_POOL_FREES,
    REASON_POOL_OVERFLOW,
    REASON_NO_TABLES,
    REASON_DAMAGED_RING,
    REASON_DAMAGED_CONTROL,
    REASON_UNWATCHED,
    REASON_NAMED_MISSING, /* the subjects of these five are functions */
    REASON_NAMED_UNPATCHED,
    REASON_NAMED_INLINED,
    REASON_NAMED_ALTERED,
    REASON_NAMED_AMBIGUOUS,
    REASON_GAP, /* plus an enum wire_gap */
    REASON_COUNT = REASON_GAP + WIRE_GAPS,
};

struct pending_note {
    enum note_reason reason;
    string_id subject; /* the name of a program or module */
    uint64_t count;
};

struct pending_notes {
    VEC(struct pending_note) list;
    struct string_table subjects;
    struct map by_key;
};

void pending_notes_add(struct pending_notes *notes, enum note_reason reason, const char *subject,
                       uint64_t count);
void pending_notes_copy(struct pending_notes *to, const struct pending_notes *from);

/* Adds them to the profile's notes, one for each reason. */
void pending_notes_word(const struct pending_notes *notes, const struct record_settings *settings,
                        struct profile *profile);

void pending_notes_free(struct pending_notes *notes);
