#include "view/json/json.h"

#include "view/text/compare_text.h"

#include <math.h>

static const char *const status_names[] = {[VARIANT_OK] = "ok",
                                           [VARIANT_FAILED] = "failed",
                                           [VARIANT_DIFFERENT_OUTPUT] = "different_output",
                                           [VARIANT_VARYING_OUTPUT] = "varying_output",
                                           [VARIANT_NOT_SERVED] = "not_served"};
static const char *const verdict_names[] = {
    [VERDICT_SAME] = "same", [VERDICT_FASTER] = "faster", [VERDICT_SLOWER] = "slower"};
static const char *const cause_names[CAUSES] = {[CAUSE_TRIMMING] = "heap_trimming",
                                                [CAUSE_MMAP] = "mmap_large_blocks",
                                                [CAUSE_CONTENTION] = "lock_contention",
                                                [CAUSE_FAST_PATH] = "fast_path",
                                                [CAUSE_FEWER_ALLOCATIONS] = "fewer_allocations"};

static void put_and_free(json_object *object, const char *key, char *text)
{
    json_put_text(object, key, text);
    free(text);
}

static void put_count(json_object *object, const char *key, double count)
{
    json_put_signed(object, key, llround(count));
}

static json_object *new_usage(const struct run_usage *usage)
{
    json_object *object = json_new_object();
    json_put_fraction(object, "seconds", usage->elapsed_us / 1e6);
    json_put_fraction(object, "user_seconds", usage->user_us / 1e6);
    json_put_fraction(object, "kernel_seconds", usage->kernel_us / 1e6);
    put_count(object, "max_rss_bytes", usage->max_rss_bytes);
    put_count(object, "page_faults", usage->faults);
    put_count(object, "major_page_faults", usage->major_faults);
    put_count(object, "voluntary_context_switches", usage->voluntary_switches);
    put_count(object, "involuntary_context_switches", usage->involuntary_switches);
    return object;
}

static void put_outcome(json_object *object, const struct variant *variant, bool is_timed)
{
    json_put_text(object, "status", status_names[variant->status]);
    json_put_text(object, "problem", variant->problem);
    json_object *typical =
        json_put(object, "typical", is_timed ? new_usage(&variant->typical) : NULL);
    if (typical)
        json_put_fraction(typical, "spread_seconds", variant->spread_us / 1e6);
    json_object *runs = json_put_array(object, "runs");
    for (size_t i = 0; is_timed && i < variant->runs.count; i++)
        json_append(runs, new_usage(&variant->runs.items[i]));
}

static json_object *new_variant(const struct variant *variant, bool is_timed)
{
    json_object *object = json_new_object();
    json_put_text(object, "name", variant->name);
    put_and_free(object, "command", describe_command(variant));
    json_put_text(object, "library", variant->library);
    json_put_text(object, "allocator", variant->heap.allocator);
    put_count(object, "allocations", variant->heap.allocations);
    json_put_text(object, "profile", variant->profile_path);
    json_put_text(object, "heap_profile", variant->heap_profile_path);
    put_outcome(object, variant, is_timed && variant->status == VARIANT_OK);
    return object;
}

static void put_speedup(json_object *object, struct speedup speedup)
{
    json_put_text(object, "verdict", verdict_names[speedup.verdict]);
    json_put_fraction(object, "speedup", speedup.ratio);
    json_put_fraction(object, "speedup_low", speedup.interval.low);
    json_put_fraction(object, "speedup_high", speedup.interval.high);
}

static void put_breakdown(json_object *object, const char *key, const struct breakdown *breakdown,
                          struct change total)
{
    json_object *inner = json_put(object, key, json_new_object()),
                *rows = json_put_array(inner, "rows");
    VEC_EACH (row, breakdown->rows) {
        json_object *place =
            json_append(rows, json_put_change(json_new_bare_place(&row->place), row->change));
        json_object *lines = json_put_array(place, "lines");
        for (const struct place_change *line = row->lines; line < row->lines + row->line_count;
             line++)
            json_append(lines, json_put_change(json_new_bare_place(&line->place), line->change));
    }
    json_put(inner, "other",
             json_put_change(json_new_object(),
                             breakdown_rest(breakdown, breakdown->rows.count, total)));
}

static void put_split(json_object *object, const struct split *split)
{
    json_put_unit(object, PROFILE_UNIT_MICROSECONDS);
    json_put(object, "elapsed", json_put_change(json_new_object(), split->elapsed));
    json_put_fraction(object, "cpus", split->cpus);
    json_object *parts = json_put(object, "parts", json_new_object());
    for (enum part which = 0; which < PARTS; which++) {
        const struct split_part *part = &split->parts[which];
        json_object *own =
            json_put(parts, part_names[which], json_put_change(json_new_object(), part->change));
        put_breakdown(own, "sites", &part->sites, part->change);
        put_breakdown(own, "functions", &part->functions, part->change);
    }
    json_object *faults =
        json_put(object, "page_faults", json_put_change(json_new_object(), split->faults));
    put_breakdown(faults, "sites", &split->fault_sites, split->faults);
}

static json_object *new_costs_seen(const struct costs_seen *costs)
{
    json_object *object = json_new_object();
    put_count(object, "blocked", costs->parts_us[PART_WAITING]);
    put_count(object, "locks", costs->locks_us);
    put_count(object, "allocator_locks", costs->allocator_locks_us);
    put_count(object, "trimming", costs->trimming_us);
    put_count(object, "mapping", costs->mapping_us);
    put_count(object, "allocated_bytes", costs->bytes);
    put_count(object, "large_block_bytes", costs->large_bytes);
    put_count(object, "huge_block_bytes", costs->huge_bytes);
    return object;
}

static json_object *new_trial(const struct hypothesis *hypothesis)
{
    const struct trial *trial = hypothesis->trial;
    json_object *object = json_new_object();
    json_put_text(object, "cause", cause_names[hypothesis->cause]);
    json_put_text(object, "variant", trial->of->name);
    json_put_text(object, "setting", trial->remedy);
    put_and_free(object, "text", describe_trial(hypothesis));
    if (trial_has_result(trial))
        put_speedup(object, trial->speedup);
    EACH_SIDE (side)
        put_outcome(json_put(object, side == SIDE_OLD ? "without" : "with", json_new_object()),
                    &trial->runs[side], trial_has_result(trial));
    return object;
}

static json_object *new_contrast(const struct contrast *contrast)
{
    json_object *object = json_new_object();
    EACH_SIDE (side)
        json_put_text(object, side_name(side), contrast->variants[side]->name);
    put_speedup(object, contrast->speedup);
    put_split(object, &contrast->split);
    if (contrast->calls)
        json_put_notes(json_put(object, "calls", json_new_diff(&contrast->calls->diff)), "warnings",
                       &contrast->calls->diff.notes);
    json_object *evidence =
        json_put(object, "evidence", contrast->slow == SIDES ? NULL : json_new_object());
    for (enum side side = SIDE_OLD; evidence && side < SIDES; side++)
        json_put(evidence, side_name(side),
                 new_costs_seen(side == contrast->slow ? &contrast->evidence.slow
                                                       : &contrast->evidence.fast));
    json_object *causes = json_put_array(object, "causes"),
                *trials = json_put_array(object, "trials");
    VEC_EACH (hypothesis, contrast->hypotheses) {
        if (hypothesis->trial)
            json_append(trials, new_trial(hypothesis));
        if (!hypothesis->is_confirmed)
            continue;
        json_object *cause = json_append(causes, json_new_object());
        json_put_text(cause, "cause", cause_names[hypothesis->cause]);
        json_put_text(cause, "variant", contrast->variants[contrast->slow]->name);
        json_put(cause, "site", hypothesis->site ? json_new_bare_place(hypothesis->site) : NULL);
        put_and_free(cause, "text", describe_cause(contrast, hypothesis));
    }
    return object;
}

void json_print_comparison(FILE *stream, const struct comparison *comparison)
{
    json_object *document = json_new_object();
    json_put_number(document, "runs", comparison->runs);
    json_put_flag(document, "interrupted", comparison->interruption);
    json_object *variants = json_put_array(document, "variants");
    VEC_EACH (variant, comparison->variants)
        json_append(variants, new_variant(variant, comparison->contrasts.count));
    json_object *contrasts = json_put_array(document, "comparisons");
    VEC_EACH (contrast, comparison->contrasts)
        json_append(contrasts, new_contrast(contrast));
    json_finish(stream, document, &comparison->notes);
}
