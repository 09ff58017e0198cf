#include "view/text/lock_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/text/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_NAME_WIDTH = 48,
    MAX_LOCK_WIDTH = 32,
    MAX_WAITERS = 5,
    BRIEF_DEADLOCKS = 2,
    BRIEF_THREADS = 4,
};

const struct wait_words wait_words[WAIT_KINDS] = {
    [WAIT_OTHER] = {"other", " otherwise"},
    [WAIT_LOCK] = {"lock", " for locks"},
    [WAIT_IO] = {"I/O", " for I/O"},
    [WAIT_EVENTS] = {"poll", " for I/O in poll or the like"},
    [WAIT_SLEEP] = {"sleep", " asleep"},
    [WAIT_CHILD] = {"child", " for children"},
    [WAIT_CPU] = {"CPU", " for a CPU"},
    [WAIT_JOIN] = {"join", " for threads to end"},
    [WAIT_CONDITION] = {"condition", " for a condition"},
    [WAIT_FILE_LOCK] = {"file lock", " for locks on files"},
    [WAIT_SIGNAL] = {"signal", " for a signal"},
    [WAIT_STOPPED] = {"stopped", " stopped"},
    [WAIT_CAIRN] = {"Cairn", " for Cairn"},
};

/* "the lock big_lock", or "a lock". */
static char *name_lock(const char *lock)
{
    char *name = shorten_function(lock, MAX_NAME_WIDTH);
    char *text = *lock ? xasprintf("the lock %s", name) : xstrdup("a lock");
    free(name);
    return text;
}

char *describe_stuck_thread(const struct profile *profile, const struct stuck_thread *stuck)
{
    const struct profile_wait *wait = stuck->wait;
    if (wait->kind == WAIT_JOIN)
        return xasprintf("waits for thread %u to end", wait->holder_tid);
    if (wait->kind != WAIT_LOCK)
        return xstrdup("waits for a condition that no thread is left to signal");
    char *lock = wait->lock ? name_lock(profile_text(profile, wait->lock))
                            : xasprintf("the lock at 0x%" PRIx64, wait->lock_address);
    char *text =
        !wait->holder_tid ? xasprintf("waits for %s, whose holder is unknown", lock)
        : wait->has_holder_ended
            ? xasprintf(
                  "waits for %s, whose holder, thread %u, has ended or was left behind by fork",
                  lock, wait->holder_tid)
        : wait->holder_tid == wait->tid
            ? xasprintf("waits for %s, which it holds itself", lock)
            : xasprintf("waits for %s, which thread %u holds", lock, wait->holder_tid);
    free(lock);
    return text;
}

static void print_deadlock(const struct terminal *terminal, const struct query *query,
                           const struct deadlock *deadlock, size_t most)
{
    const struct profile *profile = query->profile;
    size_t count = deadlock->threads.count;
    terminal_end_line(terminal);
    terminal_field(terminal, STYLE_NOTE, 0, "Deadlock");
    terminal_line(terminal, STYLE_PLAIN, " in %s (pid %u): %s thread%s can never go on",
                  profile_text(profile, deadlock->process->name), deadlock->process->pid,
                  figure_count(count).text, count == 1 ? "" : "s");
    for (size_t i = 0; i < MIN(count, most); i++) {
        const struct stuck_thread *stuck = &deadlock->threads.items[i];
        char *text = describe_stuck_thread(profile, stuck);
        bool has_own_name = stuck->thread->name && stuck->thread->name != deadlock->process->name;
        terminal_paragraph(terminal, STYLE_PLAIN, 2, "Thread %u%s%s%s %s", stuck->wait->tid,
                           has_own_name ? " (" : "",
                           has_own_name ? profile_text(profile, stuck->thread->name) : "",
                           has_own_name ? ")" : "", text);
        print_stack(terminal, query, stuck->party.call);
        free(text);
    }
    if (count > most)
        terminal_line(terminal, STYLE_FAINT, "  'cairn locks' shows %zu more", count - most);
}

void print_deadlocks(const struct terminal *terminal, const struct locks *locks, bool brief)
{
    size_t count = locks->deadlocks.count, shown = brief ? MIN(count, BRIEF_DEADLOCKS) : count;
    for (size_t i = 0; i < shown; i++)
        print_deadlock(terminal, locks->query, &locks->deadlocks.items[i],
                       brief ? BRIEF_THREADS : SIZE_MAX);
    if (count > shown)
        terminal_line(terminal, STYLE_FAINT, "  'cairn locks' shows %zu more deadlock%s",
                      count - shown, count - shown == 1 ? "" : "s");
}

/* Ends the line. */
static void print_party(const struct terminal *terminal, const struct query *query, size_t used,
                        const struct lock_party *party, bool stacks)
{
    const struct profile *profile = query->profile;
    if (stacks) {
        terminal_end_line(terminal);
        print_stack(terminal, query, party->call);
        return;
    }
    used = print_place(terminal, used, &party->place, BY_LINE);
    const char *gap = " ";
    for (struct call call = party->call; call.stack && !is_main(call_name(profile, call));) {
        const char *callee = call_name(profile, call);
        if (!(call = shown_caller(query, call)).stack ||
            strcmp(callee, call_name(profile, call)) == 0)
            continue;
        char *name = shorten_function(call_name(profile, call), MAX_NAME_WIDTH);
        bool fits = text_width(name) + text_width("  ← ") <= terminal_room(terminal, used);
        if (fits)
            used += terminal_print(terminal, STYLE_FAINT, "%s ← %s", gap, name);
        free(name);
        gap = "";
        if (!fits)
            break;
    }
    terminal_end_line(terminal);
}

static void print_rest(const struct terminal *terminal, const struct cost_columns *columns,
                       int64_t value, const char *indent, size_t count, const char *noun)
{
    if (!count)
        return;
    print_cost(terminal, columns, STYLE_FAINT, value);
    terminal_line(terminal, STYLE_FAINT, "%s%s other %s%s", indent, figure_count(count).text, noun,
                  count == 1 ? "" : "s");
}

static void print_holding(const struct terminal *terminal, const struct locks *locks,
                          const struct lock_holding *holding, struct lock_view view)
{
    struct cost_columns columns = cost_columns_for(PROFILE_UNIT_MICROSECONDS, locks->total);
    char *lock = shorten_function(holding->lock, MAX_LOCK_WIDTH);
    terminal_end_line(terminal);
    size_t used = print_cost(terminal, &columns, STYLE_FIGURE, holding->value);
    used +=
        terminal_field(terminal, *lock ? STYLE_FIGURE : STYLE_PLAIN, 0, *lock ? lock : "a lock");
    used += terminal_field(terminal, STYLE_PLAIN, 0, view.stacks ? " is held by" : " is held by ");
    print_party(terminal, locks->query, used, &holding->holder, view.stacks);
    free(lock);

    int64_t rest = holding->value;
    size_t shown = 0;
    VEC_EACH (pair, holding->pairs) {
        if (shown && ((view.threshold && shown == MAX_WAITERS) ||
                      share_of(pair->value, locks->total) < view.threshold))
            break;
        used = print_cost(terminal, &columns, STYLE_PLAIN, pair->value);
        used += terminal_field(terminal, STYLE_PLAIN, 0,
                               view.stacks ? "  waiting in" : "  waiting in ");
        print_party(terminal, locks->query, used, &pair->waiter, view.stacks);
        rest -= pair->value;
        shown++;
    }
    print_rest(terminal, &columns, rest, "  ", holding->pairs.count - shown, "waiter");
}

void print_locks(const struct terminal *terminal, const struct locks *locks, struct lock_view view)
{
    print_heading(terminal, locks->query, "each holder above its waiters");
    print_deadlocks(terminal, locks, false);
    if (!locks->total)
        terminal_line(terminal, STYLE_PLAIN, "No thread was found waiting for a lock.");
    int64_t rest = locks->total;
    size_t shown = 0;
    VEC_EACH (holding, locks->holdings) {
        if ((view.max_holders && shown == view.max_holders) ||
            share_of(holding->value, locks->total) < view.threshold)
            break;
        print_holding(terminal, locks, holding, view);
        rest -= holding->value;
        shown++;
    }
    struct cost_columns columns = cost_columns_for(PROFILE_UNIT_MICROSECONDS, locks->total);
    if (shown < locks->holdings.count)
        terminal_end_line(terminal);
    print_rest(terminal, &columns, rest, "", locks->holdings.count - shown, "holder");
}

static char *describe_deadlock(const struct finding *finding, const char *place, const char *other,
                               const char *lock)
{
    if (finding->deadlock == DEADLOCK_ABANDONED)
        return xasprintf(
            "Deadlock: %s waits for %s, whose holder has ended, or was left behind by fork.", place,
            lock);
    if (finding->deadlock == DEADLOCK_ALL_BLOCKED)
        return xasprintf("Deadlock: %s waits for %s, and no thread is left that could release it.",
                         place, lock);
    if (finding->count == 1)
        return xasprintf("Deadlock: %s waits for %s, which its own thread holds already.", place,
                         lock);
    if (strcmp(place, other) == 0)
        return xasprintf("Deadlock: %" PRId64 " threads wait for each other, as in %s.",
                         finding->count, place);
    if (finding->count == 2)
        return xasprintf("Deadlock: %s and %s wait for each other.", place, other);
    return xasprintf("Deadlock: %s, %s and %" PRId64
                     " more thread%s wait for each other in a circle.",
                     place, other, finding->count - 2, finding->count == 3 ? "" : "s");
}

static const char *advise_holder(enum wait_kind holder_wait)
{
    switch (holder_wait) {
    case WAIT_SLEEP:
        return ", and sleeps meanwhile. Release the lock first.";
    case WAIT_IO:
    case WAIT_EVENTS:
        return ", and waits for I/O meanwhile. Do that without the lock.";
    case WAIT_LOCK:
        return ", and waits for another lock meanwhile.";
    case WAIT_OTHER:
        return ". Do less while holding it, or split it.";
    default:
        return ", and is blocked itself meanwhile. Release the lock first.";
    }
}

/* The function that holds a lock is often the caller of the one that takes the time. */
static char *name_holder(const struct finding *finding, const char *place)
{
    const char *function = finding->function;
    if (!function || is_main(function) || strchr(function, '{'))
        return xstrdup(place);
    char *caller = shorten_function(function, MAX_NAME_WIDTH);
    char *text = xasprintf("%s, under %s,", place, caller);
    free(caller);
    return text;
}

char *describe_lock_finding(const struct finding *finding, const char *place)
{
    char *other = label_place(&finding->other, MAX_NAME_WIDTH), *lock = name_lock(finding->lock);
    char *holder = name_holder(finding, place);
    struct figure time = figure_duration(finding->ns);
    char *text;
    if (finding->kind == FINDING_DEADLOCK)
        text = describe_deadlock(finding, place, other, lock);
    else if (!finding->is_holder_known)
        text = xasprintf("Threads wait %s for %s, as in %s. Where it is held is not known.",
                         time.text, lock, other);
    else
        text = xasprintf("Threads wait %s for %s, as in %s. %s holds it for %s of that time%s",
                         time.text, lock, other, holder,
                         figure_percent(finding->count, finding->whole).text,
                         advise_holder(finding->holder_wait));
    free(holder);
    free(lock);
    free(other);
    return text;
}
