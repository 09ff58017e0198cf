/* The wait at exit comes after the destructors. Threads that still run would meanwhile trip over
 * what those have destroyed, where without Cairn the process would be gone first. So a thread that
 * faults then stands still, as if it had got no more CPU time. */
#pragma once

#include <stdbool.h>

/* In the thread that exits. It holds until the process ends. If that takes over a second, apart
 * from waits for the recorder, a fault takes its course. */
void late_faults_defer(void);

void late_faults_set_waiting(bool is_waiting);
