/* Says how to get the names that a profile lacks. */
#include "query/notes/notes.h"

#include "base/listing.h"
#include "base/memory.h"

#include <fnmatch.h>
#include <stdio.h>

/* By the ID in os-release. */
static const struct distribution {
    const char *pattern, *server;
    bool has_dnf;
} distributions[] = {
    {"debian", "https://debuginfod.debian.net", false},
    {"ubuntu", "https://debuginfod.ubuntu.com", false},
    {"fedora", "https://debuginfod.fedoraproject.org", true},
    {"centos", "https://debuginfod.centos.org", true},
    {"arch", "https://debuginfod.archlinux.org", false},
    {"opensuse*", "https://debuginfod.opensuse.org", false},
    {"rhel", NULL, true},
    {"rocky", NULL, true},
    {"almalinux", NULL, true},
    {"amzn", NULL, true},
    {"ol", NULL, true},
};

static const struct distribution *find_distribution(const char *id)
{
    for (size_t i = 0; i < COUNT_OF(distributions); i++)
        if (fnmatch(distributions[i].pattern, id, 0) == 0)
            return &distributions[i];
    return NULL;
}

/* Debian's tools name a debug package after its package. A few are older than that rule. */
static void list_debug_package(struct listing *listing, const char *package)
{
    bool is_python = fnmatch("*python3.[0-9]*", package, 0) == 0;
    char *name = is_python
                     ? xasprintf("%.*s-dbg", (int)strcspn(package, "-"), package)
                     : xasprintf("%s-%s", package, strcmp(package, "libc6") ? "dbgsym" : "dbg");
    listing_add(listing, name);
    free(name);
}

struct sources {
    struct listing own, packaged, without_id; /* modules */
    struct listing debug_packages;
    const struct distribution *distribution;
};

static void add_module(struct sources *sources, const struct profile *profile,
                       const struct profile_module *module)
{
    const char *name = basename(profile_text(profile, module->path));
    const struct distribution *distribution =
        find_distribution(profile_text(profile, module->distribution));
    if (!module->build_id) {
        listing_add(&sources->without_id, name);
    } else if ((!distribution && !module->package) ||
               (sources->packaged.length && distribution != sources->distribution)) {
        listing_add(&sources->own, name);
    } else {
        sources->distribution = distribution;
        listing_add(&sources->packaged, name);
        if (module->package)
            list_debug_package(&sources->debug_packages, profile_text(profile, module->package));
    }
}

static void advise_on_packaged(FILE *stream, const struct sources *sources)
{
    const struct distribution *distribution = sources->distribution;
    const char *server = distribution ? distribution->server : NULL;
    bool has_command = sources->debug_packages.length || (distribution && distribution->has_dnf);
    if (sources->debug_packages.length)
        fprintf(stream, "install %s%s", listing_finish(&sources->debug_packages),
                server ? " (or " : "");
    else if (has_command)
        fprintf(stream, "use 'dnf debuginfo-install'%s", server ? " (or " : "");
    if (server)
        fprintf(stream, "set DEBUGINFOD_URLS=%s%s", server, has_command ? ")" : "");
}

char *advise_on_symbols(const struct profile *profile, const bool *modules, const char *path)
{
    struct sources sources = {0};
    for (size_t i = 0; i < profile->modules.count; i++)
        if (modules[i])
            add_module(&sources, profile, &profile->modules.items[i]);
    bool is_mixed =
        !!sources.own.length + !!sources.packaged.length + !!sources.without_id.length > 1;
    char *text;
    size_t size;
    FILE *stream = check_allocation(open_memstream(&text, &size));
    if (sources.own.length)
        fprintf(stream,
                " For names%s%s, run 'cairn symbolize %s PATH', where PATH has the debug files or "
                "the build before it was stripped; or build with -g and record again.",
                is_mixed ? " in " : "", is_mixed ? listing_finish(&sources.own) : "", path);
    if (sources.packaged.length) {
        fprintf(stream, " For names%s%s, ", is_mixed ? " in " : "",
                is_mixed ? listing_finish(&sources.packaged) : "");
        advise_on_packaged(stream, &sources);
        fprintf(stream, " and run 'cairn symbolize %s'.", path);
    }
    if (sources.without_id.length)
        fprintf(stream,
                " For names%s%s, build with -g and record again: 'cairn symbolize' needs a build "
                "id, which -Wl,--build-id adds.",
                is_mixed ? " in " : "", is_mixed ? listing_finish(&sources.without_id) : "");
    fclose(stream);
    return text;
}
