#include "source/assembly/routines.h"

#include "base/memory.h"
#include "base/order.h"
#include "base/text.h"
#include "query/select/selection.h"

#include <inttypes.h>

/* Without bounds, places this near to each other are taken for one routine. */
enum { NAMELESS_GAP = 256, NAMED_GAP = 1 << 16 };

struct module_binary {
    bool was_tried;
    enum routine_state state;
    struct binary *binary;
    const char *problem;
};

static const char *keep(struct routines *routines, const char *text)
{
    return string_table_get(&routines->texts, string_table_add(&routines->texts, text));
}

static const struct profile_function *outermost_of(const struct profile *profile, uint32_t index)
{
    const struct profile_location *location = &profile->locations.items[index];
    uint32_t frame = location->first_frame + location->frame_count - 1;
    return &profile->functions.items[profile->frames.items[frame].function];
}

/* Whether the file has the functions where the profile has them. */
static bool check_names(const struct profile *profile, uint32_t module, struct binary *binary,
                        struct error *error)
{
    for (uint32_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        if (location->module != module)
            continue;
        const struct symbol_frame *frames;
        size_t count = symbol_file_resolve(binary_symbols(binary), location->address, &frames);
        const char *name = profile_text(profile, outermost_of(profile, i)->linkage_name);
        if (*name && (!count || strcmp(frames[count - 1].linkage_name, name) != 0))
            return FAIL(error, "%s is not the build that ran: its functions have moved",
                        profile_text(profile, profile->modules.items[module].path));
    }
    return true;
}

static const struct module_binary *open_module(struct routines *routines, uint32_t module)
{
    static const struct module_binary none = {.state = ROUTINE_FILELESS,
                                              .problem = "labels and generated code have no file"};
    const struct profile *profile = routines->profile;
    if (module == PROFILE_NONE)
        return &none;
    if (!routines->binaries)
        routines->binaries = xcalloc(profile->modules.count, sizeof *routines->binaries);
    struct module_binary *opened = &routines->binaries[module];
    if (opened->was_tried)
        return opened;
    const char *path = profile_text(profile, profile->modules.items[module].path);
    struct error error;
    *opened = (struct module_binary){.was_tried = true, .state = ROUTINE_REFUSED};
    if (*path == '[' || text_starts_with(path, "linux-vdso")) {
        opened->state = ROUTINE_FILELESS;
        error_format(&error, "the kernel's code has no file");
    } else if (profile->imported) {
        error_format(&error,
                     "the profile is from another tool, whose addresses may not be those of "
                     "a file; use 'cairn record'");
    } else if ((opened->binary = binary_open(profile, module, routines->options, &error)) &&
               (binary_is_proven(opened->binary) ||
                check_names(profile, module, opened->binary, &error))) {
        opened->state = ROUTINE_READABLE;
        return opened;
    }
    opened->problem = keep(routines, error.message);
    return opened;
}

static bool match_address(struct routines *routines, uint32_t module, uint64_t address,
                          bool *wanted)
{
    const struct profile *profile = routines->profile;
    const struct module_binary *opened = open_module(routines, module);
    struct extent extent =
        opened->problem ? (struct extent){0} : binary_function(opened->binary, address);
    if (!extent.size)
        extent = (struct extent){address, NAMELESS_GAP};
    bool has_any = false;
    for (uint32_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        if (location->module == module && extent_holds(extent, location->address))
            has_any = wanted[outermost_of(profile, i) - profile->functions.items] = true;
    }
    return has_any;
}

bool routines_match(struct routines *routines, const char *pattern, bool *wanted,
                    struct error *error)
{
    const struct profile *profile = routines->profile;
    if (pattern_match_functions(profile, pattern, wanted, error))
        return true;
    const char *plus = strrchr(pattern, '+');
    char *end = NULL;
    uint64_t address = plus && text_starts_with(plus, "+0x") ? strtoull(plus, &end, 16) : 0;
    if (!end || *end)
        return false;
    char *name = xasprintf("%.*s", (int)(plus - pattern), pattern);
    bool has_any = false;
    for (uint32_t i = 0; i < profile->modules.count; i++) {
        const struct profile_module *module = &profile->modules.items[i];
        if (strcmp(name, basename(profile_text(profile, module->path))) == 0 ||
            (module->alias && strcmp(name, profile_text(profile, module->alias)) == 0))
            has_any |= match_address(routines, i, address, wanted);
    }
    free(name);
    return has_any;
}

/* By location. The caller frees the result. */
static bool *find_costly_locations(const struct profile *profile, const int64_t *values)
{
    bool *stacks = stacks_with_values(profile, values);
    bool *locations = xcalloc(profile->locations.count, sizeof *locations);
    for (size_t i = 1; i < profile->stacks.count; i++)
        locations[profile->stacks.items[i].location] |= stacks[i];
    free(stacks);
    return locations;
}

static bool has_wanted_frame(const struct profile *profile, const bool *wanted, uint32_t index)
{
    const struct profile_location *location = &profile->locations.items[index];
    for (uint32_t i = 0; wanted && i < location->frame_count; i++)
        if (wanted[profile->frames.items[location->first_frame + i].function])
            return true;
    return !wanted;
}

static int compare_locations(const void *left, const void *right, void *context)
{
    const struct profile *profile = context;
    uint32_t a_index = *(const uint32_t *)left, b_index = *(const uint32_t *)right;
    const struct profile_location *a = &profile->locations.items[a_index],
                                  *b = &profile->locations.items[b_index];
    int order = ORDER(a->module, b->module);
    order = order ? order : ORDER(a->address, b->address);
    return order ? order : ORDER(outermost_of(profile, a_index), outermost_of(profile, b_index));
}

/* The routine of one location alone. */
static struct routine describe(struct routines *routines, uint32_t index)
{
    const struct profile *profile = routines->profile;
    const struct profile_location *location = &profile->locations.items[index];
    const struct profile_function *function = outermost_of(profile, index);
    const struct module_binary *opened = open_module(routines, location->module);
    struct routine routine = {
        profile_text(profile, function->name),
        profile_text(profile, function->linkage_name),
        location->module == PROFILE_NONE
            ? ""
            : profile_text(profile, profile->modules.items[location->module].path),
        location->module,
        opened->state,
        opened->problem,
        .binary = opened->problem ? NULL : opened->binary};
    if (routine.binary)
        routine.extent = binary_function(routine.binary, location->address);
    routine.has_bounds = routine.extent.size;
    if (!routine.has_bounds) {
        routine.extent = (struct extent){location->address, 1};
    } else if (!function->linkage_name) {
        char *name = binary_name_target(
            routine.binary, 0,
            &(struct decoded){.reference = REFERS_BY_CALL, .target = routine.extent.start});
        routine.name = keep(routines, name);
        free(name);
    }
    return routine;
}

/* `next` begins no earlier. */
static bool continues(const struct routine *routine, const struct routine *next)
{
    if (routine->module != next->module || routine->has_bounds != next->has_bounds)
        return false;
    if (routine->has_bounds || routine->state == ROUTINE_FILELESS)
        return routine->extent.start == next->extent.start &&
               strcmp(routine->name, next->name) == 0;
    uint64_t gap = next->extent.start + 1 - (routine->extent.start + routine->extent.size);
    return routine->linkage_name == next->linkage_name &&
           gap <= (*next->linkage_name ? NAMED_GAP : NAMELESS_GAP);
}

static void gather(struct routines *routines, const bool *wanted, const int64_t *values)
{
    const struct profile *profile = routines->profile;
    bool *costly = find_costly_locations(profile, values);
    struct map modules = {0};
    for (uint32_t i = 0; i < profile->locations.count; i++)
        if (costly[i] && has_wanted_frame(profile, wanted, i))
            map_put(&modules, profile->locations.items[i].module, true);
    if (routines->wants_idle_places) {
        free(costly);
        costly = find_costly_locations(profile, NULL);
    }
    VEC(uint32_t) order = {0};
    VEC_RESERVE(order, 1);
    for (uint32_t i = 0; i < profile->locations.count; i++)
        if (costly[i] && map_get(&modules, profile->locations.items[i].module))
            VEC_PUSH(order, i);
    qsort_r(order.items, order.count, sizeof *order.items, compare_locations, (void *)profile);
    VEC_EACH (index, order) {
        struct routine next = describe(routines, *index), *routine = VEC_LAST(routines->all);
        if (!routine || !continues(routine, &next)) {
            VEC_PUSH(routines->all, next);
            routine = VEC_LAST(routines->all);
        } else if (!routine->has_bounds) {
            routine->extent.size = next.extent.start + 1 - routine->extent.start;
        }
        routine->is_whole |=
            !wanted || wanted[outermost_of(profile, *index) - profile->functions.items];
        VEC_PUSH(routine->locations, *index);
    }
    VEC_FREE(order);
    free(costly);
    map_free(&modules);
}

static void keep_wanted(struct routines *routines, const bool *wanted)
{
    size_t count = 0;
    VEC_EACH (routine, routines->all) {
        size_t kept = 0;
        VEC_EACH (location, routine->locations)
            if (routine->is_whole || has_wanted_frame(routines->profile, wanted, *location))
                routine->locations.items[kept++] = *location;
        routine->locations.count = kept;
        if (kept)
            routines->all.items[count++] = *routine;
        else
            VEC_FREE(routine->locations);
    }
    routines->all.count = count;
}

void routines_find(struct routines *routines, const bool *wanted, const int64_t *values)
{
    const struct profile *profile = routines->profile;
    for (size_t i = 0; wanted && i < profile->functions.count; i++)
        if (wanted[i])
            string_table_add(&routines->wanted_names,
                             profile_text(profile, profile->functions.items[i].name));
    gather(routines, wanted, values);
    keep_wanted(routines, wanted);

    uint32_t *groups = code_groups_new(profile);
    for (uint32_t i = 0; i < routines->all.count; i++)
        VEC_EACH (location, routines->all.items[i].locations)
            groups[*location] = i;
    struct code_paths code = code_paths_build(profile, groups, values);
    struct code_cost *costs = code_paths_sum(&code, groups, routines->all.count, values);
    for (size_t i = 0; i < routines->all.count; i++)
        routines->all.items[i].cost = costs[i];
    free(costs);
    code_paths_free(&code);
    free(groups);
}

static int compare_routines(const void *left, const void *right, void *cumulative)
{
    const struct routine *a = left, *b = right;
    int order = *(const bool *)cumulative ? 0 : ORDER(b->cost.self, a->cost.self);
    order = order ? order : ORDER(b->cost.value, a->cost.value);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : ORDER(a->locations.items[0], b->locations.items[0]);
}

void routines_rank(struct routines *routines, bool cumulative)
{
    if (routines->all.count)
        qsort_r(routines->all.items, routines->all.count, sizeof(struct routine), compare_routines,
                &cumulative);
}

void routine_note_problem(const struct routine *routine, struct notes *notes)
{
    char *text = xasprintf("No instructions for %s: %s.",
                           *routine->module_path ? basename(routine->module_path) : "some places",
                           routine->problem);
    notes_add_once(notes, NOTE_OUTPUT, text);
    free(text);
}

void routines_free(struct routines *routines)
{
    VEC_EACH (routine, routines->all)
        VEC_FREE(routine->locations);
    VEC_FREE(routines->all);
    for (size_t i = 0; routines->binaries && i < routines->profile->modules.count; i++)
        binary_close(routines->binaries[i].binary);
    free(routines->binaries);
    string_table_free(&routines->wanted_names);
    string_table_free(&routines->texts);
}
