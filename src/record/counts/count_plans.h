/* Plans the counting of calls for each file that an agent asks about, and remembers what became of
 * every function that matched. For the draining thread, once that runs. */
#pragma once

#include "os/thread.h"
#include "patch/counting/count_plan.h"
#include "profile/note.h"
#include "wire/event.h"

struct counted_module {
    char *name;
    struct elf_image *image, *debug;
    struct count_plan *plan;       /* NULL if the file could not be read */
    bool is_used;                  /* an agent has asked for it */
    bool is_refused;               /* none of it may be patched */
    bool *has_failed, *was_called; /* by function */

    /* The search for inlined functions, which the program does not wait for. */
    const count_patterns *patterns;
    struct job search;
    struct elf_image *searched;
    struct string_table inlined;
    bool knows_inlined;
};

struct count_plans {
    count_patterns patterns; /* borrowed */
    VEC(struct counted_module *) all;
    struct string_table build_ids;
    struct map by_build_id, by_module;
};

struct count_plans *count_plans_new(const count_patterns *patterns);
void count_plans_free(struct count_plans *plans);

/* Plans for what a running process has loaded, so that its thread need not wait as it joins. */
void count_plans_prepare(struct count_plans *plans, uint32_t pid);

/* Fills in the page that an agent asks for. `number` is the module's in the stacks. */
void count_plans_answer(struct count_plans *plans, uint32_t number,
                        const struct wire_module *module, const char *build_id, uint32_t pid,
                        struct count_page *page);

/* NULL unless that module has a plan. */
struct counted_module *count_plans_find(const struct count_plans *plans, uint32_t number);

/* Tells which matches have no count, or one that leaves calls out. */
void count_plans_add_notes(struct count_plans *plans, struct notes *notes);
