#include "record/common/pauses.h"

enum { MEMORY_NS = 1000000000 };

static void forget_before(struct pauses *pauses, uint64_t time_ns)
{
    size_t count = 0;
    VEC_EACH (pause, pauses->recent)
        if (pause->until_ns >= time_ns)
            pauses->recent.items[count++] = *pause;
    pauses->recent.count = count;
    VEC_RESERVE(pauses->recent, 2 * count);
}

void pauses_begin(struct pauses *pauses, uint32_t pid, uint64_t time_ns)
{
    pthread_mutex_lock(&pauses->lock);
    if (pauses->recent.count == pauses->recent.capacity && time_ns > MEMORY_NS)
        forget_before(pauses, time_ns - MEMORY_NS);
    VEC_PUSH(pauses->recent, (struct pause){pid, time_ns, UINT64_MAX});
    pauses->has_any = true;
    pthread_mutex_unlock(&pauses->lock);
}

/* The process's latest pause that had begun by then, or NULL. With the lock held. */
static struct pause *find(struct pauses *pauses, uint32_t pid, uint64_t time_ns)
{
    for (size_t i = pauses->recent.count; i--;)
        if (pauses->recent.items[i].pid == pid && pauses->recent.items[i].from_ns <= time_ns)
            return &pauses->recent.items[i];
    return NULL;
}

void pauses_end(struct pauses *pauses, uint32_t pid, uint64_t time_ns)
{
    pthread_mutex_lock(&pauses->lock);
    struct pause *pause = find(pauses, pid, UINT64_MAX);
    if (pause)
        pause->until_ns = time_ns;
    pthread_mutex_unlock(&pauses->lock);
}

bool pauses_cover(struct pauses *pauses, uint32_t pid, uint64_t time_ns)
{
    if (!pauses->has_any)
        return false;
    pthread_mutex_lock(&pauses->lock);
    const struct pause *pause = find(pauses, pid, time_ns);
    bool is_paused = pause && time_ns < pause->until_ns;
    pthread_mutex_unlock(&pauses->lock);
    return is_paused;
}
