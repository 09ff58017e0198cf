#include "query/aggregate/call_sites.h"
#include "sample_profile.h"

struct costs {
    int64_t own, cumulative;
};

static struct costs costs_in_rows(const struct query *query, const char *name)
{
    struct costs costs = {0};
    for (size_t row = 0; row < query->profile->rows.count; row++) {
        struct call site = row_site(query, row), call = site;
        while (call.stack && strcmp(call_name(query->profile, call), name) != 0)
            call = caller_of(query->profile, call);
        if (!call.stack)
            continue;
        costs.cumulative += query->metric.values[row];
        if (call.stack == site.stack && call.frame == site.frame)
            costs.own += query->metric.values[row];
    }
    return costs;
}

static bool is_named(const struct call_sites *sites, uint32_t function, const char *name)
{
    return function != CALL_SITE_NONE &&
           strcmp(sites->lines.all.items[sites->functions.items[function]].name, name) == 0;
}

static struct costs costs_in_sites(const struct call_sites *sites, const char *name)
{
    struct costs costs = {0};
    VEC_EACH (site, sites->all) {
        if (site->callee == CALL_SITE_NONE && is_named(sites, site->function, name))
            costs.own += site->values[1];
        if (is_named(sites, site->callee, name))
            costs.cumulative += site->values[1];
    }
    return costs;
}

TEST(calls_into_a_function_add_up_to_its_cumulative_cost)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct profile profile;
        sample_random(&profile, seed);
        struct query query;
        struct query_options options = {.keep_wrappers = seed % 2};
        assert_true(query_init(&query, &profile, &options, &(struct error){0}));
        struct metric metrics[] = {query_metric(&query, METRIC_ALLOCS), query.metric};
        struct call_sites sites = call_sites_build(&query, metrics, COUNT_OF(metrics), NULL);
        VEC_EACH (function, profile.functions) {
            const char *name = profile_text(&profile, function->name);
            struct costs expected = costs_in_rows(&query, name),
                         found = costs_in_sites(&sites, name);
            assert_int_equal(found.own, expected.own);
            assert_int_equal(found.cumulative, expected.cumulative);
        }
        call_sites_free(&sites);
        metric_free(&metrics[0]);
        query_free(&query);
        profile_free(&profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_into_a_function_add_up_to_its_cumulative_cost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
