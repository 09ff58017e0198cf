#include "wire/control.h"

_Static_assert(sizeof(struct wire_control) <= WIRE_CONTROL_BYTES, "the control block must fit");

static uint64_t bit_of(uint32_t slot)
{
    return (uint64_t)1 << slot % 64;
}

bool wire_claim_slot_in(struct wire_control *control, uint32_t group, uint32_t *slot)
{
    for (uint64_t taken; (taken = control->claimed[group]) != UINT64_MAX;) {
        *slot = group * WIRE_GROUP_SLOTS + (uint32_t)__builtin_ctzll(~taken);
        if (*slot >= control->slot_count)
            return false;
        if (!(atomic_fetch_or(&control->claimed[group], bit_of(*slot)) & bit_of(*slot)))
            return true;
    }
    return false;
}

bool wire_claim_slot(struct wire_control *control, uint32_t *slot)
{
    for (uint32_t group = 0; group < WIRE_MAX_GROUPS; group++)
        if (wire_claim_slot_in(control, group, slot))
            return true;
    return false;
}

bool wire_claim_first_slot(struct wire_control *control, uint32_t *slot)
{
    for (uint32_t group = 0; group < WIRE_MAX_GROUPS; group++)
        if (!control->claimed[group] && wire_claim_slot_in(control, group, slot))
            return true;
    return wire_claim_slot(control, slot);
}

void wire_announce_slot(struct wire_control *control, uint32_t slot)
{
    atomic_fetch_or(&control->announced[slot / 64], bit_of(slot));
    control->has_announcements = true;
}

void wire_release_slot(struct wire_control *control, uint32_t slot)
{
    atomic_fetch_and(&control->claimed[slot / 64], ~bit_of(slot));
}
