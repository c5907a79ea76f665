// SPDX-License-Identifier: GPL-2.0
/*
 * module/os/memory.h as one reservation, so that the collector's view of a page
 * is the program's. Holes are PROT_NONE. Under stress those that once held pages
 * map an empty file instead, where an access raises SIGBUS.
 */
#include "native.h"
#include "os/memory.h"
#include "os/process.h"
#include "os/syscall.h"

struct kgc_memory {
	void *base;
	size_t size;
	bool stress;
	int empty_file;
};

static struct kgc_memory only;

bool kgc_native_soft_holes;

void *native_memory_base(void)
{
	return only.base;
}

void native_memory_set_stress(bool stress)
{
	only.stress = stress;
}

/* The alignment reaches 32 TiB, too much to get by trimming a larger mapping. */
static void *reserve(size_t size, size_t align)
{
	void *highest = sys_map_anonymous(NULL, size, PROT_NONE, 0);

	if (IS_ERR(highest))
		return NULL;
	sys(SYS_munmap, highest, size);
	for (u64 at = ALIGN_DOWN((u64)highest - KGC_CLEARANCE_BYTES, align); at; at -= align) {
		void *base = sys_map_anonymous((void *)at, size, PROT_NONE, MAP_FIXED_NOREPLACE);

		if (PTR_ERR(base) != -EEXIST)
			return IS_ERR(base) ? NULL : base;
	}
	return NULL;
}

static void advise(void *start, size_t size)
{
	sys(SYS_madvise, start, size, MADV_NOHUGEPAGE);
	sys(SYS_madvise, start, size, MADV_DONTFORK);
}

struct kgc_memory *kgc_memory_create(struct kgc_owner *owner, size_t size, size_t align)
{
	struct kgc_memory *memory = &only;

	WARN_ON(memory->base);
	memory->size = size;
	memory->base = shim_should_fail() ? NULL : reserve(size, align);
	if (!memory->base)
		return NULL;
	advise(memory->base, size);
	tsan_allow_races(__FILE__, __LINE__, memory->base, size, "shared with the program");

	memory->empty_file = memory->stress ? sys(SYS_memfd_create, "kgc-holes", MFD_CLOEXEC) : -1;
	if (memory->stress && memory->empty_file < 0) {
		kgc_memory_destroy(memory);
		return NULL;
	}
	return memory;
}

void kgc_memory_destroy(struct kgc_memory *memory)
{
	sys(SYS_munmap, memory->base, memory->size);
	if (memory->empty_file >= 0)
		sys(SYS_close, memory->empty_file);
	memory->base = NULL;
}

void native_memory_forget(void)
{
	if (only.base)
		kgc_memory_destroy(&only);
}

/* If the process is out of mappings, the hole reads as zero instead of faulting. */
static void make_hole(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	void *start = memory->base + offset;

	/* The file offset lets neighbouring holes merge into one mapping. */
	if (memory->stress && sys(SYS_mmap, start, size, PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_FIXED, memory->empty_file, offset) > 0)
		return;
	sys(SYS_madvise, start, size, MADV_DONTNEED);
	sys(SYS_mprotect, start, size, PROT_NONE);
}

static bool make_accessible(struct kgc_memory *memory, void *start, size_t size)
{
	if (!memory->stress)
		return !sys(SYS_mprotect, start, size, PROT_READ | PROT_WRITE);
	if (IS_ERR(sys_map_anonymous(start, size, PROT_READ | PROT_WRITE, MAP_FIXED)))
		return false;
	advise(start, size);
	return true;
}

void *kgc_memory_commit(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	void *view = memory->base + offset;
	long err;

	WARN_ON(!PAGE_ALIGNED(offset | size) || offset > memory->size ||
		size > memory->size - offset);
	if (shim_should_fail() || !make_accessible(memory, view, size))
		return NULL;
	/* Before Linux 5.14 this is unknown, and pages arrive as they are touched. */
	err = sys(SYS_madvise, view, size, MADV_POPULATE_WRITE);
	if (!err || err == -EINVAL)
		return view;
	make_hole(memory, offset, size);
	return NULL;
}

void *kgc_memory_commit_for_good(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	if (IS_ALIGNED(offset, KGC_HUGE_BYTES) &&
	    make_accessible(memory, memory->base + offset, KGC_HUGE_BYTES))
		sys(SYS_madvise, memory->base + offset, KGC_HUGE_BYTES, MADV_HUGEPAGE);
	return kgc_memory_commit(memory, offset, size);
}

void kgc_memory_release(struct kgc_memory *memory, unsigned long offset, size_t size, void *view)
{
	WARN_ON(view != memory->base + offset);
	make_hole(memory, offset, size);
}

void *kgc_memory_punch(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
		       const unsigned long *keep)
{
	unsigned long pages = size / PAGE_SIZE, first, end;

	if (bitmap_full(keep, pages) || shim_should_fail())
		return NULL;
	for_each_clear_bitrange(first, end, keep, pages) {
		size_t bytes = (end - first) * PAGE_SIZE;

		if (memory->stress && !kgc_native_soft_holes)
			make_hole(memory, offset + first * PAGE_SIZE, bytes);
		else
			sys(SYS_madvise, view + first * PAGE_SIZE, bytes, MADV_DONTNEED);
	}
	return view;
}

/* Punched pages come back as they are touched. Under stress nothing is recommitted. */
void *kgc_memory_recommit(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
			  size_t new_size)
{
	WARN_ON(memory->stress);
	if (new_size > size)
		return kgc_memory_commit(memory, offset + size, new_size - size) ? view : NULL;
	if (shim_should_fail())
		return NULL;
	if (new_size < size)
		make_hole(memory, offset + new_size, size - new_size);
	return view;
}
