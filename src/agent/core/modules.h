/* Gives walks their rules, and tells the recorder of each module as it first turns up in one. */
#pragma once

#include "agent/core/thread.h"

extern HIDDEN struct range loader_code;

void modules_start(void);

/* For the walks of one thread, while it is entered. */
struct rule_source modules_rule_source(struct thread *thread);

/* As struct rule_source wants it. */
bool modules_find_tables(void *unused, uint64_t return_address, struct unwind_tables *tables);

/* Calls `callback` with every module that the recorder knows, and from now on with each new one. */
void modules_watch(void (*callback)(const struct link_map *));

/* Says where the module and its file are. Returns the end of the path, for send_metadata. */
const char *modules_describe(const struct link_map *module, struct wire_module *metadata);

/* Makes sure that the recorder knows the module, or the one that holds the address if any does. The
 * caller has entered the thread. */
void modules_introduce_module(struct thread *thread, const struct link_map *module);
void modules_introduce(struct thread *thread, uintptr_t address);

/* dlopen has mapped a module. If its file may not last, waits until the recorder has opened it. */
void modules_notice_load(const struct link_map *module);

/* A file has been mapped as executable. Tells of it if it is a jitdump. */
void modules_notice_code_file(struct caller caller, int file);

/* The loader is freeing a block. If it is a module's link_map, that module is gone. This catches
 * glibc's own unloads too, which bypass dlclose. */
void modules_notice_free(struct caller caller, uintptr_t block);
