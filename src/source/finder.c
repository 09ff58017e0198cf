#include "source/finder.h"

#include "base/memory.h"
#include "symbol/elf/elf_image.h"
#include "symbol/elf/file_guard.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define NO_DATE UINT64_MAX /* later than any file */

/* What is known of when a module was built. Dates are nanoseconds since 1970. */
struct build {
    uint64_t latest;         /* it was built no later than this */
    const char *why_undated; /* why the module's own date is of no use, or NULL */
};

static uint64_t date_of(const struct stat *status)
{
    if (status->st_mtim.tv_sec < 0)
        return 0;
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}

static bool has_build_id(const char *path, const char *build_id)
{
    struct error ignored = {0};
    file_guard_enter();
    struct elf_image *image = elf_image_open(path, ELF_MAP, &ignored);
    bool same = image && strcmp(image->build_id, build_id) == 0;
    if (image)
        elf_image_close(image);
    file_guard_leave();
    return same;
}

static const char *recorded_build_id(const struct profile *profile, const char *path)
{
    VEC_EACH (module, profile->modules)
        if (strcmp(profile_text(profile, module->path), path) == 0)
            return profile_text(profile, module->build_id);
    return "";
}

static struct build date_build(const struct profile *profile, const char *module)
{
    /* Its end, since a recorded command may build a program and then run it. */
    uint64_t recorded =
        profile->start_unix_ns ? profile->start_unix_ns + profile->duration_ns : NO_DATE;
    const char *build_id = recorded_build_id(profile, module);
    struct stat status;
    if (!*module)
        return (struct build){recorded, "is not named in the profile"};
    if (stat(module, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct build){recorded, "is gone"};
    if (*build_id && !has_build_id(module, build_id))
        return (struct build){recorded, "has been rebuilt"};
    if (date_of(&status) > recorded)
        return (struct build){recorded, "has been written again"};
    /* Reproducible builds and package stores give every file a date at the start of 1970. */
    if (status.st_mtim.tv_sec <= 1)
        return (struct build){recorded, "has no date"};
    return (struct build){date_of(&status), NULL};
}

static const struct build *find_build(struct source_finder *finder, const char *module)
{
    string_id key = string_table_add(&finder->keys, module);
    struct build *build = map_get_pointer(&finder->builds, key);
    if (!build) {
        build = xmalloc(sizeof *build);
        *build = date_build(finder->profile, module);
        map_put(&finder->builds, key, (uintptr_t)build);
    }
    return build;
}

/* "/a/build/../src/./b.c" becomes "/a/src/b.c". Each part follows a slash, and none is "..". */
static char *simplify(const char *path)
{
    char *copy = xstrdup(path), *simple = xcalloc(strlen(path) + 2, 1), *end = simple;
    for (char *rest = copy, *part; (part = strsep(&rest, "/\\"));) {
        if (strcmp(part, "..") == 0) {
            end = end > simple ? strrchr(simple, '/') : end;
            *end = 0;
        } else if (*part && strcmp(part, ".") != 0) {
            end = stpcpy(stpcpy(end, "/"), part);
        }
    }
    free(copy);
    return simple;
}

static bool is_no_later(const char *path, uint64_t date)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && date_of(&status) <= date;
}

/* NULL if no folder has it. */
static char *search_folders(const struct source_finder *finder, const char *path)
{
    char *simple = simplify(strlen(path) < PATH_MAX ? path : ""), *found = NULL;
    for (const char *end = strchr(simple, '/'); end && !found; end = strchr(end + 1, '/')) {
        for (size_t i = 0; i < finder->folder_count && !found; i++) {
            const char *folder = finder->folders[i];
            found = xasprintf("%s%s", folder, end + (*folder && strchr(folder, 0)[-1] == '/'));
            if (!is_no_later(found, NO_DATE)) {
                free(found);
                found = NULL;
            }
        }
    }
    free(simple);
    return found;
}

static void judge(struct source_file *file, const struct build *build, const char *module)
{
    const char *name = basename(file->path), *binary = *module ? basename(module) : "its binary";
    if (!is_no_later(file->path, build->latest)) {
        file->state = SOURCE_CHANGED;
        file->remark = xasprintf("%s is newer than the %s%s, so its lines may have moved.", name,
                                 build->why_undated ? "recording" : "build of ",
                                 build->why_undated ? "" : binary);
    } else if (build->why_undated) {
        file->state = SOURCE_UNVERIFIED;
        file->remark =
            xasprintf("%s %s, but %s %s, so an edit %s would go unnoticed.", name,
                      build->latest == NO_DATE ? "was found" : "is older than the recording",
                      binary, build->why_undated,
                      build->latest == NO_DATE ? "since the build" : "between build and recording");
    }
}

static struct source_file load(struct source_finder *finder, const char *path, const char *module)
{
    const struct build *build = find_build(finder, module);
    char *moved = is_no_later(path, build->latest) ? NULL : search_folders(finder, path);
    struct source_file file = {.path = moved ? moved : xstrdup(path)};
    struct error error;
    if (source_text_read(&file.text, file.path, &error)) {
        judge(&file, build, module);
        return file;
    }
    file.state = SOURCE_MISSING;
    file.remark = xasprintf("Cannot read %s: %s. %s", file.path, error.message,
                            moved                  ? "Name another --source-dir."
                            : finder->folder_count ? "No --source-dir has it."
                                                   : "If it has moved, name its tree with "
                                                     "--source-dir.");
    free(file.path);
    file.path = NULL;
    return file;
}

const struct source_file *source_find(struct source_finder *finder, const char *path,
                                      const char *module)
{
    uint64_t key =
        map_pair(string_table_add(&finder->keys, path), string_table_add(&finder->keys, module));
    struct source_file *file = map_get_pointer(&finder->files, key);
    if (!file) {
        file = xmalloc(sizeof *file);
        *file = load(finder, path, module);
        map_put(&finder->files, key, (uintptr_t)file);
    }
    return file;
}

void source_finder_free(struct source_finder *finder)
{
    MAP_EACH (entry, finder->files) {
        struct source_file *file = (struct source_file *)(uintptr_t)entry->value;
        source_text_free(&file->text);
        free(file->remark);
        free(file->path);
        free(file);
    }
    MAP_EACH (entry, finder->builds)
        free((void *)(uintptr_t)entry->value);
    map_free(&finder->files);
    map_free(&finder->builds);
    string_table_free(&finder->keys);
}

bool source_check_folder(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return FAIL(error, "--source-dir %s: %m", path);
    return S_ISDIR(status.st_mode) || FAIL(error, "--source-dir %s: it is not a folder", path);
}
