/* The command line of gperftools' pprof. */
#pragma once

#include "base/error.h"
#include "query/aggregate/call_graph.h"

enum output {
    OUTPUT_TEXT,
    OUTPUT_LIST,
    OUTPUT_CALLGRIND,
    OUTPUT_COLLAPSED,
    OUTPUT_RAW,
    OUTPUT_GRAPH,
    OUTPUT_HELP,
    OUTPUT_VERSION,
};

struct unit {
    const char *names; /* each between spaces, in lower case */
    const char *symbol;
    enum profile_unit kind;
    double size; /* in that */
};

/* The texts are argv's. */
struct pprof_options {
    const char *program; /* NULL if only a profile was named */
    char **profiles;     /* up to a NULL */
    const char *base;
    const char *metric; /* NULL: the profile's usual one */
    const char *focus, *ignore, *hide, *list;
    const struct unit *unit; /* NULL: the usual one */
    VEC(const char *) source_folders;

    enum output output;
    const char *graph_format;
    bool opens_graph;
    const char *viewer;              /* NULL: the user's browser */
    struct call_graph_options graph; /* its grouping is that of --text too */
    bool by_address, cumulative, show_bytes, drop_negative, keep_templates;
};

/* Every failure is a usage error. Free source_folders even after one. */
bool pprof_options_parse(struct pprof_options *options, int argc, char **argv, struct error *error);

void pprof_print_help(void);
