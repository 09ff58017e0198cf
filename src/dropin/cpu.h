/* The CPU profile. Within a turn. */
#pragma once

#include "dropin/state.h"

bool cpu_start(struct turn *turn, const char *path);

/* `kind` says why: it is one of the requests that end the profile. */
void cpu_stop(enum mail_kind kind);
