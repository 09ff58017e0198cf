// plugin_allocator WAY ROUNDS PLUGIN...: loads each plugin in that way, lets it allocate on two
// threads, and unloads it again. A plugin is this file built with PLUGIN. It calls ALLOCATE and
// RELEASE, which OWN_MALLOC defines on top of glibc's allocator.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef PLUGIN

#ifdef OWN_MALLOC
void *__libc_malloc(size_t size);
void __libc_free(void *block);

void *malloc(size_t size)
{
    return (char *)__libc_malloc(size + 32) + 32;
}

void free(void *block)
{
    if (block)
        __libc_free((char *)block - 32);
}
#endif

void *ALLOCATE(size_t size);
void RELEASE(void *block);

static void *volatile block;

__attribute__((constructor)) static void in_constructor(void)
{
    block = ALLOCATE(77);
    RELEASE(block);
}

// 100 blocks of 1,000 bytes, of which 10 stay.
void *in_plugin(void *unused)
{
    for (int i = 0; i < 100; i++) {
        block = ALLOCATE(1000);
        if (i % 10)
            RELEASE(block);
    }
    return unused;
}

// Leaves 65,536 bytes mapped.
int map_in_plugin(void)
{
    char *pages = mmap(NULL, 1 << 17, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return munmap(pages, 1 << 16);
}

// Runs in_plugin on a thread of the plugin's own libc.
int start_in_plugin(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, in_plugin, NULL) || pthread_join(thread, NULL);
}

// Whether a new key is empty, as it must be.
int has_fresh_key(void)
{
    pthread_key_t key;
    return pthread_key_create(&key, NULL) == 0 && !pthread_getspecific(key) &&
           pthread_key_delete(key) == 0;
}

#else

static void *load(const char *way, const char *path)
{
    if (strcmp(way, "namespace") == 0)
        return dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
    return dlopen(path, strcmp(way, "deepbind") == 0 ? RTLD_LAZY | RTLD_DEEPBIND : RTLD_NOW);
}

static int call(void *plugin, const char *name)
{
    return ((int (*)(void))dlsym(plugin, name))();
}

static void *volatile block;

__attribute__((noinline, noipa)) static void in_host(void)
{
    block = malloc(500);
    free(block);
}

int main(int argc, char **argv)
{
    for (int round = 0; round < atoi(argv[2]); round++) {
        void *plugins[argc];
        for (int i = 3; i < argc; i++)
            if (!(plugins[i] = load(argv[1], argv[i])))
                return puts(dlerror());
        for (int i = 3; i < argc; i++) {
            ((void *(*)(void *))dlsym(plugins[i], "in_plugin"))(NULL);
            in_host();
            if (call(plugins[i], "start_in_plugin") || call(plugins[i], "map_in_plugin") ||
                !call(plugins[i], "has_fresh_key"))
                return 1;
        }
        for (int i = 3; i < argc && round + 1 < atoi(argv[2]); i++)
            dlclose(plugins[i]);
    }
}

#endif
