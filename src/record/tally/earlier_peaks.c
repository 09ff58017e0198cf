#include "record/tally/earlier_peaks.h"

#include "base/memory.h"

#include <sys/param.h>

_Static_assert(SPACES <= 32, "a set of spaces has a bit for each");

struct shares {
    struct peak_share tree; /* only its bytes count: every tally is told of a new peak */
    struct peak_share own;
};

struct earlier_peaks {
    struct level levels[SPACES];
    uint32_t
        number; /* that the tree's earlier peak names, if this tally reached it; or PROFILE_NONE */
    uint32_t shown;            /* the spaces whose own peaks are exchanged with the tally's */
    VEC(struct shares) shares; /* by site; those of newer sites are 0 */
};

/* With shares for every site. */
static struct earlier_peaks *complete(struct tally *tally)
{
    if (!tally->earlier) {
        tally->earlier = xcalloc(1, sizeof *tally->earlier);
        tally->earlier->number = PROFILE_NONE;
    }
    while (tally->earlier->shares.count < tally->sites.count)
        VEC_PUSH(tally->earlier->shares, (struct shares){0});
    return tally->earlier;
}

/* The spaces in which the present peak is above all earlier ones. */
static uint32_t find_records(const struct level present[SPACES], const struct level earlier[SPACES])
{
    uint32_t spaces = 0;
    for (enum space space = 0; space < SPACES; space++)
        spaces |= (uint32_t)(present[space].peak > earlier[space].peak) << space;
    return spaces;
}

static void restart_levels(struct level present[SPACES], struct level earlier[SPACES],
                           uint64_t time)
{
    for (enum space space = 0; space < SPACES; space++) {
        if (present[space].peak > earlier[space].peak)
            earlier[space] = present[space];
        uint64_t live = present[space].live;
        present[space] = (struct level){live, live, live, time, 0, PROFILE_NONE};
    }
}

static void restart_tally(struct tally *tally, const struct level tree[SPACES],
                          uint32_t tree_records, uint64_t time)
{
    struct earlier_peaks *earlier = complete(tally);
    uint32_t own_records = find_records(tally->levels, earlier->levels);
    for (size_t i = 0; i < tally->sites.count; i++) {
        struct site *site = &tally->sites.items[i];
        site_save_shares(site, &tally->levels[site->space], &tree[site->space]);
        if (tree_records >> site->space & 1)
            earlier->shares.items[i].tree = site->tree_share;
        if (own_records >> site->space & 1)
            earlier->shares.items[i].own = site->own_share;
        site->tree_share = (struct peak_share){tree[site->space].live, site->live};
        site->own_share = (struct peak_share){tally->levels[site->space].live, site->live};
    }
    if (tree_records >> SPACE_HEAP & 1)
        earlier->number =
            tally->number == tree[SPACE_HEAP].peak_tally ? tally->number : PROFILE_NONE;
    restart_levels(tally->levels, earlier->levels, time);
}

void earlier_peaks_restart(tally_list tallies, struct level tree[SPACES],
                           struct level earlier[SPACES], uint64_t time)
{
    uint32_t records = find_records(tree, earlier);
    VEC_EACH (tally, tallies)
        restart_tally(*tally, tree, records, time);
    restart_levels(tree, earlier, time);
}

#define EXCHANGE(a, b)              \
    do {                            \
        __typeof__(a) first_ = (a); \
        (a) = (b);                  \
        (b) = first_;               \
    } while (0)

static void exchange_levels(struct level present[SPACES], struct level earlier[SPACES],
                            uint32_t spaces)
{
    for (enum space space = 0; space < SPACES; space++) {
        if (spaces >> space & 1) {
            earlier[space].live = present[space].live;
            earlier[space].high = present[space].high;
            EXCHANGE(present[space], earlier[space]);
        }
    }
}

static void exchange_tally(struct tally *tally, uint32_t tree_spaces)
{
    struct earlier_peaks *earlier = tally->earlier;
    for (size_t i = 0; i < tally->sites.count; i++) {
        struct site *site = &tally->sites.items[i];
        if (tree_spaces >> site->space & 1)
            EXCHANGE(site->tree_share, earlier->shares.items[i].tree);
        if (earlier->shown >> site->space & 1)
            EXCHANGE(site->own_share, earlier->shares.items[i].own);
    }
    if (tree_spaces >> SPACE_HEAP & 1)
        EXCHANGE(tally->number, earlier->number);
    exchange_levels(tally->levels, earlier->levels, earlier->shown);
}

uint32_t earlier_peaks_show(tally_list tallies, struct level tree[SPACES],
                            struct level earlier[SPACES])
{
    uint32_t shown = ~find_records(tree, earlier);
    VEC_EACH (item, tallies) {
        struct tally *tally = *item;
        struct earlier_peaks *kept = complete(tally);
        kept->shown = ~find_records(tally->levels, kept->levels);
        /* A share that named another peak would stand for what its site holds now. */
        for (size_t i = 0; i < tally->sites.count; i++) {
            enum space space = tally->sites.items[i].space;
            kept->shares.items[i].tree.peak = earlier[space].peak;
            peak_share_add(&kept->shares.items[i].own, (struct peak_share){0},
                           &kept->levels[space]);
        }
        exchange_tally(tally, shown);
    }
    exchange_levels(tree, earlier, shown);
    return shown;
}

void earlier_peaks_hide(tally_list tallies, struct level tree[SPACES], struct level earlier[SPACES],
                        uint32_t shown)
{
    VEC_EACH (tally, tallies)
        exchange_tally(*tally, shown);
    exchange_levels(tree, earlier, shown);
}

struct level tally_run_level(const struct tally *tally, enum space space)
{
    struct level level = tally->levels[space];
    if (tally->earlier && tally->earlier->levels[space].peak >= level.peak)
        level = tally->earlier->levels[space];
    level.live = tally->levels[space].live;
    return level;
}

void earlier_peaks_fold(struct tally *group, const struct tally *member, const uint32_t *sites)
{
    const struct earlier_peaks *added = member->earlier;
    if (!added)
        return;
    struct earlier_peaks *sum = complete(group);
    sum->number = MIN(sum->number, added->number);
    uint32_t records = find_records(added->levels, sum->levels);
    for (enum space space = 0; space < SPACES; space++)
        if (records >> space & 1)
            sum->levels[space] = added->levels[space];
    for (size_t i = 0; i < added->shares.count; i++) {
        enum space space = member->sites.items[i].space;
        struct shares *shares = &sum->shares.items[sites[i]];
        shares->tree.bytes += added->shares.items[i].tree.bytes;
        if (records >> space & 1)
            peak_share_add(&shares->own, added->shares.items[i].own, &sum->levels[space]);
    }
}

void earlier_peaks_move(struct tally *tally, const uint32_t *sites)
{
    struct earlier_peaks *earlier = tally->earlier;
    if (!earlier)
        return;
    __typeof__(earlier->shares) old = earlier->shares;
    size_t count = tally->sites.count;
    earlier->shares = (__typeof__(old)){xcalloc(count, sizeof *old.items), count, count};
    for (size_t i = 0; i < old.count; i++) {
        struct shares *shares = &earlier->shares.items[sites[i]];
        shares->tree.bytes += old.items[i].tree.bytes;
        peak_share_add(&shares->own, old.items[i].own,
                       &earlier->levels[tally->sites.items[sites[i]].space]);
    }
    VEC_FREE(old);
}

void earlier_peaks_free(struct earlier_peaks *earlier)
{
    if (earlier)
        VEC_FREE(earlier->shares);
    free(earlier);
}
