#include "base/memory.h"
#include "base/output_file.h"
#include "base/profile_path.h"
#include "cli/reading_pair.h"
#include "source/finder.h"
#include "view/html/page.h"
#include "view/labels.h"
#include "view/viewer.h"

#include <string.h>
#include <sys/stat.h>

static const struct option_spec option_output = {.name = "output",
                                                 .letter = 'o',
                                                 .value = "FILE",
                                                 .help = "write to FILE; - is the standard output"};
static const struct option_spec option_base = {
    .name = "base", .value = "OLD", .help = "show what changed since this profile"};
static const struct option_spec option_no_source = {.name = "no-source",
                                                    .help = "put no source code in the page"};
static const struct option_spec option_max_stacks = {
    .name = "max-stacks",
    .value = "N",
    .help = "past N stacks (150000), prune the callers of the smallest; 0 keeps all"};

struct job {
    const char *path; /* NULL: the standard output */
    struct page_options options;
};

/* "app.html" in the current folder, for "runs/app.cairn". The caller frees it. */
static char *name_page(const char *profile_path)
{
    char *stem = profile_path_stem(basename(profile_path)), *name = xasprintf("%s.html", stem);
    free(stem);
    return name;
}

static bool write_page(const struct job *job, const struct query *queries, size_t count,
                       struct error *error)
{
    struct output_file file;
    if (!output_file_open(&file, job->path, error))
        return false;
    struct notes notes = {0};
    page_write(file.stream, queries, count, job->options, &notes);
    bool ok = output_file_commit(&file, error);
    struct terminal terminal = terminal_open(stderr);
    struct stat status;
    if (ok && job->path && stat(job->path, &status) == 0 && S_ISREG(status.st_mode)) {
        terminal_print(&terminal, STYLE_PLAIN, "Saved %s (%s).", job->path,
                       figure_bytes((uint64_t)status.st_size).text);
        terminal_end_line(&terminal);
    }
    if (ok)
        print_notes(&terminal, &notes);
    notes_free(&notes);
    return ok;
}

static int show(struct job job, const struct arguments *arguments, const struct reading *reading,
                const struct query *queries, size_t count, struct error *error)
{
    char *default_path = name_page(reading->path);
    const char *path = arguments_text(arguments, &option_output);
    job.path = !path ? default_path : strcmp(path, "-") == 0 ? NULL : path;
    bool ok = write_page(&job, queries, count, error) &&
              (!arguments_has(arguments, &option_open) || viewer_open(NULL, job.path, error));
    free(default_path);
    return ok ? STATUS_OK : STATUS_FAILURE;
}

static int show_one(struct job job, const struct arguments *arguments, struct error *error)
{
    struct reading reading;
    int status = reading_open(&reading, arguments, false, error);
    if (status != STATUS_OK)
        return status;
    status = show(job, arguments, &reading, &reading.query, 1, error);
    reading_close(&reading);
    return status;
}

static int show_pair(struct job job, const struct arguments *arguments, struct error *error)
{
    struct reading_pair pair;
    int status = reading_pair_open(&pair, arguments_text(arguments, &option_base),
                                   arguments->operands[0], arguments, false, error);
    if (status != STATUS_OK)
        return status;
    status = show(job, arguments, &pair.readings[SIDE_NEW], pair.queries, SIDES, error);
    reading_pair_close(&pair);
    return status;
}

static bool check_options(const struct arguments *arguments, text_list folders, struct error *error)
{
    VEC_EACH (folder, folders)
        if (!source_check_folder(*folder, error))
            return false;
    const char *path = arguments_text(arguments, &option_output);
    if (path && strcmp(path, "-") == 0 && arguments_has(arguments, &option_open))
        return FAIL(error, "--open needs a file, not the standard output");
    return !reading_has_span(arguments) || !arguments_has(arguments, &option_base) ||
           FAIL(error, "a page compares whole runs; leave out --at, --from and --to, or use "
                       "'cairn diff'");
}

static int run_html(const struct arguments *arguments, struct error *error)
{
    text_list folders = arguments_all(arguments, &option_source_dir);
    struct job job = {.options = {.max_stacks = PAGE_DEFAULT_STACKS,
                                  .with_source = !arguments_has(arguments, &option_no_source),
                                  .source_folders = folders.items,
                                  .source_folder_count = folders.count}};
    int status = STATUS_USAGE;
    if (check_options(arguments, folders, error) &&
        arguments_count(arguments, &option_max_stacks, &job.options.max_stacks, error))
        status =
            (arguments_has(arguments, &option_base) ? show_pair : show_one)(job, arguments, error);
    VEC_FREE(folders);
    return status;
}

const struct command html_command = {
    .name = "html",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "write one page to explore a profile in a browser",
    .description = "Writes a page that works offline, with a timeline, flame graphs, tables and "
                   "source. It is named after the profile and put in the current folder. It has "
                   "the whole profile: the metric and the filters only choose what it shows "
                   "first." ABOUT_FILE,
    .examples = TEXTS("cairn html --open", "cairn html --no-source -o bug-report.html app.cairn",
                      "cairn html --base before.cairn after.cairn"),
    .options =
        OPTIONS(&option_output, &option_open, &option_base, &option_no_source, &option_source_dir,
                &option_max_stacks, QUERY_OPTIONS, &option_keep_wrappers),
    .run = run_html,
};
