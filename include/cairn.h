/* Tells Cairn what only the program knows. For C (C89 on) and C++, with GCC or Clang.
 *
 * There is nothing to link. Outside `cairn record` each call evaluates its arguments and does
 * nothing more; with CAIRN_DISABLE defined it does not even look for Cairn. Any thread may make any
 * call, a signal handler too, and errno is kept. Names are cut at 127 bytes.
 *
 * Names that end in an underscore are private. MIT licence. */
#ifndef CAIRN_H
#define CAIRN_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One of the program's own pools or arenas. Pools of one name are shown as one. It may be moved. */
typedef struct cairn_pool {
    const char *name; /* must be readable at the pool's first allocation */
    uint64_t id_;
} cairn_pool;

/* clang-format off */
#define CAIRN_POOL_INIT(name) {(name), 0}
/* clang-format on */

/* Later releases only add to its end. */
struct cairn_entries_ {
    size_t size;
    void (*mark)(const char *name);
    int (*snapshot)(const char *name);
    void (*pause)(void);
    void (*resume)(void);
    void (*counter)(const char *name, int64_t value);
    void (*pool_alloc)(cairn_pool *pool, const void *block, size_t size);
    void (*pool_free)(cairn_pool *pool, const void *block);
    void (*pool_reset)(cairn_pool *pool);
};

/* Cairn answers this question to confstr, which libc refuses. A weak symbol would not do: in an
 * executable that is not position-independent, the linker settles it as absent. */
#define CAIRN_QUESTION_ 0x43616972

#if defined(__linux__) && !defined(CAIRN_DISABLE)
extern size_t cairn_confstr_(int name, char *buffer, size_t size) __asm__("confstr")
    __attribute__((__visibility__("default")));

/* A size of 0 stands for no Cairn. */
static __inline__ const struct cairn_entries_ *cairn_find_(void)
{
    static const struct cairn_entries_ none = {0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL};
    static const struct cairn_entries_ *found;
    const struct cairn_entries_ *entries = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (__builtin_expect(!entries, 0)) {
        int saved_errno = errno;
        const struct cairn_entries_ *answer = &none;
        cairn_confstr_(CAIRN_QUESTION_, (char *)&answer, sizeof(void *));
        errno = saved_errno;
        __atomic_store_n(&found, entries = answer, __ATOMIC_RELAXED);
    }
    return __builtin_expect(entries->size != 0, 0) ? entries : NULL;
}
#else
static __inline__ const struct cairn_entries_ *cairn_find_(void)
{
    return NULL;
}
#endif

/* Whether the program was started under `cairn record`. */
static __inline__ int cairn_is_recording(void)
{
    return cairn_find_() != NULL;
}

/* Names this instant, for the timeline and for --at, --from and --to. */
static __inline__ void cairn_mark(const char *name)
{
    const struct cairn_entries_ *entries = cairn_find_();
    if (entries)
        entries->mark(name);
}

/* Has the profile so far written beside the final one: for app.cairn, as app.NAME.cairn. The name
 * may be NULL. The calling thread waits for the file, and gets 1 if it was written, else 0. */
static __inline__ int cairn_snapshot(const char *name)
{
    const struct cairn_entries_ *entries = cairn_find_();
    return entries ? entries->snapshot(name) : 0;
}

/* Until each pause has had its resume, this process's allocations, CPU time, wall time and counted
 * calls are left out. Blocks from before still count until they are freed. */
static __inline__ void cairn_pause(void)
{
    const struct cairn_entries_ *entries = cairn_find_();
    if (entries)
        entries->pause();
}

static __inline__ void cairn_resume(void)
{
    const struct cairn_entries_ *entries = cairn_find_();
    if (entries)
        entries->resume();
}

/* Sets one of the program's own figures, which the timeline shows beside Cairn's. */
static __inline__ void cairn_counter(const char *name, int64_t value)
{
    const struct cairn_entries_ *entries = cairn_find_();
    if (entries)
        entries->counter(name, value);
}

/* Call once the pool has handed out a block. It is a macro so that the stack ends at its user, and
 * the empty statement keeps that function's frame from being dropped by a tail call. */
#define cairn_pool_alloc(pool, block, size)                                   \
    do {                                                                      \
        cairn_pool *cairn_pool_ = (pool);                                     \
        const void *cairn_block_ = (block);                                   \
        size_t cairn_size_ = (size);                                          \
        const struct cairn_entries_ *cairn_found_ = cairn_find_();            \
        if (cairn_found_) {                                                   \
            cairn_found_->pool_alloc(cairn_pool_, cairn_block_, cairn_size_); \
            __asm__ __volatile__("");                                         \
        }                                                                     \
    } while (0)

/* Call before the pool may hand the block out again. */
static __inline__ void cairn_pool_free(cairn_pool *pool, const void *block)
{
    const struct cairn_entries_ *entries = cairn_find_();
    if (entries)
        entries->pool_free(pool, block);
}

/* Frees all the pool's blocks. Call it too when the pool is destroyed. */
static __inline__ void cairn_pool_reset(cairn_pool *pool)
{
    const struct cairn_entries_ *entries = cairn_find_();
    if (entries)
        entries->pool_reset(pool);
}

#ifdef __cplusplus
}
#endif

#endif
