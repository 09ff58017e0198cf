/* Reaches a file that another process has mapped, also if it has been deleted or never had a name.
 * Only root may open such a file through /proc/PID/map_files. */
#pragma once

#include "os/procfs.h"

/* The process's mapping of a file at the address, or NULL. */
const struct area *mapped_file_area(area_list areas, uint64_t address);

/* A descriptor of the file that is mapped at the address, or -1. If no way leads to the file any
 * more, it is one of mapped_file_rebuild. */
int mapped_file_open(pid_t pid, uint64_t address);

/* A descriptor of an ELF file that is made from the module loaded at `header`, or -1. It has the
 * code, unwind tables, build id and exported symbols; the loader maps no others. */
int mapped_file_rebuild(pid_t pid, uint64_t header);

/* -1 unless it is a regular file: merely opening a FIFO or a device has effects. */
int open_regular_file(const char *path);
