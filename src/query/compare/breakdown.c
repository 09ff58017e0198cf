#include "query/compare/breakdown.h"

#include "base/memory.h"
#include "base/order.h"

#include <math.h>

/* There are many places, so at two deviations several would stand out by chance. */
enum { NOISE_DEVIATIONS = 3 };

/* Sampling costs cache misses and kernel time, and not evenly. So a place's share in a recorded run
 * stands for that in a plain one only to about this part of itself. */
#define RECORDING_BIAS 0.05

bool matched_code_init(struct matched_code *code, const struct profile *const profiles[SIDES])
{
    struct error unused = {0};
    if (!query_pair_init(code->queries, profiles[SIDE_OLD], profiles[SIDE_NEW],
                         &(struct query_options){.metric = METRIC_CPU}, &unused))
        return false;
    code->functions = matching_build(code->queries, BY_FUNCTION);
    code->lines = matching_build(code->queries, BY_LINE);
    return true;
}

void matched_code_free(struct matched_code *code)
{
    matching_free(&code->lines);
    matching_free(&code->functions);
    EACH_SIDE (side)
        query_free(&code->queries[side]);
}

/* A share of 0 or 1 in few samples is not certain, so its variance is taken with one more sample
 * on either side. */
static double variance_of_share(double share, double samples)
{
    double cautious = (share * samples + 1) / (samples + 2);
    return cautious * (1 - cautious) / (samples + 2) + pow(RECORDING_BIAS * share * (1 - share), 2);
}

struct change change_portion(struct change whole, const double shares[SIDES],
                             const double samples[SIDES])
{
    double wholes[SIDES] = {(double)whole.old, (double)whole.new};
    double squared = pow((double)whole.noise * fmax(shares[SIDE_OLD], shares[SIDE_NEW]), 2);
    EACH_SIDE (side)
        squared += pow(NOISE_DEVIATIONS * wholes[side], 2) *
                   variance_of_share(shares[side], samples[side]);
    return (struct change){(int64_t)(wholes[SIDE_OLD] * shares[SIDE_OLD]),
                           (int64_t)(wholes[SIDE_NEW] * shares[SIDE_NEW]),
                           llround(fmax(1, sqrt(squared)))};
}

struct tally {
    double shares[SIDES];
    uint32_t match, function; /* its own number, and its function's */
    struct change change;
};

static uint32_t match_of(struct matching *matching, enum side side, struct call call)
{
    return matching->match_of_place[side][places_of_call(&matching->places[side], call)];
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    int order = change_is_noise(a->change) - change_is_noise(b->change);
    int64_t more = llabs(change_amount(b->change)) - llabs(change_amount(a->change));
    return order ? order : more ? ORDER(more, 0) : ORDER(a->match, b->match);
}

/* Those of the matching's places that have a cost, in order. The caller frees them. */
static struct tally *rank(struct matched_code *code, struct matching *matching,
                          const struct charges charges[SIDES], struct change whole, size_t *count)
{
    struct tally *tallies = xcalloc(matching->all.count, sizeof *tallies);
    EACH_SIDE (side) {
        VEC_EACH (charge, charges[side].all) {
            if (!charge->call.stack)
                continue;
            struct tally *tally = &tallies[match_of(matching, side, charge->call)];
            tally->shares[side] += charge->weight / charges[side].total;
            tally->function = match_of(&code->functions, side, charge->call);
        }
    }
    double samples[SIDES] = {charges[SIDE_OLD].samples, charges[SIDE_NEW].samples};
    *count = 0;
    for (uint32_t i = 0; i < matching->all.count; i++) {
        tallies[i].match = i;
        tallies[i].change = change_portion(whole, tallies[i].shares, samples);
        if (tallies[i].change.old || tallies[i].change.new)
            tallies[(*count)++] = tallies[i];
    }
    qsort(tallies, *count, sizeof *tallies, compare_tallies);
    return tallies;
}

static const char *keep(struct string_table *texts, const char *text)
{
    return string_table_get(texts, string_table_add(texts, text));
}

/* As the side has it where it costs more. */
static struct place copy_place(const struct matching *matching, const struct tally *tally,
                               struct string_table *texts)
{
    enum side side = tally->change.old >= tally->change.new ? SIDE_OLD : SIDE_NEW;
    const struct place *place = &matching->all.items[tally->match].sides[side];
    return (struct place){.name = keep(texts, place->name),
                          .file = keep(texts, place->file),
                          .line = place->line,
                          .module = keep(texts, place->module)};
}

struct breakdown breakdown_build(struct matched_code *code, const struct charges charges[SIDES],
                                 struct change whole, struct string_table *texts)
{
    size_t function_count, line_count;
    struct tally *functions = rank(code, &code->functions, charges, whole, &function_count);
    struct tally *lines = rank(code, &code->lines, charges, whole, &line_count);
    struct breakdown breakdown = {0};
    for (size_t i = 0; i < function_count && i < BREAKDOWN_MAX_ROWS; i++) {
        struct breakdown_row row = {.place = copy_place(&code->functions, &functions[i], texts),
                                    .change = functions[i].change};
        for (size_t j = 0; j < line_count && row.line_count < BREAKDOWN_MAX_LINES; j++) {
            if (lines[j].function != functions[i].match)
                continue;
            struct place place = copy_place(&code->lines, &lines[j], texts);
            if (place.line)
                row.lines[row.line_count++] = (struct place_change){place, lines[j].change};
        }
        VEC_PUSH(breakdown.rows, row);
    }
    free(lines);
    free(functions);
    return breakdown;
}
