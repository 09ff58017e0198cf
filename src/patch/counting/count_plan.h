/* Plans where a module counts the calls of the functions that match.
 *
 * A function's entry counts by return address. After a tail call that is the address of an earlier
 * caller, so the jumps to such functions count too, by the same address. What a jump has counted
 * is then taken from that caller, and given to the function that jumped.
 *
 * Addresses are the file's. Use all this under the file guard. */
#pragma once

#include "base/string_table.h"
#include "patch/counting/patterns.h"
#include "patch/module_code.h"
#include "wire/patch/counting.h"

/* What became of a name. One that several functions have may get several. */
enum count_outcome {
    COUNT_PLANNED = 1,
    COUNT_UNPATCHED = 2,
    COUNT_INLINED = 4,
    COUNT_RENAMED = 8, /* its code is counted, under another name that this has */
};

struct counted_name {
    string_id name;
    enum count_outcome outcome;
    uint32_t function; /* its index, with COUNT_PLANNED and COUNT_RENAMED */
};

struct counted_function {
    struct extent extent;
    string_id name;
    /* For a part that the compiler has split off, the function that it belongs to. What comes from
     * there is no new call. */
    struct extent whole;
    bool is_planned;
    struct count_patch entry;
};

enum point_kind {
    POINT_ENTRY,
    POINT_TAIL_CALL,
    POINT_COMPUTED_JUMP, /* in a function that is counted. It may be a tail call */
    POINT_LOOP,          /* a jump to the start of its own function, which is no call */
};

struct count_point {
    enum point_kind kind;
    uint32_t function;  /* that is entered, unless the jump is to an import */
    const char *import; /* its symbol, or NULL */
};

struct count_plan {
    struct module_code code;
    struct string_table strings;
    VEC(struct counted_name) names;
    VEC(struct counted_function) functions; /* in order of address */
    struct map functions_by_start;          /* to their indexes, plus 1; also by their patches' */
    struct map aliases;                     /* has each pair of a symbol and its function */
    struct map imports;                     /* a stub or a slot → the symbol */
    VEC(struct count_point) points;
    struct map points_by_address; /* to their indexes, plus 1 */
    VEC(struct count_patch) patches;
    uint32_t trampoline_count;

    /* While it is being made. */
    bool needs_tables; /* code without unwind tables is left alone */
    struct map labels; /* has the addresses of symbols */
    struct map called; /* has those of the functions that have a name and are no cold part */
};

/* `debug` may be NULL. Both images must outlive the plan. */
struct count_plan *count_plan_make(const struct elf_image *image, const struct elf_image *debug,
                                   const count_patterns *patterns);
void count_plan_free(struct count_plan *plan);

/* NULL if there is none. */
const struct count_point *count_plan_point(const struct count_plan *plan, uint64_t point);

/* Whether a call of that address is one of the function. */
static inline bool count_plan_enters(const struct count_plan *plan, uint64_t address,
                                     uint32_t function)
{
    return map_get(&plan->functions_by_start, address) == function + 1;
}

/* Whether other modules know a function by this symbol. */
bool count_plan_has_alias(const struct count_plan *plan, uint32_t function, const char *symbol);

/* A counted function, of any module. */
struct callee {
    const struct count_plan *plan;
    uint32_t function;
};

enum tail_search { TAIL_NONE, TAIL_FOUND, TAIL_UNKNOWN };

/* A call of `called` has led to the callee. Unless that is the same function, finds the jump that
 * must have made this call, among those that do not count. */
enum tail_search count_plan_find_tail_call(const struct count_plan *plan, uint64_t called,
                                           struct callee callee, uint64_t *jump);
