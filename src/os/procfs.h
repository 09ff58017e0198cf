/* Reads /proc. A process may end at any moment, so every failure just gives nothing. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

typedef VEC(int) number_list;

struct thread_id {
    pid_t pid, tid;
};

struct thread_status {
    char name[16];
    char state;      /* as ps shows it */
    bool is_exiting; /* or has exited; it may have no layout any more */
    bool is_forked;  /* it has made no exec since it began */
    bool is_kernel_thread;
    pid_t parent;
    uint32_t thread_count; /* of its process */
    uint64_t start_ticks;  /* since boot */
    uint64_t layout;       /* changes at an exec; 0 for a process that may not be inspected */
};

bool thread_read_status(struct thread_id id, struct thread_status *status);

/* Where a thread that is not runnable left user space. */
struct thread_call {
    long number; /* of the system call, or -1 */
    uint64_t arguments[6], sp, pc;
};

/* False if the thread runs, or with errno set if the file cannot be read. */
bool thread_read_call(struct thread_id id, struct thread_call *call);

/* The first number on a line of "status", such as "TracerPid". `pid` may be any thread. */
bool procfs_status_number(pid_t pid, const char *label, int base, uint64_t *number);

/* This process's open ones, and one that is closed again. */
number_list procfs_descriptors(void);

/* Like closefrom, but safe under a seccomp filter that is older than close_range. */
void descriptors_close_from(int first);

/* Like setsid. Where the scheduler weighs sessions, the new one keeps the weight of the old. */
void leave_session(void);

/* 0 if unknown. */
pid_t procfs_parent(pid_t pid);

/* Looks at every process of the system. */
number_list procfs_children(pid_t parent);

/* Its children, theirs and so on, each after its parent. Looks at every process of the system. */
number_list procfs_descendants(pid_t ancestor);

/* When it started, in clock ticks since boot; 0 if unknown. */
uint64_t procfs_start_ticks(pid_t pid);

/* Its pid in its own namespace, and the owner of the files that it makes. Each is left as it is if
 * unknown. */
void procfs_identity(pid_t pid, uint32_t *inner_pid, uid_t *owner);

/* False for a zombie too. */
bool procfs_is_alive(pid_t pid);

bool procfs_is_stopped(pid_t pid);

/* Resident bytes by kind. */
struct rss_parts {
    uint64_t anonymous, files, shared;
};

static inline uint64_t rss_total(struct rss_parts parts)
{
    return parts.anonymous + parts.files + parts.shared;
}

struct memory_status {
    uint64_t rss, max_rss, swap;
    struct rss_parts parts; /* they add up to `rss` */
};

bool procfs_memory(pid_t pid, struct memory_status *status);
bool procfs_rss(pid_t pid, uint64_t *bytes, uint64_t *max_bytes);

/* Each page is divided among the processes that map it. This walks the page tables. */
bool procfs_pss(pid_t pid, struct rss_parts *parts);

bool procfs_thread_name(pid_t pid, pid_t tid, char name[16]);

number_list procfs_threads(pid_t pid);

/* The main thread, unless that has ended before the others: it then shows no memory. */
pid_t procfs_living_thread(pid_t pid);

/* Its arguments, joined by spaces; "" if unknown. The caller frees it. */
char *procfs_command(pid_t pid);

/* As much of it as fits. The text stays as it is if the process has none. */
void procfs_first_argument(pid_t pid, char *text, size_t size);

/* The same apart, up to a NULL, in one block that the caller frees. */
char **procfs_arguments(pid_t pid);

/* One of the kernel's mappings. */
struct area {
    uint64_t start, end;
    uint64_t rss;           /* bytes */
    uint64_t offset, inode; /* of a file */
    bool is_readable, is_writable, is_executable, is_shared;
    bool is_locked, has_huge_pages; /* known only with `rss` */
    char *name;                     /* a path, a label such as "[heap]", or "" */
};

typedef VEC(struct area) area_list;

/* Measuring `rss` walks the page tables, which takes about a millisecond for each 100 MiB. */
area_list procfs_areas(pid_t pid, bool with_rss);
void areas_free(area_list *areas);

/* The start of a file, of /proc/PID/NAME or of a thread's NAME, as a string. False if empty. */
bool read_short_file(const char *path, char *text, size_t size);
bool procfs_read(pid_t pid, const char *name, char *text, size_t size);
bool thread_read_file(struct thread_id id, const char *name, char *text, size_t size);

/* Opens /proc/PID/NAME for reading; -1 on failure. */
int procfs_open(pid_t pid, const char *name);
FILE *procfs_open_stream(pid_t pid, const char *name); /* or NULL */

/* The resident bytes of the whole pages in a range, from an open "pagemap". */
uint64_t procfs_resident(int pagemap, uint64_t start, uint64_t end);

/* The size after a label in the text of a file such as /proc/meminfo. False, and 0, if none. */
bool procfs_find_kib(const char *text, const char *label, uint64_t *bytes);

/* gVisor only imitates Linux, and lacks much that a profiler needs. */
bool kernel_is_gvisor(void);
