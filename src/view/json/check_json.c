#include "view/json/json.h"

static const char *const verdict_names[] = {
    [VERDICT_KEPT] = "kept", [VERDICT_UNPROVEN] = "unproven", [VERDICT_BROKEN] = "broken"};

static void put_culprits(json_object *object, const struct profile *profile,
                         const struct culprits *culprits)
{
    json_object *array = json_put_array(object, "culprits");
    VEC_EACH (culprit, culprits->largest) {
        json_object *entry = json_append(array, json_new_object());
        json_put_signed(entry, "value", culprit->value);
        json_put_number(entry, "stacks", culprit->stack_count);
        json_put_text(entry, "process",
                      culprit->process ? profile_text(profile, culprit->process->name) : "");
        json_object *frames = json_put_array(entry, "frames");
        VEC_EACH (frame, culprit->frames)
            json_append(frames, json_new_bare_place(frame));
    }
    json_object *other = json_put(object, "other", json_new_object());
    json_put_number(other, "places", culprits->other_count);
    json_put_signed(other, "value", culprits->other_value);
}

static void put_excused(json_object *object, const struct excused *excused)
{
    json_put_signed(object, "bytes", excused->bytes);
    json_put_number(object, "stacks", excused->stacks);
}

static json_object *new_result(const struct check *check, const struct budget_result *result)
{
    json_object *object = json_new_object();
    json_put_text(object, "metric", result->budget.metric);
    json_put_text(object, "kind", result->budget.kind == BUDGET_MAX ? "max" : "growth");
    json_put_text(object, "verdict", verdict_names[result->verdict]);
    json_put_notes(object, "doubts", &result->gap_notes);
    if (!result->measured)
        return object;
    json_put_unit(object, result->unit);
    json_put_signed(object, "value", result->value.new);
    json_put_signed(object, "limit", result->limit);
    if (result->budget.kind != BUDGET_MAX) {
        json_put_signed(object, "base", result->value.old);
        json_put_signed(object, "noise", result->value.noise);
    }
    json_put_signed(object, "suppressed_bytes", result->suppressed_bytes);
    json_put_signed(object, "runtime_bytes", result->runtime_bytes);
    if (result->outside_bytes)
        json_put_signed(object, "outside_bytes", result->outside_bytes);
    else
        json_put(object, "outside_bytes", NULL);
    json_object *kinds = json_put_array(object, "runtime");
    VEC_EACH (excused, result->runtime) {
        json_object *entry = json_append(kinds, json_new_object());
        json_put_text(entry, "kind", excused->kind);
        put_excused(entry, excused);
    }
    put_culprits(object, check->options.profile, &result->culprits);
    return object;
}

void json_print_check(FILE *stream, const struct check *check)
{
    json_object *document = json_new_object();
    json_put_text(document, "verdict", verdict_names[check->verdict]);
    json_object *budgets = json_put_array(document, "budgets");
    VEC_EACH (result, check->results)
        json_append(budgets, new_result(check, result));
    json_object *rules = json_put_array(document, "suppressions");
    for (size_t i = 0; check->suppressed && i < check->options.suppressions->rules.count; i++) {
        const struct suppression *rule = &check->options.suppressions->rules.items[i];
        json_object *entry = json_append(rules, json_new_object());
        json_put_text(entry, "pattern", rule->pattern);
        json_put_text(entry, "file", rule->path);
        json_put_number(entry, "line", rule->line);
        json_put_flag(entry, "built_in", rule->is_built_in);
        put_excused(entry, &check->suppressed[i]);
    }
    json_finish(stream, document, &check->notes);
}
