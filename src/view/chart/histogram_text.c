#include "view/chart/chart_text.h"

#include "view/common/labels.h"

#include <string.h>
#include <sys/param.h>

enum { LIMIT_WIDTH = 8, COUNT_WIDTH = 13, PERCENT_WIDTH = 7, MAX_BAR_WIDTH = 30 };

static struct figure figure_limit(const struct histogram *histogram, uint64_t limit)
{
    if (strcmp(histogram->name, HISTOGRAM_SIZES) == 0)
        return figure_bytes(limit);
    return strcmp(histogram->name, HISTOGRAM_LIFETIMES) == 0 ? figure_duration(limit)
                                                             : figure_count(limit);
}

static void print_bar(const struct terminal *terminal, double columns)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    char bar[(MAX_BAR_WIDTH + 1) * sizeof "█"], *end = bar;
    int length = MAX(1, (int)(columns * 8));
    for (; length >= 8; length -= 8)
        end = stpcpy(end, "█");
    stpcpy(end, eighths[length]);
    terminal_print(terminal, STYLE_SOURCE, " %s", bar);
}

static void print_bins(const struct terminal *terminal, const struct histogram *histogram,
                       int indent)
{
    int64_t highest = 0;
    for (size_t bin = 0; bin < histogram->bin_count; bin++)
        highest = MAX(highest, histogram->counts[bin]);
    for (size_t bin = 0; bin < histogram->bin_count; bin++) {
        int64_t count = histogram->counts[bin];
        if (!count)
            continue;
        bool last = bin + 1 == histogram->bin_count;
        struct figure start = figure_limit(histogram, histogram_bin_start(histogram, bin));
        struct figure end =
            last ? (struct figure){"more"} : figure_limit(histogram, histogram->limits[bin]);
        size_t used = terminal_field(terminal, STYLE_PLAIN, indent + LIMIT_WIDTH, start.text);
        used += terminal_print(terminal, STYLE_FAINT, " – ");
        used += terminal_field(terminal, STYLE_PLAIN, -LIMIT_WIDTH, end.text);
        used += terminal_field(terminal, STYLE_PLAIN, COUNT_WIDTH, figure_count(count).text);
        used += terminal_field(terminal, STYLE_FAINT, PERCENT_WIDTH,
                               figure_percent(count, histogram->total).text);
        size_t room = MIN(terminal_room(terminal, used + 1), MAX_BAR_WIDTH);
        print_bar(terminal, share_of(count, highest) * (double)room);
        terminal_end_line(terminal);
    }
}

void print_histograms(const struct terminal *terminal, const struct histograms *histograms,
                      int indent)
{
    for (size_t kind = 0; kind < histograms->count; kind++) {
        const struct histogram *histogram = &histograms->items[kind];
        if (!histogram->total)
            continue;
        bool freed = strcmp(histogram->name, HISTOGRAM_LIFETIMES) == 0;
        terminal_line(terminal, STYLE_FAINT, "%*s%s of %s %sblock%s%s", indent, "", histogram->name,
                      figure_count(histogram->total).text, freed ? "freed " : "",
                      histogram->total == 1 ? "" : "s",
                      histogram->is_estimated ? ", estimated" : "");
        print_bins(terminal, histogram, indent + 2);
    }
}
