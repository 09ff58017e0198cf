#include "record/resident/glibc_heap.h"
#include "unit.h"

#include "base/memory.h"

#include <unistd.h>

enum { HEAP_BYTES = 6 << 20, WORDS = HEAP_BYTES / 8 };

/* Fills it with chunks of random sizes, and returns the bytes in use. With `has_decoys` their
 * contents look like a chain of headers that never joins the true one. */
static uint64_t fill_heap(uint64_t *heap, uint64_t *seed, bool has_decoys)
{
    for (size_t word = 0; word < WORDS; word++)
        heap[word] = has_decoys && word % 4 == 3 ? 32 : 0;
    uint64_t bytes = 0, size = 0;
    for (uint64_t at = 0; at < HEAP_BYTES; at += size) {
        bool is_used = size && random_below(seed, 3);
        bytes += is_used ? size : 0;
        size = 32 * (1 + random_below(seed, random_below(seed, 1000) ? 10 : 3000));
        size = size < HEAP_BYTES - at ? size : HEAP_BYTES - at;
        heap[at / 8 + 1] = size | is_used;
    }
    return bytes;
}

TEST(the_count_is_right_whether_or_not_the_guess_is)
{
    uint64_t seed = 1, *heap = xmalloc(HEAP_BYTES), start = (uintptr_t)heap;
    for (int round = 0; round < 20; round++) {
        uint64_t bytes = fill_heap(heap, &seed, round % 2);
        struct glibc_count count;
        assert_true(glibc_count_chunks(getpid(), start, start + HEAP_BYTES, &count));
        assert_int_equal(count.bytes, bytes);

        memset(heap + (round % 4 < 2 ? WORDS / 8 : WORDS * 3 / 4), 0, HEAP_BYTES / 8);
        assert_false(glibc_count_chunks(getpid(), start, start + HEAP_BYTES, &count));
    }
    free(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_count_is_right_whether_or_not_the_guess_is)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
