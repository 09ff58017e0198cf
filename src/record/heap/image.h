/* A process image that is still running, as the recorder knows it. */
#pragma once

#include "profile/profile.h"
#include "record/common/mappings.h"
#include "record/heap/blocks.h"
#include "record/tally/tally.h"
#include "wire/event.h"
#include "wire/ring.h"

struct loaded_module {
    uint64_t start, end, bias;
    uint32_t module; /* in the stacks; PROFILE_NONE for the agent, whose frames are left out */
};

/* A block inside realloc. It still counts, but its address may already be another block's. */
struct moving_block {
    uint64_t address;
    uint32_t thread;
    struct block block;
};

struct image {
    struct tally tally;
    struct blocks blocks;
    VEC(struct moving_block) moving;
    struct mappings mappings;
    struct map pools; /* id → struct map * of its blocks, while it has any (pools.c) */

    VEC(struct loaded_module) modules;
    struct map locations_by_address; /* return address → location + 1 */
    uint64_t unloads;
    /* With a jitdump: the time on CLOCK_MONOTONIC for which generated code is looked up, and the
     * tick from which that time must be moved on. Both 0 without. */
    uint64_t code_time_ns, code_until_ticks;

    /* Start → end, for the breakdown of resident memory. Both outlast their threads. */
    struct map thread_stacks, agent_memory;
    struct footprint ever_mapped; /* by those two, and by anonymous mappings */
    uint64_t inherited_bytes;     /* of the heap that was live at its fork */
    bool knows_inheritance;
    bool has_earlier_memory; /* from before an attach, which then counts as inherited */

    /* For scans. */
    struct footprint inherited_pages; /* on which its parents' blocks lay, if it knows that */
    struct wire_scan_layout scan_layout;
    bool is_partly_seen;                   /* the agent has said so */
    uint64_t scanned_peak, attempted_peak; /* the most live bytes at a scan for holders */
    uint64_t idle_waits;                   /* before a free, since the last that led to a scan */

    struct wire_identity identity;
    char *name, *allocator; /* these three are NULL until its handshake */
    struct process_entry *entry;
    bool keeps_row; /* even if it turns out to be a fork that only calls exec */
    uint64_t last_time;
    enum profile_ending ending; /* as far as it has told */
    bool has_own_malloc, has_linked_allocator;
    bool asks_usable_size;    /* a module on one of its stacks imports malloc_usable_size */
    uint64_t allocator_bytes; /* in use at exit, by the allocator's own count; or 0 */
    uint64_t cpu_ns;          /* by its timers */
    uint64_t unknown_frees, missed_frees, unknown_pool_frees;
    uint32_t pauses; /* under way */
    bool has_paused;
};

void image_free(struct image *image);

/* As if it had allocated and mapped nothing yet. Its sites keep their numbers. */
void image_forget_memory(struct image *image);

static inline const char *image_name(const struct image *image)
{
    return image->name ? image->name : "a process";
}

/* Copies what the breakdown of a forked child needs to know of its parent's memory. */
void image_inherit(struct image *child, const struct image *parent);

/* Whether every block and mapping that it has had would have been reported. */
static inline bool image_knows_all(const struct image *image)
{
    return (image->identity.origin == WIRE_ORIGIN_EXEC || image->knows_inheritance) &&
           !image->has_paused;
}

/* The stack that made an anonymous mapping of the program's own. 0 for any other. */
uint32_t image_mapping_stack(const struct image *image, const struct mapping *mapping);

void image_remember_mapped(struct image *image, uint64_t start, uint64_t end);
void image_add_agent_memory(struct image *image, uint64_t start, uint64_t end);
void image_add_thread_memory(struct image *image, const struct wire_thread *thread);

void image_load(struct image *image, struct loaded_module module);
void image_unload(struct image *image, uint64_t address);

/* For when an address may have come to mean other code. */
void image_forget_addresses(struct image *image);

/* NULL outside every module. */
const struct loaded_module *image_module_at(const struct image *image, uint64_t address);
