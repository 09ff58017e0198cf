#include "record/scan/scanner.h"

#include "base/memory.h"
#include "os/time.h"
#include "record/scan/forests.h"

#include <sys/param.h>

enum {
    /* What scans that nobody asked for may add to the whole command, less a margin. */
    BUDGET_NS = 18000000,
    BUDGET_PER_THOUSAND = 27,
    AGENT_COST_NS = 100000, /* of its unwinding, and of waking it */
    PEAK_STEP_DIVISOR = 10, /* a heap may outgrow its latest scan by this part */
    /* A small heap with much traffic would wait all the time. After so many waits that led to no
     * scan, each further one raises the least allowance by a step. */
    FREE_WAITS = 8192,
    ALLOWANCE_STEP = 64,
    LEAST_NOTED_NS = 1000000000,
    READINESS_NS = 1000000000,
    MOST_MARKS = 100,
    MOST_REFUSALS = 4,
};

/* A thread that waits for a scan. Its ring lasts as long as its image. */
struct waiter {
    struct scanner *scanner;
    uint64_t image_id;
    struct wire_ring *ring;
    enum profile_moment moment;
    char *mark;
    uint64_t time_ns;
};

struct scanner {
    struct ledger *ledger;
    struct monitor *monitor;
    struct wire_control *control;
    uint32_t command_pid;
    struct catch_up catch_up;
    struct holder_finder *finder; /* NULL until holders are wanted */
    VEC(struct waiter) waiters;
    struct forests forests;
    uint64_t spent_ns; /* of the budget */
    uint64_t held_ns;  /* for which scans have kept processes from going on */
    size_t mark_count;
    struct notes refusals, snapshot_refusals;
    VEC(uint64_t) in_snapshot; /* the images that have been scanned for it */
};

struct scanner *scanner_new(struct ledger *ledger, struct monitor *monitor,
                            struct wire_control *control, uint32_t command_pid,
                            struct catch_up catch_up)
{
    struct scanner *scanner = xmalloc(sizeof *scanner);
    *scanner = (struct scanner){ledger, monitor, control, command_pid, .catch_up = catch_up};
    return scanner;
}

void scanner_free(struct scanner *scanner)
{
    VEC_EACH (waiter, scanner->waiters)
        free(waiter->mark);
    VEC_FREE(scanner->waiters);
    forests_free(&scanner->forests, &scanner->ledger->processes);
    if (scanner->finder)
        holder_finder_free(scanner->finder);
    notes_free(&scanner->refusals);
    free(scanner);
}

static enum scan_mode mode_of(const struct scanner *scanner)
{
    return scanner->ledger->settings.scans;
}

static struct image *find_image(const struct scanner *scanner, uint64_t image_id)
{
    return lineage_find(&scanner->ledger->lineage, image_id);
}

static void add_refusal(struct notes *notes, const char *name, const char *when, const char *why)
{
    char *text = xasprintf("The heap of %s was not scanned%s: %s.", name, when, why);
    if (notes->count < MOST_REFUSALS)
        notes_add_once(notes, NOTE_NOT_SCANNED, text);
    free(text);
}

/* The budget is the whole command's. Short processes get only half of it, so that thousands of them
 * leave some for the one that the run is about. */
static uint64_t budget_left_ns(const struct scanner *scanner, const struct image *image)
{
    uint64_t now_ns = ledger_now_ns(scanner->ledger);
    uint64_t budget_ns = MAX(now_ns / 1000 * BUDGET_PER_THOUSAND, BUDGET_NS);
    if (image->identity.outer_pid != scanner->command_pid && image->entry->start_ns > now_ns / 2)
        budget_ns /= 2;
    return budget_ns - MIN(scanner->spent_ns, budget_ns);
}

static bool is_affordable(const struct scanner *scanner, const struct image *image)
{
    return mode_of(scanner) != SCAN_IF_CHEAP ||
           image_scan_estimate_ns(image) < budget_left_ns(scanner, image);
}

static void set_sums(struct image *image, const struct image_scan *result)
{
    for (size_t i = 0; i < image->tally.sites.count; i++) {
        struct site *site = &image->tally.sites.items[i];
        struct scan_sums sums = result ? result->sums[i] : (struct scan_sums){0};
        if (sums.lost || sums.reachable || sums.lost_by_head || site->extras)
            site_extras(site)->scanned = sums;
    }
    image->tally.is_scanned = result;
}

static void forget_end(struct scanner *scanner, struct image *image)
{
    if (!image->tally.is_scanned)
        return;
    set_sums(image, NULL);
    forests_forget_end(&scanner->forests, &scanner->ledger->processes, image->identity.image_id);
}

/* What the hooks have not seen may point to blocks, and would be in no holder's sum. The proof may
 * come only with the last reading. */
#define BYPASSED "it has heap memory that went past Cairn's hooks"

void scanner_notice_end(struct scanner *scanner, struct image *image, struct bypass bypass)
{
    if (!scanner)
        return;
    if (mode_of(scanner) >= SCAN_AT_END && image->ending == PROFILE_ENDING_UNKNOWN &&
        image->blocks.count)
        add_refusal(
            &scanner->refusals, image_name(image), " at its end",
            "it was killed, or left by a system call of its own. `cairn snapshot --holders` "
            "scans a program while it runs");
    if (!bypass.bytes || !(image->tally.is_scanned || image->scanned_peak))
        return;
    set_sums(image, NULL);
    forests_forget(&scanner->forests, &scanner->ledger->processes, image->identity.image_id);
    if (mode_of(scanner) >= SCAN_AT_END)
        add_refusal(&scanner->refusals, image_name(image), "", BYPASSED);
}

/* `scan` has the moment and the time. Each image is freed by the draining that a scan does, if its
 * process has ended, so they go by their ids. */
static bool scan_image(struct scanner *scanner, struct scan_order order, struct profile_scan scan,
                       const char *mark, struct error *error)
{
    order.ledger = scanner->ledger;
    order.control = scanner->control;
    order.catch_up = scanner->catch_up;
    struct image_scan result;
    uint64_t start_ns = monotonic_ns();
    bool is_done = image_scan_take(&result, &order, error);
    scanner->held_ns += order.on_read ? 0 : monotonic_ns() - start_ns;
    if (order.cpu_limit_ns)
        scanner->spent_ns += result.cost_ns + AGENT_COST_NS;
    struct image *image = is_done ? find_image(scanner, order.image_id) : NULL;
    if (image && monitor_read(scanner->monitor, image).bypass.bytes)
        is_done = FAIL(error, BYPASSED);
    if (is_done && scan.moment == MOMENT_END)
        set_sums(image, &result);
    if (is_done && order.finder) {
        result.forest.scan = scan;
        result.forest.scan.mark = string_table_add(&result.forest.strings, mark);
        if (!forests_add(&scanner->forests, &scanner->ledger->processes, image, &result.forest,
                         result.bytes))
            is_done = FAIL(error, "the profile has as many holders as it can take");
    }
    image_scan_free(&result);
    return is_done;
}

static struct holder_finder *finder_of(struct scanner *scanner)
{
    if (!scanner->finder)
        scanner->finder = holder_finder_new();
    return scanner->finder;
}

static struct profile_scan scan_now(const struct scanner *scanner, enum profile_moment moment)
{
    return (struct profile_scan){.moment = moment, .time_ns = ledger_now_ns(scanner->ledger)};
}

static void add_waiter(struct scanner *scanner, const struct image *image, struct wire_ring *ring,
                       enum profile_moment moment, const char *mark)
{
    VEC_PUSH(scanner->waiters, (struct waiter){scanner, image->identity.image_id, ring, moment,
                                               xstrdup(mark), ledger_now_ns(scanner->ledger)});
}

bool scanner_notice_ending(struct scanner *scanner, struct image *image, struct wire_ring *ring)
{
    if (!scanner || !mode_of(scanner) || !image->entry)
        return false;
    forget_end(scanner, image);
    if (image->ending == PROFILE_ENDING_UNKNOWN || image_is_parents_work(image) ||
        scanner->waiters.count >= WIRE_MAX_SLOTS)
        return false;
    /* With no block there is nothing to find out, unless an empty forest is to say so. */
    if ((!image->blocks.count && mode_of(scanner) != SCAN_FOR_HOLDERS) ||
        !is_affordable(scanner, image))
        return false;
    ring->wants_release = RELEASE_AFTER_SCAN;
    futex_wake(&ring->wants_release);
    add_waiter(scanner, image, ring, MOMENT_END, "");
    return true;
}

bool scanner_notice_request(struct scanner *scanner, const struct image *image,
                            struct wire_ring *ring, uint64_t request, const char *text)
{
    if (!scanner || mode_of(scanner) != SCAN_FOR_HOLDERS || !image->entry ||
        (request != WIRE_REQUEST_PEAK && request != WIRE_REQUEST_MARK) ||
        scanner->waiters.count >= WIRE_MAX_SLOTS)
        return false;
    ring->answer = WIRE_ANSWER_PENDING;
    add_waiter(scanner, image, ring, request == WIRE_REQUEST_PEAK ? MOMENT_PEAK : MOMENT_MARK,
               *text ? text : "mark");
    return true;
}

static void answer(const struct waiter *waiter, uint32_t value)
{
    if (!find_image(waiter->scanner, waiter->image_id))
        return;
    waiter->ring->answer = value;
    futex_wake(&waiter->ring->answer);
}

static void let_end(void *context)
{
    const struct waiter *waiter = context;
    struct scanner *scanner = waiter->scanner;
    struct image *image = find_image(scanner, waiter->image_id);
    if (!image)
        return;
    waiter->ring->wants_release = RELEASE_WANTED;
    monitor_take_last_reading(scanner->monitor, scanner->ledger, image, waiter->ring);
}

static void serve_end(struct scanner *scanner, struct waiter *waiter, const struct image *image)
{
    bool has_budget = mode_of(scanner) == SCAN_IF_CHEAP;
    if (!is_affordable(scanner, image)) { /* others have come first */
        let_end(waiter);
        return;
    }
    struct scan_order order = {.image_id = waiter->image_id,
                               .finder =
                                   mode_of(scanner) == SCAN_FOR_HOLDERS ? finder_of(scanner) : NULL,
                               .cpu_limit_ns = has_budget ? budget_left_ns(scanner, image) : 0,
                               .is_waiting = true,
                               .on_read = let_end,
                               .context = waiter};
    char *name = xstrdup(image_name(image));
    struct error error;
    if (!scan_image(scanner, order, scan_now(scanner, MOMENT_END), "", &error) && !has_budget)
        add_refusal(&scanner->refusals, name, "", error.message);
    free(name);
}

static uint64_t peak_limit(const struct image *image)
{
    uint64_t bytes = MAX(image->scanned_peak, image->attempted_peak);
    return bytes + bytes / PEAK_STEP_DIVISOR;
}

static void serve_peak(struct scanner *scanner, const struct waiter *waiter, struct image *image)
{
    struct error error;
    if (!image_scan_check_ledger(scanner->ledger, image, &error)) {
        answer(waiter, 0); /* it asks no more, and its end will say why */
        return;
    }
    if (image->tally.levels[SPACE_HEAP].live > peak_limit(image)) {
        image->attempted_peak = image->tally.levels[SPACE_HEAP].live;
        image->idle_waits = 0;
        monitor_notice_peak(scanner->monitor, scanner->ledger, image);
        struct scan_order order = {
            .image_id = waiter->image_id, .finder = finder_of(scanner), .is_waiting = true};
        bool is_done = scan_image(scanner, order, scan_now(scanner, MOMENT_PEAK), "", &error);
        if (!(image = find_image(scanner, waiter->image_id)))
            return;
        if (!is_done)
            add_refusal(&scanner->refusals, image_name(image), " at every step up to its peak",
                        error.message);
    }
    uint64_t limit = peak_limit(image), live = image->tally.levels[SPACE_HEAP].live;
    image->idle_waits++;
    uint64_t least = (MAX(image->idle_waits, FREE_WAITS) - FREE_WAITS) * ALLOWANCE_STEP;
    uint64_t units = MAX(limit - MIN(live, limit), least) / PEAK_ALLOWANCE_UNIT;
    answer(waiter, (uint32_t)MIN(units, INT32_MAX) + 1);
}

typedef VEC(uint64_t) id_list;

/* Those that run and have not begun to end. */
static id_list list_images(const struct scanner *scanner)
{
    id_list ids = {0};
    VEC_EACH (image, scanner->ledger->lineage.running)
        if ((*image)->entry && (*image)->ending == PROFILE_ENDING_UNKNOWN &&
            ((*image)->tally.sites.count || (*image)->identity.origin != WIRE_ORIGIN_FORK))
            VEC_PUSH(ids, (*image)->identity.image_id);
    return ids;
}

/* Returns the ids of those that were scanned. `error` gets the first reason why another was not. */
static id_list scan_all(struct scanner *scanner, struct profile_scan scan, const char *mark,
                        uint64_t waiting_id, struct notes *refusals, struct error *error)
{
    id_list ids = list_images(scanner), scanned = {0};
    *error = (struct error){0};
    VEC_EACH (id, ids) {
        struct scan_order order = {
            .image_id = *id, .finder = finder_of(scanner), .is_waiting = *id == waiting_id};
        struct error why;
        const struct image *image;
        if (scan_image(scanner, order, scan, mark, &why)) {
            VEC_PUSH(scanned, *id);
        } else if ((image = find_image(scanner, *id))) {
            add_refusal(refusals, image_name(image), *mark ? " at a mark" : "", why.message);
            if (!*error->message)
                error_format(error, "cannot scan %s: %s", image_name(image), why.message);
        }
    }
    VEC_FREE(ids);
    return scanned;
}

static void scan_at_mark(struct scanner *scanner, const char *name, uint64_t time_ns,
                         uint64_t waiting_id)
{
    if (++scanner->mark_count > MOST_MARKS) {
        notes_add_once(&scanner->refusals, NOTE_NOT_SCANNED,
                       "Only the first 100 marks have holders.");
        return;
    }
    struct error unused;
    id_list scanned =
        scan_all(scanner, (struct profile_scan){.moment = MOMENT_MARK, .time_ns = time_ns}, name,
                 waiting_id, &scanner->refusals, &unused);
    VEC_FREE(scanned);
}

void scanner_mark(struct scanner *scanner, const char *name)
{
    if (mode_of(scanner) == SCAN_FOR_HOLDERS)
        scan_at_mark(scanner, name, ledger_now_ns(scanner->ledger), 0);
}

/* A thread that never answers is held by ptrace in the end. */
static bool is_ready(const struct scanner *scanner, const struct waiter *waiter)
{
    return waiter->moment != MOMENT_END || !find_image(scanner, waiter->image_id) ||
           waiter->ring->wants_release != RELEASE_AFTER_SCAN ||
           ledger_now_ns(scanner->ledger) > waiter->time_ns + READINESS_NS;
}

void scanner_serve(struct scanner *scanner)
{
    /* Those that come meanwhile are for the next call, so that requests of others get a turn. */
    for (size_t left = scanner->waiters.count, i = 0; left--;) {
        struct waiter waiter = scanner->waiters.items[i];
        if (!is_ready(scanner, &waiter)) {
            i++;
            continue;
        }
        VEC_REMOVE(scanner->waiters, i);
        struct image *image = find_image(scanner, waiter.image_id);
        if (image && waiter.moment == MOMENT_END) {
            serve_end(scanner, &waiter, image);
        } else if (image && waiter.moment == MOMENT_PEAK) {
            serve_peak(scanner, &waiter, image);
        } else if (image) {
            scan_at_mark(scanner, waiter.mark, waiter.time_ns, waiter.image_id);
            answer(&waiter, 1);
        }
        free(waiter.mark);
    }
}

bool scanner_has_waiters(const struct scanner *scanner)
{
    VEC_EACH (waiter, scanner->waiters)
        if (is_ready(scanner, waiter))
            return true;
    return false;
}

bool scanner_begin_snapshot(struct scanner *scanner, struct error *error)
{
    const struct image nothing_seen = {.identity.outer_pid = 1};
    if (!image_scan_check_ledger(scanner->ledger, &nothing_seen, error)) {
        error_add_context(error, "cannot scan it");
        return false;
    }
    id_list scanned =
        scan_all(scanner, scan_now(scanner, MOMENT_END), "", 0, &scanner->snapshot_refusals, error);
    VEC_EACH (id, scanned) {
        struct image *image = find_image(scanner, *id);
        if (image)
            tally_settle_scan(&image->tally);
        VEC_PUSH(scanner->in_snapshot, *id);
    }
    VEC_FREE(scanned);
    if (!scanner->in_snapshot.count && !*error->message)
        error_format(error, "cannot scan it: no process whose heap Cairn sees is running");
    return scanner->in_snapshot.count;
}

void scanner_end_snapshot(struct scanner *scanner, struct profile *profile)
{
    forests_describe(&scanner->forests, profile);
    notes_add_all(&profile->notes, &scanner->refusals);
    if (scanner->held_ns >= MAX(LEAST_NOTED_NS, profile->duration_ns / 20))
        notes_add(
            &profile->notes, NOTE_PROGRAM_STOPPED,
            "Scans for holders kept the program waiting for up to %.1f s in all. That counts in "
            "durations, lifetimes, spacetime and wall time, but not in CPU time.",
            (double)scanner->held_ns / 1e9);
    VEC_EACH (note, scanner->snapshot_refusals)
        notes_add_once(&profile->notes, note->kind, note->text);
    notes_free(&scanner->snapshot_refusals);
    VEC_EACH (id, scanner->in_snapshot) {
        struct image *image = find_image(scanner, *id);
        if (image)
            forget_end(scanner, image);
    }
    VEC_FREE(scanner->in_snapshot);
}
