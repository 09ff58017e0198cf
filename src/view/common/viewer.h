/* Shows a file in another program, which is run without a shell. */
#pragma once

#include "base/error.h"

/* A NULL `program` is the first one that $BROWSER names, or else xdg-open. Returns once the viewer
 * has ended or has lasted for a second; it may outlive the tool. */
bool viewer_open(const char *program, const char *path, struct error *error);
