/* The summary's lines about waiting. */
#include "view/summary/summary_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/text/lock_text.h"
#include "view/text/text.h"

#include <sys/param.h>

enum { MAX_NAME_WIDTH = 32 };
#define LEAST_SHARE 0.02

static void print_headline(const struct terminal *terminal, const struct waiting *waiting,
                           bool brief)
{
    struct facts facts = facts_begin(terminal, "Wait");
    bool is_told[WAIT_KINDS] = {0};
    for (size_t told = 0; told < WAIT_KINDS; told++) {
        enum wait_kind most = 0;
        for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
            if (is_told[most] ||
                (!is_told[kind] && waiting->by_kind[kind] > waiting->by_kind[most]))
                most = kind;
        if (share_of(waiting->by_kind[most], waiting->total) < LEAST_SHARE)
            break;
        is_told[most] = true;
        facts_offer(&facts, brief && told > 1, "",
                    figure_value(waiting->by_kind[most], PROFILE_UNIT_MICROSECONDS).text,
                    wait_words[most].phrase);
    }
    if (share_of(waiting->idle, waiting->total) >= LEAST_SHARE)
        facts_offer(&facts, brief, "", figure_value(waiting->idle, PROFILE_UNIT_MICROSECONDS).text,
                    " more in idle threads");
    terminal_end_line(terminal);
}

/* Takes the text, and leaves it out unless it fits. Returns the columns used in all. */
static size_t offer(const struct terminal *terminal, size_t used, char *text)
{
    if (text_width(text) <= terminal_room(terminal, used))
        used += terminal_field(terminal, STYLE_FAINT, 0, text);
    free(text);
    return used;
}

static void print_remarks(const struct terminal *terminal, const struct summary *summary,
                          const struct waiting_row *row, size_t used)
{
    const struct lock_holding *holding =
        row->kind == WAIT_LOCK ? locks_main_holder(&summary->locks, &row->place) : NULL;
    if (*row->lock) {
        char *name = shorten_function(row->lock, MAX_NAME_WIDTH);
        used = offer(terminal, used, xasprintf("  for %s", name));
        free(name);
    }
    if (holding && holding->is_holder_known) {
        char *name = shorten_function(holding->holder.place.name, MAX_NAME_WIDTH);
        used = offer(terminal, used, xasprintf("  held by %s", name));
        free(name);
    }
    if (row->thread_count > 1)
        offer(terminal, used, xasprintf("  %s threads", figure_count(row->thread_count).text));
}

void print_waiting(const struct terminal *terminal, const struct summary *summary, int value_width)
{
    const struct waiting *waiting = &summary->waiting;
    struct cost_columns columns = cost_columns_for(PROFILE_UNIT_MICROSECONDS, waiting->total);
    columns.value_width = MAX(columns.value_width + 1, value_width);
    size_t count = 0, kind_width = 0;
    while (count < MIN(waiting->rows.count, summary->waiting_places) &&
           (!count || share_of(waiting->rows.items[count].value, waiting->total) >= LEAST_SHARE)) {
        kind_width =
            MAX(kind_width, text_width(wait_words[waiting->rows.items[count].kind].column));
        count++;
    }
    terminal_end_line(terminal);
    print_headline(terminal, waiting, summary->brief);
    for (const struct waiting_row *row = waiting->rows.items; row < waiting->rows.items + count;
         row++) {
        size_t used = print_cost(terminal, &columns, STYLE_FIGURE, row->value);
        used += terminal_field(terminal, STYLE_PLAIN, -(int)kind_width - 2,
                               wait_words[row->kind].column);
        print_remarks(terminal, summary, row, print_place(terminal, used, &row->place, BY_LINE));
        terminal_end_line(terminal);
    }
}
