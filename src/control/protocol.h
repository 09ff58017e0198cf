/* How other commands reach a recorder. It listens on an abstract Unix socket, which has no name in
 * any file system. A client sends one request and gets one answer.
 *
 * The socket is called "cairn-control-RECORDER-TARGET-RANDOM", and clients find it in
 * /proc/PID/net/unix. TARGET is the recorded process where that is not the recorder's child, and
 * otherwise 0. The random part keeps others from taking the name first. */
#pragma once

#include <stdint.h>

#define CONTROL_NAME_START "cairn-control-"

enum {
    CONTROL_VERSION = 1,
    CONTROL_MAX_MARK = 255, /* bytes */
    /* A SIGCONT queued with this value asks a stopped recorder to answer and to stop again. */
    CONTROL_WAKE = 0x6361726e,
};

enum control_request_kind {
    CONTROL_SNAPSHOT, /* to glance at, so it never holds the program for a scan */
    CONTROL_MARK,
    CONTROL_SNAPSHOT_TO_KEEP, /* with holders if the recording has --holders */
    CONTROL_SNAPSHOT_WITH_HOLDERS,
};

struct control_request {
    uint32_t version; /* first in every version */
    uint32_t kind;
    uint32_t pid; /* that the user named */
    char mark[CONTROL_MAX_MARK + 1];
};

/* That for a snapshot comes with a descriptor of the profile, so that sending never waits. */
struct control_answer {
    char refusal[256]; /* empty if it was done; first in every version */
    char name[256];    /* as in struct recording */
    uint32_t pid;
};
