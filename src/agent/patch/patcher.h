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
    struct pending_jumps *jumps;
    void *data; /* for the caller; zeroed */
};

/* Maps room for so many patches. */
bool patch_area_open(struct patch_area *area, const struct link_map *module, size_t count,
                     size_t data_bytes);

/* Makes a trampoline. Returns what to call for the function itself, or NULL if the module's code is
 * not as the patch expects. */
void *patch_area_add(struct patch_area *area, const struct patch *patch,
                     enum trampoline_entry entry, const void *record, void (*handler)(void));

/* Lets the trampolines run, after which no more can be added. Then give `jumps` to redirect_code.
 * But a thread that is running may be between two of the instructions that a jump replaces; so if
 * there are any, leave them in the control block for record/patch/pending_jumps.h. */
bool patch_area_seal(const struct patch_area *area);
