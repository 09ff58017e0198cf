#include "view/resident_text.h"

#include "base/memory.h"
#include "query/resident.h"
#include "view/facts.h"
#include "view/figures.h"
#include "view/names.h"

enum { MAX_NAME_WIDTH = 20, NOTABLE_BYTES = 8 << 20 };

static const char *const part_labels[RESIDENT_PARTS] = {
    [RESIDENT_HEAP] = "heap ",
    [RESIDENT_ALLOCATOR] = "allocator's overhead and free memory ",
    [RESIDENT_MAPPINGS] = "own mmaps ",
    [RESIDENT_FILES] = "files and code ",
    [RESIDENT_STACKS] = "stacks ",
    [RESIDENT_CAIRN] = "Cairn ",
    [RESIDENT_UNEXPLAINED] = "unexplained ",
};

static void print_held(struct facts *facts, const struct profile_account *account, const char *name)
{
    char *before = xasprintf("%s held ", name);
    char *after = xasprintf(" at %s", figure_duration(account->time_ns).text);
    facts_add(facts, before, figure_bytes(account->rss).text, after);
    free(before);
    free(after);
}

static void print_largest_part(struct facts *facts, const struct process_row *row, const char *name,
                               const struct resident *resident)
{
    enum resident_part part = resident->by_size[0];
    print_held(facts, &row->process->account, name);
    facts_add(facts, part_labels[part], figure_bytes((uint64_t)resident->bytes[part]).text, "");
    terminal_end_line(facts->terminal);
}

static void print_parts(struct facts *facts, const struct process_row *row, const char *name,
                        const struct resident *resident)
{
    const struct profile_account *account = &row->process->account;
    print_held(facts, account, name);
    if (row->max_rss_bytes >= (int64_t)row->process->max_rss_bytes)
        facts_add(facts, "", figure_percent((int64_t)account->rss, row->max_rss_bytes).text,
                  " of its max RSS");
    for (size_t i = 0; i < RESIDENT_PARTS; i++) {
        enum resident_part part = resident->by_size[i];
        if (resident->bytes[part] || part == RESIDENT_UNEXPLAINED)
            facts_add(facts, part_labels[part], figure_bytes((uint64_t)resident->bytes[part]).text,
                      "");
    }
    terminal_end_line(facts->terminal);
}

static bool is_among_findings(const struct findings *findings,
                              const struct profile_process *process, enum resident_part part)
{
    for (const struct finding *finding = findings->items;
         finding < findings->items + findings->count; finding++)
        if (finding->process == process &&
            ((finding->kind == FINDING_MAPPINGS && part == RESIDENT_MAPPINGS) ||
             (finding->kind == FINDING_OVERHEAD && part == RESIDENT_ALLOCATOR)))
            return true;
    return false;
}

/* Says so where the heap's figures would mislead. */
static void print_verdict(const struct terminal *terminal, const struct process_row *row,
                          const char *name, const struct resident *resident,
                          const struct findings *findings)
{
    const struct profile_account *account = &row->process->account;
    enum resident_part largest = resident->by_size[0];
    int64_t bytes = resident->bytes[largest], rss = (int64_t)account->rss;
    struct figure share = figure_percent(bytes, rss);
    if (account->heap_asked - account->heap > account->heap_asked / 4 &&
        account->heap_asked - account->heap >= NOTABLE_BYTES)
        facts_remark(terminal, STYLE_NOTE,
                     "Its heap was %s then, of which %s was never touched or was swapped out.",
                     figure_bytes(account->heap_asked).text,
                     figure_bytes(account->heap_asked - account->heap).text);
    if (bytes < NOTABLE_BYTES || bytes <= rss / 2 ||
        is_among_findings(findings, row->process, largest))
        return;
    if (largest == RESIDENT_MAPPINGS) {
        facts_remark(terminal, STYLE_NOTE,
                     "Most of %s's memory is its own mappings (%s), not its heap:", name,
                     share.text);
        facts_remark(terminal, STYLE_PLAIN, "cairn top --metric mapped --process %u",
                     row->process->pid);
    } else if (largest == RESIDENT_ALLOCATOR)
        facts_remark(terminal, STYLE_NOTE,
                     "Most of %s's memory is its allocator's overhead and free memory (%s).", name,
                     share.text);
    else if (largest == RESIDENT_UNEXPLAINED)
        facts_remark(
            terminal, STYLE_NOTE,
            "Most of %s's memory is unexplained (%s): it was inherited by a fork, or mapped "
            "by direct system calls.",
            name, share.text);
}

static void print_cross_check(const struct terminal *terminal, const struct profile *profile,
                              const struct profile_process *process)
{
    const struct profile_cross_check *check = &process->cross_check;
    if (check->allocator_bytes)
        facts_remark(
            terminal, STYLE_FAINT,
            "At exit Cairn counted %s in %s block%s; %s's own count, with padding and caches, was "
            "%s.",
            figure_bytes(check->counted_bytes).text, figure_count(check->counted_blocks).text,
            check->counted_blocks == 1 ? "" : "s", profile_text(profile, process->allocator),
            figure_bytes(check->allocator_bytes).text);
}

void print_resident(const struct terminal *terminal, const struct summary *summary,
                    enum resident_detail detail)
{
    const struct process_row *chosen[RESIDENT_MAX_SHOWN];
    size_t count = resident_choose(&summary->processes, chosen);
    if (count)
        terminal_end_line(terminal);
    for (size_t i = 0; i < count && (!i || detail == RESIDENT_FULL); i++) {
        struct resident resident = resident_of(&chosen[i]->process->account);
        struct facts facts = facts_begin(terminal, i ? "" : "RSS");
        char *name = shorten_text(chosen[i]->name, MAX_NAME_WIDTH);
        if (detail == RESIDENT_BRIEF && chosen[i]->process->account.rss < NOTABLE_BYTES)
            print_largest_part(&facts, chosen[i], name, &resident);
        else
            print_parts(&facts, chosen[i], name, &resident);
        print_verdict(terminal, chosen[i], name, &resident, &summary->findings);
        if (!i && detail == RESIDENT_FULL && summary->query->span.kind == SPAN_RUN)
            print_cross_check(terminal, summary->query->profile, chosen[i]->process);
        free(name);
    }
}
