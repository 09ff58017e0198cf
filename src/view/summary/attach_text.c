/* What a summary says of processes that were running before the recording began. */
#include "view/summary/summary_text.h"

#include "view/chart/chart_text.h"
#include "view/common/labels.h"
#include "view/text/text.h"

void print_earlier_memory(const struct terminal *terminal, const struct summary *summary)
{
    const struct profile_attachment *attachment = &summary->attachment;
    terminal_end_line(terminal);
    struct facts facts = facts_begin(terminal, "Before");
    facts_add(&facts, "", figure_bytes(attachment->earlier_bytes).text,
              " was resident already, and has no stacks");
    if (!summary->query->profile->sample_bytes)
        facts_add(&facts, "", figure_count(attachment->earlier_frees).text,
                  attachment->earlier_frees == 1 ? " of its blocks was freed"
                                                 : " of its blocks were freed");
    terminal_end_line(terminal);
}

void print_rss_change(const struct terminal *terminal, const struct summary *summary)
{
    uint64_t first = summary->attachment.first_rss_bytes, last = summary->attachment.last_rss_bytes;
    struct facts facts = facts_begin(terminal, "RSS");
    if (first == last)
        facts_add(&facts, "", "unchanged", " since the attach");
    else
        facts_add(&facts, last > first ? "grew by " : "shrank by ",
                  figure_bytes(last > first ? last - first : first - last).text,
                  " since the attach");
    facts_add(&facts, "", figure_bytes(first).text, " then");
    facts_add(&facts, "", figure_bytes(last).text,
              summary->query->profile->ending == PROFILE_ENDING_RUNNING ? " now" : " at the end");
    terminal_end_line(terminal);
}

void print_rss_alone(const struct terminal *terminal, const struct summary *summary,
                     int value_width)
{
    terminal_end_line(terminal);
    print_rss_change(terminal, summary);
    VEC_EACH (gauge, summary->report.gauges.all)
        if (gauge->kind == GAUGE_RSS && summary->report.timeline.points.count > 1)
            print_small_gauge(terminal, &summary->report.timeline, gauge);
    if (summary->faults_table.total) {
        terminal_line(terminal, STYLE_STRONG, "  Where new pages were touched, in page faults");
        print_table_with_callers(terminal, &summary->faults_table, value_width);
    }
    if (summary->query->profile->ending == PROFILE_ENDING_RUNNING)
        terminal_paragraph(terminal, STYLE_FAINT, FACTS_INDENT,
                           "For what allocates and keeps it: cairn record -p %u --heap exact",
                           summary->query->profile->processes.items[0].pid);
}
