#include "wire/environment.h"

#include "wire/ticket.h"

#include <string.h>

#define PRELOAD "LD_PRELOAD"

bool is_agent_file_name(const char *name)
{
    return strcmp(name, AGENT_FILE_NAME) == 0 ||
           strcmp(name, "memfd:" AGENT_FILE_NAME " (deleted)") == 0 ||
           strcmp(name, "libprofiler.so.0") == 0;
}

static const char *value_in(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

/* The last of several, as the loader takes it. */
const char *environment_get(char *const *environment, const char *name)
{
    const char *found = NULL;
    for (; environment && *environment; environment++) {
        const char *value = value_in(*environment, name);
        found = value ? value : found;
    }
    return found;
}

static size_t library_length(const char *list)
{
    size_t length = 0;
    while (list[length] && list[length] != ':' && list[length] != ' ')
        length++;
    return length;
}

static bool is_library(const char *list, size_t length, const char *path)
{
    return length == strlen(path) && strncmp(list, path, length) == 0;
}

static bool is_an_agent(const char *list, size_t length, const struct injection *injection)
{
    const size_t tail = sizeof "/" AGENT_FILE_NAME - 1;
    return is_library(list, length, injection->agent_path) ||
           (length >= tail && is_library(list + length - tail, tail, "/" AGENT_FILE_NAME));
}

bool environment_is_injected(char *const *environment, const struct injection *injection)
{
    const char *preload = environment_get(environment, PRELOAD);
    return preload && is_library(preload, library_length(preload), injection->agent_path) &&
           environment_get(environment, TICKET_VARIABLE);
}

static size_t pointer_bytes(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return (count + 3) * sizeof(char *);
}

size_t environment_rewrite_size(char *const *environment, const struct injection *injection)
{
    const char *preload = environment_get(environment, PRELOAD);
    return pointer_bytes(environment) + sizeof PRELOAD "=:" + strlen(injection->agent_path) +
           (preload ? strlen(preload) : 0);
}

char **environment_rewrite(char *const *environment, const struct injection *injection, bool inject,
                           void *space)
{
    char *preload = (char *)space + pointer_bytes(environment);
    char *libraries = stpcpy(preload, PRELOAD "=");
    char *end = inject ? stpcpy(libraries, injection->agent_path) : libraries;
    for (const char *list = environment_get(environment, PRELOAD); list && *list;) {
        size_t length = library_length(list);
        if (length && !is_an_agent(list, length, injection)) {
            if (end != libraries)
                *end++ = ':';
            end = (char *)memcpy(end, list, length) + length;
            *end = '\0';
        }
        list += length ? length : 1;
    }

    char **out = (char **)space;
    for (; environment && *environment; environment++)
        if (!value_in(*environment, PRELOAD) && !value_in(*environment, TICKET_VARIABLE))
            *out++ = *environment;
    if (end != libraries)
        *out++ = preload;
    if (inject)
        *out++ = (char *)injection->ticket_entry;
    *out = NULL;
    return (char **)space;
}
