#include "record/counts/call_counts.h"

#include "base/memory.h"
#include "record/heap/ring_stack.h"
#include "symbol/elf/file_guard.h"

#include <sys/param.h>

/* Where calls are booked. Both are 0 for those that are none: from a function to a part of itself,
 * and the turns of a loop. */
struct call_stacks {
    uint32_t direct; /* the call or the jump, and the function */
    uint32_t tail;   /* the call, the jump and the function; 0 without a jump */
};

/* An address in a module that has a plan. */
struct planned_address {
    struct counted_module *module; /* or NULL */
    uint64_t address;              /* the file's */
    uint32_t number;               /* the module's, in the stacks */
};

struct call_counter {
    const uint64_t *shared;
    struct planned_address place;  /* of its point */
    struct planned_address target; /* of a computed jump */
    const struct count_point *point;
    uint32_t call;             /* the node of the call that it is by */
    struct call_stacks stacks; /* a jump has them once its function is known */
    uint32_t sibling;          /* of an entry, the one before with the same call, plus 1 */
    uint64_t latest; /* its calls at the latest reading, less those that jumps have taken */
    uint64_t booked;
};

/* A thread's counters. */
struct owner {
    uint32_t site; /* one of the thread's, which follows it when threads are folded */
    VEC(struct call_counter) counters;
    struct map entries_by_call; /* to the latest, plus 1 */
    VEC(uint32_t) slots;
};

struct call_counts {
    struct ledger *ledger;
    struct channel *channel;
    struct count_plans *plans;
    struct map images; /* to a struct map * of its owners */
    struct map slots;  /* to their owners */
};

struct call_counts *call_counts_new(struct ledger *ledger, struct channel *channel,
                                    struct count_plans *plans)
{
    struct call_counts *counts = xmalloc(sizeof *counts);
    *counts = (struct call_counts){ledger, channel, .plans = plans};
    return counts;
}

bool call_counts_answer(struct call_counts *counts, const struct image *image,
                        const struct wire_module *module, const char *build_id)
{
    struct wire_ring *ring = counts ? channel_ring(counts->channel, module->slot) : NULL;
    if (!ring)
        return false;
    uint32_t pid = image->identity.outer_pid;
    count_plans_answer(
        counts->plans,
        stacks_module(&counts->ledger->stacks, module->path, build_id, pid, module->start), module,
        build_id, pid, (struct count_page *)ring->bytes);
    return true;
}

static struct planned_address find_planned(const struct call_counts *counts,
                                           const struct image *image, uint64_t address)
{
    const struct loaded_module *loaded = image_module_at(image, address);
    return loaded ? (struct planned_address){count_plans_find(counts->plans, loaded->module),
                                             address - loaded->bias, loaded->module}
                  : (struct planned_address){0};
}

bool call_counts_note_failure(struct call_counts *counts, const struct image *image, uint64_t site)
{
    if (!counts)
        return false;
    struct planned_address place = find_planned(counts, image, site);
    const struct count_point *point =
        place.module ? count_plan_point(place.module->plan, entry_point(place.address)) : NULL;
    if (point && point->kind == POINT_ENTRY)
        place.module->has_failed[point->function] = true;
    return true;
}

static uint32_t locate(struct stacks *stacks, struct planned_address place)
{
    return stacks_reported_location(stacks, place.number, place.address);
}

/* `jump` is the location of a tail call's, or PROFILE_NONE. */
static struct call_stacks add_stacks(struct stacks *stacks, const struct call_counter *entry,
                                     uint32_t jump)
{
    struct stack_tree *tree = &stacks->tree;
    uint32_t function = locate(stacks, entry->place);
    if (jump == PROFILE_NONE)
        return (struct call_stacks){stack_tree_node(tree, entry->call, function), 0};
    return (struct call_stacks){
        stack_tree_node(tree, stack_tree_node(tree, 0, jump), function),
        stack_tree_node(tree, stack_tree_node(tree, entry->call, jump), function)};
}

/* Whether the function is only a part of the one that the instruction at `from` is in. */
static bool continues(const struct call_counter *entry, struct planned_address from)
{
    const struct count_plan *plan = entry->place.module->plan;
    return from.module == entry->place.module &&
           extent_holds(plan->functions.items[entry->point->function].whole, from.address);
}

/* For the calls that no jump has counted. */
static struct call_stacks find_stacks(const struct call_counts *counts, const struct image *image,
                                      const struct call_counter *entry,
                                      const struct wire_counter *told)
{
    struct stacks *stacks = &counts->ledger->stacks;
    struct planned_address from = find_planned(counts, image, told->called);
    struct callee callee = {entry->place.module->plan, entry->point->function};
    file_guard_enter();
    enum tail_search found =
        from.module
            ? count_plan_find_tail_call(from.module->plan, from.address, callee, &from.address)
            : TAIL_NONE;
    file_guard_leave();
    if (found == TAIL_UNKNOWN)
        return add_stacks(stacks, entry, stacks_location(stacks, PROFILE_NONE, LABEL_TAIL_CALL));
    if (found == TAIL_NONE)
        from = find_planned(counts, image, told->return_address - 1);
    if (continues(entry, from))
        return (struct call_stacks){0};
    return add_stacks(stacks, entry, found == TAIL_FOUND ? locate(stacks, from) : PROFILE_NONE);
}

static struct owner *get_owner(struct call_counts *counts, const struct image *image, uint64_t key)
{
    struct map *owners = map_get_pointer(&counts->images, (uintptr_t)image);
    if (!owners)
        map_put(&counts->images, (uintptr_t)image,
                (uintptr_t)(owners = xcalloc(1, sizeof *owners)));
    struct owner *owner = map_get_pointer(owners, key);
    if (!owner)
        map_put(owners, key, (uintptr_t)(owner = xcalloc(1, sizeof *owner)));
    return owner;
}

bool call_counts_add(struct call_counts *counts, struct image *image, uint32_t thread,
                     const struct wire_counter *told)
{
    const struct wire_ring *ring = counts ? channel_ring(counts->channel, told->slot) : NULL;
    if (!ring || told->index >= SLOT_COUNTERS || thread == PROFILE_NONE)
        return false;
    struct owner *owner = get_owner(counts, image, told->owner);
    if (!map_get(&counts->slots, told->slot)) {
        map_put(&counts->slots, told->slot, (uintptr_t)owner);
        VEC_PUSH(owner->slots, told->slot);
    }
    struct call_counter counter = {(const uint64_t *)ring->bytes + told->index,
                                   find_planned(counts, image, told->point - 1), .booked = 0};
    /* An earlier recording may have left patches that this one has not planned. */
    if (!counter.place.module ||
        !(counter.point = count_plan_point(counter.place.module->plan, counter.place.address + 1)))
        return true;
    counter.call = ring_stack_add_frame(&counts->ledger->stacks, image, 0, told->return_address);
    if (counter.point->kind == POINT_COMPUTED_JUMP)
        counter.target = find_planned(counts, image, told->target);
    if (!owner->counters.count)
        owner->site = tally_site(&image->tally, thread, counter.call, SPACE_HEAP);
    if (counter.point->kind == POINT_ENTRY) {
        counter.place.module->was_called[counter.point->function] = true;
        counter.stacks = find_stacks(counts, image, &counter, told);
        counter.sibling = (uint32_t)map_get(&owner->entries_by_call, counter.call);
        map_put(&owner->entries_by_call, counter.call, owner->counters.count + 1);
    }
    VEC_PUSH(owner->counters, counter);
    return true;
}

static bool leads_to(const struct call_counter *jump, const struct call_counter *entry)
{
    uint32_t function = entry->point->function;
    if (jump->point->kind == POINT_COMPUTED_JUMP)
        return jump->target.module == entry->place.module &&
               count_plan_enters(entry->place.module->plan, jump->target.address, function);
    return jump->point->import
               ? count_plan_has_alias(entry->place.module->plan, function, jump->point->import)
               : jump->place.module == entry->place.module && jump->point->function == function;
}

/* Takes a jump's count out of those of its function. There are several if a module was reloaded. */
static void take_from_entries(struct stacks *stacks, struct owner *owner, struct call_counter *jump)
{
    uint64_t left = READ_ONCE(*jump->shared);
    jump->latest = 0;
    for (uint32_t number = (uint32_t)map_get(&owner->entries_by_call, jump->call);
         number && left;) {
        struct call_counter *entry = &owner->counters.items[number - 1];
        number = entry->sibling;
        uint64_t taken = leads_to(jump, entry) ? MIN(left, entry->latest) : 0;
        if (taken && jump->point->kind != POINT_LOOP && !jump->stacks.direct &&
            !continues(entry, jump->place))
            jump->stacks = add_stacks(stacks, entry, locate(stacks, jump->place));
        entry->latest -= taken;
        jump->latest += taken;
        left -= taken;
    }
}

static struct site_extras *find_extras(struct tally *tally, const struct owner *owner,
                                       uint32_t stack)
{
    uint32_t site = tally_site(tally, tally->sites.items[owner->site].thread, stack, SPACE_HEAP);
    return site_extras(&tally->sites.items[site]);
}

/* A thread that runs counts a jump before its entry. So with the entries read first, nothing is
 * booked that a later reading would have to take back. */
static void read_owner(struct stacks *stacks, struct image *image, struct owner *owner)
{
    VEC_EACH (counter, owner->counters)
        if (counter->point->kind == POINT_ENTRY)
            counter->latest = READ_ONCE(*counter->shared);
    atomic_thread_fence(memory_order_acquire);
    VEC_EACH (counter, owner->counters)
        if (counter->point->kind != POINT_ENTRY)
            take_from_entries(stacks, owner, counter);
    VEC_EACH (counter, owner->counters) {
        if (!counter->stacks.direct || counter->latest <= counter->booked)
            continue;
        uint64_t added = counter->latest - counter->booked;
        find_extras(&image->tally, owner, counter->stacks.direct)->calls += added;
        if (counter->stacks.tail)
            find_extras(&image->tally, owner, counter->stacks.tail)->tail_calls += added;
        counter->booked = counter->latest;
    }
}

static void free_owner(struct owner *owner)
{
    VEC_FREE(owner->counters);
    VEC_FREE(owner->slots);
    map_free(&owner->entries_by_call);
    free(owner);
}

static void end_owner(struct call_counts *counts, struct image *image, struct owner *owner)
{
    read_owner(&counts->ledger->stacks, image, owner);
    VEC_EACH (slot, owner->slots) {
        map_remove(&counts->slots, *slot);
        wire_release_slot(counts->channel->control, *slot);
    }
    free_owner(owner);
}

static struct map *find_owners(const struct call_counts *counts, const struct image *image)
{
    static struct map none;
    struct map *owners = counts ? map_get_pointer(&counts->images, (uintptr_t)image) : NULL;
    return owners ? owners : &none;
}

bool call_counts_end_owner(struct call_counts *counts, struct image *image, uint64_t owner)
{
    struct map *owners = find_owners(counts, image);
    if (map_get(owners, owner))
        end_owner(counts, image, (struct owner *)(uintptr_t)map_remove(owners, owner));
    return counts;
}

void call_counts_read(struct call_counts *counts, struct image *image)
{
    const struct map *owners = find_owners(counts, image);
    MAP_EACH (entry, *owners)
        read_owner(&counts->ledger->stacks, image, (struct owner *)(uintptr_t)entry->value);
}

void call_counts_end_image(struct call_counts *counts, struct image *image)
{
    if (!counts || !map_get(&counts->images, (uintptr_t)image))
        return;
    struct map *owners = (struct map *)(uintptr_t)map_remove(&counts->images, (uintptr_t)image);
    MAP_EACH (entry, *owners)
        end_owner(counts, image, (struct owner *)(uintptr_t)entry->value);
    map_free(owners);
    free(owners);
}

void call_counts_renumber(struct call_counts *counts, const struct image *image,
                          const uint32_t *sites)
{
    const struct map *owners = find_owners(counts, image);
    MAP_EACH (entry, *owners) {
        struct owner *owner = (struct owner *)(uintptr_t)entry->value;
        if (owner->counters.count)
            owner->site = sites[owner->site];
    }
}

void call_counts_add_notes(struct call_counts *counts, struct notes *notes)
{
    if (counts)
        count_plans_add_notes(counts->plans, notes);
}

void call_counts_free(struct call_counts *counts)
{
    if (!counts)
        return;
    MAP_EACH (image, counts->images) {
        struct map *owners = (struct map *)(uintptr_t)image->value;
        MAP_EACH (entry, *owners)
            free_owner((struct owner *)(uintptr_t)entry->value);
        map_free(owners);
        free(owners);
    }
    map_free(&counts->images);
    map_free(&counts->slots);
    count_plans_free(counts->plans);
    free(counts);
}
