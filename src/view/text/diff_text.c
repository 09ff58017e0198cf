#include "view/text/text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/labels.h"
#include "view/common/terminal.h"
#include "view/text/holder_text.h"

#include <string.h>
#include <sys/param.h>

#define MINUS "−"
#define NOISE "~"

enum { GAP = 2, GROWTH_WIDTH = 7, MIN_PLACE_WIDTH = 30, MAX_HOLDERS = 8 };

struct figure figure_change(int64_t amount, enum profile_unit unit)
{
    struct figure figure;
    const char *sign = amount > 0 ? "+" : amount ? MINUS : "";
    snprintf(figure.text, sizeof figure.text, "%s%.32s", sign,
             figure_value(llabs(amount), unit).text);
    return figure;
}

struct figure figure_growth(struct change change)
{
    int64_t amount = change_amount(change);
    struct figure figure = {""};
    double ratio = share_of(change.new, change.old);
    if (!amount)
        return figure;
    if (!change.old || !change.new)
        return change.old ? (struct figure){"gone"} : (struct figure){"new"};
    if (ratio >= 2)
        snprintf(figure.text, sizeof figure.text, ratio < 99.95 ? "×%.1f" : "×%.0f", ratio);
    else if (share_of(llabs(amount), change.old) < 0.0005)
        figure = figure_percent(llabs(amount), change.old);
    else
        snprintf(figure.text, sizeof figure.text, "%s%.32s", amount > 0 ? "+" : MINUS,
                 figure_percent(llabs(amount), change.old).text);
    return figure;
}

struct layout {
    const struct terminal *terminal;
    const struct diff *diff;
    int width;  /* of a value */
    bool sides; /* there is room for the old and the new value */
};

static size_t print_amount(const struct layout *layout, struct change change, enum style style)
{
    bool noise = change_is_noise(change) && change_amount(change);
    size_t used = terminal_field(layout->terminal, noise ? STYLE_FAINT : style, layout->width + 1,
                                 figure_change(change_amount(change), layout->diff->unit).text);
    return used + terminal_field(layout->terminal, STYLE_FAINT, 1, noise ? NOISE : "");
}

static size_t print_value(const struct layout *layout, int64_t value, enum style style)
{
    return terminal_field(layout->terminal, value ? style : STYLE_FAINT, layout->width + 1,
                          value ? figure_value(value, layout->diff->unit).text : "–");
}

static size_t print_sides(const struct layout *layout, struct change change, enum style style)
{
    return layout->sides
               ? print_value(layout, change.old, style) + print_value(layout, change.new, style)
               : 0;
}

static void print_titles(const struct layout *layout)
{
    const struct terminal *terminal = layout->terminal;
    terminal_field(terminal, STYLE_FAINT, layout->width + 1, "change");
    int skipped = 1 + GROWTH_WIDTH;
    for (size_t side = 0; layout->sides && side < SIDES; side++, skipped = 0)
        terminal_field(terminal, STYLE_FAINT, skipped + layout->width + 1, side_name(side));
    if (layout->diff->options.cumulative)
        terminal_field(terminal, STYLE_FAINT, skipped + layout->width + 1, "self");
    terminal_end_line(terminal);
}

static void print_former_place(const struct terminal *terminal, const struct diff_row *row,
                               enum grouping by, size_t used)
{
    const struct place *old = &row->old_place;
    char *was = NULL;
    if (old->name && by != BY_FUNCTION && by != BY_LINE &&
        strcmp(basename(old->name), basename(row->place.name)) != 0)
        was = xasprintf("  was %s", basename(old->name));
    else if (old->name && old->line != row->place.line)
        was = xasprintf("  was :%u", old->line);
    if (was && text_width(was) <= terminal_room(terminal, used))
        terminal_field(terminal, STYLE_FAINT, 0, was);
    free(was);
}

static void print_row(const struct layout *layout, const struct diff_row *row)
{
    const struct terminal *terminal = layout->terminal;
    const struct table_options *options = &layout->diff->options;
    bool noise = change_is_noise(row->value);
    size_t used = print_amount(layout, row->value, STYLE_FIGURE);
    used += terminal_field(terminal, STYLE_PLAIN, GROWTH_WIDTH,
                           noise ? "" : figure_growth(row->value).text);
    used += print_sides(layout, row->value, noise ? STYLE_FAINT : STYLE_PLAIN);
    if (options->cumulative)
        used +=
            print_amount(layout, row->self, change_amount(row->self) ? STYLE_PLAIN : STYLE_FAINT);
    used += terminal_field(terminal, STYLE_PLAIN, GAP, "");
    used = print_place(terminal, used, &row->place, options->by);
    print_former_place(terminal, row, options->by, used);
    terminal_end_line(terminal);
}

/* Cumulative costs overlap, so there only the own change of many places can be given. */
static void print_remainder(const struct layout *layout, struct change self, const char *label)
{
    const struct terminal *terminal = layout->terminal;
    if (layout->diff->options.cumulative) {
        int columns = (layout->width + 1) * (layout->sides ? 3 : 1) + 1 + GROWTH_WIDTH;
        terminal_field(terminal, STYLE_PLAIN, columns, "");
        print_amount(layout, self, STYLE_FAINT);
    } else {
        print_amount(layout, self, STYLE_FAINT);
        terminal_field(terminal, STYLE_PLAIN, GROWTH_WIDTH, "");
        print_sides(layout, self, STYLE_FAINT);
    }
    terminal_line(terminal, STYLE_FAINT, "%*s%s", GAP, "", label);
}

static void print_rows(const struct terminal *terminal, const struct diff *diff)
{
    int width = cost_columns_for(diff->unit, MAX(diff->total.old, diff->total.new)).value_width;
    size_t needed = (size_t)(width + 1) * (diff->options.cumulative ? 4 : 3) + GROWTH_WIDTH + GAP;
    struct layout layout = {terminal, diff, width,
                            terminal_room(terminal, needed) >= MIN_PLACE_WIDTH};
    print_titles(&layout);
    bool any_noise = diff->other_count && change_is_noise(diff->other_self);
    VEC_EACH (row, diff->rows) {
        print_row(&layout, row);
        any_noise |= change_is_noise(row->value) || change_is_noise(row->self);
    }
    if (diff->other_count)
        print_remainder(&layout, diff->other_self, label_other_places(diff->other_count).text);
    if (diff->unchanged_count) {
        char *label = xasprintf("%s unchanged", figure_count(diff->unchanged_count).text);
        print_remainder(&layout, (struct change){diff->unchanged_self, diff->unchanged_self, 0},
                        label);
        free(label);
    }
    if (any_noise) {
        terminal_end_line(terminal);
        terminal_wrap(terminal, STYLE_FAINT,
                      metric_is_of_threads(diff->metric)
                          ? NOISE " within sampling noise; longer runs or a higher --hz tell more"
                          : NOISE " within sampling noise; a smaller --sample-bytes tells more",
                      0);
    }
}

static void print_total(const struct terminal *terminal, const struct diff *diff)
{
    struct facts facts = {terminal, 0};
    facts.used += terminal_print(terminal, STYLE_STRONG, "%s: ", label_metric(diff->metric));
    facts.used += terminal_print(terminal, STYLE_PLAIN, "%s → %s",
                                 figure_value(diff->total.old, diff->unit).text,
                                 figure_value(diff->total.new, diff->unit).text);
    int64_t amount = change_amount(diff->total);
    char *after =
        change_is_noise(diff->total)
            ? xasprintf(", within noise (±%s)", figure_value(diff->total.noise, diff->unit).text)
            : xasprintf(" (%s)", figure_growth(diff->total).text);
    if (amount)
        facts_add(&facts, "", figure_change(amount, diff->unit).text, after);
    else
        facts_add(&facts, "no change", "", "");
    facts_add(&facts, "by ", "", grouping_names[diff->options.by]);
    if (diff->options.cumulative)
        facts_add(&facts, "with callees", "", "");
    terminal_end_line(terminal);
    free(after);
}

static void print_holders_that_changed(const struct terminal *terminal,
                                       const struct holder_tree *holders)
{
    struct change total = holders->root.bytes;
    holder_list outline = holder_tree_outline(holders, MAX_HOLDERS);
    terminal_end_line(terminal);
    print_holder_outline(
        terminal, holders, &outline,
        cost_columns_for(PROFILE_UNIT_BYTES, MAX(total.old, total.new)).value_width);
    VEC_FREE(outline);
}

void print_diff(const struct terminal *terminal, const struct query queries[SIDES],
                const struct diff *diff, const struct holder_tree *holders)
{
    print_total(terminal, diff);
    print_filters_of_pair(terminal, &queries[SIDE_OLD], &queries[SIDE_NEW]);
    if (diff->rows.count || diff->other_count) {
        terminal_end_line(terminal);
        print_rows(terminal, diff);
    }
    if (holders)
        print_holders_that_changed(terminal, holders);
    print_notes(terminal, &diff->notes);
}
