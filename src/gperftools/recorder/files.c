#include "gperftools/recorder/files.h"

#include "base/memory.h"
#include "format/writers.h"
#include "os/output_file.h"
#include "profile/file.h"
#include "wire/mailbox.h"

#include <sys/stat.h>
#include <unistd.h>

static const struct {
    enum file_kind kind;
    const char *text;
    enum note_kind note_kind;
} note_wordings[MAIL_NOTES] = {
    [MAIL_NOTE_FILTER] = {FILE_OF_CPU,
                          "ProfilerOptions.filter_in_thread was never called, so this profile has "
                          "every sample. Choose among them with --thread, --focus or --ignore.",
                          NOTE_REQUEST_IGNORED},
    [MAIL_NOTE_REAL_TIME] = {FILE_OF_CPU,
                             "CPUPROFILE_REALTIME was not honoured: this is CPU time. For elapsed "
                             "time, use `cairn record` and --metric wall.",
                             NOTE_REQUEST_IGNORED},
    [MAIL_NOTE_BLOCKED_THREADS] =
        {FILE_OF_CPU,
         "Some CPU time is " PROFILE_UNSAMPLED ": threads that were running "
         "before the profile began block signals, or may have a signal "
         "stack too small for a timer. Start it before them, or allow perf "
         "events.",
         NOTE_CPU_UNSAMPLED},
    [MAIL_NOTE_MMAP] = {FILE_OF_HEAP,
                        "HEAP_PROFILE_MMAP and HEAP_PROFILE_ONLY_MMAP were not honoured: the .heap "
                        "file has the heap alone. The program's own mappings are --metric mapped.",
                        NOTE_REQUEST_IGNORED},
};

void files_add_notes(struct profile *profile, enum file_kind kind, uint32_t notes)
{
    for (enum mail_note note = 0; note < MAIL_NOTES; note++)
        if (notes >> note & 1 && note_wordings[note].kind == kind)
            notes_add(&profile->notes, note_wordings[note].note_kind, "%s",
                      note_wordings[note].text);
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
