#include "base/memory.h"
#include "cli/common/reading.h"
#include "query/notes/notes.h"
#include "query/select/selection.h"
#include "view/common/labels.h"
#include "view/json/json.h"
#include "view/text/text.h"

static const struct option_spec option_context = {
    .name = "context",
    .letter = 'C',
    .value = "N",
    .help = "show N lines around each line that has a cost (5)"};
static const struct option_spec option_functions = {
    .name = "rows", .letter = 'n', .value = "N", .help = "show only the N costliest functions"};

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
    size_t others = list->annotation.functions.count - list->shown;
    if (others) {
        terminal_end_line(&terminal);
        terminal_line(&terminal, STYLE_FAINT, "%s other function%s", figure_count(others).text,
                      others == 1 ? " matches" : "s match");
    }
    print_notes(&terminal, &list->notes);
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

static void print_list(struct list *list, const bool *wanted, bool as_json)
{
    const struct query *query = list->query;
    list->annotation = annotation_build(query, &query->metric, wanted);
    annotation_rank(&list->annotation, list->cumulative);
    list->finder = (struct source_finder){.profile = query->profile,
                                          .folders = list->folders.items,
                                          .folder_count = list->folders.count};
    list->notes = notes_collect(query);
    if (!list->annotation.functions.count)
        annotation_explain_empty(&list->notes, query, wanted);
    VEC_EACH (function, list->annotation.functions) {
        int64_t cost = list->cumulative ? function->value : function->self;
        list->shown += (!list->max_functions || list->shown < list->max_functions) &&
                       share_of(cost, query->metric.total) >= list->threshold;
    }
    if (as_json)
        print_json(list);
    else
        print_text(list);
    notes_free(&list->notes);
    source_finder_free(&list->finder);
    annotation_free(&list->annotation);
}

static bool read_options(const struct arguments *arguments, struct list *list, struct error *error)
{
    VEC_EACH (folder, list->folders)
        if (!source_check_folder(*folder, error))
            return false;
    return pattern_check(arguments->operands[0], error) &&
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
    int status =
        read_options(arguments, &list, error)
            ? reading_open(&reading, arguments->operands[1], arguments, READING_WHOLE, error)
            : STATUS_USAGE;
    if (status == STATUS_OK) {
        list.query = &reading.query;
        bool *wanted = xcalloc(reading.profile.functions.count, sizeof *wanted);
        if (pattern_match_functions(&reading.profile, arguments->operands[0], wanted, error))
            print_list(&list, wanted, arguments_has(arguments, &option_json));
        else
            status = STATUS_FAILURE;
        free(wanted);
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
    .summary = "show source lines with their cost",
    .description = "Prints the source of every function that matches, inlined ones included, the "
                   "costliest first. Each line has its total cost, with all that it calls, and its "
                   "own." ABOUT_FILE,
    .examples = TEXTS("cairn list parse_line", "cairn list --metric cpu '^Parser::'",
                      "cairn list -n 3 --source-dir ~/src/app . app.cairn"),
    .options =
        OPTIONS(&option_source_dir, &option_context, &option_functions, &option_cum, VIEW_OPTIONS),
    .run = run_list,
};
