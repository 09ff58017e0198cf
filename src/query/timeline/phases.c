/* Each point's stack offers several names, from main down. A name says more the less of the run it
 * covers, and a change of name has a price. The best sequence is found by dynamic programming. */
#include "query/timeline/sightings.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "base/text.h"
#include "query/select/selection.h"

#include <math.h>
#include <string.h>

/* Weights are shares of the axis. */
#define MIN_COVERAGE 0.04 /* of a function that may name a phase */
#define PRICE_OF_CHANGE 0.07
#define PRICE_OF_MISS 1.0 /* per weight of the points in a phase that lack its function */
#define BASE_WORTH 0.05   /* per weight, of a function that is always there */
#define SAME_COVERAGE 0.9 /* of a callee that may name the phase in its caller's place */

/* A function in the processes of one name. */
struct candidate {
    const char *name;
    uint32_t process;
    bool has_symbol;
    double coverage;
    size_t last_point_plus_1;
};

/* What a frame's function and module are judged to be, once for all the stacks that share them. */
enum verdict { NOT_JUDGED, OF_PROGRAM, OF_SYSTEM };

struct builder {
    const struct timeline *timeline;
    uint8_t *function_verdicts, *module_verdicts;
    VEC(struct candidate) candidates;
    struct map numbers;
    VEC(uint32_t) offers; /* each point's candidates, the innermost first */
    size_t *starts;       /* by point, and one more: where its offers begin */
    double *weights;      /* by point */
};

static enum verdict judge_module(const char *path)
{
    static const char *const prefixes[] = {"libc.so", "libc-", "ld-linux", "libpthread", "["};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(basename(path), prefixes[i]))
            return OF_SYSTEM;
    return OF_PROGRAM;
}

static enum verdict judge_function(const char *name)
{
    return !*name || *name == '[' || strcmp(name, "_start") == 0 || is_known_wrapper(name)
               ? OF_SYSTEM
               : OF_PROGRAM;
}

/* The C library, the kernel and allocator wrappers say how a program waits, starts or allocates,
 * not what it is doing. */
static bool is_system(const struct builder *builder, struct call call)
{
    const struct profile *profile = builder->timeline->query->profile;
    uint32_t module = stack_location(profile, call.stack)->module;
    if (module != PROFILE_NONE) {
        uint8_t *verdict = &builder->module_verdicts[module];
        if (*verdict == NOT_JUDGED)
            *verdict = judge_module(profile_text(profile, profile->modules.items[module].path));
        if (*verdict == OF_SYSTEM)
            return true;
    }
    uint8_t *verdict = &builder->function_verdicts[profile->frames.items[call.frame].function];
    if (*verdict == NOT_JUDGED)
        *verdict = judge_function(call_name(profile, call));
    return *verdict == OF_SYSTEM;
}

static void add_offers(struct builder *builder, size_t point, struct whereabouts where)
{
    const struct profile *profile = builder->timeline->query->profile;
    for (struct call call = innermost_call(profile, where.stack); call.stack;
         call = caller_of(profile, call)) {
        if (!query_shows(builder->timeline->query, call) || is_system(builder, call))
            continue;
        const struct profile_function *function = call_function(profile, call);
        uint32_t number = number_pair(&builder->numbers, function->name,
                                      profile->processes.items[where.process].name);
        if (number == builder->candidates.count)
            VEC_PUSH(builder->candidates,
                     (struct candidate){call_name(profile, call), where.process,
                                        .has_symbol = function->linkage_name});
        struct candidate *candidate = &builder->candidates.items[number];
        if (candidate->last_point_plus_1 == point + 1)
            continue;
        candidate->last_point_plus_1 = point + 1;
        candidate->coverage += builder->weights[point];
        VEC_PUSH(builder->offers, number);
    }
}

static uint64_t start_of(const struct timeline *timeline, size_t point)
{
    return point ? timeline->points.items[point - 1].position : timeline->start;
}

static void collect_offers(struct builder *builder, const struct whereabouts *along)
{
    const struct timeline *timeline = builder->timeline;
    size_t count = timeline->points.count;
    builder->starts = xcalloc(count + 1, sizeof *builder->starts);
    builder->weights = xcalloc(count, sizeof *builder->weights);
    for (size_t i = 0; i < count; i++) {
        builder->weights[i] = (double)(start_of(timeline, i + 1) - start_of(timeline, i)) /
                              (double)(timeline->end - timeline->start);
        add_offers(builder, i, along[i]);
        builder->starts[i + 1] = builder->offers.count;
    }
}

static double worth_of(const struct candidate *candidate)
{
    return (BASE_WORTH - log(candidate->coverage)) * (candidate->has_symbol ? 1 : 0.25);
}

/* The best naming of the points so far that ends in some candidate. */
struct naming {
    double score;
    uint32_t candidate;
    size_t since; /* the point at which its last phase starts */
};

/* By point, the best naming of all up to it. */
static struct naming *find_best_namings(const struct builder *builder)
{
    size_t count = builder->timeline->points.count;
    VEC(struct naming) namings = {0};
    for (uint32_t i = 0; i < builder->candidates.count; i++)
        if (builder->candidates.items[i].coverage >= MIN_COVERAGE)
            VEC_PUSH(namings, (struct naming){0, i, 0});
    struct naming *best = namings.count ? xcalloc(count, sizeof *best) : NULL;
    size_t *offered_at = xcalloc(builder->candidates.count, sizeof *offered_at);
    for (size_t point = 0; best && point < count; point++) {
        size_t first = builder->starts[point], end = builder->starts[point + 1];
        for (size_t i = first; i < end; i++)
            offered_at[builder->offers.items[i]] = point + 1;
        double after_change = point ? best[point - 1].score - PRICE_OF_CHANGE : 0;
        VEC_EACH (naming, namings) {
            if (naming->score <= after_change)
                *naming = (struct naming){after_change, naming->candidate, point};
            if (offered_at[naming->candidate] == point + 1)
                naming->score += builder->weights[point] *
                                 worth_of(&builder->candidates.items[naming->candidate]);
            else if (first < end)
                naming->score -= builder->weights[point] * PRICE_OF_MISS;
            if (naming == namings.items || naming->score > best[point].score)
                best[point] = *naming;
        }
    }
    free(offered_at);
    VEC_FREE(namings);
    return best;
}

/* The innermost function that covers nearly as much of the points as `chosen`, and little else. */
static const struct candidate *narrow(const struct builder *builder, uint32_t chosen, size_t first,
                                      size_t end)
{
    const struct candidate *candidates = builder->candidates.items, *best = &candidates[chosen];
    double *within = xcalloc(builder->candidates.count, sizeof *within);
    double *heights = xcalloc(builder->candidates.count, sizeof *heights);
    for (size_t point = first; point < end; point++) {
        for (size_t i = builder->starts[point]; i < builder->starts[point + 1]; i++) {
            within[builder->offers.items[i]] += builder->weights[point];
            heights[builder->offers.items[i]] +=
                builder->weights[point] * (double)(builder->starts[point + 1] - i);
        }
    }
    double best_height = 0;
    for (size_t i = 0; i < builder->candidates.count; i++) {
        if (within[i] > SAME_COVERAGE * within[chosen] && candidates[i].has_symbol &&
            SAME_COVERAGE * candidates[i].coverage <= candidates[chosen].coverage &&
            heights[i] / within[i] > best_height) {
            best = &candidates[i];
            best_height = heights[i] / within[i];
        }
    }
    free(heights);
    free(within);
    return best;
}

/* Adds a phase before the others, without the points at its ends where nothing was seen. */
static void prepend(struct phases *phases, const struct builder *builder, uint32_t chosen,
                    size_t first, size_t end)
{
    while (first < end && builder->starts[first] == builder->starts[first + 1])
        first++;
    while (first < end && builder->starts[end - 1] == builder->starts[end])
        end--;
    if (first == end)
        return;
    const struct candidate *candidate = narrow(builder, chosen, first, end);
    struct phase phase = {start_of(builder->timeline, first), start_of(builder->timeline, end),
                          candidate->name, candidate->process};
    struct phase *next = phases->all.count ? phases->all.items : NULL;
    if (next && next->function == phase.function && next->process == phase.process) {
        next->start = phase.start;
        return;
    }
    size_t others = VEC_PUSH(phases->all, phase);
    memmove(phases->all.items + 1, phases->all.items, others * sizeof phase);
    phases->all.items[0] = phase;
}

struct phases phases_find(const struct timeline *timeline, const struct whereabouts *along)
{
    struct phases phases = {0};
    if (timeline->end == timeline->start)
        return phases;
    const struct profile *profile = timeline->query->profile;
    struct builder builder = {.timeline = timeline,
                              .function_verdicts = xcalloc(profile->functions.count, 1),
                              .module_verdicts = xcalloc(profile->modules.count, 1)};
    collect_offers(&builder, along);
    struct naming *best = find_best_namings(&builder);
    for (size_t end = best ? timeline->points.count : 0; end; end = best[end - 1].since)
        prepend(&phases, &builder, best[end - 1].candidate, best[end - 1].since, end);
    free(best);
    free(builder.function_verdicts);
    free(builder.module_verdicts);
    free(builder.weights);
    free(builder.starts);
    VEC_FREE(builder.offers);
    VEC_FREE(builder.candidates);
    map_free(&builder.numbers);
    return phases;
}
