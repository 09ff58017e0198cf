/* The summary's lines about CPU samples. */
#pragma once

#include "query/cpu.h"
#include "view/terminal.h"

void print_cpu_headline(const struct terminal *terminal, const struct query *query,
                        const struct cpu_totals *cpu, bool brief);
