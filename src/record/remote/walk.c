#include "record/remote/walk.h"

enum walk_end walk_interrupted(struct walk *walk, const struct unwind_registers *first,
                               struct unwind_registers *last)
{
    walk->every_register = false;
    *last = *first;
    enum walk_end end = walk_stack(walk, last, true);
    if (end != WALK_REGISTER_LOST)
        return end;
    walk->every_register = true;
    *last = *first;
    return walk_stack(walk, last, true);
}
