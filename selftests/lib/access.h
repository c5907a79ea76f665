/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reading and writing addresses that the collector may have just taken away.
 */
#ifndef SELFTESTS_ACCESS_H
#define SELFTESTS_ACCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Call it once. A fault anywhere else still goes to the handler from before. */
void catch_access_faults(void);

/* A word that cannot be read is 0, and a write that cannot be made is dropped. */
uint64_t peek(uint64_t address);
bool poke(uint64_t address, uint64_t word);
bool poke_bytes(uint64_t address, int byte, size_t count);

#endif /* SELFTESTS_ACCESS_H */
