/* Gives walks their rules, and tells the recorder of each module as it first turns up in one. */
#pragma once

#include "agent/thread.h"

extern HIDDEN struct range loader_code;

void modules_start(void);

/* For the walks of one thread, while it is entered. */
struct rule_source modules_rule_source(struct thread *thread);

/* As struct rule_source wants it. */
bool modules_find_tables(void *unused, uint64_t return_address, struct unwind_tables *tables);

/* A file has been mapped as executable. Tells of it if it is a jitdump. */
void modules_notice_code_file(struct caller caller, int file);

/* Tells of libraries that have a libc of their own, whose heap is not seen. */
void modules_look_for_namespaces(void);

/* The loader is freeing a block. If it is a module's link_map, that module is gone. This catches
 * glibc's own unloads too, which bypass dlclose. */
void modules_notice_free(struct caller caller, uintptr_t block);
