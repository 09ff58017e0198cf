#pragma once

#include "query/findings.h"
#include "view/json_values.h"

/* Adds the array "findings". `path` is as in findings_text.h. */
void json_put_findings(json_object *document, const struct findings *findings, const char *path);
