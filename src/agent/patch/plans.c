#include "agent/patch/plans.h"

#include "agent/core/announce.h"
#include "agent/core/connection.h"
#include "agent/core/modules.h"
#include "agent/core/send.h"
#include "agent/loader/loaded.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A recorder that does not answer is stopped or stuck, and is not waited for again. */
enum { WAIT_NS = 20000000, WAITS = 500, SAMPLED_WAITS = 100 };
static uint64_t unanswered_image;

/* A stripped copy has the same build id as its original, but another path. */
static uint64_t key_of(const struct link_map *module, bool only_named)
{
    const char *path = module == _r_debug.r_map ? announced_executable() : module->l_name;
    uint64_t key = plan_hash(only_named + 1u, path, strlen(path));
    uint8_t id[WIRE_MAX_BUILD_ID];
    size_t size = loaded_build_id(module, id, sizeof id);
    if (size)
        return plan_hash(key, id, size) * 0x9e3779b97f4a7c15u;
    struct stat status = {0};
    SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, &status, 0);
    const uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                              (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec};
    return plan_hash(key, facts, sizeof facts) * 0x9e3779b97f4a7c15u;
}

static int look_up(uint64_t key)
{
    return plan_shelf_find(&connection.control->plans, key);
}

static void ask(struct thread *thread, const struct link_map *module, uint64_t key, bool only_named,
                bool waits)
{
    struct wire_module *metadata = &thread->metadata.module;
    const char *last = modules_describe(module, metadata);
    metadata->is_awaited = waits;
    metadata->plan_key = key;
    metadata->is_program = module == _r_debug.r_map;
    metadata->only_named = only_named;
    send_metadata(thread, WIRE_PLAN, last);
}

bool plans_order(const struct link_map *module, bool only_named)
{
    uint64_t key = key_of(module, only_named);
    struct thread *thread = look_up(key) == PLAN_UNKNOWN ? thread_enter(CALLER()) : NULL;
    if (!thread)
        return false;
    ask(thread, module, key, only_named, false);
    thread_leave(thread);
    return true;
}

static void ask_and_wait(const struct link_map *module, uint64_t key, bool only_named)
{
    struct thread *thread =
        unanswered_image == process.identity.image_id ? NULL : thread_enter(CALLER());
    if (!thread)
        return;
    _Atomic uint32_t *answer = &thread->writer.ring->answer;
    *answer = WIRE_NO_ANSWER;
    ask(thread, module, key, only_named, true);
    wire_wake_recorder(connection.control);
    int waits = thread->writer.never_waits ? SAMPLED_WAITS : WAITS;
    while (*answer == WIRE_NO_ANSWER && !wire_recorder_is_gone(connection.control) && waits-- > 0)
        futex_wait(answer, WIRE_NO_ANSWER, WAIT_NS);
    if (*answer == WIRE_NO_ANSWER)
        unanswered_image = process.identity.image_id;
    thread_leave(thread);
}

const struct module_plan *plans_find(const struct link_map *module, bool only_named, uint64_t *key)
{
    *key = key_of(module, only_named);
    int place = look_up(*key);
    /* The shelf may be cleared between the answer and the look. */
    for (int tries = 0; place == PLAN_UNKNOWN && tries < 3; tries++) {
        ask_and_wait(module, *key, only_named);
        place = look_up(*key);
    }
    if (place == PLAN_UNKNOWN && unanswered_image == process.identity.image_id && !only_named)
        report_unseen(CALLER(), WIRE_UNSEEN_NO_PLAN);
    return place >= 0 && (size_t)place + sizeof(struct module_plan) / 8 <= PLAN_SHELF_WORDS
               ? (const struct module_plan *)&connection.control->plans.words[place]
               : NULL;
}

bool plans_copy(struct module_plan *copy, const struct module_plan *plan, size_t size, uint64_t key)
{
    const char *end = (const char *)(connection.control->plans.words + PLAN_SHELF_WORDS);
    if (size > (size_t)(end - (const char *)plan))
        return false;
    memcpy(copy, plan, size);
    return copy->key == key && plan_size(copy->hook_count, copy->part_count) == size &&
           copy->checksum == plan_checksum(copy, size);
}
