/* Lines for stderr. With the lock held. */
#pragma once

#include "agent/common/text.h"

/* Remembers which file stderr is. Nothing is written once its number has gone to another. */
void message_prepare(void);

bool message_may_be_written(void);

void message_write(const char *const *parts);
#define SAY(...) message_write((const char *const[]){__VA_ARGS__, NULL})
