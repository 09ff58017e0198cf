#include "record/scan/forests.h"

enum { MOST_HOLDINGS = 4 << 20 };

struct kept_forest {
    struct holder_forest forest;
    struct process_entry *entry; /* held */
    uint64_t image_id;
    bool has_own_moment, is_nearest_peak;
};

static void drop_if_unused(struct forests *forests, struct process_table *table, size_t index)
{
    struct kept_forest *kept = &forests->kept.items[index];
    if (kept->has_own_moment || kept->is_nearest_peak)
        return;
    forests->holding_count -= kept->forest.holdings.count;
    holder_forest_free(&kept->forest);
    process_table_release(table, kept->entry);
    VEC_REMOVE(forests->kept, index);
}

bool forests_add(struct forests *forests, struct process_table *table, struct image *image,
                 struct holder_forest *forest, uint64_t bytes)
{
    if (forests->holding_count >= MOST_HOLDINGS)
        return false;
    uint64_t image_id = image->identity.image_id;
    bool is_nearest_peak = bytes > image->scanned_peak;
    for (size_t i = forests->kept.count; is_nearest_peak && image->scanned_peak && i--;) {
        if (forests->kept.items[i].image_id == image_id && forests->kept.items[i].is_nearest_peak) {
            forests->kept.items[i].is_nearest_peak = false;
            drop_if_unused(forests, table, i);
            break;
        }
    }
    if (is_nearest_peak)
        image->scanned_peak = bytes;
    forests->holding_count += forest->holdings.count;
    size_t index =
        VEC_PUSH(forests->kept,
                 (struct kept_forest){*forest, process_table_hold(table, image->entry), image_id,
                                      forest->scan.moment != MOMENT_PEAK, is_nearest_peak});
    *forest = (struct holder_forest){0};
    drop_if_unused(forests, table, index);
    return true;
}

void forests_forget_end(struct forests *forests, struct process_table *table, uint64_t image_id)
{
    for (size_t i = forests->kept.count; i--;) {
        struct kept_forest *kept = &forests->kept.items[i];
        if (kept->image_id == image_id && kept->forest.scan.moment == MOMENT_END) {
            kept->has_own_moment = false;
            drop_if_unused(forests, table, i);
        }
    }
}

void forests_forget(struct forests *forests, struct process_table *table, uint64_t image_id)
{
    for (size_t i = forests->kept.count; i--;) {
        struct kept_forest *kept = &forests->kept.items[i];
        if (kept->image_id == image_id) {
            kept->has_own_moment = kept->is_nearest_peak = false;
            drop_if_unused(forests, table, i);
        }
    }
}

void forests_describe(const struct forests *forests, struct profile *profile)
{
    VEC_EACH (kept, forests->kept) {
        const struct process_entry *entry = process_entry_row(kept->entry);
        if (!entry || entry->row >= profile->processes.count)
            continue;
        if (kept->has_own_moment)
            profile_add_scan(profile, &kept->forest, entry->row);
        /* A row of several images has the peak of only one. */
        if (kept->is_nearest_peak && entry->count == 1) {
            struct holder_forest forest = kept->forest;
            forest.scan =
                (struct profile_scan){.moment = MOMENT_PEAK, .time_ns = forest.scan.time_ns};
            profile_add_scan(profile, &forest, entry->row);
        }
    }
}

void forests_free(struct forests *forests, struct process_table *table)
{
    VEC_EACH (kept, forests->kept) {
        holder_forest_free(&kept->forest);
        process_table_release(table, kept->entry);
    }
    VEC_FREE(forests->kept);
}
