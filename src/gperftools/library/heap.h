/* The heap profile. With the lock held. */
#pragma once

#include "gperftools/library/state.h"

bool heap_start(const char *prefix, bool removes_old_dumps);

/* `kind` is MAIL_DUMP_HEAP, or MAIL_FINISH_HEAP for the last. */
void heap_dump(enum mail_kind kind, const char *reason);

/* Without a dump. */
void heap_stop(void);
