#include "record/attach/safe_point.h"

#include "base/memory.h"
#include "os/remote_memory.h"
#include "record/attach/borrow.h"

#include <linux/futex.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { MOST_FRAMES = 2048, MOST_GLOBAL_BYTES = 16384 };

/* Those of libc below main, or below a thread's function. */
enum { STARTING_FRAMES = 2 };

/* Linux 5.13 added this request. */
enum { GET_RSEQ_CONFIGURATION = 0x420f };

const char *hazard_describe(enum hazard hazard)
{
    static const char *const texts[HAZARDS] = {
        [HAZARD_NONE] = "ending",
        [HAZARD_TRANSFER] = "in a write or another transfer that a stop would cut short",
        [HAZARD_OTHER_CALL] = "in a system call that a stop could disturb",
        [HAZARD_BROKEN_STACK] = "in code whose callers cannot be found",
        [HAZARD_SMALL_STACK] = "on a small stack, or on a coroutine's",
        [HAZARD_SIGNAL_HANDLER] = "in a signal handler",
        [HAZARD_LOADER] = "loading a library",
        [HAZARD_ALLOCATOR] = "in the allocator",
        [HAZARD_LIBC] = "in a function of libc that may hold a lock",
        [HAZARD_OWN_MALLOC] = "busy, perhaps in the program's own malloc",
        [HAZARD_AGENT] = "in Cairn's library",
        [HAZARD_LOADER_BUSY] = "kept from loading a library by one that holds the loader's lock",
    };
    return texts[hazard];
}

static bool is_among(long number, const long *numbers, size_t count)
{
    while (count--)
        if (numbers[count] == number)
            return true;
    return false;
}

/* Condition variables, semaphores and joins wait with a bitset. The locks of libc and of allocators
 * do not, and a restarted wait still has its operation in the register. */
bool call_is_idle_wait(const struct thread_call *call)
{
    static const long waits[] = {
#ifdef SYS_epoll_wait
        SYS_epoll_wait,
        SYS_poll,
        SYS_select,
        SYS_pause,
#endif
        SYS_epoll_pwait,
        SYS_epoll_pwait2,
        SYS_ppoll,
        SYS_pselect6,
        SYS_nanosleep,
        SYS_clock_nanosleep,
        SYS_rt_sigsuspend,
        SYS_rt_sigtimedwait,
        SYS_accept,
        SYS_accept4,
        SYS_read,
        SYS_readv,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_wait4,
        SYS_waitid,
        SYS_msgrcv,
        SYS_mq_timedreceive,
        SYS_semop,
        SYS_semtimedop,
        SYS_io_getevents,
        SYS_io_uring_enter,
        SYS_flock,
        SYS_fcntl,
    };
    if (call->number == SYS_futex)
        return ((int)call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    if (call->number == SYS_restart_syscall)
        return (int)call->arguments[1] != FUTEX_WAIT_PRIVATE;
    return is_among(call->number, waits, COUNT_OF(waits));
}

/* Whether its system call shows that the thread is in neither malloc nor fork. malloc does read
 * files of /proc, but never waits for them. */
static bool is_in_harmless_call(const struct held_thread *thread)
{
    static const long transfers[] = {SYS_write,    SYS_writev, SYS_pwrite64,
                                     SYS_pread64,  SYS_sendto, SYS_sendmsg,
                                     SYS_sendfile, SYS_fsync,  SYS_fdatasync};
    struct thread_call call;
    bool is_interrupted = held_call(thread, &call);
    return (call_is_idle_wait(&call) && (is_interrupted || call.number != SYS_read)) ||
           is_among(call.number, transfers, COUNT_OF(transfers));
}

/* glibc puts a thread's descriptor at the top of its stack, and keeps in it the block's start, its
 * size and the size of its guard, side by side. 0 if these are not found. */
static uint64_t find_stack_bottom(const struct held_thread *thread)
{
    uint64_t words[REMOTE_PAGE / sizeof(uint64_t)], top = thread->thread_pointer;
    size_t count = COUNT_OF(words);
    if (!remote_read(thread->id.tid, top, words, sizeof words)) {
        count = (REMOTE_PAGE - top % REMOTE_PAGE) / sizeof *words;
        if (!remote_read(thread->id.tid, top, words, count * sizeof *words))
            return 0;
    }
    for (const uint64_t *word = words; word + 3 <= words + count; word++)
        if (word[0] && word[0] < top && word[0] + word[1] - top <= 2 * (uint64_t)REMOTE_PAGE &&
            word[2] < word[1] && word[2] % REMOTE_PAGE == 0)
            return word[0] + word[2];
    return 0;
}

static bool has_ample_stack(const struct held_thread *thread, const struct loaded_code *code,
                            uint64_t sp)
{
    if (sp - code->main_stack.start < code->main_stack.end - code->main_stack.start)
        return sp - code->main_stack.start >= BORROWED_STACK_BYTES;
    uint64_t bottom = find_stack_bottom(thread);
    return bottom && sp < thread->thread_pointer && sp >= bottom + BORROWED_STACK_BYTES;
}

/* The kernel aborts a restartable sequence only if it finds the thread still inside. */
static bool is_in_restartable_sequence(pid_t tid, uint64_t pc)
{
    struct {
        uint64_t area;
        uint32_t size, signature, flags, padding;
    } registration = {0};
    struct {
        uint32_t version, flags;
        uint64_t start, size;
    } sequence;
    uint64_t descriptor;
    thread_trace(GET_RSEQ_CONFIGURATION, tid, sizeof registration, (uintptr_t)&registration);
    return registration.area &&
           remote_read(tid, registration.area + 8, &descriptor, sizeof descriptor) && descriptor &&
           remote_read(tid, descriptor, &sequence, sizeof sequence) &&
           pc - sequence.start < sequence.size;
}

static enum hazard judge_lock_owner(const struct held_thread *thread,
                                    const struct loaded_code *code, uint32_t owner)
{
    number_list tids = procfs_threads(thread->id.pid);
    /* In a forked child the owner may have stayed behind. The agent does without the lock there. */
    enum hazard hazard = tids.count == 1 && code->agent_base ? HAZARD_NONE : HAZARD_LOADER_BUSY;
    uint32_t own = (uint32_t)thread->id.tid;
    procfs_identity(thread->id.tid, &own, &(uid_t){0});
    VEC_EACH (tid, tids) {
        uint32_t inner = (uint32_t)*tid;
        struct thread_status status;
        if (own != (uint32_t)thread->id.tid)
            procfs_identity(*tid, &inner, &(uid_t){0});
        if (inner == owner && thread_read_status((struct thread_id){thread->id.pid, *tid}, &status))
            hazard = status.state == 'R' ? HAZARD_NONE : HAZARD_LOADER_BUSY;
    }
    VEC_FREE(tids);
    return owner == own ? HAZARD_LOADER : hazard;
}

/* The loader's locks are the recursive mutexes among its globals. An owner that sleeps, as in a
 * library's constructor, may be waiting for this thread. */
static enum hazard check_loader_locks(const struct held_thread *thread,
                                      const struct loaded_code *code)
{
    _Alignas(pthread_mutex_t) char globals[MOST_GLOBAL_BYTES];
    size_t size = MIN(code->globals.end - code->globals.start, sizeof globals);
    if (!remote_read(thread->id.tid, code->globals.start, globals, size))
        return HAZARD_LOADER;
    enum hazard hazard = HAZARD_NONE;
    for (size_t at = 0; !hazard && at + sizeof(pthread_mutex_t) <= size; at += sizeof(uint64_t)) {
        const struct __pthread_mutex_s *lock = (const void *)(globals + at);
        if (lock->__kind == PTHREAD_MUTEX_RECURSIVE && (lock->__lock == 1 || lock->__lock == 2) &&
            lock->__count && lock->__owner > 0 && lock->__nusers == 1 && !lock->__list.__next)
            hazard = judge_lock_owner(thread, code, (uint32_t)lock->__owner);
    }
    return hazard;
}

static bool is_libc(const struct loaded_code *code, uint64_t return_address)
{
    return loaded_code_role(code, return_address - 1) == MODULE_LIBC;
}

static bool is_signal_frame(const struct rule_source *rules, uint64_t return_address)
{
    struct unwind_tables tables;
    struct unwind_function function;
    return rule_kind(rule_get(rules, return_address)) == RULE_COMPLEX &&
           rules->find_tables(rules->context, return_address, &tables) &&
           eh_frame_find(&tables, return_address - 1, &function) && function.is_signal_frame;
}

static enum hazard check_roles(const struct walk *walk, const struct loaded_code *code)
{
    static const enum hazard by_role[] = {[MODULE_LOADER] = HAZARD_LOADER,
                                          [MODULE_ALLOCATOR] = HAZARD_ALLOCATOR,
                                          [MODULE_AGENT] = HAZARD_AGENT};
    for (size_t i = 0; i < walk->count; i++) {
        uint64_t frame = walk->frames[i];
        enum hazard hazard = by_role[loaded_code_role(code, frame - 1)];
        if (hazard)
            return hazard;
        if (is_signal_frame(walk->rules, frame))
            return HAZARD_SIGNAL_HANDLER;
    }
    return HAZARD_NONE;
}

static bool may_be_in_own_malloc(const struct walk *walk, const struct loaded_code *code)
{
    for (size_t i = 0; code->own_malloc && i < walk->count; i++)
        if (plan_find_part(code->own_malloc, walk->frames[i] - 1 - code->program_bias))
            return true;
    return !code->own_malloc;
}

/* libc may be at the stack's two ends. In between it has called the program back, as fork does. */
static enum hazard check_libc_frames(const struct walk *walk, const struct loaded_code *code,
                                     const struct held_thread *thread)
{
    size_t inner = 0, end = walk->count;
    end -= !is_libc(code, walk->frames[end - 1]); /* _start */
    for (int i = 0; i < STARTING_FRAMES && end && is_libc(code, walk->frames[end - 1]); i++)
        end--;
    while (inner < walk->count && is_libc(code, walk->frames[inner]))
        inner++;
    for (size_t i = inner; i < end; i++)
        if (is_libc(code, walk->frames[i]))
            return HAZARD_LIBC;
    if (is_in_harmless_call(thread))
        return HAZARD_NONE;
    if (code->has_own_malloc && may_be_in_own_malloc(walk, code))
        return HAZARD_OWN_MALLOC;
    bool is_in_syscall_function =
        inner == 1 && walk->frames[0] > code->syscall.start && walk->frames[0] <= code->syscall.end;
    return inner && !is_in_syscall_function ? HAZARD_LIBC : HAZARD_NONE;
}

enum hazard safe_point_check(const struct held_thread *thread, const struct loaded_code *code,
                             struct address_space *space)
{
    pid_t tid = thread->id.tid;
    uint64_t frames[MOST_FRAMES];
    struct remote_words stack = {.tid = tid};
    struct rule_source rules = address_space_rules(space);
    struct walk walk = {
        &rules, {remote_read_word, &stack}, .frames = frames, .capacity = MOST_FRAMES};
    struct unwind_registers first = held_unwind_registers(thread), last;
    bool is_whole = walk_interrupted(&walk, &first, &last) == WALK_ROOT && walk.count;

    enum hazard hazard = check_roles(&walk, code);
    if (hazard)
        return hazard;
    if (!is_whole)
        return HAZARD_BROKEN_STACK;
    if ((hazard = check_libc_frames(&walk, code, thread)))
        return hazard;
    if (!has_ample_stack(thread, code, first.value[UNWIND_SP]))
        return HAZARD_SMALL_STACK;
    if (is_in_restartable_sequence(tid, first.value[UNWIND_PC]))
        return HAZARD_ALLOCATOR;
    return check_loader_locks(thread, code);
}
