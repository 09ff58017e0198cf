/* The events in a ring. Each is a multiple of 8 bytes.
 *
 * Order between threads comes from stamps, which stand before the events that need them
 * (wire/stamper.h). What gives memory up is stamped and published before the real call, and what
 * obtains memory after it, so two events on one address are in the order in which they happened. */
#pragma once

#include "wire/patch/counting.h"
#include "wire/scan.h"

#include <stdbool.h>
#include <stdint.h>

enum wire_kind {
    WIRE_WRAP = 1,

    /* Stamps; the value is the low bits of a rank. */
    WIRE_STAMP,           /* what follows may depend on other rings' earlier events */
    WIRE_STAMP_OWNED,     /* it does not, as the thread has owned its zones since its last stamp */
    WIRE_STAMP_CONTINUED, /* and it has had the turn since then too, or has been racing */
    WIRE_STAMP_SAMPLE,    /* the same, on an event that was chosen to stand for unstamped ones */

    /* struct wire_event; the value is an address. */
    WIRE_FREE,
    WIRE_REPLACE,      /* realloc freed it, and the block that it returned is the ring's next */
    WIRE_MOVE_BEGIN,   /* realloc is about to run: the block's address may be reused from now on */
    WIRE_MOVE_END,     /* it freed the block */
    WIRE_MOVE_REPLACE, /* as WIRE_REPLACE */
    WIRE_MOVE_FAILED,  /* the block is still there */
    WIRE_FREE_SAMPLED,
    WIRE_TEMPORARY, /* the sampled block is about to be freed, and is its thread's latest */
    WIRE_REMEMBER,  /* the ring's latest stack is from now on known by the value */
    WIRE_UNLOAD,    /* the module that holds the address is gone */
    WIRE_NO_TABLES, /* no unwind table covers this return address in a module */
    WIRE_EXIT,      /* bytes in use by the allocator's count, or 0; the thread waits for release */
    WIRE_EXEC_FAILED, /* the value is the pid of the WIRE_EXEC */
    WIRE_UNSEEN,      /* the value is an enum wire_unseen */
    WIRE_UNSAMPLED,   /* nanoseconds of CPU time that no stack is known for */
    WIRE_PAUSE,       /* these two nest */
    WIRE_RESUME,
    WIRE_POOL, /* the value is the id of the pool that the ring's events are about from now on */
    WIRE_POOL_FREE,
    WIRE_POOL_RESET,
    WIRE_OWN_MEMORY,   /* the agent has mapped a wire_region for itself */
    WIRE_UNCOUNTED,    /* the patch at this address could not be written */
    WIRE_COUNTERS_END, /* the value is their owner, which has done with them and their slots */

    /* struct wire_call; the value is an address. */
    WIRE_ALLOCATE,
    WIRE_ALLOCATE_KNOWN, /* but a struct wire_known_call */
    WIRE_ALLOCATE_SAMPLED,
    WIRE_POOL_ALLOCATE,
    WIRE_FREE_WITHIN, /* the block that starts in this range, if one is known, is freed */
    WIRE_FRAMES,      /* only changes the ring's stack: a deep one comes in pieces */
    WIRE_MAP_ANONYMOUS,
    WIRE_MAP_RESERVED, /* anonymous, and PROT_NONE */
    WIRE_MAP_FILE,
    WIRE_MAP_FOR_ALLOCATOR,
    WIRE_UNMAP,
    WIRE_PERMIT,       /* mprotect to anything but PROT_NONE */
    WIRE_FORBID,       /* and to PROT_NONE */
    WIRE_REMAP_BEGIN,  /* mremap's old range */
    WIRE_REMAP_END,    /* its new one */
    WIRE_REMAP_FAILED, /* its old one again */

    /* struct wire_call; the value is the serial of a struct lock_question, and the size a tid. */
    WIRE_LOCK_HOLDER,

    /* struct wire_call; the size is nanoseconds of CPU time. */
    WIRE_SAMPLE,   /* in user mode; the value is those in the kernel */
    WIRE_OVERHEAD, /* in the agent */

    /* struct wire_event, then a union wire_metadata's member; the value is its size in bytes. */
    WIRE_IMAGE,
    WIRE_THREAD_BEGIN,
    WIRE_THREAD_JOIN, /* a further ring of a thread that has begun, for its signal handlers */
    WIRE_THREAD_END,
    WIRE_MODULE,
    WIRE_PLAN,         /* a struct wire_module too, whose plan is wanted on the shelf */
    WIRE_COUNT_PLAN,   /* and one of which a struct count_page is wanted */
    WIRE_CALL_COUNTER, /* a struct wire_counter */
    WIRE_JITDUMP,
    WIRE_MARK, /* these five have a struct wire_message */
    WIRE_COUNTER,
    WIRE_ALLOCATOR, /* a linked one is in use, and the text names all */
    WIRE_POOL_NAME, /* its value is a pool's id */
    WIRE_REQUEST,   /* its value is an enum wire_request; the thread waits for the ring's answer */
    WIRE_EXEC,      /* about to happen; the thread waits for release if the pid is its image's */
    WIRE_SPAWNED,   /* a struct wire_exec too, for a child that is already running */
};

struct wire_event {
    uint64_t head; /* the kind in the low byte, and a value above it */
};

static inline uint64_t wire_head(enum wire_kind kind, uint64_t value)
{
    return value << 8 | kind;
}

static inline bool wire_is_stamp(enum wire_kind kind)
{
    return kind >= WIRE_STAMP && kind <= WIRE_STAMP_SAMPLE;
}

/* Whether it is about a block of an exact heap. */
static inline bool wire_is_heap(enum wire_kind kind)
{
    return (kind >= WIRE_FREE && kind <= WIRE_MOVE_FAILED) || kind == WIRE_ALLOCATE ||
           kind == WIRE_ALLOCATE_KNOWN || kind == WIRE_FREE_WITHIN;
}

static inline bool wire_obtains(enum wire_kind kind)
{
    return kind >= WIRE_ALLOCATE && kind != WIRE_FREE_WITHIN;
}

/* Whether all that any thread does after it must count after it. */
static inline bool wire_is_barrier(enum wire_kind kind)
{
    if (kind >= WIRE_IMAGE)
        return kind != WIRE_THREAD_BEGIN && kind != WIRE_THREAD_JOIN && kind != WIRE_COUNTER;
    return kind == WIRE_UNLOAD || kind == WIRE_EXIT || kind == WIRE_PAUSE || kind == WIRE_RESUME ||
           kind == WIRE_COUNTERS_END;
}

/* Rings are merged in order of rank: by time, and on a tie what gives memory up comes first. */
static inline uint64_t wire_rank(uint64_t ticks, bool obtains)
{
    return ticks << 1 | obtains;
}

/* A stamp's whole rank, given one that is less than a month away. */
static inline uint64_t wire_stamp_rank(uint64_t stamp, uint64_t near)
{
    return near + (uint64_t)((int64_t)(stamp - (near << 8)) >> 8);
}

/* A zone is as large as a heap of one of glibc's arenas. Addresses far apart may share one. */
enum { WIRE_ZONE_BITS = 26, WIRE_ZONES = 256 };

static inline unsigned wire_zone(uint64_t address)
{
    return (address >> WIRE_ZONE_BITS) % WIRE_ZONES;
}

/* The most that a run may allocate and free after its first event. */
enum { WIRE_RUN_BYTES = 16 << 10 };

/* Where to look next for the block of a WIRE_FREE_WITHIN. It is at the start of the range, unless
 * it was aligned: then it is near the start, or at a rounder address. */
static inline uint64_t wire_next_candidate(uint64_t start, uint64_t address)
{
    return address + (address - start < 4096 ? 1 : address & -address);
}

/* A range of less than 4 GiB, in units of 4 KiB, as one value that is not 0. */
static inline uint64_t wire_region(uint64_t start, uint64_t size)
{
    return start >> 12 << 20 | size >> 12;
}

static inline uint64_t wire_region_start(uint64_t region)
{
    return region >> 20 << 12;
}

static inline uint64_t wire_region_size(uint64_t region)
{
    return region % (1 << 20) << 12;
}

/* Stands for the unknown outer part of a stack, as its first frame. */
#define WIRE_TRUNCATED 1

/* An event with a stack, which is told as a change to the ring's previous one. */
struct wire_call {
    struct wire_event event;
    uint64_t size;
    uint32_t shared;   /* frames kept, from the root */
    uint32_t fresh;    /* frames that follow */
    uint64_t frames[]; /* return addresses, outermost first */
};

/* An event with a stack that the ring has remembered; its latest stack stays as it is. */
struct wire_known_call {
    struct wire_event event;
    uint64_t size_and_stack; /* the stack's number is in the low WIRE_KNOWN_BITS */
};

enum { WIRE_KNOWN_BITS = 12 };

/* What keeps a part of a running image's heap or CPU time from being seen. */
enum wire_unseen {
    WIRE_UNSEEN_OWN_MALLOC,    /* the executable defines malloc */
    WIRE_UNSEEN_UNHOOKED,      /* the allocator's further entry points could not be redirected */
    WIRE_UNSEEN_BULK_FREE,     /* an allocator freed many blocks without naming them */
    WIRE_UNSEEN_REWRITTEN,     /* the program replaced malloc as it ran, unnoticed at the time */
    WIRE_UNSEEN_NO_TIMER,      /* a thread could not get one */
    WIRE_UNSEEN_TIMER_STOPPED, /* its signal could have harmed the program */
    /* These are about an allocator that is linked in. */
    WIRE_UNSEEN_UNPATCHED,  /* one of its functions cannot be patched safely */
    WIRE_UNSEEN_INLINED,    /* into the program */
    WIRE_UNSEEN_UNWRITABLE, /* the agent could not apply the plan */
    WIRE_UNSEEN_RUNNING,    /* nor could it while other threads ran */
    WIRE_UNSEEN_NO_PATCHER, /* for this processor */
    WIRE_UNSEEN_NO_DECODER,
    WIRE_UNSEEN_CLIENT_REQUESTS, /* some of those for Valgrind are not understood */
    WIRE_UNSEEN_OLD_PLAN,        /* an earlier recording has patched it otherwise */
    WIRE_UNSEEN_NO_PLAN,         /* the recorder did not say in time whether there is one */
    WIRE_UNSEEN_KINDS,
};

static inline bool wire_unseen_is_of_heap(enum wire_unseen reason)
{
    return reason != WIRE_UNSEEN_NO_TIMER && reason != WIRE_UNSEEN_TIMER_STOPPED &&
           reason != WIRE_UNSEEN_CLIENT_REQUESTS;
}

enum { WIRE_MAX_TEXT = 4096, WIRE_MAX_BUILD_ID = 64 };

/* Metadata is sent only as far as the end of its last text. */
struct wire_image {
    uint64_t state_start, state_end; /* the agent's own memory */
    struct wire_scan_layout scan_layout;
    char name[64];
    char allocator[63];
    uint8_t has_linked_allocator;
    char command[WIRE_MAX_TEXT];
};

struct wire_thread {
    uint64_t stack_low, stack_top; /* 0 if unknown */
    uint32_t tid;
    char name[16];
};

/* A library whose file is younger than this may have been written only to be loaded, and be deleted
 * at once. So the thread that loads it waits for the ring's answer while the recorder opens it. */
enum { WIRE_FRESH_FILE_SECONDS = 60 };

struct wire_module {
    uint64_t is_awaited;
    uint64_t start, end;
    uint64_t bias;     /* an address in memory minus its address in the file's ELF address space */
    uint64_t plan_key; /* these three are for WIRE_PLAN */
    uint8_t is_program, only_named;
    uint32_t page, slot; /* these three are for WIRE_COUNT_PLAN; the page goes to the slot */
    uint8_t is_unpatchable;
    uint8_t asks_usable_size;
    uint8_t build_id_size;
    uint8_t build_id[WIRE_MAX_BUILD_ID];
    char path[WIRE_MAX_TEXT]; /* empty for the agent itself */
};

struct wire_jitdump {
    char path[WIRE_MAX_TEXT];
};

struct wire_exec {
    uint32_t pid;     /* of the process that runs the program, in its own namespace */
    uint32_t verdict; /* enum exec_verdict */
    char path[WIRE_MAX_TEXT];
};

struct wire_message {
    int64_t value;
    char text[WIRE_MAX_TEXT];
};

enum wire_request {
    WIRE_REQUEST_SNAPSHOT,
    /* These two ask for a scan. The first is answered with 1 more than the allowance until the
     * next, in units of PEAK_ALLOWANCE_UNIT. */
    WIRE_REQUEST_PEAK,
    WIRE_REQUEST_MARK,
};

enum { WIRE_MAX_NAME = 128 }; /* of a mark, a counter or a pool */

/* FNV-1a. */
static inline uint32_t wire_pool_hash(const char *name)
{
    uint32_t hash = 2166136261u;
    for (unsigned i = 0; name && name[i] && i + 1 < WIRE_MAX_NAME; i++)
        hash = (hash ^ (uint8_t)name[i]) * 16777619u;
    return hash;
}

/* A pool's id is never 0, and holds a hash of its name and a number within its process. */
static inline uint64_t wire_pool_id(uint32_t name_hash, uint32_t number)
{
    return (uint64_t)(name_hash % 0xffffff + 1) << 32 | number;
}

static inline uint32_t wire_pool_name(uint64_t id)
{
    return (uint32_t)(id >> 32);
}

union wire_metadata {
    struct wire_message message;
    struct wire_image image;
    struct wire_thread thread;
    struct wire_module module;
    struct wire_jitdump jitdump;
    struct wire_exec exec;
    struct wire_counter counter;
};
