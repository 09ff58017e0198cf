/* The recorder that the gperftools drop-in starts for one process. */
#pragma once

/* Answers the mailbox until no profile is on, or the process has ended. Returns the exit status. */
int dropin_serve(void);
