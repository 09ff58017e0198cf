#pragma once

/* Below 0, 0 or above 0, as qsort wants it, for two numbers of any one type. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
