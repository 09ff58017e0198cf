#include "base/memory.h"
#include "source/assembly/assembly.h"
#include "source/excerpt.h"
#include "view/html/run_data.h"

enum { MAX_LISTINGS = 40, MAX_ROWS = 20000, MAX_PATHS = 200000 };

/* A routine is worth its debug information from either of these shares of the CPU time. */
#define LEAST_SELF 0.005
#define LEAST_TOTAL 0.05

/* On a path: whether its stack has met this instruction, this call or this listing before. */
enum { FIRST_AT_ROW = 1, FIRST_AT_STEP = 2, FIRST_IN_LISTING = 4 };

static void add_costliest(struct assembly *assembly, const struct metric *cpu)
{
    routines_find(assembly->routines, NULL, cpu->values);
    routines_rank(assembly->routines, false);
    VEC_EACH (routine, assembly->routines->all)
        if (routine->state == ROUTINE_READABLE && assembly->listings.count < MAX_LISTINGS &&
            assembly->rows.count < MAX_ROWS &&
            (share_of(routine->cost.self, cpu->total) >= LEAST_SELF ||
             share_of(routine->cost.value, cpu->total) >= LEAST_TOTAL))
            assembly_add(assembly, routine, &(struct error){0});
}

/* Recursion through many listings makes many paths. Then the cheaper listings go. */
static struct code_paths build_paths(struct assembly *assembly)
{
    const struct profile *profile = assembly->routines->profile;
    for (;;) {
        struct code_paths code = code_paths_build(profile, assembly->row_of_location, NULL);
        if (code.paths.all.count <= MAX_PATHS)
            return code;
        code_paths_free(&code);
        assembly_keep_first(assembly, assembly->listings.count / 2);
    }
}

static string_id text_id(struct string_table *texts, const char *text)
{
    return text ? string_table_add(texts, text) : 0;
}

static void pack_instructions(struct packer *packer, json_object *object,
                              const struct assembly *assembly, struct string_table *texts)
{
    json_object *rows = json_put(object, "rows", json_new_object());
#define PACK_ROWS(key, expression) PACK_EACH(packer, rows, key, row, assembly->rows, expression)
    PACK_ROWS("address", row->address);
    PACK_ROWS("text", text_id(texts, row->text));
    PACK_ROWS("target", text_id(texts, row->target));
    PACK_ROWS("callsTarget", row->calls_target);
    PACK_ROWS("jump", row->jump);
    PACK_ROWS("isJumpedTo", row->is_jumped_to);
    PACK_ROWS("skipped", row->skipped);
    PACK_ROWS("line", page_index(row->heading));
    PACK_ROWS("newLines", row->new_lines);
    json_object *lines = json_put(object, "lines", json_new_object());
#define PACK_LINES(key, expression) PACK_EACH(packer, lines, key, line, assembly->lines, expression)
    PACK_LINES("caller", page_index(line->caller));
    PACK_LINES("depth", line->depth);
    PACK_LINES("name", text_id(texts, line->function));
    PACK_LINES("file", text_id(texts, line->file));
    PACK_LINES("number", line->number);
    PACK_LINES("text", text_id(texts, line->text));
}

/* Each lists the page's lines that have a cost in it. */
static void pack_listings(const struct run_data *run, json_object *object,
                          const struct assembly *assembly)
{
    const struct profile *profile = run->query->profile;
    uint32_t *stack_of = xcalloc(profile->locations.count, sizeof *stack_of);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++)
        stack_of[profile->stacks.items[stack].location] = stack;
    json_object *listings = json_put_array(object, "listings");
    VEC_EACH (listing, assembly->listings) {
        json_object *entry = json_append(listings, json_new_object());
        json_put_text(entry, "name", listing->title);
        json_put_text(entry, "module", listing->routine->module_path);
        json_put_number(entry, "firstRow", listing->first_row);
        json_put_number(entry, "rowCount", listing->row_count);
        json_put_number(entry, "skipped", listing->skipped);
        json_object *remarks = json_put_array(entry, "remarks");
        VEC_EACH (remark, listing->remarks)
            json_append(remarks, json_new_text(*remark));
        number_list lines = {0};
        VEC_EACH (index, listing->routine->locations) {
            const struct profile_location *location = &profile->locations.items[*index];
            for (uint32_t i = 0; i < location->frame_count; i++)
                VEC_PUSH(lines, places_of_call(
                                    &run->side->lines,
                                    (struct call){stack_of[*index], location->first_frame + i}));
        }
        pack_list(run->packer, entry, "lines", &lines);
    }
    free(stack_of);
}

static void flag_outermost(const struct paths *paths, const uint32_t *groups, size_t group_count,
                           int64_t flag, int64_t *flags)
{
    bool *outermost = paths_find_outermost(paths, groups, group_count);
    for (size_t path = 0; path < paths->all.count; path++)
        flags[path] |= outermost[path] ? flag : 0;
    free(outermost);
}

static void pack_flags(struct packer *packer, json_object *object, const struct assembly *assembly,
                       const struct code_paths *code)
{
    const struct paths *paths = &code->paths;
    int64_t *flags = xcalloc(paths->all.count, sizeof *flags);
    uint32_t *groups = xcalloc(paths->all.count, sizeof *groups);
    flag_outermost(paths, NULL, code->steps.count, FIRST_AT_STEP, flags);
    for (size_t path = 1; path < paths->all.count; path++)
        groups[path] =
            assembly->row_of_location[code->steps.items[paths->all.items[path].place].location];
    flag_outermost(paths, groups, assembly->rows.count, FIRST_AT_ROW, flags);
    for (size_t path = 1; path < paths->all.count; path++) {
        uint32_t listing = (uint32_t)assembly->listings.count - 1;
        while (assembly->listings.items[listing].first_row > groups[path])
            listing--;
        groups[path] = listing;
    }
    flag_outermost(paths, groups, assembly->listings.count, FIRST_IN_LISTING, flags);
    pack_numbers(packer, object, "flags", flags, paths->all.count);
    free(groups);
    free(flags);
}

/* A row of the page that was made by pruning has no path if its stacks differ in theirs. */
static void pack_paths_of_rows(const struct run_data *run, json_object *object,
                               const struct paths *paths)
{
    int64_t *of_row = xcalloc(run->rows.count, sizeof *of_row);
    for (size_t row = 0; row < paths->row_count; row++)
        of_row[run->rows.of_entry[row]] = paths->of_row[row];
    bool is_partial = false;
    for (size_t row = 0; row < paths->row_count; row++) {
        int64_t *path = &of_row[run->rows.of_entry[row]];
        is_partial |= *path != paths->of_row[row];
        *path = *path == paths->of_row[row] ? *path : 0;
    }
    pack_numbers(run->packer, object, "pathOfRow", of_row, run->rows.count);
    json_put_flag(object, "isPartial", is_partial);
    free(of_row);
}

static void pack_paths(const struct run_data *run, json_object *object,
                       const struct assembly *assembly, const struct code_paths *code,
                       struct string_table *texts)
{
    json_object *steps = json_put(object, "steps", json_new_object());
    PACK_EACH(run->packer, steps, "row", step, code->steps,
              assembly->row_of_location[step->location]);
    PACK_EACH(run->packer, steps, "callee", step, code->steps, text_id(texts, step->callee));
    PACK_EACH(run->packer, steps, "isNamed", step, code->steps, step->is_callee_named);
    json_object *paths = json_put(object, "paths", json_new_object());
    PACK_EACH(run->packer, paths, "parent", path, code->paths.all, page_index(path->parent));
    PACK_EACH(run->packer, paths, "step", path, code->paths.all, page_index(path->place));
    pack_flags(run->packer, paths, assembly, code);
    pack_paths_of_rows(run, object, &code->paths);
}

static void pack_assembly(const struct run_data *run, const struct assembly *assembly,
                          const struct code_paths *code)
{
    json_object *object = json_put(run->object, "code", json_new_object());
    struct string_table texts = {0};
    pack_listings(run, object, assembly);
    pack_instructions(run->packer, object, assembly, &texts);
    pack_paths(run, object, assembly, code, &texts);
    json_object *array = json_put_array(object, "texts");
    for (string_id id = 0; id < texts.texts.count; id++)
        json_append(array, json_new_text(string_table_get(&texts, id)));
    string_table_free(&texts);
}

static void note_refusals(const struct routines *routines, int64_t total, struct notes *notes)
{
    VEC_EACH (routine, routines->all)
        if (routine->state == ROUTINE_REFUSED && share_of(routine->cost.self, total) >= LEAST_TOTAL)
            routine_note_problem(routine, notes);
}

size_t pack_code(const struct run_data *run, const char *const *folders, size_t folder_count,
                 struct notes *notes)
{
    const struct profile *profile = run->query->profile;
    if (!recorded_cpu(profile) || profile->imported)
        return 0;
    struct metric cpu = query_metric(run->query, METRIC_CPU);
    struct routines routines = {.profile = profile, .wants_idle_places = true};
    struct source_finder finder = {
        .profile = profile, .folders = folders, .folder_count = folder_count};
    struct assembly assembly = {.routines = &routines,
                                .finder = &finder,
                                .context = EXCERPT_DEFAULT_CONTEXT,
                                .whole_limit = ASSEMBLY_WHOLE_LIMIT};
    add_costliest(&assembly, &cpu);
    note_refusals(&routines, cpu.total, notes);
    if (assembly.listings.count) {
        struct code_paths code = build_paths(&assembly);
        if (assembly.listings.count)
            pack_assembly(run, &assembly, &code);
        code_paths_free(&code);
    }
    size_t count = assembly.listings.count;
    assembly_free(&assembly);
    source_finder_free(&finder);
    routines_free(&routines);
    metric_free(&cpu);
    return count;
}
