#include "patch/allocators/named.h"

#include "base/memory.h"

#include <stdio.h>

enum { MAX_ARGUMENTS = 6 }; /* that travel in registers */

#define EXAMPLE "as in 'arena_take(pool, size)'"

static char *copy_trimmed(const char *start, const char *end)
{
    while (start < end && *start == ' ')
        start++;
    while (end > start && end[-1] == ' ')
        end--;
    return check_allocation(strndup(start, (size_t)(end - start)));
}

static uint8_t *place_of(struct signature *signature, const char *word)
{
    return strcmp(word, "size") == 0    ? &signature->size
           : strcmp(word, "count") == 0 ? &signature->count
           : strcmp(word, "block") == 0 ? &signature->block
           : strcmp(word, "pool") == 0  ? &signature->pool
                                        : NULL;
}

static bool read_argument(struct signature *signature, const char *word, size_t number,
                          struct error *error)
{
    if (strcmp(word, "_") == 0)
        return true;
    uint8_t *place = place_of(signature, word);
    if (!place)
        return FAIL(error, "an argument is size, count, block, pool, or _ for any other; not '%s'",
                    word);
    if (*place)
        return FAIL(error, "only one argument can be the %s", word);
    if (number > MAX_ARGUMENTS)
        return FAIL(error, "the %s must be among the first %d arguments", word, MAX_ARGUMENTS);
    *place = (uint8_t)number;
    return true;
}

static bool read_arguments(struct signature *signature, const char *start, const char *end,
                           struct error *error)
{
    if (start + strspn(start, " ") == end)
        return true;
    bool ok = true;
    for (size_t number = 1; ok && start <= end; number++) {
        const char *comma = memchr(start, ',', (size_t)(end - start)), *stop = comma ? comma : end;
        char *word = copy_trimmed(start, stop);
        ok = read_argument(signature, word, number, error);
        free(word);
        start = stop + 1;
    }
    return ok;
}

static bool read_function(struct named_function *function, const char *text, struct error *error)
{
    const char *open = strrchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1 + strspn(close + 1, " ")])
        return FAIL(error, "give the function with its arguments, " EXAMPLE);
    const char *equals = memchr(text, '=', (size_t)(open - text));
    if (equals && !function->is_pool)
        return FAIL(error, "only a pool has a name; use --pool");
    if (equals && (equals == text || equals - text >= MAX_POOL_NAME || *text == '('))
        return FAIL(error, "a pool's name has 1 to %d bytes", MAX_POOL_NAME - 1);
    if (equals)
        memcpy(function->pool, text, (size_t)(equals - text));
    function->name = copy_trimmed(equals ? equals + 1 : text, open);
    if (!*function->name)
        return FAIL(error, "give the function's name, " EXAMPLE);

    struct signature *signature = &function->signature;
    if (!read_arguments(signature, open + 1, close, error))
        return false;
    if (signature->count && !signature->size)
        return FAIL(error, "a count needs a size to go with it");
    return function->is_pool || signature->size || signature->block ||
           FAIL(error, "it has no size and no block. If it frees all blocks at once, use --pool");
}

bool named_functions_add(struct named_functions *functions, const char *text, bool is_pool,
                         struct error *error)
{
    struct named_function function = {.is_pool = is_pool};
    bool ok = (functions->count < MAX_NAMED_FUNCTIONS ||
               FAIL(error, "Cairn takes at most %d functions", MAX_NAMED_FUNCTIONS)) &&
              read_function(&function, text, error);
    VEC_EACH (other, *functions)
        if (ok && strcmp(other->name, function.name) == 0)
            ok = FAIL(error, "that function has been named already");
    if (ok) {
        VEC_PUSH(*functions, function);
        return true;
    }
    free(function.name);
    error_add_context(error, "--%s '%s'", is_pool ? "pool" : "allocator", text);
    return false;
}

static bool is_same_allocator(const struct named_function *a, const struct named_function *b)
{
    return a->is_pool == b->is_pool && strcmp(a->pool, b->pool) == 0;
}

static bool is_reset(struct signature signature)
{
    return !signature.size && !signature.block;
}

/* Pools that share a name need to be told apart only for a reset. */
static bool settle(struct named_functions *functions, struct named_function *function,
                   struct error *error)
{
    const struct named_function *reset = NULL;
    bool allocates = false, resets_all = false;
    VEC_EACH (other, *functions) {
        if (!is_same_allocator(function, other))
            continue;
        allocates |= other->signature.size;
        reset = is_reset(other->signature) ? other : reset;
        resets_all |= is_reset(other->signature) && !other->signature.pool;
    }
    if (!allocates && function->is_pool)
        return FAIL(error, "%s only frees; also name a function that has a size, " EXAMPLE,
                    function->name);
    if (!reset || resets_all)
        function->signature.pool = 0;
    else if (function->signature.size && !function->signature.pool)
        return FAIL(error, "%s empties one pool, so say which argument of %s is the pool",
                    reset->name, function->name);
    return true;
}

bool named_functions_finish(struct named_functions *functions, struct error *error)
{
    const char *name = NULL; /* of the pool that was given none */
    VEC_EACH (function, *functions) {
        if (!settle(functions, function, error))
            return false;
        if (!name && function->is_pool && !*function->pool && function->signature.size)
            name = function->name;
    }
    VEC_EACH (function, *functions)
        if (name && function->is_pool && !*function->pool)
            snprintf(function->pool, sizeof function->pool, "%s", name);
    return true;
}

void named_functions_free(struct named_functions *functions)
{
    VEC_EACH (function, *functions)
        free(function->name);
    VEC_FREE(*functions);
}
