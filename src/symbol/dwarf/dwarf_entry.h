/* The attributes and children of a DWARF entry. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Declares `child`. */
#define DIE_EACH_CHILD(child, parent)                                                       \
    for (Dwarf_Die child, *more_##child = dwarf_child(parent, &child) == 0 ? &child : NULL; \
         more_##child; more_##child = dwarf_siblingof(&child, &child) == 0 ? &child : NULL)

/* Its own, or that of the declaration which it completes. NULL if there is none. */
static inline const char *die_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

/* Moves on to the entry that it refers to. False, and unchanged, if it has no such reference. */
static inline bool die_follow(Dwarf_Die *die, unsigned reference)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(die, reference, &attribute), &target))
        return false;
    *die = target;
    return true;
}
