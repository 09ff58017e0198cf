/* The memory through which the gperftools drop-in gives orders to the recorder that it has started.
 * One request is under way at a time. The recorder copies what it reads, and checks it. */
#pragma once

#include "wire/control.h"
#include "wire/ticket.h"

#include <limits.h>
#include <pthread.h>

/* `cairn` takes this as its only argument, and finds the mailbox at this descriptor. The next is
 * the program's stderr if that is a regular file, or else closed. */
#define MAILBOX_ARGUMENT "--gperftools-recorder"
enum { MAILBOX_DESCRIPTOR = 3, MAILBOX_STDERR };

enum { MAIL_MAX_HZ = 4000 };

enum mail_kind {
    MAIL_START_CPU,
    MAIL_FLUSH_CPU,
    MAIL_COUNT_SAMPLES,
    MAIL_STOP_CPU,
    MAIL_FINISH_CPU,  /* stops it because the image is ending */
    MAIL_ABANDON_CPU, /* stops it and leaves no file */
    MAIL_START_HEAP,
    MAIL_DUMP_HEAP,
    MAIL_READ_HEAP, /* a piece of its text; offset 0 takes a new profile */
    MAIL_STOP_HEAP,
    MAIL_FINISH_HEAP, /* stops it with a last dump, because the image is ending */
};

/* What was asked for and is not done. Each is a bit's number, and a warning in the profile. */
enum mail_note {
    MAIL_NOTE_FILTER,
    MAIL_NOTE_REAL_TIME,
    MAIL_NOTE_BLOCKED_THREADS,
    MAIL_NOTE_MMAP,
    MAIL_NOTES,
};

/* When the heap is dumped unasked. 0 is never. */
struct mail_intervals {
    uint64_t allocated_bytes, freed_bytes, in_use_bytes, seconds;
};

struct mail_request {
    uint32_t kind;
    uint32_t hz;
    struct mail_intervals intervals;
    uint32_t removes_old_dumps;
    uint32_t may_print;   /* on the program's stderr */
    uint32_t folder_size; /* the start of `path` that the library has added */
    uint64_t offset;
    char path[PATH_MAX]; /* absolute; for the heap, a prefix */
};

struct mail_answer {
    uint32_t has_failed;
    uint32_t needs_agent; /* which is to join with the ticket, unless it has joined */
    struct wire_ticket ticket;
    uint64_t count;      /* of samples, or of the bytes of the whole text; or the dump's number */
    uint64_t bytes;      /* of the CPU profile's file; or those in use at the dump */
    char text[32 << 10]; /* or why it failed */
};

struct mailbox {
    char version[32]; /* CAIRN_VERSION, since the two may be installed apart */
    uint32_t pid;
    _Atomic uint32_t is_served;     /* set once the recorder holds the next */
    pthread_mutex_t recorder_alive; /* robust, and held for good */
    _Atomic uint32_t bell;          /* a futex: counts all reasons for the recorder to wake */
    _Atomic uint32_t is_asking;     /* a futex: the library sets it, and the recorder clears it */
    _Atomic uint32_t dumps; /* the latest one's number, which shows a slow recorder at work */
    _Atomic uint32_t notes;
    struct mail_request request;
    struct mail_answer answer;
};

static inline void mailbox_ring(struct mailbox *mailbox)
{
    mailbox->bell++;
    futex_wake(&mailbox->bell);
}
