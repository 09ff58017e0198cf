#include "gperftools/pprof/report.h"

#include "base/memory.h"
#include "view/common/labels.h"

#include <inttypes.h>
#include <stdio.h>

void naming_strip_templates(struct profile *profile)
{
    VEC_EACH (function, profile->functions) {
        char *name = strip_template_arguments(profile_text(profile, function->name));
        function->name = string_table_add(&profile->strings, name);
        free(name);
    }
}

static void mark_frame(struct profile *profile, struct profile_frame *frame, const char *before,
                       const char *after)
{
    struct profile_function function = profile->functions.items[frame->function];
    char *name = xasprintf("%s%s%s", before, profile_text(profile, function.name), after);
    function.name = string_table_add(&profile->strings, name);
    frame->function = (uint32_t)VEC_PUSH(profile->functions, function);
    free(name);
}

void naming_mark_frames(struct profile *profile, bool inlines, bool addresses)
{
    VEC_EACH (location, profile->locations) {
        char address[24] = "";
        if (addresses)
            snprintf(address, sizeof address, "%016" PRIx64 " ", location->address);
        for (uint32_t i = 0; i < location->frame_count; i++) {
            bool is_inlined = inlines && i + 1 < location->frame_count;
            if (addresses || is_inlined)
                mark_frame(profile, &profile->frames.items[location->first_frame + i], address,
                           is_inlined ? " (inline)" : "");
        }
    }
}
