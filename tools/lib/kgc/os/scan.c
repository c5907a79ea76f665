// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * kgc_process_scan(). Another thread's stack may be freed at any moment, and a
 * registered range may be anything, so the kernel does the reading.
 */
#include <stdlib.h>
#include <sys/auxv.h>

#include "os/owner.h"
#include "os/syscall.h"
#include "os/thread.h"

#define PIECE_BYTES		SZ_16K

/* Below this, reading untouched pages is cheaper than finding out which they are. */
#define SPARSE_BYTES		SZ_128K
#define PAGEMAP_BATCH		512
#define PAGEMAP_PRESENT		BIT_ULL(63)
#define PAGEMAP_SWAPPED		BIT_ULL(62)

struct scan {
	bool ends_at_hole;
	kgc_words_fn *fn;
	void *arg;
};

static int scan_dense(const struct scan *scan, u64 start, u64 end)
{
	u64 piece[PIECE_BYTES / sizeof(u64)];

	while (start < end) {
		long bytes = sys_copy(SYS_process_vm_readv, piece, start,
				      min_t(u64, end - start, sizeof(piece)));

		if (bytes > 0)
			scan->fn(scan->arg, start, piece, bytes / sizeof(u64));
		else if (bytes == -EFAULT && scan->ends_at_hole)
			return 0;
		else if (bytes == -EFAULT)
			bytes = min_t(u64, end - start, PAGE_SIZE - offset_in_page(start));
		else
			return bytes ?: -EIO;
		start += bytes;
	}
	return 0;
}

static int scan_sparse(const struct scan *scan, int pagemap, u64 start, u64 end)
{
	while (start < end) {
		u64 entries[PAGEMAP_BATCH], base = ALIGN_DOWN(start, PAGE_SIZE);
		DECLARE_BITMAP(touched, PAGEMAP_BATCH) = {};
		u64 wanted = min_t(u64, (end - 1 - base) / PAGE_SIZE + 1, PAGEMAP_BATCH);
		long bytes = sys(SYS_pread64, pagemap, entries, wanted * sizeof(u64),
				 base / PAGE_SIZE * sizeof(u64));
		unsigned long pages = bytes / sizeof(u64), first, last;

		/* The file ends where user addresses do. */
		if (bytes <= 0)
			return bytes;
		for (unsigned long i = 0; i < pages; i++) {
			if (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED))
				__set_bit(i, touched);
		}
		for_each_set_bitrange(first, last, touched, pages) {
			int err = scan_dense(scan, max(start, base + first * PAGE_SIZE),
					     min(end, base + last * PAGE_SIZE));

			if (err)
				return err;
		}
		start = base + pages * PAGE_SIZE;
	}
	return 0;
}

/* Sets @range to the mapping that holds @address, and leaves it alone if none does. */
static int find_mapping(u64 address, struct kgc_stack_used *range)
{
	int maps = sys_open("/proc/thread-self/maps");
	char text[PAGE_SIZE], head[40] = "";
	size_t column = 0;
	u64 start, end = 0;
	long length;

	if (maps < 0)
		return maps;
	while (end <= address && (length = sys(SYS_read, maps, text, sizeof(text))) > 0) {
		for (long i = 0; i < length && end <= address; i++) {
			char *dash;

			if (column < sizeof(head) - 1)
				head[column++] = text[i];
			if (text[i] != '\n')
				continue;
			column = 0;
			start = strtoull(head, &dash, 16);
			end = strtoull(dash + 1, NULL, 16);
		}
	}
	sys(SYS_close, maps);
	if (end > address && start <= address)
		*range = (struct kgc_stack_used){ start, end };
	return 0;
}

static bool is_mapped(u64 start, u64 end)
{
	return !sys(SYS_msync, start, end - start, MS_ASYNC);
}

/*
 * Only the first thread's stack grows. The kernel put the program's name at the top of it,
 * and keeps a gap below it.
 */
int kgc_process_follow_stack(struct kgc_process *process, u64 *start)
{
	u64 top = getauxval(AT_EXECFN), low = ALIGN_DOWN(*start - 1, PAGE_SIZE);

	if (*start > top || top - *start > 2 * KGC_MAX_STACK_BYTES || !is_mapped(low, top))
		return 0;
	for (u64 step = KGC_MAX_STACK_BYTES; step >= PAGE_SIZE; step /= 2) {
		if (step < low && is_mapped(low - step, low))
			low -= step;
	}
	*start = low;
	return 0;
}

int kgc_process_scan(struct kgc_process *process, u64 start, u64 end, enum kgc_scan_mode mode,
		     kgc_words_fn *fn, void *arg)
{
	struct kgc_stack_used mapping = {};
	struct scan scan = { .fn = fn, .arg = arg };
	int pagemap, err;

	/* Without /proc, the first page that cannot be read has to stand for the mapping's end. */
	if (mode == KGC_SCAN_ONE_MAPPING && find_mapping(start, &mapping))
		scan.ends_at_hole = true;
	else if (mode == KGC_SCAN_ONE_MAPPING)
		end = min_t(u64, end, mapping.end);
	if (start >= end)
		return 0;
#ifndef KGC_ASAN
	/* Instrumented frames have red zones, which @fn must not read. */
	if (native_in_own_frames(start, end - start)) {
		fn(arg, start, (const u64 *)start, (end - start) / sizeof(u64));
		return 0;
	}
#endif
	pagemap = end - start < SPARSE_BYTES ? -1 : sys_open("/proc/thread-self/pagemap");
	if (pagemap < 0)
		return scan_dense(&scan, start, end);
	err = scan_sparse(&scan, pagemap, start, end);
	sys(SYS_close, pagemap);
	return err;
}
