#include "view/text/text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/labels.h"
#include "view/common/terminal.h"

#include <string.h>

enum { MAX_CALLER_LINES = 3, MAX_CALLER_WIDTH = 44, MAX_NAME_WIDTH = 16, MAX_GROUPS = 20 };

static size_t indent(const struct terminal *terminal)
{
    return facts_begin(terminal, "").used;
}

void print_stack(const struct terminal *terminal, const struct query *query, struct call call)
{
    const struct profile *profile = query->profile;
    struct places places = {.profile = profile, .by = BY_LINE};
    uint32_t number = places_of_call(&places, call);
    size_t used = print_place(terminal, indent(terminal), &places.all.items[number], BY_LINE),
           lines = 0;
    places_free(&places);
    while (call.stack && !is_main(call_name(profile, call))) {
        const char *callee = call_name(profile, call);
        call = shown_caller(query, call);
        if (!call.stack || strcmp(callee, call_name(profile, call)) == 0)
            continue;
        char *name = shorten_function(call_name(profile, call), MAX_CALLER_WIDTH);
        if (text_width(name) + text_width(" ←  ← …") > terminal_room(terminal, used)) {
            if (lines++ == MAX_CALLER_LINES) {
                terminal_field(terminal, STYLE_FAINT, 0, " ← …");
                free(name);
                break;
            }
            terminal_end_line(terminal);
            used = indent(terminal);
        }
        used += terminal_field(terminal, STYLE_FAINT, 0, " ← ");
        used += terminal_field(terminal, STYLE_PLAIN, 0, name);
        free(name);
    }
    terminal_end_line(terminal);
}

static bool are_alike(const struct profile_sighting *a, const struct profile_sighting *b)
{
    return a->stack == b->stack && a->activity == b->activity;
}

static void print_group(const struct terminal *terminal, const struct query *query,
                        const struct profile_sighting *sighting, uint64_t count)
{
    const struct profile *profile = query->profile;
    const struct profile_thread *thread = &profile->threads.items[sighting->thread];
    const struct profile_process *process = &profile->processes.items[thread->process];
    char *name = shorten_text(profile_text(profile, thread->name ? thread->name : process->name),
                              MAX_NAME_WIDTH);
    bool running = sighting->activity == ACTIVITY_RUNNING;
    terminal_field(terminal, running ? STYLE_FIGURE : STYLE_PLAIN, 0,
                   running ? "  running" : "  blocked");
    terminal_print(terminal, STYLE_STRONG, "  %s", name);
    terminal_print(terminal, STYLE_FAINT, "  thread %u of %u", thread->tid, process->pid);
    if (count > 1)
        terminal_print(terminal, STYLE_FAINT, ", and %s more", figure_count(count - 1).text);
    terminal_end_line(terminal);
    print_stack(terminal, query, charged_call(query, innermost_call(profile, sighting->stack)));
    free(name);
}

void print_sightings(const struct terminal *terminal, const struct query *query, uint32_t point,
                     const struct sightings *sightings)
{
    const struct profile *profile = query->profile;
    const struct profile_sighting *all = sightings->threads.items;
    size_t count = sightings->threads.count, groups = 0, left = count;
    terminal_print(terminal, STYLE_STRONG, "Threads at %s", label_point(query, point).text);
    if (!count)
        terminal_field(terminal, STYLE_PLAIN, 0,
                       profile->sightings.count ? ": none was seen then"
                                                : ": this profile does not have them");
    terminal_end_line(terminal);
    bool *done = xcalloc(count, sizeof *done);
    for (size_t i = 0; i < count && groups < MAX_GROUPS; i++) {
        if (done[i])
            continue;
        size_t alike = 0;
        for (size_t other = i; other < count; other++) {
            done[other] |= are_alike(&all[i], &all[other]);
            alike += are_alike(&all[i], &all[other]);
        }
        print_group(terminal, query, &all[i], alike);
        left -= alike;
        groups++;
    }
    if (left)
        terminal_line(terminal, STYLE_FAINT, "  %s more are in --json", figure_count(left).text);
    free(done);
}
