/* Locations in code that a process generates. */
#pragma once

#include "record/ledger/stacks.h"

#define generated_location(stacks, pid, address, time) \
    stacks_location(stacks, PROFILE_NONE, LABEL_GENERATED)
#define generated_add_dump(stacks, pid, path) (void)0
#define generated_is_dump(path) false
