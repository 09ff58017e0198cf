#include "record/attach/loaded_code.h"

#include "os/hold.h"
#include "os/remote_memory.h"
#include "record/attach/remote_module.h"
#include "wire/cpu.h"
#include "wire/environment.h"

#include <errno.h>
#include <link.h>
#include <sys/param.h>
#include <unistd.h>

#define ONLY_TIME "; plain -p records its time and RSS"

enum { MOST_MODULES = 32768, MOST_AUXILIARY_ENTRIES = 64 };

/* The kernel keeps the main stack this far from the mapping below. */
enum { STACK_GAP_BYTES = 1 << 20 };

struct start_facts {
    uint64_t loader, segments, segment_count, vdso;
};

static bool read_start_facts(pid_t tid, struct start_facts *facts)
{
    Elf64_auxv_t entries[MOST_AUXILIARY_ENTRIES + 1] = {0};
    if (!procfs_read(tid, "auxv", (char *)entries, sizeof entries - sizeof *entries))
        return false;
    *facts = (struct start_facts){0};
    for (const Elf64_auxv_t *entry = entries; entry->a_type != AT_NULL; entry++) {
        if (entry->a_type == AT_BASE)
            facts->loader = entry->a_un.a_val;
        else if (entry->a_type == AT_PHDR)
            facts->segments = entry->a_un.a_val;
        else if (entry->a_type == AT_PHNUM)
            facts->segment_count = entry->a_un.a_val;
        else if (entry->a_type == AT_SYSINFO_EHDR)
            facts->vdso = entry->a_un.a_val;
    }
    return true;
}

static bool is_other_architecture(pid_t tid)
{
    Elf64_Ehdr header[2]; /* with room for a terminator */
    return procfs_read(tid, "exe", (char *)header, sizeof header) &&
           (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != PROCESSOR_ELF_MACHINE);
}

static uint64_t size_of(struct code_extent extent)
{
    return extent.end - extent.start;
}

static bool starts_in(const struct remote_module *module, struct code_extent extent)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == PT_LOAD &&
            module->bias + module->segments[i].p_vaddr - extent.start < size_of(extent))
            return true;
    return false;
}

/* `is_lasting` says that the module is never unloaded. */
static void add_code(struct loaded_code *code, const struct remote_module *module,
                     enum module_role role, bool is_lasting)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t start = module->bias + segment->p_vaddr, end = start + segment->p_memsz;
        if (role != MODULE_PROGRAM)
            VEC_PUSH(code->extents, (struct code_extent){start, end, role});
        struct code_extent rest = {roundup(end, 16), roundup(end, REMOTE_PAGE), MODULE_AGENT};
        if (is_lasting && !(segment->p_flags & PF_W) && !starts_in(module, rest) &&
            size_of(rest) > size_of(code->spare))
            code->spare = rest;
    }
}

static struct code_extent extent_of_symbol(const struct remote_module *module, const char *name)
{
    Elf64_Sym symbol;
    return remote_module_find(module, name, &symbol)
               ? (struct code_extent){symbol.st_value, .end = symbol.st_value + symbol.st_size}
               : (struct code_extent){0};
}

static void read_libc(struct loaded_code *code, const struct remote_module *libc)
{
    if (!remote_module_address(libc, "_dl_find_object")) /* the newest that the agent needs */
        return;
    code->dlopen = remote_module_address(libc, "dlopen");
    code->dlerror = remote_module_address(libc, "dlerror");
    code->errno_location = remote_module_address(libc, "__errno_location");
    code->syscall = extent_of_symbol(libc, "syscall");
    Elf64_Sym number, state;
    if (remote_module_find(libc, "errno", &number) &&
        remote_module_find(libc, "__libc_dlerror_result", &state))
        code->dlerror_state = (int64_t)(state.st_value - number.st_value);
}

bool build_mark_read(pid_t tid, uint64_t header, struct build_mark *mark)
{
    struct remote_module module;
    if (!remote_module_at(tid, header, &module))
        return false;
    *mark = (struct build_mark){.entry = module.entry};
    size_t used = 0;
    for (size_t i = 0; i < module.segment_count; i++) {
        const Elf64_Phdr *segment = &module.segments[i];
        size_t size = MIN(segment->p_filesz, sizeof mark->notes - used);
        if (segment->p_type == PT_NOTE &&
            remote_read(tid, header + segment->p_offset, mark->notes + used, size))
            used += size;
    }
    return true;
}

struct survey {
    pid_t tid;
    struct start_facts start;
    uint64_t loader_bias;
    bool has_libc, has_passed_loader, has_drop_in;
};

static enum module_role role_of(const struct survey *survey, const struct remote_module *module)
{
    if (module->bias == survey->loader_bias)
        return MODULE_LOADER;
    if (!remote_module_address(module, "malloc"))
        return MODULE_PROGRAM;
    /* Its name may be that of a descriptor, but nothing else exports both of these. */
    if (remote_module_address(module, "__asan_default_options") &&
        remote_module_address(module, "execveat"))
        return MODULE_AGENT;
    return remote_module_address(module, "gnu_get_libc_version") ? MODULE_LIBC : MODULE_ALLOCATOR;
}

static void add_library(struct loaded_code *code, struct survey *survey,
                        const struct link_map *entry)
{
    struct remote_module module;
    if (!remote_module_at(survey->tid, entry->l_addr, &module))
        return;
    enum module_role role = role_of(survey, &module);
    /* What the list has before the loader came with the program. */
    bool is_lasting = role == MODULE_LIBC || !survey->has_passed_loader;
    add_code(code, &module, role,
             is_lasting && role != MODULE_AGENT && entry->l_addr != survey->start.vdso);
    survey->has_passed_loader |= role == MODULE_LOADER;
    if (role == MODULE_LIBC && !survey->has_libc) {
        survey->has_libc = true;
        read_libc(code, &module);
    } else if (role == MODULE_AGENT && remote_module_address(&module, "ProfilerStart")) {
        survey->has_drop_in = true;
    } else if (role == MODULE_AGENT &&
               build_mark_read(survey->tid, entry->l_addr, &code->agent_mark)) {
        code->agent_base = entry->l_addr;
    }
}

static void add_program(struct loaded_code *code, const struct survey *survey,
                        const struct link_map *entry)
{
    struct remote_module program;
    bool is_read = survey->start.loader
                       ? remote_module_of_program(survey->tid, survey->start.segments,
                                                  survey->start.segment_count, &program)
                       : remote_module_at(survey->tid, entry->l_addr, &program);
    code->program_bias = entry->l_addr;
    code->has_own_malloc = !is_read || remote_module_address(&program, "malloc");
    if (is_read)
        add_code(code, &program, MODULE_PROGRAM, true);
}

/* False if the list broke off, as it may while a library is unloaded. */
static bool walk_list(struct loaded_code *code, struct survey *survey, uint64_t debug_state)
{
    struct r_debug state;
    if (!remote_read(survey->tid, debug_state, &state, sizeof state))
        return false;
    struct link_map entry = {.l_next = state.r_map};
    const struct link_map *previous = NULL;
    for (int i = 0; entry.l_next && i < MOST_MODULES; i++) {
        const struct link_map *address = entry.l_next;
        if (!remote_read(survey->tid, (uintptr_t)address, &entry, sizeof entry) ||
            entry.l_prev != previous)
            return false;
        if (i)
            add_library(code, survey, &entry);
        else
            add_program(code, survey, &entry);
        previous = address;
    }
    return survey->has_libc;
}

/* RLIM_INFINITY is spelled as a word. */
static uint64_t read_stack_limit(pid_t tid)
{
    static const char label[] = "Max stack size";
    char limits[4096];
    const char *line =
        procfs_read(tid, "limits", limits, sizeof limits) ? strstr(limits, label) : NULL;
    uint64_t limit = line ? strtoull(line + strlen(label), NULL, 10) : 0;
    return limit ? limit : UINT64_MAX;
}

/* False if they show an agent that the list lacks. */
static bool read_areas(struct loaded_code *code, pid_t tid)
{
    area_list areas = procfs_areas(tid, false);
    bool has_agent = false;
    uint64_t floor = 0;
    VEC_EACH (area, areas) {
        has_agent |= area->is_executable && strstr(basename(area->name), AGENT_FILE_NAME);
        if (strcmp(area->name, "[stack]") == 0) {
            uint64_t size =
                MIN(read_stack_limit(tid), area->end - MIN(floor + STACK_GAP_BYTES, area->end));
            code->main_stack =
                (struct code_extent){MIN(area->start, area->end - size), .end = area->end};
        }
        floor = area->end;
    }
    areas_free(&areas);
    return code->agent_base || !has_agent;
}

static enum code_verdict judge(pid_t pid, const struct loaded_code *code,
                               const struct survey *survey, struct error *error)
{
    if (!code->dlopen || !code->dlerror || !code->errno_location)
        error_format(error,
                     "process %d runs on a glibc older than 2.35, which cannot load Cairn's "
                     "library" ONLY_TIME,
                     pid);
    else if (survey->has_drop_in)
        error_format(error,
                     "process %d has loaded Cairn's libprofiler.so; record its heap with "
                     "that, or start it with 'cairn record PROGRAM'",
                     pid);
    else
        return CODE_READY;
    return CODE_UNFIT;
}

enum code_verdict loaded_code_read(pid_t pid, pid_t tid, struct loaded_code *code,
                                   struct error *error)
{
    struct survey survey = {.tid = tid};
    struct thread_status status;
    struct remote_module loader;
    *code = (struct loaded_code){0};
    error_format(error, "process %d is still starting, or keeps loading libraries; try again", pid);
    if (!thread_read_status((struct thread_id){pid, tid}, &status))
        return CODE_CHANGING;
    code->layout = status.layout;
    if (is_other_architecture(tid)) {
        error_format(error, "process %d is not a 64-bit " PROCESSOR_NAME " program", pid);
        return CODE_UNFIT;
    }
    errno = 0;
    if (!read_start_facts(tid, &survey.start) ||
        !remote_read(tid, survey.start.segments, &(char){0}, 1)) {
        bool is_refused = errno == EACCES || errno == EPERM || errno == ENOSYS;
        if (is_refused)
            hold_explain_refusal(pid, error);
        return is_refused ? CODE_UNFIT : CODE_CHANGING;
    }
    /* Without a base, the loader was run as a command, or there is none. */
    uint64_t header =
        survey.start.loader ? survey.start.loader : survey.start.segments & -REMOTE_PAGE;
    if (remote_module_at(tid, header, &loader))
        code->globals = extent_of_symbol(&loader, "_rtld_global");
    if (!code->globals.start) {
        error_format(error, "process %d %s, so it cannot load Cairn's library" ONLY_TIME, pid,
                     survey.start.loader ? "does not run on glibc" : "is linked statically");
        bool is_same = thread_read_status((struct thread_id){pid, tid}, &status) &&
                       status.layout == code->layout;
        return is_same ? CODE_UNFIT : CODE_CHANGING;
    }
    survey.loader_bias = loader.bias;
    if (!walk_list(code, &survey, remote_module_address(&loader, "_r_debug")) ||
        !read_areas(code, tid))
        return CODE_CHANGING;
    VEC_PUSH(code->extents, code->spare);
    return judge(pid, code, &survey, error);
}

void loaded_code_free(struct loaded_code *code)
{
    VEC_FREE(code->extents);
}

enum module_role loaded_code_role(const struct loaded_code *code, uint64_t address)
{
    VEC_EACH (extent, code->extents)
        if (address - extent->start < size_of(*extent))
            return extent->role;
    return MODULE_PROGRAM;
}
