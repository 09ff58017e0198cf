/* The input is what three threads of two processes write to their rings, in pieces. The drain must
 * make a valid profile of it. */
#include "fuzz.h"

#include "base/memory.h"
#include "profile/file.h"
#include "record/collector/recording.h"
#include "record/rig.h"

#include <sys/param.h>

enum { THREADS = 3, PAST_NS = 100000000, MAX_BYTES = 8192, PATIENCE_SECONDS = 60 };
enum { IS_SAMPLED = 1, PROCESSES_END = 2, HAS_LANES = 4 };

/* So many words follow it, of which the first may be a stamp, with a time since the start. */
struct piece {
    uint8_t thread, words, drains_after, unused[5];
};

static void write_pieces(struct rig *rig, struct rig_thread *threads, struct cursor input)
{
    for (const uint8_t *header; (header = cursor_skip(&input, sizeof(struct piece)));) {
        const struct piece *piece = (const struct piece *)header;
        size_t size = piece->words * sizeof(uint64_t);
        const uint8_t *words = cursor_skip(&input, size);
        struct ring_writer *writer = &threads[piece->thread % THREADS].writer;
        uint64_t *event = words && size ? ring_reserve(writer, size) : NULL;
        if (!event)
            return;
        memcpy(event, words, size);
        if (wire_is_stamp((uint8_t)*event))
            *event += wire_head(0, wire_rank(rig->ledger.clock.start_ticks, false));
        writer->ring->head = writer->head += size; /* ring_commit takes only whole events */
        if (piece->drains_after % 2)
            drain_round(&rig->drain);
    }
}

static void check_profile(struct rig *rig)
{
    struct snapshot snapshot;
    snapshot_take(&snapshot,
                  &(struct snapshot_sources){&rig->ledger, rig->monitor, .is_final = true});
    struct symbolizer *symbolizer = symbolizer_start();
    symbolizer_feed(symbolizer, &rig->ledger.stacks);
    symbolizer_wait(symbolizer, snapshot.location_count, PATIENCE_SECONDS * 1000000000ull);
    snapshot_complete(&snapshot, symbolizer, (char *[]){"program", NULL});
    symbolizer_stop(symbolizer);
    struct error error = {0};
    fuzz_require(profile_validate(&snapshot.profile, &error), error.message);
    profile_free(&snapshot.profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = {data, data + MIN(size, MAX_BYTES), false};
    uint64_t flags = cursor_unsigned(&input, sizeof flags);
    struct rig rig;
    rig_open(&rig);
    rig.ledger.clock.start_ns = rig.ledger.clock.start_ticks -= PAST_NS;
    rig.ledger.settings.sample_bytes = flags & IS_SAMPLED ? 4096 : 0;
    rig.ledger.settings.cpu = PROFILE_CPU_TIMER;
    rig.drain.lanes.is_wanted = flags & HAS_LANES;
    rig.drain.lanes.least_bytes = 0;
    struct rig_thread threads[THREADS];
    for (unsigned i = 0; i < THREADS; i++)
        rig_open_ring(&rig, &threads[i], 1 + i / 2, 0);
    write_pieces(&rig, threads, input);
    rig.drain.nobody_is_left = flags & PROCESSES_END;
    drain_round(&rig.drain);
    check_profile(&rig);
    rig_close(&rig);
    return 0;
}

static void put(FILE *seed, uint8_t thread, enum wire_kind kind, uint64_t value, const void *body,
                size_t size)
{
    uint64_t rank = wire_rank((uint64_t)ftell(seed) * 10000, wire_obtains(kind));
    const uint64_t event[] = {wire_head(WIRE_STAMP + kind % 3, rank), wire_head(kind, value)};
    fwrite(&(struct piece){thread, (sizeof event + size) / 8, .drains_after = 0},
           sizeof(struct piece), 1, seed);
    fwrite(event, sizeof event, 1, seed);
    fwrite(body, 1, size, seed);
}

#define PUT_NOTE(seed, thread, kind, type, last, ...)                                              \
    put(seed, thread, kind, offsetof(struct type, last) / 8 * 8 + 16, &(struct type){__VA_ARGS__}, \
        offsetof(struct type, last) / 8 * 8 + 16)

static void put_kind(FILE *seed, uint8_t thread, enum wire_kind kind)
{
    const uint64_t call[] = {4096, (uint64_t)2 << 32, RIG_MODULE_START + 1,
                             RIG_MODULE_START + kind};
    if (kind < WIRE_ALLOCATE)
        put(seed, thread, kind, kind == WIRE_UNSEEN || kind == WIRE_REMEMBER ? 0 : 4096, "", 0);
    else if (kind < WIRE_IMAGE)
        put(seed, thread, kind, 4096, call, kind == WIRE_ALLOCATE_KNOWN ? 8 : sizeof call);
    else if (kind == WIRE_IMAGE)
        PUT_NOTE(seed, thread, kind, wire_image, command, .name = "program", .allocator = "glibc");
    else if (kind < WIRE_MODULE)
        PUT_NOTE(seed, thread, kind, wire_thread, name, .tid = 1 + thread, .name = "t");
    else if (kind == WIRE_MODULE)
        PUT_NOTE(seed, thread, kind, wire_module, path, RIG_MODULE_START, RIG_MODULE_END,
                 .path = "m");
    else if (kind < WIRE_EXEC)
        PUT_NOTE(seed, thread, kind, wire_message, text, 'j', "name");
    else
        PUT_NOTE(seed, thread, kind, wire_exec, path, .path = "next");
}

/* For each kind of event, threads that begin well and then send it. */
void fuzz_make_seeds(void)
{
    for (enum wire_kind kind = WIRE_FREE; kind <= WIRE_SPAWNED; kind++) {
        char *bytes;
        size_t size;
        FILE *seed = open_memstream(&bytes, &size);
        uint64_t flags = (kind == WIRE_ALLOCATE_SAMPLED || kind == WIRE_FREE_SAMPLED) |
                         kind % 2 * PROCESSES_END | HAS_LANES;
        fwrite(&flags, sizeof flags, 1, seed);
        for (unsigned thread = 0; thread < THREADS; thread++) {
            const enum wire_kind kinds[] = {WIRE_THREAD_BEGIN,
                                            thread == 1 ? WIRE_MODULE : WIRE_IMAGE,
                                            WIRE_ALLOCATE,
                                            WIRE_REMEMBER,
                                            kind,
                                            WIRE_FREE};
            for (size_t i = 0; i < COUNT_OF(kinds); i++)
                put_kind(seed, thread, kinds[i]);
        }
        fclose(seed);
        fuzz_seed(bytes, size);
        free(bytes);
    }
}
