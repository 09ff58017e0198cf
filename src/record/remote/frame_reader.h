/* Reads the entries of a large .eh_frame from its file, each when a walk first needs it. Samples
 * meet few of a large library's functions, and its tables may take tens of MiB. */
#pragma once

#include "unwind/tables/eh_frame.h"

#include <gelf.h>

/* Keeps a descriptor of its own, and is NULL if none can be spared. `base` is the tables' address.
 */
struct eh_entry_reader *frame_reader_open(int descriptor, const GElf_Shdr *section, uint64_t base);

/* It may be NULL. */
void frame_reader_close(struct eh_entry_reader *reader);
