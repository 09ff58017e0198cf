#include "record/pages/size_classes.h"

#include "unit.h"

enum { BASE = 1 << 30 };

static void expect_class(enum heap_layout layout, uint64_t size, struct size_class expected)
{
    struct size_class class = size_class_of(layout, size);
    assert_int_equal(class.bytes, expected.bytes);
    assert_int_equal(class.slab_bytes, expected.slab_bytes);
}

TEST(sizes_are_rounded_as_the_allocators_do)
{
    expect_class(LAYOUT_GLIBC, 0, (struct size_class){32, 0});
    expect_class(LAYOUT_GLIBC, 25, (struct size_class){48, 0});
    expect_class(LAYOUT_JEMALLOC, 24, (struct size_class){32, 4096});
    expect_class(LAYOUT_JEMALLOC_FINE, 24, (struct size_class){24, 12288});
    expect_class(LAYOUT_JEMALLOC, 400, (struct size_class){448, 28672});
    expect_class(LAYOUT_JEMALLOC, 14337, (struct size_class){16384, 0});
    expect_class(LAYOUT_TCMALLOC, 400, (struct size_class){416, 8192});
    expect_class(LAYOUT_TCMALLOC, 2000, (struct size_class){2048, 16384});
    expect_class(LAYOUT_MIMALLOC, 400, (struct size_class){448, 65536});
}

TEST(every_block_of_a_slab_of_jemalloc_leads_to_it)
{
    for (uint64_t size = 8; size <= 14336; size += 8) {
        struct size_class class = size_class_of(LAYOUT_JEMALLOC, size);
        uint64_t slab = BASE + size % 7 * 4096;
        for (uint64_t at = slab; at < slab + class.slab_bytes; at += class.bytes) {
            struct placement placement = place_block(LAYOUT_JEMALLOC, class, at);
            assert_int_equal(placement.kept.start, slab);
            assert_int_equal(placement.kept.end, slab + class.slab_bytes);
            assert_int_equal(placement.taken.end - placement.taken.start, class.bytes);
        }
    }
}

TEST(a_block_of_mimalloc_3_leads_past_the_header_to_its_slab)
{
    enum { HEADER = 128, BYTES = 10240, SLAB = 512 << 10 };
    assert_int_equal(layout_shown_by(LAYOUT_MIMALLOC, BASE + BYTES, 10000), LAYOUT_MIMALLOC);
    for (uint64_t at = BASE + HEADER; at < BASE + SLAB / 2; at += BYTES) {
        enum heap_layout layout = layout_shown_by(LAYOUT_MIMALLOC, at, 10000);
        struct placement placement = place_block(layout, size_class_of(layout, 10000), at);
        assert_int_equal(placement.kept.start, BASE);
        assert_int_equal(placement.kept.end, BASE + SLAB);
    }
}

TEST(a_block_keeps_whole_units_that_take_it_in)
{
    for (enum heap_layout layout = LAYOUT_UNKNOWN; layout <= LAYOUT_MIMALLOC_3; layout++) {
        uint64_t unit = (uint64_t)1 << layout_unit_bits(layout);
        for (uint64_t size = 1; size < BASE; size += size / 7 + 1) {
            uint64_t address = BASE + size * 7919 % 65536 * 16;
            struct placement placement = place_block(layout, size_class_of(layout, size), address);
            assert_true(placement.kept.start % unit == 0 && placement.kept.end % unit == 0);
            assert_in_range(placement.taken.start, placement.kept.start, address);
            assert_in_range(placement.taken.end, address + size, placement.kept.end);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_rounded_as_the_allocators_do),
        cmocka_unit_test(every_block_of_a_slab_of_jemalloc_leads_to_it),
        cmocka_unit_test(a_block_of_mimalloc_3_leads_past_the_header_to_its_slab),
        cmocka_unit_test(a_block_keeps_whole_units_that_take_it_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
