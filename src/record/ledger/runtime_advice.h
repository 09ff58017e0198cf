/* Tells users of node and java which flags give their functions names. */
#pragma once

#include "profile/profile.h"
#include "record/ledger/generator.h"

/* Over all the processes of one runtime that ran generated code. */
struct runtime_findings {
    bool was_seen, lacks_names, lacks_stack_flag;
};

/* Adds warnings to a profile that has its processes. */
void runtime_advise(const struct runtime_findings findings[RUNTIMES], struct profile *profile);
