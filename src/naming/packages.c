#include "naming/packages.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/elf/elf_image.h"
#include "symbol/elf/file_guard.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789.+_-"

enum { MAX_FILE_BYTES = 16 << 20, LIKELY_PREFIX = 4 };

/* A text file between two newlines, for the caller to free; or NULL. The system may be a
 * container's, so nothing in it is trusted. */
static char *read_lines(int folder, const char *path)
{
    struct stat status;
    if (fstatat(folder, path, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MAX_FILE_BYTES)
        return NULL;
    char *text = xcalloc((size_t)status.st_size + 3, 1);
    int descriptor = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? 0 : read(descriptor, text + 1, (size_t)status.st_size);
    text[0] = text[size > 0 ? size + 1 : 1] = '\n';
    if (descriptor >= 0)
        close(descriptor);
    return text;
}

static void copy_word(char *word, size_t size, const char *text, size_t length)
{
    if (length < size && strspn(text, WORD_LETTERS) >= length)
        *(char *)mempcpy(word, text, length) = '\0';
}

static bool is_in_system(const char *path)
{
    static const char *const folders[] = {"/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (text_starts_with(path, folders[i]))
            return !text_starts_with(path, "/usr/local/") && !text_starts_with(path, "/usr/src/");
    return false;
}

bool package_is_here(const char *path, const char *build_id)
{
    file_guard_enter();
    struct elf_image *image =
        is_in_system(path) ? elf_image_open(path, ELF_MAP, &(struct error){0}) : NULL;
    bool is_here = image && strcmp(image->build_id, build_id) == 0;
    elf_image_close(image);
    file_guard_leave();
    return is_here;
}

struct package package_guess(const char *root, const char *path)
{
    static const char *const folders[] = {"/etc", "/usr/lib"};
    struct package package = {0};
    for (size_t i = 0; i < COUNT_OF(folders) && is_in_system(path) && !*package.distribution; i++) {
        char *release = xasprintf("%s%s/os-release", root, folders[i]);
        char *text = read_lines(AT_FDCWD, release);
        const char *id = text ? strstr(text, "\nID=") : NULL;
        if (id) {
            id += strlen("\nID=");
            id += strspn(id, "\"'");
            copy_word(package.distribution, sizeof package.distribution, id, strcspn(id, "\"'\n"));
        }
        free(text);
        free(release);
    }
    return package;
}

/* Where /lib leads to /usr/lib, a package may list its file under either. */
static bool lists_path(int folder, const char *list, const char *path)
{
    const char *bare = path + (text_starts_with(path, "/usr/") ? strlen("/usr") : 0);
    char *text = read_lines(folder, list), *line = xasprintf("%s\n", bare);
    const char *at = text;
    while (at && (at = strstr(at + 1, line)) && at[-1] != '\n' &&
           !(at - text > 4 && text_starts_with(at - 5, "\n/usr")))
        ;
    free(line);
    free(text);
    return at;
}

/* Most files are named much like their package, so the lists with such a name are read first. */
static bool search_lists(DIR *lists, const char *path, bool is_alike, struct package *package)
{
    rewinddir(lists);
    for (const struct dirent *entry; (entry = readdir(lists));) {
        const char *list = entry->d_name;
        if ((strncasecmp(list, basename(path), LIKELY_PREFIX) == 0) != is_alike ||
            fnmatch("*.list", list, 0) != 0 || !lists_path(dirfd(lists), list, path))
            continue;
        const char *end = strchr(list, ':') ? strchr(list, ':') : strrchr(list, '.');
        copy_word(package->name, sizeof package->name, list, (size_t)(end - list));
        return true;
    }
    return false;
}

struct package package_find(const char *root, const char *path)
{
    struct package package = package_guess(root, path);
    char *folder = xasprintf("%s/var/lib/dpkg/info", root);
    DIR *lists = *package.distribution ? opendir(folder) : NULL;
    free(folder);
    if (!lists)
        return package;
    if (!search_lists(lists, path, true, &package) && !search_lists(lists, path, false, &package))
        package = (struct package){0};
    closedir(lists);
    return package;
}
