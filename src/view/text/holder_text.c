#include "view/text/holder_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/text/text.h"

#include <string.h>
#include <sys/param.h>

enum {
    GAP = 2,
    GROWTH_WIDTH = 7,
    MIN_NAME_WIDTH = 24, /* a name is cut below this only when nothing else is left */
    MIN_TYPE_WIDTH = 16,
    MAX_FUNCTION_WIDTH = 32,
    MIN_WIDTH_FOR_SIDES = 100,
};

/* A main part that has less than this says how much it has. */
#define NEARLY_ALL 0.9

struct printer {
    const struct terminal *terminal;
    const struct holder_tree *tree;
    struct cost_columns columns;
    int blocks_width;                     /* 0 leaves them out */
    bool continues[HOLDER_MAX_DEPTH + 1]; /* by level: a sibling is still to come */
};

/* What follows the figures, in this order. The printer owns the texts, and each may be empty. */
enum { WORD_NAME, WORD_TYPE, WORD_DECLARATION, WORD_ELEMENTS, WORD_ORIGIN, WORDS };

static const enum style word_styles[WORDS] = {STYLE_STRONG, STYLE_PLAIN, STYLE_SOURCE, STYLE_PLAIN,
                                              STYLE_FAINT};

const char *label_moment(enum profile_moment moment, const struct profile *profile)
{
    return moment == MOMENT_PEAK                       ? "near the peak"
           : profile->ending == PROFILE_ENDING_RUNNING ? "now"
                                                       : "at exit";
}

static struct figure label_part(int64_t part, int64_t whole)
{
    struct figure label = {""};
    if (share_of(part, whole) < NEARLY_ALL && whole)
        snprintf(label.text, sizeof label.text, "%.0f%% ", MAX(1, 100 * share_of(part, whole)));
    return label;
}

/* The brief form has the line without its function. */
static char *describe_origin(const struct holder_node *node, bool is_brief)
{
    if (!node->main_line.name)
        return xstrdup("");
    struct figure part = label_part(node->main_line_bytes, change_amount(node->bytes));
    bool is_named_after_it = text_starts_with(node->holder->name, "[from ") &&
                             strstr(node->holder->name, node->main_line.name);
    char *place = (is_brief || is_named_after_it) && node->main_line.line
                      ? label_source(&node->main_line, BY_LINE)
                  : is_named_after_it ? xstrdup("")
                  : is_brief          ? shorten_function(node->main_line.name, MIN_TYPE_WIDTH)
                                      : label_place(&node->main_line, MAX_FUNCTION_WIDTH);
    char *text = *place ? xasprintf("%s%s %s", part.text, is_named_after_it ? "at" : "from", place)
                        : xstrdup("");
    free(place);
    return text;
}

static char *describe_declaration(const struct holder_path *holder, bool is_brief)
{
    struct place place = {.name = "", .file = holder->file, .line = holder->line, .module = ""};
    char *source = is_brief ? xstrdup("") : label_source(&place, BY_LINE);
    char *scope = shorten_function(holder->is_variable ? holder->scope : "", MAX_FUNCTION_WIDTH);
    const char *role = strcmp(holder->kind, "thread-local") == 0 ? "thread-local"
                       : *scope                                  ? "in "
                                                                 : "";
    char *text = xasprintf("%s%s%s%s", role, *role == 'i' ? scope : "",
                           *role && *source ? ", " : "", source);
    free(scope);
    free(source);
    return text;
}

static char *describe_elements(const struct holder_node *node)
{
    if (node->main_holder) {
        char *holder = shorten_text(node->main_holder, 2 * (size_t)MIN_NAME_WIDTH);
        char *text =
            xasprintf("%sin %s",
                      label_part(node->main_holder_bytes, change_amount(node->bytes)).text, holder);
        free(holder);
        return text;
    }
    if (!node->elements)
        return xstrdup("");
    char *type = shorten_function(node->holder->element_type, MAX_FUNCTION_WIDTH);
    bool is_type = *type && strcmp(type, HOLDER_ENTRIES) != 0;
    const char *noun = *type ? type : node->elements == 1 ? "item" : "items";
    char *text = xasprintf("%s %s%s", figure_count((uint64_t)node->elements).text,
                           is_type ? "× " : "", noun);
    free(type);
    return text;
}

static size_t measure_words(char *const words[WORDS])
{
    size_t width = text_width(words[WORD_NAME]);
    for (size_t i = WORD_NAME + 1; i < WORDS; i++)
        width += *words[i] ? GAP + text_width(words[i]) : 0;
    return width;
}

static void replace(char **word, char *text)
{
    free(*word);
    *word = text;
}

/* Cuts a word by as much as the line is too long, but not below `least`. */
static void shrink(char *words[WORDS], size_t word, size_t room, size_t least)
{
    size_t width = text_width(words[word]), excess = measure_words(words) - room;
    if (width > least)
        replace(&words[word],
                shorten_function(words[word], MAX(width - MIN(excess, width), least)));
}

/* What tells the least goes first. */
static void fit_words(char *words[WORDS], const struct holder_node *node, size_t room)
{
#define IS_TOO_LONG (measure_words(words) > room)
    if (IS_TOO_LONG && *words[WORD_ORIGIN])
        replace(&words[WORD_ORIGIN], describe_origin(node, true));
    if (IS_TOO_LONG && !node->main_holder)
        *words[WORD_ELEMENTS] = '\0';
    if (IS_TOO_LONG)
        shrink(words, WORD_TYPE, room, MIN_TYPE_WIDTH);
    if (IS_TOO_LONG)
        replace(&words[WORD_DECLARATION], describe_declaration(node->holder, true));
    if (IS_TOO_LONG)
        shrink(words, WORD_NAME, room, MIN_NAME_WIDTH);
    for (size_t word = WORDS - 1; word > WORD_NAME && IS_TOO_LONG; word--)
        *words[word] = '\0';
    if (IS_TOO_LONG)
        shrink(words, WORD_NAME, room, 1);
#undef IS_TOO_LONG
}

/* Where the children that are shown make up nearly all of it, they say where it came from. */
static bool is_explained_below(const struct holder_node *node)
{
    double shown = 0;
    for (size_t i = 0; i < node->child_count; i++)
        shown += (double)llabs(change_amount(node->children[i].bytes));
    return node->child_count && shown >= NEARLY_ALL * (double)llabs(change_amount(node->bytes));
}

static void print_words(const struct terminal *terminal, size_t used,
                        const struct holder_node *node, bool is_alone)
{
    const struct holder_path *holder = node->holder;
    bool has_real_name = *holder->type || strcmp(holder->kind, "objects") != 0;
    char *words[WORDS] = {
        [WORD_NAME] = text_printable(is_alone ? node->path : holder->name, ""),
        [WORD_TYPE] = text_printable(strcmp(holder->type, holder->name) ? holder->type : "", ""),
        [WORD_DECLARATION] = describe_declaration(holder, false),
        [WORD_ELEMENTS] = describe_elements(node),
        [WORD_ORIGIN] = !is_alone && has_real_name && is_explained_below(node)
                            ? xstrdup("")
                            : describe_origin(node, false),
    };
    fit_words(words, node, terminal_room(terminal, used));
    for (size_t i = 0; i < WORDS; i++) {
        if (*words[i])
            terminal_print(terminal, word_styles[i], "%*s%s", i ? GAP : 0, "", words[i]);
        free(words[i]);
    }
    terminal_end_line(terminal);
}

static bool shows_sides(const struct printer *printer)
{
    return printer->terminal->width >= MIN_WIDTH_FOR_SIDES;
}

static size_t print_change(const struct printer *printer, enum style style, struct change bytes)
{
    const struct terminal *terminal = printer->terminal;
    int width = printer->columns.value_width + 1;
    enum style rest = style == STYLE_FAINT ? style : STYLE_PLAIN;
    size_t used = terminal_field(terminal, style, width,
                                 figure_change(change_amount(bytes), PROFILE_UNIT_BYTES).text);
    used += terminal_field(terminal, rest, 1 + GROWTH_WIDTH, figure_growth(bytes).text);
    EACH_SIDE (side) {
        int64_t value = change_on(bytes, side);
        if (shows_sides(printer))
            used += terminal_field(terminal, value ? rest : STYLE_FAINT, width,
                                   value ? figure_bytes((uint64_t)value).text : "–");
    }
    return used + terminal_field(terminal, STYLE_PLAIN, GAP, "");
}

static size_t print_figures(const struct printer *printer, enum style style, struct change bytes,
                            struct change blocks)
{
    const struct terminal *terminal = printer->terminal;
    if (holder_tree_compares(printer->tree))
        return print_change(printer, style, bytes);
    size_t used = print_cost(terminal, &printer->columns, style, bytes.new);
    if (printer->blocks_width)
        used +=
            terminal_print(terminal, style == STYLE_FAINT ? style : STYLE_PLAIN, "%*s%*s",
                           printer->blocks_width, figure_count((uint64_t)blocks.new).text, GAP, "");
    return used;
}

/* Roots have no lines before them. */
static size_t print_lines(const struct printer *printer, size_t used, size_t level)
{
    return print_tree_lines(printer->terminal, used, printer->continues + 1, level, true);
}

/* Below a root, what was cut gets a row only if together it would have earned one. */
static bool has_other_row(const struct printer *printer, const struct holder_node *node)
{
    const struct holder_tree *tree = printer->tree;
    int64_t amount = llabs(change_amount(node->other_bytes));
    return amount &&
           (node == &tree->root ||
            (node->child_count &&
             share_of(amount, llabs(change_amount(tree->root.bytes))) >= tree->options.threshold));
}

static void print_children(struct printer *printer, const struct holder_node *node, size_t level)
{
    bool has_other = has_other_row(printer, node);
    for (size_t i = 0; i < node->child_count; i++) {
        const struct holder_node *child = &node->children[i];
        printer->continues[level] = i + 1 < node->child_count || has_other;
        size_t used = print_figures(printer, STYLE_FIGURE, child->bytes, child->blocks);
        print_words(printer->terminal, print_lines(printer, used, level), child, false);
        print_children(printer, child, level + 1);
    }
    if (!has_other)
        return;
    printer->continues[level] = false;
    print_lines(printer, print_figures(printer, STYLE_FAINT, node->other_bytes, node->other_blocks),
                level);
    terminal_line(
        printer->terminal, STYLE_FAINT, "%s other %s%s", figure_count(node->other_count).text,
        printer->tree->options.by_type ? "type" : "holder", node->other_count == 1 ? "" : "s");
}

static void print_titles(const struct printer *printer)
{
    const struct terminal *terminal = printer->terminal;
    int width = printer->columns.value_width + 1;
    if (holder_tree_compares(printer->tree)) {
        terminal_field(terminal, STYLE_FAINT, width, "change");
        if (shows_sides(printer))
            terminal_print(terminal, STYLE_FAINT, "%*s%*s", 1 + GROWTH_WIDTH + width, "old", width,
                           "new");
    } else {
        print_cost_title(terminal, &printer->columns, "held");
        terminal_field(terminal, STYLE_FAINT, printer->blocks_width, "blocks");
    }
    terminal_end_line(terminal);
}

static void add_nearness(struct facts *facts, const struct scan_set *scans)
{
    if (scans->kind != MOMENT_PEAK || !scans->peak_bytes)
        return;
    char *after = xasprintf(" of %s %s", scans->process_count > 1 ? "their peaks," : "the peak of",
                            figure_bytes((uint64_t)scans->peak_bytes).text);
    facts_add(facts, "scanned at ", figure_percent(scans->bytes, scans->peak_bytes).text, after);
    free(after);
}

static struct facts print_title(const struct terminal *terminal, const struct holder_tree *tree,
                                const char *indent)
{
    const struct scan_set *scans = &tree->scans[SIDE_NEW];
    struct change total = tree->root.bytes;
    bool compares = holder_tree_compares(tree);
    bool is_mark = scans->kind == MOMENT_MARK;
    const char *moment = is_mark ? scans->name
                         : compares && scans->kind == MOMENT_END
                             ? "at the end"
                             : label_moment(scans->kind, tree->queries[SIDE_NEW]->profile);
    struct facts facts = {terminal, terminal_print(terminal, STYLE_STRONG, "%sHeld %s%s: ", indent,
                                                   is_mark ? "at " : "", moment)};
    if (compares)
        facts.used +=
            terminal_print(terminal, STYLE_PLAIN, "%s → ", figure_bytes((uint64_t)total.old).text);
    facts.used += terminal_field(terminal, compares ? STYLE_PLAIN : STYLE_FIGURE, 0,
                                 figure_bytes((uint64_t)total.new).text);
    if (!compares)
        add_nearness(&facts, scans);
    else if (change_amount(total))
        facts_add(&facts, "", figure_change(change_amount(total), PROFILE_UNIT_BYTES).text, "");
    else
        facts_add(&facts, "no change", "", "");
    return facts;
}

static void print_heading_of(const struct terminal *terminal, const struct holder_tree *tree)
{
    const struct scan_set *scans = &tree->scans[SIDE_NEW];
    int64_t total = tree->root.bytes.new;
    struct facts facts = print_title(terminal, tree, "");
    if (scans->time_ns != TIME_UNKNOWN && !holder_tree_compares(tree) && scans->kind != MOMENT_END)
        facts_add(&facts, "at ", scans->is_end ? "the end" : figure_duration(scans->time_ns).text,
                  "");
    if (scans->process_count > 1)
        facts_add(&facts, "", figure_count(scans->process_count).text, " processes");
    if (total)
        facts_add(&facts, "", figure_percent(tree->typed_bytes.new, total).text, " has a type");
    terminal_end_line(terminal);
    char *share = xasprintf("%s of %s", figure_percent(total, scans->bytes).text,
                            figure_bytes((uint64_t)scans->bytes).text);
    const struct query *query = tree->queries[SIDE_NEW];
    print_selection(terminal, query, query->options.focus || query->options.ignore ? share : NULL);
    free(share);
}

static struct printer begin_printing(const struct terminal *terminal,
                                     const struct holder_tree *tree)
{
    struct change total = tree->root.bytes;
    return (struct printer){
        terminal, tree, .columns = cost_columns_for(PROFILE_UNIT_BYTES, MAX(total.old, total.new))};
}

void print_holders(const struct terminal *terminal, const struct holder_tree *tree)
{
    print_heading_of(terminal, tree);
    struct printer printer = begin_printing(terminal, tree);
    if (!tree->root.child_count && !has_other_row(&printer, &tree->root))
        return;
    printer.blocks_width =
        (int)MAX(strlen("blocks"), strlen(figure_count((uint64_t)tree->root.blocks.new).text));
    terminal_end_line(terminal);
    print_titles(&printer);
    print_children(&printer, &tree->root, 0);
}

void print_holder_outline(const struct terminal *terminal, const struct holder_tree *tree,
                          const holder_list *outline, int value_width)
{
    struct printer printer = begin_printing(terminal, tree);
    printer.columns.value_width = value_width;
    print_title(terminal, tree, holder_tree_compares(tree) ? "" : "  ");
    terminal_end_line(terminal);
    VEC_EACH (node, *outline)
        print_words(terminal,
                    print_figures(&printer, STYLE_FIGURE, (*node)->bytes, (*node)->blocks), *node,
                    true);
}
