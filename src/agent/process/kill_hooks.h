/* Notes when the program signals another process, which then counts as alive up to that instant. */
#pragma once

void kill_hook(void);
