#include "view/summary/summary_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/labels.h"

#include <string.h>
#include <sys/param.h>

enum {
    MAX_ROWS = 10,
    MAX_INDENTED_DEPTH = 4,
    INDENT = 2,
    PID_WIDTH = 8,
    BYTES_WIDTH = 11,
    COUNT_WIDTH = 14,
    TIME_WIDTH = 9,
    MIN_NAME_WIDTH = 12, /* a column is left out rather than go below this */
};

/* The widths of the columns after the name; 0 for one that is left out. */
struct layout {
    int pid, heap, rss, cpu;
    size_t name_room;
};

/* Takes room from the names for a column, if they can spare it. */
static int take_room(struct layout *layout, bool wanted, int width)
{
    if (!wanted || layout->name_room < (size_t)width + MIN_NAME_WIDTH)
        return 0;
    layout->name_room -= (size_t)width;
    return width;
}

static struct layout lay_out(const struct terminal *terminal, const struct profile *profile,
                             const struct process_list *outline)
{
    bool has_rss = recorded_heap(profile);
    VEC_EACH (row, outline->rows)
        has_rss |= row->max_rss_bytes > 0;
    struct layout layout = {.heap = recorded_heap(profile) ? 2 * BYTES_WIDTH + COUNT_WIDTH : 0,
                            .rss = has_rss ? BYTES_WIDTH : 0};
    layout.name_room = terminal_room(terminal, (size_t)INDENT + layout.heap + layout.rss);
    layout.cpu = take_room(&layout, recorded_cpu(profile), TIME_WIDTH);
    layout.pid = take_room(&layout, true, PID_WIDTH);
    return layout;
}

/* Whether another row at `depth` follows under the same parent. */
static bool has_later_sibling(const struct process_list *outline, size_t index, size_t depth)
{
    while (++index < outline->rows.count && outline->rows.items[index].depth >= depth)
        if (outline->rows.items[index].depth == depth)
            return true;
    return false;
}

static char *label_row(const struct profile *profile, const struct process_list *outline,
                       size_t index, size_t width)
{
    const struct process_row *row = &outline->rows.items[index];
    char lines[MAX_INDENTED_DEPTH * sizeof "│ "] = "", *end = lines, count[48] = "";
    for (size_t depth = 1; depth <= MIN(row->depth, MAX_INDENTED_DEPTH); depth++) {
        bool continues = has_later_sibling(outline, index, depth);
        if (depth == row->depth)
            end = stpcpy(end, continues ? "├ " : "└ ");
        else
            end = stpcpy(end, continues ? "│ " : "  ");
    }
    if (row->count > 1)
        snprintf(count, sizeof count, " ×%s", figure_count(row->count).text);
    size_t taken = text_width(lines) + text_width(count);
    const char *whole = process_row_label(profile, row);
    char *name = shorten_text(whole ? whole : "others", width > taken ? width - taken : 1);
    char *label = xasprintf("%s%s%s", lines, name, count);
    free(name);
    return label;
}

static void print_size(const struct terminal *terminal, enum style style, int64_t bytes)
{
    struct figure figure = bytes ? figure_bytes(bytes) : (struct figure){"–"};
    terminal_field(terminal, bytes ? style : STYLE_FAINT, BYTES_WIDTH, figure.text);
}

static void print_figures(const struct terminal *terminal, const struct layout *layout,
                          const struct process_row *row)
{
    if (layout->heap && row->heap_seen) {
        char *peak =
            xasprintf("%s%s", row->is_heap_whole ? "" : ">", figure_bytes(row->peak_bytes).text);
        terminal_field(terminal, row->is_heap_whole ? STYLE_FIGURE : STYLE_NOTE, BYTES_WIDTH, peak);
        free(peak);
        print_size(terminal, STYLE_PLAIN, row->mapped_peak_bytes);
    } else if (layout->heap) {
        terminal_field(terminal, STYLE_NOTE, BYTES_WIDTH, "not seen");
        terminal_field(terminal, STYLE_FAINT, BYTES_WIDTH, "?");
    }
    if (layout->rss)
        print_size(terminal, STYLE_PLAIN, row->max_rss_bytes);
    if (layout->heap)
        terminal_field(terminal, STYLE_PLAIN, COUNT_WIDTH,
                       row->heap_seen ? figure_count(row->allocations).text : "?");
    if (layout->cpu && row->cpu_microseconds)
        terminal_field(terminal, layout->heap ? STYLE_PLAIN : STYLE_FIGURE, TIME_WIDTH,
                       figure_value(row->cpu_microseconds, PROFILE_UNIT_MICROSECONDS).text);
    else if (layout->cpu)
        terminal_field(terminal, STYLE_FAINT, TIME_WIDTH, "–");
    terminal_end_line(terminal);
}

static void print_titles(const struct terminal *terminal, const struct layout *layout,
                         size_t name_width)
{
    const struct {
        bool shown;
        int width;
        const char *text;
    } titles[] = {
        {true, INDENT, ""},
        {true, -(int)name_width, "process"},
        {layout->pid, PID_WIDTH, "pid"},
        {layout->heap, BYTES_WIDTH, "peak heap"},
        {layout->heap, BYTES_WIDTH, "own mmaps"},
        {layout->rss, BYTES_WIDTH, "max RSS"},
        {layout->heap, COUNT_WIDTH, "allocations"},
        {layout->cpu, TIME_WIDTH, "CPU"},
    };
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        if (titles[i].shown)
            terminal_field(terminal, STYLE_FAINT, titles[i].width, titles[i].text);
    terminal_end_line(terminal);
}

void print_processes(const struct terminal *terminal, const struct profile *profile,
                     const struct process_list *list)
{
    struct process_list outline = processes_outline(profile, list, MAX_ROWS);
    struct layout layout = lay_out(terminal, profile, &outline);
    size_t name_width = strlen("process");
    char *labels[MAX_ROWS];
    for (size_t i = 0; i < outline.rows.count; i++) {
        labels[i] = label_row(profile, &outline, i, layout.name_room);
        name_width = MAX(name_width, text_width(labels[i]));
    }

    print_titles(terminal, &layout, name_width);
    bool any_folded = false;
    for (size_t i = 0; i < outline.rows.count; i++) {
        const struct process_row *row = &outline.rows.items[i];
        char pid[16] = "";
        if (layout.pid && row->count == 1 && row->process->pid)
            snprintf(pid, sizeof pid, "%u", row->process->pid);
        terminal_field(terminal, STYLE_PLAIN, INDENT, "");
        terminal_field(terminal, STYLE_PLAIN, -(int)name_width, labels[i]);
        terminal_field(terminal, STYLE_FAINT, layout.pid, pid);
        print_figures(terminal, &layout, row);
        any_folded |= row->count > 1;
        free(labels[i]);
    }
    if (any_folded && layout.rss)
        terminal_line(terminal, STYLE_FAINT,
                      "%*s×N: N more, with their highest sizes and the sums of the rest", INDENT,
                      "");
    VEC_FREE(outline.rows);
}
