/* The steps of holding one thread, which hold_many.c takes for many at once. */
#pragma once

#include "os/hold.h"

enum { SEIZED_LOOK_NS = 20000 }; /* between two looks for a stop */

/* A thread that has been told to stop. */
struct seized {
    struct thread_id id;
    struct thread_call call; /* that it waited in; only AArch64 needs it */
    uint64_t time_ns;
    bool has_answered;
    size_t place; /* in the list of held threads, from 1; 0 if it is not held */
};

/* Whether a stop ends the call with EINTR, which it does only if the call has done nothing. */
bool call_ends_at_a_stop(long call);

/* Whether the thread waits in a call that a stop would cut short. */
bool thread_is_in_transfer(struct thread_id id);

/* Tells it to stop. */
enum hold_result thread_seize(struct seized *seized);

/* HOLD_LATE until it has stopped. Never waits. */
enum hold_result seized_look_for_stop(const struct seized *seized, struct held_thread *thread);

bool seized_is_overdue(const struct seized *seized);
