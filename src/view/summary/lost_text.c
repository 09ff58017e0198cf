/* The summary's lines about what is lost. */
#include "view/summary/summary_text.h"

#include "view/common/labels.h"
#include "view/text/text.h"

static void print_headline(const struct terminal *terminal, const struct scan_totals *scan)
{
    struct facts facts = facts_begin(terminal, "Lost");
    facts_add(&facts, "", figure_bytes((uint64_t)scan->lost).text, " out of reach");
    if (scan->lost_direct < scan->lost) {
        facts_add(&facts, "heads ", figure_bytes((uint64_t)scan->lost_direct).text, "");
        facts_add(&facts, "hanging from them ",
                  figure_bytes((uint64_t)(scan->lost - scan->lost_direct)).text, "");
    }
    facts_offer(&facts, true, "", figure_bytes((uint64_t)scan->reachable).text, " reachable");
    terminal_end_line(terminal);
}

/* Whether what hangs from the heads was allocated elsewhere than they were. */
static bool tables_differ(const struct table *by_head, const struct table *own)
{
    bool differ = by_head->rows.count != own->rows.count;
    for (size_t i = 0; !differ && i < own->rows.count; i++)
        differ = compare_costs(by_head->rows.items[i].value, &by_head->rows.items[i].place,
                               own->rows.items[i].value, &own->rows.items[i].place) != 0;
    return differ;
}

void print_lost(const struct terminal *terminal, const struct summary *summary, int value_width)
{
    bool shows_both = !summary->brief && tables_differ(&summary->lost_by_head, &summary->lost);
    terminal_end_line(terminal);
    print_headline(terminal, &summary->scan);
    if (shows_both)
        terminal_line(terminal, STYLE_STRONG, "  By the head of each structure");
    print_table_with_callers(terminal, &summary->lost_by_head, value_width);
    if (!shows_both)
        return;
    terminal_line(terminal, STYLE_STRONG, "  By where each block was allocated");
    print_table_with_callers(terminal, &summary->lost, value_width);
}

static bool has_refusal(const struct profile *profile)
{
    VEC_EACH (note, profile->notes)
        if (note->kind == NOTE_NOT_SCANNED)
            return true;
    return false;
}

/* The option is named only where it would help. */
void print_unscanned(const struct terminal *terminal, const struct summary *summary)
{
    const struct profile *profile = summary->query->profile;
    const struct scan_totals *scan = &summary->scan;
    bool may_advise = profile->ending == PROFILE_ENDING_EXIT && !profile->imported &&
                      !profile->sample_bytes && !has_refusal(profile);
    if (scan->unscanned && scan->is_known)
        terminal_paragraph(terminal, STYLE_FAINT, 2,
                           "Some processes, with %s, were not scanned for what is lost%s.",
                           figure_bytes((uint64_t)scan->unscanned).text,
                           may_advise ? "; --holders scans all" : "");
    else if (scan->unscanned > summary->runtime_bytes && may_advise && summary->is_heap_whole)
        terminal_paragraph(
            terminal, STYLE_FAINT, 2,
            "To tell what is lost from what is still in use, record with --holders.");
}
