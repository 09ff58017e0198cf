/* The file of `cairn record`: its checkpoints, and the final profile. */
#pragma once

#include "record/common/ticker.h"
#include "record/session/options.h"

struct output {
    const struct record_options *options;
    struct recording *recording;
    char *path;                /* the caller frees this and the description */
    bool was_interrupted;      /* SIGINT came while it was saved */
    bool is_ordinary_file;     /* so it can be written more than once */
    _Atomic bool is_saved;     /* the final profile, at `path` */
    struct ticker checkpoints; /* stopping it ends them */
    struct profile *saved;     /* while it is being written */
    char *description;         /* of that, by the options' function; or NULL */
};

/* Chooses the path, and closes the inherited descriptors but stderr. */
void output_open(struct output *output, const struct record_options *options,
                 struct recording *recording);

/* Saves the profile so far at intervals, in case the recorder is killed. */
void output_start_checkpoints(struct output *output);

/* Names the snapshot's stacks, unless Ctrl-C cuts that short, and writes it. After a failure the
 * path may name another file, which has the profile, and there is a description all the same. */
bool output_save(struct output *output, struct snapshot *snapshot, struct error *error);
