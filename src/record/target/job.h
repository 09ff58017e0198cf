/* The processes of `cairn record PROGRAM`, each the parent of the next:
 *
 *   front      has the pid that the shell knows, and stops and ends as the program does
 *   recorder   has a session of its own, so that it can save the profile when the job is killed
 *   relay      is in the job's process group again, and passes signals between front and program
 *   program
 */
#pragma once

#include "os/signals.h"

#include <stdint.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum { STATUS_OWN_FAILURE = 125 };

/* In memory that the first three share. */
struct shell_job {
    pid_t front, fronts_parent;

    /* Written by the recorder. */
    _Atomic pid_t program; /* 0 until its exec has succeeded */
    _Atomic bool is_saved;
    _Atomic bool is_finished;  /* the recorder's own ending will be the command's */
    _Atomic bool has_given_up; /* the recorder ends early, and has said why */

    /* Written by the relay. */
    _Atomic bool was_told_to_end; /* while the program ran */

    /* Written by the one that reaps the program: the relay, unless that was killed. */
    _Atomic bool has_ended;
    int wait_status;
    struct rusage usage;
};

/* On the socket between the front and the relay. */
struct job_message {
    enum {
        /* From the front. */
        JOB_SIGNAL, /* it has got `signal` */
        JOB_DONE,   /* with a request, and it has sent every signal that came before that */
        /* Requests from the relay. */
        JOB_FLUSH,
        JOB_LAST_FLUSH,  /* the program has ended, so later signals are the recorder's */
        JOB_STOP,        /* with `signal`, unless the front has sent more than `signals_seen` */
        JOB_TELL_PARENT, /* sends it `signal` */
    } kind;
    uint32_t signals_seen;
    pid_t program;
    struct signalfd_siginfo signal;
};

static inline void job_end(struct shell_job *job, int wait_status, const struct rusage *usage)
{
    job->wait_status = wait_status;
    job->usage = *usage;
    job->has_ended = true;
}

static inline bool is_ending_signal(int signal)
{
    if (signal == SIGHUP)
        return !signal_is_ignored(signal); /* as under nohup */
    return signal == SIGINT || signal == SIGTERM || signal == SIGQUIT;
}

/* The command's exit status, from the program's. A success does not hide a missing profile. */
static inline int job_status(const struct shell_job *job)
{
    int status = job->wait_status;
    status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return status || job->is_saved ? status : STATUS_OWN_FAILURE;
}
