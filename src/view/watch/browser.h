/* What `cairn watch` shows of its profiles, and how keys change that. */
#pragma once

#include "view/watch/frame.h"

/* Set the first two members, then call browser_show. It holds pointers into itself. */
struct browser {
    struct query_options options; /* without a metric: "live", or else "cpu" or "wall" */
    struct frame frame;           /* its pid and options.by; the caller keeps state and message */

    const struct profile *baseline;
    struct query now, before;
    bool has_before;
    struct error mismatch; /* why frame.query is NULL */
    VEC(place_key) keys;
    VEC(struct trail_step) trail;
    place_key followed; /* the place that the selection stays with; 0 keeps it at its row */
    bool shows_help;
};

/* Growth is counted from `baseline`. Both must last until the next call, or browser_free. */
void browser_show(struct browser *browser, const struct profile *profile,
                  const struct profile *baseline);

/* Takes a character or an enum screen_key. Other keys than its own only close the help. */
void browser_press(struct browser *browser, int key, size_t height);

/* As print_frame. */
size_t browser_print(struct browser *browser, const struct terminal *terminal, size_t height);

void browser_free(struct browser *browser);
