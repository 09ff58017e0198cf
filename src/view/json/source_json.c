#include "view/json/json.h"

static const char *const state_names[] = {
    [SOURCE_CURRENT] = "current",
    [SOURCE_UNVERIFIED] = "unverified",
    [SOURCE_CHANGED] = "changed",
    [SOURCE_MISSING] = "missing",
};

static json_object *new_line(const struct excerpt_line *line)
{
    json_object *object = json_new_object();
    json_put_number(object, "line", line->cost.line);
    json_put_signed(object, "value", line->cost.value);
    json_put_signed(object, "self", line->cost.self);
    json_put(object, "text", line->text ? json_new_text(line->text) : NULL);
    if (line->cost.calls)
        json_put_signed(object, "calls", line->cost.calls);
    if (line->cost.callee) {
        json_put_text(object, "callee", line->cost.callee);
        json_put_signed(object, "callee_value", line->cost.callee_value);
    }
    return object;
}

json_object *json_new_excerpt(const struct annotated_function *function,
                              const struct excerpt *excerpt)
{
    json_object *object = json_new_place(&function->place, function->value, function->self);
    json_put_calls(object, function->calls);
    json_object *source = json_put(object, "source", json_new_object());
    json_put_text(source, "path", excerpt->path);
    json_put_text(source, "state", state_names[excerpt->state]);
    json_put_text(source, "remark", excerpt->remark);
    json_object *lines = json_put_array(object, "lines");
    VEC_EACH (line, excerpt->lines)
        json_append(lines, new_line(line));
    return object;
}
