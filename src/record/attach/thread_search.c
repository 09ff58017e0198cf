#include "record/attach/thread_search.h"

#include "base/order.h"
#include "os/time.h"
#include "patch/allocators/allocator_plan.h"
#include "record/attach/safe_point.h"
#include "record/attach/sandbox.h"
#include "symbol/elf/debug_search.h"
#include "symbol/elf/file_guard.h"

#include <sys/syscall.h>

enum {
    PAUSE_NS = 500000,
    READ_AGAIN_NS = 100000000,
    /* A running thread may be in a long write. So it is watched for a while before it is stopped.
     */
    WATCHING_NS = 20000000,
    RETURN_PATIENCE_NS = 250000000,
    /* Another tracer may hold a thread for a moment only, as a scan of the heap does. */
    MOST_REFUSALS = 20,
};

/* Lower is better. */
enum rank {
    RANK_IDLE,
    RANK_IDLE_WITH_TIMEOUT,
    RANK_IDLE_WITH_SIGNALS, /* see thread_attracts_signals */
    RANK_BLOCKED,
    RANK_RUNNING,
    RANK_UNKNOWN_CALL, /* such as an ioctl, which a stop may end with EINTR */
};

struct candidate {
    pid_t tid;
    enum rank rank;
    uint64_t place; /* tells one wait of a blocked thread from another */
};

typedef VEC(struct candidate) candidate_list;

enum outcome { SEARCH_GOES_ON, SEARCH_SENT, SEARCH_FAILED };

struct search {
    struct search_context *context;
    pid_t pid;
    struct borrowed_call *call;
    struct borrowed_thread *sent;
    struct error *error;

    struct loaded_code code;
    struct address_space space;
    uint64_t read_ns; /* when those two were read; 0 if they are out of date */
    uint64_t start_ns;
    struct map writers;         /* tids that have been seen in a transfer */
    struct map rejected_places; /* so that a wait is not interrupted again and again */
    unsigned hazards[HAZARDS], refusals;

    pid_t tid; /* of the present attempt, with its results */
    enum hazard hazard;
    enum outcome outcome;
};

static bool has_shadow_stack(pid_t tid)
{
    char status[8192];
    return procfs_read(tid, "status", status, sizeof status) &&
           strstr(status, "\nx86_Thread_features:\tshstk");
}

static bool check_fitness(const struct search *search, pid_t tid)
{
    const struct loaded_code *code = &search->code;
    pid_t pid = search->pid;
    if (code->agent_base &&
        memcmp(&code->agent_mark, &search->context->agent_mark, sizeof code->agent_mark) != 0)
        return FAIL(search->error,
                    "process %d has the library of another build of Cairn, which "
                    "stays until it restarts; use that build's cairn",
                    pid);
    if (has_shadow_stack(tid))
        return FAIL(search->error,
                    "process %d has a shadow stack, which forbids borrowing a "
                    "thread; start the program with 'cairn record PROGRAM'",
                    pid);
    if (code->spare.end - code->spare.start < borrow_code_bytes())
        return FAIL(search->error,
                    "process %d has no unused room in its code for Cairn's few "
                    "instructions; start the program with 'cairn record PROGRAM'",
                    pid);
    return search->call->request.step == ATTACH_LEAVE || sandbox_is_uniform(pid, search->error);
}

static void read_space(struct search *search, pid_t tid)
{
    struct search_context *context = search->context;
    address_space_free(&search->space);
    search->space = (struct address_space){&context->stacks, .pid = tid};
    address_space_read(&search->space, &context->files, tid);
    mapping_list mappings = {0};
    mappings_list(&search->space.mappings, &mappings);
    VEC_EACH (mapping, mappings)
        if (mapping->kind == MAPPING_FILE)
            code_file_load(search->space.files.items[mapping->site].file, &context->stacks, tid,
                           mapping->start);
    VEC_FREE(mappings);
    address_space_rules(&search->space);
}

/* NULL unless the patcher knows all of the executable's malloc, and none of it has been inlined. */
static struct module_plan *plan_own_malloc(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    file_guard_enter();
    struct plan_order order = {elf_image_open(path, ELF_MAP, &(struct error){0}),
                               .named = &(struct named_functions){0}, .is_program = true};
    if (order.image && !order.image->sections[SECTION_SYMTAB])
        order.debug = debug_search_locally(order.image->build_id, order.image);
    struct module_plan *plan = order.image ? allocator_plan_make(&order) : NULL;
    elf_image_close(order.debug);
    elf_image_close(order.image);
    if (!file_guard_leave() && plan && plan->has_malloc && plan->has_entry_points && !plan->unseen)
        return plan;
    free(plan);
    return NULL;
}

/* That takes a while, so it is done only once a busy thread has had to be turned down. */
static void learn_own_malloc(struct search *search, pid_t tid)
{
    struct search_context *context = search->context;
    if (context->planned_layout != search->code.layout && search->hazards[HAZARD_OWN_MALLOC]) {
        free(context->own_malloc);
        context->own_malloc = plan_own_malloc(tid);
        context->planned_layout = search->code.layout;
    }
    if (context->planned_layout == search->code.layout)
        search->code.own_malloc = context->own_malloc;
}

static enum outcome read_process(struct search *search)
{
    pid_t tid = procfs_living_thread(search->pid);
    loaded_code_free(&search->code);
    search->read_ns = 0;
    enum code_verdict verdict = loaded_code_read(search->pid, tid, &search->code, search->error);
    if (verdict == CODE_CHANGING)
        return SEARCH_GOES_ON;
    if (verdict == CODE_UNFIT || !check_fitness(search, tid))
        return SEARCH_FAILED;
    read_space(search, tid);
    learn_own_malloc(search, tid);
    search->read_ns = monotonic_ns();
    return SEARCH_GOES_ON;
}

/* These start their timeouts over when they are made again. */
static bool has_timeout_to_lose(const struct thread_call *call)
{
    switch (call->number) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return (int)call->arguments[3] > 0;
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return call->arguments[3];
    case SYS_rt_sigtimedwait:
        return call->arguments[2];
    case SYS_io_getevents:
    case SYS_io_uring_enter:
        return call->arguments[4];
    default:
        return false;
    }
}

/* The first thread comes last: it gets most signals, and in many servers does most of the work. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(b->tid, a->tid);
}

static struct candidate look_at(struct thread_id id)
{
    struct thread_call call;
    if (!thread_read_call(id, &call) || call.number < 0)
        return (struct candidate){id.tid, .rank = RANK_RUNNING};
    if (!call_is_idle_wait(&call) && call.number != SYS_futex && call.number != SYS_restart_syscall)
        return (struct candidate){id.tid, .rank = RANK_UNKNOWN_CALL};
    enum rank rank = !call_is_idle_wait(&call)     ? RANK_BLOCKED
                     : thread_attracts_signals(id) ? RANK_IDLE_WITH_SIGNALS
                     : has_timeout_to_lose(&call)  ? RANK_IDLE_WITH_TIMEOUT
                                                   : RANK_IDLE;
    return (struct candidate){id.tid, rank,
                              hash_mix(hash_mix(call.sp) ^ call.pc) ^ (uint64_t)id.tid};
}

static candidate_list list_candidates(struct search *search)
{
    candidate_list candidates = {0};
    number_list tids = procfs_threads(search->pid);
    VEC_EACH (tid, tids)
        VEC_PUSH(candidates, look_at((struct thread_id){search->pid, *tid}));
    VEC_FREE(tids);
    VEC_SORT(candidates, compare_candidates);
    return candidates;
}

static enum outcome use_thread(struct search *search, const struct held_thread *thread)
{
    struct thread_status status;
    struct borrowed_call *call = search->call;
    if (thread->is_stopped)
        return SEARCH_GOES_ON;
    if (!thread_read_status(thread->id, &status) || status.layout != search->code.layout) {
        search->read_ns = 0;
        return SEARCH_GOES_ON;
    }
    if ((search->hazard = safe_point_check(thread, &search->code, &search->space)))
        return SEARCH_GOES_ON;
    if (!sandbox_check(thread, call->uses_timers, &call->request.ticket.filters, search->error))
        return SEARCH_FAILED;
    if (borrow_thread(thread, &search->code, call, search->sent))
        return SEARCH_SENT;
    search->hazard = HAZARD_SMALL_STACK;
    return SEARCH_GOES_ON;
}

static void use_wanted_thread(const held_thread_list *threads, void *argument)
{
    struct search *search = argument;
    VEC_EACH (thread, *threads)
        if (thread->id.tid == search->tid)
            search->outcome = use_thread(search, thread);
}

/* The thread of the call before may still be on its way back to its wait. */
static bool expects_idle_thread(const struct search *search)
{
    struct thread_status status;
    struct thread_id id = {search->pid, search->context->last_idle_tid};
    return id.tid && monotonic_ns() - search->start_ns < RETURN_PATIENCE_NS &&
           thread_read_status(id, &status);
}

static bool has_watched(const struct search *search)
{
    return monotonic_ns() - search->start_ns >= WATCHING_NS;
}

/* What a stop could do to the thread. */
static enum hazard hazard_of_stop(struct search *search, struct candidate candidate)
{
    struct thread_id id = {search->pid, candidate.tid};
    struct thread_status status;
    if (thread_should_not_be_held(id)) {
        if (thread_read_status(id, &status) && status.state == 'S')
            map_put(&search->writers, (uint64_t)id.tid, true);
        return HAZARD_TRANSFER;
    }
    if (candidate.rank == RANK_RUNNING && map_get(&search->writers, (uint64_t)id.tid))
        return HAZARD_TRANSFER;
    return candidate.rank == RANK_UNKNOWN_CALL ? HAZARD_OTHER_CALL : HAZARD_NONE;
}

static bool is_worth_a_stop(struct search *search, struct candidate candidate)
{
    enum hazard hazard = hazard_of_stop(search, candidate);
    search->hazards[hazard]++;
    if (hazard || (candidate.rank == RANK_IDLE_WITH_SIGNALS && expects_idle_thread(search)))
        return false;
    if (candidate.rank == RANK_RUNNING)
        return has_watched(search);
    return !map_get(&search->rejected_places, candidate.place) &&
           look_at((struct thread_id){search->pid, candidate.tid}).place == candidate.place;
}

/* Adds the threads that an ignored signal could disturb meanwhile. False if it is too early. */
static bool add_bystanders(struct search *search, number_list *tids)
{
    if (!thread_attracts_signals((struct thread_id){search->pid, search->tid}))
        return true;
    candidate_list others = list_candidates(search);
    bool is_too_early = false;
    VEC_EACH (other, others) {
        if (other->tid == search->tid || hazard_of_stop(search, *other))
            continue;
        is_too_early |= other->rank == RANK_RUNNING && !has_watched(search);
        VEC_PUSH(*tids, other->tid);
    }
    VEC_FREE(others);
    return !is_too_early;
}

static void attempt(struct search *search)
{
    number_list tids = {0};
    VEC_PUSH(tids, search->tid);
    struct error refusal;
    enum hold_result result = HOLD_GONE;
    if (add_bystanders(search, &tids))
        result = threads_hold_some(search->pid, &tids, use_wanted_thread, search, &refusal);
    search->hazards[HAZARD_TRANSFER] += result == HOLD_LATE;
    if (result == HOLD_REFUSED && ++search->refusals >= MOST_REFUSALS) {
        *search->error = refusal;
        search->outcome = SEARCH_FAILED;
    }
    VEC_FREE(tids);
}

static enum outcome try_threads(struct search *search)
{
    candidate_list candidates = list_candidates(search);
    search->outcome = SEARCH_GOES_ON;
    for (size_t i = 0; i < candidates.count && !search->outcome && search->read_ns; i++) {
        struct candidate candidate = candidates.items[i];
        if (!is_worth_a_stop(search, candidate))
            continue;
        search->tid = candidate.tid;
        search->hazard = HAZARD_NONE;
        attempt(search);
        search->hazards[search->hazard]++;
        if (search->outcome == SEARCH_SENT && candidate.rank < RANK_IDLE_WITH_SIGNALS)
            search->context->last_idle_tid = candidate.tid;
        if (candidate.place && search->hazard && search->hazard != HAZARD_LOADER_BUSY)
            map_put(&search->rejected_places, candidate.place, true);
    }
    VEC_FREE(candidates);
    return search->outcome;
}

static bool check_state(pid_t pid, struct error *error)
{
    struct thread_status status = {0};
    uint64_t leader = (uint64_t)pid, tracer = 0;
    procfs_status_number(pid, "Tgid", 10, &leader);
    if (leader != (uint64_t)pid)
        return FAIL(error, "%d is a thread; give its process, %d", pid, (int)leader);
    if (!procfs_is_alive(pid))
        return FAIL(error, "there is no process %d", pid);
    thread_read_status((struct thread_id){pid, procfs_living_thread(pid)}, &status);
    if (status.is_kernel_thread)
        return FAIL(error, "%d is a thread of the kernel's, which has no heap", pid);
    if (status.state == 'T')
        return FAIL(error, "process %d is stopped; continue it first, with 'kill -CONT %d'", pid,
                    pid);
    /* A debugger that has stopped all threads, or follows just one. */
    for (int i = 0; procfs_status_number(pid, "TracerPid", 10, &tracer) && tracer; i++) {
        if (i == MOST_REFUSALS)
            return hold_explain_refusal(pid, error);
        sleep_for(PAUSE_NS);
    }
    return true;
}

static void explain_timeout(const struct search *search)
{
    enum hazard usual = HAZARD_NONE;
    for (enum hazard hazard = HAZARD_NONE + 1; hazard < HAZARDS; hazard++)
        if (search->hazards[hazard] > (usual ? search->hazards[usual] : 0))
            usual = hazard;
    error_format(search->error,
                 "no thread of process %d came to a safe point: they were %s. Try again later, or "
                 "start the program with 'cairn record PROGRAM'",
                 search->pid, hazard_describe(usual));
}

bool thread_search_run(struct search_context *context, pid_t pid, struct borrowed_call *call,
                       uint64_t deadline_ns, struct borrowed_thread *sent, struct error *error)
{
    struct search search = {context, pid, call, sent, error, .start_ns = 0};
    enum outcome outcome = SEARCH_GOES_ON;
    while (!outcome) {
        if (!check_state(pid, error))
            outcome = SEARCH_FAILED;
        else if (!search.read_ns || monotonic_ns() - search.read_ns > READ_AGAIN_NS)
            outcome = read_process(&search);
        if (!search.start_ns)
            search.start_ns = search.read_ns;
        if (!outcome && search.read_ns)
            outcome = try_threads(&search);
        if (!outcome && monotonic_ns() >= deadline_ns) {
            if (search.start_ns)
                explain_timeout(&search);
            outcome = SEARCH_FAILED;
        }
        if (!outcome)
            sleep_for(PAUSE_NS);
    }
    loaded_code_free(&search.code);
    address_space_free(&search.space);
    map_free(&search.writers);
    map_free(&search.rejected_places);
    return outcome == SEARCH_SENT;
}
