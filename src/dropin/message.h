/* Lines for stderr. Within a turn. */
#pragma once

#include "agent/agent.h"

/* Notes which file stderr is. Nothing is written once its number has gone to another. */
void message_prepare(void);

void message_write(const char *const *parts);
#define SAY(...) message_write((const char *const[]){__VA_ARGS__, NULL})

struct digits {
    char text[24];
};

/* With zeros in front, up to `width`. */
struct digits digits_of(uint64_t number, size_t width);

/* Joins parts, up to a NULL. False if they do not fit. */
bool text_join(char *out, size_t size, const char *const *parts);
#define JOIN(array, ...) text_join(array, sizeof(array), (const char *const[]){__VA_ARGS__, NULL})
