#include "cli/common/reading.h"

#include "query/select/interval.h"

#include <string.h>

static bool is_filter(const struct option_spec *option)
{
    return option == &option_focus || option == &option_ignore || option == &option_alloc_fn ||
           option == &option_process || option == &option_thread || option == &option_mine ||
           option == &option_mine_in || option == &option_not_mine;
}

static int open_unfiltered(struct reading *reading, const char *path,
                           const struct arguments *arguments, struct error *error)
{
    struct arguments rest = {.command = arguments->command};
    VEC_EACH (use, arguments->uses)
        if (!is_filter(use->option))
            VEC_PUSH(rest.uses, *use);
    int status = reading_open(reading, path, &rest, READING_WHOLE, error);
    if (status == STATUS_FAILURE && path && !strstr(error->message, path))
        error_add_context(error, "%s", path);
    arguments_free(&rest);
    return status;
}

static bool apply_filters(struct reading_pair *pair, const struct arguments *arguments,
                          struct error *error)
{
    const struct reading *old = &pair->readings[SIDE_OLD], *new = &pair->readings[SIDE_NEW];
    struct query_options options = reading_options(arguments, &pair->alloc_fns);
    options.at = new->query.options.at; /* query_init may have changed these three */
    options.metric = new->query.options.metric;
    if (strcmp(old->query.metric.name, new->query.metric.name) == 0 &&
        !are_intervals_of_one_run(&old->profile, &new->profile))
        options.metric = new->query.metric.name;
    options.keep_wrappers = new->query.options.keep_wrappers;
    return query_pair_init(pair->queries, &old->profile, &new->profile, &options, error);
}

int reading_pair_open(struct reading_pair *pair, const char *old_path, const char *new_path,
                      const struct arguments *arguments, struct error *error)
{
    struct reading *old = &pair->readings[SIDE_OLD], *new = &pair->readings[SIDE_NEW];
    *pair = (struct reading_pair){.first = old_path ? SIDE_OLD : SIDE_NEW};
    if (!old_path) {
        int status = reading_open(new, new_path, arguments, READING_WHOLE, error);
        pair->queries[SIDE_NEW] = new->query;
        return status;
    }
    if (!reading_check_patterns(arguments, error))
        return STATUS_USAGE;
    int status = open_unfiltered(old, old_path, arguments, error);
    if (status != STATUS_OK)
        return status;
    status = open_unfiltered(new, new_path, arguments, error);
    if (status == STATUS_OK) {
        if (apply_filters(pair, arguments, error))
            return STATUS_OK;
        status = STATUS_FAILURE;
        VEC_FREE(pair->alloc_fns);
        reading_close(new);
    }
    reading_close(old);
    return status;
}

void reading_pair_close(struct reading_pair *pair)
{
    for (enum side side = pair->first; side < SIDES; side++) {
        if (pair->first == SIDE_OLD)
            query_free(&pair->queries[side]);
        reading_close(&pair->readings[side]);
    }
    VEC_FREE(pair->alloc_fns);
}
