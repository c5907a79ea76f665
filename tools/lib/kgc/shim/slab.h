/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Every kernel allocator is malloc(), where the sanitizers can see it.
 */
#ifndef KGC_SHIM_SLAB_H
#define KGC_SHIM_SLAB_H

#include "math.h"

#define __GFP_ZERO		1U
#define __GFP_NOFAIL		2U
#define __GFP_ACCOUNT		0U
#define __GFP_NORETRY		0U
#define __GFP_NOWARN		0U
#define __GFP_RETRY_MAYFAIL	0U
#define GFP_ATOMIC		0U
#define GFP_KERNEL		0U
#define GFP_KERNEL_ACCOUNT	0U
#define GFP_NOWAIT		0U

/* Whether the fault injection in native.h wants this allocation to fail. */
bool shim_should_fail(void);

void *kmalloc(size_t bytes, gfp_t flags);
void kfree(const void *memory);

#define kzalloc(bytes, flags)		kmalloc(bytes, (flags) | __GFP_ZERO)
#define kmalloc_array(n, size, flags)	kmalloc(size_mul(n, size), flags)
#define kcalloc(n, size, flags)		kzalloc(size_mul(n, size), flags)
#define kvmalloc			kmalloc
#define kvzalloc			kzalloc
#define kvmalloc_array			kmalloc_array
#define kvcalloc			kcalloc
#define kvfree				kfree
#define bitmap_zalloc(bits, flags)	kzalloc(bitmap_size(bits), flags)
#define bitmap_free			kfree

#endif /* KGC_SHIM_SLAB_H */
