/* What `cairn list --asm --json` prints. docs/json.md lists the keys. */
#pragma once

#include "source/assembly/assembly.h"
#include "view/json/json_values.h"

json_object *json_new_code_listing(const struct assembly *assembly,
                                   const struct code_listing *listing);
