/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The names of another process's static variables, from the symbol tables of its files.
 */
#ifndef SNAPSHOT_SYMBOLS_H
#define SNAPSHOT_SYMBOLS_H

#include <kgc/table.h>
#include <sys/types.h>

struct symbol {
	uint64_t address;
	uint64_t bytes;
	char *name;
};

/* Adds each &struct symbol to @symbols, in order. It passes over a file that makes no sense. */
void symbols_load(struct kgc__vector *symbols, pid_t pid);
void symbols_free(struct kgc__vector *symbols);

/* The variable that @address lies in, or NULL. */
const struct symbol *symbols_find(const struct kgc__vector *symbols, uint64_t address);

#endif /* SNAPSHOT_SYMBOLS_H */
