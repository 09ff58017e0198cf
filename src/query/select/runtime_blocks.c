#include "query/select/runtime_blocks.h"

#include "base/memory.h"
#include "query/code/name_list.h"
#include "query/select/selection.h"

#include <string.h>

#define LOADER "dynamic loader"
#define LOCALE "locale"
#define NAME_SERVICE "name service"
#define THREADS "thread storage"
#define CXX "C++ runtime"

/* These return a handle that the program must free. Only what they load is the runtime's. */
#define HANDLE_MAKERS "newlocale __gconv_open"

/* A block is the runtime's if one of these functions led to it with no code of the program in
 * between. Each list has exported names, which need no debug symbols, and inner ones for the
 * functions that end in a jump and so leave no frame. */
static const struct rule {
    const char *kind;
    const char *names; /* shell patterns, with spaces between them */
} rules[] = {
    {"stdio buffer",
     "_IO_file_doallocate _IO_wfile_doallocate _IO_doallocbuf _IO_wdoallocbuf "
     "_IO_default_pbackfail std::ios_base::sync_with_stdio std::ios_base::Init::Init "
     "std::io::stdio::stdin* std::io::stdio::stdout*"},
    {LOCALE, "setlocale _nl_* __wcsmbs_load_conv btowc wctob mblen mbrlen mb*towc* wc*tomb* "
             "*gettext *textdomain* strerror* strsignal perror std::locale::* "
             "std::__use_cache<* std::__*punct_cache<*"},
    {LOCALE, HANDLE_MAKERS},
    {NAME_SERVICE, "getpw* getgr* getsp* gethostby* getserv* getproto* getnetby* getlogin* "
                   "set??ent initgroups __nss_* _nss_* __nscd_* __resolv_context_get* __res_*init "
                   "res_init __check_pf gaiconf_init"},
    {THREADS, "pthread_create _dl_allocate_tls* __tls_get_addr* pthread_setspecific "
              "__cxa_thread_atexit*"},
    {LOADER, "dlopen dlmopen dlclose dlsym dlvsym dlerror _dlerror_run"},
    {"time zone", "__tz* tzset* localtime* gmtime* ctime* mktime timegm *strftime* *syslog*"},
    {"environment", "__add_to_environ setenv putenv"},
    {"exit handlers", "__new_exitfn __cxa_atexit on_exit __register_atfork"},
    {CXX, "__cxa_get_globals* _GLOBAL__sub_I_eh_alloc.cc"},
    {"OpenMP runtime", "GOMP_parallel* gomp_team_start"},
    {"Rust runtime", "std::rt::init std::sys::*::stack_overflow::* std::thread::current::* "
                     "std::sys::thread_local::destructors::* std::backtrace_rs::symbolize::*"},
};

/* The runtimes' own calls are never nested deeper. */
enum { MAX_DEPTH = 100 };

enum home { HOME_PROGRAM, HOME_LOADER, HOME_LIBC, HOME_LANGUAGE, HOME_ALLOCATOR };

static enum home find_home(const char *path)
{
    const char *name = basename(path);
    if (is_listed("ld-linux*.so*", name))
        return HOME_LOADER;
    if (is_listed("libc.so.* libnss_*.so* libresolv.so.*", name) || strstr(path, "/gconv/"))
        return HOME_LIBC;
    if (is_listed("libtcmalloc*.so* libjemalloc.so* libmimalloc*.so*", name))
        return HOME_ALLOCATOR;
    return is_listed("libstdc++.so* libc++.so* libc++abi.so* libgcc_s.so* libgomp.so* libstd-*.so",
                     name)
               ? HOME_LANGUAGE
               : HOME_PROGRAM;
}

static const struct rule *find_rule(const char *function)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (is_listed(rules[i].names, function))
            return &rules[i];
    return NULL;
}

struct function_verdict {
    bool known, is_standard; /* a part of the C++ or Rust library that is linked into the program */
    const struct rule *rule;
};

static const struct function_verdict *judge_function(struct runtime_judge *judge, struct call call)
{
    const struct profile_frame *frame = &judge->profile->frames.items[call.frame];
    struct function_verdict *verdict = &judge->functions[frame->function];
    if (verdict->known)
        return verdict;
    const char *name = call_name(judge->profile, call);
    const char *file = profile_text(judge->profile, frame->file);
    verdict->known = true;
    verdict->is_standard = is_listed("/rustc/* /rust/deps/* library/*.rs", file) ||
                           is_listed("_GLOBAL__sub_I_eh_alloc.cc __cxa_*", name) ||
                           (is_known_wrapper(name) && is_listed("*::* __r* operator*", name));
    verdict->rule = find_rule(name);
    return verdict;
}

static enum home home_of(const struct runtime_judge *judge, struct call call)
{
    uint32_t module = stack_location(judge->profile, call.stack)->module;
    return module == PROFILE_NONE ? HOME_PROGRAM : judge->homes[module];
}

static void prepare(struct runtime_judge *judge)
{
    const struct profile *profile = judge->profile;
    judge->functions = xcalloc(profile->functions.count, sizeof *judge->functions);
    judge->homes = xcalloc(profile->modules.count, sizeof *judge->homes);
    for (size_t i = 0; i < profile->modules.count; i++)
        judge->homes[i] = find_home(profile_text(profile, profile->modules.items[i].path));
}

const char *runtime_block_kind(struct runtime_judge *judge, uint32_t stack)
{
    if (!judge->functions)
        prepare(judge);
    struct call call = innermost_call(judge->profile, stack);
    if (!stack)
        return NULL;
    enum home leaf = home_of(judge, call), inner = leaf;
    const char *inner_name = "";
    for (size_t depth = 0; call.stack && depth < MAX_DEPTH;
         call = caller_of(judge->profile, call), depth++) {
        enum home home = home_of(judge, call);
        const struct function_verdict *verdict = judge_function(judge, call);
        const char *callee =
            profile_text(judge->profile, stack_location(judge->profile, call.stack)->callee);
        /* Within libc, only the calls under a nameless part of getaddrinfo have a callee. */
        if (home == HOME_LIBC && strcmp(callee, "realloc") == 0)
            return NAME_SERVICE;
        if (*callee && inner == HOME_LIBC && find_rule(callee) && !is_listed(HANDLE_MAKERS, callee))
            return find_rule(callee)->kind;
        if (home == HOME_PROGRAM && !verdict->is_standard)
            break;
        /* The loader calls constructors. Those of allocators and language libraries are the
         * runtime's; one of the program's leaves no frame if it ends in a jump, as to strdup. */
        if (home == HOME_LOADER && inner == HOME_ALLOCATOR)
            return "allocator";
        if (home == HOME_LOADER && leaf != HOME_LOADER)
            return inner == HOME_LANGUAGE && !is_known_wrapper(inner_name) ? CXX : NULL;
        if (verdict->rule && (depth || !is_listed(HANDLE_MAKERS, call_name(judge->profile, call))))
            return verdict->rule->kind;
        inner = home;
        inner_name = call_name(judge->profile, call);
    }
    return leaf == HOME_LOADER ? LOADER : NULL;
}

void runtime_judge_free(struct runtime_judge *judge)
{
    free(judge->functions);
    free(judge->homes);
}

/* While the program runs, the other kinds are a cost of what it does, as a file's buffer is. */
static bool row_is_runtimes(struct runtime_judge *judge, const struct metric *metric, size_t row)
{
    bool is_left = metric->id == METRIC_ID_LEAKED || metric->id == METRIC_ID_REACHABLE;
    const char *kind = runtime_block_kind(judge, judge->profile->rows.items[row].stack);
    return kind && (is_left || strcmp(kind, CXX) == 0);
}

int64_t *runtime_part_of(const struct query *query, const struct metric *metric)
{
    const struct profile *profile = query->profile;
    bool is_of_blocks =
        metric_table[metric->id].family == FAMILY_HEAP || metric->id == METRIC_ID_REACHABLE;
    if (query->options.pool || !is_of_blocks || metric->unit != PROFILE_UNIT_BYTES)
        return NULL;
    struct runtime_judge judge = {.profile = profile};
    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    for (size_t row = 0; row < profile->rows.count; row++)
        if (metric->values[row] && row_is_runtimes(&judge, metric, row))
            values[row] = metric->values[row];
    runtime_judge_free(&judge);
    return values;
}
