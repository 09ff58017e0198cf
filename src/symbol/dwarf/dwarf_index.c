#include "symbol/dwarf/dwarf_index.h"

#include "base/memory.h"
#include "symbol/elf/debug_search.h"

struct unit_slot {
    Dwarf_Off offset;        /* of the unit's entry */
    struct dwarf_unit *unit; /* NULL until needed */
};

struct dwarf_index {
    struct elf_image *image;
    struct dwarf_file file;
    struct dwarf_names names;
    VEC(struct unit_slot) slots;
    struct map slots_by_offset; /* 1 + the index */
    struct range_index unit_ranges;
    bool all_units_listed;
    const struct dwarf_unit *last_used;
};

bool dwarf_file_open(struct dwarf_file *file, struct elf_image *image,
                     const struct elf_image *program)
{
    *file = (struct dwarf_file){0};
    if (!image->sections[SECTION_INFO] || !(file->dwarf = elf_image_begin_dwarf(image)))
        return false;
    file->split = (struct split_units){.image = image, .program = program};
    file->shared_image = debug_search_shared(image);
    if (file->shared_image && (file->shared_dwarf = elf_image_begin_dwarf(file->shared_image)))
        dwarf_setalt(file->dwarf, file->shared_dwarf);
    return true;
}

bool dwarf_file_changed(const struct dwarf_file *file)
{
    return file->shared_image && elf_image_changed(file->shared_image);
}

void dwarf_file_close(struct dwarf_file *file)
{
    split_units_free(&file->split);
    dwarf_end(file->dwarf);
    dwarf_end(file->shared_dwarf);
    elf_image_close(file->shared_image);
}

static uint32_t slot_of(struct dwarf_index *index, Dwarf_Off offset)
{
    uint64_t number = map_get(&index->slots_by_offset, offset);
    if (!number) {
        number = VEC_PUSH(index->slots, (struct unit_slot){.offset = offset}) + 1;
        map_put(&index->slots_by_offset, offset, number);
    }
    return (uint32_t)number - 1;
}

static void list_units_in_aranges(struct dwarf_index *index)
{
    Dwarf_Aranges *aranges;
    size_t count;
    if (!index->image->sections[SECTION_ARANGES] ||
        dwarf_getaranges(index->file.dwarf, &aranges, &count) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        if (dwarf_getarangeinfo(dwarf_onearange(aranges, i), &start, &size, &offset) == 0 &&
            start >= index->image->code_start)
            range_index_add(&index->unit_ranges, start, start + size, slot_of(index, offset));
    }
    range_index_sort(&index->unit_ranges);
}

/* clang writes no .debug_aranges, so the section may lack some units or all. */
static void list_other_units(struct dwarf_index *index)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(index->file.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        if (die.addr && !map_get(&index->slots_by_offset, dwarf_dieoffset(&die)) &&
            add_die_ranges(&index->unit_ranges, index->image, &die, index->slots.count))
            slot_of(index, dwarf_dieoffset(&die));
    }
    range_index_sort(&index->unit_ranges);
    index->all_units_listed = true;
}

struct dwarf_index *dwarf_index_new(struct elf_image *image, const struct elf_image *program,
                                    struct symbol_table *symbols)
{
    struct dwarf_file file;
    if (!dwarf_file_open(&file, image, program))
        return NULL;
    struct dwarf_index *index = xmalloc(sizeof *index);
    *index = (struct dwarf_index){.image = image, .file = file, .names.symbols = symbols};
    list_units_in_aranges(index);
    return index;
}

static struct dwarf_unit *unit_at(struct dwarf_index *index, uint64_t address)
{
    const struct range *range = range_index_find(&index->unit_ranges, address);
    if (!range && !index->all_units_listed) {
        list_other_units(index);
        range = range_index_find(&index->unit_ranges, address);
    }
    if (!range)
        return NULL;
    struct unit_slot *slot = &index->slots.items[range->value];
    Dwarf_Die die;
    if (!slot->unit && dwarf_offdie(index->file.dwarf, slot->offset, &die))
        slot->unit = dwarf_unit_new(&index->file.split, &die);
    return slot->unit;
}

void dwarf_index_resolve(struct dwarf_index *index, uint64_t address,
                         const struct function_name *symbol, struct frame_list *list)
{
    struct dwarf_unit *unit = unit_at(index, address);
    index->last_used = unit;
    if (unit)
        dwarf_unit_resolve(unit, &index->names, address, symbol, list);
}

bool dwarf_index_changed(const struct dwarf_index *index)
{
    return (index->last_used && dwarf_unit_changed(index->last_used)) ||
           dwarf_file_changed(&index->file);
}

bool dwarf_index_lacks_parts(const struct dwarf_index *index)
{
    return index->file.split.has_missed_any ||
           (index->image->sections[SECTION_ALT_LINK] && !index->file.shared_dwarf);
}

void dwarf_index_free(struct dwarf_index *index)
{
    if (!index)
        return;
    VEC_EACH (slot, index->slots)
        dwarf_unit_free(slot->unit);
    VEC_FREE(index->slots);
    map_free(&index->slots_by_offset);
    range_index_free(&index->unit_ranges);
    dwarf_names_free(&index->names);
    dwarf_file_close(&index->file);
    free(index);
}
