#include "view/process_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/figures.h"
#include "view/names.h"

#include <string.h>
#include <sys/param.h>

enum {
    MAX_ROWS = 10,
    MAX_INDENTED_DEPTH = 4,
    INDENT = 2,
    PID_WIDTH = 8,
    BYTES_WIDTH = 11,
    COUNT_WIDTH = 14,
    FIGURES_WIDTH = 3 * BYTES_WIDTH + COUNT_WIDTH,
    MIN_WIDTH_FOR_PIDS = 76,
};

/* Whether another row at `depth` follows under the same parent. */
static bool has_later_sibling(const struct process_list *outline, size_t index, size_t depth)
{
    while (++index < outline->rows.count && outline->rows.items[index].depth >= depth)
        if (outline->rows.items[index].depth == depth)
            return true;
    return false;
}

static char *label_row(const struct process_list *outline, size_t index, size_t width)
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
    char *name = shorten_text(row->name ? row->name : "others", width > taken ? width - taken : 1);
    char *label = xasprintf("%s%s%s", lines, name, count);
    free(name);
    return label;
}

static void print_size(const struct terminal *terminal, enum style style, int64_t bytes)
{
    struct figure figure = bytes ? figure_bytes(bytes) : (struct figure){"–"};
    terminal_field(terminal, bytes ? style : STYLE_FAINT, BYTES_WIDTH, figure.text);
}

static void print_figures(const struct terminal *terminal, const struct process_row *row)
{
    if (row->heap_seen) {
        terminal_field(terminal, STYLE_FIGURE, BYTES_WIDTH, figure_bytes(row->peak_bytes).text);
        print_size(terminal, STYLE_PLAIN, row->mapped_peak_bytes);
    } else {
        terminal_field(terminal, STYLE_NOTE, BYTES_WIDTH, "not seen");
        terminal_field(terminal, STYLE_FAINT, BYTES_WIDTH, "?");
    }
    print_size(terminal, STYLE_PLAIN, row->max_rss_bytes);
    struct figure count = row->heap_seen ? figure_count(row->allocations) : (struct figure){"?"};
    terminal_field(terminal, STYLE_PLAIN, COUNT_WIDTH, count.text);
    terminal_end_line(terminal);
}

void print_processes(const struct terminal *terminal, const struct profile *profile,
                     const struct process_list *list)
{
    struct process_list outline = processes_outline(profile, list, MAX_ROWS);
    int pid_width = terminal->width >= MIN_WIDTH_FOR_PIDS ? PID_WIDTH : 0;
    size_t room = terminal_room(terminal, INDENT + (size_t)pid_width + FIGURES_WIDTH);
    size_t name_width = strlen("process");
    char *labels[MAX_ROWS];
    for (size_t i = 0; i < outline.rows.count; i++) {
        labels[i] = label_row(&outline, i, room);
        name_width = MAX(name_width, text_width(labels[i]));
    }

    terminal_print(terminal, STYLE_FAINT, "%*s%-*s%*s%*s%*s%*s%*s", INDENT, "", (int)name_width,
                   "process", pid_width, pid_width ? "pid" : "", BYTES_WIDTH, "peak heap",
                   BYTES_WIDTH, "own mmaps", BYTES_WIDTH, "max RSS", COUNT_WIDTH, "allocations");
    terminal_end_line(terminal);
    bool any_folded = false;
    for (size_t i = 0; i < outline.rows.count; i++) {
        const struct process_row *row = &outline.rows.items[i];
        char pid[16] = "";
        if (pid_width && row->count == 1)
            snprintf(pid, sizeof pid, "%u", row->process->pid);
        terminal_field(terminal, STYLE_PLAIN, INDENT, "");
        terminal_field(terminal, STYLE_PLAIN, -(int)name_width, labels[i]);
        terminal_field(terminal, STYLE_FAINT, pid_width, pid);
        print_figures(terminal, row);
        any_folded |= row->count > 1;
        free(labels[i]);
    }
    if (any_folded) {
        terminal_print(terminal, STYLE_FAINT,
                       "%*s×N: the highest sizes and all allocations of N more", INDENT, "");
        terminal_end_line(terminal);
    }
    VEC_FREE(outline.rows);
}
