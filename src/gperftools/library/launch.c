#include "gperftools/library/launch.h"

#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "gperftools/library/message.h"
#include "gperftools/library/settings.h"
#include "wire/call_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 16 << 10, PATIENCE_NS = 1000000000 };

/* Two processes share this with the caller. The first, the reaper, starts the second, which becomes
 * the recorder. The reaper sends no signal when it ends, so wait() never sees it; the recorder is
 * then an orphan. A program that would adopt that orphan has the reaper stay as its parent. */
static struct launch {
    int (*clone)(int (*)(void *), void *, int, void *, ...);
    char command[PATH_MAX];
    long mailbox_file;
    bool reaper_stays;
    _Atomic uint32_t is_under_way; /* a futex, which the kernel clears too when the reaper ends */
    _Atomic int recorder;          /* its pid, once it runs */
    bool has_failed;
    _Alignas(16) char reaper_stack[STACK_BYTES], recorder_stack[STACK_BYTES];
} launch;

/* The first child in a new PID namespace would become its init, and take it down by ending. */
static bool recorder_would_see_this_process(void)
{
    char own[64], childrens[64], pid[24];
    return text_read_link("/proc/self", pid, sizeof pid) &&
           strcmp(pid, digits_of(state.pid, 0).text) == 0 &&
           text_read_link("/proc/thread-self/ns/pid", own, sizeof own) &&
           text_read_link("/proc/thread-self/ns/pid_for_children", childrens, sizeof childrens) &&
           strcmp(own, childrens) == 0;
}

/* Of `place`, seen from the folder that the command's path has up to `name`. 0 if it is missing. */
static mode_t mode_of(char *name, const char *place)
{
    struct stat file = {0};
    text_append(name, launch.command + sizeof launch.command, place);
    SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, launch.command, &file, 0);
    return file.st_mode;
}

/* The library is in lib/cairn. The command is beside lib in a build, and in bin once installed.
 * From a stray copy of the library that may be /tmp, where anyone can leave a program. */
static bool find_command(void)
{
    char link[64], *path = launch.command;
    long file = SYSTEM_CALL(SYS_openat, AT_FDCWD, settings.library, O_PATH | O_CLOEXEC);
    if (file < 0)
        return false;
    JOIN(link, "/proc/thread-self/fd/", digits_of((uint64_t)file, 0).text);
    text_read_link(link, path, sizeof launch.command);
    SYSTEM_CALL(SYS_close, file);

    static const char *const places[] = {"../../bin/cairn", "../../cairn"};
    char *name = (char *)text_file_name(path);
    if (*path != '/' || (mode_of(name, "../..") & (S_ISVTX | S_IWOTH)) == (S_ISVTX | S_IWOTH))
        return false;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (S_ISREG(mode_of(name, places[i])))
            return true;
    return false;
}

static void close_from(long first)
{
    if (SYSTEM_CALL(SYS_close_range, first, ~0u, 0) == 0)
        return;
    struct rlimit limit = {0}; /* before Linux 5.9 */
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    for (rlim_t file = (rlim_t)first; file < limit.rlim_cur; file++)
        SYSTEM_CALL(SYS_close, file);
}

/* Leaves /dev/null as the three streams, the mailbox, and stderr if that is a regular file. */
static void replace_descriptors(void)
{
    SYSTEM_CALL(SYS_dup3, launch.mailbox_file, MAILBOX_DESCRIPTOR, 0); /* unless it is there */
    SYSTEM_CALL(SYS_fcntl, MAILBOX_DESCRIPTOR, F_SETFD, 0);
    close_from(MAILBOX_DESCRIPTOR + 1);
    struct stat file = {0};
    SYSTEM_CALL(SYS_fstat, STDERR_FILENO, &file);
    if (S_ISREG(file.st_mode) && launch.mailbox_file != STDERR_FILENO && message_may_be_written())
        SYSTEM_CALL(SYS_dup3, STDERR_FILENO, MAILBOX_STDERR, 0);
    for (int stream = 0; stream < MAILBOX_DESCRIPTOR; stream++) {
        SYSTEM_CALL(SYS_close, stream);
        SYSTEM_CALL(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    }
}

static int become_recorder(void *unused)
{
    (void)unused;
    const char *arguments[] = {"cairn", MAILBOX_ARGUMENT, NULL};
    SYSTEM_CALL(SYS_execve, launch.command, arguments, settings.recorder_environment);
    launch.has_failed = true;
    return 1;
}

/* The reaper shares the program's memory, and must not keep rights that the program gives up. */
static void sandbox_reaper(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROCESSOR_AUDIT_ARCH, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_wait4, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    SYSTEM_CALL(SYS_prctl, PR_SET_NO_NEW_PRIVS, true);
    SYSTEM_CALL(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

/* It runs in the program's memory with every signal blocked, and so does the recorder at first. */
static int run_reaper(void *unused)
{
    (void)unused;
    bool stays = launch.reaper_stays;
    SYSTEM_CALL(SYS_setsid);
    SYSTEM_CALL(SYS_chdir, "/");
    SYSTEM_CALL(SYS_prctl, PR_SET_NAME, "cairn-reaper");
    replace_descriptors();
    int recorder = launch.clone(become_recorder, launch.recorder_stack + STACK_BYTES,
                                CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
    stays |= launch.has_failed;
    launch.recorder = launch.has_failed ? -1 : recorder;
    SYSTEM_CALL(SYS_set_tid_address, NULL);
    if (stays)
        sandbox_reaper();
    launch.is_under_way = false;
    futex_wake(&launch.is_under_way);
    if (stays && recorder > 0)
        SYSTEM_CALL(SYS_wait4, recorder, NULL, __WALL, NULL);
    return 0;
}

static bool start_processes(void)
{
    int adopts_orphans = 0;
    SYSTEM_CALL(SYS_prctl, PR_GET_CHILD_SUBREAPER, &adopts_orphans);
    launch.reaper_stays = adopts_orphans || state.pid == 1;
    launch.clone = loaded_function_address(libc_module, "clone");
    launch.is_under_way = true;
    launch.has_failed = false;
    launch.recorder = -1;
    int reaper = launch.clone(run_reaper, launch.reaper_stack + STACK_BYTES,
                              CLONE_VM | CLONE_UNTRACED | CLONE_CHILD_CLEARTID, NULL, NULL, NULL,
                              &launch.is_under_way);
    if (reaper < 0)
        return false;
    while (launch.is_under_way)
        futex_wait(&launch.is_under_way, true, PATIENCE_NS);
    state.recorder = launch.recorder;
    state.reaper = launch.reaper_stays && state.recorder > 0 ? reaper : 0;
    if (!state.reaper)
        SYSTEM_CALL(SYS_wait4, reaper, NULL, __WCLONE, NULL);
    return state.recorder > 0;
}

static struct mailbox *map_mailbox(long file)
{
    struct rlimit limit = {0}; /* going beyond it would raise SIGXFSZ */
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (file < 0 || limit.rlim_cur < sizeof(struct mailbox) ||
        SYSTEM_CALL(SYS_ftruncate, file, sizeof(struct mailbox)) != 0)
        return NULL;
    long address = SYSTEM_CALL(SYS_mmap, NULL, sizeof(struct mailbox), PROT_READ | PROT_WRITE,
                               MAP_SHARED, file, 0);
    if (address < 0)
        return NULL;
    SYSTEM_CALL(SYS_madvise, address, sizeof(struct mailbox), MADV_DONTFORK);
    struct mailbox *mailbox = (struct mailbox *)address;
    TEXT_COPY(mailbox->version, CAIRN_VERSION);
    mailbox->pid = state.pid;
    mailbox->dumps = state.dumps;
    return mailbox;
}

const char *launch_recorder(void)
{
    call_probe_run(known_filters);
    if (system_call_is_forbidden(SYS_memfd_create) || system_call_is_forbidden(SYS_ftruncate) ||
        system_call_is_forbidden(SYS_execve))
        return "the program's seccomp filter could kill it for beginning a profile";
    if (!recorder_would_see_this_process())
        return "/proc is missing, or it or new processes belong to another PID namespace";
    if (!find_command())
        return "the cairn command is not where libprofiler.so expects it; keep the library in "
               "lib/cairn, beside cairn or bin/cairn, in a folder that is not open to all";
    long file = launch.mailbox_file = SYSTEM_CALL(SYS_memfd_create, "cairn-mailbox", MFD_CLOEXEC);
    struct mailbox *mailbox = map_mailbox(file);
    bool has_started = mailbox && start_processes();
    if (file >= 0)
        SYSTEM_CALL(SYS_close, file);
    if (!mailbox)
        return "there is no shared memory for it; raise `ulimit -f`, `ulimit -n` or `ulimit -v`";
    if (!has_started) {
        SYSTEM_CALL(SYS_munmap, mailbox, sizeof *mailbox);
        return "the system refused to run the cairn command; check its mode and `ulimit -u`";
    }
    state.mailbox = mailbox;
    return NULL;
}
