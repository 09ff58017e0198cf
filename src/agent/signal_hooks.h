/* The hooks through which the program sees its own settings for the timers' signal. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* They are not exported, so a recording without timers has none. False if they could not be put in
 * place. Only once, and as agent/redirect.h says. */
bool signal_hook(void);

/* Treats the handlers from before the signal was taken as the hooks treat later ones. */
void signal_widen_handlers(void);

/* The hook on sigaltstack. */
int signal_set_stack(const stack_t *stack, stack_t *old);

/* Whether a sample could overrun it. */
bool signal_stack_is_small(const stack_t *stack);
