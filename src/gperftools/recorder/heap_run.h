/* One heap profile, and its numbered dumps. */
#pragma once

#include "gperftools/recorder/capture.h"
#include "gperftools/recorder/program_stderr.h"

#include <semaphore.h>

struct heap_run {
    /* These serve one run after another. */
    struct trigger trigger;
    struct mail_intervals intervals;
    uint64_t highest_live; /* at a dump that an interval of bytes called for */
    sem_t lock;            /* held to write a dump, and to begin or end a run */
    struct snapshot triggered;
    char *reason; /* for that dump */

    struct capture *capture; /* NULL while there is none */
    char *prefix;
    const char *given_prefix; /* its end, which the program named */
    struct program_stderr messages;
    uint64_t live_bytes;  /* at the latest dump */
    uint64_t due_ns;      /* of the next dump by the clock; or 0 */
    struct error failure; /* of a dump that nobody was waiting for */
    char *text;           /* that the library is reading */
    size_t text_size;
};

void heap_run_init(struct heap_run *run);

bool heap_run_start(struct heap_run *run, struct capture *agent, const struct mail_request *request,
                    struct error *error);

/* Writes a dump if the clock calls for one. */
void heap_run_catch_up(struct heap_run *run);

/* Each gives the answer the dump's number. The second closes the capture, and ends the run. */
bool heap_run_dump(struct heap_run *run, struct mail_answer *answer, struct error *error);
bool heap_run_finish(struct heap_run *run, struct mail_answer *answer, struct error *error);

/* As MAIL_READ_HEAP. */
bool heap_run_read(struct heap_run *run, uint64_t offset, struct mail_answer *answer,
                   struct error *error);

/* Writes no last dump, and leaves the capture open. Fails if a dump that was not asked for did. */
bool heap_run_stop(struct heap_run *run, struct error *error);
