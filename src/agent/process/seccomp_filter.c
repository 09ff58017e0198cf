#include "agent/process/seccomp_filter.h"

#include "agent/common/side_stack.h"
#include "wire/call_probe.h"
#include "wire/seccomp/rules.h"

/* Libraries pass NULL to learn what the kernel supports. */
static bool is_plausible(const struct sock_fprog *filter)
{
    return filter && filter->filter && filter->len <= BPF_MAXINSNS;
}

struct question {
    const struct sock_fprog *filter;
    struct call_list calls;
    bool may_fail;
    size_t first_threatened; /* the answer */
};

static void answer(void *argument)
{
    struct question *question = argument;
    question->first_threatened =
        seccomp_find_threatened(question->filter, question->calls, question->may_fail);
}

static size_t find_threatened(const struct sock_fprog *filter, struct call_list calls,
                              bool may_fail)
{
    struct question question = {filter, calls, may_fail, calls.count};
    if (is_plausible(filter))
        side_stack_run(answer, &question);
    return question.first_threatened;
}

static bool threatens_any(const struct sock_fprog *filter, struct call_list calls, bool may_fail)
{
    return find_threatened(filter, calls, may_fail) < calls.count;
}

static void forbid_threatened(const struct sock_fprog *filter, struct call_list calls)
{
    for (size_t i; (i = find_threatened(filter, calls, true)) < calls.count;) {
        call_probe_forbid(calls.numbers[i]);
        calls = (struct call_list){calls.numbers + i + 1, calls.count - i - 1};
    }
}

bool seccomp_filter_threatens_agent(const struct sock_fprog *filter, bool uses_timers)
{
    return threatens_any(filter, agent_calls.usual, true) ||
           (uses_timers && threatens_any(filter, agent_calls.timers, true));
}

void seccomp_filter_note(const struct sock_fprog *filter)
{
    forbid_threatened(filter, agent_calls.optional);
    forbid_threatened(filter, agent_calls.usual);
    known_filters.count += is_plausible(filter);
}

bool seccomp_filter_threatens_late_timers(const struct sock_fprog *filter)
{
    return threatens_any(filter, agent_calls.late_timers, true);
}

bool seccomp_filter_threatens(const struct sock_fprog *filter, const uint16_t *calls, size_t count)
{
    return threatens_any(filter, (struct call_list){calls, count}, true);
}

bool seccomp_filter_hinders_timers(const struct sock_fprog *filter)
{
    return threatens_any(filter, agent_calls.timers, false);
}
