#include "compare/recording.h"

#include "base/memory.h"
#include "profile/file.h"

#include <unistd.h>

typedef VEC(const char *) word_list;

static void add_words(word_list *words, const char *const *more)
{
    while (*more)
        VEC_PUSH(*words, *more++);
}

#define ADD_WORDS(words, ...) add_words(words, (const char *const[]){__VA_ARGS__, NULL})

static bool run_recorder(const struct variant *variant, enum recording_kind kind, int input,
                         const char *path, struct run *run, struct error *error)
{
    char *cairn = realpath("/proc/self/exe", NULL);
    if (!cairn)
        return FAIL(error, "cannot find Cairn's own file: %m");
    word_list words = {0};
    ADD_WORDS(&words, cairn, "record", "--quiet", "--checkpoint", "0", "--output", path);
    if (kind == RECORDING_TIME)
        ADD_WORDS(&words, "--heap", "off", "--hz", "1999");
    else if (kind == RECORDING_CALLS)
        ADD_WORDS(&words, "--heap", "off", "--wall", "off", "--count", variant->counted);
    else
        ADD_WORDS(&words, "--cpu", "timer", "--wall", "off");
    /* The recorder would wait for ever for processes that are left running. */
    char *duration = xasprintf("%.0fus", 4 * variant->typical.elapsed_us + 1e6);
    if (variant->had_leftovers)
        ADD_WORDS(&words, "--duration", duration);
    ADD_WORDS(&words, "--");
    if (variant->script)
        ADD_WORDS(&words, RUN_SHELL, "-c", variant->script);
    else
        add_words(&words, (const char *const *)variant->argv);
    VEC_PUSH(words, NULL);

    struct launch launch = {(char *const *)words.items, NULL, variant->settings.items, input};
    bool succeeded = run_command(&launch, run, error);
    VEC_FREE(words);
    free(duration);
    free(cairn);
    return succeeded;
}

bool recording_make(const struct variant *variant, enum recording_kind kind, int input,
                    const char *path, struct profile *profile, char **failure, struct error *error)
{
    struct run run;
    bool has_run = run_recorder(variant, kind, input, path, &run, error);
    *failure = has_run ? run_describe_failure(&run) : NULL;
    if (has_run)
        run_close(&run);
    if (has_run && !*failure)
        return profile_read(profile, path, error);
    unlink(path);
    return has_run;
}
