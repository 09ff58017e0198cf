/* Turns the histories of tallies into a profile's changes. */
#pragma once

#include "record/costs.h"

/* After points_add, and after costs_begin with the same parts. */
void changes_add(const struct ledger *ledger, const part_list *parts, double fault_factor,
                 struct profile *profile);
