/* Makes the checking agent: every stack is walked again by libgcc's unwinder. A difference is
 * printed and ends the program, and a normal exit prints how many allocations' stacks agreed. */
#include "agent/core/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <unwind.h>

static _Atomic unsigned long stacks_checked;

struct comparison {
    const uint64_t *frames;
    size_t depth;
    uintptr_t first_sp;
    uint32_t matched;
    uintptr_t unmatched; /* libgcc's first frame that is not the agent's */
    uintptr_t last;      /* the outermost that both have */
};

static _Unwind_Reason_Code compare_frame(struct _Unwind_Context *context, void *argument)
{
    struct comparison *comparison = argument;
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted) + interrupted;
    if (!address || (!comparison->matched && _Unwind_GetCFA(context) != comparison->first_sp))
        return _URC_NO_REASON;

    uint64_t own = comparison->matched < comparison->depth
                       ? comparison->frames[comparison->depth - 1 - comparison->matched]
                       : 0;
    /* Where no call precedes an address, at a signal trampoline or a coroutine's root, the agent
     * adds one. No two return addresses are that close. */
    if (own != address && own != address + 1) {
        comparison->unmatched = address;
        return _URC_END_OF_STACK;
    }
    comparison->matched++;
    comparison->last = address;
    return _URC_NO_REASON;
}

void check_stack(const uint64_t *frames, size_t depth, struct caller caller, enum wire_kind kind)
{
    struct comparison comparison = {frames, depth, .first_sp = caller.sp};
    _Unwind_Backtrace(compare_frame, &comparison);
    /* libgcc stops in code without tables, such as that which runs a library's destructors. */
    bool is_stuck = comparison.matched && comparison.matched < depth && !comparison.unmatched &&
                    !_Unwind_FindEnclosingFunction((void *)comparison.last);
    if (comparison.unmatched || (comparison.matched != depth && !is_stuck)) {
        char line[200];
        int length = snprintf(line, sizeof line, "stacks differ after %u of %zu frames, at %#lx\n",
                              comparison.matched, depth, comparison.unmatched);
        SYSTEM_CALL(SYS_write, STDERR_FILENO, line, length);
        abort();
    }
    stacks_checked += kind == WIRE_ALLOCATE;
}

static void print_count(int status, void *unused)
{
    (void)status;
    (void)unused;
    char line[64];
    int length = snprintf(line, sizeof line, "stacks checked: %lu\n", stacks_checked);
    SYSTEM_CALL(SYS_write, STDERR_FILENO, line, length);
}

/* A handler that comes this early runs after all destructors, which may allocate. */
__attribute__((constructor)) static void print_count_at_exit(void)
{
    on_exit(print_count, NULL);
}
