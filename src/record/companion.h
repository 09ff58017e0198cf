/* Something that works beside a recording, on its snapshots. All calls are on the main thread. */
#pragma once

#include "base/error.h"
#include "record/ongoing.h"

struct record_options;

struct record_companion {
    void *context;
    /* Before the program starts. It must start no thread, and its descriptors must close on exec.
     */
    bool (*open)(void *context, const struct record_options *options, struct error *error);
    /* It may take snapshots from `begin` until `stop` returns. `path` is the final profile's. */
    void (*begin)(void *context, struct ongoing *ongoing, const char *path);
    void (*stop)(void *context);
    void (*finish)(void *context, const struct profile *whole);
};
