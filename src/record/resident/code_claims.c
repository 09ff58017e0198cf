#include "record/resident/code_claims.h"

#include "base/memory.h"
#include "base/text.h"
#include "os/remote_memory.h"
#include "record/code/linked_allocator.h"
#include "symbol/elf/file_guard.h"
#include "wire/environment.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <unistd.h>

enum { MIN_MAPPER_BYTES = 1 << 20 }; /* less is not worth opening a file for */

struct module_head {
    Elf64_Ehdr header;
    char rest[REMOTE_PAGE - sizeof(Elf64_Ehdr)];
};

bool is_cairns_area(const struct area *area)
{
    return text_starts_with(area->name, "/memfd:cairn-") ||
           is_agent_file_name(basename(area->name));
}

bool area_is_libc(const struct area *area)
{
    return text_starts_with(basename(area->name), "libc.so.");
}

bool area_is_allocator_library(const struct area *area)
{
    const char *name = basename(area->name);
    return text_starts_with(name, "libtcmalloc") || text_starts_with(name, "libjemalloc") ||
           text_starts_with(name, "libmimalloc");
}

/* Reading any other mapped file would make a page of it resident. */
static bool starts_module(const area_list *areas, size_t index)
{
    const struct area *first = &areas->items[index];
    if (first->offset || first->is_shared || first->name[0] != '/' ||
        text_starts_with(first->name, "/dev/zero"))
        return false;
    /* Its code may have been moved to anonymous huge pages. */
    for (size_t i = index; i < areas->count && i < index + 4; i++)
        if (areas->items[i].is_executable &&
            (areas->items[i].inode == first->inode || !areas->items[i].inode))
            return true;
    return false;
}

static bool read_head(pid_t pid, const struct area *area, struct module_head *head)
{
    if (remote_read(pid, area->start, head, sizeof *head))
        return true;
    int file = open(area->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool is_whole = read(file, head, sizeof *head) == sizeof *head;
    close(file);
    return is_whole;
}

/* The bytes from its first segment's start to its last one's end. */
static uint64_t measure_module(const struct module_head *head, struct module_traits *traits)
{
    static const char go_note[] = "\4\0\0\0Go\0";
    uint64_t start = UINT64_MAX, end = 0, offset = head->header.e_phoff;
    if (memcmp(head->header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    Elf64_Phdr segment;
    for (size_t i = 0; i < head->header.e_phnum && offset <= sizeof *head - sizeof segment;
         i++, offset += sizeof segment) {
        memcpy(&segment, (const char *)head + offset, sizeof segment);
        if (segment.p_type == PT_TLS)
            traits->tls_bytes += segment.p_memsz;
        if (segment.p_type == PT_LOAD) {
            start = MIN(start, segment.p_vaddr - segment.p_offset);
            end = MAX(end, segment.p_vaddr + segment.p_memsz);
        }
    }
    traits->has_go |= memmem(head, sizeof *head, go_note, sizeof go_note) != NULL;
    return start < end ? end - start : 0;
}

struct module_traits claim_modules(struct heap_facts *facts, pid_t pid, const area_list *areas)
{
    struct module_traits traits = {0};
    struct module_head head;
    uint64_t end = 0;
    for (size_t i = 0; i < areas->count; i++) {
        const struct area *area = &areas->items[i];
        if (area->start < end || !starts_module(areas, i) || !read_head(pid, area, &head))
            continue;
        traits.has_allocator |= fnmatch("lib*malloc*.so*", basename(area->name), 0) == 0;
        end = area->start + measure_module(&head, &traits);
        VEC_PUSH(facts->claims,
                 (struct claim){area->start, end,
                                .owner = is_cairns_area(area) ? OWNER_CAIRN : OWNER_FILE});
    }
    return traits;
}

/* "" if it is no allocator, and NULL if the file is not the mapper's. */
static const char *judge_in_file(const struct mapper *mapper, const char *path)
{
    const char *name = NULL;
    struct error ignored = {0};
    file_guard_enter();
    struct elf_image *image = elf_image_open(path, ELF_MAP, &ignored);
    if (image && strcmp(image->build_id, mapper->build_id) == 0) {
        name = linked_allocator_find(image, mapper->calls, mapper->depth);
        name = name ? name : "";
    }
    if (image)
        elf_image_close(image);
    file_guard_leave();
    return name;
}

static const char *judge(const struct mapper *mapper, pid_t pid, struct map *verdicts)
{
    const char *name = map_get_pointer(verdicts, mapper->location);
    if (name || !mapper->depth || mapper->bytes < MIN_MAPPER_BYTES)
        return name ? name : "";
    char *paths[] = {xasprintf("/proc/%d/root%s", pid, mapper->path), xstrdup(mapper->path),
                     xasprintf("/proc/%d/exe", pid)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        name = name ? name : judge_in_file(mapper, paths[i]);
        free(paths[i]);
    }
    name = name ? name : "";
    map_put(verdicts, mapper->location, (uintptr_t)name);
    return name;
}

const char *claim_linked_allocators(struct heap_facts *facts, pid_t pid, struct map *verdicts)
{
    const char *largest = NULL;
    uint64_t most = 0;
    VEC_EACH (claim, facts->claims) {
        const struct mapper *mapper =
            claim->mapper ? &facts->mappers.items[claim->mapper - 1] : NULL;
        const char *name = mapper ? judge(mapper, pid, verdicts) : "";
        if (!*name)
            continue;
        claim->owner = OWNER_LINKED_ALLOCATOR;
        if (mapper->bytes > most) {
            most = mapper->bytes;
            largest = name;
        }
    }
    return largest;
}
