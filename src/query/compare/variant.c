#include "query/compare/variant.h"

#include "base/memory.h"

struct variant variant_copy(const struct variant *variant)
{
    struct variant copy = {
        .name = xstrdup(variant->name), .argv = variant->argv, .script = variant->script};
    VEC_EACH (setting, variant->settings)
        variant_add_setting(&copy, xstrdup(*setting));
    return copy;
}

void variant_free(struct variant *variant)
{
    if (variant->calls)
        profile_free(variant->calls);
    free(variant->calls);
    VEC_EACH (setting, variant->settings)
        free(*setting);
    VEC_FREE(variant->settings);
    VEC_FREE(variant->runs);
    free(variant->name);
    free(variant->allocator);
    free(variant->library);
    free(variant->problem);
    free(variant->profile_path);
    free(variant->heap_profile_path);
    free(variant->heap.allocator);
}

void variant_add_setting(struct variant *variant, char *setting)
{
    VEC_PUSH(variant->settings, setting);
    VEC_RESERVE(variant->settings, variant->settings.count + 1);
    variant->settings.items[variant->settings.count] = NULL;
}

void variant_reject(struct variant *variant, enum variant_status status, char *problem)
{
    variant->status = status;
    variant->problem = problem;
}
