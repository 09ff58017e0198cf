#include "source/assembly/assembly.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "base/order.h"
#include "query/code/standard_library.h"
#include "source/assembly/sweep.h"

#include <inttypes.h>
#include <sys/param.h>

/* Up to this many instructions between two that are shown are shown too. */
enum { MAX_FILLED_GAP = 3 };

/* What a routine's instructions are to show. */
struct choice {
    bool is_shown;
    uint32_t location; /* any that it has, or PROFILE_NONE */
    uint32_t row;
};

static const char *keep(struct assembly *assembly, const char *text)
{
    return string_table_get(&assembly->texts, string_table_add(&assembly->texts, text));
}

/* Frees the text, which may be NULL. */
static const char *take(struct assembly *assembly, char *text)
{
    const char *kept = text ? keep(assembly, text) : NULL;
    free(text);
    return kept;
}

static void remark(struct assembly *assembly, struct code_listing *listing, const char *text)
{
    text = keep(assembly, text);
    VEC_EACH (known, listing->remarks)
        if (*known == text)
            return;
    VEC_PUSH(listing->remarks, text);
}

/* That a header of the system is missing is not worth a remark. */
static const char *read_line(struct assembly *assembly, struct code_listing *listing,
                             const struct code_line *line)
{
    if (!*line->file || !line->number)
        return NULL;
    const struct source_file *file =
        source_find(assembly->finder, line->file, listing->routine->module_path);
    if (file->remark && (file->state == SOURCE_CHANGED || !line->depth))
        remark(assembly, listing, file->remark);
    if (line->number > source_text_lines(&file->text))
        return NULL;
    char *text = source_text_line(&file->text, line->number);
    const char *kept = keep(assembly, text + strspn(text, " \t"));
    free(text);
    return kept;
}

static uint32_t add_line(struct assembly *assembly, struct code_listing *listing, uint32_t caller,
                         struct symbol_frame frame)
{
    struct map *keys = &assembly->line_keys;
    uint32_t place = number_pair(keys, string_table_add(&assembly->texts, frame.name),
                                 string_table_add(&assembly->texts, frame.file));
    uint32_t number =
        number_pair(&assembly->line_numbers, caller, number_pair(keys, ~place, frame.line));
    if (number < assembly->lines.count)
        return number;
    struct code_line line = {caller,
                             caller == PROFILE_NONE ? 0 : assembly->lines.items[caller].depth + 1,
                             keep(assembly, frame.name),
                             keep(assembly, frame.file),
                             frame.line,
                             NULL};
    line.text = read_line(assembly, listing, &line);
    return (uint32_t)VEC_PUSH(assembly->lines, line);
}

/* From the debug information. Where that is not here, the profile has the lines with a cost. */
static uint32_t find_line(struct assembly *assembly, struct code_listing *listing, uint64_t address,
                          uint32_t location_index)
{
    const struct symbol_frame *frames;
    size_t count = symbol_file_resolve(binary_symbols(listing->routine->binary), address, &frames);
    const struct profile *profile = assembly->routines->profile;
    const struct profile_location *location =
        location_index == PROFILE_NONE ? NULL : &profile->locations.items[location_index];
    uint32_t line = PROFILE_NONE;
    if (count && *frames->file && (!location || count >= location->frame_count)) {
        while (count--)
            line = add_line(assembly, listing, line, frames[count]);
    } else if (location && profile->frames.items[location->first_frame].file) {
        remark(assembly, listing,
               "Its debug information is not here, so only instructions with a cost have their "
               "lines. Give the debug file to --symbols.");
        for (uint32_t i = location->frame_count; i--;) {
            const struct profile_frame *frame = &profile->frames.items[location->first_frame + i];
            line =
                add_line(assembly, listing, line,
                         (struct symbol_frame){
                             profile_text(profile, profile->functions.items[frame->function].name),
                             "", profile_text(profile, frame->file), frame->line});
        }
    }
    return line;
}

static bool is_wanted_line(const struct assembly *assembly, uint32_t line)
{
    for (; line != PROFILE_NONE; line = assembly->lines.items[line].caller)
        if (string_table_find(&assembly->routines->wanted_names,
                              assembly->lines.items[line].function))
            return true;
    return false;
}

/* Without a cost, it is enough to know which function of a standard library was called. */
static uint32_t leave_library(const struct assembly *assembly, uint32_t line)
{
    const struct code_line *lines = assembly->lines.items;
    while (line != PROFILE_NONE && lines[line].depth > 1 &&
           is_standard_name(lines[line].function) &&
           is_standard_name(lines[lines[line].caller].function))
        line = lines[line].caller;
    return line;
}

static uint32_t count_new_lines(const struct assembly *assembly, uint32_t line, uint32_t before)
{
    const struct code_line *lines = assembly->lines.items;
    uint32_t count = 0;
    for (uint32_t old = before, new = line; new != old &&new != PROFILE_NONE;) {
        if (old != PROFILE_NONE && lines[old].depth >= lines[new].depth) {
            old = lines[old].caller;
        } else {
            new = lines[new].caller;
            count++;
        }
    }
    /* Back from an inlined call, its caller's line is new again. */
    return MAX(count, line != before && line != PROFILE_NONE);
}

static struct choice *choose(const struct assembly *assembly, const struct routine *routine,
                             swept_list swept)
{
    struct choice *choices = xcalloc(swept.count, sizeof *choices);
    for (size_t i = 0; i < swept.count; i++)
        choices[i] = (struct choice){swept.count <= assembly->whole_limit, PROFILE_NONE, 0};
    size_t context = MIN(assembly->context, swept.count), end = 0;
    VEC_EACH (location, routine->locations) {
        const struct swept *found =
            sweep_find(swept, assembly->routines->profile->locations.items[*location].address);
        if (!found)
            continue;
        size_t index = (size_t)(found - swept.items), start = index - MIN(index, context);
        choices[index].location = *location;
        if (start <= end + MIN(context, MAX_FILLED_GAP))
            start = end;
        for (end = MIN(index + context + 1, swept.count); start < end; start++)
            choices[start].is_shown = true;
    }
    return choices;
}

static void remark_on_unknown(struct assembly *assembly, struct code_listing *listing)
{
    struct extent extent = listing->routine->extent;
    remark(
        assembly, listing,
        take(assembly,
             xasprintf("Instructions that the installed Capstone does not know are shown as bytes. "
                       "For them, give objdump -d --start-address=0x%" PRIx64
                       " --stop-address=0x%" PRIx64 " the file.",
                       extent.start, extent.start + extent.size)));
}

static struct code_row describe(struct assembly *assembly, struct code_listing *listing,
                                swept_list all, const struct swept *swept)
{
    const struct routine *routine = listing->routine;
    struct decoded decoded =
        binary_decode(routine->binary, swept->address, swept->address + swept->size);
    struct code_row row = {swept->address, keep(assembly, decoded.text),
                           .is_jumped_to = swept->is_jumped_to};
    if (decoded.reference == REFERS_BY_JUMP && sweep_find(all, decoded.target))
        row.jump = decoded.target > swept->address ? 1 : -1;
    else
        row.target = take(assembly, binary_name_target(routine->binary, swept->address, &decoded));
    if (decoded.is_unknown)
        remark_on_unknown(assembly, listing);
    row.calls_target = decoded.reference == REFERS_BY_CALL;
    return row;
}

static void add_rows(struct assembly *assembly, struct code_listing *listing, swept_list swept,
                     struct choice *choices)
{
    uint32_t before = PROFILE_NONE;
    for (size_t i = 0; i < swept.count; i++) {
        struct choice *choice = &choices[i];
        uint32_t line = choice->is_shown
                            ? find_line(assembly, listing, swept.items[i].address, choice->location)
                            : PROFILE_NONE;
        if (!choice->is_shown || (!listing->routine->is_whole && choice->location == PROFILE_NONE &&
                                  !is_wanted_line(assembly, line))) {
            listing->skipped++;
            continue;
        }
        struct code_row row = describe(assembly, listing, swept, &swept.items[i]);
        row.skipped = listing->skipped;
        row.line = line;
        row.heading = choice->location == PROFILE_NONE ? leave_library(assembly, line) : line;
        row.new_lines = count_new_lines(assembly, row.heading, before);
        choice->row = (uint32_t)VEC_PUSH(assembly->rows, row);
        before = row.heading;
        listing->skipped = 0;
        listing->row_count++;
    }
}

/* A compiler adds to the symbol, as in "parse.cold" and "_Z5parsev.isra.0". Go's and Rust's names
 * have dots of their own. */
static char *make_title(const struct routine *routine)
{
    const char *symbol = routine->linkage_name, *part = strchr(symbol, '.');
    bool is_clone = part && !strchr(routine->name, '.') && !strchr(symbol, '$');
    return xasprintf("%s%s%s", routine->is_whole ? "" : "Inlined into ", routine->name,
                     is_clone ? part : "");
}

bool assembly_add(struct assembly *assembly, const struct routine *routine, struct error *error)
{
    const struct profile *profile = assembly->routines->profile;
    if (!assembly->row_of_location)
        assembly->row_of_location = code_groups_new(profile);
    struct code_listing listing = {routine, take(assembly, make_title(routine)),
                                   .first_row = assembly->rows.count};
    if (!binary_is_proven(routine->binary))
        remark(assembly, &listing,
               "Its file has no build id. It is older than the recording, but that does not prove "
               "it to be the build that ran.");
    if (!routine->has_bounds)
        remark(assembly, &listing,
               "Neither a symbol nor an unwind table says where this function begins and ends.");
    swept_list swept = sweep_routine(profile, routine);
    struct choice *choices = choose(assembly, routine, swept);
    add_rows(assembly, &listing, swept, choices);
    bool ok = !binary_has_changed(routine->binary) ||
              FAIL(error, "%s is being overwritten", routine->module_path);
    VEC_EACH (location, routine->locations)
        ok = ok && (sweep_find(swept, profile->locations.items[*location].address) ||
                    FAIL(error, "%s has no code at 0x%" PRIx64, routine->module_path,
                         profile->locations.items[*location].address));
    if (ok) {
        VEC_EACH (location, routine->locations)
            assembly->row_of_location[*location] =
                choices[sweep_find(swept, profile->locations.items[*location].address) -
                        swept.items]
                    .row;
        VEC_PUSH(assembly->listings, listing);
    } else {
        assembly->rows.count = listing.first_row;
        VEC_FREE(listing.remarks);
    }
    free(choices);
    VEC_FREE(swept);
    return ok;
}

void assembly_keep_first(struct assembly *assembly, size_t count)
{
    while (assembly->listings.count > count) {
        struct code_listing *listing = &assembly->listings.items[--assembly->listings.count];
        VEC_EACH (location, listing->routine->locations)
            assembly->row_of_location[*location] = PROFILE_NONE;
        assembly->rows.count = listing->first_row;
        VEC_FREE(listing->remarks);
    }
}

static int compare_callees(const void *left, const void *right)
{
    const struct code_callee *a = left, *b = right;
    return a->value != b->value ? ORDER(b->value, a->value) : strcmp(a->name, b->name);
}

static void add_callees(struct assembly *assembly, const struct code_paths *code,
                        const int64_t *values)
{
    int64_t *through = paths_sum_through(&code->paths, values);
    int64_t *sums = paths_sum_groups(&code->paths, NULL, code->steps.count, through);
    for (size_t i = 0; i < code->steps.count; i++) {
        const struct code_step *step = &code->steps.items[i];
        if (!step->callee || !sums[i])
            continue;
        struct code_row *row = &assembly->rows.items[assembly->row_of_location[step->location]];
        size_t at = 0;
        while (at < row->callees.count && row->callees.items[at].name != step->callee)
            at++;
        if (at == row->callees.count)
            VEC_PUSH(row->callees, (struct code_callee){step->callee, step->is_callee_named, 0});
        row->callees.items[at].value += sums[i];
    }
    VEC_EACH (row, assembly->rows)
        VEC_SORT(row->callees, compare_callees);
    free(sums);
    free(through);
}

void assembly_charge(struct assembly *assembly, const int64_t *values)
{
    if (!assembly->listings.count)
        return;
    const uint32_t *groups = assembly->row_of_location;
    struct code_paths code = code_paths_build(assembly->routines->profile, groups, values);
    struct code_cost *costs = code_paths_sum(&code, groups, assembly->rows.count, values);
    for (size_t i = 0; i < assembly->rows.count; i++)
        assembly->rows.items[i].cost = costs[i];
    add_callees(assembly, &code, values);
    free(costs);
    code_paths_free(&code);
}

void assembly_free(struct assembly *assembly)
{
    VEC_EACH (listing, assembly->listings)
        VEC_FREE(listing->remarks);
    VEC_EACH (row, assembly->rows)
        VEC_FREE(row->callees);
    VEC_FREE(assembly->listings);
    VEC_FREE(assembly->rows);
    VEC_FREE(assembly->lines);
    free(assembly->row_of_location);
    string_table_free(&assembly->texts);
    map_free(&assembly->line_numbers);
    map_free(&assembly->line_keys);
}
