/* A line of `perf script`. Its fields are the user's choice and have no labels. They are told apart
 * by their order, their form, and the width that perf pads them to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum perf_field {
    PERF_COMM = 1,
    PERF_PID = 2,
    PERF_TID = 4,
    PERF_TIME = 8,
    PERF_PERIOD = 16,
    PERF_EVENT = 32,
    PERF_FRAME = 64,
};

/* The first line of a sample. Its texts lie in the line, and are empty if they are absent. */
struct perf_header {
    unsigned fields;
    const char *comm, *event;
    uint32_t pid, tid;
    uint64_t time_ns, period;
    char *frame; /* for perf_parse_frame */
};

struct perf_frame {
    uint64_t address;
    const char *symbol, *path; /* empty if unknown */
    bool is_inlined;           /* into the next */
};

/* These change the line, to end the texts in it. */

void perf_parse_header(char *line, struct perf_header *header);

/* "116a spin+0x11 (/opt/shop)" */
void perf_parse_frame(char *text, struct perf_frame *frame);

/* Whether it is the line that the field srcline puts after a frame. If not, nothing is changed. */
bool perf_parse_source(char *line, const char **file, uint32_t *number, bool *is_inlined);

/* Whether it is a frame of a call chain. `has_times`: every header has one. */
bool perf_is_frame(char *line, bool has_times);
