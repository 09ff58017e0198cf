/* The layouts of glibc's locks are part of its ABI, so the recorder's own headers describe them. A
 * futex's value alone proves nothing: a barrier or a condition variable can have a mutex's. */
#include "record/locks/wait_cause.h"

#include "base/memory.h"
#include "base/text.h"
#include "os/remote_memory.h"
#include "wire/cpu.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    MAX_TID = 1 << 22,
    LOCK_PI2 = 13, /* FUTEX_LOCK_PI2, which older headers lack */
    CONTENDED = 2, /* the word of a plain lock that has waiters */

    /* In a mutex's kind. Those above these are for lock elision. */
    KIND_TYPE = 3,
    KIND_ROBUST = 16,
    KIND_INHERITS = 32,
    KIND_PROTECTS = 64,
    KIND_SHARED = 128,
    KIND_ANY = KIND_TYPE | KIND_ROBUST | KIND_INHERITS | KIND_PROTECTS | KIND_SHARED | 256 | 512,
    CEILING_SHIFT = 19, /* in the word of one that protects a priority */

    /* In a rwlock. Its two futexes are 1 or 0, plus 2 if they have waiters. */
    WRITE_LOCKED = 2,
    READER_SHIFT = 3,
    TAKEN_WITH_WAITERS = 3,

    /* Where a thread's descriptor has its tid. */
    TID_IN_THREAD = PROCESSOR_ELF_MACHINE == EM_X86_64 ? 0x2d0 : 0xd0,
};

/* glibc's _IO_lock_t. */
struct stream_lock {
    int32_t word, depth;
    uint64_t owner;
};

static bool read_mutex(pid_t tid, uint64_t address, struct __pthread_mutex_s *mutex)
{
    return address % 8 == 0 && remote_read(tid, address, mutex, sizeof *mutex);
}

static uint32_t owner_of_mutex(const struct __pthread_mutex_s *mutex)
{
    uint32_t owner = mutex->__kind & (KIND_ROBUST | KIND_INHERITS)
                         ? (uint32_t)mutex->__lock & FUTEX_TID_MASK
                         : (uint32_t)mutex->__owner;
    return owner < MAX_TID ? owner : 0;
}

/* Whether a thread that waits for this mutex would pass that value to the kernel. */
static bool fits_mutex(const struct __pthread_mutex_s *mutex, uint32_t value, bool is_shared)
{
    int kind = mutex->__kind;
    if (kind & ~KIND_ANY || is_shared != !!(kind & (KIND_SHARED | KIND_ROBUST)))
        return false;
    if (kind & KIND_ROBUST)
        return value & FUTEX_WAITERS;
    bool counts = (kind & KIND_TYPE) == PTHREAD_MUTEX_RECURSIVE || kind & KIND_PROTECTS;
    return (kind & KIND_PROTECTS ? value % (1 << CEILING_SHIFT) : value) == CONTENDED &&
           (uint32_t)mutex->__owner < MAX_TID && (counts || !mutex->__count) &&
           !mutex->__list.__prev && !mutex->__list.__next;
}

/* Waiters sleep on one of three words, which their place and value tell apart. */
static uint64_t start_of_rwlock(uint64_t word, uint32_t value)
{
    if (word % 8)
        return word - offsetof(struct __pthread_rwlock_arch_t, __writers_futex);
    return value > TAKEN_WITH_WAITERS
               ? word
               : word - offsetof(struct __pthread_rwlock_arch_t, __wrphase_futex);
}

static bool is_written_rwlock(pid_t tid, uint64_t address)
{
    struct __pthread_rwlock_arch_t lock;
    return remote_read(tid, address, &lock, sizeof lock) && lock.__readers & WRITE_LOCKED &&
           lock.__wrphase_futex & 1 && lock.__wrphase_futex <= TAKEN_WITH_WAITERS &&
           lock.__writers_futex & 1 && lock.__writers_futex <= TAKEN_WITH_WAITERS && !lock.__pad3 &&
           !lock.__pad4 && lock.__cur_writer > 0 && lock.__cur_writer < MAX_TID;
}

static bool read_stream_owner(pid_t tid, uint64_t address, struct lock_owner *owner)
{
    struct stream_lock lock;
    if (!remote_read(tid, address, &lock, sizeof lock))
        return false;
    *owner = (struct lock_owner){.address = address + offsetof(struct stream_lock, owner),
                                 .value = (uint32_t)lock.owner};
    /* On x86-64 a descriptor begins with its own address. */
    uint64_t first;
    uint32_t found;
    if (lock.owner && lock.owner % 64 == 0 && remote_read(tid, lock.owner, &first, sizeof first) &&
        (first == lock.owner || PROCESSOR_ELF_MACHINE != EM_X86_64) &&
        remote_read(tid, lock.owner + TID_IN_THREAD, &found, sizeof found) && found < MAX_TID)
        owner->tid = found;
    return true;
}

bool lock_read_owner(pid_t tid, const struct wait_cause *lock, struct lock_owner *owner)
{
    struct __pthread_mutex_s mutex;
    struct __pthread_rwlock_arch_t rwlock;
    *owner = (struct lock_owner){0};
    if (lock->type == LOCK_STREAM)
        return read_stream_owner(tid, lock->address, owner);
    if (lock->type == LOCK_MUTEX) {
        if (!read_mutex(tid, lock->address, &mutex))
            return false;
        owner->tid = owner_of_mutex(&mutex);
        owner->address = lock->address + offsetof(struct __pthread_mutex_s, __owner);
    } else if (lock->type == LOCK_RWLOCK) {
        if (!remote_read(tid, lock->address, &rwlock, sizeof rwlock))
            return false;
        owner->tid = (uint32_t)rwlock.__cur_writer < MAX_TID ? (uint32_t)rwlock.__cur_writer : 0;
        owner->has_readers = !(rwlock.__wrphase_futex & 1) && rwlock.__readers >> READER_SHIFT;
        owner->address = lock->address + offsetof(struct __pthread_rwlock_arch_t, __cur_writer);
    }
    owner->value = owner->tid;
    return true;
}

static bool is_in_shared_libc(struct address_space *space, const struct walk *walk)
{
    const struct code_file *file =
        walk->count ? address_space_find_code(space, walk->frames[0] - 1).file : NULL;
    return file && (text_starts_with(basename(file->path), "libc.so") ||
                    text_starts_with(basename(file->path), "libpthread"));
}

static struct wait_cause as_lock(struct wait_cause cause, enum lock_type type, uint64_t address)
{
    cause.kind = WAIT_LOCK;
    cause.type = type;
    cause.address = address;
    return cause;
}

static struct wait_cause find_futex_cause(struct lock_symbols *symbols, struct address_space *space,
                                          pid_t tid, const struct thread_call *call,
                                          const struct walk *walk)
{
    uint64_t word = call->arguments[0];
    int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
    uint32_t value = (uint32_t)call->arguments[2];
    struct wait_cause cause = {WAIT_CONDITION, .is_timed = call->arguments[3],
                               .is_shared = !(call->arguments[1] & FUTEX_PRIVATE_FLAG)};
    struct __pthread_mutex_s mutex;
    if (command == FUTEX_LOCK_PI || command == LOCK_PI2) {
        bool is_glibcs = read_mutex(tid, word, &mutex) && !(mutex.__kind & ~KIND_ANY) &&
                         mutex.__kind & KIND_INHERITS;
        return as_lock(cause, is_glibcs ? LOCK_MUTEX : LOCK_OPAQUE, word);
    }
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
        return cause;

    enum function_role role = lock_symbols_role(symbols, space, walk);
    /* A parked thread of Rust's passes -1. */
    bool has_rusts_form = role == ROLE_SYSCALL && command == FUTEX_WAIT_BITSET && !cause.is_timed &&
                          !cause.is_shared && value != UINT32_MAX;
    if (role == ROLE_RUST_LOCK ||
        (has_rusts_form && lock_symbols_is_stripped_rust(symbols, space, walk)))
        return as_lock(cause, LOCK_RUST, word);
    if (role == ROLE_LIBC_LOCK)
        return as_lock(cause, LOCK_STREAM, word);
    if (role == ROLE_RWLOCK || (!role && value == TAKEN_WITH_WAITERS &&
                                is_written_rwlock(tid, start_of_rwlock(word, value))))
        return as_lock(cause, LOCK_RWLOCK, start_of_rwlock(word, value));

    /* glibc passes on to functions that have no symbols, and a wait for a condition ends by taking
     * the mutex again. */
    bool may_be_mutex =
        !role || role == ROLE_MUTEX || (role == ROLE_CONDITION && command == FUTEX_WAIT);
    if (may_be_mutex && value && read_mutex(tid, word, &mutex) &&
        fits_mutex(&mutex, value, cause.is_shared) &&
        (role || (owner_of_mutex(&mutex) && mutex.__nusers) || is_in_shared_libc(space, walk)))
        return as_lock(cause, LOCK_MUTEX, word);
    if (role == ROLE_MUTEX)
        return as_lock(cause, LOCK_OPAQUE, word);
    if (cause.is_shared && value && value < MAX_TID && role != ROLE_SYSCALL) {
        cause.kind = WAIT_JOIN;
        cause.joined = value;
    }
    return cause;
}

/* With nothing to watch, these calls are a way to sleep. */
static enum wait_kind events_or_sleep(uint64_t descriptor_count)
{
    return (uint32_t)descriptor_count ? WAIT_EVENTS : WAIT_SLEEP;
}

static enum wait_kind kind_of_call(const struct thread_call *call)
{
    switch (call->number) {
#ifdef SYS_poll
    case SYS_poll:
        return events_or_sleep(call->arguments[1]);
    case SYS_select:
        return events_or_sleep(call->arguments[0]);
    case SYS_epoll_wait:
        return WAIT_EVENTS;
    case SYS_pause:
        return WAIT_SIGNAL;
    case SYS_vfork:
        return WAIT_CHILD;
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
    case SYS_rename:
    case SYS_unlink:
    case SYS_mkdir:
    case SYS_rmdir:
        return WAIT_IO;
#endif
    case SYS_ppoll:
        return events_or_sleep(call->arguments[1]);
    case SYS_pselect6:
        return events_or_sleep(call->arguments[0]);
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
    case SYS_epoll_pwait:
    case SYS_accept:
    case SYS_accept4:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
        return WAIT_EVENTS;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return WAIT_SLEEP;
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
    case SYS_clone3:
        return WAIT_CHILD;
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return WAIT_SIGNAL;
    case SYS_semop:
    case SYS_semtimedop:
        return WAIT_CONDITION;
    case SYS_flock:
        return WAIT_FILE_LOCK;
    case SYS_fcntl:
        return call->arguments[1] == F_SETLKW || call->arguments[1] == F_OFD_SETLKW ? WAIT_FILE_LOCK
                                                                                    : WAIT_OTHER;
    default:
        break;
    }
    // clang-format off
    static const int io_calls[] = {
        SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv,
        SYS_pwritev, SYS_preadv2, SYS_pwritev2, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto,
        SYS_sendmsg, SYS_sendmmsg, SYS_connect, SYS_sendfile, SYS_splice, SYS_tee,
        SYS_copy_file_range, SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_sync_file_range,
        SYS_msync, SYS_openat, SYS_close, SYS_newfstatat, SYS_statx, SYS_getdents64, SYS_unlinkat,
        SYS_mkdirat, SYS_renameat, SYS_renameat2, SYS_ftruncate, SYS_fallocate, SYS_ioctl,
        SYS_io_submit, SYS_io_getevents, SYS_io_uring_enter};
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(io_calls); i++)
        if (io_calls[i] == call->number)
            return WAIT_IO;
    return WAIT_OTHER;
}

struct wait_cause wait_cause_find(struct lock_symbols *symbols, struct address_space *space,
                                  pid_t tid, const struct thread_call *call,
                                  const struct walk *walk)
{
    if (call->sp <= UINT32_MAX && call->pc <= UINT32_MAX) /* 32-bit calls have other numbers */
        return (struct wait_cause){.kind = WAIT_OTHER};
    return call->number == SYS_futex ? find_futex_cause(symbols, space, tid, call, walk)
                                     : (struct wait_cause){.kind = kind_of_call(call)};
}
