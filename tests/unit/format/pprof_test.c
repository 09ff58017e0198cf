#include "format/pprof.h"
#include "pprof.pb-c.h"
#include "sample_profile.h"

#include <libdeflate.h>

struct decoded {
    Pprof__Profile *message;
    size_t size, cut_samples;
};

static struct decoded encode_and_decode(const struct query *query, struct pprof_limits limits)
{
    static uint8_t plain[1 << 20];
    struct pprof_file file = pprof_encode(query, limits);
    struct decoded decoded = {.cut_samples = file.cut_samples};
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    assert_int_equal(libdeflate_gzip_decompress(decompressor, file.data, file.size, plain,
                                                sizeof plain, &decoded.size),
                     LIBDEFLATE_SUCCESS);
    libdeflate_free_decompressor(decompressor);
    free(file.data);
    decoded.message = pprof__profile__unpack(NULL, decoded.size, plain);
    assert_non_null(decoded.message);
    return decoded;
}

/* Servers refuse ids that are not 1 to N in order, and references to nothing. */
static void check_tables(const Pprof__Profile *message)
{
    assert_int_equal(message->string_table[0].len, 0);
    for (size_t i = 0; i < message->n_mapping; i++)
        assert_int_equal(message->mapping[i]->id, i + 1);
    for (size_t i = 0; i < message->n_function; i++) {
        assert_int_equal(message->function[i]->id, i + 1);
        assert_in_range(message->function[i]->name, 1, message->n_string_table - 1);
    }
    for (size_t i = 0; i < message->n_location; i++) {
        const Pprof__Location *location = message->location[i];
        assert_int_equal(location->id, i + 1);
        for (size_t line = 0; line < location->n_line; line++)
            assert_in_range(location->line[line]->function_id, 1, message->n_function);
        if (!location->mapping_id)
            continue;
        assert_in_range(location->mapping_id, 1, message->n_mapping);
        const Pprof__Mapping *mapping = message->mapping[location->mapping_id - 1];
        assert_in_range(location->address, mapping->memory_start, mapping->memory_limit - 1);
    }
}

static int64_t check_samples(const Pprof__Profile *message)
{
    int64_t total = 0;
    for (size_t i = 0; i < message->n_sample; i++) {
        const Pprof__Sample *sample = message->sample[i];
        assert_int_equal(sample->n_value, message->n_sample_type);
        for (size_t depth = 0; depth < sample->n_location_id; depth++)
            assert_in_range(sample->location_id[depth], 1, message->n_location);
        for (size_t label = 0; label < sample->n_label; label++)
            assert_in_range(sample->label[label]->str, !sample->label[label]->num,
                            message->n_string_table - 1);
        total += sample->value[0];
    }
    return total;
}

/* Long names, so that a limit on bytes falls in the middle of what a sample brings. */
static void lengthen_names(struct profile *profile)
{
    for (size_t i = 0; i < profile->functions.count; i++) {
        char *name = xasprintf("f%01000zu", i);
        profile->functions.items[i].name = sample_text(profile, name);
        free(name);
    }
}

TEST(any_limit_is_kept_and_so_is_the_total)
{
    size_t cut_by_bytes = 0;
    for (uint64_t round = 0; round < 200; round++) {
        struct profile profile;
        sample_random(&profile, round);
        lengthen_names(&profile);
        struct query query;
        assert_true(query_init(&query, &profile, &(struct query_options){0}, &(struct error){0}));
        uint64_t seed = round;
        struct pprof_limits limits = {
            .samples = round & 1 ? 1 + random_below(&seed, 80) : 0,
            .bytes = round & 2 ? PPROF_MIN_BYTES + random_below(&seed, 20000) : 0};

        struct decoded decoded = encode_and_decode(&query, limits);
        check_tables(decoded.message);
        assert_int_equal(check_samples(decoded.message), query.metric.total);
        assert_true(!limits.samples || decoded.message->n_sample <= limits.samples);
        assert_true(!limits.bytes || decoded.size <= limits.bytes);
        assert_true(limits.samples || limits.bytes || !decoded.cut_samples);
        cut_by_bytes += !limits.samples && decoded.cut_samples;

        pprof__profile__free_unpacked(decoded.message, NULL);
        query_free(&query);
        profile_free(&profile);
    }
    assert_true(cut_by_bytes > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_limit_is_kept_and_so_is_the_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
