#include "record/wall/time_account.h"

enum {
    /* A thread that blocks briefly is seldom caught at it, so a poll stands for the time before it
     * too. The limit keeps what a hypervisor took from a long computation out of the next sleep. */
    MAX_POLLS_CLAIMED = 4,
    MAX_OWED_NS = 250000000,
};

static uint64_t growth(uint64_t before, uint64_t now)
{
    return now > before ? now - before : 0;
}

static uint64_t give(struct time_account *account, uint64_t most)
{
    uint64_t owed = account->owed_ns > 0 ? (uint64_t)account->owed_ns : 0;
    uint64_t given = owed < most ? owed : most;
    account->owed_ns -= (int64_t)given;
    return given;
}

struct time_shares time_account_poll(struct time_account *account, uint64_t now_ns,
                                     struct thread_times times, bool is_blocked)
{
    uint64_t elapsed = growth(account->until_ns, now_ns);
    struct time_shares shares = {.running = growth(account->times.running_ns, times.running_ns)};
    account->owed_ns += (int64_t)elapsed - (int64_t)shares.running;
    account->runnable_ns += growth(account->times.runnable_ns, times.runnable_ns);
    shares.runnable = give(account, account->runnable_ns);
    account->runnable_ns = is_blocked ? 0 : account->runnable_ns - shares.runnable;

    if (account->is_blocked)
        shares.blocked_before =
            give(account, is_blocked ? (uint64_t)account->owed_ns / 2 : elapsed);
    if (is_blocked)
        shares.blocked_now = give(account, MAX_POLLS_CLAIMED * elapsed);
    if (is_blocked || (shares.running && account->owed_ns > MAX_OWED_NS))
        shares.unseen = give(account, UINT64_MAX);
    account->until_ns += elapsed;
    account->times = times;
    account->is_blocked = is_blocked;
    return shares;
}

struct time_shares time_account_close(struct time_account *account, uint64_t now_ns)
{
    struct thread_times times = account->times;
    if (!account->is_blocked)
        times.running_ns += growth(account->until_ns, now_ns);
    struct time_shares shares = time_account_poll(account, now_ns, times, account->is_blocked);
    shares.unseen += give(account, UINT64_MAX);
    return shares;
}
