/* "Worth a look", for the terminal and for JSON. `path` is the profile's, for the commands that
 * show more; with NULL they read the newest one. */
#pragma once

#include "query/findings.h"
#include "view/json_values.h"
#include "view/terminal.h"

/* Begins with an empty line, unless there are none. */
void print_findings(const struct terminal *terminal, const struct findings *findings,
                    const char *path);

/* Adds the array "findings". */
void json_put_findings(json_object *document, const struct findings *findings, const char *path);
