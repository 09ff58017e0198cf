#include "cli/commands.h"

#include "query/places.h"

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPTIONS(...) ((const enum option_id[]){__VA_ARGS__, OPTION_END})

/* What every command that reads a profile takes. */
#define QUERY_OPTIONS \
    OPTION_METRIC, OPTION_PROCESS, OPTION_THREAD, OPTION_FOCUS, OPTION_IGNORE, OPTION_ALLOC_FN
#define VIEW_OPTIONS QUERY_OPTIONS, OPTION_KEEP_WRAPPERS, OPTION_THRESHOLD, OPTION_JSON
#define ABOUT_FILE "\n\nWithout FILE, it reads the newest *.cairn in the current folder."

const struct option_spec option_specs[OPTION_COUNT] = {
    [OPTION_HELP] = {.name = "help", .letter = 'h', .help = "show this help"},
    [OPTION_JSON] = {.name = "json", .help = "print JSON, with exact values and whole names"},
    [OPTION_METRIC] = {.name = "metric",
                       .value = "NAME",
                       .help = "peak (the default), live, leaked, allocs, bytes, temporary, "
                               "spacetime, mapped, mapped_files, cpu (the default without the "
                               "heap), samples, overhead or faults"},
    [OPTION_PROCESS] = {.name = "process",
                        .value = "PID|NAME",
                        .help = "only this process, with its own peak"},
    [OPTION_THREAD] = {.name = "thread", .value = "TID|NAME", .help = "only this thread"},
    [OPTION_FOCUS] = {.name = "focus",
                      .value = "REGEX",
                      .help = "only stacks with a function that matches"},
    [OPTION_IGNORE] = {.name = "ignore",
                       .value = "REGEX",
                       .help = "leave out stacks with a function that matches"},
    [OPTION_ALLOC_FN] =
        {.name = "alloc-fn",
         .value = "REGEX",
         .help = "treat matching functions as allocator wrappers, and charge their callers",
         .repeats = true},
    [OPTION_KEEP_WRAPPERS] = {.name = "keep-wrappers",
                              .help = "show operator new, standard containers, xmalloc and the "
                                      "like instead of their callers"},
    [OPTION_THRESHOLD] = {.name = "threshold",
                          .value = "PCT",
                          .help = "gather places below this share into one row"},
    [OPTION_ROWS] = {.name = "rows",
                     .letter = 'n',
                     .value = "N",
                     .help = "show N places (20); 0 shows all"},
    [OPTION_BY] = {.name = "by",
                   .value = "KIND",
                   .help = "what a row stands for",
                   .choices = grouping_names},
    [OPTION_CUM] = {.name = "cum", .help = "rank by the cost of a place and all that it calls"},
    [OPTION_HISTOGRAMS] = {.name = "histograms", .help = "show the sizes and lifetimes of blocks"},
    [OPTION_CALLERS] = {.name = "callers",
                        .help = "start where the cost arises, and follow callers"},
    [OPTION_LINES] = {.name = "lines", .help = "keep the lines of a function apart"},
    [OPTION_DEPTH] = {.name = "depth", .value = "N", .help = "follow at most N calls (100)"},
    [OPTION_FORMAT] = {.name = "format",
                       .value = "NAME",
                       .help = "the format to write",
                       .choices = TEXTS("folded")},
    [OPTION_EXPORT_OUTPUT] = {.name = "output",
                              .letter = 'o',
                              .value = "FILE",
                              .help = "write to FILE instead of the standard output"},
    [OPTION_RECORD_OUTPUT] = {.name = "output",
                              .letter = 'o',
                              .value = "FILE",
                              .help = "write the profile to FILE (PROGRAM.PID.cairn)"},
    [OPTION_QUIET] = {.name = "quiet", .letter = 'q', .help = "do not print the summary"},
    [OPTION_NO_CHILDREN] = {.name = "no-children",
                            .help = "record only the program's own process, and wait for no other"},
    [OPTION_HEAP] = {.name = "heap",
                     .value = "MODE",
                     .help = "how to record memory",
                     .choices = TEXTS("exact", "off")},
    [OPTION_CPU] = {.name = "cpu",
                    .value = "SOURCE",
                    .help = "where CPU samples come from",
                    .choices = TEXTS("auto", "perf", "timer", "off")},
    [OPTION_HZ] = {.name = "hz",
                   .value = "N",
                   .help = "take N samples for each second of CPU time (997)"},
    [OPTION_PID] = {.name = "pid",
                    .letter = 'p',
                    .value = "PID",
                    .help = "record the CPU time of a process that is running"},
    [OPTION_SYSTEM] = {.name = "system",
                       .help =
                           "record the CPU time of every process; with PROGRAM, while that runs"},
    [OPTION_DURATION] = {.name = "duration",
                         .value = "TIME",
                         .help = "stop recording after this long, such as 30s; PROGRAM runs on"},
    [OPTION_CHECKPOINT] = {.name = "checkpoint",
                           .value = "TIME",
                           .help = "save the profile so far this often (30s); 0 turns that off"},
};

const struct command commands[] = {
    {
        .name = "record",
        .operands = "[--] PROGRAM [ARGUMENTS...]",
        .max_operands = SIZE_MAX,
        .runs_program = true,
        .summary = "run a program and write its profile",
        .description = "Runs an unmodified program, records every allocation and samples the CPU "
                       "time of it and of the "
                       "processes that it starts, writes a profile and prints a summary on stderr. "
                       "With -p or --system it samples "
                       "what is running already, until Ctrl-C or --duration."
                       "\n\nIt exits with the program's status: 128+N after signal N, 127 if the "
                       "program is not found, 126 if it cannot run, and 125 if Cairn itself fails.",
        .examples =
            TEXTS("cairn record ./server --port 8080", "cairn record -o build.cairn -- make -j8",
                  "cairn record -p 4711 --duration 30s"),
        .options = OPTIONS(OPTION_RECORD_OUTPUT, OPTION_QUIET, OPTION_HEAP, OPTION_CPU, OPTION_HZ,
                           OPTION_PID, OPTION_SYSTEM, OPTION_DURATION, OPTION_NO_CHILDREN,
                           OPTION_CHECKPOINT),
        .run = run_record,
    },
    {
        .name = "report",
        .operands = "[FILE]",
        .max_operands = 1,
        .summary = "summarise a profile on one screen",
        .description =
            "Prints the summary of a profile: the peak and who held it, each process, "
            "what was live at exit, who allocates most, and where CPU time went." ABOUT_FILE,
        .examples = TEXTS("cairn report", "cairn report --process cc1plus --histograms",
                          "cairn report --json app.cairn"),
        .options = OPTIONS(OPTION_HISTOGRAMS, VIEW_OPTIONS),
        .run = run_report,
    },
    {
        .name = "top",
        .operands = "[FILE]",
        .max_operands = 1,
        .summary = "list the costliest functions, lines, files or threads",
        .description = "Prints a table of places, the costliest first. What is cut becomes one "
                       "row, so the rows add up to the total." ABOUT_FILE,
        .examples = TEXTS("cairn top --by line --metric leaked",
                          "cairn top --metric cpu --cum --focus parse",
                          "cairn top --metric allocs --histograms -n 3"),
        .options = OPTIONS(OPTION_BY, OPTION_CUM, OPTION_ROWS, OPTION_HISTOGRAMS, VIEW_OPTIONS),
        .run = run_top,
    },
    {
        .name = "tree",
        .operands = "[FILE]",
        .max_operands = 1,
        .summary = "show the tree of callees or of callers",
        .description = "Prints the tree of calls from the root, down to 1% of the total. Only a "
                       "fork is indented: an only child stands right under its parent." ABOUT_FILE,
        .examples =
            TEXTS("cairn tree --threshold 5", "cairn tree --callers --lines --metric leaked"),
        .options = OPTIONS(OPTION_CALLERS, OPTION_LINES, OPTION_DEPTH, VIEW_OPTIONS),
        .run = run_tree,
    },
    {
        .name = "export",
        .operands = "[FILE]",
        .max_operands = 1,
        .summary = "write a profile for another tool",
        .description =
            "Writes one metric as folded stacks, which flame graph tools and speedscope read. "
            "Every frame is kept, except those that --alloc-fn removes." ABOUT_FILE,
        .examples = TEXTS("cairn export --format folded --metric allocs -o allocs.folded"),
        .options = OPTIONS(OPTION_FORMAT, OPTION_EXPORT_OUTPUT, QUERY_OPTIONS),
        .run = run_export,
    },
    {
        .name = "help",
        .operands = "[COMMAND]",
        .max_operands = 1,
        .summary = "show how to use a command",
        .description = "Lists the commands, or describes one.",
        .examples = TEXTS("cairn help top"),
        .options = OPTIONS(OPTION_END),
        .run = run_help,
    },
    {0},
};
