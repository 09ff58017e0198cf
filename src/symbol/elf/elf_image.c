#include "symbol/elf/elf_image.h"

#include "base/memory.h"
#include "symbol/elf/compression.h"
#include "symbol/elf/file_guard.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    COPY_LIMIT = 8 << 20,
    SETTLED_COPY_LIMIT = 1 << 20,
    SETTLED_SECONDS = 7 * 24 * 60 * 60,
    COPIED_RELOCATION_BYTES = 50000 * sizeof(Elf64_Rela),
    HUGE_PAGE = 2 << 20,
    MAX_COMPRESSION_RATIO = 1 << 15,
};

static const char *const section_names[SECTION_COUNT] = {
    [SECTION_SYMTAB] = ".symtab",
    [SECTION_STRTAB] = ".strtab",
    [SECTION_DYNSYM] = ".dynsym",
    [SECTION_DYNSTR] = ".dynstr",
    [SECTION_PLT] = ".plt",
    [SECTION_PLT_SEC] = ".plt.sec",
    [SECTION_PLT_GOT] = ".plt.got",
    [SECTION_IPLT] = ".iplt",
    [SECTION_RELA_PLT] = ".rela.plt",
    [SECTION_RELA_DYN] = ".rela.dyn",
    [SECTION_DEBUG_LINK] = ".gnu_debuglink",
    [SECTION_ALT_LINK] = ".gnu_debugaltlink",
    [SECTION_MINI_DEBUG] = ".gnu_debugdata",
    [SECTION_INFO] = ".debug_info",
    [SECTION_ABBREV] = ".debug_abbrev",
    [SECTION_ADDR] = ".debug_addr",
    [SECTION_ARANGES] = ".debug_aranges",
    [SECTION_LINE] = ".debug_line",
    [SECTION_LINE_STR] = ".debug_line_str",
    [SECTION_RANGES] = ".debug_ranges",
    [SECTION_RNGLISTS] = ".debug_rnglists",
    [SECTION_STR] = ".debug_str",
    [SECTION_STR_OFFSETS] = ".debug_str_offsets",
    [SECTION_TYPES] = ".debug_types",
    [SECTION_CU_INDEX] = ".debug_cu_index",
    [SECTION_INFO_DWO] = ".debug_info.dwo",
    [SECTION_ABBREV_DWO] = ".debug_abbrev.dwo",
    [SECTION_LINE_DWO] = ".debug_line.dwo",
    [SECTION_LOC_DWO] = ".debug_loc.dwo",
    [SECTION_LOCLISTS_DWO] = ".debug_loclists.dwo",
    [SECTION_RNGLISTS_DWO] = ".debug_rnglists.dwo",
    [SECTION_STR_DWO] = ".debug_str.dwo",
    [SECTION_STR_OFFSETS_DWO] = ".debug_str_offsets.dwo",
    [SECTION_LOC] = ".debug_loc",
    [SECTION_LOCLISTS] = ".debug_loclists",
};

const char *bytes_string(struct bytes bytes, uint64_t offset)
{
    if (offset >= bytes.size)
        return NULL;
    bool ends = !bytes.data[bytes.size - 1] || memchr(bytes.data + offset, 0, bytes.size - offset);
    return ends ? (const char *)bytes.data + offset : NULL;
}

char *bytes_to_hex(struct bytes bytes)
{
    char *hex = xcalloc(2 * bytes.size + 1, 1);
    for (size_t i = 0; i < bytes.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes.data[i]);
    return hex;
}

/* libdw passes over a section without bits. Only the header in memory changes. */
static void hide_from_libdw(Elf_Scn *section)
{
    GElf_Shdr header;
    if (gelf_getshdr(section, &header)) {
        header.sh_type = SHT_NOBITS;
        gelf_update_shdr(section, &header);
    }
}

/* Returns the size in the file of the symbols and DWARF found. */
static uint64_t find_sections(struct elf_image *image)
{
    memset(image->sections, 0, sizeof image->sections);
    image->code_start = UINT64_MAX;
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return 0;

    uint64_t total = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_flags & SHF_EXECINSTR) {
            image->code_start = MIN(image->code_start, header.sh_addr);
            image->lacks_code |= header.sh_type == SHT_NOBITS;
        }
        const char *name = elf_strptr(image->elf, names, header.sh_name);
        if (!name || header.sh_type == SHT_NOBITS)
            continue;
        size_t id = 0;
        while (id < SECTION_COUNT && strcmp(name, section_names[id]) != 0)
            id++;
        if (id < SECTION_LOC && !image->sections[id] &&
            header.sh_size <= (uint64_t)image->status.st_size) {
            image->sections[id] = section;
            total += id < SECTION_PLT || id > SECTION_RELA_DYN ? header.sh_size : 0;
        } else if (elf_ndxscn(section) != names) {
            hide_from_libdw(section); /* or it would inflate location lists and macros */
        }
    }
    return total;
}

/* The bytes that follow a mapping read as zeros, so that no string can run off its end. */
static size_t padded(size_t size)
{
    return size + (size_t)sysconf(_SC_PAGESIZE);
}

static void *map_zeros(size_t size)
{
    if (!headroom_can_spare(2 * size)) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    return mmap(NULL, padded(size), PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void unmap(struct bytes bytes)
{
    if (bytes.data)
        munmap((void *)bytes.data, padded(bytes.size));
}

static bool map_privately(struct bytes *mapping, int fd, size_t size, int protection)
{
    void *start = map_zeros(size);
    if (start == MAP_FAILED)
        return false;
    *mapping = (struct bytes){start, size};
    return mmap(start, size, protection, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fd, 0) == start;
}

static bool map_file(struct elf_image *image, int fd, struct error *error)
{
    size_t size = (size_t)image->status.st_size;
    if (!map_privately(&image->mapping, fd, size, PROT_READ) ||
        !map_privately(&image->editable, fd, size, PROT_READ | PROT_WRITE))
        return FAIL(error, "%m");
    memcpy(image->head, image->mapping.data, MIN(size, sizeof image->head));

    elf_end(image->elf);
    image->elf = elf_memory((char *)image->editable.data, size);
    if (!image->elf)
        return FAIL(error, "%s", elf_errmsg(-1));
    find_sections(image);
    return true;
}

static bool copy_sections(struct elf_image *image, struct error *error)
{
    /* A large library has megabytes of relocations. Linkers put those that stubs use last. */
    GElf_Shdr header;
    if (gelf_getshdr(image->sections[SECTION_RELA_DYN], &header) &&
        header.sh_size > COPIED_RELOCATION_BYTES) {
        header.sh_offset += header.sh_size - COPIED_RELOCATION_BYTES;
        header.sh_size = COPIED_RELOCATION_BYTES;
        gelf_update_shdr(image->sections[SECTION_RELA_DYN], &header);
    }
    for (size_t id = 0; id < SECTION_COUNT; id++)
        if (image->sections[id] && !elf_rawdata(image->sections[id], NULL))
            image->sections[id] = NULL;
    elf_cntl(image->elf, ELF_C_FDDONE);
    return !file_was_rewritten(image->path, &image->status) ||
           FAIL(error, "it is being overwritten");
}

static bool load(struct elf_image *image, int fd, enum elf_access access, struct error *error)
{
    elf_version(EV_CURRENT);
    image->elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    if (!gelf_getehdr(image->elf, &header))
        return FAIL(error, "not an ELF file");
    if (header.e_ident[EI_DATA] != (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB))
        return FAIL(error, "an ELF file of another byte order");
    image->machine = header.e_machine;

    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(image->elf, &id);
    image->build_id = bytes_to_hex((struct bytes){id, (size_t)MAX(id_size, 0)});

    uint64_t size = find_sections(image);
    image->is_settled =
        !image->sections[SECTION_INFO] && image->status.st_mtime < time(NULL) - SETTLED_SECONDS;
    if (access == ELF_COPY_IF_SMALL &&
        size <= (image->is_settled && id_size > 0 ? SETTLED_COPY_LIMIT : COPY_LIMIT))
        return copy_sections(image, error);
    return map_file(image, fd, error);
}

static bool open_and_load(struct elf_image *image, const char *path, enum elf_access access,
                          struct error *error)
{
    /* Look first: merely opening a FIFO or a device has effects. */
    if (stat(path, &image->status) != 0)
        return FAIL(error, "%m");
    if (!S_ISREG(image->status.st_mode))
        return FAIL(error, "not a regular file");
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return FAIL(error, "%m");

    /* A link in /proc to a deleted file opens, but has no real path. */
    char *real_path = realpath(path, NULL);
    image->path = real_path ? real_path : xstrdup(path);
    bool loaded =
        fstat(fd, &image->status) == 0 ? load(image, fd, access, error) : FAIL(error, "%m");
    close(fd);
    return loaded;
}

struct elf_image *elf_image_open(const char *path, enum elf_access access, struct error *error)
{
    struct elf_image *image = xcalloc(1, sizeof *image);
    if (open_and_load(image, path, access, error))
        return image;
    error_add_context(error, "cannot read %s", path);
    elf_image_close(image);
    return NULL;
}

struct elf_image *elf_image_open_embedded(const struct elf_image *image)
{
    struct bytes packed = elf_image_section(image, SECTION_MINI_DEBUG);
    struct bytes content = packed.size ? xz_decompress(packed) : packed;
    void *copy = content.size ? map_zeros(content.size) : MAP_FAILED;
    struct elf_image *embedded = copy == MAP_FAILED ? NULL : xcalloc(1, sizeof *embedded);
    if (embedded) {
        embedded->editable = (struct bytes){memcpy(copy, content.data, content.size), content.size};
        embedded->status.st_size = (off_t)content.size;
        embedded->elf = elf_memory(copy, content.size);
        find_sections(embedded);
    }
    free((void *)content.data);
    return embedded;
}

struct bytes elf_image_section(const struct elf_image *image, enum section_id id)
{
    Elf_Data *data = image->sections[id] ? elf_rawdata(image->sections[id], NULL) : NULL;
    return data && data->d_buf ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
}

/* The whole pages among bytes of a file's mapping that were only read. */
static void release_pages(struct bytes bytes)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), start = roundup((uintptr_t)bytes.data, page);
    uintptr_t end = ((uintptr_t)bytes.data + bytes.size) & -page;
    if (start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

/* Versions of libdw differ in which view they read. */
void section_set_content(Elf_Scn *section, struct bytes content)
{
    Elf_Data *views[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
    for (size_t i = 0; i < COUNT_OF(views) && views[i]; i++) {
        views[i]->d_buf = (void *)content.data;
        views[i]->d_size = content.size;
        views[i]->d_type = ELF_T_BYTE;
    }
}

/* Gives the section its plain contents at `output`, or none if it is damaged. */
static void inflate_section(struct elf_image *image, enum section_id id, const GElf_Chdr *format,
                            void *output)
{
    Elf_Scn *section = image->sections[id];
    struct bytes input = elf_image_section(image, id);
    size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
    GElf_Shdr header;
    if (input.size < skipped || !gelf_getshdr(section, &header) ||
        !section_decompress(format->ch_type,
                            (struct bytes){input.data + skipped, input.size - skipped}, output,
                            format->ch_size)) {
        hide_from_libdw(section);
        image->sections[id] = NULL;
        return;
    }
    if (image->mapping.data)
        release_pages(input);
    section_set_content(section, (struct bytes){output, format->ch_size});
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    gelf_update_shdr(section, &header);
}

/* libdw would do this itself, but with zlib, which is several times slower. */
bool elf_image_inflate(struct elf_image *image)
{
    if (image->inflated.data)
        return true;
    GElf_Chdr formats[SECTION_COUNT] = {0};
    size_t total = 0;
    for (size_t id = SECTION_INFO; id < SECTION_COUNT; id++) {
        if (image->sections[id] && gelf_getchdr(image->sections[id], &formats[id]) &&
            formats[id].ch_size / MAX_COMPRESSION_RATIO > elf_image_section(image, id).size)
            return false;
        total += formats[id].ch_size;
    }
    if (!total)
        return true;

    uint8_t *output = map_zeros(total + HUGE_PAGE);
    if (output == MAP_FAILED)
        return false;
    image->inflated = (struct bytes){output, total + HUGE_PAGE};
    output += -(uintptr_t)output % HUGE_PAGE;
    madvise(output, total, MADV_HUGEPAGE);
    for (size_t id = SECTION_INFO; id < SECTION_COUNT; id++) {
        if (formats[id].ch_size)
            inflate_section(image, id, &formats[id], output);
        output += formats[id].ch_size;
    }
    return true;
}

void elf_image_show_locations(struct elf_image *image)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(image->elf, names, header.sh_name) : NULL;
        for (size_t id = SECTION_LOC; name && id < SECTION_COUNT; id++) {
            if (strcmp(name, section_names[id]) == 0 && header.sh_size <= image->mapping.size) {
                header.sh_type = SHT_PROGBITS;
                gelf_update_shdr(section, &header);
                image->sections[id] = section;
            }
        }
    }
}

/* libdw would exit by itself. */
__attribute__((noreturn)) static void run_out_of_memory(void)
{
    check_allocation(NULL);
    __builtin_unreachable();
}

Dwarf *elf_image_begin_dwarf(struct elf_image *image)
{
    if (!elf_image_inflate(image))
        return NULL;
    /* libdw would follow this link without checking the build id of what it finds. */
    if (elf_image_section(image, SECTION_ALT_LINK).size)
        hide_from_libdw(image->sections[SECTION_ALT_LINK]);
    Dwarf *dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    if (dwarf)
        dwarf_new_oom_handler(dwarf, run_out_of_memory);
    return dwarf;
}

/* The head gives away a file that was overwritten, also under another name. It has the build id, so
 * for a settled file that check does alone, and spares each look-up a system call. Without an id it
 * still has the size of every segment, and one call for each tick of the kernel is enough. */
static bool is_status_due(struct elf_image *image)
{
    if (!image->is_settled || *image->build_id)
        return !image->is_settled;
    struct timespec before = image->checked;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &image->checked);
    return before.tv_nsec != image->checked.tv_nsec || before.tv_sec != image->checked.tv_sec;
}

bool elf_image_changed(struct elf_image *image)
{
    struct bytes file = image->mapping;
    return file.data &&
           ((is_status_due(image) && file_was_rewritten(image->path, &image->status)) ||
            memcmp(file.data, image->head, MIN(file.size, sizeof image->head)) != 0);
}

/* The sections alone, since the headers of the editable mapping have been changed. */
void elf_image_release_pages(const struct elf_image *image)
{
    for (size_t id = 0; image->mapping.data && id < SECTION_COUNT; id++) {
        struct bytes section = elf_image_section(image, id);
        if ((uintptr_t)section.data - (uintptr_t)image->editable.data < image->editable.size)
            release_pages(section);
    }
}

void elf_image_close(struct elf_image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    unmap(image->mapping);
    unmap(image->editable);
    unmap(image->inflated);
    free(image->build_id);
    free(image->path);
    free(image);
}

struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        uint64_t distance = address - segment.p_vaddr, offset = segment.p_offset + distance;
        if (segment.p_type == PT_LOAD && distance < segment.p_filesz &&
            offset < image->mapping.size)
            return (struct bytes){image->mapping.data + offset,
                                  MIN(segment.p_filesz - distance, image->mapping.size - offset)};
    }
    return (struct bytes){0};
}

bool elf_image_read(const struct elf_image *image, uint64_t address, void *bytes, size_t size)
{
    struct bytes found = elf_image_bytes_at(image, address);
    if (!found.data || found.size < size)
        return false;
    memcpy(bytes, found.data, size);
    return true;
}
