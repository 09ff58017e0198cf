/* Writes the snapshots that a program asks for with cairn_snapshot. The program gives only a name:
 * it may have fewer rights than the recorder, so it does not choose the folder. */
#pragma once

#include "record/collector/recording.h"
#include "record/drain/requests.h"

struct asked_snapshots {
    const struct recording *recording;
    const char *final_path; /* NULL if that is no ordinary file */
    struct string_table names;
    struct map uses;      /* by name */
    struct error failure; /* the latest */
};

/* A request_server's function, for a struct asked_snapshots with its first two members set. */
uint32_t asked_snapshots_serve(void *snapshots, const struct program_request *request);

/* Warns of those that failed, and frees it. */
void asked_snapshots_finish(struct asked_snapshots *snapshots, struct profile *final);
