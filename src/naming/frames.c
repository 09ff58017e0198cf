#include "naming/frames.h"

struct named_frame frame_keep(struct string_table *texts, struct symbol_frame frame)
{
    string_id name = string_table_add(texts, frame.name);
    string_id linkage_name = string_table_add(texts, frame.linkage_name);
    return (struct named_frame){name, linkage_name, string_table_add(texts, frame.file),
                                frame.line};
}

void frame_append(struct profile *profile, struct map *functions, struct named_frame frame)
{
    uint32_t function = map_number(functions, map_pair(frame.name, frame.linkage_name)) - 1;
    if (function == profile->functions.count)
        VEC_PUSH(profile->functions, (struct profile_function){frame.name, frame.linkage_name, 0});
    VEC_PUSH(profile->frames, (struct profile_frame){function, frame.file, frame.line});
}
