#include "view/text/compare_text.h"

#include "base/memory.h"
#include "view/common/command_text.h"
#include "view/common/labels.h"

#include <math.h>
#include <string.h>

enum { MAX_NAME_WIDTH = 60 };

const char *const part_names[PARTS] = {[PART_KERNEL] = "kernel",
                                       [PART_ALLOCATOR] = "allocator",
                                       [PART_PROGRAM] = "program",
                                       [PART_WAITING] = "waiting"};

char *describe_command(const struct variant *variant)
{
    if (variant->script)
        return xstrdup(variant->script);
    char *line = xstrdup("");
    for (char *const *word = variant->argv; *word; word++)
        command_add(&line, *word);
    return memmove(line, line + 1, strlen(line));
}

static struct figure figure_either_way(double ratio)
{
    double times = fmax(ratio, 1 / ratio);
    const char *way = ratio < 1 ? "slower" : "faster";
    struct figure figure;
    if (times < 1.5)
        snprintf(figure.text, sizeof figure.text, "%.1f%% %s", 100 * (times - 1), way);
    else
        snprintf(figure.text, sizeof figure.text, "%.2f× %s", times, way);
    return figure;
}

char *describe_speedup(struct speedup speedup)
{
    double low = speedup.interval.low, high = speedup.interval.high;
    if (speedup.verdict == VERDICT_FASTER)
        return xasprintf("%.2f× faster (95%%: %.2f–%.2f)", speedup.ratio, low, high);
    if (speedup.verdict == VERDICT_SLOWER)
        return xasprintf("%.2f× slower (95%%: %.2f–%.2f)", 1 / speedup.ratio, 1 / high, 1 / low);
    return xasprintf("no different beyond noise (95%%: %s to %s)", figure_either_way(low).text,
                     figure_either_way(high).text);
}

static struct figure count_of(double count)
{
    return figure_count((uint64_t)llround(count));
}

static struct figure time_of(double microseconds)
{
    return figure_duration((uint64_t)llround(1000 * microseconds));
}

static char *describe_site(const struct place *site)
{
    if (!site)
        return xstrdup("");
    char *place = label_place(site, MAX_NAME_WIDTH), *text = xasprintf(", mostly under %s", place);
    free(place);
    return text;
}

static char *describe_mechanism(const struct contrast *contrast, enum cause cause, const char *site)
{
    const struct costs_seen *slow = &contrast->evidence.slow, *fast = &contrast->evidence.fast;
    const char *slow_name = contrast->variants[contrast->slow]->name;
    const char *fast_name = contrast->variants[!contrast->slow]->name;
    const char *possessive = strcmp(slow_name, "glibc") == 0 ? "" : "'s glibc malloc";
    double cpus = contrast->split.cpus;
    switch (cause) {
    case CAUSE_TRIMMING:
        return xasprintf(
            "Heap trimming. %s%s returns the top of its heap to the kernel whenever that is free, "
            "and then faults it in again%s. That makes %s page faults, against %s for %s.",
            slow_name, possessive, site, count_of(slow->faults).text, count_of(fast->faults).text,
            fast_name);
    case CAUSE_MMAP:
        return xasprintf("mmap for large blocks. %s%s maps each large block afresh and unmaps it "
                         "when it is freed, so its pages are faulted in every time%s. That makes "
                         "%s page faults, against %s for %s.",
                         slow_name, possessive, site, count_of(slow->faults).text,
                         count_of(fast->faults).text, fast_name);
    case CAUSE_CONTENTION:
        return xasprintf("Lock contention. With %s, threads wait for each other at %s%s. They go "
                         "to sleep %s times, against %s for %s.",
                         slow_name,
                         locks_are_allocators(&contrast->evidence) ? "the allocator's locks"
                                                                   : "the program's own locks",
                         site, count_of(slow->voluntary_switches).text,
                         count_of(fast->voluntary_switches).text, fast_name);
    case CAUSE_FAST_PATH:
        return xasprintf("A cheaper fast path. %s saves time in the allocator's own code%s. Each "
                         "of %s allocations costs %s with its free, against %s for %s.",
                         fast_name, site, count_of(fast->allocations).text,
                         time_of(fast->parts_us[PART_ALLOCATOR] * cpus / fast->allocations).text,
                         time_of(slow->parts_us[PART_ALLOCATOR] * cpus / slow->allocations).text,
                         slow_name);
    default:
        return xasprintf("Fewer allocations. %s makes %s, against %s for %s, and so saves time in "
                         "the allocator%s.",
                         fast_name, count_of(fast->allocations).text,
                         count_of(slow->allocations).text, slow_name, site);
    }
}

char *describe_cause(const struct contrast *contrast, const struct hypothesis *hypothesis)
{
    char *site = describe_site(hypothesis->site);
    char *text = describe_mechanism(contrast, hypothesis->cause, site);
    free(site);
    return text;
}

char *describe_trial(const struct hypothesis *hypothesis)
{
    const struct trial *trial = hypothesis->trial;
    const struct variant *with = &trial->runs[SIDE_NEW], *without = &trial->runs[SIDE_OLD];
    if (!trial_has_result(trial))
        return xasprintf("%s with %s gave no result: it %s", with->name, trial->remedy,
                         with->problem ? with->problem : without->problem);
    char *speedup = describe_speedup(trial->speedup);
    bool is_about_locks = hypothesis->cause == CAUSE_CONTENTION;
    char *text = xasprintf(
        "%s with %s\ntakes %s against %s without: %s, with %s %s and a max RSS of %s.", with->name,
        trial->remedy, time_of(with->typical.elapsed_us).text,
        time_of(without->typical.elapsed_us).text, speedup,
        count_of(is_about_locks ? with->typical.voluntary_switches : with->typical.faults).text,
        is_about_locks ? "sleeps" : "page faults",
        figure_bytes((uint64_t)with->typical.max_rss_bytes).text);
    free(speedup);
    return text;
}
