#include "record/collector/asked_snapshots.h"

#include "base/memory.h"
#include "profile/file.h"

#include <ctype.h>
#include <inttypes.h>

enum { MAX_NAME_BYTES = 40 };

/* STEM.NAME.cairn, then STEM.NAME.2.cairn and so on. A name has no dot, so none can clash. */
static char *choose_path(struct asked_snapshots *snapshots, const char *wanted)
{
    char name[MAX_NAME_BYTES + 1];
    snprintf(name, sizeof name, "%s", *wanted ? wanted : "snapshot");
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) || *at == '-' ? *at : '_';
    string_id id = string_table_add(&snapshots->names, name);
    uint64_t use = map_get(&snapshots->uses, id) + 1;
    map_put(&snapshots->uses, id, use);

    char *stem = snapshots->final_path
                     ? profile_path_stem(snapshots->final_path)
                     : xasprintf("%s.%u", snapshots->recording->name, snapshots->recording->pid);
    char *path = use == 1 ? xasprintf("%s.%s" PROFILE_SUFFIX, stem, name)
                          : xasprintf("%s.%s.%" PRIu64 PROFILE_SUFFIX, stem, name, use);
    free(stem);
    return path;
}

uint32_t asked_snapshots_serve(void *context, const struct program_request *request)
{
    struct asked_snapshots *snapshots = context;
    if (request->kind != WIRE_REQUEST_SNAPSHOT)
        return false;
    struct profile profile;
    recording_snapshot_to_keep(snapshots->recording, &profile);
    char *path = choose_path(snapshots, request->text);
    bool is_written = profile_write(&profile, path, &snapshots->failure);
    free(path);
    profile_free(&profile);
    return is_written;
}

void asked_snapshots_finish(struct asked_snapshots *snapshots, struct profile *final)
{
    if (*snapshots->failure.message)
        notes_add(&final->notes, NOTE_REQUEST_IGNORED,
                  "A snapshot that the program asked for is missing: %s",
                  snapshots->failure.message);
    string_table_free(&snapshots->names);
    map_free(&snapshots->uses);
}
