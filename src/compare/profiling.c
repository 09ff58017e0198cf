#include "compare/profiling.h"

#include "base/memory.h"
#include "compare/recording.h"
#include "os/time.h"
#include "profile/file.h"
#include "query/select/interval.h"
#include "transform/merge.h"

enum { ENOUGH_SAMPLES = 1500, MOST_ROUNDS = 8, BUDGET_SECONDS = 4 };

static void note_failure(struct notes *notes, const struct variant *variant, const char *what,
                         char *failure)
{
    notes_add(notes, NOTE_COMPARISON, "The %s of %s could not be recorded. The run %s", what,
              variant->name, failure);
    free(failure);
}

static bool check_heap(const struct bench *bench, struct variant *variant, const char *folder,
                       struct notes *notes, struct error *error)
{
    char *path = xasprintf("%s/%s.heap.cairn", folder, variant->name), *failure;
    struct profile profile;
    bool has_run =
        recording_make(variant, RECORDING_HEAP, bench->input, path, &profile, &failure, error);
    if (has_run && !failure) {
        heap_check(variant, &profile, notes);
        profile_free(&profile);
        variant->heap_profile_path = path;
        return true;
    }
    if (failure && variant->allocator) {
        variant_reject(
            variant, VARIANT_NOT_SERVED,
            xasprintf("could not be shown to serve the program. The recorded run %s", failure));
        free(failure);
    } else if (failure) {
        note_failure(notes, variant, "heap", failure);
    }
    free(path);
    return has_run;
}

bool profiling_check_heaps(const struct bench *bench, variant_list *variants, const char *folder,
                           struct notes *notes, struct error *error)
{
    VEC_EACH (variant, *variants) {
        bench->on_progress("recording the heap", (size_t)(variant - variants->items),
                           variants->count);
        if (variant->status == VARIANT_OK && !check_heap(bench, variant, folder, notes, error))
            return false;
    }
    return true;
}

bool profiling_count_calls(const struct bench *bench, variant_list *variants, const char *folder,
                           const char *pattern, struct notes *notes, struct error *error)
{
    bool has_run = true;
    for (size_t i = 0; has_run && i < variants->count; i++) {
        struct variant *variant = &variants->items[i];
        if (variant->status != VARIANT_OK)
            continue;
        bench->on_progress("counting calls", i, variants->count);
        char *path = xasprintf("%s/%s.calls.cairn", folder, variant->name), *failure = NULL;
        struct profile profile;
        variant->counted = pattern;
        has_run =
            recording_make(variant, RECORDING_CALLS, bench->input, path, &profile, &failure, error);
        if (failure)
            note_failure(notes, variant, "calls", failure);
        else if (has_run)
            variant->calls = memcpy(xmalloc(sizeof profile), &profile, sizeof profile);
        free(path);
    }
    return has_run;
}

static bool record_once(const struct bench *bench, struct variant *variant, const char *folder,
                        struct recordings *recordings, struct notes *notes, struct error *error)
{
    free(variant->profile_path);
    variant->profile_path = NULL;
    char *path = xasprintf("%s/%s.cairn", folder, variant->name), *failure;
    struct profile profile;
    bool has_run =
        recording_make(variant, RECORDING_TIME, bench->input, path, &profile, &failure, error);
    if (!has_run || failure) {
        if (failure)
            note_failure(notes, variant, "time", failure);
        recordings->has_failed = true;
        free(path);
        return has_run;
    }
    variant->profile_path = path;
    recordings->samples += column_total(&profile, profile_find_column(&profile, METRIC_SAMPLES));
    VEC_EACH (note, profile.notes)
        if (!recordings->count)
            notes_add_once(notes, NOTE_QUOTATION, note->text);
    recordings->count++;
    bool succeeded = merger_add(recordings->merger, &profile, error);
    profile_free(&profile);
    return succeeded;
}

static bool wants_more(const variant_list *variants, const struct recordings *results)
{
    for (size_t i = 0; i < variants->count; i++)
        if (variants->items[i].status == VARIANT_OK && !results[i].has_failed &&
            results[i].samples < ENOUGH_SAMPLES)
            return true;
    return false;
}

bool profiling_record_time(const struct bench *bench, variant_list *variants, const char *folder,
                           struct recordings *results, struct notes *notes, struct error *error)
{
    size_t count = variants->count;
    for (size_t i = 0; i < count; i++)
        results[i].merger = merger_new(MERGE_RUNS);
    uint64_t deadline = monotonic_ns() + BUDGET_SECONDS * 1000000000ull;
    bool succeeded = true;
    for (size_t round = 0; succeeded && round < MOST_ROUNDS && monotonic_ns() < deadline &&
                           wants_more(variants, results);
         round++) {
        for (size_t turn = 0; succeeded && turn < count; turn++) {
            size_t i = timing_order(round, turn, count);
            bench->on_progress("recording time", turn, count);
            if (variants->items[i].status == VARIANT_OK && !results[i].has_failed)
                succeeded =
                    record_once(bench, &variants->items[i], folder, &results[i], notes, error);
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct recordings *result = &results[i];
        const char *heap_path = variants->items[i].heap_profile_path;
        merger_finish(result->merger, &result->sum);
        result->has_heap =
            succeeded && heap_path && profile_read(&result->heap, heap_path, &(struct error){0});
        if (!succeeded)
            recordings_free(result);
    }
    return succeeded;
}

struct split_input recordings_input(const struct recordings *recordings,
                                    const struct variant *variant)
{
    return (struct split_input){
        .runs = &variant->runs,
        .profile = recordings->count ? &recordings->sum : NULL,
        .profiled_runs = recordings->count,
        .timer_profile = recordings->has_heap ? &recordings->heap : NULL,
        .library = variant->library,
    };
}

void recordings_free(struct recordings *recordings)
{
    profile_free(&recordings->sum);
    if (recordings->has_heap)
        profile_free(&recordings->heap);
}
