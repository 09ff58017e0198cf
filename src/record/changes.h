/* Turns the timeline and the histories of tallies into a profile's points and changes. */
#pragma once

#include "record/costs.h"

/* The points, marks and readings. */
void changes_add_points(const struct ledger *ledger, struct profile *profile);

/* After that, and after costs_add with the same parts. */
void changes_add(const struct ledger *ledger, const part_list *parts, double fault_factor,
                 struct profile *profile);
