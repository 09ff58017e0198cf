/* Starts the agent's timers in a process whose threads are running already. Within a turn. */
#pragma once

#include "dropin/state.h"

void timers_start(struct turn *turn);
