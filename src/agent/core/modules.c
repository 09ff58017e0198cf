#include "agent/core/modules.h"

#include "agent/common/side_stack.h"
#include "agent/common/text.h"
#include "agent/core/announce.h"
#include "agent/core/connection.h"
#include "agent/core/module_tables.h"
#include "agent/core/report.h"
#include "agent/core/stack_reader.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "wire/jitdump_mark.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { OPENING_WAITS = 10, OPENING_WAIT_NS = 50000000 };
enum { FINALIZER_BYTES = 64 }; /* enough for __do_global_dtors_aux */

struct range loader_code;

void modules_start(void)
{
    loader_code = loaded_extent(loaded_module_at(_r_debug.r_brk));
}

/* The entry that holds `module`, or NULL. */
static _Atomic(const struct link_map *) *find_known(const struct link_map *module)
{
    struct image *image = process.image;
    for (uint32_t i = 0, count = image->module_count; i < count && i < MAX_MODULES; i++)
        if (image->modules[i] == module)
            return &image->modules[i];
    return NULL;
}

static void (*_Atomic watcher)(const struct link_map *);

void modules_watch(void (*callback)(const struct link_map *))
{
    watcher = callback;
    for (uint32_t i = 0; i < process.image->module_count && i < MAX_MODULES; i++)
        if (process.image->modules[i])
            callback(process.image->modules[i]);
}

static void add_known(const struct link_map *module)
{
    if (watcher)
        watcher(module);
    const struct link_map *none = NULL;
    _Atomic(const struct link_map *) *entry;
    while ((entry = find_known(NULL)) && !atomic_compare_exchange_strong(entry, &none, module))
        none = NULL;
    uint32_t index;
    if (!entry && (index = process.image->module_count++) < MAX_MODULES &&
        !atomic_compare_exchange_strong(&process.image->modules[index], &none, module))
        add_known(module);
}

const char *modules_describe(const struct link_map *module, struct wire_module *metadata)
{
    struct range extent = loaded_extent(module);
    metadata->start = extent.start;
    metadata->end = extent.start + extent.size;
    metadata->bias = module->l_addr;
    metadata->build_id_size =
        (uint8_t)loaded_build_id(module, metadata->build_id, sizeof metadata->build_id);
    const char *path = module == _r_debug.r_map ? announced_executable() : module->l_name;
    if (module == agent_module)
        path = "";
    char *out = metadata->path, *end = out + sizeof metadata->path;
    long length;
    if (path[0] != '/' && text_file_name(path) != path &&
        (length = SYSTEM_CALL(SYS_getcwd, out, sizeof metadata->path)) > 0)
        out = text_append(out + length - 1, end, "/");
    return text_append(out, end, path);
}

/* Two threads may both do this; the recorder takes the second for the first. */
static void announce_module(struct thread *thread, const struct link_map *module, bool is_awaited)
{
    thread->metadata.module.is_awaited = is_awaited;
    thread->metadata.module.asks_usable_size = loaded_imports(module, "malloc_usable_size");
    send_metadata(thread, WIRE_MODULE, modules_describe(module, &thread->metadata.module));
    add_known(module);
}

void modules_introduce_module(struct thread *thread, const struct link_map *module)
{
    if (module && !find_known(module))
        announce_module(thread, module, false);
}

void modules_introduce(struct thread *thread, uintptr_t address)
{
    modules_introduce_module(thread, loaded_module_at(address));
}

static const struct link_map *find_module(uint64_t return_address, struct unwind_tables *tables)
{
    struct dl_find_object found;
    if (!loaded_find(return_address - 1, &found))
        return NULL;
    *tables = module_tables_get(found.dlfo_link_map, found.dlfo_eh_frame);
    return found.dlfo_link_map;
}

bool modules_find_tables(void *unused, uint64_t return_address, struct unwind_tables *tables)
{
    (void)unused;
    return find_module(return_address, tables);
}

/* The compiler gives every module a destructor that calls __cxa_finalize. It has no tables, however
 * the module is built, and keeps a frame pointer. */
static bool is_in_finalizer(const struct link_map *module, uint64_t return_address)
{
    const uintptr_t *destructors = loaded_dynamic_address(module, DT_FINI_ARRAY);
    size_t count = loaded_dynamic_value(module, DT_FINI_ARRAYSZ) / sizeof *destructors;
    for (size_t i = 0; destructors && i < count; i++)
        if (return_address - destructors[i] < FINALIZER_BYTES)
            return true;
    return false;
}

static unwind_rule find_rule(void *context, uint64_t return_address)
{
    struct thread *thread = context;
    struct unwind_tables tables;
    const struct link_map *module = find_module(return_address, &tables);
    bool is_signal_return = stack_reader_finds_signal_return(return_address);
    if (!module)
        return is_signal_return ? RULE_SIGNAL_RETURN
                                : rule_from_code(&thread->rules, return_address, true);
    modules_introduce_module(thread, module);
    /* A handler forked during this walk: the child now takes the module for known, but the event
     * went nowhere. */
    struct thread *successor = thread->writer.abandoned ? thread_enter(CALLER()) : NULL;
    if (successor) {
        announce_module(successor, module, false);
        thread_leave(successor);
    }

    unwind_rule rule =
        is_signal_return ? RULE_SIGNAL_RETURN : rule_from_tables(&tables, return_address);
    if (rule != RULE_UNKNOWN || !(loaded_protection(module, return_address - 1) & PROT_EXEC))
        return rule;
    if (range_holds(loader_code, return_address))
        return RULE_ROOT; /* its entry point, which runs the constructors */
    rule = rule_from_code(&thread->rules, return_address, false);
    /* Every module has start-up code without tables, which a sample can hit. */
    if (rule == RULE_FRAME_POINTER && return_address != thread->interrupted_at &&
        !is_in_finalizer(module, return_address))
        send_event(thread, WIRE_NO_TABLES, return_address);
    return rule;
}

struct rule_search {
    void *thread;
    uint64_t return_address;
    unwind_rule rule;
};

static void search_aside(void *argument)
{
    struct rule_search *search = argument;
    search->rule = find_rule(search->thread, search->return_address);
}

static unwind_rule find_rule_aside(void *thread, uint64_t return_address)
{
    struct rule_search search = {thread, return_address, RULE_UNKNOWN};
    side_stack_run(search_aside, &search);
    return search.rule;
}

struct rule_source modules_rule_source(struct thread *thread)
{
    return (struct rule_source){&process.image->rules, find_rule_aside, modules_find_tables, thread,
                                stack_reader_read_code};
}

static __attribute__((noinline)) bool has_fresh_file(const struct link_map *module)
{
    struct stat status = {0};
    struct timespec now;
    return SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, module->l_name, &status, 0) == 0 &&
           libc.clock_gettime(CLOCK_REALTIME, &now) == 0 &&
           now.tv_sec - status.st_ctime < WIRE_FRESH_FILE_SECONDS;
}

void modules_notice_load(const struct link_map *module)
{
    struct thread *thread =
        thread_is_recording() && has_fresh_file(module) ? thread_enter(CALLER()) : NULL;
    if (!thread)
        return;
    if (!thread->writer.never_waits && !find_known(module)) {
        _Atomic uint32_t *answer = &thread->writer.ring->answer;
        *answer = WIRE_NO_ANSWER;
        announce_module(thread, module, true);
        wire_wake_recorder(connection.control);
        for (int i = 0; i < OPENING_WAITS && *answer == WIRE_NO_ANSWER &&
                        !wire_recorder_is_gone(connection.control);
             i++)
            futex_wait(answer, WIRE_NO_ANSWER, OPENING_WAIT_NS);
    }
    thread_leave(thread);
}

void modules_notice_code_file(struct caller caller, int file)
{
    struct thread *thread = thread_enter(caller);
    if (!thread)
        return;
    char link[40], *path = thread->metadata.jitdump.path;
    JOIN(link, "/proc/thread-self/fd/", digits_of((unsigned)file, 0).text);
    size_t length = text_read_link(link, path, WIRE_MAX_TEXT);
    if (is_jitdump_name(text_file_name(path)))
        send_metadata(thread, WIRE_JITDUMP, path + length);
    thread_leave(thread);
}

/* The loader holds its lock, so nothing can be loaded at the module's address meanwhile. */
void modules_notice_free(struct caller caller, uintptr_t block)
{
    const struct link_map *module = (const struct link_map *)block;
    _Atomic(const struct link_map *) *entry = find_known(module);
    if (!entry)
        return;
    for (; entry; entry = find_known(module))
        *entry = NULL;
    module_tables_forget(module);
    rule_cache_clear(&process.image->rules);
    process_advance_generation();
    report_event(caller, WIRE_UNLOAD, (uintptr_t)module->l_ld);
}
