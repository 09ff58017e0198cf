/* Whatever makes a figure less than exact, gathered by subject and worded at the end. */
#pragma once

#include "profile/profile.h"
#include "record/settings.h"
#include "wire/control.h"
#include "wire/event.h"
#include "wire/executable.h"

enum concern_kind {
    CONCERN_NOT_FOLLOWED,                                  /* plus an enum exec_verdict */
    CONCERN_UNSEEN = CONCERN_NOT_FOLLOWED + EXEC_VERDICTS, /* plus an enum wire_unseen */
    CONCERN_UNKNOWN_FREES = CONCERN_UNSEEN + WIRE_UNSEEN_KINDS,
    CONCERN_MISSED_FREES,
    CONCERN_PAUSED,
    CONCERN_UNKNOWN_POOL_FREES,
    CONCERN_POOL_OVERFLOW,
    CONCERN_NO_TABLES,
    CONCERN_DAMAGED_RING,
    CONCERN_DAMAGED_CONTROL,
    CONCERN_UNWATCHED,
    CONCERN_GAP, /* plus an enum wire_gap */
    CONCERN_KINDS = CONCERN_GAP + WIRE_GAPS,
};

struct concern {
    enum concern_kind kind;
    string_id subject; /* the name of a program or module */
    uint64_t count;
};

struct concerns {
    VEC(struct concern) list;
    struct string_table subjects;
    struct map by_key;
};

void concerns_add(struct concerns *concerns, enum concern_kind kind, const char *subject,
                  uint64_t count);
void concerns_copy(struct concerns *to, const struct concerns *from);

/* Adds them to the profile's warnings, one for each kind. */
void concerns_word(const struct concerns *concerns, const struct record_settings *settings,
                   struct profile *profile);

/* Whether a profile from this build warns of a subject. The kind is not CONCERN_NOT_FOLLOWED's. */
bool concerns_name(const struct profile *profile, enum concern_kind kind, const char *subject);

void concerns_free(struct concerns *concerns);
