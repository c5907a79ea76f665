// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "native.h"

bool (*kgc_native_fail_allocation)(void);

bool shim_should_fail(void)
{
	return kgc_native_fail_allocation && kgc_native_fail_allocation();
}

void *kmalloc(size_t bytes, gfp_t flags)
{
	/* The kernel aligns to the largest power of two that divides the size. */
	size_t align = clamp(bytes & -bytes, sizeof(void *), (size_t)L1_CACHE_BYTES);
	void *memory;

	if (bytes > INT_MAX || (!(flags & __GFP_NOFAIL) && shim_should_fail()))
		return NULL;
	if (posix_memalign(&memory, align, bytes))
		return NULL;
	return flags & __GFP_ZERO ? memset(memory, 0, bytes) : memory;
}

void kfree(const void *memory)
{
	free((void *)memory);
}
