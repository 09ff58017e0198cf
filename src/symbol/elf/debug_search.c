#include "symbol/elf/debug_search.h"

#include "base/memory.h"
#include "symbol/elf/debug_server.h"
#include "symbol/elf/debug_store.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct search {
    const char *build_id;
    uint32_t crc; /* of the whole file; decides where there is no build id */
    struct elf_image *found;
};

static bool has_dwarf(const struct elf_image *image)
{
    return image && image->sections[SECTION_INFO];
}

static bool matches(const struct search *search, const struct elf_image *image)
{
    if (*search->build_id)
        return strcmp(image->build_id, search->build_id) == 0;
    return libdeflate_crc32(0, image->mapping.data, image->mapping.size) == search->crc;
}

/* Frees `path`. A file with symbols alone is kept until one with DWARF turns up. */
static void try_path(struct search *search, char *path)
{
    struct error ignored = {0};
    struct elf_image *image =
        path && !has_dwarf(search->found) ? elf_image_open(path, ELF_MAP, &ignored) : NULL;
    free(path);
    if (image && (has_dwarf(image) || image->sections[SECTION_SYMTAB]) && matches(search, image)) {
        elf_image_close(search->found);
        search->found = image;
    } else {
        elf_image_close(image);
    }
}

static bool has_build_id(const struct search *search)
{
    const char *id = search->build_id;
    return strlen(id) > 2 && !id[strspn(id, "0123456789abcdef")];
}

static void try_build_id(struct search *search)
{
    const char *path;
    for (size_t position = 0; (path = debug_store_next(search->build_id, &position));)
        try_path(search, xstrdup(path));
    if (has_build_id(search))
        try_path(search, xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", search->build_id,
                                   search->build_id + 2));
}

static void try_server(struct search *search)
{
    if (has_build_id(search) && !has_dwarf(search->found))
        try_path(search, debug_server_fetch(search->build_id, SERVED_DEBUG_FILE));
}

/* Counts the last slash. */
static int folder_length(const struct elf_image *image)
{
    return (int)(basename(image->path) - image->path);
}

/* The section holds a file name, padding to four bytes and a CRC. */
static void try_debug_link(struct search *search, const struct elf_image *image)
{
    struct bytes link = elf_image_section(image, SECTION_DEBUG_LINK);
    const char *name = bytes_string(link, 0);
    size_t crc_offset = name ? roundup(strlen(name) + 1, 4) : link.size;
    if (crc_offset + sizeof search->crc > link.size)
        return;
    memcpy(&search->crc, link.data + crc_offset, sizeof search->crc);

    int length = folder_length(image);
    try_path(search, xasprintf("%.*s%s", length, image->path, name));
    try_path(search, xasprintf("%.*s.debug/%s", length, image->path, name));
    try_path(search, xasprintf(DEBUG_ROOT "%.*s%s", length, image->path, name));
}

static struct elf_image *open_program(const char *path, const char *build_id,
                                      enum elf_access access, struct error *error)
{
    struct elf_image *image = elf_image_open(path, access, error);
    if (!image || !*build_id || strcmp(image->build_id, build_id) == 0)
        return image;
    error_format(error, "%s is not the build that ran: its build id is not %s", path, build_id);
    elf_image_close(image);
    return NULL;
}

struct elf_image *debug_search_program(const char *path, const char *build_id,
                                       enum elf_access access, struct error *error)
{
    struct elf_image *image = open_program(path, build_id, access, error);
    for (size_t position = 0; !image && (path = debug_store_next(build_id, &position));) {
        image = open_program(path, build_id, access, &(struct error){0});
        if (image && image->lacks_code) {
            elf_image_close(image);
            image = NULL;
        }
    }
    return image;
}

struct elf_image *debug_download_program(const char *build_id)
{
    char *path = has_build_id(&(struct search){.build_id = build_id})
                     ? debug_server_fetch(build_id, SERVED_PROGRAM)
                     : NULL;
    struct elf_image *image =
        path ? open_program(path, build_id, ELF_MAP, &(struct error){0}) : NULL;
    free(path);
    return image;
}

struct elf_image *debug_search_locally(const char *build_id, const struct elf_image *stripped)
{
    struct search search = {.build_id = build_id};
    try_build_id(&search);
    if (stripped)
        try_debug_link(&search, stripped);
    return search.found;
}

struct elf_image *debug_search(const char *build_id, const struct elf_image *stripped)
{
    struct search search = {build_id, .found = debug_search_locally(build_id, stripped)};
    try_server(&search);
    return search.found;
}

/* The section holds a path and a build id. */
struct elf_image *debug_search_shared(const struct elf_image *debug)
{
    struct bytes link = elf_image_section(debug, SECTION_ALT_LINK);
    const char *path = bytes_string(link, 0);
    size_t id_offset = path ? strlen(path) + 1 : link.size;
    if (id_offset >= link.size)
        return NULL;

    char *build_id = bytes_to_hex((struct bytes){link.data + id_offset, link.size - id_offset});
    struct search search = {.build_id = build_id};
    try_path(&search,
             xasprintf("%.*s%s", *path == '/' ? 0 : folder_length(debug), debug->path, path));
    try_build_id(&search);
    try_server(&search);
    free(build_id);
    return search.found;
}
