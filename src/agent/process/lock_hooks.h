/* mlockall locks the program's memory alone, so the agent's does not use up RLIMIT_MEMLOCK. */
#pragma once

int mlockall_hook(int flags);
