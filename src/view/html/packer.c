#include "view/html/packer.h"

#include "base/memory.h"
#include "base/order.h"

#include <libdeflate.h>
#include <string.h>

enum { COMPRESSION_LEVEL = 7 };

/* Seven bits a byte, the lowest first, after the sign has moved to the lowest bit. */
static void pack_number(struct packer *packer, int64_t number)
{
    uint64_t bits = (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
    for (; bits >= 0x80; bits >>= 7)
        VEC_PUSH(packer->bytes, (uint8_t)(bits | 0x80));
    VEC_PUSH(packer->bytes, (uint8_t)bits);
}

void pack_numbers(struct packer *packer, json_object *object, const char *key,
                  const int64_t *numbers, size_t count)
{
    json_object *reference = json_put(object, key, json_new_object());
    json_put_number(reference, "packedAt", packer->bytes.count);
    json_put_number(reference, "count", count);
    for (size_t i = 0; i < count; i++)
        pack_number(packer, numbers[i]);
}

void pack_list(struct packer *packer, json_object *object, const char *key, number_list *list)
{
    pack_numbers(packer, object, key, list->items, list->count);
    VEC_FREE(*list);
}

void pack_sums(struct packer *packer, json_object *object, const char *key,
               const struct slots *slots, const int64_t *values)
{
    int64_t *sums = xcalloc(slots->count, sizeof *sums);
    for (size_t i = 0; i < slots->entry_count; i++) {
        int64_t *sum = &sums[slots->of_entry[i]];
        if (__builtin_add_overflow(*sum, values[i], sum))
            *sum = values[i] < 0 ? INT64_MIN : INT64_MAX;
    }
    pack_numbers(packer, object, key, sums, slots->count);
    free(sums);
}

static int compare_entries(const void *left, const void *right, void *entries)
{
    uint64_t a = ((const uint64_t *)entries)[*(const uint32_t *)left];
    uint64_t b = ((const uint64_t *)entries)[*(const uint32_t *)right];
    return ORDER(a, b);
}

struct slots pack_cells(struct packer *packer, json_object *object, const uint64_t *entries,
                        size_t entry_count, size_t row_count)
{
    uint32_t *order = xcalloc(entry_count, sizeof *order);
    for (uint32_t i = 0; i < entry_count; i++)
        order[i] = i;
    qsort_r(order, entry_count, sizeof *order, compare_entries, (void *)entries);

    struct slots slots = {xcalloc(entry_count, sizeof(uint32_t)), entry_count, 0};
    int64_t *counts = xcalloc(row_count, sizeof *counts);
    number_list steps = {0};
    for (size_t i = 0; i < entry_count; i++) {
        uint64_t entry = entries[order[i]], before = i ? entries[order[i - 1]] : UINT64_MAX;
        if (entry != before)
            VEC_PUSH(steps, (uint32_t)(counts[entry >> 32]++ ? entry - before : entry));
        slots.of_entry[order[i]] = (uint32_t)steps.count - 1;
    }
    slots.count = steps.count;
    pack_numbers(packer, object, "counts", counts, row_count);
    pack_list(packer, object, "steps", &steps);
    free(counts);
    free(order);
    return slots;
}

/* The document comes first, and ends at a zero byte. */
uint8_t *packer_finish(struct packer *packer, json_object *document, size_t *size)
{
    const char *text = check_allocation((char *)json_object_to_json_string_ext(
        document, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
    size_t text_size = strlen(text) + 1, plain_size = text_size + packer->bytes.count;
    VEC_RESERVE(packer->bytes, plain_size);
    memmove(packer->bytes.items + text_size, packer->bytes.items, packer->bytes.count);
    memcpy(packer->bytes.items, text, text_size);
    json_object_put(document);

    struct libdeflate_compressor *compressor =
        check_allocation(libdeflate_alloc_compressor(COMPRESSION_LEVEL));
    size_t room = libdeflate_zlib_compress_bound(compressor, plain_size);
    uint8_t *compressed = xmalloc(room);
    *size = libdeflate_zlib_compress(compressor, packer->bytes.items, plain_size, compressed, room);
    libdeflate_free_compressor(compressor);
    VEC_FREE(packer->bytes);
    return compressed;
}
