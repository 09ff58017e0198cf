#include "compare/timing.h"

#include "base/memory.h"
#include "compare/run.h"
#include "os/time.h"

#include <math.h>

size_t timing_order(size_t round, size_t turn, size_t count)
{
    return (round / 2 + (round % 2 ? count - 1 - turn : turn)) % count;
}

bool variants_are_comparable(const variant_list *variants)
{
    size_t usable = 0;
    VEC_EACH (variant, *variants)
        usable += variant->status == VARIANT_OK;
    return usable > 1 && variants->items[0].status == VARIANT_OK;
}

static void check_output(const struct bench *bench, struct variant *variant, const struct run *run)
{
    bool is_first = variant->name == bench->reference_name;
    variant->has_other_errors |=
        !is_first && streams_differ(bench->reference.errors, run->errors, NULL);
    struct mismatch mismatch;
    if (!streams_differ(bench->reference.output, run->output, &mismatch))
        return;
    const char *expected = mismatch.expected ? mismatch.expected : "(no such line)";
    const char *found = mismatch.found ? mismatch.found : "(no such line)";
    if (is_first)
        variant_reject(variant, VARIANT_VARYING_OUTPUT,
                       xasprintf("prints different output from run to run, in line %lu:\n"
                                 "first: %s\nlater: %s",
                                 mismatch.line, expected, found));
    else
        variant_reject(variant, VARIANT_DIFFERENT_OUTPUT,
                       xasprintf("prints different output than %s, in line %lu:\n%s: %s\n%s: %s",
                                 bench->reference_name, mismatch.line, bench->reference_name,
                                 expected, variant->name, found));
    free(mismatch.expected);
    free(mismatch.found);
}

static bool run_once(struct bench *bench, struct variant *variant, bool counts, struct error *error)
{
    struct launch launch = {variant->argv, variant->script, variant->settings.items, bench->input};
    struct run run;
    if (!run_command(&launch, &run, error))
        return false;
    variant->was_outlived |= run.was_outlived;
    variant->had_leftovers |= run.had_leftovers;
    char *failure = run_describe_failure(&run);
    if (failure)
        variant_reject(variant, VARIANT_FAILED, failure);
    else if (bench->reference_name && !bench->ignores_output)
        check_output(bench, variant, &run);
    if (counts)
        VEC_PUSH(variant->runs, run.usage);
    if (bench->reference_name) {
        run_close(&run);
    } else {
        bench->reference = run;
        bench->reference_name = variant->name;
    }
    return true;
}

static void summarise(const variant_list *variants, size_t rounds)
{
    VEC_EACH (variant, *variants) {
        variant->runs.count = variant->status == VARIANT_OK ? rounds : 0;
        if (variant->runs.count) {
            variant->typical = run_usage_typical(&variant->runs);
            variant->spread_us = run_usage_spread_us(&variant->runs);
        }
    }
}

bool timing_run(struct bench *bench, const variant_list *list, struct rounds rounds,
                struct error *error)
{
    struct variant *variants = list->items;
    size_t count = list->count, round = 0, total = rounds.warmup + rounds.least;
    for (bool succeeded = true; round < total && variants_are_comparable(list); round++) {
        bool counts = round >= rounds.warmup;
        uint64_t start = monotonic_ns();
        for (size_t turn = 0; succeeded && turn < count; turn++) {
            struct variant *variant =
                &variants[counts ? timing_order(round - rounds.warmup, turn, count) : turn];
            bench->on_progress(rounds.task, round * count + turn, total * count);
            if (variant->status == VARIANT_OK && variants[0].status == VARIANT_OK)
                succeeded = run_once(bench, variant, counts, error);
        }
        if (!succeeded) {
            summarise(list, counts ? round - rounds.warmup : 0);
            return false;
        }
        if (round == rounds.warmup) {
            double fitting = rounds.budget_us * 1000 / (double)(monotonic_ns() - start);
            total = round + (size_t)fmax((double)rounds.least, fmin(fitting, (double)rounds.most));
        }
    }
    summarise(list, round == total && variants[0].status == VARIANT_OK ? total - rounds.warmup : 0);
    return true;
}

void bench_close(struct bench *bench)
{
    stream_close(&bench->input);
    if (bench->reference_name)
        run_close(&bench->reference);
}
