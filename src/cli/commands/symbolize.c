#include "naming/symbolize.h"
#include "base/memory.h"
#include "cli/common/reading.h"
#include "format/import/import.h"
#include "os/output_file.h"
#include "symbol/elf/debug_server.h"
#include "symbol/elf/debug_store.h"
#include "view/common/labels.h"
#include "view/common/progress.h"

#include <fnmatch.h>
#include <sys/stat.h>

static const struct option_spec option_output =
    OUTPUT_OPTION("write to FILE, and leave the profile as it is");

struct symbolize {
    struct terminal terminal;
    const char *output; /* NULL: each profile is replaced */
    text_list profiles, sources;
    struct string_table build_ids; /* of all the profiles */
    bool has_changed, lacks_names;
};

static void print_gain(const struct terminal *terminal, const char *name,
                       const struct module_outcome *outcome, bool has_lines)
{
    size_t places = outcome->named + outcome->refined;
    char *globals = outcome->globals
                        ? xasprintf(" and %s global%s", figure_count(outcome->globals).text,
                                    outcome->globals == 1 ? "" : "s")
                        : xstrdup("");
    terminal_paragraph(terminal, STYLE_PLAIN, 0, "%s: %s for %s place%s%s, from %s", name,
                       !outcome->named && places ? "lines"
                       : has_lines               ? "names and lines"
                                                 : "names",
                       figure_count(places).text, places == 1 ? "" : "s", globals, outcome->origin);
    free(globals);
}

static void print_lack(const struct terminal *terminal, const struct profile *profile,
                       const struct module_outcome *outcome, const char *name)
{
    const struct profile_module *module = &profile->modules.items[outcome->module];
    const char *cause =
        module->build_id ? "no debug file was found for build id " : "it has no build id";
    terminal_paragraph(terminal, STYLE_PLAIN, 0, "%s: no names for %s place%s, since %s%s", name,
                       figure_count(outcome->nameless).text, outcome->nameless == 1 ? "" : "s",
                       cause, profile_text(profile, module->build_id));
}

static void print_outcomes(const struct terminal *terminal, const struct profile *profile,
                           const struct symbolizing *result, const char *path)
{
    bool *lacking = xcalloc(profile->modules.count, sizeof *lacking), lacks_any = false;
    VEC_EACH (outcome, result->modules) {
        const struct profile_module *module = &profile->modules.items[outcome->module];
        const char *name = basename(profile_text(profile, module->path));
        bool has_lines = module->symbols == PROFILE_SYMBOLS_LINES;
        if (outcome->named || outcome->refined || outcome->globals)
            print_gain(terminal, name, outcome, has_lines);
        lacks_any |= lacking[outcome->module] = outcome->nameless && !has_lines;
        if (lacking[outcome->module])
            print_lack(terminal, profile, outcome, name);
        if (outcome->lacks_parts)
            terminal_paragraph(terminal, STYLE_PLAIN, 0,
                               "%s: inlined calls may be missing, since its .dwp, .dwo or dwz file "
                               "was not found",
                               name);
    }
    char *advice = advise_on_symbols(profile, lacking, path);
    if (lacks_any)
        terminal_wrap(terminal, STYLE_FAINT, advice + 1,
                      terminal_field(terminal, STYLE_NOTE, 0, "Note   "));
    free(advice);
    free(lacking);
}

/* Whether other commands would have a note on missing symbols. */
static bool lacks_names(const struct profile *profile)
{
    const char *const metrics[] = {NULL, METRIC_CPU};
    bool is_lacking = false;
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        struct query query;
        if (!query_init(&query, profile, &(struct query_options){.metric = metrics[i]},
                        &(struct error){0}))
            continue;
        struct notes notes = notes_collect(&query);
        VEC_EACH (note, notes)
            is_lacking |= note->kind == NOTE_STRIPPED || note->kind == NOTE_UNREADABLE_SYMBOLS;
        notes_free(&notes);
        query_free(&query);
    }
    return is_lacking;
}

static bool check_profile(bool is_in_place, const struct profile *profile, const char *path,
                          struct error *error)
{
    if (profile->imported)
        return FAIL(error,
                    "%s is from another tool, whose addresses may not be those of a file; --binary "
                    "names them as the original is read",
                    path);
    if (!is_in_place)
        return true;
    if (profile->has_unknown_fields)
        return FAIL(error,
                    "%s has parts from a newer Cairn, which would be lost; use that Cairn, "
                    "or write a copy without them with -o",
                    path);
    return profile_is_plain_file(path) ||
           FAIL(error,
                "%s is a pipe or is compressed, so it cannot be replaced; name a file with -o",
                path);
}

static bool symbolize_file(struct symbolize *job, const char *path, struct error *error)
{
    const char *output = job->output ? job->output : path;
    struct stat before = {0}, target;
    stat(path, &before);
    bool is_in_place =
        !job->output || (stat(output, &target) == 0 && target.st_dev == before.st_dev &&
                         target.st_ino == before.st_ino);
    struct profile profile;
    if (!profile_load(&profile, path, &(struct import_options){0}, error))
        return false;
    bool ok = check_profile(is_in_place, &profile, path, error) && output_file_check(output, error);
    struct symbolizing result = {0};
    if (ok) {
        progress_show("Reading symbols");
        result = profile_symbolize(&profile);
        progress_show(NULL);
        print_outcomes(&job->terminal, &profile, &result, output);
        job->has_changed |= result.has_changed;
        job->lacks_names |= !result.has_changed && lacks_names(&profile);
        VEC_EACH (module, profile.modules)
            string_table_add(&job->build_ids, profile_text(&profile, module->build_id));
    }
    if (ok && (job->output || result.has_changed)) {
        ok = is_in_place ? profile_replace(&profile, output, &before, error)
                         : profile_write(&profile, output, error);
        if (ok)
            terminal_line(&job->terminal, STYLE_PLAIN, "Saved %s.", output);
    } else if (ok) {
        terminal_line(&job->terminal, STYLE_PLAIN, "%s is unchanged.", path);
    }
    symbolizing_free(&result);
    profile_free(&profile);
    return ok;
}

/* Returns whether there are any. */
static bool print_strangers(const struct symbolize *job)
{
    bool has_any = false;
    VEC_EACH (path, job->sources) {
        const char *build_id = debug_store_build_id(*path);
        if (!build_id || string_table_find(&job->build_ids, build_id))
            continue;
        has_any = true;
        if (*build_id)
            terminal_paragraph(&job->terminal, STYLE_NOTE, 0,
                               "%s is not a build that ran: its build id is %s", *path, build_id);
        else
            terminal_paragraph(&job->terminal, STYLE_NOTE, 0, "%s has no build id", *path);
    }
    return has_any;
}

static bool symbolize_all(struct symbolize *job, struct error *error)
{
    VEC_EACH (path, job->sources)
        if (!debug_store_add(*path, error))
            return false;
    struct string_table folders = {0};
    VEC_EACH (path, job->profiles) {
        char *folder = xasprintf("%.*s.", (int)(basename(*path) - *path), *path);
        if (!string_table_find(&folders, folder))
            debug_store_add_folder_alone(folder);
        string_table_add(&folders, folder);
        free(folder);
    }
    string_table_free(&folders);
    VEC_EACH (path, job->profiles)
        if (!symbolize_file(job, *path, error))
            return false;
    bool has_strangers = print_strangers(job);
    if (debug_server_has_failed())
        terminal_paragraph(&job->terminal, STYLE_NOTE, 0,
                           "The servers in DEBUGINFOD_URLS did not answer, or libdebuginfod is not "
                           "installed. For a slow server, set DEBUGINFOD_TIMEOUT.");
    return job->has_changed || !(has_strangers || job->lacks_names) ||
           FAIL(error, "no new names were found");
}

static int run_symbolize(const struct arguments *arguments, struct error *error)
{
    struct symbolize job = {terminal_open(stderr), arguments_text(arguments, &option_output),
                            .sources = arguments_all(arguments, &option_symbols)};
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const char *path = arguments->operands[i];
        if (!i || fnmatch("*" PROFILE_SUFFIX, path, 0) == 0)
            VEC_PUSH(job.profiles, path);
        else
            VEC_PUSH(job.sources, path);
    }
    int status = job.output && job.profiles.count > 1
                     ? USAGE_ERROR(error, "-o takes one profile; without it each is replaced")
                 : symbolize_all(&job, error) ? STATUS_OK
                                              : STATUS_FAILURE;
    string_table_free(&job.build_ids);
    VEC_FREE(job.profiles);
    VEC_FREE(job.sources);
    return status;
}

const struct command symbolize_command = {
    .name = "symbolize",
    .operands = "FILE [PATH...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "add the names that a profile lacks, on any machine",
    .description =
        "Adds functions, inlined calls and source lines to a profile that was recorded without "
        "symbols. Each PATH is a debug file, an unstripped program or a folder with such files. "
        "Cairn also looks beside the profile, among installed debug packages and on the servers "
        "in DEBUGINFOD_URLS. It takes only files with the build id that ran, so the programs "
        "themselves need not be here.\n\nFILE is replaced once the new profile is whole. A PATH "
        "that ends in .cairn is one more profile.",
    .examples = TEXTS("cairn symbolize app.cairn app.debug", "cairn symbolize *.cairn ~/releases",
                      "cairn symbolize -o named.cairn app.cairn"),
    .options = OPTIONS(&option_output, &option_symbols),
    .run = run_symbolize,
};
