#include "record/system/procfs.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { STAT_BYTES = 512, FIELDS_BEFORE_START_TIME = 19 };

int procfs_open(pid_t pid, const char *name)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

FILE *procfs_open_stream(pid_t pid, const char *name)
{
    int descriptor = procfs_open(pid, name);
    return descriptor < 0 ? NULL : check_allocation(fdopen(descriptor, "r"));
}

static number_list numbers_in(const char *path)
{
    number_list numbers = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return numbers;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (isdigit((unsigned char)entry->d_name[0]))
            VEC_PUSH(numbers, (int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    return numbers;
}

number_list procfs_descriptors(void)
{
    return numbers_in("/proc/self/fd");
}

bool procfs_read(pid_t pid, const char *name, char *text, size_t size)
{
    int file = procfs_open(pid, name);
    if (file < 0)
        return false;
    ssize_t length = read(file, text, size - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* Gives "STATE PPID ...". The name before them may hold any character. */
static const char *read_stat(pid_t pid, char text[STAT_BYTES])
{
    const char *name_end = procfs_read(pid, "stat", text, STAT_BYTES) ? strrchr(text, ')') : NULL;
    return name_end && strlen(name_end) > 4 ? name_end + 2 : NULL;
}

pid_t procfs_parent(pid_t pid)
{
    char text[STAT_BYTES];
    const char *fields = read_stat(pid, text);
    return fields ? (pid_t)strtol(fields + 1, NULL, 10) : 0;
}

number_list procfs_children(pid_t parent)
{
    number_list pids = numbers_in("/proc");
    for (size_t i = pids.count; i--;)
        if (procfs_parent(pids.items[i]) != parent)
            VEC_SWAP_REMOVE(pids, i);
    return pids;
}

uint64_t procfs_start_ticks(pid_t pid)
{
    char text[STAT_BYTES];
    const char *field = read_stat(pid, text);
    for (int i = 0; field && i < FIELDS_BEFORE_START_TIME; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

void procfs_identity(pid_t pid, uint32_t *inner_pid, uid_t *owner)
{
    FILE *file = procfs_open_stream(pid, "status");
    if (!file)
        return;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        const char *last = strrchr(line, '\t');
        if (last && text_starts_with(line, "NSpid:"))
            *inner_pid = (uint32_t)strtoul(last, NULL, 10);
        else if (last && text_starts_with(line, "Uid:"))
            *owner = (uid_t)strtoul(last, NULL, 10);
    }
    free(line);
    fclose(file);
}

bool procfs_is_stopped(pid_t pid)
{
    char text[STAT_BYTES];
    const char *fields = read_stat(pid, text);
    return fields && fields[0] == 'T';
}

static bool find_kib(const char *text, const char *label, uint64_t *bytes)
{
    const char *line = strstr(text, label);
    *bytes = line ? strtoull(line + strlen(label), NULL, 10) * 1024 : 0;
    return line;
}

bool procfs_rss(pid_t pid, uint64_t *bytes, uint64_t *max_bytes)
{
    char text[8192];
    return procfs_read(pid, "status", text, sizeof text) && find_kib(text, "\nVmRSS:", bytes) &&
           find_kib(text, "\nVmHWM:", max_bytes);
}

bool procfs_thread_name(pid_t pid, pid_t tid, char name[16])
{
    char file[32], text[32];
    snprintf(file, sizeof file, "task/%d/comm", tid);
    if (!procfs_read(pid, file, text, sizeof text))
        return false;
    snprintf(name, 16, "%.*s", (int)strlen(text) - 1, text);
    return true;
}

number_list procfs_threads(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return numbers_in(path);
}

/* A main thread that has ended before the others shows no memory. */
static pid_t thread_with_memory(pid_t pid)
{
    char text[STAT_BYTES];
    const char *fields = read_stat(pid, text);
    if (!fields || fields[0] != 'Z')
        return pid;
    number_list tids = procfs_threads(pid);
    pid_t tid = tids.count > 1 ? tids.items[1] : pid;
    VEC_FREE(tids);
    return tid;
}

char *procfs_command(pid_t pid)
{
    char text[4096];
    int file = procfs_open(thread_with_memory(pid), "cmdline");
    ssize_t length = file < 0 ? 0 : read(file, text, sizeof text);
    if (file >= 0)
        close(file);
    for (ssize_t i = 0; i < length; i++)
        text[i] = (char)(text[i] ? text[i] : ' ');
    return xasprintf("%.*s", length > 0 ? (int)length - 1 : 0, text);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE NAME" */
static struct area parse_area(char *line)
{
    struct area area = {.start = strtoull(line, &line, 16)};
    area.end = strtoull(line + 1, &line, 16);
    for (int field = 0; field < 4; field++) {
        line += strspn(line, " ");
        if (field == 0 && strlen(line) > 2) {
            area.is_writable = line[1] == 'w';
            area.is_executable = line[2] == 'x';
        } else if (field == 1) {
            area.offset = strtoull(line, NULL, 16);
        } else if (field == 3) {
            area.inode = strtoull(line, NULL, 10);
        }
        line += strcspn(line, " \n");
    }
    line += strspn(line, " ");
    line[strcspn(line, "\n")] = '\0';
    area.name = xstrdup(line);
    return area;
}

/* An area that grows while the file is being read is listed again. */
static void add_area(area_list *areas, struct area area)
{
    while (areas->count && areas->items[areas->count - 1].end > area.start)
        free(areas->items[--areas->count].name);
    VEC_PUSH(*areas, area);
}

area_list procfs_areas(pid_t pid, bool with_rss)
{
    area_list areas = {0};
    FILE *file = procfs_open_stream(thread_with_memory(pid), with_rss ? "smaps" : "maps");
    if (!file)
        return areas;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        if (line[0] < 'A' || line[0] > 'Z')
            add_area(&areas, parse_area(line));
        else if (areas.count && text_starts_with(line, "Rss:"))
            find_kib(line, "Rss:", &areas.items[areas.count - 1].rss);
    }
    free(line);
    fclose(file);
    return areas;
}

void areas_free(area_list *areas)
{
    VEC_EACH (area, *areas)
        free(area->name);
    VEC_FREE(*areas);
}

uint64_t procfs_resident(int pagemap, uint64_t start, uint64_t end)
{
    const uint64_t present = (uint64_t)1 << 63;
    uint64_t page_size = (uint64_t)getpagesize(), last = end / page_size, pages = 0;
    uint64_t entries[1024];
    for (uint64_t page = (start + page_size - 1) / page_size; page < last;) {
        size_t wanted = last - page < COUNT_OF(entries) ? last - page : COUNT_OF(entries);
        ssize_t size =
            pread(pagemap, entries, wanted * sizeof *entries, (off_t)(page * sizeof *entries));
        if (size <= 0)
            break;
        for (size_t i = 0; i < (size_t)size / sizeof *entries; i++, page++)
            pages += (entries[i] & present) != 0;
    }
    return pages * page_size;
}
