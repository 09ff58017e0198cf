// A library, built with LIBRARY, whose IFUNC resolver calls libc before the loader has relocated a
// preloaded library. HOOKS_FIRST says which calls come first. The program, built with PROGRAM,
// calls the resolved function, and frees one of the early blocks.
#define _GNU_SOURCE
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LIBRARY

static void *volatile kept[8];

// 8 blocks, of 255,000 bytes.
__attribute__((noinline, noipa)) static void allocate_early(void)
{
    kept[0] = malloc(1000);
    kept[1] = calloc(2, 1000);
    kept[1] = realloc(kept[1], 4000);
    kept[2] = aligned_alloc(64, 8000);
    kept[3] = memalign(64, 16000);
    kept[4] = valloc(32000);
    if (posix_memalign((void **)&kept[5], 64, 64000) != 0)
        abort();
    kept[6] = malloc(128000);
    free(kept[6]);
}

static void call_other_hooks(void)
{
    char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page = mremap(page, 4096, 8192, MREMAP_MAYMOVE);
    char *const none[] = {NULL};
    if (mprotect(page, 8192, PROT_READ) != 0 || munmap(page, 8192) != 0 || !sbrk(0) ||
        execve("/nonexistent", none, none) != -1 || syscall(SYS_getpid) <= 0)
        abort();
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork)
    if (vfork() == 0)
        _exit(0);
    wait(NULL);
}

static int chosen(void)
{
    free(kept[0]);
    return 42;
}

__attribute__((used)) static int (*resolve(void))(void)
{
    if (HOOKS_FIRST)
        call_other_hooks();
    allocate_early();
    if (!HOOKS_FIRST)
        call_other_hooks();
    return chosen;
}

static int dispatched(void) __attribute__((ifunc("resolve")));

int answer(void)
{
    return dispatched();
}

#endif
#ifdef PROGRAM

int answer(void);

int main(void)
{
    printf("%d\n", answer());
}

#endif
