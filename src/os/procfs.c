#include "os/procfs.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "wire/call_probe.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Fields of "stat", numbered as in proc(5). */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_START_CODE = 26,
    FIELD_END_CODE = 27,
    FIELD_START_STACK = 28,
};

enum { PF_EXITING = 4, PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x200000 }; /* among the flags */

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

void leave_session(void)
{
    static const char path[] = "/proc/self/autogroup";
    char text[64]; /* "/autogroup-7 nice 0" */
    const char *nice = read_short_file(path, text, sizeof text) ? strrchr(text, ' ') : NULL;
    if (SYSCALL_IF_ALLOWED(SYS_setsid, 0) < 0 || !nice || nice[1] == '0')
        return;
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file >= 0) {
        dprintf(file, "%s", nice + 1);
        close(file);
    }
}

void descriptors_close_from(int first)
{
    if (SYSCALL_IF_ALLOWED(SYS_close_range, first, ~0u, 0) == 0)
        return;
    number_list descriptors = procfs_descriptors();
    VEC_EACH (descriptor, descriptors)
        if (*descriptor >= first)
            close(*descriptor);
    VEC_FREE(descriptors);
}

/* Closes the file, which may be -1. Returns the length of the text. */
static size_t read_text(int file, char *text, size_t size)
{
    ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    if (file >= 0)
        close(file);
    text[MAX(length, 0)] = '\0';
    return (size_t)MAX(length, 0);
}

bool read_short_file(const char *path, char *text, size_t size)
{
    return read_text(open(path, O_RDONLY | O_CLOEXEC), text, size);
}

bool procfs_read(pid_t pid, const char *name, char *text, size_t size)
{
    return read_text(procfs_open(pid, name), text, size);
}

bool thread_read_file(struct thread_id id, const char *name, char *text, size_t size)
{
    char file[48];
    snprintf(file, sizeof file, "task/%d/%s", id.tid, name);
    return procfs_read(id.pid, file, text, size);
}

/* "TID (NAME) STATE PPID ...". The name may hold any character. */
bool thread_read_status(struct thread_id id, struct thread_status *status)
{
    char text[1024];
    if (!thread_read_file(id, "stat", text, sizeof text))
        return false;
    char *name = strchr(text, '('), *next = strrchr(text, ')');
    if (!name || !next || strlen(next) < 4)
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(next - name - 1), name + 1);
    status->state = next[2];
    next += 3;
    uint64_t fields[FIELD_START_STACK + 1];
    for (int field = FIELD_STATE + 1; field <= FIELD_START_STACK; field++)
        fields[field] = strtoull(next, &next, 10);
    status->parent = (pid_t)fields[FIELD_PARENT];
    status->is_exiting = fields[FIELD_FLAGS] & PF_EXITING;
    status->is_forked = fields[FIELD_FLAGS] & PF_FORKNOEXEC;
    status->is_kernel_thread = fields[FIELD_FLAGS] & PF_KTHREAD;
    status->thread_count = (uint32_t)fields[FIELD_THREADS];
    status->start_ticks = fields[FIELD_START_TIME];
    uint64_t code = hash_mix(hash_mix(fields[FIELD_START_CODE]) ^ fields[FIELD_END_CODE]);
    status->layout = fields[FIELD_START_STACK] ? code ^ fields[FIELD_START_STACK] : 0;
    return true;
}

/* "running", "-1 SP PC", or "NUMBER ARGUMENT... SP PC". */
bool thread_read_call(struct thread_id id, struct thread_call *call)
{
    char text[256], *next;
    errno = 0;
    if (!thread_read_file(id, "syscall", text, sizeof text))
        return false;
    *call = (struct thread_call){.number = strtol(text, &next, 10)};
    for (size_t i = 0; call->number >= 0 && i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(next, &next, 16);
    call->sp = strtoull(next, &next, 16);
    call->pc = strtoull(next, &next, 16);
    return call->pc;
}

bool procfs_status_number(pid_t pid, const char *label, int base, uint64_t *number)
{
    char text[8192], start[32];
    snprintf(start, sizeof start, "\n%s:", label);
    const char *line = procfs_read(pid, "status", text, sizeof text) ? strstr(text, start) : NULL;
    if (line)
        *number = strtoull(line + strlen(start), NULL, base);
    return line;
}

/* Of the main thread; zeroed if it is gone. */
static struct thread_status status_of(pid_t pid)
{
    struct thread_status status = {0};
    thread_read_status((struct thread_id){pid, pid}, &status);
    return status;
}

pid_t procfs_parent(pid_t pid)
{
    return status_of(pid).parent;
}

number_list procfs_children(pid_t parent)
{
    number_list pids = numbers_in("/proc");
    for (size_t i = pids.count; i--;)
        if (procfs_parent(pids.items[i]) != parent)
            VEC_SWAP_REMOVE(pids, i);
    return pids;
}

number_list procfs_descendants(pid_t ancestor)
{
    number_list pids = numbers_in("/proc"), parents = {0}, found = {0};
    VEC_EACH (pid, pids)
        VEC_PUSH(parents, procfs_parent(*pid));
    for (size_t done = 0; done <= found.count; done++) {
        pid_t parent = done ? found.items[done - 1] : ancestor;
        for (size_t i = 0; i < parents.count; i++) {
            if (parents.items[i] == parent) {
                parents.items[i] = -1;
                VEC_PUSH(found, pids.items[i]);
            }
        }
    }
    VEC_FREE(pids);
    VEC_FREE(parents);
    return found;
}

uint64_t procfs_start_ticks(pid_t pid)
{
    return status_of(pid).start_ticks;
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

bool procfs_is_alive(pid_t pid)
{
    struct thread_status status;
    return thread_read_status((struct thread_id){pid, pid}, &status) &&
           (!status.is_exiting || status.thread_count > 1);
}

bool procfs_is_stopped(pid_t pid)
{
    char state = status_of(pid).state;
    if (state == 'Z') { /* the first thread may have ended before the others */
        number_list threads = procfs_threads(pid);
        if (threads.count)
            state = status_of(threads.items[threads.count - 1]).state;
        VEC_FREE(threads);
    }
    return state == 'T';
}

bool procfs_find_kib(const char *text, const char *label, uint64_t *bytes)
{
    const char *line = strstr(text, label);
    *bytes = line ? strtoull(line + strlen(label), NULL, 10) * 1024 : 0;
    return line;
}

/* Kernels that do not tell the kinds apart have it all as anonymous. */
static struct rss_parts find_parts(const char *text, uint64_t total, const char *files_label,
                                   const char *shared_label)
{
    uint64_t files, shared;
    procfs_find_kib(text, files_label, &files);
    procfs_find_kib(text, shared_label, &shared);
    files = MIN(files, total);
    shared = MIN(shared, total - files);
    return (struct rss_parts){total - files - shared, files, shared};
}

static bool read_memory(pid_t pid, struct memory_status *status)
{
    char text[8192];
    if (!procfs_read(pid, "status", text, sizeof text) ||
        !procfs_find_kib(text, "\nVmRSS:", &status->rss) ||
        !procfs_find_kib(text, "\nVmHWM:", &status->max_rss))
        return false;
    procfs_find_kib(text, "\nVmSwap:", &status->swap);
    status->parts = find_parts(text, status->rss, "\nRssFile:", "\nRssShmem:");
    return true;
}

bool procfs_memory(pid_t pid, struct memory_status *status)
{
    return read_memory(pid, status) || read_memory(procfs_living_thread(pid), status);
}

bool procfs_rss(pid_t pid, uint64_t *bytes, uint64_t *max_bytes)
{
    struct memory_status status = {0};
    bool is_read = procfs_memory(pid, &status);
    *bytes = status.rss;
    *max_bytes = status.max_rss;
    return is_read;
}

bool procfs_pss(pid_t pid, struct rss_parts *parts)
{
    char text[2048];
    uint64_t total;
    if (!procfs_read(procfs_living_thread(pid), "smaps_rollup", text, sizeof text) ||
        !procfs_find_kib(text, "\nPss:", &total))
        return false;
    *parts = find_parts(text, total, "\nPss_File:", "\nPss_Shmem:");
    return true;
}

bool procfs_thread_name(pid_t pid, pid_t tid, char name[16])
{
    char text[32];
    if (!thread_read_file((struct thread_id){pid, tid}, "comm", text, sizeof text))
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

pid_t procfs_living_thread(pid_t pid)
{
    if (status_of(pid).state != 'Z')
        return pid;
    number_list tids = procfs_threads(pid);
    pid_t tid = tids.count > 1 ? tids.items[1] : pid;
    VEC_FREE(tids);
    return tid;
}

/* Each ends in a zero. A server that has overwritten them leaves many empty ones at the end. */
static size_t read_arguments(pid_t pid, char *text, size_t size)
{
    size_t length = read_text(procfs_open(procfs_living_thread(pid), "cmdline"), text, size);
    while (length && (!text[length - 1] || text[length - 1] == ' '))
        text[--length] = '\0';
    return length;
}

char *procfs_command(pid_t pid)
{
    char text[4096 + 1];
    size_t length = read_arguments(pid, text, sizeof text);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(text[i] ? text[i] : ' ');
    return xstrdup(text);
}

void procfs_first_argument(pid_t pid, char *text, size_t size)
{
    char all[256];
    size_t length = read_text(procfs_open(pid, "cmdline"), all, sizeof all) ? strlen(all) : 0;
    while (length && all[length - 1] == ' ')
        length--;
    if (length)
        snprintf(text, size, "%.*s", (int)length, all);
}

char **procfs_arguments(pid_t pid)
{
    enum { MOST_BYTES = 4096 };
    struct {
        char *words[MOST_BYTES + 1];
        char text[MOST_BYTES];
    } *all = xcalloc(1, sizeof *all);
    size_t length = read_arguments(pid, all->text, sizeof all->text), count = 0;
    for (size_t at = 0; at < length; at += strlen(all->text + at) + 1)
        all->words[count++] = all->text + at;
    return all->words;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE NAME" */
static struct area parse_area(char *line)
{
    struct area area = {.start = strtoull(line, &line, 16)};
    area.end = strtoull(line + 1, &line, 16);
    for (int field = 0; field < 4; field++) {
        line += strspn(line, " ");
        if (field == 0 && strlen(line) > 3) {
            area.is_readable = line[0] == 'r';
            area.is_writable = line[1] == 'w';
            area.is_executable = line[2] == 'x';
            area.is_shared = line[3] == 's';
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

static void parse_detail(const char *line, struct area *area)
{
    uint64_t bytes = 0;
    if (text_starts_with(line, "Rss:"))
        procfs_find_kib(line, "Rss:", &area->rss);
    else if (text_starts_with(line, "AnonHugePages:"))
        area->has_huge_pages = procfs_find_kib(line, "AnonHugePages:", &bytes) && bytes;
    else if (text_starts_with(line, "VmFlags:"))
        area->is_locked = strstr(line, " lo");
}

area_list procfs_areas(pid_t pid, bool with_rss)
{
    area_list areas = {0};
    FILE *file = procfs_open_stream(procfs_living_thread(pid), with_rss ? "smaps" : "maps");
    if (!file)
        return areas;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        if (line[0] < 'A' || line[0] > 'Z')
            add_area(&areas, parse_area(line));
        else if (areas.count)
            parse_detail(line, &areas.items[areas.count - 1]);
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
        size_t wanted = MIN(last - page, COUNT_OF(entries));
        ssize_t size =
            pread(pagemap, entries, wanted * sizeof *entries, (off_t)(page * sizeof *entries));
        if (size <= 0)
            break;
        for (size_t i = 0; i < (size_t)size / sizeof *entries; i++, page++)
            pages += (entries[i] & present) != 0;
    }
    return pages * page_size;
}

bool kernel_is_gvisor(void)
{
    /* Whatever release it claims to be, it gives this date. */
    char version[256];
    return read_short_file("/proc/version", version, sizeof version) &&
           strstr(version, "#1 SMP Sun Jan 10 15:06:54 PST 2016");
}
