#include "format/layout.h"

#include "base/memory.h"
#include "format/library.h"
#include "symbol/elf/elf_image.h"
#include "symbol/elf/file_guard.h"

#include <gelf.h>
#include <string.h>

enum { PAGE_MASK = 0xfff, NAMELESS_ADDRESS = 16, BASES = 1 << 30 };

struct segment {
    uint64_t start, limit, file_offset;
};

/* What a module's file says. */
struct module_code {
    bool was_read, file_differs;
    VEC(struct segment) segments;
};

struct builder {
    struct layout layout;
    struct module_code *modules;
    struct map taken_bases;
    struct map file_mappings, label_mappings; /* to the index plus 1 */
};

static void add_segments(struct module_code *code, Elf *elf)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        struct segment segment = {header.p_vaddr & ~(uint64_t)PAGE_MASK,
                                  (header.p_vaddr + header.p_memsz + PAGE_MASK) &
                                      ~(uint64_t)PAGE_MASK,
                                  header.p_offset & ~(uint64_t)PAGE_MASK};
        bool fits = segment.start >> 32 == segment.limit >> 32;
        if (header.p_type == PT_LOAD && (header.p_flags & PF_X) && fits)
            VEC_PUSH(code->segments, segment);
    }
}

static void read_module(struct module_code *code, const char *path, const char *build_id)
{
    code->was_read = true;
    if (*path == '[')
        return;
    file_guard_enter();
    struct elf_image *image = elf_image_open(path, ELF_MAP, &(struct error){0});
    code->file_differs = !image || (*build_id && strcmp(image->build_id, build_id) != 0);
    if (!code->file_differs)
        add_segments(code, image->elf);
    elf_image_close(image);
    code->file_differs |= file_guard_leave();
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = hash_mix(hash + (unsigned char)*text);
    return hash;
}

static uint64_t choose_base(struct builder *builder, const struct layout_mapping *mapping,
                            const struct segment *segment)
{
    uint64_t hash =
        hash_text(hash_text(segment ? segment->limit : 0, mapping->path), mapping->build_id);
    uint64_t number = 1 + hash % BASES;
    while (map_get(&builder->taken_bases, number))
        number++;
    map_put(&builder->taken_bases, number, true);
    return number << 32;
}

/* Without a segment, the mapping is as if the file were loaded whole, at address 0. */
static uint32_t add_mapping(struct builder *builder, struct layout_mapping mapping,
                            const struct segment *segment)
{
    uint64_t base = choose_base(builder, &mapping, segment);
    mapping.start = base + (segment ? (uint32_t)segment->start : 0);
    mapping.limit = base + (segment ? (uint32_t)segment->limit : UINT32_MAX);
    mapping.file_offset = segment ? segment->file_offset : 0;
    return (uint32_t)VEC_PUSH(builder->layout.mappings, mapping);
}

static uint32_t map_file(struct builder *builder, const struct profile_location *location)
{
    const struct profile *profile = builder->layout.profile;
    const struct profile_module *module = &profile->modules.items[location->module];
    const char *path = profile_text(profile, module->path);
    const char *build_id = profile_text(profile, module->build_id);
    struct module_code *code = &builder->modules[location->module];
    if (!code->was_read)
        read_module(code, path, build_id);

    const struct segment *found = NULL;
    VEC_EACH (segment, code->segments)
        if (location->address >= segment->start && location->address < segment->limit)
            found = segment;
    uint64_t key =
        map_pair(location->module, found ? (uint32_t)(found - code->segments.items) : UINT32_MAX);
    if (!map_get(&builder->file_mappings, key)) {
        struct layout_mapping mapping = {.path = path,
                                         .build_id = build_id,
                                         .is_file = *path != '[',
                                         .file_differs = code->file_differs};
        map_put(&builder->file_mappings, key, add_mapping(builder, mapping, found) + 1);
    }
    return (uint32_t)map_get(&builder->file_mappings, key) - 1;
}

/* Equal labels must have the same address. */
static uint32_t map_label(struct builder *builder, const char *label)
{
    if (!map_get(&builder->label_mappings, (uintptr_t)label)) {
        struct layout_mapping mapping = {.path = label, .build_id = ""};
        map_put(&builder->label_mappings, (uintptr_t)label,
                add_mapping(builder, mapping, NULL) + 1);
    }
    return (uint32_t)map_get(&builder->label_mappings, (uintptr_t)label) - 1;
}

static uint32_t map_stack(struct builder *builder, uint32_t stack)
{
    const struct profile *profile = builder->layout.profile;
    if (!stack)
        return map_label(builder, NAME_OF_NO_STACK);
    if (stack_location(profile, stack)->module != PROFILE_NONE)
        return map_file(builder, stack_location(profile, stack));
    const char *name = call_name(profile, innermost_call(profile, stack));
    return map_label(builder, *name == '[' ? name : PROFILE_GENERATED);
}

static size_t location_index(const struct profile *profile, uint32_t stack)
{
    return stack ? profile->stacks.items[stack].location : profile->locations.count;
}

static void cover(struct builder *builder, uint32_t stack)
{
    struct layout *layout = &builder->layout;
    uint32_t *mapping = &layout->of_location[location_index(layout->profile, stack)];
    if (*mapping != PROFILE_NONE)
        return;
    *mapping = map_stack(builder, stack);
    struct layout_mapping *found = &layout->mappings.items[*mapping];
    found->location_count++;
    if (stack && *found->path != '[')
        found->lacks_addresses |= !stack_location(layout->profile, stack)->address;
}

static uint32_t find_program(const struct layout *layout)
{
    uint32_t program = 0;
    size_t most = 0;
    VEC_EACH (mapping, layout->mappings) {
        if (mapping->is_file && !is_shared_library(mapping->path) &&
            mapping->location_count > most) {
            most = mapping->location_count;
            program = (uint32_t)(mapping - layout->mappings.items);
        }
    }
    return program;
}

struct layout layout_build(const struct profile *profile, sample_list samples)
{
    size_t size = (profile->locations.count + 1) * sizeof(uint32_t);
    struct builder builder = {
        .layout = {.profile = profile, .of_location = memset(xmalloc(size), 0xff, size)},
        .modules = xcalloc(profile->modules.count, sizeof *builder.modules),
    };
    bool *seen = xcalloc(profile->stacks.count, sizeof *seen);
    VEC_EACH (sample, samples) {
        cover(&builder, sample->site.stack);
        for (uint32_t stack = sample->site.stack; stack && !seen[stack];
             stack = profile->stacks.items[stack].parent) {
            seen[stack] = true;
            cover(&builder, stack);
        }
    }
    builder.layout.program = find_program(&builder.layout);

    free(seen);
    for (size_t i = 0; i < profile->modules.count; i++)
        VEC_FREE(builder.modules[i].segments);
    free(builder.modules);
    map_free(&builder.taken_bases);
    map_free(&builder.file_mappings);
    map_free(&builder.label_mappings);
    return builder.layout;
}

void layout_free(struct layout *layout)
{
    VEC_FREE(layout->mappings);
    free(layout->of_location);
}

uint32_t layout_mapping_of(const struct layout *layout, uint32_t stack)
{
    return layout->of_location[location_index(layout->profile, stack)];
}

uint64_t layout_address_of(const struct layout *layout, uint32_t stack)
{
    uint32_t address = stack ? (uint32_t)stack_location(layout->profile, stack)->address : 0;
    /* Readers step back from an address, which must not take them out of its mapping. */
    uint64_t start = layout->mappings.items[layout_mapping_of(layout, stack)].start;
    return map_pair((uint32_t)(start >> 32), address ? address : NAMELESS_ADDRESS);
}
