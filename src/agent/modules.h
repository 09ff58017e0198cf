/* Gives walks their rules, and tells the recorder of each module as it first turns up in one. */
#pragma once

#include "agent/thread.h"

extern HIDDEN struct range loader_code;

void modules_start(void);

/* For a rule_source whose context is a thread that has been entered. */
unwind_rule modules_find_rule(void *thread, uint64_t return_address);
bool modules_find_tables(void *thread, uint64_t return_address, struct unwind_tables *tables);

/* The loader is freeing a block. If it is a module's link_map, that module is gone. This catches
 * glibc's own unloads too, which bypass dlclose. */
void modules_notice_free(struct caller caller, uintptr_t block);
