/* The events that tell of processes, threads and modules. */
#include "record/drain/stream.h"

#include "base/memory.h"
#include "record/code/generated.h"
#include "record/code/jit_process.h"
#include "record/counts/call_counts.h"
#include "record/scan/scanner.h"

#include <stdio.h>
#include <string.h>

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static bool apply_image(struct stream *stream, struct ledger *ledger, struct wire_image *metadata)
{
    struct image *image = stream->image;
    if (image->name)
        return false;
    TERMINATE(metadata->name);
    TERMINATE(metadata->allocator);
    TERMINATE(metadata->command);
    image->name = xstrdup(metadata->name);
    image->allocator = xstrdup(ledger->settings.heap ? metadata->allocator : "");
    image->scan_layout = metadata->scan_layout;
    image->has_linked_allocator = metadata->has_linked_allocator;
    image_add_agent_memory(image, metadata->state_start, metadata->state_end);
    lineage_begin(&ledger->lineage, image, metadata->command, ledger_now_ns(ledger));
    return true;
}

static void load_module(struct image *image, struct ledger *ledger,
                        const struct wire_module *metadata, const char *build_id)
{
    uint32_t module = !*metadata->path ? PROFILE_NONE
                                       : stacks_module(&ledger->stacks, metadata->path, build_id,
                                                       image->identity.outer_pid, metadata->start);
    image->asks_usable_size |= metadata->asks_usable_size != 0;
    image_load(image,
               (struct loaded_module){metadata->start, metadata->end, metadata->bias, module});
}

static bool apply_module(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                         struct wire_module *metadata)
{
    struct image *image = stream->image;
    if (metadata->build_id_size > WIRE_MAX_BUILD_ID)
        return false;
    TERMINATE(metadata->path);
    char build_id[2 * WIRE_MAX_BUILD_ID + 1] = "";
    for (size_t i = 0; i < metadata->build_id_size; i++)
        snprintf(build_id + 2 * i, 3, "%02x", metadata->build_id[i]);
    if (kind == WIRE_COUNT_PLAN && !call_counts_answer(ledger->calls, image, metadata, build_id))
        return false;
    if (kind == WIRE_MODULE)
        load_module(image, ledger, metadata, build_id);
    else if (kind == WIRE_PLAN && ledger->plans)
        plan_server_answer(&ledger->plan_server, ledger->plans, &ledger->settings.named, metadata,
                           build_id, image->identity.outer_pid);
    if (metadata->is_awaited) {
        stream->reader.ring->answer = 0;
        futex_wake(&stream->reader.ring->answer);
    }
    return true;
}

static bool apply_exec(struct stream *stream, struct ledger *ledger, struct wire_exec *metadata,
                       bool has_started)
{
    struct image *image = stream->image;
    if (metadata->verdict >= EXEC_VERDICTS || !image->name)
        return false;
    TERMINATE(metadata->path);
    if (!has_started && metadata->pid == image->identity.pid) {
        image->ending = PROFILE_ENDING_EXEC;
        stream->wants_last_reading = true;
    }
    lineage_expect(&ledger->lineage, image, metadata, has_started, ledger_now_ns(ledger));
    return true;
}

static void apply_message(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                          struct wire_message *metadata)
{
    TERMINATE(metadata->text);
    if (kind == WIRE_MARK)
        ledger_mark(ledger, *metadata->text ? metadata->text : "mark");
    else if (kind == WIRE_COUNTER)
        timeline_count(&ledger->timeline, *metadata->text ? metadata->text : "counter",
                       metadata->value);
    else if (kind == WIRE_POOL_NAME)
        pool_names_find(&ledger->pool_names, (uint64_t)metadata->value, metadata->text);
    else if (!scanner_notice_request(stream->requests->scanner, stream->image, stream->reader.ring,
                                     (uint64_t)metadata->value, metadata->text))
        requests_add(stream->requests,
                     (struct program_request){stream->image->identity.outer_pid,
                                              (uint32_t)metadata->value, xstrdup(metadata->text)},
                     stream->reader.ring);
}

bool metadata_apply(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                    const void *bytes, size_t size)
{
    union wire_metadata metadata;
    if (size > sizeof metadata)
        return false;
    memcpy(&metadata, bytes, size);
    memset((char *)&metadata + size, 0, sizeof metadata - size);

    switch (kind) {
    case WIRE_IMAGE:
        return apply_image(stream, ledger, &metadata.image);
    case WIRE_THREAD_BEGIN:
    case WIRE_THREAD_JOIN:
        TERMINATE(metadata.thread.name);
        image_add_thread_memory(stream->image, &metadata.thread);
        stream->thread = (kind == WIRE_THREAD_BEGIN ? tally_begin_thread : tally_join_thread)(
            &stream->image->tally, metadata.thread.tid, metadata.thread.name);
        stream_forget_sites(stream);
        return true;
    case WIRE_THREAD_END:
        TERMINATE(metadata.thread.name);
        map_free(&stream->ring_stack.sites_by_hash);
        tally_end_thread(&stream->image->tally, metadata.thread.tid, metadata.thread.name);
        return true;
    case WIRE_MODULE:
    case WIRE_PLAN:
    case WIRE_COUNT_PLAN:
        return apply_module(stream, ledger, kind, &metadata.module);
    case WIRE_CALL_COUNTER:
        return call_counts_add(ledger->calls, stream->image, stream->thread, &metadata.counter);
    case WIRE_ALLOCATOR:
        TERMINATE(metadata.message.text);
        free(stream->image->allocator);
        stream->image->allocator = xstrdup(metadata.message.text);
        stream->image->has_linked_allocator = true;
        return true;
    case WIRE_JITDUMP:
        TERMINATE(metadata.jitdump.path);
        generated_add_dump(&ledger->stacks, stream->image->identity.outer_pid,
                           metadata.jitdump.path);
        stream->image->code_time_ns = ledger->clock.start_ns;
        stream->image->code_until_ticks = 0;
        return true;
    case WIRE_MARK:
    case WIRE_COUNTER:
    case WIRE_POOL_NAME:
    case WIRE_REQUEST:
        apply_message(stream, ledger, kind, &metadata.message);
        return true;
    case WIRE_EXEC:
    case WIRE_SPAWNED:
        return apply_exec(stream, ledger, &metadata.exec, kind == WIRE_SPAWNED);
    default:
        return false;
    }
}

static void apply_no_tables(const struct image *image, struct ledger *ledger,
                            uint64_t return_address)
{
    const struct loaded_module *loaded = image_module_at(image, return_address - 1);
    if (!loaded || loaded->module == PROFILE_NONE)
        return;
    pthread_mutex_lock(&ledger->stacks.lock);
    const char *path = ledger->stacks.modules.items[loaded->module].path;
    pthread_mutex_unlock(&ledger->stacks.lock);
    /* V8's built-in code has no tables on purpose, and keeps frame pointers instead. */
    if (runtime_of(basename(path)) != RUNTIME_NODE)
        pending_notes_add(&ledger->notes, REASON_NO_TABLES, basename(path), 1);
}

bool metadata_apply_value(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                          uint64_t value)
{
    struct image *image = stream->image;
    switch (kind) {
    case WIRE_UNLOAD:
        image_unload(image, value);
        return true;
    case WIRE_NO_TABLES:
        apply_no_tables(image, ledger, value);
        return true;
    case WIRE_EXIT:
        image->ending = PROFILE_ENDING_EXIT;
        image->allocator_bytes = value;
        stream->wants_last_reading = true;
        return true;
    case WIRE_EXEC_FAILED:
        lineage_stop_expecting(&ledger->lineage, image, (uint32_t)value);
        if (value == image->identity.pid) {
            image->ending = PROFILE_ENDING_UNKNOWN;
            stream->wants_last_reading = true;
        }
        return true;
    case WIRE_PAUSE:
        ledger_pause(ledger, image);
        return true;
    case WIRE_RESUME:
        ledger_resume(ledger, image);
        return true;
    case WIRE_POOL:
        stream->pool = value;
        return true;
    case WIRE_POOL_FREE:
        pools_release(ledger, image, stream->pool, value);
        return true;
    case WIRE_POOL_RESET:
        pools_reset(ledger, image, stream->pool);
        return true;
    case WIRE_OWN_MEMORY:
        image_add_agent_memory(image, wire_region_start(value),
                               wire_region_start(value) + wire_region_size(value));
        return true;
    case WIRE_UNCOUNTED:
        return call_counts_note_failure(ledger->calls, image, value);
    case WIRE_COUNTERS_END:
        return call_counts_end_owner(ledger->calls, image, value);
    case WIRE_UNSEEN:
        if (value >= WIRE_UNSEEN_KINDS || !image->name)
            return false;
        image->is_partly_seen |= wire_unseen_is_of_heap((enum wire_unseen)value);
        image->has_own_malloc |= value == WIRE_UNSEEN_OWN_MALLOC;
        pending_notes_add(&ledger->notes, REASON_UNSEEN + value, image->name, 1);
        return true;
    default:
        return false;
    }
}
