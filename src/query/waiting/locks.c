#include "query/waiting/locks.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "base/order.h"
#include "query/select/span.h"
#include "query/select/wait_sites.h"

#include <string.h>

struct builder {
    const struct query *query;
    struct locks locks;
    struct places lines;
    struct map holdings, pairs;           /* to their indexes; the second's are 1 too high */
    struct map heaviest;                  /* by party, the value of the row that gave its stack */
    struct map kinds_by_stack, kind_sums; /* of holders that were blocked */
};

/* The line's number goes to `*line`. */
static struct lock_party party_of(struct builder *builder, uint32_t stack, uint32_t *line)
{
    struct call call = builder->query->options.keep_wrappers
                           ? innermost_call(builder->query->profile, stack)
                           : wait_site(builder->query, stack);
    call = charged_call(builder->query, call);
    *line = places_of_call(&builder->lines, call);
    return (struct lock_party){builder->lines.all.items[*line], call};
}

static bool is_heaviest_so_far(struct map *heaviest, uint64_t key, int64_t value)
{
    if ((uint64_t)value <= map_get(heaviest, key))
        return false;
    map_put(heaviest, key, (uint64_t)value);
    return true;
}

static bool is_known_holder(const char *name)
{
    return strcmp(name, PROFILE_UNKNOWN_HOLDER) != 0 && strcmp(name, PROFILE_ENDED_HOLDER) != 0 &&
           strcmp(name, PROFILE_RUNNING) != 0 && strcmp(name, PROFILE_BLOCKED) != 0;
}

static void add_row(struct builder *builder, size_t row, int64_t value)
{
    const struct profile *profile = builder->query->profile;
    static const struct profile_wait unknown;
    const struct profile_wait *wait = row_wait(profile, row) ? row_wait(profile, row) : &unknown;
    uint32_t stack = profile->rows.items[row].stack, holder_line, waiter_line;
    struct lock_party holder = party_of(builder, stack, &holder_line);
    struct lock_party waiter = party_of(builder, wait->waiter_stack, &waiter_line);

    uint32_t index = number_pair(&builder->holdings, wait->lock, holder_line);
    if (index == builder->locks.holdings.count)
        VEC_PUSH(builder->locks.holdings,
                 (struct lock_holding){profile_text(profile, wait->lock), holder,
                                       .is_holder_known = is_known_holder(holder.place.name)});
    struct lock_holding *holding = &builder->locks.holdings.items[index];
    holding->value += value;
    VEC_PUSH(holding->stacks, (struct held_stack){stack, value});
    if (is_heaviest_so_far(&builder->heaviest, map_pair(index, PROFILE_NONE), value))
        holding->holder = holder;
    uint64_t kind = map_get(&builder->kinds_by_stack, stack),
             kind_key = map_pair(index, (uint32_t)kind);
    uint64_t kind_sum = map_get(&builder->kind_sums, kind_key) + (uint64_t)value;
    map_put(&builder->kind_sums, kind_key, kind_sum);
    if (kind_sum > map_get(&builder->kind_sums, map_pair(index, holding->holder_wait)))
        holding->holder_wait = (enum wait_kind)kind;

    uint64_t key = map_pair(index, waiter_line), number = map_get(&builder->pairs, key);
    if (!number)
        map_put(&builder->pairs, key,
                number = 1 + VEC_PUSH(holding->pairs, (struct lock_pair){waiter, 0}));
    holding->pairs.items[number - 1].value += value;
    if (is_heaviest_so_far(&builder->heaviest, key, value))
        holding->pairs.items[number - 1].waiter = waiter;
}

/* A stack at which a thread was blocked has a row of wall time that says why. */
static void find_kinds(struct builder *builder)
{
    const struct profile *profile = builder->query->profile;
    for (size_t row = 0; row < profile->rows.count; row++) {
        const struct profile_wait *wait = row_wait(profile, row);
        if (wait && !wait->waiter_stack && wait_known_kind(wait) != WAIT_OTHER)
            map_put(&builder->kinds_by_stack, profile->rows.items[row].stack, wait->kind);
    }
}

/* So that each thread is followed by the one that it waits for, as far as that is known. */
static void order_threads(struct deadlock *deadlock)
{
    struct stuck_thread *threads = deadlock->threads.items;
    size_t count = deadlock->threads.count;
    deadlock->is_cycle = true;
    for (size_t i = 0; i < count; i++) {
        size_t next = i + 1;
        while (next < count && threads[next].wait->tid != threads[i].wait->holder_tid)
            next++;
        if (next < count) {
            struct stuck_thread other = threads[i + 1];
            threads[i + 1] = threads[next];
            threads[next] = other;
        }
        deadlock->is_cycle &= threads[i].wait->holder_tid == threads[(i + 1) % count].wait->tid &&
                              !threads[i].wait->has_holder_ended;
    }
}

static int compare_stuck(const void *left, const void *right)
{
    const struct stuck_thread *a = left, *b = right;
    int by_kind = ORDER(a->wait->kind, b->wait->kind);
    return by_kind ? by_kind : ORDER(a->wait->tid, b->wait->tid);
}

static void find_deadlocks(struct builder *builder)
{
    const struct query *query = builder->query;
    const struct profile *profile = query->profile;
    const struct profile_column *wall = profile_find_column(profile, METRIC_WALL);
    bool has_any = false;
    VEC_EACH (wait, profile->waits)
        has_any |= wait->deadlock != 0;
    if (!wall || !has_any)
        return;
    struct span_values all = span_values_of(query, wall);
    struct map numbers = {0}, members = {0};
    for (size_t row = 0; all.values && row < profile->rows.count; row++) {
        const struct profile_wait *wait = row_wait(profile, row);
        uint32_t process = row_process(profile, row), line;
        size_t known = members.count;
        if (!wait || !wait->deadlock || !all.values[row] || !query->process_selected[process] ||
            number_pair(&members, wait->deadlock, wait->tid) < known)
            continue;
        uint32_t index = number_key(&numbers, wait->deadlock);
        if (index == builder->locks.deadlocks.count)
            VEC_PUSH(builder->locks.deadlocks,
                     (struct deadlock){.process = &profile->processes.items[process]});
        struct profile_row own = profile->rows.items[row];
        VEC_PUSH(builder->locks.deadlocks.items[index].threads,
                 (struct stuck_thread){wait, &profile->threads.items[own.thread],
                                       party_of(builder, own.stack, &line)});
    }
    VEC_EACH (deadlock, builder->locks.deadlocks) {
        VEC_SORT(deadlock->threads, compare_stuck);
        order_threads(deadlock);
    }
    map_free(&members);
    map_free(&numbers);
    span_values_free(&all);
}

static int compare_pairs(const void *left, const void *right)
{
    const struct lock_pair *a = left, *b = right;
    return compare_costs(a->value, &a->waiter.place, b->value, &b->waiter.place);
}

static int compare_holdings(const void *left, const void *right)
{
    const struct lock_holding *a = left, *b = right;
    int order = compare_costs(a->value, &a->holder.place, b->value, &b->holder.place);
    return order ? order : strcmp(a->lock, b->lock);
}

struct locks locks_build(const struct query *query)
{
    const struct profile *profile = query->profile;
    struct builder builder = {query,
                              {query, .is_known = query_knows(query, METRIC_CONTENTION)},
                              .lines = {.profile = profile, .by = BY_LINE}};
    if (!builder.locks.is_known)
        return builder.locks;
    find_deadlocks(&builder);
    struct metric metric = query_metric(query, METRIC_CONTENTION);
    builder.locks.total = metric.total;
    if (metric.total)
        find_kinds(&builder);
    for (size_t row = 0; metric.total && row < profile->rows.count; row++)
        if (metric.values[row] > 0)
            add_row(&builder, row, metric.values[row]);
    VEC_EACH (holding, builder.locks.holdings)
        VEC_SORT(holding->pairs, compare_pairs);
    VEC_SORT(builder.locks.holdings, compare_holdings);

    metric_free(&metric);
    struct map *maps[] = {&builder.holdings, &builder.pairs, &builder.heaviest,
                          &builder.kinds_by_stack, &builder.kind_sums};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    places_free(&builder.lines);
    return builder.locks;
}

const struct lock_holding *locks_main_holder(const struct locks *locks, const struct place *waiter)
{
    const struct lock_holding *found = NULL;
    int64_t most = 0;
    VEC_EACH (holding, locks->holdings) {
        VEC_EACH (pair, holding->pairs) {
            if (pair->value > most && compare_costs(0, &pair->waiter.place, 0, waiter) == 0) {
                found = holding;
                most = pair->value;
            }
        }
    }
    return found;
}

bool locks_is_stuck_at(const struct locks *locks, const struct place *place)
{
    VEC_EACH (deadlock, locks->deadlocks)
        VEC_EACH (stuck, deadlock->threads)
            if (compare_costs(0, &stuck->party.place, 0, place) == 0)
                return true;
    return false;
}

void locks_free(struct locks *locks)
{
    VEC_EACH (holding, locks->holdings) {
        VEC_FREE(holding->stacks);
        VEC_FREE(holding->pairs);
    }
    VEC_FREE(locks->holdings);
    VEC_EACH (deadlock, locks->deadlocks)
        VEC_FREE(deadlock->threads);
    VEC_FREE(locks->deadlocks);
}
