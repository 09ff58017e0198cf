#include "query/code/origin.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/code/name_list.h"

#define RUNTIME_NAMES                                                                             \
    "[[]* linux-vdso.so* ld-*.so* ld.so "                                                         \
    "libc.so* libm.so* libpthread.so* libdl.so* librt.so* libgcc_s*.so* "                         \
    "libstdc++.so* libc++.so* libc++abi.so* libgomp*.so* libomp.so* libstd-*.so lib?san.so* "     \
    "libtcmalloc*.so* libjemalloc.so* libmimalloc*.so* libcairn.so* libprofiler.so* node nodejs " \
    "libnode.so* java libjvm.so libjli.so libjava.so perl perl5* libperl.so* ruby ruby[0-9]* "    \
    "libruby*.so* php php[0-9]*"

#define SYSTEM_MODULES \
    "/usr/* /lib/* /lib32/* /lib64/* /bin/* /sbin/* /snap/* /opt/rh/* /opt/intel/*"

/* Containers often have the user's project in /usr/src/app. */
#define USERS_IN_SYSTEM "/usr/src/* /usr/local/src/*"

#define SYSTEM_SOURCES                                                                         \
    "/usr/include/* /usr/lib* /usr/share/* /usr/local/include/* /usr/local/lib* "              \
    "/usr/local/share/* /usr/local/go/* /usr/src/debug/* /usr/src/rustc-* /opt/rh/* /rustc/* " \
    "node:* <frozen* ../sysdeps/* */libgcc/*"

/* Where package managers keep what they install. */
#define PACKAGES                                                                                \
    "*/site-packages/* */dist-packages/* */lib/python[23]* */node_modules/* *cargo/registry/* " \
    "*cargo/git/* */.rustup/* */.pyenv/* */.nvm/* */pkg/mod/* */.conan*/* */vcpkg*/* "          \
    "/nix/store/* /gnu/store/* */conda/* */.conda/* */miniconda*/* */anaconda*/* "              \
    "*/miniforge*/* */micromamba/* */mambaforge/* */.pixi/* */linuxbrew/*"

/* Where projects keep copies of their dependencies. */
#define COPIES                                                                             \
    "*/vendor/* */vendored/* */third_party/* */third-party/* */thirdparty/* */3rdparty/* " \
    "*/_deps/* */deps/* */external/* */extern/* */subprojects/*"

int python_minor_version(const char *module)
{
    const char *name = basename(module);
    if (!is_listed("python python3 python[23].[0-9]* libpython[23].[0-9]*", name))
        return -1;
    const char *dot = strchr(name, '.');
    return dot && dot[-1] == '3' ? (int)(strtoul(dot + 1, NULL, 10) % 1000) : 0;
}

const char *python_script_of(const char *function_name)
{
    const char *colon = text_starts_with(function_name, "py::")
                            ? strchr(function_name + strlen("py::"), ':')
                            : NULL;
    return colon ? colon + 1 : NULL;
}

static enum module_origin judge_module(const char *path)
{
    if (is_listed(RUNTIME_NAMES, basename(path)) || python_minor_version(path) >= 0)
        return MODULE_RUNTIME;
    bool is_in_system = is_listed(SYSTEM_MODULES, path) && !is_listed(USERS_IN_SYSTEM, path);
    return is_in_system || is_listed(PACKAGES, path) ? MODULE_INSTALLED : MODULE_BUILT;
}

/* An interpreter in PREFIX/bin comes with the libraries in PREFIX/lib, wherever that is. */
static void mark_libraries_of(const struct profile *profile, const char *interpreter,
                              enum module_origin *origins)
{
    size_t folder = (size_t)(basename(interpreter) - interpreter), bin = strlen("/bin/");
    if (folder < bin || strncmp(interpreter + folder - bin, "/bin/", bin) != 0)
        return;
    char *libraries = xasprintf("%.*s/lib/", (int)(folder - bin), interpreter);
    for (size_t i = 0; i < profile->modules.count; i++)
        if (origins[i] == MODULE_BUILT &&
            text_starts_with(profile_text(profile, profile->modules.items[i].path), libraries))
            origins[i] = MODULE_INSTALLED;
    free(libraries);
}

enum module_origin *find_module_origins(const struct profile *profile)
{
    const struct profile_module *modules = profile->modules.items;
    enum module_origin *origins = xcalloc(profile->modules.count, sizeof *origins);
    for (size_t i = 0; i < profile->modules.count; i++)
        origins[i] = judge_module(profile_text(profile, modules[i].path));
    for (size_t i = 0; i < profile->modules.count; i++)
        if (origins[i] == MODULE_RUNTIME)
            mark_libraries_of(profile, profile_text(profile, modules[i].path), origins);
    return origins;
}

bool is_foreign_source(const char *path, const char *module)
{
    if (is_listed(SYSTEM_SOURCES, path) || is_listed(PACKAGES, path))
        return true;
    /* The project may itself lie in a folder with such a name. What was built there then does too.
     */
    size_t shared = 0;
    for (size_t i = 0; path[i] && path[i] == module[i]; i++)
        shared = path[i] == '/' ? i + 1 : shared;
    char *rest = xasprintf("/%s", path + shared);
    bool is_copy = is_listed(COPIES, rest);
    free(rest);
    return is_copy;
}
