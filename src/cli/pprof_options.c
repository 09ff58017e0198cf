#include "cli/pprof_options.h"

#include "view/figures.h"

const struct option_spec option_max_samples = {
    .name = "max-samples",
    .value = "N",
    .help = "pprof: write at most N samples, and gather the smallest into one"};
const struct option_spec option_max_bytes = {
    .name = "max-bytes",
    .value = "SIZE",
    .help = "pprof: likewise, at most SIZE before compression"};

bool read_pprof_limits(const struct arguments *arguments, struct pprof_limits *limits,
                       struct error *error)
{
    uint64_t bytes = 0;
    if (!arguments_count(arguments, &option_max_samples, &limits->samples, error) ||
        !arguments_size(arguments, &option_max_bytes, &bytes, error))
        return false;
    limits->bytes = bytes;
    return !bytes || bytes >= PPROF_MIN_BYTES ||
           FAIL(error, "--max-bytes must be at least %s", figure_bytes(PPROF_MIN_BYTES).text);
}
