#include "record/drain/notes.h"

#include "base/memory.h"
#include "record/ledger/generated.h"
#include "record/ledger/generator.h"

#include <stdio.h>
#include <string.h>

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static bool apply_image(struct source *source, struct ledger *ledger, struct wire_image *note)
{
    struct image *image = source->image;
    if (image->name)
        return false;
    TERMINATE(note->name);
    TERMINATE(note->allocator);
    TERMINATE(note->command);
    image->name = xstrdup(note->name);
    image->allocator = xstrdup(ledger->settings.heap ? note->allocator : "");
    image->command = xstrdup(note->command);
    image->start_time = ledger->now;
    image_add_agent_memory(image, note->state_start, note->state_end);
    roster_introduce(&ledger->roster, image);
    return true;
}

static bool apply_module(struct image *image, struct ledger *ledger, struct wire_module *note)
{
    if (note->build_id_size > WIRE_MAX_BUILD_ID)
        return false;
    TERMINATE(note->path);
    char build_id[2 * WIRE_MAX_BUILD_ID + 1] = "";
    for (size_t i = 0; i < note->build_id_size; i++)
        snprintf(build_id + 2 * i, 3, "%02x", note->build_id[i]);
    uint32_t module = strcmp(note->path, ledger->agent_path) == 0
                          ? PROFILE_NONE
                          : stacks_module(&ledger->stacks, note->path, build_id,
                                          image->identity.outer_pid, note->start);
    image_load(image, (struct loaded_module){note->start, note->end, note->bias, module});
    return true;
}

static bool apply_exec(struct source *source, struct ledger *ledger, struct wire_exec *note,
                       bool has_started)
{
    struct image *image = source->image;
    if (note->verdict >= EXEC_VERDICTS || !image->name)
        return false;
    TERMINATE(note->path);
    if (!has_started && note->pid == image->identity.pid) {
        image->ending = PROFILE_ENDING_EXEC;
        source->wants_farewell = true;
    }
    roster_expect(&ledger->roster, image, note, has_started, ledger->now);
    return true;
}

static void apply_message(struct source *source, struct ledger *ledger, enum wire_kind kind,
                          struct wire_message *note)
{
    TERMINATE(note->text);
    if (kind == WIRE_MARK)
        ledger_mark(ledger, *note->text ? note->text : "mark");
    else if (kind == WIRE_COUNTER)
        timeline_count(&ledger->timeline, *note->text ? note->text : "counter", note->value);
    else if (kind == WIRE_POOL_NAME)
        pool_names_find(&ledger->pool_names, (uint64_t)note->value, note->text);
    else
        requests_add(source->requests,
                     (struct program_request){source->image->identity.outer_pid,
                                              (uint32_t)note->value, xstrdup(note->text)},
                     source->reader.ring);
}

bool notes_apply(struct source *source, struct ledger *ledger, enum wire_kind kind,
                 const void *bytes, size_t size)
{
    union wire_note note;
    if (size > sizeof note)
        return false;
    memcpy(&note, bytes, size);
    memset((char *)&note + size, 0, sizeof note - size);

    switch (kind) {
    case WIRE_IMAGE:
        return apply_image(source, ledger, &note.image);
    case WIRE_THREAD_BEGIN:
    case WIRE_THREAD_JOIN:
        TERMINATE(note.thread.name);
        image_add_agent_memory(source->image, note.thread.state_start, note.thread.state_end);
        source->thread = (kind == WIRE_THREAD_BEGIN ? image_begin_thread : image_join_thread)(
            source->image, &note.thread);
        return true;
    case WIRE_THREAD_END:
        TERMINATE(note.thread.name);
        image_end_thread(source->image, &note.thread);
        return true;
    case WIRE_MODULE:
        return apply_module(source->image, ledger, &note.module);
    case WIRE_JITDUMP:
        TERMINATE(note.jitdump.path);
        generated_add_dump(&ledger->stacks, source->image->identity.outer_pid, note.jitdump.path);
        source->image->code_time_ns = ledger->clock.start_ns;
        source->image->code_until_ticks = 0;
        return true;
    case WIRE_MARK:
    case WIRE_COUNTER:
    case WIRE_POOL_NAME:
    case WIRE_REQUEST:
        apply_message(source, ledger, kind, &note.message);
        return true;
    case WIRE_EXEC:
    case WIRE_SPAWNED:
        return apply_exec(source, ledger, &note.exec, kind == WIRE_SPAWNED);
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
        concerns_add(&ledger->concerns, CONCERN_NO_TABLES, basename(path), 1);
}

bool notes_apply_value(struct source *source, struct ledger *ledger, enum wire_kind kind,
                       uint64_t value)
{
    struct image *image = source->image;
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
        source->wants_farewell = true;
        return true;
    case WIRE_EXEC_FAILED:
        roster_stop_expecting(&ledger->roster, (uint32_t)value);
        if (value == image->identity.pid) {
            image->ending = PROFILE_ENDING_UNKNOWN;
            source->wants_farewell = true;
        }
        return true;
    case WIRE_PAUSE:
        ledger_pause(ledger, image);
        return true;
    case WIRE_RESUME:
        ledger_resume(ledger, image);
        return true;
    case WIRE_POOL:
        source->pool = value;
        return true;
    case WIRE_POOL_FREE:
        pools_release(ledger, image, source->pool, value);
        return true;
    case WIRE_POOL_RESET:
        pools_reset(ledger, image, source->pool);
        return true;
    case WIRE_UNSEEN:
        if (value >= WIRE_UNSEEN_KINDS || !image->name)
            return false;
        image->has_own_malloc |= value == WIRE_UNSEEN_OWN_MALLOC;
        concerns_add(&ledger->concerns, CONCERN_UNSEEN + value, image->name, 1);
        return true;
    default:
        return false;
    }
}
