/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An array of byte strings that can be checked, for filling a heap cheaply and
 * leaving it fragmented.
 */
#ifndef SELFTESTS_VALUES_H
#define SELFTESTS_VALUES_H

#include "support.h"

struct values {
	size_t count;

	KGC_REF(char) at[];
};

/* Of random sizes from @least, at least 16, to @most bytes. */
struct values *new_values(size_t count, size_t least, size_t most);

/* Values of 1 KiB, headers included, that add up to @bytes. */
struct values *fill_heap(size_t bytes);

void renew_value(struct values *values, size_t index, size_t bytes);

/* Keeps one value in @one_in, at random. It stores, and allocates nothing. */
void thin_values(struct values *values, unsigned int one_in);

/* Checks the values that are left, and returns their size and the array's, without headers. */
size_t check_values(struct values *values);

/* What they take after a trim, with headers, gaps, a few part-filled regions and held pages. */
size_t tight_size(struct values *values);

#endif /* SELFTESTS_VALUES_H */
