#include "base/memory.h"
#include "cli/common/reading.h"
#include "query/notes/notes.h"
#include "query/select/selection.h"
#include "view/common/labels.h"
#include "view/json/assembly_json.h"
#include "view/json/json.h"
#include "view/text/assembly_text.h"
#include "view/text/text.h"

static const struct option_spec option_context = {
    .name = "context",
    .letter = 'C',
    .value = "N",
    .help = "show N lines or instructions around each one that has a cost (5)"};
static const struct option_spec option_functions = {
    .name = "rows", .letter = 'n', .value = "N", .help = "show only the N costliest functions"};
static const struct option_spec option_asm = {
    .name = "asm", .help = "show instructions between the lines; the metric is then cpu"};
static const struct option_spec option_syntax = {.name = "syntax",
                                                 .value = "NAME",
                                                 .help = "of x86-64 instructions",
                                                 .choices = TEXTS("att", "intel")};

struct list {
    size_t context, max_functions;
    double threshold;
    bool cumulative;
    text_list folders;

    const struct query *query;
    struct annotation annotation;
    size_t shown; /* the first functions of the annotation */
    struct source_finder finder;
    struct notes notes;
};

static bool has_room_for(const struct list *list, int64_t value, int64_t self)
{
    return (!list->max_functions || list->shown < list->max_functions) &&
           share_of(list->cumulative ? value : self, list->query->metric.total) >= list->threshold;
}

static void print_ending(const struct terminal *terminal, const struct list *list, size_t others)
{
    if (others) {
        terminal_end_line(terminal);
        terminal_line(terminal, STYLE_FAINT, "%s other function%s", figure_count(others).text,
                      others == 1 ? " matches" : "s match");
    }
    print_notes(terminal, &list->notes);
}

static void print_text(struct list *list)
{
    struct terminal terminal = terminal_open(stdout);
    print_heading(&terminal, list->query, "by line");
    struct string_table remarks = {0};
    for (size_t i = 0; i < list->shown; i++) {
        const struct annotated_function *function = &list->annotation.functions.items[i];
        struct excerpt excerpt = excerpt_build(&list->finder, function, list->context);
        /* That the source has changed is said beside each listing; any other remark only once. */
        string_id known = (string_id)remarks.texts.count;
        if (excerpt.remark && excerpt.state != SOURCE_CHANGED &&
            string_table_add(&remarks, excerpt.remark) < known) {
            free(excerpt.remark);
            excerpt.remark = NULL;
        }
        terminal_end_line(&terminal);
        print_excerpt(&terminal, &list->query->metric, function, &excerpt);
        excerpt_free(&excerpt);
    }
    string_table_free(&remarks);
    print_ending(&terminal, list, list->annotation.functions.count - list->shown);
}

static void print_json(struct list *list)
{
    json_object *document = json_new_document(&list->query->metric);
    json_object *functions = json_put_array(document, "functions");
    for (size_t i = 0; i < list->shown; i++) {
        const struct annotated_function *function = &list->annotation.functions.items[i];
        struct excerpt excerpt = excerpt_build(&list->finder, function, list->context);
        json_append(functions, json_new_excerpt(function, &excerpt));
        if (excerpt.state == SOURCE_CHANGED)
            notes_add_once(&list->notes, NOTE_OUTPUT, excerpt.remark);
        excerpt_free(&excerpt);
    }
    json_put_number(document, "other_functions", list->annotation.functions.count - list->shown);
    json_finish(stdout, document, &list->notes);
}

static bool list_lines(struct list *list, const struct arguments *arguments, bool *wanted,
                       struct error *error)
{
    const struct query *query = list->query;
    if (!pattern_match_functions(query->profile, arguments->operands[0], wanted, error))
        return false;
    list->annotation = annotation_build(query, &query->metric, wanted);
    annotation_rank(&list->annotation, list->cumulative);
    if (!list->annotation.functions.count)
        annotation_explain_empty(&list->notes, query, wanted);
    VEC_EACH (function, list->annotation.functions)
        list->shown += has_room_for(list, function->value, function->self);
    if (arguments_has(arguments, &option_json))
        print_json(list);
    else
        print_text(list);
    annotation_free(&list->annotation);
    return true;
}

/* Fails for the costliest routine that is refused, or if no code that matches has a file. The
 * others are added all the same. */
static bool add_routines(struct list *list, struct assembly *assembly, size_t *others,
                         struct error *error)
{
    const struct routine *refused = NULL, *fileless = NULL;
    VEC_EACH (routine, assembly->routines->all) {
        if (!has_room_for(list, routine->cost.value, routine->cost.self)) {
            ++*others;
            continue;
        }
        list->shown += routine->state != ROUTINE_FILELESS;
        if (routine->state == ROUTINE_READABLE && !assembly_add(assembly, routine, error))
            return false;
        refused = !refused && routine->state == ROUTINE_REFUSED ? routine : refused;
        fileless = !fileless && routine->state == ROUTINE_FILELESS ? routine : fileless;
        if (routine->problem && (!refused || routine->module != refused->module))
            routine_note_problem(routine, &list->notes);
    }
    refused = list->shown ? refused : fileless;
    return !refused || FAIL(error, "no instructions for %s: %s", refused->name, refused->problem);
}

static void print_instructions(struct list *list, const struct assembly *assembly, size_t others,
                               bool as_json)
{
    if (as_json) {
        json_object *document = json_new_document(&list->query->metric);
        json_object *functions = json_put_array(document, "functions");
        VEC_EACH (listing, assembly->listings)
            json_append(functions, json_new_code_listing(assembly, listing));
        json_put_number(document, "other_functions", others);
        json_finish(stdout, document, &list->notes);
    } else {
        struct terminal terminal = terminal_open(stdout);
        print_heading(&terminal, list->query, "by instruction");
        print_assembly(&terminal, &list->query->metric, assembly);
        print_ending(&terminal, list, others);
    }
    fflush(stdout);
}

static bool list_instructions(struct list *list, const struct arguments *arguments, bool *wanted,
                              struct error *error)
{
    const struct query *query = list->query;
    struct routines routines = {
        .profile = query->profile,
        .options = {(enum syntax)arguments_choice(arguments, &option_syntax),
                    .uses_alias = !arguments_has(arguments, &option_json), .may_download = true}};
    struct assembly assembly = {
        .routines = &routines,
        .finder = &list->finder,
        .context = list->context,
        .whole_limit = arguments_has(arguments, &option_context) ? 0 : ASSEMBLY_WHOLE_LIMIT};
    bool ok = routines_match(&routines, arguments->operands[0], wanted, error);
    if (ok) {
        routines_find(&routines, wanted, query->metric.values);
        routines_rank(&routines, list->cumulative);
        if (!routines.all.count)
            annotation_explain_empty(&list->notes, query, wanted);
        size_t others = 0;
        ok = add_routines(list, &assembly, &others, error);
        assembly_charge(&assembly, query->metric.values);
        if (ok || assembly.listings.count)
            print_instructions(list, &assembly, others, arguments_has(arguments, &option_json));
    }
    assembly_free(&assembly);
    routines_free(&routines);
    return ok;
}

static bool print_list(struct list *list, const struct arguments *arguments, struct error *error)
{
    const struct profile *profile = list->query->profile;
    list->finder = (struct source_finder){
        .profile = profile, .folders = list->folders.items, .folder_count = list->folders.count};
    list->notes = notes_collect(list->query);
    bool *wanted = xcalloc(profile->functions.count, sizeof *wanted);
    bool ok = (arguments_has(arguments, &option_asm) ? list_instructions
                                                     : list_lines)(list, arguments, wanted, error);
    free(wanted);
    notes_free(&list->notes);
    source_finder_free(&list->finder);
    return ok;
}

static bool read_options(const struct arguments *arguments, struct list *list, struct error *error)
{
    VEC_EACH (folder, list->folders)
        if (!source_check_folder(*folder, error))
            return false;
    if (!arguments_has(arguments, &option_asm) &&
        (arguments_has(arguments, &option_syntax) || arguments_has(arguments, &option_symbols)))
        return FAIL(
            error,
            "--syntax and --symbols go with --asm; 'cairn symbolize' adds names to a profile");
    return pattern_check(arguments->operands[0], error) && read_symbol_options(arguments, error) &&
           arguments_count(arguments, &option_context, &list->context, error) &&
           arguments_count(arguments, &option_functions, &list->max_functions, error) &&
           arguments_share(arguments, &option_threshold, &list->threshold, error);
}

static int run_list(const struct arguments *arguments, struct error *error)
{
    struct list list = {.context = EXCERPT_DEFAULT_CONTEXT,
                        .cumulative = arguments_has(arguments, &option_cum),
                        .folders = arguments_all(arguments, &option_source_dir)};
    struct reading reading;
    enum reading_kind kind =
        arguments_has(arguments, &option_asm) ? READING_FOR_CODE : READING_WHOLE;
    int status = read_options(arguments, &list, error)
                     ? reading_open(&reading, arguments->operands[1], arguments, kind, error)
                     : STATUS_USAGE;
    if (status == STATUS_OK) {
        list.query = &reading.query;
        status = print_list(&list, arguments, error) ? STATUS_OK : STATUS_FAILURE;
        reading_close(&reading);
    }
    VEC_FREE(list.folders);
    return status;
}

const struct command list_command = {
    .name = "list",
    .operands = "REGEX [FILE]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "show source lines or instructions with their cost",
    .description =
        "Prints the source of every function that matches, inlined ones included, the "
        "costliest first. Each line has its total cost, with all that it calls, and its "
        "own.\n\nWith --asm it prints their instructions, also in stripped code. That needs "
        "the build that ran." ABOUT_FILE,
    .examples =
        TEXTS("cairn list parse_line", "cairn list --metric cpu '^Parser::'",
              "cairn list --asm -n 1 .", "cairn list -n 3 --source-dir ~/src/app . app.cairn"),
    .options = OPTIONS(&option_asm, &option_syntax, &option_symbols, &option_source_dir,
                       &option_context, &option_functions, &option_cum, VIEW_OPTIONS),
    .run = run_list,
};
