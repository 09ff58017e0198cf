/* Gives functions the names that pprof shows. */
#pragma once

#include "profile/profile.h"

/* Before a query, since pprof's patterns are written for these names. */
void naming_strip_templates(struct profile *profile);

/* After the query, which stays valid: " (inline)" follows the name of an inlined call, and its
 * address may go before it. No two locations may share a frame. */
void naming_mark_frames(struct profile *profile, bool inlines, bool addresses);
