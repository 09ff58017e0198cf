#include "view/text/compare_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/labels.h"
#include "view/text/text.h"

#include <math.h>
#include <sys/param.h>

enum {
    CHANGE_WIDTH = 10,
    GAP = 2,
    PART_WIDTH = 11,
    INDENT = CHANGE_WIDTH + GAP, /* of what is under a part */
    MAX_SITES = 4,
    MAX_FUNCTIONS = 3,
    NAME_WIDTH = 44,
    MIN_NAME_WIDTH = 16,
};

/* A place that is under this share of a part's change is not worth a line. */
#define LEAST_SHARE 0.03
#define SEVERAL_CPUS 1.05

static struct figure time_of(int64_t microseconds)
{
    return microseconds ? figure_value(microseconds, PROFILE_UNIT_MICROSECONDS)
                        : (struct figure){"0"};
}

static void print_amount(const struct terminal *terminal, size_t indent, enum style style,
                         struct change change)
{
    terminal_field(terminal, style, (int)(indent + CHANGE_WIDTH),
                   change_amount(change)
                       ? figure_change(change_amount(change), PROFILE_UNIT_MICROSECONDS).text
                       : "0");
    terminal_field(terminal, STYLE_PLAIN, GAP, "");
}

static bool stands_out(struct change change, struct change whole)
{
    return !change_is_noise(change) && (double)llabs(change_amount(change)) >=
                                           LEAST_SHARE * (double)llabs(change_amount(whole));
}

static size_t count_notable(const struct breakdown *breakdown, struct change whole, size_t most)
{
    size_t count = 0;
    while (count < MIN(breakdown->rows.count, most) &&
           stands_out(breakdown->rows.items[count].change, whole))
        count++;
    return count;
}

static void append(char **text, char *more)
{
    char *longer = xasprintf("%s%s", *text, more);
    free(more);
    free(*text);
    *text = longer;
}

/* "trim.cpp:33 (−480 ms), :38 (−95 ms)". A line that is all of the change needs no figure. */
static char *describe_lines(const struct breakdown_row *row, enum profile_unit unit)
{
    size_t count = MIN(row->line_count, 1);
    while (count < row->line_count && stands_out(row->lines[count].change, row->change))
        count++;
    if (!count)
        return label_source(&row->place, BY_FUNCTION);
    bool is_whole = count == 1 &&
                    share_of(change_amount(row->lines[0].change), change_amount(row->change)) > 0.9;
    char *text = xstrdup("");
    for (const struct place_change *line = row->lines; line < row->lines + count; line++) {
        bool follows = line > row->lines;
        append(&text, xstrdup(follows ? ", " : ""));
        append(&text, follows && line[-1].place.file == line->place.file
                          ? xasprintf(":%u", line->place.line)
                          : label_source(&line->place, BY_LINE));
        if (!is_whole)
            append(&text,
                   xasprintf(" (%s)", figure_change(change_amount(line->change), unit).text));
    }
    return text;
}

static void print_site(const struct terminal *terminal, const struct breakdown_row *row)
{
    print_amount(terminal, INDENT - GAP, STYLE_PLAIN, row->change);
    size_t room = terminal_room(terminal, INDENT + CHANGE_WIDTH + GAP);
    char *lines = describe_lines(row, PROFILE_UNIT_MICROSECONDS);
    char *name =
        shorten_function(row->place.name, MAX(MIN_NAME_WIDTH, room - MIN(room, text_width(lines))));
    char *source = shorten_text(lines, room - MIN(room - 1, text_width(name)));
    terminal_field(terminal, STYLE_STRONG, 0, name);
    terminal_line(terminal, STYLE_SOURCE, "%s%s", *source ? "  " : "", source);
    free(source);
    free(name);
    free(lines);
}

/* Takes over the text. */
static void print_detail(const struct terminal *terminal, char *text)
{
    if (*text)
        terminal_paragraph(terminal, STYLE_FAINT, INDENT, "%s", text);
    free(text);
}

/* What its places are measured against: in a part that stayed the same, the whole difference. */
static struct change yardstick(const struct split *split, const struct split_part *part)
{
    return change_is_noise(part->change) ? split->elapsed : part->change;
}

static void print_sites(const struct terminal *terminal, const struct split *split, enum part which)
{
    const struct split_part *part = &split->parts[which];
    size_t count = count_notable(&part->sites, yardstick(split, part), MAX_SITES);
    for (size_t i = 0; i < count; i++)
        print_site(terminal, &part->sites.rows.items[i]);
    struct change rest = breakdown_rest(&part->sites, count, part->change);
    if (count && llabs(change_amount(rest)) > BREAKDOWN_MAX_ROWS) { /* more than rounding leaves */
        print_amount(terminal, INDENT - GAP, STYLE_FAINT, rest);
        terminal_line(terminal, STYLE_FAINT, "%s",
                      which == PART_WAITING ? "for a CPU, for threads, and elsewhere"
                                            : "elsewhere");
    }
}

static bool is_a_site(const struct split_part *part, const char *name)
{
    size_t count = count_notable(&part->sites, part->change, MAX_SITES);
    for (size_t i = 0; i < count; i++)
        if (part->sites.rows.items[i].place.name == name)
            return true;
    return false;
}

/* Those that changed, unless they are listed as sites already. */
static char *describe_functions(const struct split_part *part, const char *lead)
{
    char *text = xstrdup("");
    size_t count = count_notable(&part->functions, part->change, MAX_FUNCTIONS);
    for (const struct breakdown_row *row = part->functions.rows.items; count--; row++) {
        if (is_a_site(part, row->place.name))
            continue;
        char *name = shorten_function(row->place.name, NAME_WIDTH);
        append(&text, xasprintf("%s%s %s → %s", *text ? ", " : lead, name,
                                time_of(row->change.old).text, time_of(row->change.new).text));
        free(name);
    }
    return text;
}

/* Two allocators have no functions in common, so each gets a list of its costliest. */
static char *describe_own_functions(const struct breakdown *functions, enum side side,
                                    const char *variant_name)
{
    char *text = xstrdup("");
    bool listed[BREAKDOWN_MAX_ROWS] = {0};
    for (int i = 0; i < MAX_FUNCTIONS; i++) {
        const struct breakdown_row *best = NULL;
        VEC_EACH (row, functions->rows)
            if (!listed[row - functions->rows.items] &&
                change_on(row->change, side) > (best ? change_on(best->change, side) : 0))
                best = row;
        if (!best)
            break;
        listed[best - functions->rows.items] = true;
        char *name = shorten_function(best->place.name, NAME_WIDTH);
        append(&text, xasprintf("%s%s%s %s", i ? "" : variant_name, i ? ", " : ": ", name,
                                time_of(change_on(best->change, side)).text));
        free(name);
    }
    return text;
}

static char *describe_faults(const struct split *split)
{
    struct change faults = split->faults;
    char *text = xasprintf("page faults %s → %s", figure_count((uint64_t)faults.old).text,
                           figure_count((uint64_t)faults.new).text);
    size_t count = change_is_noise(faults) ? 0 : count_notable(&split->fault_sites, faults, 2);
    for (const struct breakdown_row *row = split->fault_sites.rows.items; count--; row++) {
        char *name = shorten_function(row->place.name, NAME_WIDTH);
        char *source = label_source(row->line_count ? &row->lines[0].place : &row->place, BY_LINE);
        append(&text, xasprintf(", %s under %s%s%s",
                                figure_change(change_amount(row->change), PROFILE_UNIT_COUNT).text,
                                name, *source ? " " : "", source));
        free(source);
        free(name);
    }
    return text;
}

static bool has_two_busy_allocators(const struct contrast *contrast)
{
    struct change allocator = contrast->split.parts[PART_ALLOCATOR].change,
                  cpu = contrast->split.cpu;
    return (contrast->variants[SIDE_OLD]->library || contrast->variants[SIDE_NEW]->library) &&
           fmax(share_of(allocator.old, cpu.old), share_of(allocator.new, cpu.new)) >=
               2 * LEAST_SHARE;
}

static void print_part(const struct terminal *terminal, const struct contrast *contrast,
                       enum part which)
{
    static const char *const leads[PARTS] = {
        [PART_KERNEL] = "entered from ", [PART_PROGRAM] = "in ", [PART_WAITING] = "blocked in "};
    const struct split *split = &contrast->split;
    const struct split_part *part = &split->parts[which];
    bool is_noise = change_is_noise(part->change);
    print_amount(terminal, 0, is_noise ? STYLE_FAINT : STYLE_FIGURE, part->change);
    terminal_field(terminal, is_noise ? STYLE_PLAIN : STYLE_STRONG, -PART_WIDTH, part_names[which]);
    terminal_line(terminal, is_noise ? STYLE_FAINT : STYLE_PLAIN, "%s → %s%s",
                  time_of(part->change.old).text, time_of(part->change.new).text,
                  is_noise ? " · within noise" : "");

    /* In a part that stayed the same, one place may still have gained what another lost. */
    print_sites(terminal, split, which);
    if (which == PART_ALLOCATOR && (!is_noise || has_two_busy_allocators(contrast))) {
        EACH_SIDE (side)
            print_detail(terminal, describe_own_functions(&part->functions, side,
                                                          contrast->variants[side]->name));
    } else if (!is_noise) {
        if (which == PART_KERNEL)
            print_detail(terminal, describe_faults(split));
        print_detail(terminal, describe_functions(part, leads[which]));
        if (which == PART_WAITING && !count_notable(&part->sites, part->change, 1))
            print_detail(terminal,
                         xstrdup("for a CPU or for other threads; no blocking call stands out"));
    }
}

void print_split(const struct terminal *terminal, const struct contrast *contrast)
{
    const struct split *split = &contrast->split;
    int64_t amount = change_amount(split->elapsed);
    terminal_print(terminal, STYLE_PLAIN,
                   amount <= 0 ? "  Where the %s went" : "  Where the extra %s go",
                   time_of(llabs(amount)).text);
    if (split->cpus >= SEVERAL_CPUS)
        terminal_print(terminal, STYLE_FAINT, " (CPU time ÷ %.2f CPUs in use)", split->cpus);
    terminal_end_line(terminal);
    for (enum part part = 0; part < PARTS; part++)
        if (part != PART_ALLOCATOR || split->has_profiles)
            print_part(terminal, contrast, part);
}
