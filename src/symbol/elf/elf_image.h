/* The sections of an ELF file that name its code, held without a descriptor.
 * Call everything here, and read what it returns, under the file guard. */
#pragma once

#include "base/error.h"

#include <elfutils/libdw.h>
#include <stdint.h>
#include <sys/stat.h>

enum section_id {
    SECTION_SYMTAB,
    SECTION_STRTAB,
    SECTION_DYNSYM,
    SECTION_DYNSTR,
    SECTION_PLT, /* stubs, up to SECTION_IPLT */
    SECTION_PLT_SEC,
    SECTION_PLT_GOT,
    SECTION_IPLT,
    SECTION_RELA_PLT,
    SECTION_RELA_DYN,
    SECTION_DEBUG_LINK,
    SECTION_ALT_LINK,
    SECTION_MINI_DEBUG,
    SECTION_INFO, /* DWARF from here on */
    SECTION_ABBREV,
    SECTION_ADDR,
    SECTION_ARANGES,
    SECTION_LINE,
    SECTION_LINE_STR,
    SECTION_RANGES,
    SECTION_RNGLISTS,
    SECTION_STR,
    SECTION_STR_OFFSETS,
    SECTION_TYPES,
    SECTION_CU_INDEX, /* those of a .dwp package */
    SECTION_INFO_DWO,
    SECTION_ABBREV_DWO,
    SECTION_LINE_DWO,
    SECTION_LOC_DWO,
    SECTION_LOCLISTS_DWO,
    SECTION_RNGLISTS_DWO,
    SECTION_STR_DWO,
    SECTION_STR_OFFSETS_DWO,
    SECTION_LOC, /* these two only after elf_image_show_locations */
    SECTION_LOCLISTS,
    SECTION_COUNT,
};

enum elf_access {
    ELF_COPY_IF_SMALL, /* a copy outlives an overwrite of the file */
    ELF_MAP,
};

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct elf_image {
    char *path;          /* absolute, without symbolic links */
    char *build_id;      /* lower-case hex, or "" */
    uint64_t code_start; /* linkers move what they discard below this, or to the very top */
    unsigned machine;    /* such as EM_X86_64 */
    bool lacks_code;     /* it is a separate debug file */
    Elf *elf;
    Elf_Scn *sections[SECTION_COUNT]; /* NULL where absent */
    struct bytes mapping;             /* the whole file, unless its sections were copied */

    struct bytes editable; /* the same again, for libelf: section headers are changed in it */
    struct bytes inflated; /* one mapping for all compressed sections */
    struct stat status;
    bool is_settled;         /* as a system's library is: old and without DWARF */
    struct timespec checked; /* when its status was last compared, by a coarse clock */
    uint8_t head[1024];      /* as first mapped; linkers put the build id here */
};

struct elf_image *elf_image_open(const char *path, enum elf_access access, struct error *error);

/* The file of symbols that some distributions compress into a section of a stripped file, where it
 * is called MiniDebugInfo. NULL if there is none. */
struct elf_image *elf_image_open_embedded(const struct elf_image *image);

/* Empty if absent. A DWARF section may be compressed until elf_image_inflate. */
struct bytes elf_image_section(const struct elf_image *image, enum section_id id);

/* Lets libdw see where variables are, in an image that was opened with ELF_MAP. */
void elf_image_show_locations(struct elf_image *image);

/* These two are for an image that was opened with ELF_MAP. The first gives what the file has from
 * an address to the end of its segment. The second is false unless all the bytes are there. */
struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t address);
bool elf_image_read(const struct elf_image *image, uint64_t address, void *bytes, size_t size);

/* False if the compressed sections do not fit in memory. */
bool elf_image_inflate(struct elf_image *image);

/* Inflates it too. NULL if there is no usable DWARF. End the result before closing the image. */
Dwarf *elf_image_begin_dwarf(struct elf_image *image);

/* Whether what has been read from the image may have come from other contents. */
bool elf_image_changed(struct elf_image *image);

/* Lets go of the pages that were read from a mapped file. They come back if they are needed. */
void elf_image_release_pages(const struct elf_image *image);

void elf_image_close(struct elf_image *image);

/* Makes libelf and libdw read these bytes for the section. They must outlast its file. */
void section_set_content(Elf_Scn *section, struct bytes content);

/* The string at `offset`, or NULL unless it ends within the bytes. */
const char *bytes_string(struct bytes bytes, uint64_t offset);

/* Lower-case hex, for the caller to free. */
char *bytes_to_hex(struct bytes bytes);
