#include "wire/executable.h"

#include "wire/system.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OLDEST_GLIBC "GLIBC_2.35"

enum {
    HEAD_BYTES = 256, /* as much as the kernel reads of a #! line */
    MAX_INTERPRETERS = 4,
    LOADER_NAMES_WITHIN = 16 << 10,
};

static long open_file(int folder, const char *path)
{
    return SYSTEM_CALL(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static long read_at(long file, void *buffer, size_t size, uint64_t offset)
{
    return SYSTEM_CALL(SYS_pread64, file, buffer, size, offset);
}

/* A loader names the symbol versions that it defines near the start of its file. */
static bool loader_suits_agent(const char *path)
{
    long file = open_file(AT_FDCWD, path);
    if (file < 0)
        return true;
    const long name_size = sizeof OLDEST_GLIBC;
    char chunk[1024] = {0};
    bool found = false;
    for (size_t at = 0; at < LOADER_NAMES_WITHIN && !found; at += sizeof chunk - name_size) {
        long size = read_at(file, chunk, sizeof chunk, at);
        for (long i = 0; i + name_size <= size && !found; i++)
            found = chunk[i] == 'G' && strncmp(chunk + i, OLDEST_GLIBC, name_size) == 0;
    }
    SYSTEM_CALL(SYS_close, file);
    return found;
}

static enum exec_verdict inspect_elf(long file, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != PROCESSOR_ELF_MACHINE)
        return EXEC_OTHER_ARCHITECTURE;
    Elf64_Phdr segment = {0};
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (read_at(file, &segment, sizeof segment, header->e_phoff + i * sizeof segment) < 0)
            return EXEC_FOLLOWED;
        if (segment.p_type == PT_INTERP) {
            char loader[HEAD_BYTES] = {0};
            read_at(file, loader, sizeof loader - 1, segment.p_offset);
            return loader_suits_agent(loader) ? EXEC_FOLLOWED : EXEC_OTHER_LIBC;
        }
    }
    return EXEC_STATIC;
}

/* Where faccessat is forbidden, opening the file has to do. */
bool executable_is_readable(const char *path)
{
    if (!system_call_is_forbidden(SYS_faccessat))
        return SYSTEM_CALL(SYS_faccessat, AT_FDCWD, path, R_OK) == 0;
    long file = open_file(AT_FDCWD, path);
    return file >= 0 && SYSTEM_CALL(SYS_close, file) == 0;
}

static bool gains_privilege(long file, const struct stat *status)
{
    long user = SYSTEM_CALL(SYS_getuid);
    return ((status->st_mode & S_ISUID) && status->st_uid != user) ||
           ((status->st_mode & S_ISGID) && status->st_gid != SYSTEM_CALL(SYS_getgid)) ||
           (user && SYSTEM_CALL(SYS_fgetxattr, file, "security.capability", NULL, 0) > 0);
}

static enum exec_verdict inspect(int folder, const char *path)
{
    union {
        Elf64_Ehdr elf;
        char text[HEAD_BYTES + 1];
    } head;
    for (int level = 0; level <= MAX_INTERPRETERS; level++, folder = AT_FDCWD) {
        struct stat status = {0};
        long result = SYSTEM_CALL(SYS_newfstatat, folder, path, &status, AT_EMPTY_PATH);
        if (result == -ENOENT || result == -ENOTDIR)
            return EXEC_MISSING;
        if (result < 0 || !S_ISREG(status.st_mode))
            return EXEC_FOLLOWED;

        bool is_borrowed = !*path; /* as from fexecve */
        long file = is_borrowed ? folder : open_file(folder, path);
        memset(&head, 0, sizeof head);
        read_at(file, head.text, HEAD_BYTES, 0);
        enum exec_verdict verdict = EXEC_FOLLOWED;
        bool is_script = strncmp(head.text, "#!", 2) == 0;
        if (strncmp(head.text, ELFMAG, SELFMAG) == 0)
            verdict = inspect_elf(file, &head.elf);
        if (verdict == EXEC_FOLLOWED && !is_script && gains_privilege(file, &status))
            verdict = EXEC_PRIVILEGED;
        if (file >= 0 && !is_borrowed)
            SYSTEM_CALL(SYS_close, file);
        if (!is_script)
            return verdict;

        char *interpreter = head.text + 2, *end;
        while (*interpreter == ' ' || *interpreter == '\t')
            interpreter++;
        for (end = interpreter; *end && *end != ' ' && *end != '\t' && *end != '\n';)
            end++;
        *end = '\0';
        path = interpreter;
    }
    return EXEC_FOLLOWED;
}

enum exec_verdict executable_inspect(int folder, const char *path, const char *agent_path)
{
    enum exec_verdict verdict = inspect(folder, path);
    /* The check is by real user and without capabilities, as the new program will mostly be. */
    if (verdict != EXEC_MISSING && exec_tolerates_agent(verdict) &&
        !executable_is_readable(agent_path))
        return EXEC_AGENT_OUT_OF_REACH;
    return verdict;
}

static bool is_runnable(const char *path)
{
    struct stat status = {0};
    return SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 &&
           S_ISREG(status.st_mode) && (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

bool executable_search(const char *name, const char *search_path, char *found, size_t size)
{
    size_t name_length = strlen(name);
    const char *folders = search_path ? search_path : "/bin:/usr/bin";
    if (memchr(name, '/', name_length))
        folders = "";
    for (;; folders++) {
        size_t length = 0;
        while (folders[length] && folders[length] != ':')
            length++;
        if (length + name_length + 2 <= size) {
            memcpy(found, folders, length);
            found[length] = '/';
            memcpy(found + length + (length > 0), name, name_length + 1);
            if (is_runnable(found))
                return true;
        }
        folders += length;
        if (!*folders)
            return false;
    }
}
