/* CPU profiles, with the interface of gperftools. Link with `pkg-config --libs libprofiler`.
 * Any thread may call these, and so may a signal handler. */
#ifndef CAIRN_GPERFTOOLS_PROFILER_H
#define CAIRN_GPERFTOOLS_PROFILER_H

#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct ProfilerOptions {
    /* Never called: every sample is kept, and the profile has a warning that says so. */
    int (*filter_in_thread)(void *arg);
    void *filter_in_thread_arg;
};

struct ProfilerState {
    int enabled;
    time_t start_time;
    char profile_name[1024];
    int samples_gathered;
};

/* Samples all threads into `path` and `path`.cairn. Returns 0 if a profile is running already, or
 * if it fails, which it explains on stderr. `options` may be NULL. */
int ProfilerStart(const char *path);
int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options);

/* The files are complete when either returns. After a flush, sampling goes on. */
void ProfilerStop(void);
void ProfilerFlush(void);

int ProfilingIsEnabledForAllThreads(void);
void ProfilerGetCurrentState(struct ProfilerState *state);

/* Stores up to `max_depth` addresses, innermost first, and returns how many. They begin at the
 * interrupted instruction of `context`, a ucontext_t; if that is NULL, at the caller less
 * `skip_count` frames. */
int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context);

/* These do nothing. Threads are found without being registered. */
void ProfilerEnable(void);
void ProfilerDisable(void);
void ProfilerRegisterThread(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
