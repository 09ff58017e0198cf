/* A program may forbid itself what the agent needs, on pain of death: system calls, or the cycle
 * counter, which strict seccomp takes away too. Recording then ends just before. */
#pragma once

/* The hooks are not exported, since an IFUNC resolver may make a system call before the loader has
 * relocated the agent. */
void sandbox_hook(void);
