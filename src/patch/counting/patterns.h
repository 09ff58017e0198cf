/* The functions whose calls the user wants counted. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <regex.h>
#include <stdatomic.h>

struct count_pattern {
    const char *text;
    regex_t *regex; /* NULL if the text is none, like "operator[]", and can only be a whole name */
    _Atomic bool has_matched;
};

/* A zeroed one is empty. Once it is filled, any thread may match with it. */
typedef VEC(struct count_pattern) count_patterns;

/* Fails, saying why, if no calls can be counted on this system. */
bool count_patterns_check_support(struct error *error);

/* The text must outlast the patterns. */
bool count_patterns_add(count_patterns *patterns, const char *text, struct error *error);
void count_patterns_free(count_patterns *patterns);

/* `name` is as Cairn shows it. A pattern may also be that very name, or the symbol. */
bool count_patterns_match(const count_patterns *patterns, const char *name, const char *symbol);

/* The same, but no pattern is taken to have matched: the function may be nowhere. */
bool count_patterns_match_import(const count_patterns *patterns, const char *symbol);
