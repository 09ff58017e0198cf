/* From version 2.41 on, glibc makes every system call that can be cancelled through the same three
 * functions. They would hide whether a thread waits in read, poll or sleep. They are not exported,
 * so they are found by their instructions. */
#include "record/remote/code_file.h"

#include "base/memory.h"
#include "unwind/instructions.h"

#include <string.h>
#include <unistd.h>

enum { MAX_CODE_BYTES = 64 << 20, MAX_PADDING = 64 };

struct search {
    const struct code_file *file;
    uint8_t *bytes;
    uint64_t address, size;
    struct cancel_code found;
};

/* Moves `*at` to the end of the next call of `target` before `end`. */
static bool find_call(const struct search *search, uint64_t *at, uint64_t end, uint64_t target)
{
    for (; *at < end && *at - search->address + CALL_SIZE <= search->size; *at += CALL_ALIGNMENT) {
        if (instructions_call_target(search->bytes + (*at - search->address), *at) == target) {
            *at += CALL_SIZE;
            return true;
        }
    }
    return false;
}

static bool add_function(struct search *search, uint64_t address, struct unwind_function *function)
{
    struct cancel_code *found = &search->found;
    if (found->function_count == COUNT_OF(found->functions) ||
        !eh_frame_find(&search->file->tables, address, function))
        return false;
    found->functions[found->function_count++] = (struct code_range){function->start, function->end};
    return true;
}

/* __syscall_cancel follows __internal_syscall_cancel, which it calls unless that was inlined. */
static void add_wrapper(struct search *search, const struct unwind_function *inner)
{
    struct unwind_function next;
    for (uint64_t at = inner->end; at < inner->end + MAX_PADDING; at++) {
        if (!eh_frame_find(&search->file->tables, at, &next))
            continue;
        if (find_call(search, &at, next.end, inner->start))
            add_function(search, next.start, &next);
        return;
    }
}

static bool find_functions(struct search *search)
{
    struct cancel_code *found = &search->found;
    struct cursor mark = instructions_of_cancel_point();
    const uint8_t *match =
        memmem(search->bytes, search->size, mark.at, (size_t)(mark.end - mark.at));
    struct unwind_function leaf, caller;
    if (!match || !add_function(search, search->address + (uint64_t)(match - search->bytes), &leaf))
        return false;
    for (uint64_t at = search->address; find_call(search, &at, UINT64_MAX, leaf.start);) {
        if (!add_function(search, at - 1, &caller))
            return false;
        found->return_addresses[found->return_address_count++] = at;
    }
    if (found->return_address_count == 1)
        add_wrapper(search, &caller);
    return true;
}

struct cancel_code cancel_code_find(const struct code_file *file, int descriptor)
{
    VEC_EACH (segment, file->segments) {
        if (!segment->is_code || segment->size > MAX_CODE_BYTES)
            continue;
        struct search search = {file, xmalloc(segment->size), segment->address,
                                .size = segment->size};
        bool is_found = pread(descriptor, search.bytes, search.size, (off_t)segment->offset) ==
                            (ssize_t)search.size &&
                        find_functions(&search);
        free(search.bytes);
        if (is_found)
            return search.found;
    }
    return (struct cancel_code){0};
}

bool cancel_code_holds(const struct cancel_code *code, uint64_t address)
{
    for (size_t i = 0; i < code->function_count; i++)
        if (address >= code->functions[i].start && address < code->functions[i].end)
            return true;
    return false;
}
