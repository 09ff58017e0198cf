/* Finds the allocators that users name. */
#include "compare/compare.h"

#include "base/memory.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "compare/recording.h"

#include <string.h>
#include <unistd.h>

static const struct known_allocator {
    const char *name, *package;
    const char *libraries[4]; /* for the loader to look for, the best first; none to preload none */
} known_allocators[] = {
    {.name = "glibc"},
    {.name = "default"},
    {"tcmalloc", "libtcmalloc-minimal4", {"libtcmalloc_minimal.so.4", "libtcmalloc.so.4"}},
    {"jemalloc", "libjemalloc2", {"libjemalloc.so.2", "libjemalloc.so.1"}},
    {"mimalloc", "libmimalloc-dev", {"libmimalloc.so.3", "libmimalloc.so.2", "libmimalloc.so.1"}},
};

static const struct known_allocator *find_known(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known_allocators); i++)
        if (strcmp(known_allocators[i].name, name) == 0)
            return &known_allocators[i];
    return NULL;
}

bool allocator_check_name(const char *wanted, struct error *error)
{
    if (find_known(wanted) || strchr(wanted, '/') || strstr(wanted, ".so"))
        return true;
    struct suggestion suggestion = {.typed = wanted};
    for (size_t i = 0; i < COUNT_OF(known_allocators); i++)
        suggestion_consider(&suggestion, known_allocators[i].name);
    if (suggestion.best)
        return FAIL(error, "unknown allocator '%s'; did you mean '%s'?", wanted, suggestion.best);
    return FAIL(error,
                "unknown allocator '%s'; give glibc, tcmalloc, jemalloc, mimalloc, default or the "
                "path of a library",
                wanted);
}

/* Preloads the library if that gives a program another malloc than glibc's. */
static bool try_library(struct variant *variant, const char *library, const char *scratch_path,
                        struct error *error)
{
    struct variant shell = {.script = ":"};
    variant_add_setting(&shell, xasprintf("LD_PRELOAD=%s", library));
    struct profile profile;
    char *failure;
    bool has_run =
        recording_make(&shell, RECORDING_HEAP, -1, scratch_path, &profile, &failure, error);
    variant_free(&shell);
    if (!has_run)
        return false;
    if (failure) {
        failure[strcspn(failure, "\n")] = ' ';
        error_format(error, "cannot use %s: recording a shell with it preloaded %s", library,
                     failure);
        free(failure);
        return false;
    }
    unlink(scratch_path);
    const char *name =
        profile.processes.count ? profile_text(&profile, profile.processes.items[0].allocator) : "";
    if (*name && strcmp(name, "glibc") != 0) {
        const char *others = getenv("LD_PRELOAD");
        variant_add_setting(variant, xasprintf("LD_PRELOAD=%s%s%s", library, others ? ":" : "",
                                               others ? others : ""));
        variant->allocator = xstrdup(name);
        variant->library = xstrdup(library);
    }
    profile_free(&profile);
    return true;
}

static bool apply_known(struct variant *variant, const struct known_allocator *known,
                        const char *scratch_path, struct error *error)
{
    variant->name = xstrdup(known->name);
    if (strcmp(known->name, "glibc") == 0)
        variant->allocator = xstrdup(known->name);
    for (const char *const *library = known->libraries; *library && !variant->library; library++)
        if (!try_library(variant, *library, scratch_path, error))
            return false;
    return !known->package || variant->library ||
           FAIL(error,
                "%s is not installed; on Debian and Ubuntu its package is %s. Or give the path "
                "of its library",
                known->name, known->package);
}

/* "hoard" for "/opt/libhoard.so.3". */
static char *name_library(const char *path)
{
    const char *name = basename(path);
    name += text_starts_with(name, "lib") && name[3] != '.' ? 3 : 0;
    const char *suffix = strstr(name, ".so");
    return xasprintf("%.*s",
                     (int)(suffix && suffix > name ? (size_t)(suffix - name) : strlen(name)), name);
}

bool allocator_apply(struct variant *variant, const char *wanted, const char *scratch_path,
                     struct error *error)
{
    const struct known_allocator *known = find_known(wanted);
    if (known)
        return apply_known(variant, known, scratch_path, error);

    variant->name = name_library(wanted);
    /* The program may change its folder. A bare name that is no file is for the loader to find. */
    char *path = realpath(wanted, NULL);
    if (!path && strchr(wanted, '/'))
        return FAIL(error, "cannot read %s: %m", wanted);
    const char *library = path ? path : wanted;
    bool succeeded =
        (!strpbrk(library, " :") ||
         FAIL(error,
              "cannot preload %s: the loader splits paths at spaces and colons; copy it elsewhere",
              library)) &&
        try_library(variant, library, scratch_path, error) &&
        (variant->library ||
         FAIL(error, "%s is no allocator: the loader cannot load it, or it defines no malloc",
              wanted));
    free(path);
    return succeeded;
}
