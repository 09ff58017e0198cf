/* Counts, sizes and times as users type them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Digits alone. */
bool count_parse(const char *text, size_t *count);

/* 4096, 512K or 64MiB. Every prefix is a power of 1,024. */
bool size_parse(const char *text, uint64_t *bytes);

/* 250us, 500ms, 30s, 5m or 2h. A bare number is seconds. */
bool duration_parse(const char *text, uint64_t *ns);

enum { SIZE_TEXT_BYTES = 32 };

/* As they are shown: 512 B, 10.5 MiB or 167 KiB. */
void size_format(double bytes, char text[SIZE_TEXT_BYTES]);
