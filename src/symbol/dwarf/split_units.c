/* libdw joins a skeleton only with the file that the skeleton names. So for a unit that is anywhere
 * else, a copy of the skeleton is made that names the right file: its stand-in. */
#include "symbol/dwarf/split_units.h"

#include "base/memory.h"
#include "symbol/dwarf/dwarf_entry.h"
#include "symbol/dwarf/dwarf_package.h"
#include "symbol/elf/debug_search.h"
#include "symbol/elf/debug_store.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>

struct stand_in {
    byte_buffer info, abbreviations, headers;
    Elf *elf;
    Dwarf *dwarf;
};

struct skeleton {
    Dwarf_Die *root;
    const char *name, *folder; /* of its .dwo file; the folder may be NULL */
    Dwarf_Half version;
    uint8_t address_size;
    uint64_t id;
};

static void add_attribute(struct stand_in *stand_in, unsigned name, uint8_t form, const void *value,
                          size_t size)
{
    for (; name >= 0x80; name >>= 7)
        VEC_PUSH(stand_in->abbreviations, (uint8_t)(name | 0x80));
    buffer_add(&stand_in->abbreviations, (uint8_t[]){(uint8_t)name, form}, 2);
    buffer_add(&stand_in->info, value, size);
}

static void add_attributes(struct stand_in *stand_in, const struct skeleton *skeleton,
                           const char *path)
{
    static const unsigned offsets[] = {DW_AT_stmt_list, DW_AT_addr_base, DW_AT_rnglists_base,
                                       DW_AT_GNU_addr_base, DW_AT_GNU_ranges_base};
    add_attribute(stand_in, skeleton->version < 5 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name,
                  DW_FORM_string, path, strlen(path) + 1);
    if (skeleton->version < 5)
        add_attribute(stand_in, DW_AT_GNU_dwo_id, DW_FORM_data8, &skeleton->id, 8);
    if (skeleton->folder)
        add_attribute(stand_in, DW_AT_comp_dir, DW_FORM_string, skeleton->folder,
                      strlen(skeleton->folder) + 1);
    Dwarf_Addr base;
    if (dwarf_lowpc(skeleton->root, &base) == 0)
        add_attribute(stand_in, DW_AT_low_pc, DW_FORM_addr, &base, skeleton->address_size);
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        uint64_t offset = die_number(skeleton->root, offsets[i], UINT64_MAX);
        if (offset <= UINT32_MAX)
            add_attribute(stand_in, offsets[i], DW_FORM_sec_offset, &offset, 4);
    }
}

/* One unit in the 32-bit format, with one entry. */
static void write_unit(struct stand_in *stand_in, const struct skeleton *skeleton, const char *path)
{
    enum { LENGTH_SIZE = 4, CODE = 1 };
    byte_buffer *info = &stand_in->info;
    buffer_add_number(info, 0, LENGTH_SIZE);
    buffer_add_number(info, skeleton->version, 2);
    if (skeleton->version < 5) {
        buffer_add(info, (uint8_t[]){0, 0, 0, 0, skeleton->address_size}, 5);
    } else {
        buffer_add(info, (uint8_t[]){DW_UT_skeleton, skeleton->address_size, 0, 0, 0, 0}, 6);
        buffer_add_number(info, skeleton->id, 8);
    }
    VEC_PUSH(*info, CODE);
    uint8_t tag = skeleton->version < 5 ? DW_TAG_compile_unit : DW_TAG_skeleton_unit;
    buffer_add(&stand_in->abbreviations, (uint8_t[]){CODE, tag, DW_CHILDREN_no}, 3);
    add_attributes(stand_in, skeleton, path);
    buffer_add_number(&stand_in->abbreviations, 0, 3);
    memcpy(info->items, &(uint32_t){(uint32_t)(info->count - LENGTH_SIZE)}, LENGTH_SIZE);
}

static void free_stand_in(struct stand_in *stand_in)
{
    dwarf_end(stand_in->dwarf);
    elf_end(stand_in->elf);
    VEC_FREE(stand_in->headers);
    VEC_FREE(stand_in->abbreviations);
    VEC_FREE(stand_in->info);
}

/* `path` is absolute. libdw checks the unit's id. */
static bool enter_by_stand_in(struct split_units *units, const struct skeleton *skeleton,
                              const char *path)
{
    struct stand_in stand_in = {0};
    write_unit(&stand_in, skeleton, path);
    const struct small_section sections[] = {
        {".debug_info", {stand_in.info.items, stand_in.info.count}},
        {".debug_abbrev", {stand_in.abbreviations.items, stand_in.abbreviations.count}},
        {".debug_addr", elf_image_section(units->image, SECTION_ADDR)},
        {".debug_ranges", elf_image_section(units->image, SECTION_RANGES)},
        {".debug_rnglists", elf_image_section(units->image, SECTION_RNGLISTS)},
        {".debug_line", elf_image_section(units->image, SECTION_LINE)},
        {".debug_line_str", elf_image_section(units->image, SECTION_LINE_STR)},
    };
    stand_in.elf = small_elf_open(sections, COUNT_OF(sections), &stand_in.headers);
    stand_in.dwarf = stand_in.elf ? dwarf_begin_elf(stand_in.elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_CU *unit;
    Dwarf_Die split = {0};
    if (dwarf_get_units(stand_in.dwarf, NULL, &unit, NULL, NULL, NULL, &split) != 0 ||
        !split.addr) {
        free_stand_in(&stand_in);
        return false;
    }
    VEC_PUSH(units->stand_ins, stand_in);
    *skeleton->root = split;
    return true;
}

/* Frees `path`. */
static void open_package(struct split_units *units, char *path)
{
    struct elf_image *package = elf_image_open(path, ELF_MAP, &(struct error){0});
    bool is_wanted = package && package->sections[SECTION_CU_INDEX];
    VEC_EACH (known, units->packages)
        is_wanted = is_wanted && strcmp((*known)->path, package->path) != 0;
    if (is_wanted && elf_image_inflate(package))
        VEC_PUSH(units->packages, package);
    else
        elf_image_close(package);
    free(path);
}

static void open_packages(struct split_units *units)
{
    units->has_opened_packages = true;
    if (units->program) {
        open_package(units, xasprintf("%s.dwp", units->program->path));
        open_package(units, xasprintf(DEBUG_ROOT "%s.dwp", units->program->path));
    }
    const char *path = units->image->path, *ending = strrchr(basename(path), '.');
    open_package(units, xasprintf("%s.dwp", path));
    if (ending)
        open_package(units, xasprintf("%.*s.dwp", (int)(ending - path), path));
    for (size_t position = 0; (path = debug_store_next(DEBUG_STORE_PACKAGES, &position));)
        open_package(units, xstrdup(path));
}

static bool enter_package(struct split_units *units, const struct skeleton *skeleton,
                          struct elf_image *package)
{
    byte_buffer file = dwarf_package_unpack(package, skeleton->id);
    int descriptor = file.count && !elf_image_changed(package) && headroom_can_spare(file.count)
                         ? memfd_create("dwo", MFD_CLOEXEC)
                         : -1;
    bool is_entered = false;
    if (descriptor >= 0) {
        char *path = xasprintf("/proc/self/fd/%d", descriptor);
        is_entered = write(descriptor, file.items, file.count) == (ssize_t)file.count &&
                     enter_by_stand_in(units, skeleton, path);
        free(path);
        close(descriptor);
    }
    VEC_FREE(file);
    return is_entered;
}

/* libdw would wait for ever on a FIFO. */
static bool is_regular(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode);
}

static char *enter_moved_file(struct split_units *units, const struct skeleton *skeleton,
                              const char *path, struct stat *status)
{
    char *whole = realpath(path, NULL);
    if (whole && is_regular(whole, status) && enter_by_stand_in(units, skeleton, whole))
        return whole;
    free(whole);
    return NULL;
}

static char *enter_elsewhere(struct split_units *units, const struct skeleton *skeleton,
                             struct stat *status)
{
    if (!units->has_opened_packages)
        open_packages(units);
    VEC_EACH (package, units->packages)
        if (enter_package(units, skeleton, *package))
            return NULL;
    const char *name = basename(skeleton->name), *path = units->image->path;
    char *beside = xasprintf("%.*s%s", (int)(basename(path) - path), path, name);
    char *found = enter_moved_file(units, skeleton, beside, status);
    free(beside);
    for (size_t position = 0; !found && (path = debug_store_next(name, &position));)
        found = enter_moved_file(units, skeleton, path, status);
    units->has_missed_any |= !found;
    return found;
}

char *split_units_enter(struct split_units *units, Dwarf_Die *root, struct stat *status)
{
    struct skeleton skeleton = {root, die_text(root, DW_AT_dwo_name),
                                .folder = die_text(root, DW_AT_comp_dir)};
    if (!skeleton.name)
        skeleton.name = die_text(root, DW_AT_GNU_dwo_name);
    if (!skeleton.name ||
        dwarf_cu_info(root->cu, &skeleton.version, NULL, NULL, NULL, &skeleton.id,
                      &skeleton.address_size, NULL) != 0 ||
        skeleton.address_size > sizeof(Dwarf_Addr))
        return NULL;
    char *path = *skeleton.name == '/' || !skeleton.folder
                     ? xstrdup(skeleton.name)
                     : xasprintf("%s/%s", skeleton.folder, skeleton.name);
    Dwarf_Die split;
    if (is_regular(path, status) &&
        dwarf_cu_info(root->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 && split.addr) {
        *root = split;
        return path;
    }
    free(path);
    return enter_elsewhere(units, &skeleton, status);
}

void split_units_free(struct split_units *units)
{
    VEC_EACH (stand_in, units->stand_ins)
        free_stand_in(stand_in);
    VEC_FREE(units->stand_ins);
    VEC_EACH (package, units->packages)
        elf_image_close(*package);
    VEC_FREE(units->packages);
}
