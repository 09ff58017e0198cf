// rewrites_slots WAY: points its own GOT slots for malloc and free at other functions, as UCX and
// mocking libraries do. They have an arena of their own, or with "forward" pass their calls on.
// "protect" takes the right to write away again, and "quiet" never calls mprotect.
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

extern char __executable_start[];
void *__libc_malloc(size_t size);
void __libc_free(void *block);

static const char *way;

static void *other_malloc(size_t size)
{
    static _Alignas(16) char arena[1 << 20];
    static size_t used;
    return strcmp(way, "forward") == 0 ? __libc_malloc(size) : arena + (used += size) - size;
}

static void other_free(void *block)
{
    if (strcmp(way, "forward") == 0)
        __libc_free(block);
}

static uintptr_t dynamic_entry(long tag)
{
    const ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != tag)
        entry++;
    return entry->d_un.d_val;
}

static void rewrite(const char *name, void *function)
{
    const ElfW(Rela) *relocation = (const ElfW(Rela) *)dynamic_entry(DT_JMPREL);
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)dynamic_entry(DT_SYMTAB);
    const char *names = (const char *)dynamic_entry(DT_STRTAB);
    while (strcmp(names + symbols[ELF64_R_SYM(relocation->r_info)].st_name, name) != 0)
        relocation++;
    void *volatile *slot = (void **)(__executable_start + relocation->r_offset);
    void *page = (void *)((uintptr_t)slot & -4096);
    if (strcmp(way, "quiet") != 0)
        mprotect(page, 4096, PROT_READ | PROT_WRITE);
    *slot = function;
    if (strcmp(way, "protect") == 0)
        mprotect(page, 4096, PROT_READ);
}

__attribute__((noinline, noipa)) static void *marked_site(void)
{
    void *volatile block = malloc(64);
    return block;
}

int main(int argc, char **argv)
{
    way = argv[argc - 1];
    rewrite("malloc", other_malloc);
    rewrite("free", other_free);
    for (int i = 0; i < 1000; i++)
        free(marked_site());
    return !marked_site();
}
