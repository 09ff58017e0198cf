/* Plumbing is the run of frames at the root of a stack that only starts the program, a library or a
 * thread: _start, start_thread, the trampolines of std::thread and the like. */
#pragma once

#include "profile/profile.h"

/* By stack, the innermost frame of its location that is plumbing, or PROFILE_NONE. All callers of
 * such a frame are plumbing too. The caller frees the result. */
uint32_t *find_plumbing(const struct profile *profile);

/* Whether a frame is a trampoline into which a thread's closure was inlined, with no debug
 * information to tell the two apart. */
bool frame_holds_closure(const struct profile *profile, const struct profile_frame *frame);
