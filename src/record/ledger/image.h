/* A process image that is still running, as the recorder knows it. */
#pragma once

#include "profile/profile.h"
#include "record/ledger/blocks.h"
#include "record/ledger/mappings.h"
#include "record/ledger/tally.h"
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

struct running_thread {
    uint32_t tid;
    uint32_t tally; /* its index among the tally's threads */
};

struct image {
    struct tally tally;
    struct blocks blocks;
    struct map sites_by_hash; /* of a stack's addresses, its thread and its space → site + 1 */
    VEC(struct moving_block) moving;
    struct mappings mappings;
    struct map pools; /* id → struct map * of its blocks, while it has any (pools.h) */

    VEC(struct loaded_module) modules;
    struct map locations_by_address; /* return address → location + 1 */
    uint64_t unloads;
    /* With a jitdump: a time whose generated code is that of the events being applied, on
     * CLOCK_MONOTONIC, and the time of the clock at which that may end. Both 0 without. */
    uint64_t code_time_ns, code_until_ticks;

    VEC(struct running_thread) threads;
    VEC(uint32_t) spare_threads; /* in the tally: ended, and to be shared by later threads */

    /* Start → end, for the account of resident memory. Both outlast their threads. */
    struct map thread_stacks, agent_memory;

    struct wire_identity identity;
    char *name, *allocator, *command; /* NULL until it has introduced itself */
    uint32_t entry, parent_entry;     /* in the roster, or PROFILE_NONE */
    uint64_t start_time, last_time;
    enum profile_ending ending; /* as far as it has told */
    bool has_own_malloc;
    uint64_t allocator_bytes; /* in use at exit, by the allocator's own count; or 0 */
    uint64_t cpu_ns;          /* that its timers have sampled */
    uint64_t unknown_frees, missed_frees, unknown_pool_frees;
    uint32_t pauses; /* under way */
    bool has_paused;
};

struct image *image_create(struct wire_identity identity);
void image_free(struct image *image);

static inline const char *image_name(const struct image *image)
{
    return image->name ? image->name : "a process";
}

void image_add_agent_memory(struct image *image, uint64_t start, uint64_t end);

/* Each gives the thread's index in the tally. */
uint32_t image_begin_thread(struct image *image, const struct wire_thread *thread);
uint32_t image_join_thread(struct image *image, const struct wire_thread *thread);
void image_name_thread(struct image *image, uint32_t tid, const char *name);
void image_end_thread(struct image *image, const struct wire_thread *thread);

void image_load(struct image *image, struct loaded_module module);
void image_unload(struct image *image, uint64_t address);

/* For when an address may have come to mean other code. */
void image_forget_addresses(struct image *image);

/* NULL outside every module. */
const struct loaded_module *image_module_at(const struct image *image, uint64_t address);
