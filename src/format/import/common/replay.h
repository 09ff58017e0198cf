/* Works out the heap's metrics and its timeline from the allocations and frees of one process. */
#pragma once

#include "format/import/common/chronicle.h"

struct replay_site;

struct replay {
    struct builder *builder;
    struct chronicle chronicle;
    VEC(struct replay_site) sites; /* by row */
    VEC(uint32_t) changed;         /* rows, since the latest point */
    struct profile_point now;
    uint64_t peak, rss_bytes, max_rss_bytes;
};

/* The builder must have no metrics yet. */
struct replay replay_begin(struct builder *builder, uint64_t least_step_ns);

bool replay_allocation(struct replay *replay, uint32_t row, uint64_t size, struct error *error);

/* Only of a block that is live. */
void replay_release(struct replay *replay, uint32_t row, uint64_t size, bool is_temporary);

/* At most CHRONICLE_MAX_NS. */
void replay_pass_time(struct replay *replay, uint64_t time_ns);
void replay_rss(struct replay *replay, uint64_t bytes);

/* Gives the builder the figures. Only a whole run has METRIC_LEAKED. */
void replay_finish(struct replay *replay, bool is_whole_run);

void replay_free(struct replay *replay);
