#include "patch/allocators/client_requests.h"

#include "wire/patch/client_request.h"

#include <sys/param.h>

/* Four rotations of rdi that add up to none, and `xchg %rbx,%rbx`. */
#define REQUEST "\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33\x48\x87\xdb"

enum { REQUEST_BYTES = sizeof REQUEST - 1, LOOK_BACK = 512 };

/* The program waits while its code is searched. A stripped one is seldom built for Valgrind. */
enum { MAX_SEARCHED_BYTES = 16 << 20, MAX_STRIPPED_BYTES = 1 << 20 };

/* Most requests are about other things, such as which bytes are defined. */
static bool may_be_about_blocks(const struct module_code *code, uint64_t site)
{
    struct extent function = module_code_function(code, site);
    uint64_t start = function.size ? function.start : site - MIN(site, LOOK_BACK);
    struct bytes text = module_code_text(code, start, site - start);
    for (size_t at = 0; at < text.size; at++) {
        int32_t word = bytes_word(text, at);
        if (word >= CLIENT_ALLOCATE && word <= CLIENT_RESIZE)
            return true;
    }
    return false;
}

/* memchr is several times as quick as memmem, and the opcode of xchg is rare in code. */
static const uint8_t *find_request(const uint8_t *from, const uint8_t *end)
{
    for (const uint8_t *last = from + REQUEST_BYTES - 2;
         last < end && (last = memchr(last, REQUEST[REQUEST_BYTES - 2], (size_t)(end - last)));
         last++) {
        const uint8_t *start = last - (REQUEST_BYTES - 2);
        if (last + 1 < end && last[1] == (uint8_t)REQUEST[REQUEST_BYTES - 1] &&
            memcmp(start, REQUEST, REQUEST_BYTES) == 0)
            return start;
    }
    return NULL;
}

size_t client_requests_find(const struct module_code *code, struct patch *patches, size_t most)
{
    size_t count = 0, limit = code->has_all_symbols ? MAX_SEARCHED_BYTES : MAX_STRIPPED_BYTES;
    VEC_EACH (segment, code->segments) {
        struct bytes text = module_code_text(code, segment->p_vaddr, segment->p_filesz);
        if (text.size < REQUEST_BYTES || text.size > limit)
            continue;
        for (const uint8_t *at = text.data; (at = find_request(at, text.data + text.size)); at++) {
            struct patch patch = {segment->p_vaddr + (uint64_t)(at - text.data),
                                  .size = REQUEST_BYTES};
            if (!may_be_about_blocks(code, patch.site))
                continue;
            memcpy(patch.bytes, at, REQUEST_BYTES);
            if (count++ < most)
                patches[count - 1] = patch;
        }
    }
    return count;
}
