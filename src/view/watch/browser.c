#include "view/watch/browser.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/chart/chart.h"
#include "view/watch/screen.h"

#include <string.h>
#include <sys/param.h>

/* The share of the chart's height that earns a place a series. */
#define LEAST_SERIES 0.02

static void build_table(struct browser *browser)
{
    struct frame *frame = &browser->frame;
    growth_free(&frame->growth);
    frame->options.trail = browser->keys.items;
    frame->options.depth = browser->keys.count;
    frame->trail = browser->trail.items;
    if (frame->query)
        frame->growth = growth_build(frame->query, browser->has_before ? &browser->before : NULL,
                                     frame->options);
    for (size_t i = 0; browser->followed && i < frame->growth.rows.count; i++)
        if (frame->growth.rows.items[i].key == browser->followed)
            frame->selected = i;
}

static void drop_queries(struct browser *browser)
{
    if (browser->frame.query)
        query_free(&browser->now);
    if (browser->has_before)
        query_free(&browser->before);
    notes_free(&browser->frame.notes);
    timeline_report_free(&browser->frame.report);
    browser->frame.report = (struct timeline_report){0};
}

static void ask(struct browser *browser)
{
    struct frame *frame = &browser->frame;
    drop_queries(browser);
    struct error ignored = {0}; /* what matched nothing then has grown from nothing */
    browser->has_before =
        query_init(&browser->before, browser->baseline, &browser->options, &ignored);
    bool matches = query_init(&browser->now, frame->profile, &browser->options, &browser->mismatch);
    frame->query = matches ? &browser->now : NULL;
    frame->notes = matches ? notes_collect(frame->query) : (struct notes){0};
    if (matches && timeline_report_check(frame->query, &ignored))
        frame->report = timeline_report_build(
            frame->query,
            (struct timeline_report_options){frame->options.by, CHART_MAX_BANDS, LEAST_SERIES});
    build_table(browser);
}

/* The first that the profile has, going through the table of metrics from `start` in steps; with
 * none, "live". */
static const char *find_metric(const struct browser *browser, size_t start, size_t step)
{
    struct error absence = {0};
    for (size_t i = 0; i < METRIC_IDS; i++) {
        const struct metric_info *metric = &metric_table[(start + i * step) % METRIC_IDS];
        if (metric->is_watched &&
            metric_check(browser->frame.profile, browser->options.pool, metric->name, &absence))
            return metric->name;
    }
    return METRIC_LIVE;
}

void browser_show(struct browser *browser, const struct profile *profile,
                  const struct profile *baseline)
{
    browser->frame.profile = profile;
    browser->baseline = baseline;
    browser->frame.baseline_ns = baseline->duration_ns;
    if (!browser->options.metric)
        browser->options.metric = find_metric(browser, METRIC_ID_LIVE, 1);
    ask(browser);
}

static void turn_metric(struct browser *browser, size_t step)
{
    size_t index = metric_named(browser->options.metric)->id;
    browser->options.metric = find_metric(browser, index + step, step);
    ask(browser);
}

/* At the top, the selection stays with whatever comes first. */
static void select_row(struct browser *browser, size_t row)
{
    struct frame *frame = &browser->frame;
    size_t count = frame->growth.rows.count;
    frame->selected = count ? MIN(row, count - 1) : 0;
    browser->followed = frame->selected ? frame->growth.rows.items[frame->selected].key : 0;
}

static void go_in(struct browser *browser)
{
    struct frame *frame = &browser->frame;
    if (frame->selected >= frame->growth.rows.count)
        return;
    const struct growth_row *row = &frame->growth.rows.items[frame->selected];
    if (!row->has_callers)
        return;
    VEC_PUSH(browser->keys, row->key);
    VEC_PUSH(browser->trail,
             (struct trail_step){text_printable(row->place.name, ""), frame->first_row});
    select_row(browser, 0);
    build_table(browser);
}

static void pop_trail(struct browser *browser)
{
    struct trail_step step = browser->trail.items[--browser->trail.count];
    browser->followed = browser->keys.items[--browser->keys.count];
    browser->frame.first_row = step.first_row;
    free(step.name);
}

static void clear_trail(struct browser *browser)
{
    while (browser->trail.count)
        pop_trail(browser);
}

void browser_press(struct browser *browser, int key, size_t height)
{
    struct frame *frame = &browser->frame;
    size_t page = frame_table_rows(frame, height);
    browser->shows_help = !browser->shows_help && (key == '?' || key == 'h');
    if (key == SCREEN_UP || key == 'k' || key == SCREEN_PAGE_UP) {
        select_row(browser,
                   frame->selected - MIN(frame->selected, key == SCREEN_PAGE_UP ? page : 1));
    } else if (key == SCREEN_DOWN || key == 'j' || key == SCREEN_PAGE_DOWN) {
        select_row(browser, frame->selected + (key == SCREEN_PAGE_DOWN ? page : 1));
    } else if (key == SCREEN_HOME || key == SCREEN_END) {
        select_row(browser, key == SCREEN_HOME ? 0 : SIZE_MAX);
    } else if (key == SCREEN_IN) {
        go_in(browser);
    } else if (key == SCREEN_OUT && browser->trail.count) {
        pop_trail(browser);
        build_table(browser);
    } else if (key == 'm' || key == 'M') {
        select_row(browser, 0);
        turn_metric(browser, key == 'm' ? 1 : METRIC_IDS - 1);
    } else if (key == 's') {
        frame->options.order = (frame->options.order + 1) % GROWTH_ORDERS;
        select_row(browser, 0);
        build_table(browser);
    } else if (key == 'b') {
        frame->options.by = (frame->options.by + 1) % BY_NAME;
        clear_trail(browser);
        select_row(browser, 0);
        ask(browser);
    }
}

static void scroll_to_selection(struct frame *frame, size_t page)
{
    size_t count = frame->growth.rows.count;
    frame->selected = count ? MIN(frame->selected, count - 1) : 0;
    size_t last_start = count - MIN(count, page);
    frame->first_row = MIN(MIN(frame->first_row, frame->selected), last_start);
    if (frame->selected >= frame->first_row + page)
        frame->first_row = frame->selected + 1 - page;
}

size_t browser_print(struct browser *browser, const struct terminal *terminal, size_t height)
{
    scroll_to_selection(&browser->frame, frame_table_rows(&browser->frame, height));
    struct frame frame = browser->frame;
    if (!frame.message && !frame.query)
        frame.message = browser->mismatch.message;
    if (!browser->shows_help)
        return print_frame(terminal, height, &frame);
    print_frame_help(terminal, &frame);
    return SIZE_MAX;
}

void browser_free(struct browser *browser)
{
    clear_trail(browser);
    drop_queries(browser);
    growth_free(&browser->frame.growth);
    VEC_FREE(browser->keys);
    VEC_FREE(browser->trail);
}
