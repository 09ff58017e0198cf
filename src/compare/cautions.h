/* What a reader should know before trusting a comparison. */
#pragma once

#include "compare/comparison.h"

void cautions_add(struct comparison *comparison);
