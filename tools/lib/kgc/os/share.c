// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A child's copy is made at once here, so no page is ever shared.
 */
#include "os/memory.h"

bool kgc_memory_lends(struct kgc_memory *memory)
{
	return false;
}

bool kgc_memory_borrows(struct kgc_memory *memory)
{
	return false;
}

bool kgc_memory_is_shared(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	return false;
}

void kgc_memory_unshare(struct kgc_memory *memory, unsigned long offset, size_t size)
{
}
