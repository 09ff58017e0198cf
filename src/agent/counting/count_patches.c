#include "agent/counting/count_patches.h"

#include "agent/common/own_memory.h"
#include "agent/core/connection.h"
#include "agent/core/modules.h"
#include "agent/core/report.h"
#include "agent/core/send.h"
#include "agent/counting/counters.h"
#include "agent/counting/trampoline_frames.h"
#include "agent/heap/libraries.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/loader/redirect.h"
#include "agent/patch/patcher.h"

#include <string.h>
#include <sys/auxv.h>

enum { JUMP = 0xe9 };

/* Planning a large file takes seconds. A recorder that does not answer is not waited for again. */
enum { WAIT_NS = 20000000, WAITS = 6000 };
static uint64_t unanswered_image;

/* One for each module, as any may hold return addresses, and another for each later recording that
 * patches it. Only a thread that holds the loader's lock adds to the list. */
static struct followed_module {
    struct followed_module *next;
    struct patch_area area; /* with no module, the entry is free; with no memory, it has no patch */
    struct range code;
    uint64_t promised_in; /* the recording whose recorder is to write the jumps, or 0 */
} * _Atomic followed_modules;

/* A slot of the shared file, in which the recorder puts each page of a plan. */
struct mailbox {
    uint32_t slot;
    const struct count_page *page;
};

static bool fetch_page(const struct link_map *module, const struct mailbox *mailbox, uint32_t page)
{
    struct thread *thread = thread_enter(CALLER());
    if (!thread)
        return false;
    _Atomic uint32_t *answer = &thread->writer.ring->answer;
    *answer = WIRE_NO_ANSWER;
    struct wire_module *metadata = &thread->metadata.module;
    const char *last = modules_describe(module, metadata);
    metadata->is_awaited = true;
    metadata->is_program = module == _r_debug.r_map;
    /* The loader has run before it could be patched, and will write into some modules' code. */
    metadata->is_unpatchable = range_holds(loader_code, (uintptr_t)module->l_ld) ||
                               loaded_dynamic_value(module, DT_FLAGS) & DF_TEXTREL;
    metadata->page = page;
    metadata->slot = mailbox->slot;
    bool never_waits = thread->writer.never_waits;
    thread->writer.never_waits = false;
    send_metadata(thread, WIRE_COUNT_PLAN, last);
    thread->writer.never_waits = never_waits;
    wire_wake_recorder(connection.control);
    for (int i = 0;
         i < WAITS && *answer == WIRE_NO_ANSWER && !wire_recorder_is_gone(connection.control); i++)
        futex_wait(answer, WIRE_NO_ANSWER, WAIT_NS);
    bool is_answered = *answer != WIRE_NO_ANSWER;
    thread_leave(thread);
    if (!is_answered) {
        unanswered_image = process.identity.image_id;
        connection.control->lost_events++;
    }
    return is_answered;
}

static void report_uncounted(const struct link_map *module, uintptr_t site)
{
    struct thread *thread = thread_enter(CALLER());
    if (!thread)
        return;
    modules_introduce_module(thread, module);
    send_event(thread, WIRE_UNCOUNTED, site);
    thread_leave(thread);
}

/* The hook of a linked allocator that is in the same bytes, or NULL. */
static const struct patch *find_rival(const struct link_map *module, const struct patch *patch)
{
    const struct library *library = libraries_find(module);
    for (size_t i = 0; library && library->plan && i < library->plan->hook_count; i++) {
        const struct patch *other = &library->plan->hooks[i].patch;
        if (other->site < patch->site + patch->size && patch->site < other->site + other->size)
            return other;
    }
    return NULL;
}

/* Makes it a patch of the jump to that hook, which must have been written. */
static void go_before_rival(const struct link_map *module, struct count_patch *planned)
{
    struct patch *patch = &planned->patch;
    *patch = (struct patch){
        patch->site, PATCH_JUMP_BYTES, 1, {{PATCH_JUMP_BYTES, MOVE_JUMP, 4}}, {JUMP}};
    memcpy(patch->bytes + 1, (const char *)module->l_addr + patch->site + 1, PATCH_JUMP_BYTES - 1);
    planned->counted_jumps = 0;
}

/* An earlier recording's jumps stay in a module that was loaded during it. */
static bool is_counting_already(const struct link_map *module, const struct count_patch *planned)
{
    uintptr_t site = module->l_addr + planned->patch.site;
    for (const struct followed_module *earlier = followed_modules; earlier;
         earlier = earlier->next) {
        const struct patch_area *area = &earlier->area;
        for (size_t i = 0; area->module == module && i < area->count; i++)
            if (area->trampolines[i].record == entry_point(site) && *(const uint8_t *)site == JUMP)
                return true;
    }
    return false;
}

static bool add_patch(struct patch_area *area, struct count_patch planned)
{
    const struct link_map *module = area->module;
    const struct patch *patch = &planned.patch, *rival = find_rival(module, patch);
    if (rival && (rival->site != patch->site || !planned.counts_entry))
        return false;
    if (rival)
        go_before_rival(module, &planned);
    struct trampoline_order order = {patch,
                                     .entry = planned.counts_entry ? ENTER_COUNTING : ENTER_NOTHING,
                                     .handler = (uintptr_t)count_entry};
    for (unsigned step = 0; step < patch->step_count && step < PATCH_MAX_STEPS; step++) {
        if (!(planned.counted_jumps >> step & 1))
            continue;
        struct patch jump = patch_of_jump(patch, step);
        struct trampoline_order detour = {&jump, .entry = ENTER_COUNTING,
                                          .record = jump_point(module->l_addr + jump.site),
                                          .handler = order.handler};
        if (planned.computed_jumps >> step & 1) {
            detour.entry = ENTER_COUNTING_TARGET;
            detour.handler = (uintptr_t)count_target_entry;
        }
        order.diversions[step] = (uintptr_t)patch_area_add_detour(area, detour);
        if (!order.diversions[step])
            return false;
    }
    order.record = planned.counts_entry ? entry_point(module->l_addr + patch->site) : 0;
    return patch_area_add(area, order) || is_counting_already(module, &planned);
}

/* Returns whether there is anything to write. */
static bool add_patches(struct patch_area *area, const struct link_map *module,
                        const struct mailbox *mailbox)
{
    const struct count_page *page = mailbox->page;
    uint32_t count = fetch_page(module, mailbox, 0) ? page->patch_count : 0;
    bool is_open = count && patch_area_open(area, module, page->trampoline_count, 0);
    for (uint32_t i = 0; i < count; i++) {
        if (i && i % PAGE_PATCHES == 0 && !fetch_page(module, mailbox, i / PAGE_PATCHES))
            return false;
        struct count_patch planned = page->patches[i % PAGE_PATCHES];
        if (!is_open || !add_patch(area, planned))
            report_uncounted(module, module->l_addr + planned.patch.site);
    }
    return is_open && area->jumps->count;
}

static void report_unwritten(const struct patch_area *area)
{
    for (size_t i = 0; i < area->jumps->count; i++) {
        const struct pending_jump *jump = &area->jumps->items[i];
        if (memcmp((const void *)jump->address, jump->new, sizeof jump->new) != 0)
            report_uncounted(area->module, jump->address);
    }
}

static void write_jumps(struct followed_module *followed, bool is_running)
{
    const struct patch_area *area = &followed->area;
    bool is_sealed = patch_area_seal(area);
    if (is_sealed && is_running && patch_jumps_promise(area->jumps))
        followed->promised_in = connection.control->name;
    else if (!is_sealed || is_running || !redirect_code(area->module, area->jumps))
        report_unwritten(area);
}

static struct followed_module *take_entry(const struct link_map *module)
{
    struct followed_module *followed = followed_modules;
    while (followed && followed->area.module &&
           (followed->area.module != module || followed->area.memory.size))
        followed = followed->next;
    if (!followed && (followed = own_memory_take(sizeof *followed))) {
        followed->next = followed_modules;
        followed_modules = followed;
    }
    if (followed) {
        followed->code = loaded_extent(module);
        followed->area.module = module;
    }
    return followed;
}

static bool may_have_functions(const struct link_map *module)
{
    return module->l_ld && module != agent_module &&
           (!module->l_addr || module->l_addr != getauxval(AT_SYSINFO_EHDR)) &&
           !loaded_is_other_agent(module);
}

static void follow(const struct link_map *module, bool is_running)
{
    if (!may_have_functions(module) || unanswered_image == process.identity.image_id)
        return;
    struct mailbox mailbox;
    uint8_t *buffer;
    enum wire_gap gap = WIRE_GAP_MEMORY_LIMIT;
    struct followed_module *followed = take_entry(module);
    const struct wire_ring *ring =
        followed ? views_claim_ring(connection.views, &mailbox.slot, &buffer, &gap) : NULL;
    if (!ring) {
        connection_lose_event(gap);
        return;
    }
    mailbox.page = (const struct count_page *)ring->bytes;
    struct patch_area area = {0};
    if (add_patches(&area, module, &mailbox)) {
        followed->area = area;
        write_jumps(followed, is_running);
    } else if (area.memory.size) {
        SYSTEM_CALL(SYS_munmap, area.memory.start, area.memory.size);
    }
    if (unanswered_image != process.identity.image_id) /* or the answer may still come */
        wire_release_slot(connection.control, mailbox.slot);
}

static void follow_new(const struct link_map *module)
{
    if (thread_is_recording() && connection.control->counts_calls)
        follow(module, false);
}

static void forget(const struct link_map *block)
{
    for (struct followed_module *followed = followed_modules; block && followed;
         followed = followed->next) {
        if (followed->area.module != block)
            continue;
        modules_notice_free(CALLER(), (uintptr_t)block);
        counters_forget_code(followed->code);
        struct range memory = followed->area.memory;
        followed->area.memory.size = 0; /* first, as other threads' unwinders look at it */
        atomic_thread_fence(memory_order_release);
        followed->area = (struct patch_area){0};
        if (memory.size)
            SYSTEM_CALL(SYS_munmap, memory.start, memory.size);
        followed->promised_in = 0;
    }
}

static bool is_in_trampoline(uintptr_t address)
{
    for (const struct followed_module *followed = followed_modules; followed;
         followed = followed->next)
        if (range_holds(followed->area.memory, address))
            return true;
    return false;
}

void count_patches_follow_loaded(bool is_running)
{
    counters_prepare();
    trampoline_frames_hook(is_in_trampoline);
    unanswered_image = 0;
    libraries.count_in_new = follow_new;
    libraries.on_loader_free = forget;
    for (const struct r_debug *space = loaded_first_namespace(); space;
         space = loaded_next_namespace(space))
        for (const struct link_map *module = space->r_map; module; module = module->l_next)
            follow(module, is_running);
}

/* The first that ends after the address. They are in order. */
static const struct pending_jump *find_jump(const struct pending_jumps *jumps, uintptr_t address)
{
    const struct pending_jump *first = jumps->items;
    for (size_t count = jumps->count; count;) {
        const struct pending_jump *middle = first + count / 2;
        bool is_before = middle->address + sizeof middle->old <= address;
        first = is_before ? middle + 1 : first;
        count = is_before ? (count - 1) / 2 : count / 2;
    }
    return first;
}

void count_patches_read_original(const struct link_map *module, uintptr_t address, uint8_t *bytes,
                                 size_t size)
{
    memcpy(bytes, (const void *)address, size);
    for (const struct followed_module *followed = followed_modules; followed;
         followed = followed->next) {
        const struct pending_jumps *jumps =
            followed->area.module == module ? followed->area.jumps : NULL;
        for (size_t i = 0; jumps && i < size; i++) {
            const struct pending_jump *jump = find_jump(jumps, address + i);
            if (jump < jumps->items + jumps->count && jump->address <= address + i)
                bytes[i] = jump->old[address + i - jump->address];
        }
    }
}

void count_patches_continue_in_child(void)
{
    for (const struct followed_module *patched = followed_modules; patched; patched = patched->next)
        if (patched->promised_in == connection.control->name &&
            !patch_jumps_keep_promise(patched->area.module, patched->area.jumps))
            report_unwritten(&patched->area);
}
