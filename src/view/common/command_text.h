/* Command lines that can be pasted into a shell, whatever the names in them. */
#pragma once

#include "query/select/query.h"

/* Appends a space and a word, quoted if need be, to an allocated line. */
void command_add(char **line, const char *word);

/* Appends --focus with a short pattern that matches a function of the profile. */
void command_add_focus(char **line, const struct profile *profile, const char *function_name);

/* Appends just a pattern for a function, where the profile's other names are not at hand. */
void command_add_function(char **line, const char *function_name);

/* Appends --mine, or the options that stand for it, if it was given. */
void command_add_mine(char **line, const struct mine_options *mine);

/* Appends the name of a profile, unless it is NULL. */
void command_add_path(char **line, const char *path);
