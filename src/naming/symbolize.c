#include "naming/symbolize.h"

#include "base/memory.h"
#include "naming/callees.h"
#include "naming/frames.h"
#include "naming/globals.h"
#include "naming/packages.h"
#include "symbol/symbol_file.h"

#include <sys/param.h>

typedef VEC(uint32_t) index_list;

/* The profile's tables are rebuilt only at the end. */
struct renaming {
    struct profile *profile;
    struct map functions;
    VEC(struct named_frame) frames; /* each location's, from its first_frame on */
};

static const struct named_frame *frames_of(const struct renaming *renaming, uint32_t location)
{
    return &renaming->frames.items[renaming->profile->locations.items[location].first_frame];
}

static bool is_label(const struct renaming *renaming, uint32_t location)
{
    const struct named_frame *frame = frames_of(renaming, location);
    return !frame->linkage_name && *profile_text(renaming->profile, frame->name) == '[';
}

static size_t count_nameless(const struct renaming *renaming, index_list locations)
{
    size_t count = 0;
    VEC_EACH (location, locations)
        count += !frames_of(renaming, *location)->linkage_name;
    return count;
}

/* A file with fewer details than the recorder had must take none away. */
static bool says_more(const struct named_frame *old, size_t old_count,
                      const struct symbol_frame *frames, size_t count)
{
    if (count < old_count || (old->file && !*frames->file))
        return false;
    return !old->linkage_name || count > old_count || (!old->file && *frames->file);
}

static void rename_location(struct renaming *renaming, struct symbol_file *file, uint32_t index,
                            struct module_outcome *outcome)
{
    struct profile_location *location = &renaming->profile->locations.items[index];
    const struct symbol_frame *frames;
    size_t count = symbol_file_resolve(file, location->address, &frames);
    if (!says_more(frames_of(renaming, index), location->frame_count, frames, count))
        return;
    if (frames_of(renaming, index)->linkage_name)
        outcome->refined++;
    else
        outcome->named++;
    location->first_frame = (uint32_t)renaming->frames.count;
    location->frame_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(renaming->frames, frame_keep(&renaming->profile->strings, frames[i]));
}

/* A brief run does without glibc's lines on purpose, so those alone are no reason to rewrite it. */
static bool is_worth_reading(const struct renaming *renaming, struct symbol_file *file,
                             index_list locations)
{
    if (!symbol_file_is_glibc(file))
        return true;
    VEC_EACH (index, locations)
        if (!frames_of(renaming, *index)->linkage_name &&
            symbol_file_resolve_quickly(file, renaming->profile->locations.items[*index].address,
                                        &(const struct symbol_frame *){NULL}))
            return true;
    return false;
}

static void complete_module(struct profile *profile, struct profile_module *module,
                            const struct symbol_file *file)
{
    module->symbols = MAX(module->symbols, symbol_file_has_lines(file) ? PROFILE_SYMBOLS_LINES
                                                                       : PROFILE_SYMBOLS_NAMES);
    char *suppressions =
        module->suppressions ? NULL : symbol_file_suppressions(file, PROFILE_UNKNOWN_SUPPRESSIONS);
    if (suppressions)
        module->suppressions = string_table_add(&profile->strings, suppressions);
    free(suppressions);
}

static struct module_outcome rename_module(struct renaming *renaming, uint32_t index,
                                           index_list locations)
{
    struct profile *profile = renaming->profile;
    struct profile_module *module = &profile->modules.items[index];
    const char *path = profile_text(profile, module->path);
    const char *build_id = profile_text(profile, module->build_id);
    struct module_outcome outcome = {.module = index};
    /* A server has no split units, so it has nothing to add to a module that had its DWARF. */
    bool wants_server =
        module->symbols != PROFILE_SYMBOLS_LINES || count_nameless(renaming, locations);
    struct symbol_file *file =
        *build_id ? (wants_server ? symbol_file_open : symbol_file_open_locally)(path, build_id,
                                                                                 &(struct error){0})
                  : NULL;
    if (file) {
        size_t count = is_worth_reading(renaming, file, locations) ? locations.count : 0;
        for (size_t i = 0; i < count; i++)
            rename_location(renaming, file, locations.items[i], &outcome);
        complete_module(profile, module, file);
        outcome.lacks_parts = symbol_file_lacks_parts(file);
        outcome.origin = xstrdup(symbol_file_origin(file));
        outcome.globals = globals_name(profile, index, outcome.origin);
        symbol_file_close(file);
    }
    outcome.nameless = count_nameless(renaming, locations);
    if (outcome.nameless && !module->package && *build_id && package_is_here(path, build_id)) {
        struct package package = package_find("", path);
        if (*package.distribution) {
            module->distribution = string_table_add(&profile->strings, package.distribution);
            module->package = string_table_add(&profile->strings, package.name);
        }
    }
    return outcome;
}

/* The functions that were only addresses go, or patterns would still match them. */
static void rebuild_tables(struct renaming *renaming)
{
    struct profile *profile = renaming->profile;
    profile->frames.count = profile->functions.count = 0;
    VEC_EACH (location, profile->locations) {
        const struct named_frame *frames = &renaming->frames.items[location->first_frame];
        location->first_frame = (uint32_t)profile->frames.count;
        for (uint32_t i = 0; i < location->frame_count; i++)
            frame_append(profile, &renaming->functions, frames[i]);
    }
}

static bool drop_pending_notes(struct notes *notes)
{
    size_t before = notes->count;
    for (size_t i = before; i--;) {
        if (notes->items[i].kind == NOTE_NAMES_PENDING) {
            free(notes->items[i].subjects);
            free(notes->items[i].text);
            VEC_REMOVE(*notes, i);
        }
    }
    return notes->count < before;
}

struct symbolizing profile_symbolize(struct profile *profile)
{
    struct renaming renaming = {.profile = profile};
    VEC_RESERVE(renaming.frames, profile->frames.count);
    VEC_EACH (frame, profile->frames) {
        struct profile_function function = profile->functions.items[frame->function];
        VEC_PUSH(renaming.frames, (struct named_frame){function.name, function.linkage_name,
                                                       frame->file, frame->line});
    }
    index_list *by_module = xcalloc(profile->modules.count, sizeof *by_module);
    for (uint32_t i = 0; i < profile->locations.count; i++)
        if (profile->locations.items[i].module != PROFILE_NONE && !is_label(&renaming, i))
            VEC_PUSH(by_module[profile->locations.items[i].module], i);

    struct symbolizing result = {0};
    bool has_read_all = true;
    for (uint32_t i = 0; i < profile->modules.count; i++) {
        if (!by_module[i].count)
            continue;
        struct module_outcome outcome = rename_module(&renaming, i, by_module[i]);
        result.has_changed |= outcome.named || outcome.refined || outcome.globals;
        has_read_all &= outcome.origin || !outcome.nameless;
        VEC_PUSH(result.modules, outcome);
        VEC_FREE(by_module[i]);
    }
    rebuild_tables(&renaming);
    callees_drop_needless(profile);
    result.has_changed |= has_read_all && drop_pending_notes(&profile->notes);
    free(by_module);
    map_free(&renaming.functions);
    VEC_FREE(renaming.frames);
    return result;
}

void symbolizing_free(struct symbolizing *symbolizing)
{
    VEC_EACH (outcome, symbolizing->modules)
        free(outcome->origin);
    VEC_FREE(symbolizing->modules);
}
