/* "Worth a look" in words. `path` is the profile's, for the commands that
 * show more; with NULL they read the newest one. */
#pragma once

#include "query/findings.h"
#include "view/terminal.h"

/* Begins with an empty line, unless there are none. */
void print_findings(const struct terminal *terminal, const struct findings *findings,
                    const char *path);

/* The caller frees both. */
char *describe_finding(const struct profile *profile, const struct finding *finding);
char *finding_command(const struct query *query, const struct finding *finding, const char *path);
