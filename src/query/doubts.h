/* Why a query's total may be less than the truth, so that it cannot prove a budget. */
#pragma once

#include "query/notes.h"

/* Adds a sentence for each reason, and for a base also why it may be more. */
void doubts_add(struct notes *doubts, const struct query *query, bool is_base);
