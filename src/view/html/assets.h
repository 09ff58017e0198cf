/* The files of web/, as embed.cmake joins them at build time. */
#pragma once

#include <stdint.h>

struct asset {
    const char *text;
    uint8_t sha256[32]; /* by which the page's security policy allows it */
};

extern const struct asset asset_script, asset_style;
