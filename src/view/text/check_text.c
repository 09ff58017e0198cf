#include "view/text/text.h"

#include "base/listing.h"
#include "base/memory.h"
#include "profile/aliases/aliases.h"
#include "view/common/labels.h"

#include <string.h>

enum { INDENT = 10, VALUE_WIDTH = 10, GAP = 2, MAX_FRAMES = 8 };

/* In full where rounding would make two different values look the same. */
static struct figure figure_beside(int64_t value, int64_t other, enum profile_unit unit)
{
    static const char *const suffixes[] = {[PROFILE_UNIT_COUNT] = "",
                                           [PROFILE_UNIT_BYTES] = " B",
                                           [PROFILE_UNIT_BYTE_MILLISECONDS] = " B·ms",
                                           [PROFILE_UNIT_MICROSECONDS] = " µs"};
    struct figure figure = figure_value(value, unit);
    if (value != other && strcmp(figure.text, figure_value(other, unit).text) == 0)
        snprintf(figure.text, sizeof figure.text, "%.26s%.8s", figure_count((uint64_t)value).text,
                 suffixes[unit]);
    return figure;
}

static char *describe_figures(const struct budget_result *result)
{
    const struct budget *budget = &result->budget;
    struct change value = result->value;
    if (!result->measured)
        return xasprintf("%s was not measured", budget->metric);
    struct figure own = figure_beside(value.new, result->limit, result->unit);
    struct figure limit = figure_beside(result->limit, value.new, result->unit);
    const char *relation = value.new > result->limit ? "over" : "within";
    if (budget->kind == BUDGET_MAX)
        return xasprintf("%s is %s, %s its budget of %s", budget->metric, own.text, relation,
                         limit.text);
    struct figure allowed = figure_change(budget->amount, result->unit);
    if (budget->kind == BUDGET_GROWTH_SHARE)
        snprintf(allowed.text, sizeof allowed.text, "+%g%%", 100 * budget->share);
    bool close = value.noise && llabs(value.new - result->limit) <= value.noise;
    return xasprintf("%s went from %s to %s (%s), %s its budget of %s (%s)%s", budget->metric,
                     figure_beside(value.old, value.new, result->unit).text, own.text,
                     change_amount(value) ? figure_growth(value).text : "no change", relation,
                     limit.text, allowed.text, close ? " by less than the sampling noise" : "");
}

static void print_culprit(const struct terminal *terminal, const struct check *check,
                          const struct culprit *culprit, const char *value)
{
    size_t shown = 0;
    VEC_EACH (frame, culprit->frames) {
        size_t used =
            terminal_field(terminal, STYLE_FIGURE, INDENT + VALUE_WIDTH, shown ? "" : value);
        used += terminal_print(terminal, STYLE_FAINT, "%*s%s", GAP, "", shown ? "← " : "");
        if (++shown > MAX_FRAMES && shown < culprit->frames.count) {
            terminal_line(terminal, STYLE_FAINT, "%zu more", culprit->frames.count - MAX_FRAMES);
            break;
        }
        print_place(terminal, used, frame, BY_LINE);
        terminal_end_line(terminal);
        if (is_main(frame->name))
            break;
    }
    const struct profile *profile = check->options.profile;
    bool names_process = culprit->process && profile->processes.count > 1;
    if (!names_process && culprit->stack_count < 2)
        return;
    terminal_field(terminal, STYLE_PLAIN, INDENT + VALUE_WIDTH + GAP, "");
    if (names_process)
        terminal_print(terminal, STYLE_FAINT, "in %s%s", process_label(profile, culprit->process),
                       culprit->stack_count > 1 ? ", " : "");
    if (culprit->stack_count > 1)
        terminal_print(terminal, STYLE_FAINT, "the largest of %s stacks that end in this line",
                       figure_count(culprit->stack_count).text);
    terminal_end_line(terminal);
}

static void print_culprits(const struct terminal *terminal, const struct check *check,
                           const struct budget_result *result)
{
    struct figure (*figure)(int64_t, enum profile_unit) =
        result->budget.kind == BUDGET_MAX ? figure_value : figure_change;
    const struct culprits *culprits = &result->culprits;
    VEC_EACH (culprit, culprits->largest)
        print_culprit(terminal, check, culprit, figure(culprit->value, result->unit).text);
    if (!culprits->other_count)
        return;
    terminal_field(terminal, STYLE_FAINT, INDENT + VALUE_WIDTH,
                   figure(culprits->other_value, result->unit).text);
    terminal_line(terminal, STYLE_FAINT, "%*s%s", GAP, "",
                  label_other_places(culprits->other_count).text);
}

static void print_result(const struct terminal *terminal, const struct check *check,
                         const struct budget_result *result)
{
    static const char *const verdicts[] = {
        [VERDICT_KEPT] = "ok", [VERDICT_UNPROVEN] = "UNPROVEN", [VERDICT_BROKEN] = "FAILED"};
    char *figures = describe_figures(result);
    terminal_wrap(terminal, STYLE_STRONG, figures,
                  terminal_field(terminal, result->verdict ? STYLE_NOTE : STYLE_PLAIN, -INDENT,
                                 verdicts[result->verdict]));
    free(figures);
    print_culprits(terminal, check, result);
    VEC_EACH (note, result->gap_notes)
        terminal_paragraph(terminal, STYLE_NOTE, INDENT, "%s", note->text);
    struct listing kinds = {0};
    VEC_EACH (excused, result->runtime)
        listing_add(&kinds, excused->kind);
    if (result->runtime_bytes)
        terminal_paragraph(
            terminal, STYLE_FAINT, INDENT, "Not counted: %s of the runtime's own (%s).",
            figure_value(result->runtime_bytes, result->unit).text, listing_finish(&kinds));
    if (result->outside_bytes)
        terminal_paragraph(terminal, STYLE_FAINT, INDENT,
                           "Outside the heap: %s resident in %s's own mappings. The metric "
                           "'mapped' limits those.",
                           figure_bytes((uint64_t)result->outside_bytes).text,
                           process_label(check->options.profile, result->outside_process));
    if (result->suppressed_bytes)
        terminal_paragraph(terminal, STYLE_FAINT, INDENT, "Not counted: %s suppressed.",
                           figure_value(result->suppressed_bytes, result->unit).text);
}

static void print_suppressions(const struct terminal *terminal, const struct check *check)
{
    const struct suppressions *suppressions = check->options.suppressions;
    for (size_t i = 0, shown = 0; check->suppressed && i < suppressions->rules.count; i++) {
        const struct suppression *rule = &suppressions->rules.items[i];
        const struct excused *use = &check->suppressed[i];
        if (rule->is_built_in && !use->bytes)
            continue;
        if (!shown++) {
            terminal_end_line(terminal);
            terminal_line(terminal, STYLE_STRONG, "Suppressions");
        }
        terminal_field(terminal, use->bytes ? STYLE_FIGURE : STYLE_NOTE, VALUE_WIDTH,
                       use->bytes ? figure_bytes((uint64_t)use->bytes).text : "unused");
        terminal_print(terminal, STYLE_PLAIN, "%*sleak:%s%*s", GAP, "", rule->pattern, GAP, "");
        if (rule->is_built_in)
            terminal_print(terminal, STYLE_SOURCE, "built into %s", basename(rule->path));
        else
            terminal_print(terminal, STYLE_SOURCE, "%s:%zu", rule->path, rule->line);
        if (use->stacks)
            terminal_print(terminal, STYLE_FAINT, " · %s stack%s", figure_count(use->stacks).text,
                           use->stacks == 1 ? "" : "s");
        terminal_end_line(terminal);
    }
}

void print_check(const struct terminal *terminal, const struct check *check)
{
    size_t counts[VERDICT_BROKEN + 1] = {0};
    bool may_allow = false;
    VEC_EACH (result, check->results) {
        print_result(terminal, check, result);
        counts[result->verdict]++;
        may_allow |= result->verdict == VERDICT_UNPROVEN && result->measured;
    }
    print_suppressions(terminal, check);
    print_notes(terminal, &check->notes);
    terminal_end_line(terminal);
    terminal_print(terminal, STYLE_STRONG, "%zu of %zu budget%s kept", counts[VERDICT_KEPT],
                   check->results.count, check->results.count == 1 ? "" : "s");
    if (counts[VERDICT_BROKEN])
        terminal_print(terminal, STYLE_NOTE, ", %zu broken", counts[VERDICT_BROKEN]);
    if (counts[VERDICT_UNPROVEN])
        terminal_print(terminal, STYLE_NOTE, ", %zu unproven", counts[VERDICT_UNPROVEN]);
    terminal_line(terminal, STYLE_PLAIN, ".%s",
                  may_allow ? " --allow-incomplete judges by what was seen." : "");
}
