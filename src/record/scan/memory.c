#include "record/scan/memory.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "os/remote_memory.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

/* Bits of an entry of pagemap. */
#define PAGE_IS_PRESENT ((uint64_t)1 << 63)
#define PAGE_IS_SWAPPED ((uint64_t)1 << 62)
#define PAGE_IS_OF_FILE ((uint64_t)1 << 61)
#define PAGE_IS_EXCLUSIVE ((uint64_t)1 << 56)

enum way {
    WAY_NONE, /* the program has never written to the page */
    WAY_DIRECT,
    /* Half as fast. But process_vm_readv pins a page, and so would give the process its own copy of
     * one that it shares since a fork, and it would wait for a userfaultfd. */
    WAY_THROUGH_FILE,
};

bool process_memory_open(struct process_memory *memory, pid_t tid)
{
    *memory = (struct process_memory){tid, procfs_open(tid, "pagemap"), -1};
    if (memory->pagemap >= 0 && (memory->file = procfs_open(tid, "mem")) >= 0)
        return true;
    int cause = errno;
    process_memory_close(memory);
    errno = cause;
    return false;
}

void process_memory_close(struct process_memory *memory)
{
    if (memory->pagemap >= 0)
        close(memory->pagemap);
    if (memory->file >= 0)
        close(memory->file);
    memory->pagemap = memory->file = -1;
}

static enum way way_to_read(uint64_t entry)
{
    if (!(entry & PAGE_IS_PRESENT))
        return entry & PAGE_IS_SWAPPED ? WAY_THROUGH_FILE : WAY_NONE;
    return entry & (PAGE_IS_EXCLUSIVE | PAGE_IS_OF_FILE) ? WAY_DIRECT : WAY_THROUGH_FILE;
}

/* Returns how many it has read, from the page of `start` up to that before `end`. */
static size_t read_entries(const struct process_memory *memory, uint64_t start, uint64_t end,
                           uint64_t *entries, size_t room)
{
    uint64_t page_size = (uint64_t)getpagesize(), first = start / page_size;
    size_t wanted = MIN((end - 1) / page_size - first + 1, room);
    ssize_t size =
        pread(memory->pagemap, entries, wanted * sizeof *entries, (off_t)(first * sizeof *entries));
    return size > 0 ? (size_t)size / sizeof *entries : 0;
}

/* The file also gives pages that the program has protected against itself. */
static bool read_through_file(const struct process_memory *memory, uint64_t address, char *bytes,
                              size_t size)
{
    uint64_t page_size = (uint64_t)getpagesize();
    bool is_whole = true;
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(memory->file, bytes + done, size - done, (off_t)(address + done));
        if (count <= 0) {
            count = (ssize_t)MIN(page_size - (address + done) % page_size, size - done);
            memset(bytes + done, 0, (size_t)count);
            is_whole = false;
        }
        done += (size_t)count;
    }
    return is_whole;
}

static bool read_run(const struct process_memory *memory, enum way way, uint64_t address,
                     char *bytes, size_t size)
{
    if (way == WAY_NONE) {
        memset(bytes, 0, size);
        return false;
    }
    return (way == WAY_DIRECT && remote_read(memory->tid, address, bytes, size)) ||
           read_through_file(memory, address, bytes, size);
}

bool process_memory_read(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct process_memory *memory = context;
    uint64_t page_size = (uint64_t)getpagesize(), entries[128], at = address, end = address + size;
    bool is_whole = true;
    size_t count;
    while (at < end && (count = read_entries(memory, at, end, entries, COUNT_OF(entries)))) {
        uint64_t first_page = at - at % page_size;
        for (size_t i = 0; i < count;) {
            enum way way = way_to_read(entries[i]);
            while (++i < count && way_to_read(entries[i]) == way)
                ;
            uint64_t run_end = MIN(first_page + i * page_size, end);
            is_whole &= read_run(memory, way, at, (char *)bytes + (at - address), run_end - at);
            at = run_end;
        }
    }
    memset((char *)bytes + (at - address), 0, size - (at - address));
    return is_whole && at == end;
}

static uint64_t skip_absent(void *context, uint64_t start, uint64_t end)
{
    uint64_t page_size = (uint64_t)getpagesize(), entries[2048];
    /* The first page is most often there, and the kernel works for each that is asked about. */
    for (size_t room = 1, count; start < end; room = MIN(room * 16, COUNT_OF(entries))) {
        if (!(count = read_entries(context, start, end, entries, room)))
            break;
        for (size_t i = 0; i < count; i++, start += page_size - start % page_size)
            if (way_to_read(entries[i]) != WAY_NONE)
                return start;
    }
    return end;
}

struct scan_memory process_memory_reader(struct process_memory *memory)
{
    return (struct scan_memory){process_memory_read, memory, skip_absent};
}

uint64_t process_memory_word(struct process_memory *memory, uint64_t address)
{
    uint64_t word;
    process_memory_read(memory, address, &word, sizeof word);
    return word;
}
