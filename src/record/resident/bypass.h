/* Finds out whether an image got heap memory past the hooks, by holding what the ledger has seen
 * against what the kernel and the allocator count. */
#pragma once

#include "record/resident/breakdown.h"
#include "record/resident/glibc_heap.h"

/* A survey's strays. A call that was under way may still explain them, once it is reported. */
struct suspicion {
    uint64_t time_ns; /* on CLOCK_MONOTONIC */
    stray_list strays;
    uint64_t allowance, tls_bytes;
    bool is_exact; /* no thread could run during the survey */
};

/* About one image. A zeroed one has none. */
struct bypass_evidence {
    struct bypass proven;
    VEC(struct suspicion) suspicions;
    uint64_t most_surveyed_bytes; /* resident outside malloc and own mappings */
    bool has_last_survey;         /* taken at its end, and fit to judge its max RSS by */
};

/* Takes over the survey's strays. `is_last` says that it is about to exit or exec. */
void bypass_add_survey(struct bypass_evidence *evidence, struct survey *survey,
                       const struct heap_facts *facts, bool is_last);

/* The allocator's own count at exit. */
void bypass_add_count(struct bypass_evidence *evidence, struct glibc_count count,
                      const struct heap_facts *facts);

/* The rest are for the draining thread. This one decides the suspicions that are old enough. */
void bypass_review(struct bypass_evidence *evidence, const struct image *image);

/* What is known so far. */
struct bypass bypass_judge(const struct bypass_evidence *evidence, const struct image *image,
                           uint64_t max_rss);

void bypass_evidence_free(struct bypass_evidence *evidence);
