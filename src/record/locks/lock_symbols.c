#include "record/locks/lock_symbols.h"

#include "base/memory.h"
#include "os/remote_memory.h"
#include "record/code/mapped_file.h"
#include "symbol/elf/elf_image.h"
#include "symbol/elf/file_guard.h"
#include "symbol/names/demangle.h"
#include "wire/cpu.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    LIBC_FRAMES = 4,  /* between the system call and the function that the program called */
    RUST_FRAMES = 12, /* likewise, in a build without inlining */
    MAX_RUST_LOCK_BYTES = 768, /* of a function that waits for one */
    MAX_NAMED_LOCKS = 4096,
    /* A larger variable is likely to be a table with many locks, which then share its name. */
    MAX_DIVIDED_BYTES = 1024,
};

/* Patterns of linkage names. */
static const struct {
    const char *pattern;
    enum function_role role;
} known_functions[] = {
    {"syscall", ROLE_SYSCALL},
    {"*pthread_mutex_unlock*", ROLE_NONE},
    {"*pthread_rwlock_unlock*", ROLE_NONE},
    {"*pthread_mutex_*lock*", ROLE_MUTEX},
    {"*pthread_rwlock_*lock*", ROLE_RWLOCK},
    {"*lll_lock_wait_private", ROLE_LIBC_LOCK},
    {"*pthread_cond_*wait*", ROLE_CONDITION},
    {"*pthread_barrier_wait", ROLE_NO_LOCK},
    {"*pthread_*join*", ROLE_NO_LOCK},
    {"_*5Mutex14lock_contended*", ROLE_RUST_LOCK},
    {"_*6RwLock14read_contended*", ROLE_RUST_LOCK},
    {"_*6RwLock15write_contended*", ROLE_RUST_LOCK},
    {"_*parking_lot*8RawMutex9lock_slow*", ROLE_RUST_LOCK},
    {"_*parking_lot*9RawRwLock*[0-9]lock_*_slow*", ROLE_RUST_LOCK},
    {"_*parking_lot*9RawRwLock16wait_for_readers*", ROLE_RUST_LOCK},
    {"_*parking_lot*9RawRwLock11lock_common*", ROLE_RUST_LOCK},
};

/* NULL if it is not the build that is mapped. */
static struct elf_image *open_build(const char *path, const struct code_file *file)
{
    struct elf_image *image = elf_image_open(path, ELF_MAP, &(struct error){0});
    if (!image || strcmp(image->build_id, file->build_id) == 0)
        return image;
    elf_image_close(image);
    return NULL;
}

static struct elf_image *open_mapped(const struct address_space *space, struct code_address place)
{
    struct elf_image *image =
        *place.file->build_id ? open_build(place.file->path, place.file) : NULL;
    int descriptor =
        image || !place.file->segments.count
            ? -1
            : mapped_file_open(space->pid, place.bias + place.file->segments.items->address);
    if (descriptor >= 0) {
        char *link = xasprintf("/proc/self/fd/%d", descriptor);
        image = open_build(link, place.file);
        free(link);
        close(descriptor);
    }
    return image;
}

/* Calls `visit` for each symbol that covers the address, since a function may have many names. */
static void visit_symbols(const struct address_space *space, struct code_address place,
                          uint64_t address,
                          void (*visit)(void *context, const char *name, const Elf64_Sym *symbol),
                          void *context)
{
    file_guard_enter();
    struct elf_image *image = open_mapped(space, place);
    if (image && gelf_getclass(image->elf) == ELFCLASS64) {
        bool is_full = image->sections[SECTION_SYMTAB];
        struct bytes table = elf_image_section(image, is_full ? SECTION_SYMTAB : SECTION_DYNSYM);
        struct bytes names = elf_image_section(image, is_full ? SECTION_STRTAB : SECTION_DYNSTR);
        Elf64_Sym symbol;
        for (size_t at = 0; at + sizeof symbol <= table.size; at += sizeof symbol) {
            memcpy(&symbol, table.data + at, sizeof symbol);
            if (address - place.bias - symbol.st_value >= symbol.st_size ||
                symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) == STT_TLS)
                continue;
            const char *name = bytes_string(names, symbol.st_name);
            if (name && *name)
                visit(context, name, &symbol);
        }
    }
    if (image)
        elf_image_close(image);
    file_guard_leave();
}

static uint64_t key_of(struct code_address place, uint64_t address)
{
    return (uint64_t)place.file->module << 40 ^ (address - place.bias);
}

static void match_role(void *role, const char *name, const Elf64_Sym *symbol)
{
    (void)symbol;
    for (size_t i = 0; !*(enum function_role *)role && i < COUNT_OF(known_functions); i++) {
        if (fnmatch(known_functions[i].pattern, name, 0) == 0) {
            *(enum function_role *)role = known_functions[i].role;
            return;
        }
    }
}

static enum function_role role_at(struct lock_symbols *symbols, const struct address_space *space,
                                  struct code_address place, uint64_t address)
{
    uint64_t known = map_get(&symbols->roles, key_of(place, address));
    if (known)
        return (enum function_role)(known - 1);
    enum function_role role = ROLE_NONE;
    visit_symbols(space, place, address, match_role, &role);
    map_put(&symbols->roles, key_of(place, address), (uint64_t)role + 1);
    return role;
}

enum function_role lock_symbols_role(struct lock_symbols *symbols, struct address_space *space,
                                     const struct walk *walk)
{
    const struct code_file *libc = NULL;
    bool is_by_syscall = false;
    for (size_t i = 0; i < walk->count && i < (is_by_syscall ? RUST_FRAMES : LIBC_FRAMES); i++) {
        uint64_t address = walk->frames[i] - 1;
        struct code_address place = address_space_find_code(space, address);
        libc = i ? libc : place.file;
        if (!place.file || (place.file != libc && !is_by_syscall))
            break;
        enum function_role role =
            place.file->is_agent ? ROLE_NONE : role_at(symbols, space, place, address);
        is_by_syscall |= role == ROLE_SYSCALL;
        if (role > ROLE_SYSCALL)
            return role;
    }
    return is_by_syscall ? ROLE_SYSCALL : ROLE_NONE;
}

/* Rust's locks spin before they sleep, in a small function that is never inlined. Its condition
 * variables do not. */
static bool spins_like_rust(const struct address_space *space, struct code_address place,
                            uint64_t address)
{
    static const char source[] = "library/std/src/";
    const char *hint = PROCESSOR_ELF_MACHINE == EM_X86_64 ? "\xf3\x90" : "\xdf\x3f\x03\xd5";
    struct unwind_function function;
    if (!eh_frame_find(&place.file->tables, address - place.bias, &function) ||
        function.end - function.start > MAX_RUST_LOCK_BYTES)
        return false;
    uint8_t code[MAX_RUST_LOCK_BYTES];
    size_t size = function.end - function.start;
    if (!remote_read(space->pid, function.start + place.bias, code, size) ||
        !memmem(code, size, hint, strlen(hint)))
        return false;
    file_guard_enter();
    struct elf_image *image = open_mapped(space, place);
    bool is_rust = image && !image->sections[SECTION_SYMTAB] &&
                   memmem(image->mapping.data, image->mapping.size, source, strlen(source));
    elf_image_close(image);
    file_guard_leave();
    return is_rust;
}

bool lock_symbols_is_stripped_rust(struct lock_symbols *symbols, struct address_space *space,
                                   const struct walk *walk)
{
    uint64_t address = walk->count > 1 ? walk->frames[1] - 1 : 0;
    struct code_address place = address_space_find_code(space, address);
    if (!place.file || place.file->is_agent)
        return false;
    uint64_t known = map_get(&symbols->spinners, key_of(place, address));
    if (!known)
        map_put(&symbols->spinners, key_of(place, address),
                known = 1 + spins_like_rust(space, place, address));
    return known - 1;
}

struct naming {
    uint64_t address; /* in the file */
    char *variable;
    uint64_t offset, size;
};

static void find_variable(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct naming *naming = context;
    if (!naming->variable)
        *naming = (struct naming){naming->address, demangle(name),
                                  naming->address - symbol->st_value, symbol->st_size};
}

static char *make_name(const struct address_space *space, struct code_address place,
                       uint64_t address, bool is_start, struct lock_fields **fields)
{
    struct naming naming = {.address = address - place.bias};
    visit_symbols(space, place, address, find_variable, &naming);
    if (!naming.variable)
        return xasprintf("%s+0x%" PRIx64, basename(place.file->path), naming.address);
    bool may_have_fields = naming.offset || naming.size > sizeof(pthread_rwlock_t);
    char *path = may_have_fields ? lock_fields_find(fields, place.file, naming.address) : NULL;
    char *name = path ? xasprintf("%s%s", naming.variable, path)
                 : naming.offset && is_start && naming.size <= MAX_DIVIDED_BYTES
                     ? xasprintf("%s+0x%" PRIx64, naming.variable, naming.offset)
                     : xstrdup(naming.variable);
    free(path);
    free(naming.variable);
    return name;
}

string_id lock_symbols_name(struct lock_symbols *symbols, struct address_space *space,
                            uint64_t address, bool is_start)
{
    struct code_address place = address_space_find_data(space, address);
    if (!place.file || place.file->is_agent)
        return 0;
    uint64_t known = map_get(&symbols->names_by_address, key_of(place, address));
    if (known || symbols->names_by_address.count == MAX_NAMED_LOCKS)
        return known ? (string_id)(known - 1) : 0;
    char *text = make_name(space, place, address, is_start, &symbols->fields);
    string_id name = string_table_add(&symbols->names, text);
    free(text);
    map_put(&symbols->names_by_address, key_of(place, address), (uint64_t)name + 1);
    return name;
}

void lock_symbols_free(struct lock_symbols *symbols)
{
    lock_fields_free(symbols->fields);
    map_free(&symbols->roles);
    map_free(&symbols->spinners);
    map_free(&symbols->names_by_address);
    string_table_free(&symbols->names);
}
