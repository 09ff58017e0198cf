/* Histograms as bars. */
#pragma once

#include "query/histograms.h"
#include "view/terminal.h"

void print_histograms(const struct terminal *terminal, const struct histograms *histograms,
                      int indent);
