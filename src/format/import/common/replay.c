#include "format/import/common/replay.h"

#include <sys/param.h>

/* In the order of the profile's metrics. Those up to PEAK have a history. */
enum figure { LIVE, ALLOCS, BYTES, TEMPORARY, PEAK, BLOCKS, FIGURES };

/* A row's figures. Its share of the peak is its live bytes, until it first changes after that. */
struct replay_site {
    int64_t figures[FIGURES];
    int64_t at_point[PEAK];
    uint64_t known_peak; /* the heap's, when figures[PEAK] was saved */
    bool has_changed;    /* since the latest point */
};

struct replay replay_begin(struct builder *builder, uint64_t least_step_ns)
{
    static const char *const names[FIGURES] = {METRIC_LIVE,      METRIC_ALLOCS, METRIC_BYTES,
                                               METRIC_TEMPORARY, METRIC_PEAK,   METRIC_LIVE_BLOCKS};
    for (enum figure i = 0; i < FIGURES; i++) {
        const struct metric_info *info = metric_named(names[i]);
        builder_metric(builder, names[i], info->unit);
        builder->metrics.items[i].history = info->history;
    }
    return (struct replay){.builder = builder,
                           .chronicle = chronicle_begin(builder, least_step_ns)};
}

static void save_share(const struct replay *replay, struct replay_site *site)
{
    if (site->known_peak != replay->peak) {
        site->known_peak = replay->peak;
        site->figures[PEAK] = site->figures[LIVE];
    }
}

static int64_t *figures_to_change(struct replay *replay, uint32_t row)
{
    struct replay_site *site = &replay->sites.items[row];
    save_share(replay, site);
    if (!site->has_changed)
        VEC_PUSH(replay->changed, row);
    site->has_changed = true;
    return site->figures;
}

bool replay_allocation(struct replay *replay, uint32_t row, uint64_t size, struct error *error)
{
    struct profile_point *now = &replay->now;
    /* The timeline adds up rises and falls. */
    if (size > INT64_MAX / 2 - now->allocated_bytes)
        return FAIL(error, "the sizes add up to more than the limit of 2^62 - 1");
    while (replay->sites.count <= row)
        VEC_PUSH(replay->sites, (struct replay_site){0});
    int64_t *figures = figures_to_change(replay, row);
    figures[LIVE] += (int64_t)size;
    figures[BYTES] += (int64_t)size;
    figures[ALLOCS]++;
    figures[BLOCKS]++;
    now->allocs++;
    now->allocated_bytes += size;
    now->live_bytes += size;
    now->heap_bytes = MAX(now->heap_bytes, now->live_bytes);
    if (now->live_bytes > replay->peak) {
        struct profile *profile = replay->builder->profile;
        replay->peak = now->live_bytes;
        profile->peak_ns = now->time_ns;
        profile->peak_stack = profile->rows.items[row].stack;
    }
    return true;
}

void replay_release(struct replay *replay, uint32_t row, uint64_t size, bool is_temporary)
{
    int64_t *figures = figures_to_change(replay, row);
    figures[LIVE] -= (int64_t)size;
    figures[BLOCKS]--;
    figures[TEMPORARY] += is_temporary;
    replay->now.live_bytes -= size;
}

static void add_changes(struct replay *replay)
{
    VEC_EACH (row, replay->changed) {
        struct replay_site *site = &replay->sites.items[*row];
        for (enum figure i = 0; i < PEAK; i++) {
            chronicle_add(&replay->chronicle, *row, i, site->figures[i] - site->at_point[i]);
            site->at_point[i] = site->figures[i];
        }
        site->has_changed = false;
    }
    replay->changed.count = 0;
    replay->now.rss_bytes = MAX(replay->now.rss_bytes, replay->rss_bytes);
}

void replay_pass_time(struct replay *replay, uint64_t time_ns)
{
    struct profile_point *now = &replay->now;
    now->time_ns = MAX(now->time_ns, time_ns);
    if (now->time_ns >= replay->chronicle.due_ns) {
        add_changes(replay);
        chronicle_add_point(&replay->chronicle, *now);
        now->heap_bytes = now->live_bytes;
        now->rss_bytes = 0;
    }
}

void replay_rss(struct replay *replay, uint64_t bytes)
{
    replay->rss_bytes = bytes;
    replay->now.rss_bytes = MAX(replay->now.rss_bytes, bytes);
    replay->max_rss_bytes = MAX(replay->max_rss_bytes, bytes);
}

static void add_metrics(struct replay *replay, bool is_whole_run)
{
    struct builder *builder = replay->builder;
    uint32_t per_process = builder_metric(builder, PER_PROCESS_PREFIX "peak", PROFILE_UNIT_BYTES);
    uint32_t leaked =
        is_whole_run ? builder_metric(builder, METRIC_LEAKED, PROFILE_UNIT_BYTES) : PROFILE_NONE;
    for (uint32_t row = 0; row < replay->sites.count; row++) {
        struct replay_site *site = &replay->sites.items[row];
        save_share(replay, site);
        for (enum figure i = 0; i < FIGURES; i++)
            builder_add(builder, row, i, (uint64_t)site->figures[i]);
        builder_add(builder, row, per_process, (uint64_t)site->figures[PEAK]);
        if (leaked != PROFILE_NONE)
            builder_add(builder, row, leaked, (uint64_t)site->figures[LIVE]);
    }
}

void replay_finish(struct replay *replay, bool is_whole_run)
{
    struct profile *profile = replay->builder->profile;
    add_changes(replay);
    chronicle_finish(&replay->chronicle, replay->now);
    add_metrics(replay, is_whole_run);
    profile->processes.items[0].max_rss_bytes = replay->max_rss_bytes;
    profile->processes.items[0].peak_stack = profile->peak_stack;
}

void replay_free(struct replay *replay)
{
    chronicle_free(&replay->chronicle);
    VEC_FREE(replay->sites);
    VEC_FREE(replay->changed);
}
