#include "view/json/json.h"

#include "view/text/lock_text.h"

#include <inttypes.h>

enum { MAX_FRAMES = 128 };

/* A line, with the stack that leads to it. */
static json_object *new_party(const struct profile *profile, const struct lock_party *party)
{
    json_object *object = json_new_bare_place(&party->place);
    json_object *callers = json_put_array(object, "callers");
    struct places lines = {.profile = profile, .by = BY_LINE};
    struct call call = party->call;
    for (int i = 0; i < MAX_FRAMES && call.stack && (call = caller_of(profile, call)).stack; i++) {
        uint32_t line = places_of_call(&lines, call);
        json_append(callers, json_new_bare_place(&lines.all.items[line]));
    }
    places_free(&lines);
    return object;
}

static json_object *new_stuck_thread(const struct profile *profile,
                                     const struct stuck_thread *stuck)
{
    const struct profile_wait *wait = stuck->wait;
    json_object *object = json_new_object();
    char address[24], *text = describe_stuck_thread(profile, stuck);
    snprintf(address, sizeof address, "0x%" PRIx64, wait->lock_address);
    json_put_number(object, "tid", wait->tid);
    json_put_text(object, "thread", profile_text(profile, stuck->thread->name));
    json_put_text(object, "waits_for", wait_kind_names[wait_known_kind(wait)]);
    json_put_text(object, "lock", profile_text(profile, wait->lock));
    json_put_text(object, "lock_address", wait->lock_address ? address : NULL);
    json_put_number_if(object, "holder_tid", wait->holder_tid, wait->holder_tid);
    json_put_flag(object, "holder_ended", wait->has_holder_ended);
    json_put_text(object, "text", text);
    json_put(object, "at", new_party(profile, &stuck->party));
    free(text);
    return object;
}

static void put_deadlocks(json_object *document, const struct locks *locks)
{
    json_object *deadlocks = json_put_array(document, "deadlocks");
    VEC_EACH (deadlock, locks->deadlocks) {
        json_object *object = json_append(deadlocks, json_new_object());
        json_put_number(object, "pid", deadlock->process->pid);
        json_put_flag(object, "cycle", deadlock->is_cycle);
        json_object *threads = json_put_array(object, "threads");
        VEC_EACH (stuck, deadlock->threads)
            json_append(threads, new_stuck_thread(locks->query->profile, stuck));
    }
}

static json_object *new_holding(const struct profile *profile, const struct lock_holding *holding,
                                size_t max_waiters)
{
    json_object *object = json_new_object();
    json_put_text(object, "lock", holding->lock);
    json_put_signed(object, "value", holding->value);
    json_put_flag(object, "holder_known", holding->is_holder_known);
    json_put(object, "holder", new_party(profile, &holding->holder));
    json_put_text(object, "holder_waits_for",
                  holding->holder_wait ? wait_kind_names[holding->holder_wait] : NULL);
    json_object *waiters = json_put_array(object, "waiters");
    for (size_t i = 0; i < holding->pairs.count && (!max_waiters || i < max_waiters); i++)
        json_put_signed(json_append(waiters, new_party(profile, &holding->pairs.items[i].waiter)),
                        "value", holding->pairs.items[i].value);
    return object;
}

void json_put_locks(json_object *document, const struct locks *locks, size_t max_count,
                    double threshold)
{
    json_object *holders = json_put_array(document, "holders");
    int64_t rest = locks->total;
    VEC_EACH (holding, locks->holdings) {
        if ((max_count && holding == locks->holdings.items + max_count) ||
            share_of(holding->value, locks->total) < threshold)
            break;
        json_append(holders, new_holding(locks->query->profile, holding, max_count));
        rest -= holding->value;
    }
    json_put_signed(document, "other_value", rest);
    put_deadlocks(document, locks);
}

static json_object *new_waiting(const struct waiting *waiting, size_t max_rows)
{
    json_object *object = json_new_object();
    json_put_unit(object, PROFILE_UNIT_MICROSECONDS);
    json_put_flag(object, "explains_run", waiting->explains_run);
    json_put_signed(object, "total", waiting->total);
    json_put_signed(object, "idle", waiting->idle);
    json_object *kinds = json_put(object, "by_kind", json_new_object());
    for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
        json_put_signed(kinds, wait_kind_names[kind], waiting->by_kind[kind]);
    json_object *places = json_put_array(object, "places");
    for (size_t i = 0; i < waiting->rows.count && i < max_rows; i++) {
        const struct waiting_row *row = &waiting->rows.items[i];
        json_object *place = json_append(places, json_new_bare_place(&row->place));
        json_put_text(place, "kind", wait_kind_names[row->kind]);
        json_put_text(place, "label", wait_words[row->kind].column);
        json_put_text(place, "lock", row->lock);
        json_put_signed(place, "value", row->value);
        json_put_number(place, "threads", row->thread_count);
    }
    return object;
}

void json_put_waiting(json_object *document, const struct summary *summary)
{
    enum { MAX_ROWS = 10 };
    json_put(document, "waiting",
             summary->waiting.is_known ? new_waiting(&summary->waiting, MAX_ROWS) : NULL);
    json_object *locks =
        json_put(document, "locks", summary->locks.is_known ? json_new_object() : NULL);
    if (!locks)
        return;
    json_put_unit(locks, PROFILE_UNIT_MICROSECONDS);
    json_put_signed(locks, "total", summary->locks.total);
    json_put_locks(locks, &summary->locks, MAX_ROWS, 0);
}
