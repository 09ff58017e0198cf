#include "fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *seed_folder;

/* The linker sends the project's calls of open here. */
int open_only_to_write(const char *path, int flags) __asm__("__wrap_open");
int open_only_to_write(const char *path, int flags)
{
    errno = ENOENT;
    return (flags & O_ACCMODE) == O_WRONLY ? openat(AT_FDCWD, path, flags, 0600) : -1;
}

void fuzz_require(int condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "failed: %s\n", what);
    abort();
}

int fuzz_file(const void *data, size_t size)
{
    int file = memfd_create("input", 0);
    fuzz_require(pwrite(file, data, size, 0) == (ssize_t)size, "writing the input");
    return file;
}

void fuzz_seed(const void *data, size_t size)
{
    static int count;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%d", seed_folder, count++);
    FILE *file = fopen(path, "w");
    fuzz_require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0, path);
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(__attribute__((unused)) int *argc, __attribute__((unused)) char ***argv)
{
    if ((seed_folder = getenv("CAIRN_FUZZ_SEEDS")))
        fuzz_make_seeds();
    return 0;
}
