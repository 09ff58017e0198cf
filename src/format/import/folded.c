/* Folded stacks: a line has names from the root, joined by semicolons, then a weight. */
#include "format/import/common/lines.h"
#include "format/import/parsers.h"

#include <ctype.h>
#include <string.h>

#define METRIC_WEIGHT "weight"
#define METRIC_MICROWEIGHT "microweight"

enum { MILLION = 1000000 };

struct weight {
    uint32_t row;
    uint32_t millionths;
    uint64_t whole;
};

struct folded {
    struct builder *builder;
    uint32_t thread;
    VEC(struct weight) weights;
    bool has_fractions, has_single_weight;

    /* The line before. Neighbours share most of their frames, which then need no look-up. */
    VEC(char) last_names;
    VEC(uint32_t) last_stacks;
};

/* The last word, if a space precedes it and it looks like a number; else NULL. */
static char *find_weight(char *line)
{
    char *word = line + strlen(line);
    while (word > line && strchr("0123456789.,-+eE", word[-1]))
        word--;
    return word > line && isblank((uint8_t)word[-1]) && strpbrk(word, "0123456789") ? word : NULL;
}

static bool is_comment(char *line)
{
    return line[0] == '#' && (line[1] == ' ' || !find_weight(line));
}

bool is_folded(struct bytes head)
{
    enum { LONG_LINE = 4096 }; /* its weight may lie beyond the head */
    struct lines lines = lines_begin(head);
    char *line;
    while ((line = lines_next(&lines)) && is_comment(line))
        ;
    bool fits = line && (find_weight(line) || (strlen(line) > LONG_LINE && strchr(line, ';')));
    return lines_end_trial(&lines, fits);
}

static bool parse_weight(char *word, struct weight *weight, struct error *error)
{
    char *at = word;
    if (*at == '-')
        return expected("a weight that is not negative", word, error);
    if (*at != '.' && !take_value(&at, &weight->whole, error))
        return false;
    if (*at == '.')
        for (uint32_t scale = MILLION; isdigit((uint8_t) * ++at); scale /= 10)
            weight->millionths += scale == 1 ? *at >= '5' : scale / 10 * (uint32_t)(*at - '0');
    return !*at || expected("a weight such as 12 or 0.5", word, error);
}

/* How many frames at the start of `names` the line before had too. Moves past them. */
static size_t skip_shared_frames(const struct folded *folded, char **names)
{
    const char *last = folded->last_names.items;
    char *start = *names;
    size_t count = 0;
    for (size_t i = 0; last && start[i] && start[i] == last[i]; i++) {
        if (start[i] == ';') {
            count++;
            *names = start + i + 1;
        }
    }
    return count;
}

static uint32_t parse_stack(struct folded *folded, char *names)
{
    struct builder *builder = folded->builder;
    char *rest = names;
    size_t depth = folded->last_stacks.count = skip_shared_frames(folded, &rest);
    size_t size = strlen(names) + 1;
    VEC_RESERVE(folded->last_names, size);
    memcpy(folded->last_names.items, names, size);

    uint32_t stack = depth ? folded->last_stacks.items[depth - 1] : 0;
    for (const char *name; !builder->refusal && (name = strsep(&rest, ";"));) {
        name = *name ? name : "[unknown]";
        struct profile_frame frame = {
            .function = builder_function(builder, name, *name == '[' ? "" : name)};
        stack = builder_stack(builder, stack, builder_location(builder, PROFILE_NONE, frame));
        VEC_PUSH(folded->last_stacks, stack);
    }
    return stack;
}

static bool parse_line(struct folded *folded, char *line, struct error *error)
{
    char *word = find_weight(line);
    struct weight weight = {0};
    if (!word)
        return FAIL(error, "expected a space and a weight at the end of the line");
    if (!parse_weight(word, &weight, error))
        return false;
    while (word > line && isblank((uint8_t)word[-1]))
        *--word = '\0';
    folded->has_single_weight |= !find_weight(line);
    folded->has_fractions |= weight.millionths != 0;
    weight.row = builder_row(folded->builder, folded->thread, parse_stack(folded, line));
    VEC_PUSH(folded->weights, weight);
    return builder_check(folded->builder, error);
}

/* Values are integers, so fractions need a smaller unit. */
static void add_fractions(struct folded *folded)
{
    struct builder *builder = folded->builder;
    uint32_t exact = builder_metric(builder, METRIC_MICROWEIGHT, PROFILE_UNIT_COUNT);
    uint32_t rounded = builder_metric(builder, METRIC_WEIGHT, PROFILE_UNIT_COUNT);
    builder->metrics.items[rounded].divisor = MILLION;
    VEC_EACH (weight, folded->weights) {
        if (weight->whole >= INT64_MAX / MILLION) {
            builder->refusal = "weights with decimals must be below 9,223,372,036,854";
            return;
        }
        builder_add(builder, weight->row, exact, weight->whole * MILLION + weight->millionths);
        builder_add(builder, weight->row, rounded, weight->whole * MILLION + weight->millionths);
    }
    notes_add(&builder->profile->notes, NOTE_IMPORT,
              "The weights have decimals: '" METRIC_MICROWEIGHT "' counts them in "
              "millionths, and '" METRIC_WEIGHT "' is rounded.");
}

bool parse_folded(struct builder *builder, struct bytes content,
                  __attribute__((unused)) const struct import_options *options, struct error *error)
{
    struct folded folded = {.builder = builder, .thread = builder_sole_thread(builder)};
    struct lines lines = lines_begin(content);
    bool ok = true;
    for (char *line; ok && (line = lines_next(&lines));)
        ok = is_comment(line) || parse_line(&folded, line, error);
    ok = lines_end(&lines, ok, error);
    if (ok && folded.weights.count && !folded.has_single_weight)
        ok = FAIL(error, "every line has two weights, as in a differential flame graph; give the "
                         "two original files to 'cairn diff'");
    if (ok && folded.has_fractions) {
        add_fractions(&folded);
    } else if (ok) {
        uint32_t metric = builder_metric(builder, METRIC_WEIGHT, PROFILE_UNIT_COUNT);
        VEC_EACH (weight, folded.weights)
            builder_add(builder, weight->row, metric, weight->whole);
    }
    VEC_FREE(folded.weights);
    VEC_FREE(folded.last_names);
    VEC_FREE(folded.last_stacks);
    return ok;
}
