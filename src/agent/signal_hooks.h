/* The hooks through which the program sees its own settings for the timers' signal. */
#pragma once

#include <stdbool.h>

/* They are not exported, so a recording without timers has none. False if they could not be put in
 * place. Only while the agent starts. */
bool signal_hook(void);
