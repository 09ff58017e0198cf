#include "wire/control.h"

_Static_assert(sizeof(struct wire_control) <= WIRE_CONTROL_BYTES, "the control block must fit");

static uint64_t bit_of(uint32_t slot)
{
    return (uint64_t)1 << slot % 64;
}

/* Takes the lowest free slot, so that the same few stay in use. */
bool wire_claim_slot(struct wire_control *control, uint32_t *slot)
{
    for (uint32_t word = 0; word < WIRE_MAX_SLOTS / 64; word++) {
        for (uint64_t taken; (taken = control->claimed[word]) != UINT64_MAX;) {
            *slot = word * 64 + (uint32_t)__builtin_ctzll(~taken);
            if (*slot >= control->slot_count)
                return false;
            if (!(atomic_fetch_or(&control->claimed[word], bit_of(*slot)) & bit_of(*slot)))
                return true;
        }
    }
    return false;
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
