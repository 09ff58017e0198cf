/* A profile as the protobuf message of cairn.proto. */
#pragma once

#include "base/error.h"
#include "profile/file.h"

/* The caller frees the result. */
uint8_t *profile_encode(const struct profile *profile, size_t *size);

/* Fills a profile fresh from profile_init. The result is not yet validated. */
bool profile_decode(struct profile *profile, const uint8_t *bytes, size_t size,
                    enum profile_extent extent, struct error *error);
