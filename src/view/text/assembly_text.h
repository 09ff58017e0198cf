/* What `cairn list --asm` prints. */
#pragma once

#include "source/assembly/assembly.h"
#include "view/common/terminal.h"

/* Each listing follows an empty line. A remark is made only once. */
void print_assembly(const struct terminal *terminal, const struct metric *metric,
                    const struct assembly *assembly);
