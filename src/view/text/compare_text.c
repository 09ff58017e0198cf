#include "view/text/compare_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/command_text.h"
#include "view/common/labels.h"
#include "view/text/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
    MARGIN = 2,
    LABEL_WIDTH = 10,
    TIME_WIDTH = 9,
    SPREAD_WIDTH = 10,
    RSS_WIDTH = 10,
    FAULTS_WIDTH = 13,
    SWITCHES_WIDTH = 18
};

static size_t print_margin(const struct terminal *terminal)
{
    return terminal_field(terminal, STYLE_PLAIN, MARGIN, "");
}

/* Variants of one command share a line. */
static void print_commands(const struct terminal *terminal, const struct comparison *comparison)
{
    const struct variant *first = comparison->variants.items;
    bool is_one_command = comparison->variants.count < 2 || first[0].script == first[1].script;
    for (size_t i = 0; i < (is_one_command ? 1 : comparison->variants.count); i++) {
        size_t used =
            is_one_command ? 0 : terminal_print(terminal, STYLE_STRONG, "%s  ", first[i].name);
        char *command = describe_command(&first[i]);
        terminal_wrap(terminal, is_one_command ? STYLE_STRONG : STYLE_PLAIN, command, used);
        free(command);
    }
}

static void print_figures(const struct terminal *terminal, const struct variant *variant)
{
    static const char *const failures[] = {[VARIANT_FAILED] = "failed",
                                           [VARIANT_DIFFERENT_OUTPUT] = "different output",
                                           [VARIANT_VARYING_OUTPUT] = "varying output",
                                           [VARIANT_NOT_SERVED] = "did not serve the program"};
    if (variant->status != VARIANT_OK) {
        terminal_print(terminal, STYLE_NOTE, "  %s", failures[variant->status]);
        return;
    }
    const struct run_usage *usage = &variant->typical;
    terminal_field(terminal, STYLE_FIGURE, TIME_WIDTH,
                   figure_duration((uint64_t)(1000 * usage->elapsed_us)).text);
    terminal_field(terminal, STYLE_FAINT, 0, " ± ");
    terminal_field(terminal, STYLE_FAINT, 3 - SPREAD_WIDTH,
                   figure_duration((uint64_t)(1000 * variant->spread_us)).text);
    terminal_field(terminal, STYLE_PLAIN, RSS_WIDTH,
                   figure_bytes((uint64_t)usage->max_rss_bytes).text);
    terminal_field(terminal, STYLE_PLAIN, FAULTS_WIDTH,
                   figure_count((uint64_t)llround(usage->faults)).text);
    terminal_field(
        terminal, STYLE_PLAIN, SWITCHES_WIDTH,
        figure_count((uint64_t)llround(usage->voluntary_switches + usage->involuntary_switches))
            .text);
}

static void print_times(const struct terminal *terminal, const struct comparison *comparison)
{
    size_t name_width = 0;
    VEC_EACH (variant, comparison->variants)
        name_width = MAX(name_width, text_width(variant->name));
    terminal_end_line(terminal);
    terminal_field(terminal, STYLE_FAINT, (int)(MARGIN + name_width + TIME_WIDTH), "time");
    terminal_field(terminal, STYLE_FAINT, SPREAD_WIDTH + RSS_WIDTH, "max RSS");
    terminal_field(terminal, STYLE_FAINT, FAULTS_WIDTH, "page faults");
    terminal_field(terminal, STYLE_FAINT, SWITCHES_WIDTH, "context switches");
    terminal_end_line(terminal);
    VEC_EACH (variant, comparison->variants) {
        print_margin(terminal);
        terminal_field(terminal, STYLE_STRONG, -(int)name_width, variant->name);
        print_figures(terminal, variant);
        terminal_end_line(terminal);
    }
    print_margin(terminal);
    terminal_print(terminal, STYLE_FAINT, "%zu interleaved runs each, without a profiler",
                   comparison->runs);
    terminal_end_line(terminal);
}

static void print_problems(const struct terminal *terminal, const struct comparison *comparison)
{
    bool is_about_output = false;
    VEC_EACH (variant, comparison->variants) {
        if (variant->status == VARIANT_OK)
            continue;
        char *text = xasprintf("%s %s", variant->name, variant->problem), *rest = text;
        terminal_end_line(terminal);
        terminal_wrap(terminal, STYLE_NOTE, strsep(&rest, "\n"), 0);
        if (rest)
            terminal_paragraph(terminal, STYLE_PLAIN, MARGIN, "%s", rest);
        free(text);
        is_about_output |= variant->status == VARIANT_DIFFERENT_OUTPUT ||
                           variant->status == VARIANT_VARYING_OUTPUT;
    }
    if (is_about_output)
        terminal_wrap(terminal, STYLE_PLAIN,
                      "If that is expected, as with a time or an address, add --ignore-output.", 0);
}

/* Takes over the text. */
static void print_labelled(const struct terminal *terminal, const char *label, char *text)
{
    size_t used =
        print_margin(terminal) + terminal_field(terminal, STYLE_STRONG, -LABEL_WIDTH, label);
    terminal_wrap(terminal, STYLE_PLAIN, text, used);
    free(text);
}

static void print_contrast(const struct terminal *terminal, const struct contrast *contrast)
{
    char *speedup = describe_speedup(contrast->speedup);
    terminal_end_line(terminal);
    terminal_paragraph(terminal, STYLE_STRONG, 0, "Against %s, %s is %s",
                       contrast->variants[SIDE_OLD]->name, contrast->variants[SIDE_NEW]->name,
                       speedup);
    free(speedup);
    if (contrast->speedup.verdict == VERDICT_SAME && contrast->slow == SIDES)
        return;
    if (contrast->speedup.verdict == VERDICT_SAME)
        terminal_line(terminal, STYLE_PLAIN, "  It does use %s CPU time.",
                      contrast->slow == SIDE_OLD ? "less" : "more");
    terminal_end_line(terminal);
    print_split(terminal, contrast);
    VEC_EACH (hypothesis, contrast->hypotheses) {
        if (hypothesis->is_confirmed || hypothesis->trial)
            terminal_end_line(terminal);
        if (hypothesis->is_confirmed)
            print_labelled(terminal, "Cause", describe_cause(contrast, hypothesis));
        if (hypothesis->trial)
            print_labelled(terminal, hypothesis->is_confirmed ? "Measured" : "Tried",
                           describe_trial(hypothesis));
    }
}

/* Takes over the line. */
static void print_command_line(const struct terminal *terminal, char *line)
{
    terminal_line(terminal, STYLE_PLAIN, "%*s%s", MARGIN, "", line);
    free(line);
}

/* The function that the program has source for, and that changed most. */
static const char *find_main_function(const struct split *split)
{
    const struct breakdown_row *best = NULL;
    for (enum part part = 0; part < PARTS; part++)
        VEC_EACH (row, split->parts[part].sites.rows)
            if (row->line_count && !change_is_noise(row->change) &&
                (!best || llabs(change_amount(row->change)) > llabs(change_amount(best->change))))
                best = row;
    return best ? best->place.name : NULL;
}

/* For the largest difference. */
static void print_next_steps(const struct terminal *terminal, const struct comparison *comparison)
{
    const struct contrast *best = NULL;
    VEC_EACH (contrast, comparison->contrasts)
        if (contrast->variants[SIDE_OLD]->profile_path &&
            contrast->variants[SIDE_NEW]->profile_path &&
            (!best || fabs(log(contrast->speedup.ratio)) > fabs(log(best->speedup.ratio))))
            best = contrast;
    if (!best)
        return;
    const char *old = best->variants[SIDE_OLD]->profile_path,
               *new = best->variants[SIDE_NEW]->profile_path;
    terminal_end_line(terminal);
    terminal_wrap(terminal, STYLE_PLAIN,
                  "Kept NAME.cairn (time) and NAME.heap.cairn for each. Next:", 0);
    char *line = xstrdup("cairn diff --cum");
    command_add_path(&line, old);
    command_add_path(&line, new);
    print_command_line(terminal, line);

    const char *function = find_main_function(&best->split);
    if (function) {
        line = xstrdup("cairn list");
        command_add_function(&line, function);
        command_add_path(&line, best->slow == SIDE_NEW ? new : old);
        print_command_line(terminal, line);
    }

    line = xstrdup("cairn html --open --base");
    command_add_path(&line, old);
    command_add_path(&line, new);
    print_command_line(terminal, line);
}

void print_comparison(const struct terminal *terminal, const struct comparison *comparison)
{
    if (!comparison->variants.count)
        return;
    print_commands(terminal, comparison);
    if (comparison->contrasts.count)
        print_times(terminal, comparison);
    print_problems(terminal, comparison);
    VEC_EACH (contrast, comparison->contrasts) {
        print_contrast(terminal, contrast);
        if (!contrast->calls)
            continue;
        terminal_end_line(terminal);
        print_diff(terminal, contrast->calls->queries, &contrast->calls->diff, NULL);
    }
    print_notes(terminal, &comparison->notes);
    print_next_steps(terminal, comparison);
}
