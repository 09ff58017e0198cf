#include "record/holders/finder.h"

#include "base/memory.h"
#include "record/holders/roots.h"
#include "symbol/elf/file_guard.h"

struct holder_finder {
    struct module_cache *cache; /* NULL until it is needed */
};

struct holder_finder *holder_finder_new(void)
{
    return xcalloc(1, sizeof(struct holder_finder));
}

void holder_finder_free(struct holder_finder *finder)
{
    if (!finder)
        return;
    file_guard_enter();
    module_cache_free(finder->cache);
    file_guard_leave();
    free(finder);
}

struct job {
    struct module_cache **cache;
    pid_t pid;
    struct search_inputs inputs; /* without a graph, it only prepares */
    struct holder_search *search;
    bool is_intact;
};

static struct type *find_class(void *context, uint64_t vtable, bool is_rust)
{
    const struct program *program = context;
    const struct loaded_module *module = modules_find(&program->modules, vtable);
    if (!module)
        return NULL;
    struct machine_state state = {module->bias, .read = program->graph->memory.read,
                                  .context = program->graph->memory.context};
    return (is_rust ? data_file_implementer : data_file_class)(module->data, &state, vtable);
}

static void do_job(void *context)
{
    struct job *job = context;
    struct program program = {.graph = job->inputs.graph};
    modules_read(&program.modules, job->cache, job->pid);
    VEC_EACH (module, program.modules.list)
        data_file_prepare(module->data);
    if (program.graph) {
        job->inputs.types = program.modules.types;
        job->inputs.stack_types = program.modules.stack_types;
        job->inputs.find_class = find_class;
        job->inputs.context = &program;
        job->search = program.search = search_new(&job->inputs);
        roots_add(&program);
        search_follow(program.search);
    }
    job->is_intact = !module_cache_changed(*job->cache);
    modules_free(&program.modules);
}

/* What was left half changed for lack of memory cannot be freed. */
static bool run(struct job *job)
{
    file_guard_enter();
    bool is_done = headroom_try(do_job, job);
    bool has_faulted = file_guard_leave();
    if (is_done && job->is_intact && !has_faulted)
        return true;
    if (is_done) {
        file_guard_enter();
        module_cache_free(*job->cache);
        file_guard_leave();
    }
    *job->cache = NULL;
    search_free(job->search);
    return false;
}

void holder_finder_prepare(struct holder_finder *finder, pid_t pid)
{
    run(&(struct job){&finder->cache, .pid = pid});
}

struct holder_search *holders_begin(struct holder_finder *finder, pid_t pid,
                                    struct heap_graph *graph, const uint32_t *site_stacks,
                                    size_t site_count)
{
    /* The first thread may have ended, and then tells nothing. */
    struct job job = {&finder->cache, graph->thread_count ? (pid_t)graph->threads->tid : pid,
                      .inputs = {graph, site_stacks, .site_count = site_count}};
    return run(&job) ? job.search : NULL;
}

struct ending {
    struct holder_search *search;
    struct holder_forest forest;
};

static void finish(void *context)
{
    struct ending *ending = context;
    search_finish(ending->search, &ending->forest);
}

bool holders_end(struct holder_search *search, struct holder_forest *forest)
{
    struct ending ending = {.search = search};
    bool is_done = headroom_try(finish, &ending);
    *forest = is_done ? ending.forest : (struct holder_forest){0};
    search_free(search);
    return is_done;
}
