#include "query/code/my_code.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/code/name_list.h"
#include "query/code/origin.h"
#include "query/code/plumbing.h"
#include "query/code/standard_library.h"

/* For code without a source file. These are mostly templates, which land in the user's module. */
#define LIBRARY_NAMESPACES                                                                    \
    "boost::* absl::* fmt::* nlohmann::* google::* Eigen::* folly::* spdlog::* rapidjson::* " \
    "tbb::* asio::* pybind11::*"
#define LINKERS_CODE "*@plt .plt* _init _fini __do_global_?tors_aux frame_dummy"
#define LAUNCHERS "sh dash bash zsh env time timeout nice nohup sudo setpriv taskset xargs"
#define JAVA_LIBRARY "java.* javax.* jdk.* sun.* com.sun.* kotlin.* scala.* org.apache.*"

/* What the files of a function's frames say. */
enum { HAS_OWN_FILE = 1, HAS_FOREIGN_FILE = 2 };

struct judge {
    const struct profile *profile;
    struct claims claims;
    enum module_origin *origins; /* by module */
    bool *has_own_files;         /* likewise */
    const bool *standard;        /* by function */
    uint8_t *files;              /* likewise */
    bool *is_plumbing;           /* by frame */
    bool is_adopting;            /* nothing was found without that */
    struct string_table crates;  /* those of Rust that are the user's */
};

static const char *path_of(const struct profile *profile, uint32_t module)
{
    return module == PROFILE_NONE ? "" : profile_text(profile, profile->modules.items[module].path);
}

static void read_files(struct judge *judge)
{
    const struct profile *profile = judge->profile;
    struct map verdicts = {0};
    VEC_EACH (location, profile->locations) {
        for (uint32_t i = 0; i < location->frame_count; i++) {
            const struct profile_frame *frame = &profile->frames.items[location->first_frame + i];
            const char *file = profile_text(profile, frame->file);
            if (!frame->file || judge->standard[frame->function])
                continue;
            uint64_t key = map_pair(frame->file, location->module), found = map_get(&verdicts, key);
            if (!found) {
                found = is_standard_source(file) ||
                                is_foreign_source(file, path_of(profile, location->module))
                            ? HAS_FOREIGN_FILE
                            : HAS_OWN_FILE;
                map_put(&verdicts, key, found);
            }
            judge->files[frame->function] |= (uint8_t)found;
            if (found == HAS_OWN_FILE && location->module != PROFILE_NONE)
                judge->has_own_files[location->module] = true;
        }
    }
    map_free(&verdicts);
}

static void add_crate(struct judge *judge, const char *name, size_t length)
{
    char *crate = check_allocation(strndup(name, length));
    for (char *dash = crate; (dash = strchr(dash, '-'));)
        *dash = '_';
    string_table_add(&judge->crates, crate);
    free(crate);
}

/* The crate that has main, and those that modules are named after. */
static void find_crates(struct judge *judge)
{
    const struct profile *profile = judge->profile;
    VEC_EACH (function, profile->functions) {
        const char *name = profile_text(profile, function->name), *colon = strchr(name, ':');
        if (colon && strcmp(colon, "::main") == 0)
            add_crate(judge, name, (size_t)(colon - name));
    }
    for (uint32_t i = 0; i < profile->modules.count; i++) {
        const char *name = basename(path_of(profile, i));
        name += is_listed("lib*.so*", name) ? strlen("lib") : 0;
        if (judge->origins[i] == MODULE_BUILT)
            add_crate(judge, name, strcspn(name, "."));
    }
}

/* The crates of a workspace are mostly named after its first, as shop_core is after shop. */
static bool starts_with_own_crate(const struct judge *judge, const char *path)
{
    VEC_EACH (crate, judge->crates.texts) {
        size_t length = *crate ? strlen(*crate) : 0;
        if (length && strncmp(path, *crate, length) == 0 &&
            (path[length] == ':' || path[length] == '_'))
            return true;
    }
    return false;
}

/* A method of a trait is defined in the crate of its type, or in that of the trait. */
static bool is_in_own_crate(const struct judge *judge, const char *name)
{
    const char *trait = *name == '<' ? rust_trait_in(name) : NULL;
    return starts_with_own_crate(judge, rust_bare_type(name)) ||
           (trait && starts_with_own_crate(judge, trait));
}

/* From a JIT compiler, or from a file that tells of no modules. */
static bool is_own_loose_code(const struct judge *judge, const struct profile_frame *frame,
                              const char *name)
{
    const char *script = python_script_of(name);
    /* That is the code of `python -c`, but more often what the library has generated. */
    if (script)
        return strcmp(script, "<string>") == 0 ? judge->is_adopting
                                               : !is_foreign_source(script, "");
    if (frame->file)
        return judge->files[frame->function] & HAS_OWN_FILE;
    if (judge->profile->imported)
        return !is_listed(LIBRARY_NAMESPACES, name);
    return strchr(name, '.') && !strpbrk(name, " :") && !is_listed(JAVA_LIBRARY, name);
}

/* Given that its module is the user's. */
static bool is_own_function(const struct judge *judge, uint32_t module,
                            const struct profile_frame *frame)
{
    const struct profile *profile = judge->profile;
    const struct profile_function *function = &profile->functions.items[frame->function];
    const char *name = profile_text(profile, function->name);
    if (frame_holds_closure(profile, frame))
        return true;
    if (judge->standard[frame->function])
        return false;
    if (module == PROFILE_NONE)
        return is_own_loose_code(judge, frame, name);
    if (judge->files[frame->function] & HAS_OWN_FILE)
        return true;
    if (is_rust_symbol(profile_text(profile, function->linkage_name)))
        return is_in_own_crate(judge, name);
    /* Beside code with lines, code without is from a library that was linked in. */
    return !judge->files[frame->function] && !judge->has_own_files[module] &&
           !is_listed(LIBRARY_NAMESPACES " " LINKERS_CODE, name);
}

static bool is_claimed(const bool *claimed, string_id text)
{
    return claimed && text && claimed[text];
}

static bool is_mine(const struct judge *judge, uint32_t module, uint32_t index)
{
    const struct profile *profile = judge->profile;
    const struct profile_frame *frame = &profile->frames.items[index];
    string_id name = profile->functions.items[frame->function].name;
    string_id path = module == PROFILE_NONE ? 0 : profile->modules.items[module].path;
    const bool *mine = judge->claims.mine, *not_mine = judge->claims.not_mine;
    if (!name || *profile_text(profile, name) == '[' || judge->is_plumbing[index] ||
        is_claimed(not_mine, frame->file) || is_claimed(not_mine, path) ||
        is_claimed(not_mine, name))
        return false;
    /* The standard library's names have those of the types that it is used with. */
    if ((is_claimed(mine, frame->file) || is_claimed(mine, name)) &&
        !judge->standard[frame->function])
        return true;
    bool is_own_module = mine ? is_claimed(mine, path)
                              : module == PROFILE_NONE || judge->origins[module] == MODULE_BUILT;
    return is_own_module && is_own_function(judge, module, frame);
}

static bool *judge_frames(const struct judge *judge)
{
    const struct profile *profile = judge->profile;
    bool *mine = xcalloc(profile->frames.count, sizeof *mine);
    VEC_EACH (location, profile->locations)
        for (uint32_t i = 0; i < location->frame_count; i++)
            mine[location->first_frame + i] |=
                is_mine(judge, location->module, location->first_frame + i);
    if (memchr(mine, true, profile->frames.count))
        return mine;
    free(mine);
    return NULL;
}

/* Whoever profiles an installed program asks about that, and not about the libraries under it. */
static void adopt_programs(struct judge *judge)
{
    judge->is_adopting = true;
    for (uint32_t i = 0; i < judge->profile->modules.count; i++)
        if (judge->origins[i] == MODULE_INSTALLED &&
            !is_listed("*.so *.so.* " LAUNCHERS, basename(path_of(judge->profile, i))))
            judge->origins[i] = MODULE_BUILT;
}

static bool *find_plumbing_frames(const struct profile *profile, const uint32_t *plumbing)
{
    bool *frames = xcalloc(profile->frames.count, sizeof *frames);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct profile_location *location =
            &profile->locations.items[profile->stacks.items[i].location];
        for (uint32_t frame = plumbing[i]; frame < location->first_frame + location->frame_count;
             frame++)
            frames[frame] = true;
    }
    return frames;
}

/* Given that it has no module. The others are labels. */
static bool is_generated(const struct profile *profile, const struct profile_location *location)
{
    uint32_t function = profile->frames.items[location->first_frame].function;
    return *profile_text(profile, profile->functions.items[function].name) != '[';
}

bool may_hide_my_code(const struct profile *profile, const char *function, const char *file,
                      const char *module)
{
    enum module_origin *origins = find_module_origins(profile);
    bool has_own_code = false, is_in_own_module = false;
    for (uint32_t i = 0; i < profile->modules.count; i++) {
        has_own_code |= origins[i] == MODULE_BUILT;
        is_in_own_module |= origins[i] == MODULE_BUILT && strcmp(path_of(profile, i), module) == 0;
    }
    free(origins);
    if (is_in_own_module)
        return *file ? is_standard_source(file) || is_foreign_source(file, module)
                     : strstr(function, "::") != NULL;
    VEC_EACH (location, profile->locations)
        has_own_code |= location->module == PROFILE_NONE && is_generated(profile, location);
    return has_own_code;
}

bool *find_my_frames(const struct profile *profile, const uint32_t *plumbing, const bool *standard,
                     struct claims claims)
{
    struct judge judge = {
        .profile = profile,
        .claims = claims,
        .origins = find_module_origins(profile),
        .has_own_files = xcalloc(profile->modules.count, sizeof(bool)),
        .standard = standard,
        .files = xcalloc(profile->functions.count, sizeof(uint8_t)),
        .is_plumbing = find_plumbing_frames(profile, plumbing),
    };
    read_files(&judge);
    find_crates(&judge);
    bool *mine = judge_frames(&judge);
    if (!mine && !claims.mine) {
        adopt_programs(&judge);
        mine = judge_frames(&judge);
    }
    string_table_free(&judge.crates);
    free(judge.is_plumbing);
    free(judge.files);
    free(judge.has_own_files);
    free(judge.origins);
    return mine;
}
