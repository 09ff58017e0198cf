/* Builds profiles for tests. */
#pragma once

#include "base/memory.h"
#include "profile/profile.h"
#include "unit.h"

#include <stdio.h>
#include <string.h>

static inline string_id sample_text(struct profile *profile, const char *text)
{
    return string_table_add(&profile->strings, text);
}

/* Adds an image with one thread; both have the index that is returned. */
static inline uint32_t sample_process(struct profile *profile, const char *name, uint32_t pid,
                                      uint32_t parent)
{
    size_t index = VEC_PUSH(profile->processes, (struct profile_process){
                                                    .pid = pid,
                                                    .parent = parent,
                                                    .count = 1,
                                                    .name = sample_text(profile, name),
                                                    .allocator = sample_text(profile, "glibc"),
                                                    .ending = PROFILE_ENDING_EXIT,
                                                });
    VEC_PUSH(profile->threads, (struct profile_thread){(uint32_t)index, pid, 1, 0});
    return (uint32_t)index;
}

/* A profile of one process, "app", in one module. */
static inline void sample_init(struct profile *profile)
{
    profile_init(profile);
    profile->ending = PROFILE_ENDING_EXIT;
    VEC_PUSH(profile->command, sample_text(profile, "app"));
    VEC_PUSH(profile->modules, (struct profile_module){sample_text(profile, "/bin/app"),
                                                       .symbols = PROFILE_SYMBOLS_LINES});
    sample_process(profile, "app", 100, PROFILE_NONE);
}

/* `names` go from the outermost function, with | before each one that is inlined. A name that
 * holds "+0x" has no symbol. */
static inline uint32_t sample_location(struct profile *profile, const char *names)
{
    struct profile_location location = {.first_frame = (uint32_t)profile->frames.count};
    char *copy = xstrdup(names);
    for (char *bar = copy; bar; location.frame_count++) {
        bar = strrchr(copy, '|');
        const char *text = bar ? bar + 1 : copy;
        string_id name = sample_text(profile, text), file = sample_text(profile, "/src/app.c");
        size_t function = VEC_PUSH(
            profile->functions, (struct profile_function){name, strstr(text, "+0x") ? 0 : name, 0});
        VEC_PUSH(profile->frames, (struct profile_frame){(uint32_t)function, file, 7});
        if (bar)
            *bar = 0;
    }
    free(copy);
    return (uint32_t)VEC_PUSH(profile->locations, location);
}

static inline uint32_t sample_call(struct profile *profile, uint32_t parent, uint32_t location)
{
    return (uint32_t)VEC_PUSH(profile->stacks, (struct profile_stack){parent, location});
}

/* Adds a row whose stack has these locations, from the root and with / between them. */
static inline void sample_row(struct profile *profile, uint32_t thread, const char *locations)
{
    char *copy = xstrdup(locations), *rest = *copy ? copy : NULL;
    uint32_t stack = 0;
    while (rest)
        stack = sample_call(profile, stack, sample_location(profile, strsep(&rest, "/")));
    free(copy);
    VEC_PUSH(profile->rows, (struct profile_row){thread, stack, 0});
}

#define SAMPLE_COLUMN(profile, name, ...)                                                   \
    memcpy(profile_add_column(profile, name, PROFILE_UNIT_BYTES), (int64_t[]){__VA_ARGS__}, \
           sizeof((int64_t[]){__VA_ARGS__}))

static inline void sample_random_histogram(struct profile *profile, uint64_t *seed)
{
    struct profile_histogram sizes = {.name = sample_text(profile, HISTOGRAM_SIZES)};
    VEC_PUSH(sizes.limits, 16);
    VEC_PUSH(sizes.limits, 4096);
    int64_t *allocs = profile_add_column(profile, METRIC_ALLOCS, PROFILE_UNIT_COUNT);
    for (uint32_t row = 0; row < profile->rows.count; row++) {
        allocs[row] = 1 + (int64_t)random_below(seed, 50);
        uint32_t bin = (uint32_t)random_below(seed, 3);
        VEC_PUSH(sizes.cells, (struct profile_histogram_cell){row, bin, (uint64_t)allocs[row]});
    }
    VEC_PUSH(profile->histograms, sizes);
}

/* Few functions in many stacks, so that recursion, inlining and wrappers all meet. Each row's
 * "sizes" add up to its "allocs". */
static inline void sample_random(struct profile *profile, uint64_t seed)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "xmalloc", "operator new"};
    sample_init(profile);
    sample_process(profile, "child", 101, 0);
    for (int i = 0; i < 20; i++) {
        char text[64];
        snprintf(text, sizeof text, "%s|%s", names[random_below(&seed, COUNT_OF(names))],
                 names[random_below(&seed, COUNT_OF(names))]);
        uint32_t index = sample_location(profile, i % 2 ? text : strchr(text, '|') + 1);
        profile->locations.items[index].address = random_next(&seed);
        profile->frames.items[profile->frames.count - 1].line = (uint32_t)random_below(&seed, 3);
    }
    for (int i = 0; i < 150; i++)
        sample_call(profile, (uint32_t)random_below(&seed, profile->stacks.count),
                    (uint32_t)random_below(&seed, profile->locations.count));
    for (int i = 0; i < 100; i++)
        VEC_PUSH(profile->rows,
                 (struct profile_row){(uint32_t)random_below(&seed, 2),
                                      (uint32_t)random_below(&seed, profile->stacks.count), 0});
    int64_t *peak = profile_add_column(profile, METRIC_PEAK, PROFILE_UNIT_BYTES);
    for (size_t row = 0; row < profile->rows.count; row++)
        peak[row] = random_below(&seed, 3) ? (int64_t)random_below(&seed, 1 << 20) : 0;
    sample_random_histogram(profile, &seed);
}
