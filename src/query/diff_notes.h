/* What makes two profiles hard to compare. */
#pragma once

#include "query/notes.h"
#include "query/pair.h"

/* Differences in how they were recorded, then each side's own notes. */
struct notes diff_notes_collect(const struct query queries[SIDES]);
