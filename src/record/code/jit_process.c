#include "record/code/jit_process.h"

#include "base/memory.h"
#include "base/text.h"
#include "os/procfs.h"
#include "os/time.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_OPEN_FILES = 256,
    FILE_CLOCK_LAG_NS = 20000000, /* files are stamped by a clock that moves with the tick */
    HEAD_START_NS = 1000000000,   /* how long the command may have run before the recording */
};

void jit_files_free(struct jit_files *files)
{
    VEC_EACH (folder, files->folders)
        close(*folder);
    VEC_FREE(files->folders);
}

static bool has_room(struct jit_files *files)
{
    files->is_over_limit |= files->open_count == MAX_OPEN_FILES;
    return files->open_count < MAX_OPEN_FILES;
}

static int hold_folder(struct jit_files *files, const char *path)
{
    struct stat wanted, held;
    if (stat(path, &wanted) < 0)
        return -1;
    VEC_EACH (folder, files->folders)
        if (fstat(*folder, &held) == 0 && held.st_dev == wanted.st_dev &&
            held.st_ino == wanted.st_ino)
            return *folder;
    int folder = has_room(files) ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder >= 0) {
        VEC_PUSH(files->folders, folder);
        files->open_count++;
    }
    return folder;
}

enum runtime runtime_of(const char *file_name)
{
    if (strcmp(file_name, "node") == 0 || strcmp(file_name, "nodejs") == 0 ||
        text_starts_with(file_name, "libnode.so"))
        return RUNTIME_NODE;
    return strcmp(file_name, "java") == 0 ? RUNTIME_JAVA : RUNTIME_OTHER;
}

/* Options also come from variables such as NODE_OPTIONS. V8 takes '_' for '-'. */
static bool was_given(pid_t pid, const char *flag)
{
    static const char *const sources[] = {"cmdline", "environ"};
    bool is_found = false;
    char *word = NULL;
    size_t capacity = 0;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        FILE *file = procfs_open_stream(pid, sources[i]);
        while (file && !is_found && getdelim(&word, &capacity, '\0', file) > 0) {
            for (char *at = word; (at = strchr(at, '_'));)
                *at = '-';
            is_found = strstr(word, flag);
        }
        if (file)
            fclose(file);
    }
    free(word);
    return is_found;
}

void jit_process_read_runtime(struct jit_process *jit)
{
    char *link = xasprintf("/proc/%u/exe", jit->pid), path[PATH_MAX] = "";
    if (readlink(link, path, sizeof path - 1) > 0)
        jit->runtime = runtime_of(basename(path));
    free(link);
    if (jit->runtime != RUNTIME_OTHER)
        jit->has_stack_flag = was_given((pid_t)jit->pid, jit->runtime == RUNTIME_NODE
                                                             ? "-interpreted-frames-native-stack"
                                                             : "+PreserveFramePointer");
}

void jit_process_init(struct jit_process *jit, struct jit_files *files, uint32_t pid)
{
    /* One that has ended already is taken to have been like the recorder, and its child. */
    *jit = (struct jit_process){pid, pid, geteuid(), procfs_start_ticks((pid_t)pid),
                                .start_unix_ns = files->start_unix_ns - HEAD_START_NS};
    if (jit->start_ticks)
        jit->start_unix_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) +
                             jit->start_ticks * (1000000000u / (uint64_t)sysconf(_SC_CLK_TCK));
    procfs_identity((pid_t)pid, &jit->inner_pid, &jit->owner);
    char *folder = xasprintf("/proc/%u/root" P_tmpdir, pid);
    jit->folder = hold_folder(files, access(folder, F_OK) == 0 ? folder : P_tmpdir);
    free(folder);
    jit_process_read_runtime(jit);
}

void jit_process_free(struct jit_process *jit)
{
    VEC_EACH (dump, jit->dumps)
        jitdump_close(dump->index);
    VEC_FREE(jit->dumps);
}

bool jit_process_is_replaced(const struct jit_process *jit)
{
    uint64_t ticks = procfs_start_ticks((pid_t)jit->pid);
    return ticks && ticks != jit->start_ticks;
}

/* Merely opening a FIFO or a device has effects, so it looks first. */
static int open_regular(int folder, const char *path, struct stat *status)
{
    if (fstatat(folder, path, status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status->st_mode))
        return -1;
    int file = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || (fstat(file, status) == 0 && S_ISREG(status->st_mode)))
        return file;
    close(file);
    return -1;
}

void jit_process_add_dump(struct jit_process *jit, struct jit_files *files, const char *path)
{
    struct stat status;
    char *rooted = xasprintf("/proc/%u/root%s", jit->pid, path);
    int file = open_regular(AT_FDCWD, rooted, &status);
    free(rooted);
    if (file < 0 && (file = open_regular(AT_FDCWD, path, &status)) < 0)
        return;
    bool is_known = false;
    VEC_EACH (dump, jit->dumps)
        is_known |= dump->device == status.st_dev && dump->inode == status.st_ino;
    if (is_known || !has_room(files)) {
        close(file);
        return;
    }
    if (jit->follows_map)
        jitdump_close(jit->dumps.items[--jit->dumps.count].index);
    else
        files->open_count++;
    jit->follows_map = false;
    VEC_PUSH(jit->dumps, (struct jit_dump){jitdump_open(file, &files->spare_bytes), status.st_dev,
                                           status.st_ino});
}

int jit_process_open_map(const struct jit_process *jit)
{
    char name[32];
    snprintf(name, sizeof name, "perf-%u.map", jit->inner_pid);
    struct stat status;
    int file = open_regular(jit->folder, name, &status);
    /* Root's is good too: a server may open it before it gives up its rights. */
    if (file < 0 || ((status.st_uid == jit->owner || status.st_uid == 0) &&
                     nanoseconds_of(status.st_mtim) + FILE_CLOCK_LAG_NS >= jit->start_unix_ns))
        return file;
    close(file);
    return -1;
}

/* The JVM writes its whole map at once, and each time anew. Half the files are kept for jitdumps.
 */
void jit_process_follow_map(struct jit_process *jit, struct jit_files *files)
{
    bool is_wanted =
        !jit->dumps.count && jit->runtime != RUNTIME_JAVA && files->open_count < MAX_OPEN_FILES / 2;
    int file = is_wanted ? jit_process_open_map(jit) : -1;
    if (file < 0)
        return;
    files->open_count++;
    jit->follows_map = true;
    VEC_PUSH(jit->dumps,
             (struct jit_dump){.index = jitdump_open_perf_map(file, &files->spare_map_bytes)});
}
