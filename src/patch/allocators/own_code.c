#include "patch/allocators/own_code.h"

#include "base/order.h"
#include "patch/decoder.h"

#include <sys/param.h>

enum {
    MAX_FUNCTION_BYTES = 256 << 10,
    /* An allocator of the program's own may call its logging, and through that half the program. */
    MAX_OWN_FUNCTIONS = 256,
    MAX_DEDICATED_FUNCTIONS = 4096,
    REACH_STEPS = 2,
    ALIGNMENT = 16,
    TINY_FUNCTION_BYTES = 64,
};

void own_code_mark(struct own_code *own, uint64_t start, enum code_role role)
{
    if (!map_get(&own->roles, start))
        map_put(&own->roles, start, role);
}

/* Its size is 0 unless one starts exactly there. */
static struct extent function_from(const struct own_code *own, uint64_t start)
{
    struct extent function = module_code_text(own->code, start, 1).size
                                 ? module_code_function(own->code, start)
                                 : (struct extent){0};
    return function.start == start ? function : (struct extent){0};
}

/* A tail call of a neighbour may be a short jump. Other bytes too often look like one, so it is
 * decoded. Compilers make a conditional one only where they save every byte. */
static uint64_t find_short_target(const struct own_code *own, struct extent function,
                                  struct bytes text, size_t offset)
{
    uint8_t opcode = text.data[offset];
    if ((opcode != 0xeb && ((opcode & 0xf0) != 0x70 || text.size > TINY_FUNCTION_BYTES)) ||
        offset + 2 > text.size)
        return 0;
    uint64_t target = function.start + offset + 2 + (text.data[offset + 1] ^ 0x80u) - 0x80;
    if (extent_holds(function, target) || !function_from(own, target).size)
        return 0;
    size_t at = 0;
    for (struct instruction instruction;
         at < offset &&
         decode((struct bytes){text.data + at, text.size - at}, function.start + at, &instruction);)
        at += instruction.length;
    return at == offset ? target : 0;
}

/* Steps to the next function that this one seems to call or jump to. `*position` starts at 0. */
static bool next_callee(const struct own_code *own, struct extent function, size_t *position,
                        uint64_t *target)
{
    struct bytes text =
        module_code_text(own->code, function.start, MIN(function.size, MAX_FUNCTION_BYTES));
    for (size_t at = *position; at < text.size; at++) {
        uint64_t found = guess_far_target(text, at, function.start);
        found = found ? found : find_short_target(own, function, text, at);
        if (found && !extent_holds(function, found)) {
            *position = at + 1;
            *target = found;
            return true;
        }
    }
    return false;
}

void own_code_add_tree(struct own_code *own, struct extent function, bool is_dedicated)
{
    if (map_get(&own->roles, function.start) & (CODE_INSIDE | CODE_OUTSIDER))
        return;
    own_code_mark(own, function.start, CODE_INSIDE);
    size_t first = VEC_PUSH(own->functions, (struct own_function){function, is_dedicated});
    size_t most = is_dedicated ? MAX_DEDICATED_FUNCTIONS : first + MAX_OWN_FUNCTIONS;
    for (size_t i = first; i < own->functions.count; i++) {
        uint64_t target;
        for (size_t at = 0; own->functions.count < most &&
                            next_callee(own, own->functions.items[i].extent, &at, &target);) {
            struct extent callee =
                map_get(&own->roles, target) ? (struct extent){0} : function_from(own, target);
            if (!callee.size)
                continue;
            map_put(&own->roles, target, CODE_INSIDE);
            VEC_PUSH(own->functions, (struct own_function){callee, is_dedicated});
        }
    }
}

static unsigned find_reach(struct own_code *own, struct extent function, bool adds, unsigned steps)
{
    unsigned reach = 0;
    uint64_t target;
    for (size_t at = 0; next_callee(own, function, &at, &target);) {
        unsigned role = (unsigned)map_get(&own->roles, target);
        struct extent callee = role || !steps ? (struct extent){0} : function_from(own, target);
        reach |= callee.size ? find_reach(own, callee, adds, steps - 1) : role & ~CODE_OUTSIDER;
    }
    if (adds && (reach || steps == REACH_STEPS))
        VEC_PUSH(own->functions, (struct own_function){function, false});
    return reach;
}

unsigned own_code_find_reach(struct own_code *own, struct extent function, bool adds)
{
    return find_reach(own, function, adds, REACH_STEPS);
}

bool own_code_holds(const struct own_code *own, uint64_t address)
{
    VEC_EACH (function, own->functions)
        if (extent_holds(function->extent, address))
            return true;
    return false;
}

static int compare_starts(const void *a, const void *b)
{
    const struct own_function *first = a, *second = b;
    return first->extent.start != second->extent.start
               ? ORDER(first->extent.start, second->extent.start)
               : ORDER(second->is_dedicated, first->is_dedicated);
}

/* Returns how many parts there are when gaps of less than `gap` bytes are closed. */
static size_t merge(const struct own_code *own, uint64_t gap, struct code_part *parts)
{
    size_t count = 0;
    VEC_EACH (function, own->functions) {
        uint64_t start = function->extent.start, end = start + function->extent.size;
        struct code_part *last = count ? &parts[count - 1] : NULL;
        uint64_t last_end = last ? (uint64_t)last->start + last->size : 0;
        if (start > UINT32_MAX || end > UINT32_MAX || end <= MAX(start, last_end))
            continue;
        if (last && start < last_end + gap && last->is_dedicated == function->is_dedicated) {
            last->size = (uint32_t)(end - last->start);
            continue;
        }
        if (count == MAX_PLANNED_PARTS)
            return count + 1;
        start = MAX(start, last_end);
        parts[count].start = (uint32_t)start;
        parts[count].size = (uint32_t)(end - start);
        parts[count++].is_dedicated = function->is_dedicated;
    }
    return count;
}

size_t own_code_list(struct own_code *own, struct code_part *parts)
{
    VEC_SORT(own->functions, compare_starts);
    size_t count = merge(own, ALIGNMENT, parts);
    for (uint64_t gap = ALIGNMENT; count > MAX_PLANNED_PARTS && gap < UINT32_MAX;)
        count = merge(own, gap *= 4, parts);
    return MIN(count, MAX_PLANNED_PARTS);
}

void own_code_free(struct own_code *own)
{
    map_free(&own->roles);
    VEC_FREE(own->functions);
}
