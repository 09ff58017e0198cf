#include "transform/merge_code.h"

#include "base/memory.h"
#include "base/numbering.h"

#include <string.h>
#include <sys/param.h>

struct copier {
    struct profile *target;
    struct code_index *index;
    const struct profile *source;
    string_id *texts; /* by the source's; 0 until it is needed */
    uint32_t *modules;
    uint32_t *functions, *locations; /* the index in the target plus 1; 0 until it is needed */
};

static string_id text_of(struct copier *copier, string_id id)
{
    if (!copier->texts[id])
        copier->texts[id] = copy_text(copier->target, copier->source, id);
    return copier->texts[id];
}

static uint32_t copy_module(struct copier *copier, struct profile_module module)
{
    module.path = text_of(copier, module.path);
    module.alias = text_of(copier, module.alias);
    module.build_id = text_of(copier, module.build_id);
    module.suppressions = text_of(copier, module.suppressions);
    module.distribution = text_of(copier, module.distribution);
    module.package = text_of(copier, module.package);
    uint32_t number = number_pair(&copier->index->modules, module.path, module.build_id);
    if (number == copier->target->modules.count)
        VEC_PUSH(copier->target->modules, module);
    struct profile_module *known = &copier->target->modules.items[number];
    known->symbols = MIN(known->symbols, module.symbols);
    known->suppressions = known->suppressions ? known->suppressions : module.suppressions;
    known->distribution = known->distribution ? known->distribution : module.distribution;
    known->package = known->package ? known->package : module.package;
    return number;
}

static uint32_t copy_function(struct copier *copier, uint32_t index)
{
    if (copier->functions[index])
        return copier->functions[index] - 1;
    struct profile_function function = copier->source->functions.items[index];
    function.name = text_of(copier, function.name);
    function.alias = text_of(copier, function.alias);
    function.linkage_name = text_of(copier, function.linkage_name);
    uint32_t number = number_pair(&copier->index->functions, function.name, function.linkage_name);
    if (number == copier->target->functions.count)
        VEC_PUSH(copier->target->functions, function);
    copier->functions[index] = number + 1;
    return number;
}

/* An address does not tell locations apart: imported ones have none, and generated code reuses
 * them. So the frames are appended, and taken back if the location is known. */
static uint32_t copy_location(struct copier *copier, uint32_t index)
{
    if (copier->locations[index])
        return copier->locations[index] - 1;
    struct profile_location location = copier->source->locations.items[index];
    struct profile *target = copier->target;
    struct map *lists = &copier->index->frame_lists;
    const struct profile_frame *frames = &copier->source->frames.items[location.first_frame];
    location.first_frame = (uint32_t)target->frames.count;
    if (location.module != PROFILE_NONE)
        location.module = copier->modules[location.module];
    uint32_t list = number_pair(lists, PROFILE_NONE, location.module);
    for (uint32_t i = 0; i < location.frame_count; i++) {
        struct profile_frame frame = {copy_function(copier, frames[i].function),
                                      text_of(copier, frames[i].file), frames[i].line};
        VEC_PUSH(target->frames, frame);
        list = number_pair(lists, list, frame.function);
        list = number_pair(lists, number_pair(lists, list, frame.file), frame.line);
    }
    location.callee = text_of(copier, location.callee);
    uint32_t address = number_key(&copier->index->addresses, location.address);
    uint32_t number = number_pair(&copier->index->locations, list, address);
    if (number == target->locations.count)
        VEC_PUSH(target->locations, location);
    else
        target->frames.count = location.first_frame;
    if (location.callee)
        target->locations.items[number].callee = location.callee;
    copier->locations[index] = number + 1;
    return number;
}

uint32_t *merge_code(struct profile *target, struct code_index *index, const struct profile *source,
                     const uint32_t *wanted)
{
    struct copier copier = {
        .target = target,
        .index = index,
        .source = source,
        .texts = xcalloc(source->strings.texts.count, sizeof(string_id)),
        .modules = xcalloc(source->modules.count, sizeof(uint32_t)),
        .functions = xcalloc(source->functions.count, sizeof(uint32_t)),
        .locations = xcalloc(source->locations.count, sizeof(uint32_t)),
    };
    uint32_t *stacks = xcalloc(source->stacks.count, sizeof *stacks);
    for (size_t i = 0; i < source->modules.count; i++)
        copier.modules[i] = copy_module(&copier, source->modules.items[i]);
    for (uint32_t i = 0; !wanted && i < source->functions.count; i++)
        copy_function(&copier, i);
    for (uint32_t i = 0; !wanted && i < source->locations.count; i++)
        copy_location(&copier, i);
    for (size_t i = 1; i < source->stacks.count; i++) {
        if (wanted && !wanted[i])
            continue;
        struct profile_stack stack = {stacks[source->stacks.items[i].parent],
                                      copy_location(&copier, source->stacks.items[i].location)};
        /* Runs of one program list most stacks in the same order, which spares a cache miss. */
        stacks[i] = stacks[i - 1] + 1;
        if (stacks[i] < target->stacks.count &&
            memcmp(&target->stacks.items[stacks[i]], &stack, sizeof stack) == 0)
            continue;
        stacks[i] = 1 + number_pair(&index->stacks, stack.parent, stack.location);
        if (stacks[i] == target->stacks.count)
            VEC_PUSH(target->stacks, stack);
    }
    free(copier.locations);
    free(copier.functions);
    free(copier.modules);
    free(copier.texts);
    return stacks;
}

uint32_t merge_wait(struct profile *target, struct code_index *index, const struct profile *source,
                    uint32_t number, const uint32_t *stacks, uint32_t first_deadlock)
{
    if (!number)
        return 0;
    struct profile_wait wait = source->waits.items[number - 1];
    wait.lock = copy_text(target, source, wait.lock);
    wait.waiter_stack = stacks[wait.waiter_stack];
    wait.deadlock += wait.deadlock ? first_deadlock : 0;
    struct map *parts = &index->wait_parts;
    uint32_t what = number_pair(parts, wait.kind, wait.lock);
    uint32_t where = number_pair(parts, what, wait.waiter_stack);
    uint32_t found = number_pair(&index->waits, where, number_pair(parts, wait.deadlock, wait.tid));
    if (found == target->waits.count)
        VEC_PUSH(target->waits, wait);
    return found + 1;
}

void code_index_free(struct code_index *index)
{
    map_free(&index->wait_parts);
    map_free(&index->waits);
    map_free(&index->modules);
    map_free(&index->functions);
    map_free(&index->frame_lists);
    map_free(&index->addresses);
    map_free(&index->locations);
    map_free(&index->stacks);
}
