#include "record/ledger/generator.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/system/procfs.h"
#include "wire/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_OPEN_FILES = 256,
    MAX_INDEX_BYTES = 128 << 20,
    FILE_CLOCK_LAG_NS = 20000000, /* files are stamped by a clock that moves with the tick */
    FIRST_LOOK_NS = 1000000000,   /* how long the command may have run before Cairn looks */
};

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

void generator_files_init(struct generator_files *files)
{
    *files = (struct generator_files){.spare_bytes = MAX_INDEX_BYTES,
                                      .start_unix_ns = read_clock(CLOCK_REALTIME)};
}

void generator_files_free(struct generator_files *files)
{
    VEC_EACH (folder, files->folders)
        close(*folder);
    VEC_FREE(files->folders);
}

static bool has_room(struct generator_files *files)
{
    files->is_over_limit |= files->open_count == MAX_OPEN_FILES;
    return files->open_count < MAX_OPEN_FILES;
}

static int hold_folder(struct generator_files *files, const char *path)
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

void generator_read_runtime(struct generator *generator)
{
    char *link = xasprintf("/proc/%u/exe", generator->pid), path[PATH_MAX] = "";
    if (readlink(link, path, sizeof path - 1) > 0)
        generator->runtime = runtime_of(basename(path));
    free(link);
    if (generator->runtime != RUNTIME_OTHER)
        generator->has_stack_flag =
            was_given((pid_t)generator->pid, generator->runtime == RUNTIME_NODE
                                                 ? "-interpreted-frames-native-stack"
                                                 : "+PreserveFramePointer");
}

void generator_init(struct generator *generator, struct generator_files *files, uint32_t pid)
{
    /* One that has ended already is taken to have been like the recorder, and its child. */
    *generator = (struct generator){pid, pid, geteuid(), procfs_start_ticks((pid_t)pid),
                                    .start_unix_ns = files->start_unix_ns - FIRST_LOOK_NS};
    if (generator->start_ticks)
        generator->start_unix_ns =
            read_clock(CLOCK_REALTIME) - read_clock(CLOCK_BOOTTIME) +
            generator->start_ticks * (1000000000u / (uint64_t)sysconf(_SC_CLK_TCK));
    procfs_identity((pid_t)pid, &generator->inner_pid, &generator->owner);
    char *folder = xasprintf("/proc/%u/root" P_tmpdir, pid);
    generator->folder = hold_folder(files, access(folder, F_OK) == 0 ? folder : P_tmpdir);
    free(folder);
    generator_read_runtime(generator);
}

void generator_free(struct generator *generator)
{
    VEC_EACH (dump, generator->dumps)
        jitdump_close(dump->index);
    VEC_FREE(generator->dumps);
}

bool generator_is_replaced(const struct generator *generator)
{
    uint64_t ticks = procfs_start_ticks((pid_t)generator->pid);
    return ticks && ticks != generator->start_ticks;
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

void generator_add_dump(struct generator *generator, struct generator_files *files,
                        const char *path)
{
    struct stat status;
    char *rooted = xasprintf("/proc/%u/root%s", generator->pid, path);
    int file = open_regular(AT_FDCWD, rooted, &status);
    free(rooted);
    if (file < 0 && (file = open_regular(AT_FDCWD, path, &status)) < 0)
        return;
    bool is_known = false;
    VEC_EACH (dump, generator->dumps)
        is_known |= dump->device == status.st_dev && dump->inode == status.st_ino;
    if (is_known || !has_room(files)) {
        close(file);
        return;
    }
    files->open_count++;
    VEC_PUSH(generator->dumps, (struct generator_dump){jitdump_open(file, &files->spare_bytes),
                                                       status.st_dev, status.st_ino});
}

int generator_open_map(const struct generator *generator)
{
    char name[32];
    snprintf(name, sizeof name, "perf-%u.map", generator->inner_pid);
    struct stat status;
    int file = open_regular(generator->folder, name, &status);
    /* Root's is good too: a server may open it before it gives up its rights. */
    if (file < 0 ||
        ((status.st_uid == generator->owner || status.st_uid == 0) &&
         nanoseconds_of(status.st_mtim) + FILE_CLOCK_LAG_NS >= generator->start_unix_ns))
        return file;
    close(file);
    return -1;
}
