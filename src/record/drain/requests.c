#include "record/drain/requests.h"

#include "os/thread.h"

static void give_answer(struct wire_ring *ring, uint32_t answer)
{
    ring->answer = answer;
    futex_wake(&ring->answer);
}

static void *run(void *argument)
{
    struct requests *requests = argument;
    pthread_mutex_lock(&requests->lock);
    while (requests->queue.count || !requests->is_closed) {
        if (!requests->queue.count) {
            pthread_cond_wait(&requests->changed, &requests->lock);
            continue;
        }
        struct program_request request = requests->queue.items[0].request;
        pthread_mutex_unlock(&requests->lock);
        uint32_t answer = requests->server.serve(requests->server.context, &request);
        free(request.text);
        pthread_mutex_lock(&requests->lock);
        if (requests->queue.items[0].ring)
            give_answer(requests->queue.items[0].ring, answer);
        VEC_REMOVE(requests->queue, 0);
    }
    VEC_FREE(requests->queue);
    pthread_mutex_unlock(&requests->lock);
    return NULL;
}

void requests_add(struct requests *requests, struct program_request request, struct wire_ring *ring)
{
    pthread_mutex_lock(&requests->lock);
    if (!requests->has_thread && !requests->is_closed && requests->server.serve)
        requests->has_thread =
            !try_start_thread(&requests->thread, "cairn-requests", run, requests);
    /* A sound writer waits for its answer, so no more than one for each ring can be queued. */
    if (requests->is_closed || !requests->has_thread || requests->queue.count >= WIRE_MAX_SLOTS) {
        free(request.text);
        give_answer(ring, 0);
    } else {
        ring->answer = WIRE_ANSWER_PENDING;
        VEC_PUSH(requests->queue, (struct waiting_request){request, ring});
        pthread_cond_signal(&requests->changed);
    }
    pthread_mutex_unlock(&requests->lock);
}

void requests_forget(struct requests *requests, const struct wire_ring *ring)
{
    pthread_mutex_lock(&requests->lock);
    VEC_EACH (waiting, requests->queue)
        if (waiting->ring == ring)
            waiting->ring = NULL;
    pthread_mutex_unlock(&requests->lock);
}

void requests_close(struct requests *requests)
{
    pthread_mutex_lock(&requests->lock);
    requests->is_closed = true;
    pthread_cond_signal(&requests->changed);
    pthread_mutex_unlock(&requests->lock);
    if (requests->has_thread) /* none starts once it is closed */
        pthread_join(requests->thread, NULL);
}
