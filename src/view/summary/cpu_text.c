#include "view/summary/summary_text.h"

#include "query/select/span.h"
#include "view/common/labels.h"
#include "view/common/terminal.h"

/* A rate below this share of the one asked for is shown beside it. */
#define NEAR_RATE 0.9
/* So many complete stacks are not worth a second line. */
#define NEARLY_ALL 0.99

/* An imported profile has only their number. */
static void add_samples(struct facts *facts, const struct profile *profile,
                        const struct cpu_totals *cpu, bool brief)
{
    const char *source = profile->cpu_source == PROFILE_CPU_TIMER ? "timers" : "perf events";
    bool are_few = cpu->samples < CPU_FEW_SAMPLES, is_own = profile->cpu_source != PROFILE_CPU_OFF;
    char rate[64] = "", asked[64] = "", how[160] = "", after[192];
    if (cpu->samples && !(brief && are_few))
        snprintf(rate, sizeof rate, " at %s Hz", figure_count((uint64_t)(cpu->hz + 0.5)).text);
    if (cpu->hz < NEAR_RATE * profile->cpu_hz && !(brief && are_few))
        snprintf(asked, sizeof asked, ", %s Hz asked", figure_count(profile->cpu_hz).text);
    if (is_own)
        snprintf(how, sizeof how, "%s (%s%s)", rate, source, asked);
    snprintf(after, sizeof after, " sample%s%s", cpu->samples == 1 ? "" : "s", how);
    facts_add(facts, "", figure_count(cpu->samples).text, after);
    if (profile->lost_samples || (is_own && !brief))
        facts_add(facts, "", figure_count(profile->lost_samples).text, " lost");
    if (cpu->samples && are_few)
        facts_add(facts, LABEL_FEW_SAMPLES, "", "");
    if (cpu->samples && is_own)
        facts_offer(facts, brief && share_of(cpu->complete_samples, cpu->samples) >= NEARLY_ALL, "",
                    figure_percent(cpu->complete_samples, cpu->samples).text,
                    " of stacks complete");
}

/* The heading gives the heap's instants, which may not be those of the samples. */
static void add_own_stretch(struct facts *facts, const struct query *query)
{
    struct stretch own = query->span.samples, shown = span_stretch(query, query->metric.name);
    if (own.from == shown.from && own.to == shown.to)
        return;
    char text[96];
    snprintf(text, sizeof text, "from %s to %s", label_point(query, own.from).text,
             label_point(query, own.to).text);
    facts_add(facts, text, "", "");
}

void print_cpu_headline(const struct terminal *terminal, const struct query *query,
                        const struct cpu_totals *cpu, bool brief)
{
    struct facts facts = facts_begin(terminal, "CPU");
    if (cpu->microseconds)
        facts_add(&facts, "", figure_value(cpu->microseconds, PROFILE_UNIT_MICROSECONDS).text, "");
    if (query->profile->cpu_source != PROFILE_CPU_OFF || cpu->samples)
        add_samples(&facts, query->profile, cpu, brief);
    add_own_stretch(&facts, query);
    if (cpu->has_faults)
        facts_offer(&facts, brief, "", figure_count(cpu->faults).text,
                    cpu->faults == 1 ? " page fault" : " page faults");
    if (cpu->overhead_microseconds)
        facts_offer(&facts, brief, "",
                    figure_value(cpu->overhead_microseconds, PROFILE_UNIT_MICROSECONDS).text,
                    " more in Cairn");
    terminal_end_line(terminal);
}
