/* Finds the causes of a contrast, and runs the remedies that would address them. */
#include "compare/compare.h"

#include "base/memory.h"
#include "query/compare/causes.h"

#include <string.h>
#include <sys/param.h>

enum { LEAST_ROUNDS = 5, BUDGET_US = 3000000 };

static enum side find_slow_side(const struct contrast *contrast)
{
    struct change cpu = contrast->split.cpu;
    if (contrast->speedup.verdict != VERDICT_SAME)
        return contrast->speedup.verdict == VERDICT_FASTER ? SIDE_OLD : SIDE_NEW;
    return change_is_noise(cpu) ? SIDES : cpu.old > cpu.new ? SIDE_OLD : SIDE_NEW;
}

/* The line of the largest saving, if that stands out and is much of the whole. */
static const struct place *find_main_site(const struct breakdown *sites, struct change whole)
{
    const struct breakdown_row *row = sites->rows.items;
    if (!sites->rows.count || change_is_noise(row->change) ||
        share_of(change_amount(row->change), change_amount(whole)) < 0.5)
        return NULL;
    return row->line_count ? &row->lines[0].place : &row->place;
}

static const struct place *find_site(const struct split *split, enum cause cause)
{
    if (cause == CAUSE_CONTENTION)
        return find_main_site(&split->lock_sites, split->locks);
    bool is_faults = cause == CAUSE_TRIMMING || cause == CAUSE_MMAP;
    const struct place *faulting =
        is_faults ? find_main_site(&split->fault_sites, split->faults) : NULL;
    const struct split_part *part = &split->parts[is_faults ? PART_KERNEL : PART_ALLOCATOR];
    return faulting ? faulting : find_main_site(&part->sites, part->change);
}

static bool run_trial(struct trial *trial, size_t runs, struct bench *bench, struct error *error)
{
    EACH_SIDE (side)
        trial->runs[side] = variant_copy(trial->of);
    char *settings = xstrdup(trial->remedy);
    for (char *rest = settings; rest;)
        variant_add_setting(&trial->runs[SIDE_NEW], xstrdup(strsep(&rest, " ")));
    free(settings);
    struct rounds rounds = {.task = "trying a glibc setting",
                            .least = MIN(runs, LEAST_ROUNDS),
                            .most = runs,
                            .budget_us = BUDGET_US};
    bool succeeded = timing_run(bench, &(variant_list){trial->runs, .count = SIDES}, rounds, error);
    if (trial_has_result(trial))
        trial->speedup =
            run_usage_speedup(&trial->runs[SIDE_OLD].runs, &trial->runs[SIDE_NEW].runs);
    return succeeded;
}

/* Takes over the remedy. */
static bool find_or_run_trial(struct comparison *comparison, const struct variant *variant,
                              char *remedy, struct bench *bench, const struct trial **found,
                              struct error *error)
{
    VEC_EACH (known, comparison->trials) {
        if ((*known)->of == variant && strcmp((*known)->remedy, remedy) == 0) {
            free(remedy);
            *found = *known;
            return true;
        }
    }
    struct trial *trial = xmalloc(sizeof *trial);
    *trial = (struct trial){.of = variant, .remedy = remedy};
    VEC_PUSH(comparison->trials, trial);
    *found = trial;
    return run_trial(trial, comparison->runs, bench, error);
}

bool trials_explain(struct comparison *comparison, struct contrast *contrast, struct bench *bench,
                    struct error *error)
{
    contrast->slow = find_slow_side(contrast);
    if (contrast->slow == SIDES)
        return true;
    const struct variant *slow = contrast->variants[contrast->slow];
    contrast->evidence = evidence_gather(&contrast->split, contrast->variants, contrast->slow);
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        if (!cause_is_suspected(cause, &contrast->evidence))
            continue;
        struct hypothesis hypothesis = {.cause = cause, .site = find_site(&contrast->split, cause)};
        char *remedy =
            remedy_for(cause, &contrast->evidence, slow->script, getenv("GLIBC_TUNABLES"));
        if (remedy && !find_or_run_trial(comparison, slow, remedy, bench, &hypothesis.trial, error))
            return false;
        const struct variant *runs =
            trial_has_result(hypothesis.trial) ? hypothesis.trial->runs : NULL;
        hypothesis.is_confirmed =
            cause_is_confirmed(cause, &contrast->evidence, runs ? &runs[SIDE_OLD].typical : NULL,
                               runs ? &runs[SIDE_NEW].typical : NULL);
        VEC_PUSH(contrast->hypotheses, hypothesis);
    }
    return true;
}
