/* The events of the agent's CPU timers. */
#pragma once

#include "record/drain/source.h"

/* A WIRE_SAMPLE, WIRE_OVERHEAD or WIRE_UNSAMPLED, once the trail holds its stack. */
void samples_apply(struct source *source, struct ledger *ledger, enum wire_kind kind,
                   uint64_t value, uint64_t size);
