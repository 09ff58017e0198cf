#include "view/summary/summary_text.h"

#include "base/memory.h"
#include "query/totals/processes.h"
#include "view/common/labels.h"
#include "view/common/terminal.h"

enum { MAX_NAME_WIDTH = 20, NOTABLE_BYTES = 8 << 20 };

static const char *const part_labels[RESIDENT_PARTS] = {
    [RESIDENT_HEAP] = "heap ",
    [RESIDENT_ALLOCATOR] = "allocator's overhead and free memory ",
    [RESIDENT_MAPPINGS] = "own mmaps ",
    [RESIDENT_FILES] = "files and code ",
    [RESIDENT_STACKS] = "stacks ",
    [RESIDENT_CAIRN] = "Cairn ",
    [RESIDENT_SHARED] = "shared memory ",
    [RESIDENT_INHERITED] = "inherited heap ",
    [RESIDENT_UNSEEN] = "heap that was not seen ",
    [RESIDENT_UNEXPLAINED] = "unexplained ",
};

static void print_split(struct facts *facts, const struct profile_breakdown *breakdown)
{
    const struct {
        const char *label;
        uint64_t bytes;
    } parts[] = {{"pinned by live blocks ", breakdown->pinned},
                 {"returnable ", breakdown->returnable},
                 {"headers and padding ", breakdown_padding(breakdown)},
                 {"unused parts of huge pages ", breakdown->huge_slack}};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].bytes)
            facts_add(facts, parts[i].label, figure_bytes(parts[i].bytes).text, "");
}

static void print_parts(struct facts *facts, const struct profile_process *process,
                        const struct profile_breakdown *breakdown)
{
    struct resident resident = resident_of(breakdown);
    for (size_t i = 0; i < RESIDENT_PARTS; i++) {
        enum resident_part part = resident.by_size[i];
        bool is_earlier = part == RESIDENT_INHERITED && process->attachment.first_rss_bytes;
        if (part == RESIDENT_ALLOCATOR && breakdown->is_split)
            print_split(facts, breakdown);
        else if (resident.bytes[part] || part == RESIDENT_UNEXPLAINED)
            facts_add(facts, is_earlier ? "from before the attach " : part_labels[part],
                      figure_bytes((uint64_t)resident.bytes[part]).text, "");
    }
    if (breakdown->swap)
        facts_add(facts, "and in swap ", figure_bytes(breakdown->swap).text, "");
    terminal_end_line(facts->terminal);
}

static void print_highest(struct facts *facts, const struct process_row *row, const char *name)
{
    const struct profile_breakdown *breakdown = &row->process->breakdown;
    char *before = xasprintf("%s held ", name);
    char *after = xasprintf(" at %s", figure_duration(breakdown->time_ns).text);
    facts_add(facts, before, figure_bytes(breakdown->rss).text, after);
    free(before);
    free(after);
    if (row->max_rss_bytes >= (int64_t)row->process->max_rss_bytes)
        facts_add(facts, "", figure_percent((int64_t)breakdown->rss, row->max_rss_bytes).text,
                  " of its max RSS");
    print_parts(facts, row->process, breakdown);
}

/* The present of a running process, or else the time after its heap fell. NULL if there is none, or
 * if a brief summary can do without it. */
static const struct profile_account *find_later_account(const struct summary *summary,
                                                        const struct profile_process *process)
{
    const struct profile *profile = summary->query->profile;
    uint32_t index = (uint32_t)(process - profile->processes.items);
    const struct profile_account *account = process->ending == PROFILE_ENDING_RUNNING
                                                ? profile_find_account(profile, index, PAGES_AT_END)
                                                : NULL;
    account = account ? account : profile_find_account(profile, index, PAGES_AFTER_FALL);
    if (!account || summary->query->span.kind != SPAN_RUN)
        return NULL;
    uint64_t kept = account->breakdown.pinned + account->breakdown.returnable;
    bool is_notable = kept >= 2 * NOTABLE_BYTES && kept >= account->breakdown.rss / 4;
    return is_notable || !summary->brief ? account : NULL;
}

static void print_later(struct facts *facts, const struct profile *profile,
                        const struct profile_account *account, const char *name)
{
    bool is_now = account->moment == PAGES_AT_END;
    char *before = xasprintf("%s %s ", name, is_now ? "holds" : "held");
    char *after = is_now ? xstrdup(" now")
                         : xasprintf(" at %s, %s", figure_duration(account->breakdown.time_ns).text,
                                     label_page_moment(profile, account));
    facts_add(facts, before, figure_bytes(account->breakdown.rss).text, after);
    free(before);
    free(after);
    print_parts(facts, &profile->processes.items[account->process], &account->breakdown);
}

static bool is_among_findings(const struct findings *findings,
                              const struct profile_process *process, enum resident_part part)
{
    for (const struct finding *finding = findings->items;
         finding < findings->items + findings->count; finding++)
        if (finding->process == process &&
            ((finding->kind == FINDING_MAPPINGS && part == RESIDENT_MAPPINGS) ||
             ((finding->kind == FINDING_OVERHEAD || finding->account) &&
              part == RESIDENT_ALLOCATOR)))
            return true;
    return false;
}

/* NULL unless much of the heap was not resident. */
static char *describe_untouched(const struct profile_breakdown *breakdown, const char *name)
{
    uint64_t absent = breakdown->heap_asked - breakdown->heap;
    if (absent <= breakdown->heap_asked / 4 || absent < NOTABLE_BYTES)
        return NULL;
    return xasprintf("%s of %s's heap of %s was never touched, or was swapped out.",
                     figure_bytes(absent).text, name, figure_bytes(breakdown->heap_asked).text);
}

/* NULL unless most of the memory is outside the heap, and no finding says so. */
static char *describe_largest_part(const struct process_row *row, const char *name,
                                   const struct resident *resident, const struct findings *findings)
{
    enum resident_part largest = resident->by_size[0];
    int64_t bytes = resident->bytes[largest], rss = (int64_t)row->process->breakdown.rss;
    struct figure share = figure_percent(bytes, rss);
    if (bytes < NOTABLE_BYTES || bytes <= rss / 2 ||
        is_among_findings(findings, row->process, largest))
        return NULL;
    if (largest == RESIDENT_SHARED)
        return xasprintf("Most of %s's memory is shared memory (%s), not its heap.", name,
                         share.text);
    if (!row->is_heap_whole) /* the notes say what the memory is */
        return NULL;
    if (largest == RESIDENT_MAPPINGS)
        return xasprintf("Most of %s's memory is its own mappings (%s), not its heap; see 'cairn "
                         "top --metric mapped'.",
                         name, share.text);
    /* What the heap's own peak explains may have been freed just before the breakdown was taken. */
    if (largest == RESIDENT_ALLOCATOR &&
        bytes + resident->bytes[RESIDENT_HEAP] - row->peak_bytes > rss / 2)
        return xasprintf("Most of %s's memory is its allocator's overhead and free memory (%s).",
                         name, share.text);
    if (largest == RESIDENT_UNEXPLAINED)
        return xasprintf(
            "Most of %s's memory is unexplained (%s): Cairn did not see it being mapped.", name,
            share.text);
    return NULL;
}

static void print_cross_check(const struct terminal *terminal, const struct profile *profile,
                              const struct profile_process *process)
{
    const struct profile_cross_check *check = &process->cross_check;
    if (check->allocator_bytes)
        terminal_paragraph(
            terminal, STYLE_FAINT, FACTS_INDENT,
            "At exit Cairn counted %s in %s block%s; %s's own count, with padding and caches, was "
            "%s.",
            figure_bytes(check->counted_bytes).text, figure_count(check->counted_blocks).text,
            check->counted_blocks == 1 ? "" : "s", profile_text(profile, process->allocator),
            figure_bytes(check->allocator_bytes).text);
}

static void print_account(const struct terminal *terminal, const struct summary *summary,
                          const struct process_row *row, bool is_first)
{
    struct resident resident = resident_of(&row->process->breakdown);
    char *name = shorten_text(process_row_label(summary->query->profile, row), MAX_NAME_WIDTH);
    char *remarks[] = {describe_untouched(&row->process->breakdown, name),
                       describe_largest_part(row, name, &resident, &summary->findings)};
    bool begins = is_first && !summary->attachment.first_rss_bytes; /* or else that has a line */
    const char *label = begins ? "RSS" : "";
    const struct profile_account *later = find_later_account(summary, row->process);
    if (begins && (!summary->brief || later || remarks[0] || remarks[1]))
        terminal_end_line(terminal);
    if (!summary->brief) {
        struct facts facts = facts_begin(terminal, label);
        print_highest(&facts, row, name);
        label = "";
    }
    if (later) {
        struct facts facts = facts_begin(terminal, label);
        print_later(&facts, summary->query->profile, later, name);
        label = "";
    }
    for (size_t i = 0; i < COUNT_OF(remarks); i++) {
        if (remarks[i]) {
            terminal_wrap(terminal, STYLE_NOTE, remarks[i], facts_begin(terminal, label).used);
            label = "";
        }
        free(remarks[i]);
    }
    if (is_first && !summary->brief && summary->query->span.kind == SPAN_RUN)
        print_cross_check(terminal, summary->query->profile, row->process);
    free(name);
}

void print_resident(const struct terminal *terminal, const struct summary *summary)
{
    const struct process_row *chosen[RESIDENT_MAX_SHOWN];
    size_t count = resident_choose(&summary->processes, chosen);
    for (size_t i = 0; i < count && !(i && summary->brief); i++)
        print_account(terminal, summary, chosen[i], !i);
}
