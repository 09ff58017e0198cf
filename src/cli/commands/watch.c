#include "base/memory.h"
#include "cli/common/reading.h"
#include "cli/common/running.h"
#include "control/poller.h"
#include "view/common/labels.h"
#include "view/watch/browser.h"
#include "view/watch/screen.h"

#include <sys/param.h>

static const struct option_spec option_interval = {
    .name = "interval",
    .value = "TIME",
    .help = "take a snapshot this often (1s), or less often if they are costly"};

enum { DEFAULT_INTERVAL_NS = 1000000000, MIN_INTERVAL_NS = 10000000 };
enum { NEWS_LOOK_MS = 50, MIN_TEXT_WIDTH = 40 };

struct watch {
    struct poller *poller;
    struct poller_news news;
    struct taken_snapshot *shown, *baseline; /* which may be one */
    bool is_paused;
    char *message; /* about the last key; or NULL */
    struct browser browser;
};

static void show(struct watch *watch, struct taken_snapshot *shown, struct taken_snapshot *baseline)
{
    browser_show(&watch->browser, &shown->profile, &baseline->profile);
    if (watch->shown != shown && watch->shown != watch->baseline)
        taken_snapshot_free(watch->shown);
    if (watch->baseline != baseline)
        taken_snapshot_free(watch->baseline);
    watch->shown = shown;
    watch->baseline = baseline;
}

static void draw(struct watch *watch)
{
    static const char *const states[] = {[POLLER_SUSPENDED] = "stopped",
                                         [POLLER_FAILING] = "no snapshot",
                                         [POLLER_ENDED] = "ended",
                                         [POLLER_RUNNING] = "paused"};
    enum poller_state state = watch->news.state;
    char *pace = xasprintf("every %s", figure_duration(watch->news.period_ns).text);
    struct frame *frame = &watch->browser.frame;
    frame->is_state_unusual = state != POLLER_RUNNING || watch->is_paused;
    frame->state = frame->is_state_unusual ? states[state] : pace;
    frame->message = watch->message;
    if (!frame->message && state == POLLER_ENDED)
        frame->message = "The recording has ended. This is the last snapshot, not its profile.";
    else if (!frame->message && state == POLLER_FAILING)
        frame->message = watch->news.error.message;

    char *text;
    size_t length;
    struct screen_size size = screen_size();
    struct terminal terminal = {check_allocation(open_memstream(&text, &length)),
                                MAX(size.width, MIN_TEXT_WIDTH), true};
    size_t highlight = browser_print(&watch->browser, &terminal, size.height);
    fclose(terminal.stream);
    screen_show(check_allocation(text), highlight);
    free(text);
    free(pace);
}

static char *save(const struct remote_snapshot *snapshot)
{
    struct error error;
    char *path = remote_snapshot_path(snapshot);
    char *message = remote_snapshot_save(snapshot, path, &error) ? xasprintf("Saved %s.", path)
                                                                 : xstrdup(error.message);
    free(path);
    return message;
}

static void press(struct watch *watch, int key)
{
    free(watch->message);
    watch->message = key == 'w' ? save(&watch->shown->file) : NULL;
    if (key == 'g')
        show(watch, watch->shown, watch->shown);
    if (key == 'p' || key == ' ') {
        watch->is_paused = !watch->is_paused;
        poller_pause(watch->poller, watch->is_paused);
    }
    browser_press(&watch->browser, key, screen_size().height);
}

/* Returns whether the screen has changed. */
static bool take_news(struct watch *watch)
{
    struct poller_news news = poller_read(watch->poller);
    bool is_new_state = news.state != watch->news.state;
    watch->news = news;
    if (is_new_state) {
        free(watch->message);
        watch->message = NULL;
    }
    if (news.taken && !watch->is_paused)
        show(watch, news.taken, watch->baseline);
    else
        taken_snapshot_free(news.taken);
    return is_new_state || news.taken;
}

static void interact(struct watch *watch)
{
    draw(watch);
    for (int key; (key = screen_wait_for_key(NEWS_LOOK_MS)) != SCREEN_GONE && key != 'q';) {
        if (key != SCREEN_NO_KEY && key != SCREEN_RESIZED)
            press(watch, key);
        if (take_news(watch) || key != SCREEN_NO_KEY)
            draw(watch);
    }
}

static bool watch_recording(struct watch *watch, const struct remote *remote, uint64_t interval_ns,
                            struct error *error)
{
    struct taken_snapshot *first = taken_snapshot_take(remote, error);
    if (!first)
        return false;
    /* A pool or a function may yet appear, but a metric cannot. */
    bool is_open = metric_check(&first->profile, NULL, watch->browser.options.metric, error) &&
                   screen_open(error);
    watch->browser.frame.pid = first->file.answer.pid;
    show(watch, first, first);
    if (is_open) {
        watch->poller = poller_start(remote, interval_ns);
        watch->news.period_ns = interval_ns;
        interact(watch);
        screen_close();
        poller_stop(watch->poller);
    }
    browser_free(&watch->browser);
    if (watch->shown != watch->baseline)
        taken_snapshot_free(watch->shown);
    taken_snapshot_free(watch->baseline);
    free(watch->message);
    return is_open;
}

static int run_watch(const struct arguments *arguments, struct error *error)
{
    uint64_t interval_ns = DEFAULT_INTERVAL_NS;
    if (!arguments_duration(arguments, &option_interval, &interval_ns, error) ||
        !reading_check_patterns(arguments, error))
        return STATUS_USAGE;
    struct remote remote;
    int status = running_find(&remote, arguments, error);
    if (status != STATUS_OK)
        return status;
    text_list alloc_fns;
    struct watch watch = {.browser.frame.options.by =
                              (enum grouping)arguments_choice(arguments, &option_by),
                          .browser.options = reading_options(arguments, &alloc_fns)};
    bool succeeded = watch_recording(&watch, &remote, MAX(interval_ns, MIN_INTERVAL_NS), error);
    VEC_FREE(alloc_fns);
    return succeeded ? STATUS_OK : STATUS_FAILURE;
}

const struct command watch_command = {
    .name = "watch",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "show a program that is being recorded, live",
    .description = "Fills the terminal with a chart and the places that hold the most, with their "
                   "growth. It starts with the metric 'live'. Press ? for the keys and q to quit; "
                   "the recording goes on." ABOUT_PID,
    .examples =
        TEXTS("cairn watch $(pgrep -n server)", "cairn watch 4711 --metric cpu --by thread"),
    .options =
        OPTIONS(&option_interval, &option_by, &option_metric, &option_process, &option_thread,
                MINE_OPTIONS, &option_focus, &option_ignore, &option_alloc_fn,
                &option_keep_wrappers, &option_keep_plumbing, &option_pool),
    .run = run_watch,
};
