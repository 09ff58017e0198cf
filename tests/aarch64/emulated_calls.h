/* Included ahead of each of the agent's files, in the build that runs under qemu-user. */
#pragma once

#include "wire/cpu.h"

long emulated_call(long number, long a, long b, long c, long d, long e, long f);

#define system_call emulated_call
