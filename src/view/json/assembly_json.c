#include "view/json/assembly_json.h"

static void put_lines(json_object *object, const struct assembly *assembly, uint32_t index)
{
    json_object *lines = json_put_array(object, "lines");
    for (; index != PROFILE_NONE; index = assembly->lines.items[index].caller) {
        const struct code_line *line = &assembly->lines.items[index];
        json_object *entry = json_append(lines, json_new_object());
        json_put_text(entry, "name", line->function);
        json_put_text(entry, "file", line->file);
        json_put_number(entry, "line", line->number);
        json_put(entry, "text", line->text ? json_new_text(line->text) : NULL);
    }
}

static json_object *new_instruction(const struct assembly *assembly, const struct code_row *row)
{
    json_object *object = json_new_object();
    json_put_number(object, "address", row->address);
    json_put_text(object, "text", row->text);
    json_put_text(object, "target", row->target);
    json_put_signed(object, "value", row->cost.value);
    json_put_signed(object, "self", row->cost.self);
    json_put_number(object, "skipped_before", row->skipped);
    put_lines(object, assembly, row->line);
    json_object *callees = json_put_array(object, "callees");
    VEC_EACH (callee, row->callees) {
        json_object *entry = json_append(callees, json_new_object());
        json_put_text(entry, "name", callee->name);
        json_put_signed(entry, "value", callee->value);
    }
    return object;
}

json_object *json_new_code_listing(const struct assembly *assembly,
                                   const struct code_listing *listing)
{
    const struct routine *routine = listing->routine;
    json_object *object = json_new_place(
        &(struct place){.name = routine->name, .file = "", .module = routine->module_path},
        routine->cost.value, routine->cost.self);
    json_put_text(object, "symbol", routine->linkage_name);
    json_put_flag(object, "inlined_only", !routine->is_whole);
    json_put_number_if(object, "address", routine->has_bounds, routine->extent.start);
    json_put_number_if(object, "size", routine->has_bounds, routine->extent.size);
    json_object *remarks = json_put_array(object, "remarks");
    VEC_EACH (remark, listing->remarks)
        json_append(remarks, json_new_text(*remark));
    json_object *instructions = json_put_array(object, "instructions");
    for (size_t i = 0; i < listing->row_count; i++)
        json_append(instructions,
                    new_instruction(assembly, &assembly->rows.items[listing->first_row + i]));
    return object;
}
