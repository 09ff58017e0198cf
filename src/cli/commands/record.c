#include "record/session/record.h"
#include "base/memory.h"
#include "cli/commands/gdb.h"
#include "cli/common/service_options.h"
#include "os/time.h"
#include "profile/file.h"
#include "view/common/labels.h"
#include "view/common/progress.h"
#include "view/common/terminal.h"
#include "view/summary/summary_text.h"
#include "wire/poisson.h"

#include <fnmatch.h>
#include <sys/stat.h>

static const struct option_spec option_output =
    OUTPUT_OPTION("write the profile to FILE (PROGRAM.PID.cairn)");
static const struct option_spec option_quiet = {
    .name = "quiet", .letter = 'q', .help = "do not print the summary"};
static const struct option_spec option_no_children = {
    .name = "no-children", .help = "record only the program's own process, and wait for no other"};
static const struct option_spec option_heap = {.name = "heap",
                                               .value = "MODE",
                                               .help = "how to record memory",
                                               .choices = TEXTS("exact", "sampled", "off")};
static const struct option_spec option_sample_bytes = {
    .name = "sample-bytes",
    .value = "SIZE",
    .help = "sample the heap once in SIZE bytes allocated, on average (512K)"};
static const struct option_spec option_sample_seed = {
    .name = "sample-seed", .value = "N", .help = "choose the same samples on every run"};
static const struct option_spec option_holders = {
    .name = "holders",
    .help =
        "find what is lost and who holds the rest: at exit, near the peak, at marks and snapshots"};
static const struct option_spec option_scan = {
    .name = "scan",
    .value = "WHEN",
    .help = "whether to find what is lost at exit; auto does if that adds at most 3% or 20 ms",
    .choices = TEXTS("auto", "on", "off")};
static const struct option_spec option_allocator = {
    .name = "allocator",
    .value = "FUNCTION",
    .help = "count an unknown allocator's blocks in the heap: 'my_alloc(size)', 'my_free(block)'",
    .repeats = true};
static const struct option_spec option_pool = {
    .name = "pool",
    .value = "FUNCTION",
    .help = "show an arena's blocks as a pool: 'take(pool, size)', 'give(_, block)', 'clear(pool)'",
    .repeats = true};
static const struct option_spec option_count = {
    .name = "count",
    .value = "REGEX",
    .help = "count every call of the functions that match, by caller, for the metric calls",
    .repeats = true};
static const struct option_spec option_cpu = {.name = "cpu",
                                              .value = "SOURCE",
                                              .help = "where CPU samples come from",
                                              .choices = TEXTS("auto", "perf", "timer", "off")};
static const struct option_spec option_hz = {
    .name = "hz", .value = "N", .help = "take N samples for each second of CPU time (997)"};
static const struct option_spec option_wall = {
    .name = "wall",
    .value = "STATE",
    .help = "whether to find where threads wait, for the metric wall and the timeline",
    .choices = TEXTS("on", "off")};
static const struct option_spec option_pid = {
    .name = "pid",
    .letter = 'p',
    .value = "PID",
    .help = "record a process that is running: its time and RSS, and with --heap its heap"};
static const struct option_spec option_children = {
    .name = "children", .help = "with -p, also record the children that the process has already"};
static const struct option_spec option_system = {
    .name = "system",
    .help = "record the CPU time of every process; with PROGRAM, while that runs"};
static const struct option_spec option_duration = {
    .name = "duration",
    .value = "TIME",
    .help = "stop recording after this long, such as 30s; PROGRAM runs on"};
static const struct option_spec option_checkpoint = {
    .name = "checkpoint",
    .value = "TIME",
    .help = "save the profile so far this often (30s); 0 turns that off"};
static const struct option_spec option_gdb = {
    .name = "gdb", .help = "start PROGRAM under gdb, where 'help cairn' lists the commands"};
static const struct option_spec option_in_place = {
    .name = "in-place", .help = "become PROGRAM, keeping this pid, with the recorder beside it"};

#define CHECKPOINT_NS 30000000000u

/* A prime rate does not keep step with the program's own rhythms. */
enum { DEFAULT_HZ = 997, MAX_HZ = 50000, DEFAULT_SAMPLE_BYTES = 512 << 10 };

static void tell_of_waiting(void)
{
    fputs("cairn: the program has ended; waiting for the processes that it left running. "
          "Ctrl-C stops waiting and saves the profile.\n",
          stderr);
}

static void tell_of_attaching(void)
{
    fputs("cairn: recording. Ctrl-C stops and saves the profile.\n", stderr);
}

static void tell_of_trouble(const char *message)
{
    error_print("cairn", message);
}

static void say_nothing(void)
{
}

static void print_intervals(const struct terminal *terminal, const struct rotation *rotation)
{
    size_t kept = rotation->keep ? rotation->files.count : rotation->written;
    terminal_print(terminal, STYLE_PLAIN, "Kept %s", figure_count(kept).text);
    if (kept < rotation->written)
        terminal_print(terminal, STYLE_PLAIN, " of %s", figure_count(rotation->written).text);
    terminal_print(terminal, STYLE_PLAIN, " interval%s as ", rotation->written == 1 ? "" : "s");
    terminal_line(terminal, STYLE_STRONG, "%s.*Z.cairn", rotation->stem);
}

/* Laid out for stderr. */
static char *summarise(const struct profile *profile, const char *path)
{
    char *text;
    size_t size;
    struct terminal terminal = terminal_open(stderr);
    terminal.stream = check_allocation(open_memstream(&text, &size));
    print_profile_summary(terminal, profile, path);
    fclose(terminal.stream);
    return check_allocation(text);
}

static void print_outcome(const struct record_result *result, const struct rotation *intervals)
{
    struct terminal terminal = terminal_open(stderr);
    setvbuf(stderr, NULL, _IOFBF, 0);
    terminal_end_line(&terminal);
    fputs(result->description, stderr);
    terminal_end_line(&terminal);
    if (intervals->written)
        print_intervals(&terminal, intervals);
    if (!result->path)
        return;
    terminal_print(&terminal, STYLE_PLAIN, "Saved ");
    terminal_print(&terminal, STYLE_STRONG, "%s", result->path);
    struct stat file;
    if (stat(result->path, &file) == 0 && S_ISREG(file.st_mode))
        terminal_print(&terminal, STYLE_PLAIN, " (%s)", figure_bytes((uint64_t)file.st_size).text);
    bool is_read_by_default =
        fnmatch("*" PROFILE_SUFFIX, result->path, FNM_PATHNAME | FNM_PERIOD) == 0;
    terminal_line(&terminal, STYLE_PLAIN, ". Next: %scairn html --open, or cairn top",
                  is_read_by_default ? "" : "give it to ");
}

static bool asks_for_wall(const struct arguments *arguments)
{
    return arguments_has(arguments, &option_wall) && arguments_choice(arguments, &option_wall) == 0;
}

/* In the order of the option's choices. */
enum heap_mode { HEAP_EXACT, HEAP_SAMPLED, HEAP_OFF };

/* Either option of sampling implies --heap sampled. */
static bool read_sampling(const struct arguments *arguments, struct record_settings *settings,
                          struct error *error)
{
    bool is_implied = arguments_has(arguments, &option_sample_bytes) ||
                      arguments_has(arguments, &option_sample_seed);
    if (arguments_has(arguments, &option_heap)
            ? arguments_choice(arguments, &option_heap) != HEAP_SAMPLED
            : !is_implied)
        return !is_implied ||
               FAIL(error, "--sample-bytes and --sample-seed go with --heap sampled, not --heap %s",
                    arguments_text(arguments, &option_heap));
    uint64_t bytes = DEFAULT_SAMPLE_BYTES;
    size_t seed = monotonic_ns();
    if (!arguments_size(arguments, &option_sample_bytes, &bytes, error) ||
        !arguments_count(arguments, &option_sample_seed, &seed, error))
        return false;
    settings->sample_bytes = (uint32_t)bytes;
    settings->sample_seed = hash_mix(seed + 1);
    return (bytes && bytes <= POISSON_MAX_MEAN) ||
           FAIL(error, "--sample-bytes takes a size from 1 to 1G, not '%s'",
                arguments_text(arguments, &option_sample_bytes));
}

static bool read_named_functions(const struct arguments *arguments,
                                 struct record_settings *settings, struct error *error)
{
    const struct option_spec *options[] = {&option_allocator, &option_pool};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        text_list texts = arguments_all(arguments, options[i]);
        VEC_EACH (text, texts)
            ok = ok &&
                 named_functions_add(&settings->named, *text, options[i] == &option_pool, error);
        VEC_FREE(texts);
    }
    if (ok && settings->named.count && !settings->heap)
        ok = FAIL(error, "--allocator and --pool need the heap to be recorded");
    ok = ok && named_functions_finish(&settings->named, error);
    if (!ok)
        named_functions_free(&settings->named);
    return ok;
}

static bool read_counted(const struct arguments *arguments, struct record_options *options,
                         struct error *error)
{
    if (!arguments_has(arguments, &option_count))
        return true;
    if (options->whole_system)
        return FAIL(error, "--system records CPU time only; to count calls, choose a process with "
                           "-p PID, or start the program with 'cairn record PROGRAM'");
    if (arguments_has(arguments, &option_gdb))
        return FAIL(error, "--count does not go with --gdb: a breakpoint at the start of a counted "
                           "function would land in Cairn's patch of it");
    text_list texts = arguments_all(arguments, &option_count);
    bool ok = count_patterns_check_support(error);
    VEC_EACH (text, texts)
        ok = ok && count_patterns_add(&options->settings.counted, *text, error);
    VEC_FREE(texts);
    if (!ok)
        count_patterns_free(&options->settings.counted);
    return ok;
}

static bool read_settings(const struct arguments *arguments, struct record_options *options,
                          struct error *error)
{
    /* In the order of the option's choices. */
    static const enum profile_cpu_source sources[] = {PROFILE_CPU_PERF, PROFILE_CPU_PERF,
                                                      PROFILE_CPU_TIMER, PROFILE_CPU_OFF};
    size_t hz = DEFAULT_HZ, cpu = arguments_choice(arguments, &option_cpu);
    if (!arguments_count(arguments, &option_hz, &hz, error))
        return false;
    if (hz < 1 || hz > MAX_HZ)
        return FAIL(error, "--hz takes a rate from 1 to %d, not %zu", MAX_HZ, hz);
    options->may_use_timers = cpu == 0;
    options->settings = (struct record_settings){
        .heap = arguments_choice(arguments, &option_heap) != HEAP_OFF,
        .wall = arguments_choice(arguments, &option_wall) == 0,
        .cpu = sources[cpu],
        .hz = (uint32_t)hz,
        .follows_children = !arguments_has(arguments, &option_no_children),
    };
    return options->settings.heap || options->settings.cpu != PROFILE_CPU_OFF ||
           asks_for_wall(arguments) || arguments_has(arguments, &option_count) ||
           FAIL(error, "--heap off and --cpu off together leave nothing to record; for wall time "
                       "alone, add --wall on");
}

/* Nothing is loaded into a running process unless an option asks for what only the agent sees. */
static bool read_attaching(const struct arguments *arguments, struct record_options *options,
                           struct error *error)
{
    struct record_settings *settings = &options->settings;
    settings->attached_pid = options->pid;
    settings->heap &= arguments_has(arguments, &option_heap) || settings->sample_bytes ||
                      arguments_has(arguments, &option_holders);
    options->may_use_timers &= settings->heap || arguments_has(arguments, &option_count);
    if (settings->takes_in_children && !settings->follows_children)
        return FAIL(error, "--children and --no-children contradict each other");
    return settings->heap || settings->cpu != PROFILE_CPU_OFF || asks_for_wall(arguments) ||
           arguments_has(arguments, &option_count) ||
           FAIL(error, "-p with --cpu off leaves nothing to record; add --heap exact, or for wall "
                       "time alone --wall on");
}

static bool read_system(const struct arguments *arguments, struct record_options *options,
                        struct error *error)
{
    if ((arguments_has(arguments, &option_heap) && options->settings.heap) ||
        options->settings.sample_bytes)
        return FAIL(error, "--system records CPU time only; for the heap, choose a process with -p "
                           "PID, or start the program with 'cairn record PROGRAM'");
    if (asks_for_wall(arguments))
        return FAIL(error,
                    "--system records CPU time only; for wall time, choose a process with -p PID");
    if (options->settings.cpu != PROFILE_CPU_PERF)
        return FAIL(error, "--system needs perf events, so it does not go with --cpu %s",
                    arguments_text(arguments, &option_cpu));
    if (!options->settings.follows_children)
        return FAIL(error, "--system records every process, so it does not go with --no-children");
    options->settings.wall = options->settings.heap = options->may_use_timers = false;
    return true;
}

static bool read_target(const struct arguments *arguments, struct record_options *options,
                        struct error *error)
{
    size_t pid = 0;
    if (!arguments_count(arguments, &option_pid, &pid, error))
        return false;
    if (arguments_has(arguments, &option_pid) && (pid < 1 || pid > INT32_MAX))
        return FAIL(error, "--pid takes the number of a process, not %zu", pid);
    options->pid = (uint32_t)pid;
    options->whole_system = arguments_has(arguments, &option_system);
    options->in_place = arguments_has(arguments, &option_in_place);
    options->settings.takes_in_children = arguments_has(arguments, &option_children);
    if (options->settings.takes_in_children && !pid)
        return FAIL(error, "--children goes with -p; a program that cairn starts has none yet");
    if ((pid || options->whole_system) &&
        (options->in_place || arguments_has(arguments, &option_gdb)))
        return FAIL(error, "--gdb and --in-place go with neither -p nor --system");
    if (!pid && !options->whole_system)
        return arguments->operand_count || FAIL(error, "record needs a program to run, or -p PID, "
                                                       "or --system; see 'cairn record --help'");
    if (pid && (options->whole_system || arguments->operand_count))
        return FAIL(
            error,
            "-p records one running process, so it goes with neither a program nor --system");
    return (pid ? read_attaching : read_system)(arguments, options, error);
}

/* Once the heap's settings are known. */
static bool read_scans(const struct arguments *arguments, struct record_settings *settings,
                       struct error *error)
{
    /* In the order of the option's choices. */
    static const enum scan_mode modes[] = {SCAN_IF_CHEAP, SCAN_AT_END, SCAN_NEVER};
    enum scan_mode mode = modes[arguments_choice(arguments, &option_scan)];
    bool finds_holders = arguments_has(arguments, &option_holders);
    if (finds_holders && mode == SCAN_NEVER)
        return FAIL(error, "--holders needs a scan, so it does not go with --scan off");
    mode = finds_holders ? SCAN_FOR_HOLDERS : mode;
    bool is_exact = settings->heap && !settings->sample_bytes;
    settings->scans = is_exact ? mode : SCAN_NEVER;
    return is_exact || mode < SCAN_AT_END ||
           FAIL(error, "%s must know every block, and this recording %s; use --heap exact",
                finds_holders ? "--holders" : "--scan on",
                settings->heap ? "has only a sample of them" : "leaves the heap out");
}

static int run_record(const struct arguments *arguments, struct error *error)
{
    bool is_quiet = arguments_has(arguments, &option_quiet);
    struct record_options options = {
        .command = arguments->operands,
        .output = arguments_text(arguments, &option_output),
        .checkpoint_ns = CHECKPOINT_NS,
        .on_attached = is_quiet ? say_nothing : tell_of_attaching,
        .on_waiting = tell_of_waiting,
        .on_trouble = tell_of_trouble,
        .on_finishing = progress_show,
        .describe = is_quiet ? NULL : summarise,
    };
    struct service_options service_options;
    if (!read_settings(arguments, &options, error) ||
        !read_sampling(arguments, &options.settings, error) ||
        !read_target(arguments, &options, error) ||
        !read_scans(arguments, &options.settings, error) ||
        !read_service_options(arguments, is_quiet, &service_options, error) ||
        !arguments_duration(arguments, &option_duration, &options.duration_ns, error) ||
        !arguments_duration(arguments, &option_checkpoint, &options.checkpoint_ns, error) ||
        !read_named_functions(arguments, &options.settings, error))
        return STATUS_USAGE;
    if (!read_counted(arguments, &options, error)) {
        named_functions_free(&options.settings.named);
        return STATUS_USAGE;
    }
    if (arguments_has(arguments, &option_gdb))
        return gdb_become(arguments, &option_gdb, options.output, error);

    struct service service;
    options.extension = service_init(&service, &service_options);
    struct record_result result;
    record_run(&options, &result, error);
    if (result.description)
        print_outcome(&result, &service.intervals.rotation);
    free(result.description);
    free(result.path);
    service_free(&service);
    named_functions_free(&options.settings.named);
    count_patterns_free(&options.settings.counted);
    return result.signal ? status_of_signal(result.signal) : result.status;
}

const struct command record_command = {
    .name = "record",
    .operands = "[--] PROGRAM [ARGUMENTS...]",
    .max_operands = SIZE_MAX,
    .runs_program = true,
    .summary = "run a program and write its profile",
    .description = "Runs an unmodified program and records its allocations, CPU time and wall "
                   "time, and those of the processes that it starts. It then writes a profile and "
                   "prints a summary on stderr. With -p PID or --system in place of a program, it "
                   "records what is running already, until Ctrl-C or --duration."
                   "\n\nIt exits with the program's status, or dies of the signal that killed "
                   "the program. The status is 127 if the program is not found, 126 if it cannot "
                   "run, and 125 if Cairn itself fails.",
    .examples =
        TEXTS("cairn record ./server --port 8080", "cairn record -o build.cairn -- make -j8",
              "cairn record -p 4711 --heap exact --duration 30s", "cairn record --gdb ./server",
              "cairn record --count '^parse_' ./server",
              "cairn record --heap sampled --every 60s --listen 6060 ./server"),
    .options = OPTIONS(&option_output, &option_quiet, &option_heap, &option_holders, &option_scan,
                       &option_sample_bytes, &option_sample_seed, &option_allocator, &option_pool,
                       &option_count, &option_cpu, &option_hz, &option_wall, &option_pid,
                       &option_children, &option_system, &option_duration, &option_no_children,
                       &option_checkpoint, SERVICE_OPTIONS, &option_gdb, &option_in_place),
    .run = run_record,
};
