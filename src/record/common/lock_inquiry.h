/* The recorder's end of wire/locks/questions.h. The thread that polls asks, and the draining thread
 * brings the answers. */
#pragma once

#include "base/vec.h"
#include "wire/locks/questions.h"

#include <pthread.h>
#include <stdbool.h>

struct lock_answer {
    uint64_t serial;
    uint32_t tid; /* in its own namespace */
    bool is_truncated;
    uint64_t *frames; /* return addresses, innermost first; owned */
    size_t count;
};

typedef VEC(struct lock_answer) lock_answers;

struct lock_inquiry {
    struct lock_questions *shared;
    uint64_t used, asked; /* for the asking thread alone: the entries in use, and a count */
    pthread_mutex_t lock;
    lock_answers answers;
};

void lock_inquiry_init(struct lock_inquiry *inquiry, struct lock_questions *shared);
void lock_inquiry_free(struct lock_inquiry *inquiry);

/* The arguments are as in struct lock_question. Returns its serial, or 0 if too many are open. */
uint64_t lock_inquiry_ask(struct lock_inquiry *inquiry, uint32_t pid, uint32_t tid,
                          uint64_t address, uint32_t value);

/* Whether an agent has taken it down, so that the answer is on its way. */
bool lock_inquiry_is_taken(const struct lock_inquiry *inquiry, uint64_t serial);

/* Once for each question, answered or not. */
void lock_inquiry_close(struct lock_inquiry *inquiry, uint64_t serial);

void lock_inquiry_put_answer(struct lock_inquiry *inquiry, struct lock_answer answer);

/* The caller frees them. */
lock_answers lock_inquiry_take_answers(struct lock_inquiry *inquiry);
void lock_answers_free(lock_answers *answers);
