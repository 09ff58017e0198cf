#include "cli/common/service_options.h"

#include <stdio.h>

const struct option_spec option_every = {
    .name = "every", .value = "TIME", .help = "also save a profile of each interval, such as 60s"};
const struct option_spec option_keep = {
    .name = "keep", .value = "N", .help = "keep the newest N intervals (60); 0 keeps all"};
const struct option_spec option_listen = {
    .name = "listen",
    .value = "[HOST:]PORT",
    .help = "serve pprof profiles over HTTP, on loopback unless HOST is given"};

enum { DEFAULT_KEEP = 60, MIN_INTERVAL_NS = 100000000 };

static void tell_of_listening(const struct service_options *options,
                              const struct listener *listener)
{
    if (!options->is_quiet || !strtoul(options->address.port, NULL, 10))
        fprintf(stderr, "cairn: serving profiles at http://%s" ENDPOINTS_PATH "\n", listener->name);
    if (!listener->is_loopback)
        fprintf(stderr,
                "cairn: warning: %s is not loopback, and there is no password. Whoever reaches it "
                "can read the program's stacks and paths, and keep the recorder busy.\n",
                listener->name);
}

static bool check_needs(const struct arguments *arguments, const struct option_spec *option,
                        const struct option_spec *needed, struct error *error)
{
    return !arguments_has(arguments, option) || arguments_has(arguments, needed) ||
           FAIL(error, "--%s goes with --%s %s", option->name, needed->name, needed->value);
}

bool read_service_options(const struct arguments *arguments, bool is_quiet,
                          struct service_options *options, struct error *error)
{
    const char *address = arguments_text(arguments, &option_listen);
    *options = (struct service_options){.keep = DEFAULT_KEEP,
                                        .listens = address,
                                        .is_quiet = is_quiet,
                                        .on_listening = tell_of_listening};
    if (!check_needs(arguments, &option_keep, &option_every, error) ||
        !check_needs(arguments, &option_max_samples, &option_listen, error) ||
        !check_needs(arguments, &option_max_bytes, &option_listen, error) ||
        !arguments_duration(arguments, &option_every, &options->every_ns, error) ||
        !arguments_count(arguments, &option_keep, &options->keep, error) ||
        !read_pprof_limits(arguments, &options->limits, error))
        return false;
    if (arguments_has(arguments, &option_every) && options->every_ns < MIN_INTERVAL_NS)
        return FAIL(error, "--every takes 100ms or more, not '%s'",
                    arguments_text(arguments, &option_every));
    return !address || listen_address_parse(address, &options->address, error);
}
