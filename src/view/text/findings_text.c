#include "view/text/text.h"

#include "base/memory.h"
#include "profile/aliases/aliases.h"
#include "view/common/command_text.h"
#include "view/common/labels.h"
#include "view/text/holder_text.h"
#include "view/text/lock_text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { INDENT = 2, MAX_NAME_WIDTH = 48 };

#define BYTES(value) figure_bytes((uint64_t)(value)).text
#define COUNT(value) figure_count((uint64_t)(value)).text

/* Empty, or a space and a sentence. */
static char *describe_remedy(const struct finding *finding)
{
    const char *call = finding->release_call ? finding->release_call : "the allocator";
    const char *verb = finding->release_call ? "would" : "could";
    struct figure gain = figure_bytes((uint64_t)finding->gain);
    switch (finding->remedy) {
    case REMEDY_RELEASE:
        return xasprintf(" %s would return about %s.", call, gain.text);
    case REMEDY_ONE_ARENA:
        return xasprintf(
            " Threads' arenas keep %s of it. Run with MALLOC_ARENA_MAX=1, and %s would "
            "return about %s.",
            BYTES(finding->account->breakdown.arena_tops), call, gain.text);
    case REMEDY_MOVE_LINE:
        return xasprintf(" Allocate them apart from short-lived blocks, and %s %s return about %s.",
                         call, verb, gain.text);
    case REMEDY_MOVE_ALL:
        return xasprintf(" Copy all long-lived blocks together, or allocate them apart, and %s %s "
                         "return about %s.",
                         call, verb, gain.text);
    default:
        return xstrdup("");
    }
}

static char *describe_at(const struct profile *profile, const struct finding *finding,
                         const char *place)
{
    const char *process = finding->process ? process_label(profile, finding->process) : "";
    const char *about = profile->sample_bytes ? "about " : "";
    switch (finding->kind) {
    case FINDING_GROWTH:
        return xasprintf("%s grows steadily, by %s%s a second, and still holds %s%s %s.", place,
                         about, BYTES(1e9 * share_of(finding->bytes, (int64_t)finding->ns)), about,
                         BYTES(finding->whole),
                         profile->ending == PROFILE_ENDING_RUNNING ? "now" : "at the end");
    case FINDING_SHORT_LIVED:
        return xasprintf("%s allocates %s blocks of about %s and frees each at once: %s of all "
                         "allocations. Reuse one.",
                         place, COUNT(finding->count), BYTES(finding->bytes),
                         figure_percent(finding->count, finding->whole).text);
    case FINDING_REALLOCS:
        return xasprintf("%s grows blocks by about %s at a time, in %s reallocs that may copy %s. "
                         "Double the capacity instead.",
                         place, BYTES(finding->whole / finding->count), COUNT(finding->count),
                         BYTES(finding->bytes));
    case FINDING_RETAINED:
        return xasprintf("%s freed %s, but the allocator keeps %s: at %s the heap is %s and RSS "
                         "%s.",
                         place, BYTES(finding->count), BYTES(finding->bytes),
                         figure_duration(finding->ns).text, BYTES(finding->heap),
                         BYTES(finding->whole));
    case FINDING_PINNED:
        return xasprintf(
            "At %s, scattered blocks pin %s of free memory in an RSS of %s. %s pins %s "
            "of that, with blocks of %s in all.",
            figure_duration(finding->ns).text, BYTES(finding->count), BYTES(finding->whole), place,
            figure_percent(MIN(finding->bytes, finding->count), finding->count).text,
            BYTES(finding->heap));
    case FINDING_OVERHEAD:
        return xasprintf("The allocator takes %s of %s's %s for headers, padding and gaps, beside "
                         "a heap of %s. %s holds the most, %s.",
                         BYTES(finding->bytes), process, BYTES(finding->whole),
                         BYTES(finding->heap), place, BYTES(finding->count));
    case FINDING_HOLDER:
        return xasprintf(
            "%s keeps %s alive, %s of the heap %s. %s allocated %s of that.", finding->holder,
            BYTES(finding->bytes), figure_percent(finding->bytes, finding->whole).text,
            label_moment(finding->is_near_peak ? MOMENT_PEAK : MOMENT_END, profile), place,
            finding->count == finding->bytes ? "all"
                                             : figure_percent(finding->count, finding->bytes).text);
    case FINDING_CONTENTION:
    case FINDING_DEADLOCK:
        return describe_lock_finding(finding, place);
    default:
        return xasprintf("malloc is %s of %s's resident memory; %s maps %s itself.",
                         figure_percent(finding->heap, finding->whole).text, process, place,
                         BYTES(finding->bytes));
    }
}

char *describe_finding(const struct profile *profile, const struct finding *finding)
{
    char *place = label_place(&finding->place, MAX_NAME_WIDTH);
    char *facts = describe_at(profile, finding, place), *remedy = describe_remedy(finding);
    char *text = xasprintf("%s%s", facts, remedy);
    free(remedy);
    free(facts);
    free(place);
    return text;
}

/* By its name, unless another process has that too. */
static void add_process(char **line, const struct profile *profile,
                        const struct profile_process *process)
{
    bool ambiguous = !process->name;
    VEC_EACH (other, profile->processes)
        ambiguous |= other->name == process->name && other->pid != process->pid;
    char pid[16];
    snprintf(pid, sizeof pid, "%" PRIu32, process->pid);
    command_add(line, "--process");
    command_add(line, ambiguous ? pid : profile_text(profile, process->name));
}

char *finding_command(const struct query *query, const struct finding *finding, const char *path)
{
    static const char *const starts[] = {
        [FINDING_GROWTH] = "cairn timeline",
        [FINDING_SHORT_LIVED] = "cairn tree --callers --lines --metric temporary",
        [FINDING_REALLOCS] = "cairn tree --callers --lines --metric reallocs",
        [FINDING_RETAINED] = "cairn timeline",
        [FINDING_OVERHEAD] = "cairn top --by line --histograms -n 3",
        [FINDING_MAPPINGS] = "cairn top --metric mapped",
        [FINDING_HOLDER] = "cairn holders",
        [FINDING_PINNED] = "cairn top --by line --metric pinned",
        [FINDING_CONTENTION] = "cairn locks",
        [FINDING_DEADLOCK] = "cairn locks",
    };
    const struct query_options *options = &query->options;
    bool lacks_timeline = finding->kind == FINDING_GROWTH && !query->profile->points.count;
    char *line = xstrdup(lacks_timeline ? "cairn tree --callers --lines --metric live"
                                        : starts[finding->kind]);
    const struct profile_account *account = finding->account;
    if (finding->kind == FINDING_PINNED &&
        account != profile_main_account(query->profile, account->process, METRIC_ID_PINNED)) {
        char when[32];
        snprintf(when, sizeof when, "%.3fs", (double)finding->ns / 1e9);
        command_add(&line, "--at");
        command_add(&line, account->moment == PAGES_AT_PEAK ? "peak" : when);
    }
    if (!finding->process && finding->kind != FINDING_RETAINED && finding->kind != FINDING_HOLDER &&
        !finding->lock && *finding->place.name != '[')
        command_add_focus(&line, query->profile, finding->place.name);
    if (finding->process && query->profile->processes.count > 1) {
        add_process(&line, query->profile, finding->process);
    } else if (options->process) {
        command_add(&line, "--process");
        command_add(&line, options->process);
    }
    for (size_t i = 0; !finding->lock && i < options->alloc_fn_count; i++) {
        command_add(&line, "--alloc-fn");
        command_add(&line, options->alloc_fns[i]);
    }
    if (options->keep_wrappers)
        command_add(&line, "--keep-wrappers");
    command_add_mine(&line, &options->mine);
    command_add_path(&line, path);
    return line;
}

void print_findings(const struct terminal *terminal, const struct findings *findings,
                    const char *path)
{
    if (!findings->count)
        return;
    terminal_end_line(terminal);
    terminal_line(terminal, STYLE_STRONG, "Worth a look");
    for (size_t i = 0; i < findings->count; i++) {
        char *text = describe_finding(findings->query->profile, &findings->items[i]);
        char *command = finding_command(findings->query, &findings->items[i], path);
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT, "%s", text);
        /* On one line however long it is, so that it can be pasted. */
        terminal_line(terminal, STYLE_SOURCE, "%*s%s", 2 * INDENT, "", command);
        free(command);
        free(text);
    }
}
