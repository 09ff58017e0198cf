/* The events that tell of processes, threads and modules. Each function returns false for junk. */
#pragma once

#include "record/drain/source.h"

/* A union wire_note of `size` bytes, still in the ring. */
bool notes_apply(struct source *source, struct ledger *ledger, enum wire_kind kind,
                 const void *bytes, size_t size);

/* One that has only a value. */
bool notes_apply_value(struct source *source, struct ledger *ledger, enum wire_kind kind,
                       uint64_t value);
