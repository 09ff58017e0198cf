#include "agent/waiting/ask_recorder.h"

#include "agent/common/text.h"
#include "agent/core/connection.h"
#include "agent/core/send.h"
#include "agent/waiting/scan_wait.h"

enum { POLL_NS = 100000000 };

void send_message(struct thread *thread, enum wire_kind kind, int64_t value, const char *text,
                  size_t room)
{
    struct wire_message *message = &thread->metadata.message;
    message->value = value;
    send_metadata(thread, kind, text_append(message->text, message->text + room, text ? text : ""));
}

uint32_t ask_recorder(struct caller caller, enum wire_request request, const char *text)
{
    struct thread *thread = thread_enter(caller);
    if (!thread)
        return 0;
    scan_wait_begin(thread, caller, false);
    struct wire_ring *ring = thread->writer.ring;
    ring->answer = WIRE_NO_ANSWER;
    send_message(thread, WIRE_REQUEST, request, text,
                 request == WIRE_REQUEST_MARK ? MAX_NAME_BYTES : WIRE_MAX_TEXT);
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
