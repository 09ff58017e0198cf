/* Gives the roots of a held process to a search, each under the best name that can be found. */
#pragma once

#include "record/holders/modules.h"
#include "scan/holders/search.h"

struct program {
    struct heap_graph *graph;
    struct modules modules;
    struct holder_search *search;
};

void roots_add(struct program *program);

/* Its parts. */

/* Each edge of a root, as a word of no type. */
void roots_add_words(struct program *program, uint32_t root, uint32_t label, bool is_weak);

void thread_locals_add(struct program *program);

/* A thread's locals, and then the other words of its stack and registers. */
void frames_add(struct program *program, uint32_t thread);
