#include "compare/compare.h"

#include "base/memory.h"
#include "compare/profiling.h"
#include "compare/run.h"
#include "os/output_file.h"
#include "query/compare/comparison.h"

#include <errno.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_RUNS = 10, MOST_RUNS = 100, TIMING_BUDGET_US = 4000000 };

/* The recordings may be NULL. */
static void add_contrasts(struct comparison *comparison, const struct recordings *recordings)
{
    const struct variant *variants = comparison->variants.items;
    for (size_t i = 1; comparison->runs > 1 && i < comparison->variants.count; i++) {
        if (variants[i].status != VARIANT_OK)
            continue;
        struct split_input inputs[SIDES] = {{.runs = &variants[0].runs},
                                            {.runs = &variants[i].runs}};
        if (recordings) {
            inputs[SIDE_OLD] = recordings_input(&recordings[0], &variants[0]);
            inputs[SIDE_NEW] = recordings_input(&recordings[i], &variants[i]);
        }
        VEC_PUSH(comparison->contrasts,
                 (struct contrast){
                     .variants = {&variants[0], &variants[i]},
                     .speedup = run_usage_speedup(&variants[0].runs, &variants[i].runs),
                     .split = split_build(inputs),
                     .slow = SIDES,
                 });
    }
}

static bool explain(struct comparison *comparison, struct bench *bench, const char *folder,
                    struct error *error)
{
    size_t count = comparison->variants.count;
    struct recordings *recordings = xcalloc(count, sizeof *recordings);
    bool succeeded = profiling_record_time(bench, &comparison->variants, folder, recordings,
                                           &comparison->notes, error);
    add_contrasts(comparison, succeeded ? recordings : NULL);
    for (size_t i = 0; succeeded && i < count; i++)
        recordings_free(&recordings[i]);
    free(recordings);
    /* A run's max RSS is at least that of the fork that it starts as. */
    malloc_trim(0);
    VEC_EACH (contrast, comparison->contrasts)
        succeeded = succeeded && trials_explain(comparison, contrast, bench, error);
    return succeeded;
}

static bool compare_calls(struct comparison *comparison, const struct comparison_options *options,
                          const struct bench *bench, struct error *error)
{
    if (!profiling_count_calls(bench, &comparison->variants, options->folder, options->counted,
                               &comparison->notes, error))
        return false;
    VEC_EACH (contrast, comparison->contrasts)
        contrast_add_calls(contrast);
    return true;
}

static bool measure(struct comparison *comparison, const struct comparison_options *options,
                    struct bench *bench, struct error *error)
{
    const variant_list *variants = &comparison->variants;
    /* Whatever rules a variant out comes first, so that nobody waits for timings of it. */
    struct rounds warmup = {.task = "warming up", .warmup = options->warmup};
    struct rounds timed = {.task = "timing",
                           .least = options->runs ? options->runs : LEAST_RUNS,
                           .most = options->runs ? options->runs : MOST_RUNS,
                           .budget_us = TIMING_BUDGET_US};
    if (!timing_run(bench, variants, warmup, error) ||
        (variants_are_comparable(variants) &&
         !profiling_check_heaps(bench, &comparison->variants, options->folder, &comparison->notes,
                                error)))
        return false;
    malloc_trim(0);
    bool is_timed = timing_run(bench, variants, timed, error);
    comparison->runs = variants_are_comparable(variants) ? variants->items[0].runs.count : 0;
    if (is_timed && comparison->runs)
        return explain(comparison, bench, options->folder, error) &&
               (!options->counted || compare_calls(comparison, options, bench, error));
    add_contrasts(comparison, NULL);
    return is_timed;
}

bool comparison_run(struct comparison *comparison, const struct comparison_options *options,
                    struct error *error)
{
    *comparison = (struct comparison){0};
    struct bench bench = {.input = -1,
                          .ignores_output = options->ignores_output,
                          .on_progress = options->on_progress};
    if (options->input && !stream_open_input(options->input, &bench.input, error))
        return false;
    bool is_new_folder = mkdir(options->folder, 0777) == 0;
    bool succeeded =
        (is_new_folder || errno == EEXIST ||
         FAIL(error, "cannot make the folder %s for the profiles: %m; choose another with -o",
              options->folder)) &&
        output_file_check_folder(options->folder, error);
    runs_begin();
    succeeded = succeeded && variants_make(&comparison->variants, options, error) &&
                measure(comparison, options, &bench, error);
    comparison->interruption = runs_end();
    bench_close(&bench);
    if (is_new_folder)
        rmdir(options->folder); /* if it is still empty */
    comparison_add_notes(comparison);
    if (comparison->interruption)
        *error->message = 0;
    return succeeded || comparison->interruption;
}
