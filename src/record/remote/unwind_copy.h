/* Copies an ELF file's unwind tables into memory. */
#pragma once

#include "unwind/eh_frame.h"

#include <gelf.h>

/* Empty if it has none. The caller frees `bytes`. A static program has no index, and gets one. */
struct unwind_tables unwind_copy(Elf *elf, int descriptor);
