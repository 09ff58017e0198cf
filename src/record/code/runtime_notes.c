/* Tells users of node and java which flags give their functions names. */
#include "record/code/jit_process.h"

#include <string.h>

#define NODE_STACK_FLAG "--interpreted-frames-native-stack"
#define JAVA_STACK_FLAG "-XX:+PreserveFramePointer"

static bool has_node_without_flags(const struct profile *profile)
{
    const char *inherited = getenv("NODE_OPTIONS");
    if (inherited && strstr(inherited, "--perf"))
        return false;
    VEC_EACH (process, profile->processes)
        if (runtime_of(profile_text(profile, process->name)) == RUNTIME_NODE &&
            !strstr(profile_text(profile, process->command), "--perf"))
            return true;
    return false;
}

void runtime_add_notes(const struct runtime_findings findings[RUNTIMES], struct profile *profile)
{
    /* Without flags, node's interpreter is part of its executable, so no code may be generated. */
    struct runtime_findings node = findings[RUNTIME_NODE], java = findings[RUNTIME_JAVA];
    if (node.lacks_names || (!node.was_seen && has_node_without_flags(profile)))
        notes_add(&profile->notes, NOTE_NAMES_MISSING,
                  "JavaScript functions have no names. Run node with "
                  "`--perf-basic-prof " NODE_STACK_FLAG "`, which also work in NODE_OPTIONS.");
    else if (node.lacks_stack_flag)
        notes_add(&profile->notes, NOTE_NAMES_MISSING,
                  "JavaScript functions have no names while they are interpreted. "
                  "Add `" NODE_STACK_FLAG "` to node's flags.");

    if (java.lacks_names)
        notes_add(&profile->notes, NOTE_NAMES_MISSING,
                  "Java methods have no names. Run java with `" JAVA_STACK_FLAG
                  " -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit`. If it outlasts the "
                  "recording, run `jcmd PID Compiler.perfmap` just before that ends.");
    else if (java.lacks_stack_flag)
        notes_add(&profile->notes, NOTE_INCOMPLETE_STACKS,
                  "Stacks through Java methods lack frames. Add `" JAVA_STACK_FLAG
                  "` to java's flags.");
}
