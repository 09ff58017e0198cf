/* Applies patches to one module. The trampolines are made first, where no thread can be, and the
 * jumps to them are written last. Patches stay until the module is unloaded. */
#pragma once

#include "agent/common/agent.h"
#include "wire/patch/plan.h"

#include <link.h>

struct patch_area {
    const struct link_map *module;
    struct range memory; /* within a jump's reach of the module, and the caller's to unmap */
    struct trampoline *trampolines;
    size_t count, capacity; /* of those */
    struct pending_jumps *jumps;
    void *data; /* for the caller; zeroed */
};

/* Maps room for so many trampolines. */
bool patch_area_open(struct patch_area *area, const struct link_map *module, size_t count,
                     size_t data_bytes);

/* Makes a trampoline, and fills in the order's address and bias for that. NULL if the module's code
 * is not as the patch expects. */
struct trampoline *patch_area_add(struct patch_area *area, struct trampoline_order order);

/* Likewise one that no jump in the module leads to, but one in another trampoline. */
struct trampoline *patch_area_add_detour(struct patch_area *area, struct trampoline_order order);

/* Lets the trampolines run, after which no more can be added. Then give `jumps` to redirect_code.
 * But a thread that is running may be between two of the instructions that a jump replaces. */
bool patch_area_seal(const struct patch_area *area);

/* So if there are any, this leaves the jumps to record/patch/pending_jumps.h. False if the recorder
 * is not about to write any. */
bool patch_jumps_promise(struct pending_jumps *jumps);

/* In a child, which may have been forked before they were written. False if they cannot be. */
bool patch_jumps_keep_promise(const struct link_map *module, const struct pending_jumps *jumps);
