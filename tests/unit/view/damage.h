/* Prints profiles whose encoding has one wrong byte. The checksum stops accidents, so this changes
 * the content behind it. */
#pragma once

#include "base/text.h"
#include "profile/file.h"
#include "unit.h"

#include <stdio.h>
#include <sys/param.h>

/* Returns whether it printed. */
typedef bool print_views(FILE *stream, const struct profile *profile, uint64_t seed);

/* Damages one of the first `reach` bytes, checks that whatever is printed of the result is plain
 * text, and frees the profile. Returns whether it was still valid, and printed. */
static inline bool print_damaged(struct profile *profile, size_t reach, print_views *print,
                                 uint64_t *seed)
{
    struct error error;
    size_t size;
    uint8_t *bytes = profile_encode(profile, &size);
    profile_free(profile);
    bytes[random_below(seed, MIN(size, reach))] = (uint8_t)random_next(seed);
    profile_init(profile);
    bool printed = profile_decode(profile, bytes, size, PROFILE_WHOLE, &error) &&
                   profile_validate(profile, &error);
    if (printed) {
        char *text;
        FILE *stream = open_memstream(&text, &size);
        printed = print(stream, profile, random_next(seed));
        fclose(stream);
        char *printable = text_printable(text, "\n");
        assert_string_equal(printable, text);
        free(printable);
        free(text);
    }
    profile_free(profile);
    free(bytes);
    return printed;
}
