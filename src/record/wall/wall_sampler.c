#include "record/wall/wall_sampler.h"

#include "base/memory.h"
#include "base/thread.h"
#include "record/system/clock.h"
#include "wire/system.h"

enum {
    MEAN_REST_NS = 10000000,
    /* It may use one part in this many of a CPU, and save up so much of that for a busy moment. */
    BUDGET_PARTS = 40,
    SAVINGS_NS = 25000000,
    STALL_NS = 2000000000, /* waking so late is more than a busy machine explains */
    INSTALMENTS = 24, /* in which it repays more, so that one costly round leaves no long gap */
};

struct wall_sampler {
    pthread_t thread;
    _Atomic uint32_t is_stopping;
    pthread_mutex_t lock;
    struct census census;
};

static void *run(void *argument)
{
    struct wall_sampler *sampler = argument;
    uint64_t used_ns = 0, paid_until = 0; /* when the budget will have made up for that */
    for (uint64_t round = 1;; round++) {
        uint64_t now = monotonic_ns(), covered_until = now + (uint64_t)SAVINGS_NS * BUDGET_PARTS;
        uint64_t delay_ns =
            paid_until > covered_until ? (paid_until - covered_until) / INSTALMENTS : 0;
        /* An uneven rest does not keep step with the program's own rhythms. */
        uint64_t rest_ns = MEAN_REST_NS * 3 / 4 + hash_mix(round) % (MEAN_REST_NS / 2);
        futex_wait(&sampler->is_stopping, false, rest_ns + delay_ns);
        uint64_t slept_ns = monotonic_ns() - now;
        bool is_stopping = sampler->is_stopping;
        pthread_mutex_lock(&sampler->lock);
        if (slept_ns > rest_ns + delay_ns + STALL_NS)
            sampler->census.stalled_ns += slept_ns;
        if (!is_stopping) {
            sampler->census.delayed_ns += delay_ns;
            census_round(&sampler->census);
        }
        pthread_mutex_unlock(&sampler->lock);
        if (is_stopping)
            return NULL;

        uint64_t cost_ns = thread_cpu_ns() - used_ns;
        used_ns += cost_ns;
        paid_until = (paid_until > now ? paid_until : now) + cost_ns * BUDGET_PARTS;
    }
}

struct wall_sampler *wall_sampler_start(struct ledger *ledger, pid_t first_pid, number_list elders)
{
    struct wall_sampler *sampler = xmalloc(sizeof *sampler);
    *sampler = (struct wall_sampler){.lock = PTHREAD_MUTEX_INITIALIZER};
    census_init(&sampler->census, ledger, first_pid, elders);
    sampler->thread = start_thread("cairn-wall", run, sampler);
    return sampler;
}

const struct census *wall_sampler_pause(struct wall_sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    if (!sampler->census.is_ending)
        census_settle(&sampler->census, monotonic_ns());
    return &sampler->census;
}

void wall_sampler_resume(struct wall_sampler *sampler)
{
    pthread_mutex_unlock(&sampler->lock);
}

void wall_sampler_finish(struct wall_sampler *sampler)
{
    sampler->is_stopping = true;
    futex_wake(&sampler->is_stopping);
    pthread_join(sampler->thread, NULL);
    sampler->census.is_ending = true;
    census_round(&sampler->census);
    census_settle(&sampler->census, monotonic_ns());
}

void wall_sampler_free(struct wall_sampler *sampler)
{
    census_free(&sampler->census);
    free(sampler);
}
