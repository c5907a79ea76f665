// SPDX-License-Identifier: GPL-2.0
#include <sys/mman.h>

#include "heap.h"

__thread void **bdwgc_free_lists;

static GC_word collections_before;

/* As -Xms, AlwaysPreTouch and UseTransparentHugePages do for the JVM. */
static void grow_to(size_t limit)
{
	size_t bytes = limit - GC_get_heap_size() - MIB / 4;
	char *block;

	bench_check(GC_expand_hp(bytes), "cannot grow the heap");
	/* Only a block that spans the new memory tells where that is. */
	block = heap_checked(GC_malloc_atomic_ignore_off_page(bytes - MIB / 4));
	madvise(block, bytes - MIB / 4, MADV_HUGEPAGE);
	for (size_t offset = 0; offset < bytes - MIB / 4; offset += 4096)
		block[offset] = 0;
	GC_free(block);
}

void heap_create(size_t limit)
{
	/* Or each object is padded by a byte, which doubles a 16-byte one. */
	GC_set_all_interior_pointers(0);
	GC_INIT();
	GC_start_mark_threads();
	GC_set_max_heap_size(limit);
	/* At the limit, collect rather than fail, and do not warn about it. */
	GC_set_max_retries(2);
	GC_set_warn_proc(GC_ignore_warn_proc);
	grow_to(limit);
	heap_enter_thread();
}

void heap_enter_thread(void)
{
	bdwgc_free_lists =
		heap_checked(GC_malloc_uncollectable(GC_TINY_FREELISTS * sizeof(void *)));
}

void heap_leave_thread(void)
{
	GC_free(bdwgc_free_lists);
}

void heap_start_counting(void)
{
	collections_before = GC_get_gc_no();
}

void heap_report_counters(void)
{
	bench_report("full_cycles", GC_get_gc_no() - collections_before);
	bench_report("workers", GC_get_parallel() + 1);
}
