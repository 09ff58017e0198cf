#include "record/patch/pending_jumps.h"

#include "base/map.h"
#include "base/memory.h"
#include "os/hold.h"
#include "wire/patch/plan.h"

#include <fcntl.h>
#include <unistd.h>

#if defined(__x86_64__)

enum {
    TRIES = 200,
    PAUSE_US = 1000,
    PATIENCE_NS = 1000000000,
    MAX_LISTS = 4096,
    MAX_JUMPS = 1 << 22, /* in each */
    SEARCHED_STACK_BYTES = 64 << 10,
    USER_CODE_SEGMENT = 0x33,
};

struct writing {
    uint64_t first_list;
    bool undoes;
    int memory;
    VEC(struct pending_jump) jumps;
    struct map addresses; /* has theirs */
    bool is_in_the_way, has_failed;
};

static bool read_memory(const struct writing *writing, uint64_t address, void *bytes, size_t size)
{
    return pread(writing->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static struct pending_jump reverse(struct pending_jump jump)
{
    struct pending_jump reversed = jump;
    memcpy(reversed.old, jump.new, sizeof jump.new);
    memcpy(reversed.new, jump.old, sizeof jump.old);
    return reversed;
}

/* The lists are read while the threads are held, so no module can go meanwhile. An earlier
 * recording may have written some of the jumps. */
static bool read_jumps(struct writing *writing)
{
    writing->jumps.count = 0;
    struct pending_jumps head = {.next = writing->first_list};
    for (size_t lists = 0; head.next && lists < MAX_LISTS; lists++) {
        uint64_t items = head.next + sizeof head;
        if (!read_memory(writing, head.next, &head, sizeof head) || head.count > MAX_JUMPS)
            return false;
        for (size_t i = 0; i < head.count; i++) {
            struct pending_jump jump;
            uint8_t present[PATCH_JUMP_BYTES];
            if (!read_memory(writing, items + i * sizeof jump, &jump, sizeof jump) ||
                !read_memory(writing, jump.address, present, sizeof present))
                return false;
            if (writing->undoes)
                jump = reverse(jump);
            if (memcmp(present, jump.old, sizeof present) == 0)
                VEC_PUSH(writing->jumps, jump);
            else if (memcmp(present, jump.new, sizeof present) != 0)
                return false;
        }
    }
    return true;
}

static bool is_inside(const struct writing *writing, uint64_t address)
{
    for (uint64_t offset = 1; offset < PATCH_JUMP_BYTES; offset++)
        if (map_get(&writing->addresses, address - offset))
            return true;
    return false;
}

/* No return address leads into a jump, but a signal frame may. There rip is followed by the
 * flags and the code segment. */
static bool has_frame_inside(const struct writing *writing, uint64_t sp)
{
    uint64_t *words = xmalloc(SEARCHED_STACK_BYTES);
    ssize_t size = pread(writing->memory, words, SEARCHED_STACK_BYTES, (off_t)(sp & ~7ul));
    bool is_found = false;
    for (ssize_t i = 0; !is_found && i + 2 < size / 8; i++)
        is_found = (uint16_t)words[i + 2] == USER_CODE_SEGMENT && is_inside(writing, words[i]);
    free(words);
    return is_found;
}

static void write_while_held(const held_thread_list *threads, void *context)
{
    struct writing *writing = context;
    writing->is_in_the_way = false;
    writing->has_failed = !read_jumps(writing);
    map_free(&writing->addresses);
    VEC_EACH (jump, writing->jumps)
        map_put(&writing->addresses, jump->address, true);
    VEC_EACH (thread, *threads)
        writing->is_in_the_way |= is_inside(writing, thread->registers.rip) ||
                                  has_frame_inside(writing, thread->registers.rsp);
    for (size_t i = 0; !writing->has_failed && !writing->is_in_the_way && i < writing->jumps.count;
         i++) {
        const struct pending_jump *jump = &writing->jumps.items[i];
        writing->has_failed = pwrite(writing->memory, jump->new, sizeof jump->new,
                                     (off_t)jump->address) != sizeof jump->new;
        while (writing->has_failed && i--) {
            jump = &writing->jumps.items[i];
            if (pwrite(writing->memory, jump->old, sizeof jump->old, (off_t)jump->address) < 0)
                break;
        }
    }
}

static bool change(pid_t pid, uint64_t first_list, bool undoes, struct error *error)
{
    struct writing writing = {first_list, undoes, .is_in_the_way = true};
    char *path = xasprintf("/proc/%d/mem", procfs_living_thread(pid));
    writing.memory = open(path, O_RDWR | O_CLOEXEC);
    free(path);
    bool ok = writing.memory >= 0 || FAIL(error, "cannot open its memory: %m");
    for (int i = 0; ok && writing.is_in_the_way && !writing.has_failed && i < TRIES; i++) {
        usleep(i ? PAUSE_US : 0);
        ok = threads_hold(pid, PATIENCE_NS, write_while_held, &writing, error);
    }
    if (ok && writing.has_failed)
        ok = FAIL(error, "its code has changed, or cannot be written");
    else if (ok && writing.is_in_the_way)
        ok = FAIL(error, "a thread stays at the start of one of its functions");
    if (!ok)
        error_add_context(error, "cannot patch the functions of process %d", pid);
    if (writing.memory >= 0)
        close(writing.memory);
    VEC_FREE(writing.jumps);
    map_free(&writing.addresses);
    return ok;
}

#else

/* No plan has a hook for another processor. */
static bool change(pid_t pid, uint64_t first_list, bool undoes, struct error *error)
{
    (void)pid, (void)first_list, (void)undoes, (void)error;
    return true;
}

#endif

bool pending_jumps_write(pid_t pid, uint64_t first_list, struct error *error)
{
    return change(pid, first_list, false, error);
}

bool pending_jumps_undo(pid_t pid, uint64_t first_list, struct error *error)
{
    return change(pid, first_list, true, error);
}
