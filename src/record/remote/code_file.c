#include "record/remote/code_file.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/code/mapped_file.h"
#include "record/code/vdso.h"
#include "symbol/elf/elf_image.h"
#include "wire/environment.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

struct code_file *code_files_find(struct code_files *files, const struct code_mapping *mapping)
{
    char *key = xasprintf("%s %" PRIu64 " %s", mapping->build_id, mapping->inode, mapping->path);
    size_t index = string_table_add(&files->keys, key) - 1;
    free(key);
    if (index == files->files.count) {
        struct code_file *file = xmalloc(sizeof *file);
        const char *name = basename(mapping->path);
        *file = (struct code_file){xstrdup(mapping->path), xstrdup(mapping->build_id),
                                   mapping->inode, .is_agent = is_agent_file_name(name),
                                   .is_loader = text_starts_with(name, "ld-")};
        VEC_PUSH(files->files, file);
    }
    return files->files.items[index];
}

void code_files_free(struct code_files *files)
{
    VEC_EACH (item, files->files) {
        struct code_file *file = *item;
        free(file->path);
        free(file->build_id);
        VEC_FREE(file->segments);
        unwind_copy_free(&file->tables);
        free(file);
    }
    VEC_FREE(files->files);
    string_table_free(&files->keys);
}

/* False if it is another build than the one that was mapped. */
static bool read_elf(struct code_file *file, Elf *elf, int descriptor)
{
    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
    char *build_id = bytes_to_hex((struct bytes){id, id_size > 0 ? (size_t)id_size : 0});
    if (elf_kind(elf) != ELF_K_ELF || (*file->build_id && strcmp(build_id, file->build_id) != 0)) {
        free(build_id);
        return false;
    }
    free(file->build_id);
    file->build_id = build_id;
    GElf_Phdr segment;
    GElf_Ehdr header;
    bool is_static = gelf_getehdr(elf, &header) && header.e_entry && !file->is_loader;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        is_static &= segment.p_type != PT_INTERP;
        if (segment.p_type == PT_LOAD && segment.p_vaddr + segment.p_memsz > file->memory_end)
            file->memory_end = segment.p_vaddr + segment.p_memsz;
        if (segment.p_type == PT_LOAD)
            VEC_PUSH(file->segments,
                     (struct code_segment){segment.p_offset, segment.p_filesz, segment.p_vaddr,
                                           segment.p_flags & PF_X, segment.p_flags & PF_W});
    }
    unwind_copy(file, elf, descriptor);
    const char *name = basename(file->path);
    if (file->tables.size &&
        (text_starts_with(name, "libc.so") || (is_static && !strstr(name, ".so"))))
        file->cancel = cancel_code_find(file, descriptor);
    return true;
}

static bool read_and_close(struct code_file *file, int descriptor)
{
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    bool is_read = elf && read_elf(file, elf, descriptor);
    elf_end(elf);
    close(descriptor);
    return is_read;
}

/* `is_sure`: the path leads to the mapped file, whatever inode a layered file system shows. */
static bool read_path(struct code_file *file, const char *path, bool is_sure)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        (!is_sure && !*file->build_id && status.st_ino != file->inode))
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && read_and_close(file, descriptor);
}

/* Every 64-bit process has the same one. Its section headers come last. */
static void read_vdso(struct code_file *file)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    int copy = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (copy < 0)
        return;
    if (write(copy, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)) > 0)
        read_and_close(file, copy);
    else
        close(copy);
}

static bool read_mapped(struct code_file *file, pid_t pid, uint64_t address)
{
    int descriptor = mapped_file_open(pid, address);
    return descriptor >= 0 && read_and_close(file, descriptor);
}

void code_file_load(struct code_file *file, struct stacks *stacks, pid_t pid, uint64_t address)
{
    if (file->is_loaded)
        return;
    file->is_loaded = true;
    elf_version(EV_CURRENT);
    char *rooted = xasprintf("/proc/%d/root%s", pid, file->path),
         *executable = xasprintf("/proc/%d/exe", pid);
    bool is_at_path = strcmp(file->path, VDSO_PATH) == 0;
    if (is_at_path)
        read_vdso(file);
    else if (!(is_at_path = read_path(file, file->path, false)) &&
             !read_mapped(file, pid, address) && !read_path(file, executable, false))
        read_path(file, rooted, true);

    /* Without a build id, a file of that name in the recorder's own root would pass for it. */
    file->module = file->is_agent
                       ? PROFILE_NONE
                       : stacks_module(stacks, *file->build_id || is_at_path ? file->path : rooted,
                                       file->build_id, (uint32_t)pid, address);
    free(rooted);
    free(executable);
}

uint64_t code_file_address(const struct code_file *file, uint64_t offset)
{
    VEC_EACH (segment, file->segments)
        if (segment->is_code && offset - segment->offset < segment->size)
            return offset - segment->offset + segment->address;
    return offset;
}
