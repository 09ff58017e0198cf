/* The summary's first lines: what ran, and how it ended. */
#include "view/summary/summary_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/labels.h"

#include <sys/param.h>

enum { MIN_COMMAND_WIDTH = 20, MAX_COMMAND_LINES = 3 };

static char *describe_ending(enum profile_ending ending, uint32_t status)
{
    const char *signal_name = sigabbrev_np((int)status);
    switch (ending) {
    case PROFILE_ENDING_EXIT:
        return xasprintf("exit %u", status);
    case PROFILE_ENDING_SIGNAL:
        return signal_name ? xasprintf("killed by SIG%s", signal_name)
                           : xasprintf("killed by signal %u", status);
    case PROFILE_ENDING_RUNNING:
        return xstrdup("still running");
    default: /* what was recorded was already running, and is not Cairn's child */
        return xstrdup("");
    }
}

static char *join_command(const struct profile *profile)
{
    char *command;
    size_t size;
    FILE *stream = check_allocation(open_memstream(&command, &size));
    for (size_t i = 0; i < profile->command.count; i++) {
        const char *word = profile_text(profile, profile->command.items[i]);
        const char *quote = !*word || strchr(word, ' ') ? "'" : "";
        fprintf(stream, "%s%s%s%s", i ? " " : "", quote, word, quote);
    }
    fclose(stream);
    return check_allocation(command);
}

static void print_run(const struct terminal *terminal, const struct summary *summary)
{
    const struct profile *profile = summary->query->profile;
    char duration[64] = "", cpu[64] = "", processes[64] = "";
    if (summary->duration_ns < profile->duration_ns && summary->query->span.kind != SPAN_RUN)
        snprintf(duration, sizeof duration, " · %.20s of %.20s",
                 figure_duration(summary->duration_ns).text,
                 figure_duration(profile->duration_ns).text);
    else if (profile->duration_ns)
        snprintf(duration, sizeof duration, " · %s", figure_duration(profile->duration_ns).text);
    if (summary->cpu_ns)
        snprintf(cpu, sizeof cpu, " · %s CPU", figure_duration(summary->cpu_ns).text);
    if (summary->process_count > 1)
        snprintf(processes, sizeof processes, " · %s processes",
                 figure_count(summary->process_count).text);
    char *ending = describe_ending(profile->ending, profile->status),
         *command = join_command(profile);
    char *all_facts = xasprintf("%s%s%s", duration, cpu, processes);
    const char *facts = all_facts + (*ending || !*all_facts ? 0 : strlen(" · "));
    size_t room = terminal_room(terminal, text_width(" · ") + strlen(ending) + text_width(facts));
    bool own_line = room < MIN(text_width(command), MIN_COMMAND_WIDTH);
    char *shortened = shorten_text(command, own_line ? terminal->width : room);

    terminal_field(terminal, STYLE_STRONG, 0, shortened);
    if (own_line)
        terminal_end_line(terminal);
    else if (*command && (*ending || *facts))
        terminal_field(terminal, STYLE_PLAIN, 0, " · ");
    bool clean = profile->ending == PROFILE_ENDING_EXIT && !profile->status;
    terminal_field(terminal, clean ? STYLE_PLAIN : STYLE_NOTE, 0, ending);
    terminal_line(terminal, STYLE_PLAIN, "%s", facts);
    free(shortened);
    free(all_facts);
    free(command);
    free(ending);
}

/* The image that --process is about: the last, if it selects one process of several. Or NULL. */
static const struct profile_process *find_chosen_process(const struct summary *summary)
{
    const struct profile *profile = summary->query->profile;
    const struct process_row *last = VEC_LAST(summary->processes.rows);
    if (!summary->query->options.process || !last || profile->processes.count == 1)
        return NULL;
    VEC_EACH (row, summary->processes.rows)
        if (row->process->pid != last->process->pid || row->count > 1)
            return NULL;
    return last->process;
}

/* Its command is often long, and what tells it from others may be anywhere in that. */
static void print_process(const struct terminal *terminal, const struct summary *summary,
                          const struct profile_process *process)
{
    const struct profile *profile = summary->query->profile;
    char *command =
        shorten_text(profile_text(profile, process->title ? process->title : process->command),
                     summary->brief ? MAX_COMMAND_LINES * terminal->width : SIZE_MAX);
    terminal_paragraph(terminal, STYLE_STRONG, 0, "%s", command);
    struct facts facts = {terminal, terminal_print(terminal, STYLE_PLAIN, "pid %u", process->pid)};
    char *ending = describe_ending(process->ending, process->status);
    if (*ending)
        facts_add(&facts, ending, "", "");
    uint64_t start_ns = summary->processes.rows.items[0].process->start_ns;
    char *life = xasprintf("%s of the run's %s",
                           figure_duration(process->end_ns - MIN(start_ns, process->end_ns)).text,
                           figure_duration(profile->duration_ns).text);
    if (profile->duration_ns)
        facts_add(&facts, life, "", "");
    terminal_end_line(terminal);
    free(life);
    free(ending);
    free(command);
}

void print_what_ran(const struct terminal *terminal, const struct summary *summary)
{
    const struct profile_process *chosen = find_chosen_process(summary);
    if (chosen)
        print_process(terminal, summary, chosen);
    else
        print_run(terminal, summary);
}
