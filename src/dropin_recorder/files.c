#include "dropin_recorder/files.h"

#include "base/memory.h"
#include "base/output_file.h"
#include "base/profile_path.h"
#include "format/gperftools.h"
#include "profile/file.h"
#include "record/ledger/concerns.h"
#include "wire/mailbox.h"

#include <sys/stat.h>
#include <unistd.h>

static const struct {
    enum file_kind kind;
    const char *warning;
    uint32_t gaps;
} caveat_wordings[CAVEATS] = {
    [CAVEAT_FILTER] = {FILE_OF_CPU,
                       "ProfilerOptions.filter_in_thread was never called, so this profile has "
                       "every sample. Choose among them with --thread, --focus or --ignore.",
                       0},
    [CAVEAT_REAL_TIME] = {FILE_OF_CPU,
                          "CPUPROFILE_REALTIME was not honoured: this is CPU time. For elapsed "
                          "time, use `cairn record` and --metric wall.",
                          0},
    [CAVEAT_BLOCKED_THREADS] = {FILE_OF_CPU,
                                "Some CPU time is " PROFILE_UNSAMPLED ": threads that were running "
                                "before the profile began block signals, or may have a signal "
                                "stack too small for a timer. Start it before them, or allow perf "
                                "events.",
                                GAP_CPU_STACKS},
    [CAVEAT_MMAP] = {FILE_OF_HEAP,
                     "HEAP_PROFILE_MMAP and HEAP_PROFILE_ONLY_MMAP were not honoured: the .heap "
                     "file has the heap alone. The program's own mappings are --metric mapped.",
                     0},
};

void files_add_caveats(struct profile *profile, enum file_kind kind, uint32_t caveats)
{
    for (enum mail_caveat caveat = 0; caveat < CAVEATS; caveat++)
        if (caveats >> caveat & 1 && caveat_wordings[caveat].kind == kind)
            profile_warn_of_gaps(profile, caveat_wordings[caveat].gaps, "%s",
                                 caveat_wordings[caveat].warning);
}

bool files_print(const struct profile *profile, enum file_kind kind, FILE *stream,
                 struct error *error)
{
    struct query query;
    if (!query_init(&query, profile, &(struct query_options){.keep_wrappers = true}, error))
        return false;
    (kind == FILE_OF_CPU ? gperftools_write_cpu : gperftools_write_heap)(&query, stream);
    query_free(&query);
    return true;
}

char *files_name_beside(const char *path)
{
    return xasprintf("%s" PROFILE_SUFFIX, path);
}

bool files_is_stream(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && !S_ISREG(file.st_mode);
}

bool files_write(const struct profile *profile, enum file_kind kind, const char *path,
                 struct error *error)
{
    struct output_file file;
    if (!output_file_open(&file, path, error))
        return false;
    bool is_printed = files_print(profile, kind, file.stream, error);
    if (!output_file_commit(&file, error) || !is_printed)
        return false;
    char *beside = files_name_beside(path);
    bool is_written = files_is_stream(path) || profile_write(profile, beside, error);
    free(beside);
    return is_written;
}

void files_remove(const char *path)
{
    if (files_is_stream(path))
        return;
    char *beside = files_name_beside(path);
    unlink(path);
    unlink(beside);
    free(beside);
}
