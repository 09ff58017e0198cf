#include "record/target/arrivals.h"

enum {
    /* A service manager signals the processes of a unit one after another, and so does pkill. */
    COPY_WAIT_NS = 20000000,
    RECORDERS_COPY_NS = 1000000000, /* the recorder may be busy, and passes its copy on late */
    FLOOD = 64,
};

static bool is_queued(const struct arrival *arrival)
{
    return arrival->info.ssi_signo >= (uint32_t)SIGRTMIN;
}

static bool is_stop_signal(uint32_t signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static bool is_same_signal(const struct arrival *a, const struct arrival *b)
{
    return a->info.ssi_signo == b->info.ssi_signo && a->info.ssi_pid == b->info.ssi_pid;
}

void arrivals_add(struct arrivals *arrivals, struct arrival arrival)
{
    if (arrival.receiver != AT_RECORDER)
        arrivals->last_ns[arrival.info.ssi_signo] = arrival.time_ns;
    if (arrivals->waiting.count >= FLOOD && !is_queued(&arrival))
        VEC_EACH (other, arrivals->waiting)
            if (is_same_signal(other, &arrival) && other->receiver == arrival.receiver)
                return; /* as the kernel merges them */
    VEC_PUSH(arrivals->waiting, arrival);
}

/* The index of the oldest one's copy at the other process of the group, or 0. */
static size_t find_copy(const struct arrivals *arrivals)
{
    const struct arrival *all = arrivals->waiting.items;
    /* A value can be queued only to one process. */
    if (all->receiver == AT_RECORDER || all->info.ssi_code == SI_QUEUE)
        return 0;
    for (size_t i = 1; i < arrivals->waiting.count; i++)
        if (is_same_signal(all, &all[i]) && all[i].receiver != all->receiver &&
            all[i].receiver != AT_RECORDER)
            return i;
    return 0;
}

uint64_t arrivals_due_ns(const struct arrivals *arrivals)
{
    const struct arrival *all = arrivals->waiting.items;
    size_t copy = find_copy(arrivals);
    if (copy || all->info.ssi_code == SI_QUEUE || all->info.ssi_signo == SIGCONT)
        return all[copy].time_ns;
    return all->time_ns + COPY_WAIT_NS;
}

/* A stop signal discards a pending SIGCONT and the other way round. So the copy of the earlier one
 * may be missing, and passing that on now would undo the later. */
static bool is_overtaken(const struct arrivals *arrivals, uint32_t signal)
{
    VEC_EACH (later, arrivals->waiting)
        if (signal == SIGCONT ? is_stop_signal(later->info.ssi_signo)
                              : is_stop_signal(signal) && later->info.ssi_signo == SIGCONT)
            return true;
    return false;
}

enum addressee arrivals_judge(struct arrivals *arrivals, struct signalfd_siginfo *info)
{
    struct arrival *all = arrivals->waiting.items, oldest = *all;
    size_t copy = find_copy(arrivals), kept = 0;
    /* timeout(1) signals its child and then the group, which a program alone gets as one. */
    bool merges = copy && !is_queued(&oldest);
    for (size_t i = 1; i < arrivals->waiting.count; i++)
        if (i != copy && !(merges && is_same_signal(&oldest, &all[i])))
            all[kept++] = all[i];
    arrivals->waiting.count = kept;

    *info = oldest.info;
    uint64_t last_ns = arrivals->last_ns[info->ssi_signo];
    if (is_overtaken(arrivals, info->ssi_signo) ||
        (oldest.receiver == AT_RECORDER && last_ns && oldest.time_ns < last_ns + RECORDERS_COPY_NS))
        return FOR_NOBODY;
    if (copy || (oldest.receiver == AT_RELAY && info->ssi_code == SI_KERNEL))
        return FOR_GROUP;
    return oldest.receiver == AT_RELAY && oldest.is_from_program ? FOR_PARENT : FOR_PROGRAM;
}
