/* The draining thread, with the threads that work for it. Its stalls are the program's, so it only
 * drains: /proc, symbols and files are for the others. */
#pragma once

#include "record/namer.h"
#include "record/snapshot.h"
#include "record/system/channel.h"
#include "wire/event.h"

struct collector;

/* `command` is the program that has just been started. The channel must outlast the collector. */
struct collector *collector_start(struct channel *channel, const struct clock *clock,
                                  const struct record_settings *settings, const char *agent_path,
                                  const struct wire_exec *command);

/* The totals so far, from any one thread at a time. */
void collector_snapshot(struct collector *collector, struct snapshot *snapshot);

/* Applies every event written so far and ends the draining thread. */
void collector_finish(struct collector *collector, struct snapshot *snapshot);

struct namer *collector_namer(const struct collector *collector);

void collector_free(struct collector *collector);
