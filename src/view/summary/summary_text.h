/* The summary that `record` and `report` print. */
#pragma once

#include "query/advice/summary.h"
#include "query/totals/cpu.h"
#include "query/totals/processes.h"
#include "view/common/terminal.h"

/* What fits on one screen, and what `report --full` prints. */
#define SUMMARY_SCREEN \
    ((struct summary_options){.places = 2, .minor_places = 1, .chart = true, .brief = true})
#define SUMMARY_FULL ((struct summary_options){.places = 5, .minor_places = 3, .chart = true})

void print_summary(const struct terminal *terminal, const struct summary *summary);

/* The summary of a whole run, as `cairn report` prints it without options. */
void print_profile_summary(struct terminal terminal, const struct profile *profile,
                           const char *path);

/* The summary's lines about CPU samples. */
void print_cpu_headline(const struct terminal *terminal, const struct query *query,
                        const struct cpu_totals *cpu, bool brief);

/* The summary's table of processes. A few lines, however many processes there are. */
void print_processes(const struct terminal *terminal, const struct profile *profile,
                     const struct process_list *list);

/* The summary's account of resident memory. Begins with an empty line, unless there is nothing to
 * print. A brief summary has only what is needed to keep the heap's figures from misleading. */
void print_resident(const struct terminal *terminal, const struct summary *summary);

/* For a summary with an attachment: the memory from before it, after an empty line; how RSS has
 * changed; and, without the heap, all that is known of memory. */
void print_earlier_memory(const struct terminal *terminal, const struct summary *summary);
void print_rss_change(const struct terminal *terminal, const struct summary *summary);
void print_rss_alone(const struct terminal *terminal, const struct summary *summary,
                     int value_width);

/* The section about what is lost, after an empty line, for a summary that has its tables. */
void print_lost(const struct terminal *terminal, const struct summary *summary, int value_width);

/* The section about waiting, after an empty line, where that explains the run. */
void print_waiting(const struct terminal *terminal, const struct summary *summary, int value_width);

/* A line about memory that was left and not scanned, if there is any. */
void print_unscanned(const struct terminal *terminal, const struct summary *summary);

/* The command of the run, or with --process that process's own. */
void print_what_ran(const struct terminal *terminal, const struct summary *summary);
