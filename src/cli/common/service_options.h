/* record's options for a program that is left running. */
#pragma once

#include "cli/common/options.h"
#include "service/service.h"

extern const struct option_spec option_every, option_keep, option_listen;

#define SERVICE_OPTIONS \
    &option_every, &option_keep, &option_listen, &option_max_samples, &option_max_bytes

bool read_service_options(const struct arguments *arguments, bool is_quiet,
                          struct service_options *options, struct error *error);
