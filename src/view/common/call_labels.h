/* Counts of calls as people read them. Each text is empty if its figure is not known. */
#pragma once

#include "query/aggregate/call_figures.h"
#include "view/common/labels.h"

struct figure figure_calls(struct call_figure figure);    /* 1,024, or 1,024+, or inlined */
struct figure figure_per_call(struct call_figure figure); /* 3.2 ns, or ~1.5 ms if it is rough */

/* "1,024 calls, 3.2 ns each". The caller frees it. */
char *label_calls(struct call_figure figure);

/* The columns beside a cost: the calls, or their CPU time if they are that cost, and the time per
 * call. All three return their width, which is 0 if `figures` is NULL. */
size_t call_columns_width(const struct call_figures *figures);
size_t print_call_titles(const struct terminal *terminal, const struct call_figures *figures);
size_t print_call_columns(const struct terminal *terminal, const struct call_figures *figures,
                          struct call_figure figure);
