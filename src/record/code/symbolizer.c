#include "record/code/symbolizer.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "base/text.h"
#include "naming/frames.h"
#include "os/thread.h"
#include "record/code/generated.h"
#include "record/code/module_symbols.h"
#include "record/code/vdso.h"
#include "record/common/clock.h"
#include "symbol/kernel_symbols.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    BATCH = 256,
    /* The few samples of a run this brief are not worth the wait for glibc's lines. */
    BRIEF_RUN_NS = 50000000,
    RELEASE_INTERVAL_NS = 250000000,
};

static const char *const label_names[] = {
    [LABEL_TRUNCATED] = PROFILE_TRUNCATED,
    [LABEL_GENERATED] = PROFILE_GENERATED,
    [LABEL_KERNEL] = PROFILE_KERNEL,
    [LABEL_UNSAMPLED] = PROFILE_UNSAMPLED,
    [LABEL_RUNNING] = PROFILE_RUNNING,
    [LABEL_BLOCKED] = PROFILE_BLOCKED,
    [LABEL_STOPPED] = PROFILE_STOPPED,
    [LABEL_WAITING_FOR_CPU] = PROFILE_WAITING_FOR_CPU,
    [LABEL_WAITING_FOR_CAIRN] = PROFILE_WAITING_FOR_CAIRN,
    [LABEL_TAIL_CALL] = PROFILE_TAIL_CALL,
    [LABEL_UNKNOWN_HOLDER] = PROFILE_UNKNOWN_HOLDER,
    [LABEL_ENDED_HOLDER] = PROFILE_ENDED_HOLDER,
};

struct symbolizer_module {
    struct code_module code;  /* with texts of its own */
    struct symbol_file *file; /* for the symbolizer's thread alone; may be NULL */
    enum profile_symbols symbols;
    char *suppressions;     /* or NULL */
    struct package package; /* looked up if it lacks names */
    bool was_used;          /* since its pages were released */
    bool is_closed;         /* its file, until a location needs it again */
};

struct symbolizer {
    pthread_t thread;
    _Atomic uint64_t brief_until_ns;
    struct kernel_symbols *kernel; /* for the symbolizer's thread alone; NULL until it is needed */
    size_t opened, prepared;       /* likewise: the modules opened, and the locations prepared */
    uint64_t release_ns;           /* likewise: when release_pages is due */
    VEC(uint32_t) nameless;        /* likewise: the modules that lack names */
    size_t traced;         /* likewise: how many of those have been traced to their packages */
    bool has_closed_files; /* likewise */
    size_t fed_modules, fed_locations; /* for the draining thread alone */

    /* What is asked. */
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    VEC(struct symbolizer_module) modules;
    VEC(struct code_location) locations;
    struct generated *generated; /* named as late as can be, by symbolizer_fill */
    bool has_run_ended;
    bool is_stopping, is_idle;
    bool is_abandoned; /* it was stopped while at work, and frees itself */

    /* What is answered, under a lock of its own so that copying it never stalls the drain. */
    pthread_mutex_t names_lock;
    pthread_cond_t progressed;
    struct string_table texts;
    VEC(struct named_frame) frames;
    VEC(size_t) named; /* by location, where its frames end */
};

static bool is_kernel(const char *path)
{
    return strcmp(path, KERNEL_MODULE) == 0;
}

/* For the modules that have no file. NULL if there is no name. */
static const char *name_in_system(struct symbolizer *symbolizer, const char *path, uint64_t address)
{
    if (!is_kernel(path))
        return vdso_has_path(path) ? vdso_function(address) : NULL;
    if (!symbolizer->kernel)
        symbolizer->kernel = kernel_symbols_open(KERNEL_SYMBOLS_PATH);
    return kernel_symbols_find(symbolizer->kernel, address);
}

/* With the lock held. Labels and generated code have one with no path and no file. */
static struct symbolizer_module module_of(const struct symbolizer *symbolizer,
                                          struct code_location location)
{
    return location.module == PROFILE_NONE ? (struct symbolizer_module){.code.path = ""}
                                           : symbolizer->modules.items[location.module];
}

/* Called with the lock held, which it drops meanwhile. */
static void find_package(struct symbolizer *symbolizer, uint32_t index, package_finder *find)
{
    struct code_module module = symbolizer->modules.items[index].code;
    pthread_mutex_unlock(&symbolizer->lock);
    struct package package;
    bool is_found = module_find_package(&module, find, &package);
    pthread_mutex_lock(&symbolizer->lock);
    if (is_found)
        symbolizer->modules.items[index].package = package;
}

/* Likewise. A brief run is not worth the search for the package's name. */
static void trace_packages(struct symbolizer *symbolizer, uint32_t nameless_module)
{
    VEC_EACH (known, symbolizer->nameless)
        nameless_module = *known == nameless_module ? PROFILE_NONE : nameless_module;
    if (nameless_module != PROFILE_NONE) {
        VEC_PUSH(symbolizer->nameless, nameless_module);
        find_package(symbolizer, nameless_module, package_guess);
    }
    while (symbolizer->traced < symbolizer->nameless.count &&
           monotonic_ns() >= symbolizer->brief_until_ns)
        find_package(symbolizer, symbolizer->nameless.items[symbolizer->traced++], package_find);
}

/* Likewise. */
static void name_next(struct symbolizer *symbolizer, bool is_quick)
{
    struct code_location location = symbolizer->locations.items[symbolizer->named.count];
    const char *path = module_of(symbolizer, location).code.path;
    struct symbol_file *file = module_of(symbolizer, location).file;
    pthread_mutex_unlock(&symbolizer->lock);

    const char *name = file ? NULL : name_in_system(symbolizer, path, location.address);
    const struct symbol_frame *frames =
        &(struct symbol_frame){name, name && name[0] != '[' ? name : "", "", 0};
    size_t count = name != NULL;
    if (file && is_quick)
        count = symbol_file_resolve_quickly(file, location.address, &frames);
    else if (file)
        count = symbol_file_resolve(file, location.address, &frames);

    pthread_mutex_lock(&symbolizer->lock);
    if (file)
        symbolizer->modules.items[location.module].was_used = true;
    if (file && symbol_file_has_lines(file))
        symbolizer->modules.items[location.module].symbols = PROFILE_SYMBOLS_LINES;
    bool lacks_symbols = !count && module_of(symbolizer, location).symbols == PROFILE_SYMBOLS_NAMES;
    trace_packages(symbolizer, lacks_symbols && file ? location.module : PROFILE_NONE);
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_mutex_lock(&symbolizer->names_lock);
    for (const struct symbol_frame *frame = frames; count--; frame++)
        VEC_PUSH(symbolizer->frames, frame_keep(&symbolizer->texts, *frame));
    VEC_PUSH(symbolizer->named, symbolizer->frames.count);
    pthread_mutex_unlock(&symbolizer->names_lock);
    pthread_mutex_lock(&symbolizer->lock);
}

/* Likewise. Modules go first, since a short-lived program's file may soon be gone. */
static void open_file(struct symbolizer *symbolizer, size_t index)
{
    struct code_module module = symbolizer->modules.items[index].code;
    symbolizer->modules.items[index].code.descriptor = -1;
    pthread_mutex_unlock(&symbolizer->lock);
    bool is_system = is_kernel(module.path) || vdso_has_path(module.path);
    struct symbol_file *file = is_system ? NULL : module_symbols_open(&module);
    char *suppressions = file ? symbol_file_suppressions(file, PROFILE_UNKNOWN_SUPPRESSIONS) : NULL;
    pthread_mutex_lock(&symbolizer->lock);
    struct symbolizer_module *opened = &symbolizer->modules.items[index];
    if (opened->symbols == PROFILE_SYMBOLS_NONE && (file || is_system))
        opened->symbols = PROFILE_SYMBOLS_NAMES;
    opened->file = file;
    opened->is_closed = false;
    if (suppressions) {
        free(opened->suppressions);
        opened->suppressions = suppressions;
    }
}

static void free_symbolizer(struct symbolizer *symbolizer)
{
    VEC_EACH (module, symbolizer->modules) {
        symbol_file_close(module->file);
        if (module->code.descriptor >= 0)
            close(module->code.descriptor);
        free(module->suppressions);
        free(module->code.path);
        free(module->code.build_id);
    }
    kernel_symbols_close(symbolizer->kernel);
    generated_release(symbolizer->generated);
    VEC_FREE(symbolizer->modules);
    VEC_FREE(symbolizer->nameless);
    VEC_FREE(symbolizer->locations);
    string_table_free(&symbolizer->texts);
    VEC_FREE(symbolizer->frames);
    VEC_FREE(symbolizer->named);
    free(symbolizer);
}

/* Likewise. Opens the debug information that a later location will need in any case. */
static void prepare_next(struct symbolizer *symbolizer)
{
    struct code_location location = symbolizer->locations.items[symbolizer->prepared++];
    struct symbol_file *file = module_of(symbolizer, location).file;
    pthread_mutex_unlock(&symbolizer->lock);
    if (file && location.is_reported)
        symbol_file_resolve(file, location.address, &(const struct symbol_frame *){NULL});
    pthread_mutex_lock(&symbolizer->lock);
}

/* Likewise. Names go in order, and the next may have to wait to see whether the run is brief. */
static void name_or_wait(struct symbolizer *symbolizer)
{
    struct code_location location = symbolizer->locations.items[symbolizer->named.count];
    const struct symbol_file *file = module_of(symbolizer, location).file;
    bool is_quick = !location.is_reported && file && symbol_file_is_glibc(file) &&
                    !symbol_file_has_lines(file) && monotonic_ns() < symbolizer->brief_until_ns;
    if (module_of(symbolizer, location).is_closed) {
        open_file(symbolizer, location.module);
    } else if (is_quick && symbolizer->prepared < symbolizer->locations.count) {
        prepare_next(symbolizer);
    } else if (is_quick && !symbolizer->has_run_ended) {
        struct timespec until = timespec_of(symbolizer->brief_until_ns);
        pthread_cond_clockwait(&symbolizer->has_work, &symbolizer->lock, CLOCK_MONOTONIC, &until);
    } else {
        name_next(symbolizer, is_quick);
        if (symbolizer->named.count % BATCH == 0)
            pthread_cond_broadcast(&symbolizer->progressed);
    }
}

/* Likewise. New locations soon become rare, and each needs little of its file. */
static void release_pages(struct symbolizer *symbolizer)
{
    for (size_t i = 0; i < symbolizer->opened; i++) {
        struct symbolizer_module module = symbolizer->modules.items[i];
        symbolizer->modules.items[i].was_used = false;
        if (!module.was_used)
            continue;
        pthread_mutex_unlock(&symbolizer->lock);
        symbol_file_release_pages(module.file);
        pthread_mutex_lock(&symbolizer->lock);
    }
    symbolizer->release_ns = monotonic_ns() + RELEASE_INTERVAL_NS;
}

/* Likewise. All has its name, and the last snapshot can use the memory. */
static void close_files(struct symbolizer *symbolizer)
{
    symbolizer->has_closed_files = true;
    for (size_t i = 0; i < symbolizer->opened; i++) {
        struct symbolizer_module *module = &symbolizer->modules.items[i];
        struct symbol_file *file = module->file;
        module->file = NULL;
        module->was_used = false;
        module->is_closed = file;
        pthread_mutex_unlock(&symbolizer->lock);
        symbol_file_close(file);
        pthread_mutex_lock(&symbolizer->lock);
    }
    kernel_symbols_close(symbolizer->kernel);
    symbolizer->kernel = NULL;
}

static void *run(void *argument)
{
    struct symbolizer *symbolizer = argument;
    bulk_memory_open_arena();
    pthread_mutex_lock(&symbolizer->lock);
    while (!symbolizer->is_stopping) {
        if (symbolizer->opened < symbolizer->modules.count) {
            open_file(symbolizer, symbolizer->opened++);
        } else if (symbolizer->named.count < symbolizer->locations.count) {
            name_or_wait(symbolizer);
        } else if (symbolizer->has_run_ended && !symbolizer->has_closed_files) {
            pthread_cond_broadcast(&symbolizer->progressed);
            close_files(symbolizer);
        } else if (monotonic_ns() >= symbolizer->release_ns) {
            pthread_cond_broadcast(&symbolizer->progressed);
            release_pages(symbolizer);
        } else {
            symbolizer->is_idle = true;
            pthread_cond_broadcast(&symbolizer->progressed);
            pthread_cond_wait(&symbolizer->has_work, &symbolizer->lock);
            symbolizer->is_idle = false;
        }
    }
    bool is_abandoned = symbolizer->is_abandoned;
    pthread_mutex_unlock(&symbolizer->lock);
    if (is_abandoned)
        free_symbolizer(symbolizer);
    return NULL;
}

struct symbolizer *symbolizer_start(void)
{
    struct symbolizer *symbolizer = xmalloc(sizeof *symbolizer);
    *symbolizer = (struct symbolizer){.lock = PTHREAD_MUTEX_INITIALIZER,
                                      .has_work = PTHREAD_COND_INITIALIZER,
                                      .brief_until_ns = monotonic_ns() + BRIEF_RUN_NS,
                                      .release_ns = monotonic_ns() + RELEASE_INTERVAL_NS,
                                      .names_lock = PTHREAD_MUTEX_INITIALIZER,
                                      .progressed = PTHREAD_COND_INITIALIZER};
    symbolizer->thread = start_thread("cairn-symbols", run, symbolizer);
    return symbolizer;
}

static void take_new(struct symbolizer *symbolizer, struct stacks *stacks)
{
    bool is_brief = monotonic_ns() < symbolizer->brief_until_ns;
    if (symbolizer->fed_modules == stacks->modules.count &&
        symbolizer->fed_locations == stacks->locations.count && !is_brief)
        return;
    pthread_mutex_lock(&symbolizer->lock);
    for (size_t i = 0; is_brief && i < symbolizer->fed_locations; i++)
        symbolizer->locations.items[i].is_reported = stacks->locations.items[i].is_reported;
    if (!symbolizer->generated)
        symbolizer->generated = generated_hold(stacks->generated);
    for (; symbolizer->fed_modules < stacks->modules.count; symbolizer->fed_modules++) {
        struct code_module module = stacks->modules.items[symbolizer->fed_modules];
        stacks->modules.items[symbolizer->fed_modules].descriptor = -1;
        module.path = xstrdup(module.path);
        module.build_id = xstrdup(module.build_id);
        VEC_PUSH(symbolizer->modules,
                 (struct symbolizer_module){module, NULL, .symbols = PROFILE_SYMBOLS_NONE});
    }
    for (; symbolizer->fed_locations < stacks->locations.count; symbolizer->fed_locations++)
        VEC_PUSH(symbolizer->locations, stacks->locations.items[symbolizer->fed_locations]);
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_cond_signal(&symbolizer->has_work);
}

void symbolizer_feed(struct symbolizer *symbolizer, struct stacks *stacks)
{
    pthread_mutex_lock(&stacks->lock);
    take_new(symbolizer, stacks);
    pthread_mutex_unlock(&stacks->lock);
}

void symbolizer_end_run(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->has_run_ended = true;
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_cond_signal(&symbolizer->has_work);
}

bool symbolizer_wait(struct symbolizer *symbolizer, size_t count, uint64_t nanoseconds)
{
    struct timespec until = timespec_of(monotonic_ns() + nanoseconds);
    pthread_mutex_lock(&symbolizer->lock);
    if (!symbolizer->has_run_ended) /* these names are for good, and the run may yet be long */
        symbolizer->brief_until_ns = 0;
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_cond_signal(&symbolizer->has_work);

    pthread_mutex_lock(&symbolizer->names_lock);
    while (symbolizer->named.count < count &&
           pthread_cond_clockwait(&symbolizer->progressed, &symbolizer->names_lock, CLOCK_MONOTONIC,
                                  &until) == 0)
        ;
    bool is_done = symbolizer->named.count >= count;
    pthread_mutex_unlock(&symbolizer->names_lock);
    return is_done;
}

/* `ids` leads from the symbolizer's texts to the profile's, so that each is looked up once. */
static struct named_frame copy_texts(const struct symbolizer *symbolizer, struct named_frame frame,
                                     string_id *ids, struct profile *profile)
{
    string_id *texts[] = {&frame.name, &frame.linkage_name, &frame.file};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        string_id id = *texts[i];
        if (id && !ids[id])
            ids[id] = string_table_add(&profile->strings, string_table_get(&symbolizer->texts, id));
        *texts[i] = ids[id];
    }
    return frame;
}

/* Takes the frames from `first` on. A location without any is named by its label or address. */
static void add_location(struct profile *profile, struct map *functions,
                         struct code_location location, size_t first)
{
    const char *path = location.module == PROFILE_NONE
                           ? NULL
                           : profile_text(profile, profile->modules.items[location.module].path);
    /* A profile that is passed on must not give away where the kernel is loaded. */
    bool is_label = !path || is_kernel(path);
    if (profile->frames.count == first) {
        char *name = is_label ? xstrdup(label_names[path ? LABEL_KERNEL : location.address])
                              : xasprintf("%s+0x%" PRIx64, basename(path), location.address);
        frame_append(profile, functions,
                     (struct named_frame){.name = string_table_add(&profile->strings, name)});
        free(name);
    }
    VEC_PUSH(profile->locations,
             (struct profile_location){location.module, is_label ? 0 : location.address,
                                       (uint32_t)first, (uint32_t)(profile->frames.count - first),
                                       .callee = 0});
}

void symbolizer_fill(struct symbolizer *symbolizer, size_t count, struct profile *profile)
{
    struct code_location *locations = xcalloc(count, sizeof *locations);
    pthread_mutex_lock(&symbolizer->lock);
    VEC_EACH (module, symbolizer->modules)
        VEC_PUSH(profile->modules,
                 (struct profile_module){
                     string_table_add(&profile->strings, module->code.path),
                     string_table_add(&profile->strings, module->code.build_id), module->symbols,
                     string_table_add(&profile->strings,
                                      module->suppressions ? module->suppressions : ""),
                     string_table_add(&profile->strings, module->package.distribution),
                     string_table_add(&profile->strings, module->package.name), 0});
    for (size_t i = 0; i < count; i++)
        locations[i] = symbolizer->locations.items[i];
    struct generated *generated = symbolizer->generated;
    pthread_mutex_unlock(&symbolizer->lock);
    if (generated)
        generated_resolve(generated, profile);

    struct map functions = {0};
    pthread_mutex_lock(&symbolizer->names_lock);
    string_id *ids = xcalloc(symbolizer->texts.texts.count, sizeof *ids);
    for (size_t i = 0, next = 0; i < count; i++) {
        size_t first = profile->frames.count;
        while (i < symbolizer->named.count && next < symbolizer->named.items[i])
            frame_append(profile, &functions,
                         copy_texts(symbolizer, symbolizer->frames.items[next++], ids, profile));
        if (locations[i].module == PROFILE_NONE && locations[i].address >= LABEL_COUNT)
            frame_append(
                profile, &functions,
                frame_keep(&profile->strings,
                           generated_frame(generated, locations[i].address - LABEL_COUNT)));
        add_location(profile, &functions, locations[i], first);
    }
    pthread_mutex_unlock(&symbolizer->names_lock);
    map_free(&functions);
    free(ids);
    free(locations);
}

void symbolizer_stop(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->is_stopping = true;
    bool is_idle = symbolizer->is_idle;
    symbolizer->is_abandoned = !is_idle;
    if (!is_idle)
        pthread_detach(symbolizer->thread);
    pthread_cond_signal(&symbolizer->has_work);
    pthread_mutex_unlock(&symbolizer->lock);
    if (!is_idle)
        return;
    pthread_join(symbolizer->thread, NULL);
    free_symbolizer(symbolizer);
}
