/* Random events go through real rings, and the profile must match a model that takes no shortcut.
 */
#include "record/rig.h"

#include "base/memory.h"

enum {
    PROCESSES = 4,
    THREADS = 3,
    STACKS = 6,
    CELLS = THREADS * STACKS,
    MAX_DEPTH = 4,
    ADDRESSES = 200,
    PAGES = 24,
    PAGE_BYTES = 4096,
    FIRST_PAGE = 0x70000000,
};

/* Each ends at the first 0. Several share a beginning. */
static const uint64_t stacks[STACKS][MAX_DEPTH + 1] = {
    {0x400010},
    {0x400010, 0x400020},
    {0x400010, 0x400020, 0x400030},
    {0x400010, 0x400030, 0x400020},
    {0x400010, 0x400020, 0x400020, 0x400020},
    {0x400040, 0x400020},
};

/* The figures of one thread and stack. The first six are a pair for each space. */
enum figure {
    PEAK,
    OWN_PEAK,
    LIVE = 2 * SPACE_FIRST_POOL,
    LEAKED,
    ALLOCS,
    BYTES,
    TEMPORARY,
    SPACETIME,
    SIZES,
    LIFETIMES = SIZES + SIZE_BINS,
    FIGURES = LIFETIMES + LIFETIME_BINS,
};

static const char *const column_names[SIZES] = {
    "peak", "process:peak", "mapped", "process:mapped", "mapped_files", "process:mapped_files",
    "live", "leaked",       "allocs", "bytes",          "temporary",    "spacetime"};

struct figures {
    const char *name;
    bool has_execed;
    uint64_t own_peaks[SPACE_FIRST_POOL];
    __uint128_t cells[CELLS][FIGURES]; /* spacetime is in byte-nanoseconds */
};

struct model_block {
    uint64_t serial; /* 0: none */
    uint64_t size, born;
    unsigned cell;
};

struct model_thread {
    struct rig_thread ring;
    unsigned stack, depth; /* as last sent */
    uint64_t last_serial;
    struct model_block moving;
    unsigned moving_from;
};

struct model_page {
    enum wire_kind kind; /* that mapped it, or 0 */
    unsigned cell;
};

struct model_process {
    pid_t pid;
    size_t image;
    struct model_thread threads[THREADS];
    struct model_block blocks[ADDRESSES];
    struct model_page pages[PAGES];
};

struct model {
    struct rig rig;
    uint64_t seed, last_serial;
    struct model_process processes[PROCESSES];
    VEC(struct figures) images;
    uint64_t peaks[SPACE_FIRST_POOL], peak_time;
};

/* Close together, on odd bytes, or far apart. */
static uint64_t address_of(unsigned index)
{
    return index < 120   ? 0x10000e00 + index * 8
           : index < 150 ? 0x10000e00 + (index - 120) * 2 + 1
                         : (uint64_t)index << 39;
}

/* Adds up what a process holds, from nothing, and returns the total. */
static uint64_t holdings(const struct model_process *process, enum space space,
                         uint64_t cells[CELLS])
{
    memset(cells, 0, CELLS * sizeof *cells);
    for (size_t i = 0; space == SPACE_HEAP && i < ADDRESSES; i++)
        cells[process->blocks[i].cell] += process->blocks[i].size;
    for (size_t i = 0; space == SPACE_HEAP && i < THREADS; i++)
        cells[process->threads[i].moving.cell] += process->threads[i].moving.size;
    for (size_t i = 0; space != SPACE_HEAP && i < PAGES; i++)
        if (process->pages[i].kind == (space == SPACE_FILES ? WIRE_MAP_FILE : WIRE_MAP_ANONYMOUS))
            cells[process->pages[i].cell] += PAGE_BYTES;
    uint64_t total = 0;
    for (size_t cell = 0; cell < CELLS; cell++)
        total += cells[cell];
    return total;
}

static void set_figure(struct figures *image, enum figure figure, const uint64_t cells[CELLS])
{
    for (size_t cell = 0; cell < CELLS; cell++)
        image->cells[cell][figure] = cells[cell];
}

static void look_for_peaks(struct model *model, enum space space)
{
    uint64_t cells[PROCESSES][CELLS], total = 0;
    for (size_t i = 0; i < PROCESSES; i++) {
        struct figures *image = &model->images.items[model->processes[i].image];
        uint64_t own = holdings(&model->processes[i], space, cells[i]);
        total += own;
        if (own > image->own_peaks[space]) {
            image->own_peaks[space] = own;
            set_figure(image, OWN_PEAK + 2 * space, cells[i]);
        }
    }
    if (total <= model->peaks[space])
        return;
    model->peaks[space] = total;
    model->peak_time = space == SPACE_HEAP ? model->rig.now : model->peak_time;
    VEC_EACH (image, model->images)
        set_figure(image, PEAK + 2 * space, (uint64_t[CELLS]){0});
    for (size_t i = 0; i < PROCESSES; i++)
        set_figure(&model->images.items[model->processes[i].image], PEAK + 2 * space, cells[i]);
}

/* From a random stack, whose cell it returns. */
static unsigned send_call(struct model *model, struct model_process *process, unsigned number,
                          enum wire_kind kind, uint64_t address, uint64_t size)
{
    struct model_thread *thread = &process->threads[number];
    unsigned stack = random_below(&model->seed, STACKS), depth = 0, common = 0;
    while (stacks[stack][depth])
        depth++;
    while (common < thread->depth && stacks[stack][common] == stacks[thread->stack][common])
        common++;
    rig_send_call(&model->rig, &thread->ring, kind, address, size,
                  random_below(&model->seed, common + 1), stacks[stack], depth);
    thread->stack = stack;
    thread->depth = depth;
    return number * STACKS + stack;
}

static unsigned bin_of(uint64_t value, uint64_t first_limit, unsigned factor, unsigned bins)
{
    unsigned bin = 0;
    for (uint64_t limit = first_limit; value > limit && bin < bins - 1; limit *= factor)
        bin++;
    return bin;
}

static void allocate(struct model *model, struct model_process *process, unsigned number,
                     unsigned index)
{
    uint64_t *seed = &model->seed;
    uint64_t size = random_below(seed, 4)
                        ? random_below(seed, 300)
                        : (1 << random_below(seed, 16)) + random_below(seed, 3) - 1;
    size = random_below(seed, 500) ? size : size << 24;
    unsigned cell = send_call(model, process, number, WIRE_ALLOCATE, address_of(index), size);
    process->threads[number].last_serial = ++model->last_serial;
    process->blocks[index] = (struct model_block){model->last_serial, size, model->rig.now, cell};
    __uint128_t *figures = model->images.items[process->image].cells[cell];
    figures[ALLOCS]++;
    figures[BYTES] += size;
    figures[SIZES + bin_of(size, 8, 2, SIZE_BINS)]++;
    look_for_peaks(model, SPACE_HEAP);
}

static void count_free(struct model *model, struct model_process *process,
                       struct model_block *block)
{
    __uint128_t *figures = model->images.items[process->image].cells[block->cell];
    uint64_t lifetime = model->rig.now - block->born;
    figures[SPACETIME] += (__uint128_t)block->size * lifetime;
    lifetime -= lifetime ? BLOCK_TIME_STEP / 2 : 0; /* births count in the middle of a step */
    figures[LIFETIMES + bin_of(lifetime, 1000, 10, LIFETIME_BINS)]++;
    figures[TEMPORARY] += process->threads[block->cell / STACKS].last_serial == block->serial;
    *block = (struct model_block){0};
}

static void end_move(struct model *model, struct model_process *process, unsigned number)
{
    struct model_thread *thread = &process->threads[number];
    struct model_block *old = &process->blocks[thread->moving_from];
    bool fails = !old->serial && !random_below(&model->seed, 3);
    for (size_t other = 0; other < THREADS; other++) /* its address has been in use since */
        fails &= other == number || !process->threads[other].moving.serial ||
                 process->threads[other].moving_from != thread->moving_from;
    rig_send(&model->rig, &thread->ring, fails ? WIRE_MOVE_FAILED : WIRE_MOVE_END,
             address_of(thread->moving_from), NULL, 0);
    if (fails) {
        *old = thread->moving;
        thread->moving = (struct model_block){0};
    } else {
        count_free(model, process, &thread->moving);
    }
}

static void use_heap(struct model *model, struct model_process *process, unsigned number)
{
    struct model_thread *thread = &process->threads[number];
    const struct model_thread *other = &process->threads[(number + 1) % THREADS];
    unsigned index = random_below(&model->seed, random_below(&model->seed, 2) ? ADDRESSES : 3);
    if (other->moving.serial && random_below(&model->seed, 2))
        index = other->moving_from;
    struct model_block *block = &process->blocks[index];
    if (!block->serial) {
        allocate(model, process, number, index);
    } else if (random_below(&model->seed, 3)) {
        rig_send(&model->rig, &thread->ring, WIRE_FREE, address_of(index), NULL, 0);
        count_free(model, process, block);
    } else {
        rig_send(&model->rig, &thread->ring, WIRE_MOVE_BEGIN, address_of(index), NULL, 0);
        thread->moving = *block;
        thread->moving_from = index;
        *block = (struct model_block){0};
    }
}

static void change_pages(struct model *model, struct model_process *process, unsigned number,
                         enum wire_kind kind, enum wire_kind result, size_t first, size_t count)
{
    unsigned cell = send_call(model, process, number, kind, FIRST_PAGE + first * PAGE_BYTES,
                              count * PAGE_BYTES);
    for (struct model_page *page = process->pages + first; count--; page++)
        if (kind == WIRE_PERMIT   ? page->kind == WIRE_MAP_RESERVED
            : kind == WIRE_FORBID ? page->kind == WIRE_MAP_ANONYMOUS
                                  : kind != WIRE_REMAP_END || result)
            *page = (struct model_page){result, cell};
}

static void use_mappings(struct model *model, struct model_process *process, unsigned number)
{
    static const enum wire_kind changes[][2] = {
        {WIRE_MAP_ANONYMOUS, WIRE_MAP_ANONYMOUS},
        {WIRE_MAP_RESERVED, WIRE_MAP_RESERVED},
        {WIRE_MAP_FILE, WIRE_MAP_FILE},
        {WIRE_MAP_FOR_ALLOCATOR, WIRE_MAP_FOR_ALLOCATOR},
        {WIRE_PERMIT, WIRE_MAP_ANONYMOUS},
        {WIRE_FORBID, WIRE_MAP_RESERVED},
        {WIRE_UNMAP},
        {WIRE_REMAP_BEGIN},
    };
    uint64_t *seed = &model->seed;
    const enum wire_kind *change = changes[random_below(seed, COUNT_OF(changes))];
    size_t first = random_below(seed, PAGES), count = 1 + random_below(seed, PAGES - first);
    struct model_page before[PAGES];
    memcpy(before, process->pages, sizeof before);
    change_pages(model, process, number, change[0], change[1], first, count);
    if (change[0] == WIRE_REMAP_BEGIN && random_below(seed, 3)) {
        size_t to = random_below(seed, PAGES);
        change_pages(model, process, number, WIRE_REMAP_END, before[first].kind, to,
                     1 + random_below(seed, PAGES - to));
    } else if (change[0] == WIRE_REMAP_BEGIN) {
        change_pages(model, process, number, WIRE_REMAP_FAILED, 0, first, count);
        memcpy(process->pages, before, sizeof before);
    }
    look_for_peaks(model, SPACE_MAPPED);
    look_for_peaks(model, SPACE_FILES);
}

static void begin_image(struct model *model, struct model_process *process, pid_t pid)
{
    static const char *const names[] = {"first", "second", "third"};
    const char *name = names[random_below(&model->seed, COUNT_OF(names))];
    *process = (struct model_process){
        .pid = pid, .image = VEC_PUSH(model->images, (struct figures){.name = name})};
    for (unsigned i = 0; i < THREADS; i++)
        rig_begin_thread(&model->rig, &process->threads[i].ring, process->image + 1, pid, i);
    rig_introduce(&model->rig, &process->threads[0].ring, name);
}

/* Counts what a process still holds at `time`. */
static void count_holdings(struct model *model, const struct model_process *process, uint64_t time,
                           bool leaks)
{
    for (size_t i = 0; i < ADDRESSES + THREADS; i++) {
        struct model_block block =
            i < ADDRESSES ? process->blocks[i] : process->threads[i - ADDRESSES].moving;
        __uint128_t *figures = model->images.items[process->image].cells[block.cell];
        figures[SPACETIME] += (__uint128_t)block.size * (time - block.born);
        figures[LIVE] += block.size;
        figures[LEAKED] += leaks ? block.size : 0;
    }
}

/* By exit, by exec or by being killed. Returns the pid if the process lives on. */
static pid_t end_image(struct model *model, struct model_process *process, bool may_exec)
{
    struct rig_thread *ring = &process->threads[0].ring;
    unsigned ending = random_below(&model->seed, may_exec ? 8 : 2);
    struct wire_exec note = {(uint32_t)process->pid, EXEC_FOLLOWED, "next"};
    if (ending > 1)
        rig_send_metadata(&model->rig, ring, WIRE_EXEC, &note, note.path);
    else
        rig_send(&model->rig, ring, ending ? WIRE_EXIT : WIRE_UNLOAD, 0, NULL, 0);
    count_holdings(model, process, model->rig.now, true);
    model->images.items[process->image].has_execed = ending > 1;
    if (ending > 1)
        return process->pid;
    rig_kill_process(process->pid);
    return 0;
}

static void play(struct model *model, unsigned steps, unsigned steps_per_image)
{
    rig_open(&model->rig);
    for (size_t i = 0; i < PROCESSES; i++)
        begin_image(model, &model->processes[i], rig_start_process());
    for (uint64_t *seed = &model->seed; steps--;) {
        struct model_process *process = &model->processes[random_below(seed, PROCESSES)];
        unsigned number = random_below(seed, THREADS);
        if (!random_below(seed, steps_per_image)) {
            pid_t pid = end_image(model, process, true);
            begin_image(model, process, pid ? pid : rig_start_process());
        } else if (process->threads[number].moving.serial) {
            end_move(model, process, number);
        } else {
            (random_below(seed, 8) ? use_heap : use_mappings)(model, process, number);
        }
        if (!random_below(seed, 150))
            drain_round(&model->rig.drain);
    }
}

static unsigned cell_of(const struct model *model, const struct profile *profile, size_t row)
{
    uint64_t frames[2 * MAX_DEPTH + 1] = {0};
    size_t first = MAX_DEPTH;
    for (uint32_t node = profile->rows.items[row].stack; node && first;
         node = profile->stacks.items[node].parent)
        frames[--first] =
            model->rig.ledger.stacks.locations.items[profile->stacks.items[node].location].address +
            1;
    unsigned stack = 0;
    while (stack < STACKS && memcmp(stacks[stack], frames + first, sizeof *stacks) != 0)
        stack++;
    assert_true(stack < STACKS);
    string_id thread = profile->threads.items[profile->rows.items[row].thread].name;
    return (unsigned)(*profile_text(profile, thread) - '0') * STACKS + stack;
}

static __uint128_t *figures_of(const struct model *model, const struct profile *profile, size_t row,
                               struct figures *processes)
{
    uint32_t process = profile->threads.items[profile->rows.items[row].thread].process;
    return processes[process].cells[cell_of(model, profile, row)];
}

static struct figures *read_profile(const struct model *model, const struct profile *profile)
{
    struct figures *processes = xcalloc(profile->processes.count, sizeof *processes);
    for (enum figure figure = 0; figure < SIZES; figure++) {
        const int64_t *values = profile_find_column(profile, column_names[figure])->values;
        for (size_t row = 0; row < profile->rows.count; row++)
            figures_of(model, profile, row, processes)[figure] += (uint64_t)values[row];
    }
    VEC_EACH (histogram, profile->histograms) {
        bool is_sizes = strcmp(profile_text(profile, histogram->name), HISTOGRAM_SIZES) == 0;
        VEC_EACH (cell, histogram->cells)
            figures_of(model, profile, cell->row,
                       processes)[(is_sizes ? SIZES : LIFETIMES) + cell->bin] += cell->count;
    }
    return processes;
}

/* An image's own row, or else the last of its name and ending. */
static size_t process_of(const struct profile *profile, size_t index, const struct figures *image)
{
    size_t found = 0;
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if ((process->ending == PROFILE_ENDING_EXEC) != image->has_execed)
            continue;
        if (strtoul(profile_text(profile, process->command), NULL, 10) == index + 1)
            return i;
        found = strcmp(profile_text(profile, process->name), image->name) == 0 ? i : found;
    }
    return found;
}

static void add_image(struct figures *sum, const struct figures *image)
{
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        bool is_own_peak = figure < LIVE && figure % 2;
        if (is_own_peak && image->own_peaks[figure / 2] <= sum->own_peaks[figure / 2])
            continue;
        if (is_own_peak)
            sum->own_peaks[figure / 2] = image->own_peaks[figure / 2];
        for (size_t cell = 0; cell < CELLS; cell++)
            sum->cells[cell][figure] =
                image->cells[cell][figure] + (is_own_peak ? 0 : sum->cells[cell][figure]);
    }
}

/* Returns how many rows of processes there are. */
static size_t compare(struct model *model)
{
    struct snapshot snapshot;
    snapshot_take(&snapshot, &(struct snapshot_sources){&model->rig.ledger, model->rig.monitor,
                                                        .is_final = true});
    struct profile *profile = &snapshot.profile;
    VEC_EACH (note, profile->notes)
        fail_msg("%s", note->text);
    assert_int_equal(profile->lost_events, 0);
    assert_int_equal(profile->peak_ns, model->peak_time);

    size_t count = profile->processes.count, images = 0;
    struct figures *found = read_profile(model, profile), *wanted = xcalloc(count, sizeof *wanted);
    for (size_t i = 0; i < model->images.count; i++)
        add_image(&wanted[process_of(profile, i, &model->images.items[i])],
                  &model->images.items[i]);
    for (size_t i = 0; i < count * CELLS * FIGURES; i++) {
        size_t process = i / FIGURES / CELLS, cell = i / FIGURES % CELLS, figure = i % FIGURES;
        uint64_t value = (uint64_t)found[process].cells[cell][figure];
        __uint128_t right = wanted[process].cells[cell][figure];
        right = figure == SPACETIME ? right / 1000000 : right;
        if (value != right && (figure != SPACETIME || value != right + 1)) /* it is rounded */
            fail_msg("process %zu, cell %zu, figure %zu is %zu, not %zu", process, cell, figure,
                     (size_t)value, (size_t)right);
    }
    VEC_EACH (process, profile->processes)
        images += process->count;
    assert_int_equal(images, model->images.count);
    free(found);
    free(wanted);
    profile_free(profile);
    rig_close(&model->rig);
    VEC_FREE(model->images);
    return count;
}

TEST(running_and_ended_images_match_the_model)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct model model = {.seed = seed};
        play(&model, seed * seed * 30, 1500);
        drain_round(&model.rig.drain);
        for (size_t i = 0; i < PROCESSES; i++)
            count_holdings(&model, &model.processes[i], model.rig.ledger.now, false);
        size_t images = model.images.count;
        assert_int_equal(compare(&model), images);
        for (size_t i = 0; i < PROCESSES; i++)
            rig_kill_process(model.processes[i].pid);
    }
}

TEST(folded_images_match_the_model)
{
    for (uint64_t seed = 1; seed <= 2; seed++) {
        struct model model = {.seed = seed};
        play(&model, 50000, 25);
        for (size_t i = 0; i < PROCESSES; i++)
            end_image(&model, &model.processes[i], false);
        drain_round(&model.rig.drain);
        size_t images = model.images.count;
        assert_true(compare(&model) < images * 2 / 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_and_ended_images_match_the_model),
        cmocka_unit_test(folded_images_match_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
