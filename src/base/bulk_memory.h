#pragma once

/* From now on malloc keeps what is freed and grows in huge pages. For the last phase of a command
 * that fills and drops many large arrays, where page faults would take a third of the time. */
void bulk_memory_begin(void);
