#include "view/common/call_labels.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>
#include <sys/param.h>

/* With fewer samples, chance alone often moves a time by a fifth. */
enum { GAP = 2, LEAST_CALLS_WIDTH = 9, PER_CALL_WIDTH = 8, FIRM_SAMPLES = 25 };

struct figure figure_calls(struct call_figure figure)
{
    struct figure text = {""};
    if (figure.calls)
        snprintf(text.text, sizeof text.text, "%.30s%s", figure_count((uint64_t)figure.calls).text,
                 figure.state == CALLS_PARTIAL ? "+" : "");
    else if (figure.state)
        snprintf(text.text, sizeof text.text, "%s", call_state_names[figure.state]);
    return text;
}

struct figure figure_per_call(struct call_figure figure)
{
    double ns = call_figure_ns(figure);
    const char *mark = figure.samples < FIRM_SAMPLES ? "~" : "";
    struct figure text = {""};
    if (ns >= 9.95)
        snprintf(text.text, sizeof text.text, "%s%.30s", mark,
                 figure_duration((uint64_t)(ns + 0.5)).text);
    else if (ns > 0)
        snprintf(text.text, sizeof text.text, "%s%.1f ns", mark, ns);
    return text;
}

char *label_calls(struct call_figure figure)
{
    if (!figure.calls)
        return figure.state ? xasprintf("%s, so not counted", call_state_names[figure.state])
                            : xstrdup("");
    struct figure each = figure_per_call(figure);
    return xasprintf("%s call%s%s%s%s", figure_calls(figure).text,
                     figure.calls == 1 && figure.state == CALLS_EXACT ? "" : "s",
                     *each.text ? ", " : "", each.text,
                     *each.text && figure.calls > 1 ? " each" : "");
}

static int first_width(const struct call_figures *figures)
{
    size_t widest = text_width(figure_count((uint64_t)figures->most).text) + 1;
    return figures->is_metric ? PER_CALL_WIDTH : (int)MAX(widest, LEAST_CALLS_WIDTH);
}

size_t call_columns_width(const struct call_figures *figures)
{
    return figures ? (size_t)first_width(figures) + GAP + PER_CALL_WIDTH + GAP : 0;
}

static size_t print_columns(const struct terminal *terminal, const struct call_figures *figures,
                            enum style style, const char *first, const char *each)
{
    if (!figures)
        return 0;
    terminal_field(terminal, style, first_width(figures), first);
    terminal_field(terminal, style, GAP + PER_CALL_WIDTH, each);
    terminal_field(terminal, STYLE_PLAIN, GAP, "");
    return call_columns_width(figures);
}

size_t print_call_titles(const struct terminal *terminal, const struct call_figures *figures)
{
    return print_columns(terminal, figures, STYLE_FAINT,
                         figures && figures->is_metric ? "CPU" : "calls", "per call");
}

size_t print_call_columns(const struct terminal *terminal, const struct call_figures *figures,
                          struct call_figure figure)
{
    struct figure first = figure_calls(figure);
    if (figures && figures->is_metric)
        first = figure.cpu_us ? figure_value(figure.cpu_us, PROFILE_UNIT_MICROSECONDS)
                              : (struct figure){""};
    return print_columns(terminal, figures, figure.calls ? STYLE_PLAIN : STYLE_FAINT, first.text,
                         figure_per_call(figure).text);
}
