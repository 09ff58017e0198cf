#include "query/compare/split.h"

#include <math.h>
#include <sys/param.h>

enum {
    LOOK_INTERVAL_US = 10000, /* between two looks at a blocked thread */
    TICK_US = 4000, /* the kernel tells its own time from the program's only at each tick */
};

enum source { SOURCE_CPU, SOURCE_BLOCKED, SOURCE_QUEUED, SOURCE_FAULTS };

/* Which costs of a profile count. */
struct filter {
    enum source source;
    unsigned parts;  /* a bit for each; 0 for all */
    unsigned traits; /* that they must all have */
};

static const struct filter in_kernel = {.parts = 1 << PART_KERNEL};
static const struct filter blocked = {.source = SOURCE_BLOCKED};

struct profile_pair {
    struct matched_code code;
    struct role *roles[SIDES];
};

static bool pair_init(struct profile_pair *pair, const struct profile *old,
                      const struct profile *new, const struct split_input inputs[SIDES])
{
    const struct profile *profiles[SIDES] = {old, new};
    if (!old || !new || !matched_code_init(&pair->code, profiles))
        return false;
    EACH_SIDE (side)
        pair->roles[side] = roles_find(profiles[side], inputs[side].library);
    return true;
}

static void pair_free(struct profile_pair *pair)
{
    EACH_SIDE (side)
        free(pair->roles[side]);
    matched_code_free(&pair->code);
}

static bool passes(struct filter filter, struct role role)
{
    bool is_queued = role.traits & ROLE_QUEUED;
    return !(role.traits & ROLE_UNPLACED) && is_queued == (filter.source == SOURCE_QUEUED) &&
           !(filter.source == SOURCE_BLOCKED && role.traits & ROLE_JOINING) &&
           (!filter.parts || filter.parts & 1u << role.part) &&
           (role.traits & filter.traits) == filter.traits;
}

static void add_charges(struct charges *charges, const struct profile_pair *pair, enum side side,
                        struct filter filter, bool by_site)
{
    const struct profile *profile = pair->code.queries[side].profile;
    const struct profile_column *cpu = profile_find_column(profile, METRIC_CPU),
                                *wall = profile_find_column(profile, METRIC_WALL),
                                *overhead = profile_find_column(profile, METRIC_OVERHEAD),
                                *faults = profile_find_column(profile, METRIC_FAULTS),
                                *samples = profile_find_column(profile, METRIC_SAMPLES);
    for (size_t row = 0; row < profile->rows.count; row++) {
        struct role role = pair->roles[side][row];
        double weight = (double)column_value(cpu, row), count = (double)column_value(samples, row);
        if (filter.source == SOURCE_FAULTS) {
            weight = (double)column_value(faults, row);
            count = 1; /* at least */
        } else if (filter.source != SOURCE_CPU) {
            weight = (double)column_value(wall, row) - weight - (double)column_value(overhead, row);
            count = weight / LOOK_INTERVAL_US;
        }
        if (weight > 0 && passes(filter, role)) {
            struct call call = by_site ? role.site : role.function;
            VEC_PUSH(charges->all, (struct charge){call, weight});
            charges->total += weight;
            charges->placed += call.stack ? weight : 0;
            charges->samples += count;
        }
    }
}

/* Only the sums: the list is empty. */
static struct charges sum_up(const struct profile_pair *pair, enum side side, struct filter filter)
{
    struct charges charges = {0};
    add_charges(&charges, pair, side, filter, true);
    VEC_FREE(charges.all);
    return charges;
}

/* The part of `whole` that matches the share of `some` in `all`. */
static struct change portion_of(const struct profile_pair *pair, struct change whole,
                                struct filter all, struct filter some)
{
    double shares[SIDES], samples[SIDES];
    EACH_SIDE (side) {
        struct charges sum = sum_up(pair, side, all);
        shares[side] = sum.total ? sum_up(pair, side, some).total / sum.total : 0;
        samples[side] = sum.samples;
    }
    return change_portion(whole, shares, samples);
}

static struct breakdown break_down(struct split *split, struct profile_pair *pair,
                                   struct change whole, struct filter filter, bool by_site)
{
    struct charges charges[SIDES] = {0};
    EACH_SIDE (side)
        add_charges(&charges[side], pair, side, filter, by_site);
    struct breakdown breakdown = breakdown_build(&pair->code, charges, whole, &split->texts);
    EACH_SIDE (side)
        VEC_FREE(charges[side].all);
    return breakdown;
}

static void attribute(struct split *split, enum part part, struct profile_pair *pair,
                      struct change whole, struct filter filter)
{
    split->parts[part].sites = break_down(split, pair, whole, filter, true);
    split->parts[part].functions = break_down(split, pair, whole, filter, false);
}

static struct change add_changes(struct change a, struct change b)
{
    return (struct change){a.old + b.old, a.new + b.new,
                           llround(hypot((double)a.noise, (double)b.noise))};
}

/* With one divisor for both, code that takes the same CPU time shows no change, and whatever keeps
 * one variant from using as many CPUs as the other shows as waiting. */
static void split_by_counts(struct split *split, const run_usage_list *old,
                            const run_usage_list *new)
{
    split->cpus = 1;
    EACH_SIDE (side) {
        struct run_usage usage = run_usage_typical(side == SIDE_OLD ? old : new);
        split->cpus = fmax(split->cpus, (usage.user_us + usage.kernel_us) / usage.elapsed_us);
    }
    double each = 1 / split->cpus;
    split->elapsed = run_usage_change(old, new, (struct run_usage){.elapsed_us = 1});
    split->faults = run_usage_change(old, new, (struct run_usage){.faults = 1});
    split->cpu = run_usage_change(old, new, (struct run_usage){.user_us = each, .kernel_us = each});
    struct change kernel = run_usage_change(old, new, (struct run_usage){.kernel_us = each});
    struct change user = run_usage_change(old, new, (struct run_usage){.user_us = each});
    kernel.noise = MAX(kernel.noise, TICK_US);
    user.noise = MAX(user.noise, TICK_US);
    struct change waiting = run_usage_change(
        old, new, (struct run_usage){.elapsed_us = 1, .user_us = -each, .kernel_us = -each});
    /* Each was rounded by itself. */
    kernel.old = MIN(kernel.old, split->elapsed.old - waiting.old);
    kernel.new = MIN(kernel.new, split->elapsed.new - waiting.new);
    user.old = split->elapsed.old - waiting.old - kernel.old;
    user.new = split->elapsed.new - waiting.new - kernel.new;
    split->parts[PART_KERNEL].change = kernel;
    split->parts[PART_PROGRAM].change = user;
    split->parts[PART_WAITING].change = waiting;
}

static void split_user_time(struct split *split, struct profile_pair *pair)
{
    struct filter allocator = {.parts = 1 << PART_ALLOCATOR},
                  program = {.parts = 1 << PART_PROGRAM};
    struct filter both = {.parts = allocator.parts | program.parts};
    struct change user = split->parts[PART_PROGRAM].change;
    struct change inner = portion_of(pair, user, both, allocator);
    struct change outer = portion_of(pair, user, both, program);
    outer.old = user.old - inner.old;
    outer.new = user.new - inner.new;
    split->parts[PART_ALLOCATOR].change = inner;
    split->parts[PART_PROGRAM].change = outer;
    attribute(split, PART_ALLOCATOR, pair, inner, allocator);
    attribute(split, PART_PROGRAM, pair, outer, program);
}

/* Blocked time is taken as recorded, since the rest of waiting follows the machine's load. It costs
 * nothing while other threads run or could run, and threads that sleep at once share what is left.
 */
static void split_waiting(struct split *split, struct profile_pair *pair,
                          const struct split_input inputs[SIDES])
{
    struct change waiting = split->parts[PART_WAITING].change;
    double limits[SIDES] = {(double)waiting.old, (double)waiting.new}, times[SIDES];
    EACH_SIDE (side) {
        double asleep = sum_up(pair, side, blocked).total;
        double queued = sum_up(pair, side, (struct filter){.source = SOURCE_QUEUED}).total;
        double running = sum_up(pair, side, (struct filter){.source = SOURCE_CPU}).total;
        double elapsed = fmax(1, (double)inputs[side].profile->duration_ns / 1000);
        double idle = fmax(0, elapsed - running / split->cpus);
        double lost = fmin(asleep / split->cpus, idle - queued / split->cpus);
        times[side] = fmax(0, fmin(lost / (double)inputs[side].profiled_runs, limits[side]));
        split->queued_share = fmax(split->queued_share, fmin(idle, queued / split->cpus) / elapsed);
    }
    split->blocked =
        (struct change){(int64_t)times[SIDE_OLD], (int64_t)times[SIDE_NEW], LOOK_INTERVAL_US};
    attribute(split, PART_WAITING, pair, split->blocked, blocked);
}

/* The part of `whole`, which `all` covers, that has the traits. */
static struct change portion_with(const struct profile_pair *pair, struct change whole,
                                  struct filter all, unsigned traits)
{
    return portion_of(pair, whole, all, (struct filter){all.source, all.parts, traits});
}

static void split_kernel_time(struct split *split, struct profile_pair *kernel,
                              struct profile_pair *pair)
{
    struct change whole = split->parts[PART_KERNEL].change;
    attribute(split, PART_KERNEL, kernel, whole, in_kernel);
    split->trimming = portion_with(kernel, whole, in_kernel, ROLE_ALLOCATOR | ROLE_TRIMMING);
    split->mapping = portion_with(kernel, whole, in_kernel, ROLE_ALLOCATOR | ROLE_MAPPING);

    struct change calling = portion_with(kernel, whole, in_kernel, ROLE_LOCK);
    struct change sleeping = portion_with(pair, split->blocked, blocked, ROLE_LOCK);
    split->locks = add_changes(calling, sleeping);
    split->allocator_locks =
        add_changes(portion_with(kernel, whole, in_kernel, ROLE_LOCK | ROLE_ALLOCATOR),
                    portion_with(pair, split->blocked, blocked, ROLE_LOCK | ROLE_ALLOCATOR));
    if (llabs(change_amount(calling)) > llabs(change_amount(sleeping)))
        split->lock_sites =
            break_down(split, kernel, calling,
                       (struct filter){.parts = in_kernel.parts, .traits = ROLE_LOCK}, true);
    else
        split->lock_sites =
            break_down(split, pair, sleeping,
                       (struct filter){.source = SOURCE_BLOCKED, .traits = ROLE_LOCK}, true);
}

static bool places_kernel_time(const struct profile_pair *pair)
{
    struct charges old = sum_up(pair, SIDE_OLD, in_kernel), new = sum_up(pair, SIDE_NEW, in_kernel);
    return 2 * (old.placed + new.placed) >= old.total + new.total;
}

struct split split_build(const struct split_input inputs[SIDES])
{
    const struct split_input *old = &inputs[SIDE_OLD], *new = &inputs[SIDE_NEW];
    struct split split = {0};
    split_by_counts(&split, old->runs, new->runs);

    struct profile_pair pair, timers;
    split.has_profiles = pair_init(&pair, old->profile, new->profile, inputs);
    if (split.has_profiles) {
        split_user_time(&split, &pair);
        split_waiting(&split, &pair, inputs);
        split.fault_sites =
            break_down(&split, &pair, split.faults, (struct filter){.source = SOURCE_FAULTS}, true);
        split.sampler = old->profile->cpu_source;
        bool uses_timers = !places_kernel_time(&pair) &&
                           pair_init(&timers, old->timer_profile, new->timer_profile, inputs);
        split.places_kernel_by_timers = uses_timers;
        split_kernel_time(&split, uses_timers ? &timers : &pair, &pair);
        if (uses_timers)
            pair_free(&timers);
        pair_free(&pair);
    }

    double longer = (double)MAX(split.elapsed.old, split.elapsed.new);
    int64_t least = llround(ceil(STATISTICS_LEAST_DIFFERENCE * longer));
    split.cpu.noise = MAX(split.cpu.noise, least);
    for (enum part part = 0; part < PARTS; part++)
        split.parts[part].change.noise = MAX(split.parts[part].change.noise, least);
    return split;
}

void split_free(struct split *split)
{
    for (enum part part = 0; part < PARTS; part++) {
        VEC_FREE(split->parts[part].sites.rows);
        VEC_FREE(split->parts[part].functions.rows);
    }
    VEC_FREE(split->fault_sites.rows);
    VEC_FREE(split->lock_sites.rows);
    string_table_free(&split->texts);
}
