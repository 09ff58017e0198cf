#include "record/common/lock_inquiry.h"

#include <stdlib.h>

/* Only a program that overwrites its ring sends more before they are taken. */
enum { MAX_ANSWERS = 2 * LOCK_QUESTIONS };

void lock_inquiry_init(struct lock_inquiry *inquiry, struct lock_questions *shared)
{
    *inquiry = (struct lock_inquiry){shared, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void lock_inquiry_free(struct lock_inquiry *inquiry)
{
    lock_answers_free(&inquiry->answers);
}

uint64_t lock_inquiry_ask(struct lock_inquiry *inquiry, uint32_t pid, uint32_t tid,
                          uint64_t address, uint32_t value)
{
    if (!~inquiry->used)
        return 0;
    unsigned index = (unsigned)__builtin_ctzll(~inquiry->used);
    uint64_t serial = ++inquiry->asked * LOCK_QUESTIONS + index;
    struct lock_question *question = &inquiry->shared->entries[index];
    question->address = address;
    question->pid = pid;
    question->tid = tid;
    question->value = value;
    question->serial = serial;
    inquiry->shared->used = inquiry->used |= (uint64_t)1 << index;
    return serial;
}

bool lock_inquiry_is_taken(const struct lock_inquiry *inquiry, uint64_t serial)
{
    return inquiry->shared->entries[serial % LOCK_QUESTIONS].serial != serial;
}

void lock_inquiry_close(struct lock_inquiry *inquiry, uint64_t serial)
{
    inquiry->shared->entries[serial % LOCK_QUESTIONS].serial = 0;
    inquiry->shared->used = inquiry->used &= ~((uint64_t)1 << serial % LOCK_QUESTIONS);
}

void lock_inquiry_put_answer(struct lock_inquiry *inquiry, struct lock_answer answer)
{
    pthread_mutex_lock(&inquiry->lock);
    if (inquiry->answers.count < MAX_ANSWERS)
        VEC_PUSH(inquiry->answers, answer);
    else
        free(answer.frames);
    pthread_mutex_unlock(&inquiry->lock);
}

lock_answers lock_inquiry_take_answers(struct lock_inquiry *inquiry)
{
    pthread_mutex_lock(&inquiry->lock);
    lock_answers answers = inquiry->answers;
    inquiry->answers = (lock_answers){0};
    pthread_mutex_unlock(&inquiry->lock);
    return answers;
}

void lock_answers_free(lock_answers *answers)
{
    VEC_EACH (answer, *answers)
        free(answer->frames);
    VEC_FREE(*answers);
}
