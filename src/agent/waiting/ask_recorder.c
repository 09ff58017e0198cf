#include "agent/waiting/ask_recorder.h"

#include "agent/core/announce.h"
#include "agent/core/connection.h"
#include "agent/core/send.h"
#include "agent/waiting/scan_wait.h"

enum { POLL_NS = 100000000 };

uint32_t ask_recorder(struct caller caller, enum wire_request request, const char *text)
{
    struct thread *thread = thread_enter(caller);
    if (!thread)
        return 0;
    scan_wait_begin(thread, caller, false);
    struct wire_ring *ring = thread->writer.ring;
    ring->answer = WIRE_NO_ANSWER;
    send_message(thread, WIRE_REQUEST, request, text,
                 request == WIRE_REQUEST_MARK ? WIRE_MAX_NAME : WIRE_MAX_TEXT);
    wire_wake_recorder(connection.control);
    /* A recorder that has read the request says so. One that reads on without that has given up on
     * this ring, and will never answer. */
    uint32_t answer;
    while ((answer = ring->answer) >= WIRE_ANSWER_PENDING && !thread->writer.abandoned &&
           !wire_recorder_is_gone(connection.control)) {
        if (ring->tail == thread->writer.head && ring->answer == WIRE_NO_ANSWER)
            break;
        futex_wait(&ring->answer, answer, POLL_NS);
    }
    scan_wait_end();
    thread_leave(thread);
    return answer < WIRE_ANSWER_PENDING ? answer : 0;
}
