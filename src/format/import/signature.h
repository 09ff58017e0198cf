/* Valgrind prints a function as "void ns::f<int>(int) const". Cairn names it "ns::f<int>". */
#pragma once

/* For the caller to free. What is no signature stays as it is, less a clone's or version's suffix.
 */
char *name_in_signature(const char *signature);
