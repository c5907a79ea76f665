// SPDX-License-Identifier: MIT
/*
 * A first program: build a list of a million numbers, and add them up.
 * It compiles as C or C++, with -Iuapi and -pthread.
 */
#include <kgc.h>
#include <stdio.h>

struct cell {
	KGC_REF(struct cell) rest;	/* a pointer in the heap lives in a slot */
	long number;
};

KGC_DEFINE_TYPE(cell_type, struct cell, rest);

int main(void)
{
	const long length = 1000000;
	struct cell *list = NULL;	/* a pointer in a local needs nothing */
	long total = 0;

	if (kgc_init(NULL))
		return 1;

	for (long number = 1; number <= length; number++) {
		struct cell *cell = (struct cell *)kgc_new(&cell_type);

		if (!cell) {
			perror("kgc_new");
			return 1;
		}
		cell->number = number;
		kgc_store(&cell->rest, list);
		list = cell;
	}

	/* Nothing is freed: the collector takes the cells that this loop leaves behind. */
	for (; list; list = kgc_load(&list->rest))
		total += list->number;

	printf("1 + 2 + ... + %ld = %ld\n", length, total);
	return total != length * (length + 1) / 2;
}
