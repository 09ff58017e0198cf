/* Names in text formats that have no quoting. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* Like text_printable, and spells the ASCII characters in `reserved` as \xNN too. The caller frees
 * the result. */
char *escape_text(const char *text, const char *reserved);

void escape_write(const char *text, const char *reserved, FILE *stream);

/* The recorded command, with spaces between its arguments; never nothing. */
void escape_write_command(const struct profile *profile, const char *reserved, FILE *stream);
