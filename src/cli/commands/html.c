#include "base/memory.h"
#include "cli/common/reading.h"
#include "os/output_file.h"
#include "profile/file.h"
#include "source/finder.h"
#include "view/common/labels.h"
#include "view/common/viewer.h"
#include "view/html/page.h"

#include <string.h>
#include <sys/stat.h>

static const struct option_spec option_output =
    OUTPUT_OPTION("write to FILE; - is the standard output");
static const struct option_spec option_base = {
    .name = "base", .value = "OLD", .help = "show what changed since this profile"};
static const struct option_spec option_no_source = {
    .name = "no-source", .help = "put no source code and no instructions in the page"};
static const struct option_spec option_max_stacks = {
    .name = "max-stacks",
    .value = "N",
    .help = "past N stacks (150000), prune the callers of the smallest; 0 keeps all"};

/* "app.html" in the current folder, for "runs/app.cairn". The caller frees it. */
static char *name_page(const char *profile_path)
{
    char *stem = profile_path_stem(basename(profile_path)), *name = xasprintf("%s.html", stem);
    free(stem);
    return name;
}

/* A NULL path is the standard output. */
static bool write_page(const char *path, struct page_options options,
                       const struct reading_pair *pair, struct error *error)
{
    struct output_file file;
    if (!output_file_open(&file, path, error))
        return false;
    struct notes notes = {0};
    page_write(file.stream, &pair->queries[pair->first], SIDES - pair->first, options, &notes);
    bool ok = output_file_commit(&file, error);
    struct terminal terminal = terminal_open(stderr);
    struct stat status;
    if (ok && path && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        terminal_line(&terminal, STYLE_PLAIN, "Saved %s (%s).", path,
                      figure_bytes((uint64_t)status.st_size).text);
    if (ok)
        print_notes(&terminal, &notes);
    notes_free(&notes);
    return ok;
}

static int show(struct page_options options, const struct arguments *arguments, struct error *error)
{
    struct reading_pair pair;
    int status = reading_pair_open(&pair, arguments_text(arguments, &option_base),
                                   arguments->operands[0], arguments, error);
    if (status != STATUS_OK)
        return status;
    for (enum side side = pair.first; side < SIDES; side++)
        options.paths[side - pair.first] = pair.readings[side].path;
    char *default_path = name_page(pair.readings[SIDE_NEW].path);
    const char *given = arguments_text(arguments, &option_output);
    const char *path = !given ? default_path : strcmp(given, "-") == 0 ? NULL : given;
    bool ok = write_page(path, options, &pair, error) &&
              (!arguments_has(arguments, &option_open) || viewer_open(NULL, path, error));
    free(default_path);
    reading_pair_close(&pair);
    return ok ? STATUS_OK : STATUS_FAILURE;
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
    struct page_options options = {.max_stacks = PAGE_DEFAULT_STACKS,
                                   .with_source = !arguments_has(arguments, &option_no_source),
                                   .source_folders = folders.items,
                                   .source_folder_count = folders.count};
    int status = STATUS_USAGE;
    if (check_options(arguments, folders, error) && read_symbol_options(arguments, error) &&
        arguments_count(arguments, &option_max_stacks, &options.max_stacks, error))
        status = show(options, arguments, error);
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
                &option_symbols, &option_max_stacks, QUERY_OPTIONS, &option_keep_wrappers),
    .run = run_html,
};
