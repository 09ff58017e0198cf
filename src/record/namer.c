#include "record/namer.h"

#include "base/memory.h"
#include "base/thread.h"
#include "record/ledger/generated.h"
#include "record/system/clock.h"
#include "record/system/procfs.h"
#include "record/system/vdso.h"
#include "symbol/kernel_symbols.h"
#include "symbol/symbol_file.h"

#include <inttypes.h>
#include <string.h>

enum {
    BATCH = 256,
    /* The few samples of a run this brief are not worth the wait for glibc's lines. */
    BRIEF_RUN_NS = 50000000,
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
};

struct namer_module {
    struct code_module code; /* with texts of its own */
    enum profile_symbols symbols;
};

struct namer {
    pthread_t thread;
    _Atomic uint64_t brief_until_ns;
    VEC(struct symbol_file *) files;   /* by module, for the namer's thread alone; some are NULL */
    struct kernel_symbols *kernel;     /* likewise; NULL until it is needed */
    size_t prepared;                   /* likewise: the locations that prepare_next has seen */
    size_t fed_modules, fed_locations; /* for the draining thread alone */

    /* What is asked. */
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    VEC(struct namer_module) modules;
    VEC(struct code_location) locations;
    struct generated *generated; /* named as late as can be, by namer_fill */
    bool has_run_ended;
    bool is_stopping, is_idle;
    bool is_abandoned; /* it was stopped while at work, and frees itself */

    /* What is answered, under a lock of its own so that copying it never stalls the drain. */
    pthread_mutex_t names_lock;
    pthread_cond_t progressed;
    struct profile names; /* its functions, frames and locations */
    struct map functions_by_name;
};

static bool is_kernel(const char *path)
{
    return strcmp(path, KERNEL_MODULE) == 0;
}

static bool is_generated(struct code_location location)
{
    return location.module == PROFILE_NONE && location.address >= LABEL_COUNT;
}

/* The program may have another root or working folder, or have run the file by a descriptor. */
static struct symbol_file *open_module(const struct code_module *module)
{
    struct error ignored = {0};
    struct symbol_file *file = symbol_file_open(module->path, module->build_id, &ignored);
    if (file || !module->pid)
        return file;
    area_list areas = procfs_areas((pid_t)module->pid, false);
    VEC_EACH (area, areas) {
        if (module->start < area->start || module->start >= area->end || area->name[0] != '/')
            continue;
        char *paths[] = {xasprintf("/proc/%u/root%s", module->pid, area->name), xstrdup(area->name),
                         xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, module->pid,
                                   area->start, area->end)};
        for (size_t i = 0; i < COUNT_OF(paths); i++) {
            file = file ? file : symbol_file_open(paths[i], module->build_id, &ignored);
            free(paths[i]);
        }
    }
    areas_free(&areas);
    return file;
}

static struct profile_frame intern_frame(struct profile *profile, struct map *functions,
                                         const struct symbol_frame *frame)
{
    struct profile_function function = {string_table_add(&profile->strings, frame->name),
                                        string_table_add(&profile->strings, frame->linkage_name)};
    uint64_t key = map_pair(function.name, function.linkage_name), number = map_get(functions, key);
    if (!number)
        map_put(functions, key, number = VEC_PUSH(profile->functions, function) + 1);
    return (struct profile_frame){(uint32_t)number - 1,
                                  string_table_add(&profile->strings, frame->file), frame->line};
}

static void add_frame(struct profile *profile, struct map *functions,
                      const struct symbol_frame *frame)
{
    VEC_PUSH(profile->frames, intern_frame(profile, functions, frame));
}

static void add_location(struct profile *profile, struct map *functions,
                         struct code_location location, const char *path,
                         const struct symbol_frame *frames, size_t count)
{
    /* A profile that is passed on must not give away where the kernel is loaded. */
    if (is_kernel(path))
        location.address = LABEL_KERNEL;
    else if (is_generated(location))
        location.address = LABEL_GENERATED;
    bool is_label = location.module == PROFILE_NONE || is_kernel(path);
    VEC_PUSH(profile->locations, (struct profile_location){
                                     location.module, is_label ? 0 : location.address,
                                     (uint32_t)profile->frames.count, count ? (uint32_t)count : 1});
    for (size_t i = 0; i < count; i++)
        add_frame(profile, functions, &frames[i]);
    if (count)
        return;
    char *name = is_label ? xstrdup(label_names[location.address])
                          : xasprintf("%s+0x%" PRIx64, basename(path), location.address);
    add_frame(profile, functions, &(struct symbol_frame){name, "", "", 0});
    free(name);
}

static const char *path_of(const struct namer *namer, struct code_location location)
{
    return location.module == PROFILE_NONE ? "" : namer->modules.items[location.module].code.path;
}

/* For the modules that have no file. NULL if there is no name. */
static const char *name_in_system(struct namer *namer, const char *path, uint64_t address)
{
    if (!is_kernel(path))
        return vdso_has_path(path) ? vdso_function(address) : NULL;
    if (!namer->kernel)
        namer->kernel = kernel_symbols_open(KERNEL_SYMBOLS_PATH);
    return kernel_symbols_find(namer->kernel, address);
}

static struct symbol_file *file_of(const struct namer *namer, struct code_location location)
{
    return location.module == PROFILE_NONE ? NULL : namer->files.items[location.module];
}

/* With the lock held. */
static bool next_may_lack_lines(const struct namer *namer)
{
    struct code_location location = namer->locations.items[namer->names.locations.count];
    const struct symbol_file *file = file_of(namer, location);
    return !location.is_reported && file && symbol_file_is_glibc(file) &&
           !symbol_file_has_lines(file) && monotonic_ns() < namer->brief_until_ns;
}

/* Called with the lock held, which it drops meanwhile. */
static void name_next(struct namer *namer, bool is_quick)
{
    struct code_location location = namer->locations.items[namer->names.locations.count];
    const char *path = path_of(namer, location);
    struct symbol_file *file = file_of(namer, location);
    pthread_mutex_unlock(&namer->lock);

    const char *name = file ? NULL : name_in_system(namer, path, location.address);
    const struct symbol_frame *frames =
        &(struct symbol_frame){name, name && name[0] != '[' ? name : "", "", 0};
    size_t count = name != NULL;
    if (file && is_quick)
        count = symbol_file_resolve_quickly(file, location.address, &frames);
    else if (file)
        count = symbol_file_resolve(file, location.address, &frames);

    pthread_mutex_lock(&namer->lock);
    if (file && symbol_file_has_lines(file))
        namer->modules.items[location.module].symbols = PROFILE_SYMBOLS_LINES;
    pthread_mutex_unlock(&namer->lock);
    pthread_mutex_lock(&namer->names_lock);
    add_location(&namer->names, &namer->functions_by_name, location, path, frames, count);
    pthread_mutex_unlock(&namer->names_lock);
    pthread_mutex_lock(&namer->lock);
}

/* Likewise. Modules go first, since a short-lived program's file may soon be gone. */
static void open_next(struct namer *namer)
{
    struct code_module module = namer->modules.items[namer->files.count].code;
    pthread_mutex_unlock(&namer->lock);
    bool is_system = is_kernel(module.path) || vdso_has_path(module.path);
    struct symbol_file *file = is_system ? NULL : open_module(&module);
    pthread_mutex_lock(&namer->lock);
    namer->modules.items[namer->files.count].symbols =
        file || is_system ? PROFILE_SYMBOLS_NAMES : PROFILE_SYMBOLS_NONE;
    VEC_PUSH(namer->files, file);
}

static void free_namer(struct namer *namer)
{
    VEC_EACH (file, namer->files)
        if (*file)
            symbol_file_close(*file);
    VEC_EACH (module, namer->modules) {
        free(module->code.path);
        free(module->code.build_id);
    }
    kernel_symbols_close(namer->kernel);
    generated_release(namer->generated);
    VEC_FREE(namer->files);
    VEC_FREE(namer->modules);
    VEC_FREE(namer->locations);
    profile_free(&namer->names);
    map_free(&namer->functions_by_name);
    free(namer);
}

/* Likewise. Opens the debug information that a later location will need in any case. */
static void prepare_next(struct namer *namer)
{
    struct code_location location = namer->locations.items[namer->prepared++];
    struct symbol_file *file = file_of(namer, location);
    pthread_mutex_unlock(&namer->lock);
    if (file && location.is_reported)
        symbol_file_resolve(file, location.address, &(const struct symbol_frame *){NULL});
    pthread_mutex_lock(&namer->lock);
}

/* Likewise. Names go in order, and the next may have to wait to see whether the run is brief. */
static void name_or_wait(struct namer *namer)
{
    bool is_quick = next_may_lack_lines(namer);
    if (is_quick && namer->prepared < namer->locations.count) {
        prepare_next(namer);
    } else if (is_quick && !namer->has_run_ended) {
        struct timespec until = timespec_of(namer->brief_until_ns);
        pthread_cond_clockwait(&namer->has_work, &namer->lock, CLOCK_MONOTONIC, &until);
    } else {
        name_next(namer, is_quick);
        if (namer->names.locations.count % BATCH == 0)
            pthread_cond_broadcast(&namer->progressed);
    }
}

static void *run(void *argument)
{
    struct namer *namer = argument;
    pthread_mutex_lock(&namer->lock);
    while (!namer->is_stopping) {
        if (namer->files.count < namer->modules.count) {
            open_next(namer);
        } else if (namer->names.locations.count < namer->locations.count) {
            name_or_wait(namer);
        } else {
            namer->is_idle = true;
            pthread_cond_broadcast(&namer->progressed);
            pthread_cond_wait(&namer->has_work, &namer->lock);
            namer->is_idle = false;
        }
    }
    bool is_abandoned = namer->is_abandoned;
    pthread_mutex_unlock(&namer->lock);
    if (is_abandoned)
        free_namer(namer);
    return NULL;
}

struct namer *namer_start(void)
{
    struct namer *namer = xmalloc(sizeof *namer);
    *namer = (struct namer){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .has_work = PTHREAD_COND_INITIALIZER,
                            .brief_until_ns = monotonic_ns() + BRIEF_RUN_NS,
                            .names_lock = PTHREAD_MUTEX_INITIALIZER,
                            .progressed = PTHREAD_COND_INITIALIZER};
    profile_init(&namer->names);
    namer->thread = start_thread("cairn-namer", run, namer);
    return namer;
}

static void take_new(struct namer *namer, const struct stacks *stacks)
{
    bool is_brief = monotonic_ns() < namer->brief_until_ns;
    if (namer->fed_modules == stacks->modules.count &&
        namer->fed_locations == stacks->locations.count && !is_brief)
        return;
    pthread_mutex_lock(&namer->lock);
    for (size_t i = 0; is_brief && i < namer->fed_locations; i++)
        namer->locations.items[i].is_reported = stacks->locations.items[i].is_reported;
    if (!namer->generated)
        namer->generated = generated_hold(stacks->generated);
    for (; namer->fed_modules < stacks->modules.count; namer->fed_modules++) {
        struct code_module module = stacks->modules.items[namer->fed_modules];
        module.path = xstrdup(module.path);
        module.build_id = xstrdup(module.build_id);
        VEC_PUSH(namer->modules, (struct namer_module){module, PROFILE_SYMBOLS_NONE});
    }
    for (; namer->fed_locations < stacks->locations.count; namer->fed_locations++)
        VEC_PUSH(namer->locations, stacks->locations.items[namer->fed_locations]);
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->has_work);
}

void namer_feed(struct namer *namer, struct stacks *stacks)
{
    pthread_mutex_lock(&stacks->lock);
    take_new(namer, stacks);
    pthread_mutex_unlock(&stacks->lock);
}

void namer_end_run(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    namer->has_run_ended = true;
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->has_work);
}

bool namer_wait(struct namer *namer, size_t count, uint64_t nanoseconds)
{
    struct timespec until = timespec_of(monotonic_ns() + nanoseconds);
    pthread_mutex_lock(&namer->lock);
    if (!namer->has_run_ended) /* these names are for good, and the run may yet be long */
        namer->brief_until_ns = 0;
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->has_work);

    pthread_mutex_lock(&namer->names_lock);
    while (namer->names.locations.count < count &&
           pthread_cond_clockwait(&namer->progressed, &namer->names_lock, CLOCK_MONOTONIC,
                                  &until) == 0)
        ;
    bool is_done = namer->names.locations.count >= count;
    pthread_mutex_unlock(&namer->names_lock);
    return is_done;
}

static void copy_names(const struct profile *names, size_t count, struct profile *profile,
                       struct map *functions)
{
    for (size_t i = 0; i < count && i < names->locations.count; i++) {
        struct profile_location location = names->locations.items[i];
        for (uint32_t inner = 0; inner < location.frame_count; inner++) {
            struct profile_frame frame = names->frames.items[location.first_frame + inner];
            struct profile_function function = names->functions.items[frame.function];
            add_frame(profile, functions,
                      &(struct symbol_frame){profile_text(names, function.name),
                                             profile_text(names, function.linkage_name),
                                             profile_text(names, frame.file), frame.line});
        }
        VEC_PUSH(profile->locations, location);
    }
}

static void name_generated(struct namer *namer, struct profile *profile, struct map *functions)
{
    for (size_t i = 0; i < profile->locations.count; i++) {
        struct code_location location = namer->locations.items[i];
        if (!is_generated(location))
            continue;
        struct symbol_frame frame =
            generated_frame(namer->generated, location.address - LABEL_COUNT);
        profile->frames.items[profile->locations.items[i].first_frame] =
            intern_frame(profile, functions, &frame);
    }
}

void namer_fill(struct namer *namer, size_t count, struct profile *profile)
{
    struct map functions = {0};
    pthread_mutex_lock(&namer->names_lock);
    copy_names(&namer->names, count, profile, &functions);
    pthread_mutex_unlock(&namer->names_lock);

    pthread_mutex_lock(&namer->lock);
    VEC_EACH (module, namer->modules)
        VEC_PUSH(profile->modules,
                 (struct profile_module){string_table_add(&profile->strings, module->code.path),
                                         string_table_add(&profile->strings, module->code.build_id),
                                         module->symbols});
    while (profile->locations.count < count) {
        struct code_location location = namer->locations.items[profile->locations.count];
        add_location(profile, &functions, location, path_of(namer, location), NULL, 0);
    }
    struct generated *generated = namer->generated;
    pthread_mutex_unlock(&namer->lock);

    if (generated) {
        generated_resolve(generated, profile);
        pthread_mutex_lock(&namer->lock);
        name_generated(namer, profile, &functions);
        pthread_mutex_unlock(&namer->lock);
    }
    map_free(&functions);
}

void namer_stop(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    namer->is_stopping = true;
    bool is_idle = namer->is_idle;
    namer->is_abandoned = !is_idle;
    if (!is_idle)
        pthread_detach(namer->thread);
    pthread_cond_signal(&namer->has_work);
    pthread_mutex_unlock(&namer->lock);
    if (!is_idle)
        return;
    pthread_join(namer->thread, NULL);
    free_namer(namer);
}
