/* The CPU profile. With the lock held. */
#pragma once

#include "gperftools/library/state.h"

bool cpu_start(const char *path);

/* `kind` says why: it is one of the requests that end the profile. */
void cpu_stop(enum mail_kind kind);
