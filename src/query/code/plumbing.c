#include "query/code/plumbing.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/code/name_list.h"

#define RUST_START "std::rt::lang_start"

static const char *const known_plumbing[] = {
    /* The C library and its loader */
    "_start __libc_start_* libc_start_main_stage2 __libc_csu_init _dl_start_user _dl_init "
    "call_init* start_thread clone clone3 __clone __clone3 __GI___clone* thread_start "
    "__start_context pthread_once *_pthread_once* __gthread_once",
    /* libstdc++ */
    "execute_native_thread_routine* std::*execute_native_thread_routine* std::thread::* "
    "std::jthread::* std::__invoke* std::invoke* std::__future_base::* std::_Function_handler<* "
    "std::function<* std::_Bind<* std::call_once<* std::once_flag::* __once_proxy",
    /* libc++ */
    "std::__1::__thread_* std::__1::__invoke* std::__1::__async_* std::__1::__function::*",
    /* Rust */
    "std::rt::* std::thread::* std::panic::* std::panicking::* __rust_try "
    "std::sys*::thread::Thread::* *::__rust_begin_short_backtrace* core::ops::function::* "
    "<std::sys*::thread::*Thread>::* <std::thread::* <core::panic::*AssertUnwindSafe<* "
    "<alloc::boxed::Box<*core::ops::function::Fn* <*core::ops::function::FnOnce<*>>::call_once*",
    /* Go, OpenMP and GLib */
    "runtime.goexit* runtime.main gomp_thread_start g_thread_proxy",
};

/* Without debug symbols, their part of the plumbing has no names. */
#define RUNTIME_MODULES "libc.so* libpthread.so* ld-*.so* libstdc++.so* libc++.so* libgomp*.so*"

static const char *name_of(const struct profile *profile, const struct profile_frame *frame)
{
    return profile_text(profile, profile->functions.items[frame->function].name);
}

bool frame_holds_closure(const struct profile *profile, const struct profile_frame *frame)
{
    return !frame->file && is_listed("std::*lambda*::_M_run std::*lambda*::_M_invoke "
                                     "std::__1::__thread_proxy*$_* *__rust_begin_short_backtrace*",
                                     name_of(profile, frame));
}

static bool is_plumbing(const struct profile *profile, const struct profile_location *location,
                        const struct profile_frame *frame, const char *caller)
{
    /* Rust's main is called through a pointer, so it is never inlined. */
    if (frame_holds_closure(profile, frame))
        return text_starts_with(caller, RUST_START);
    for (size_t i = 0; i < COUNT_OF(known_plumbing); i++)
        if (is_listed(known_plumbing[i], name_of(profile, frame)))
            return true;
    return !profile->functions.items[frame->function].linkage_name &&
           location->module != PROFILE_NONE &&
           is_listed(RUNTIME_MODULES, basename(profile_text(
                                          profile, profile->modules.items[location->module].path)));
}

/* By location, its innermost frame in a function that starts main, or PROFILE_NONE. */
static uint32_t *find_starters(const struct profile *profile)
{
    bool *functions = xcalloc(profile->functions.count, sizeof *functions);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const char *name = profile_text(profile, profile->functions.items[i].name);
        functions[i] =
            text_starts_with(name, "__libc_start_main") || text_starts_with(name, RUST_START);
    }
    uint32_t *starters = xcalloc(profile->locations.count, sizeof *starters);
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        starters[i] = PROFILE_NONE;
        for (uint32_t frame = location->first_frame + location->frame_count;
             frame-- > location->first_frame;)
            if (functions[profile->frames.items[frame].function])
                starters[i] = frame;
    }
    free(functions);
    return starters;
}

/* Whatever leads to such a function is plumbing: a stripped _start, or the main that rustc makes.
 */
static void mark_starts_of_main(const struct profile *profile, uint32_t *plumbing)
{
    const struct profile_stack *stacks = profile->stacks.items;
    uint32_t *starters = find_starters(profile);
    for (size_t i = profile->stacks.count; i-- > 1;) {
        if (plumbing[i] == PROFILE_NONE)
            plumbing[i] = starters[stacks[i].location];
        uint32_t parent = stacks[i].parent;
        if (plumbing[i] != PROFILE_NONE && parent)
            plumbing[parent] = profile->locations.items[stacks[parent].location].first_frame;
    }
    free(starters);
}

uint32_t *find_plumbing(const struct profile *profile)
{
    const struct profile_frame *frames = profile->frames.items;
    uint32_t *plumbing = xcalloc(profile->stacks.count, sizeof *plumbing);
    memset(plumbing, 0xff, profile->stacks.count * sizeof *plumbing);
    mark_starts_of_main(profile, plumbing);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        uint32_t outer = plumbing[stack.parent];
        if (stack.parent &&
            (outer == PROFILE_NONE ||
             outer != profile->locations.items[profile->stacks.items[stack.parent].location]
                          .first_frame))
            continue;
        const struct profile_location *location = &profile->locations.items[stack.location];
        uint32_t next = location->first_frame + location->frame_count;
        if (plumbing[i] != PROFILE_NONE)
            outer = next = plumbing[i];
        while (next-- > location->first_frame &&
               is_plumbing(profile, location, &frames[next],
                           outer == PROFILE_NONE ? "" : name_of(profile, &frames[outer])))
            outer = plumbing[i] = next;
    }
    return plumbing;
}
