/* This process's resource limits. */
#pragma once

/* There is a descriptor for each running process, and two for each thread and CPU of one that was
 * running already. A program that is started afterwards inherits the new limit. */
void limits_raise_descriptors(void);
