// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * module/os/memory.h as one reservation, so that the collector's view of a page
 * is the program's. Holes are PROT_NONE. Under stress those that once held pages
 * map an empty file instead, where an access raises SIGBUS.
 */
#include <sys/stat.h>

#include "native.h"
#include "os/memory.h"
#include "os/process.h"
#include "os/syscall.h"

#ifndef MADV_COLD
#define MADV_COLD		20
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE	23
#endif

/* Above the highest mapping, the first place that is tried is nearly always free. */
#define UPWARD_TRIES	16

/* One commit of a copy for a forked child. Without @keep, it has all of its pages. */
struct piece {
	struct list_head link;
	unsigned long offset;
	size_t size;
	unsigned long *keep;
	char bytes[];
};

/* A copy that is asleep is not the only one. It has just the @pieces, and where they belong. */
struct kgc_memory {
	struct list_head pieces;
	struct kgc_owner *owner;
	void *base;
	size_t size;
	bool stress;
	int empty_file;
	struct stat empty_identity;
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

/*
 * Under mlockall() a new mapping is locked, and would count against RLIMIT_MEMLOCK with all of
 * its length. So this one starts as a page, and grows once that is unlocked.
 */
static void *map_unlocked(void *at, size_t size)
{
	void *page = sys_map_anonymous(at, PAGE_SIZE, PROT_NONE, at ? MAP_FIXED_NOREPLACE : 0);
	void *whole = NULL;

	if (IS_ERR(page))
		return NULL;
	sys(SYS_munlock, page, PAGE_SIZE);
	/* Old kernels and emulators take the address for a hint. */
	if (!at || page == at)
		whole = (void *)sys(SYS_mremap, page, PAGE_SIZE, size, at ? 0 : MREMAP_MAYMOVE);
	if (!IS_ERR_OR_NULL(whole))
		return whole;
	sys(SYS_munmap, page, PAGE_SIZE);
	return NULL;
}

/* The alignment reaches 32 TiB, too much to get by trimming a larger mapping. */
static void *reserve(size_t size, size_t align)
{
	u64 fits = (u64)map_unlocked(NULL, size), at;
	void *base = NULL;

	if (!fits)
		return NULL;
	sys(SYS_munmap, fits, size);
	at = ALIGN_DOWN(fits - min_t(u64, fits, KGC_CLEARANCE_BYTES), align);
	for (; at && !base; at -= align)
		base = map_unlocked((void *)at, size);
	/* Mappings may also be laid out upwards, as they are for an unlimited stack. */
	at = ALIGN(fits + KGC_CLEARANCE_BYTES, align);
	for (int i = 0; i < UPWARD_TRIES && !base; i++, at += align)
		base = map_unlocked((void *)at, size);
	return base;
}

/* The pages read as zero afterwards. The kernel refuses that for those that are locked. */
static void discard(void *start, size_t size)
{
	if (!sys(SYS_madvise, start, size, MADV_DONTNEED))
		return;
	sys(SYS_munlock, only.base, only.size);
	WARN_ON(sys(SYS_madvise, start, size, MADV_DONTNEED));
}

/* The program may have closed the descriptor, and opened a file of its own. */
static bool has_empty_file(const struct kgc_memory *memory)
{
	struct stat now;

	return memory->empty_file >= 0 && !fstat(memory->empty_file, &now) &&
	       now.st_dev == memory->empty_identity.st_dev &&
	       now.st_ino == memory->empty_identity.st_ino;
}

static void advise(void *start, size_t size)
{
	sys(SYS_madvise, start, size, MADV_NOHUGEPAGE);
	sys(SYS_madvise, start, size, MADV_DONTFORK);
}

/* Takes over the reservation at @base, if there is one. */
static struct kgc_memory *set_up(struct kgc_owner *owner, void *base, size_t size)
{
	struct kgc_memory *memory = &only;

	WARN_ON(memory->base);
	memory->owner = owner;
	memory->size = size;
	memory->base = base;
	if (!memory->base)
		return NULL;
	advise(memory->base, size);
	tsan_allow_races(__FILE__, __LINE__, memory->base, size, "shared with the program");

	memory->empty_file = -1;
	if (!memory->stress)
		return memory;
	memory->empty_file = sys_avoid_stdio(sys(SYS_memfd_create, "kgc-holes", MFD_CLOEXEC), true);
	if (memory->empty_file < 0 || fstat(memory->empty_file, &memory->empty_identity)) {
		kgc_memory_destroy(memory);
		return NULL;
	}
	return memory;
}

struct kgc_memory *kgc_memory_create(struct kgc_owner *owner, size_t size, size_t align)
{
	return set_up(owner, shim_should_fail() ? NULL : reserve(size, align), size);
}

static void destroy_copy(struct kgc_memory *copy)
{
	struct piece *piece, *next;

	list_for_each_entry_safe(piece, next, &copy->pieces, link)
		kvfree(piece);
	kfree(copy);
}

void kgc_memory_destroy(struct kgc_memory *memory)
{
	if (memory != &only) {
		destroy_copy(memory);
		return;
	}
	sys(SYS_munmap, memory->base, memory->size);
	if (has_empty_file(memory))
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
	if (has_empty_file(memory) && sys(SYS_mmap, start, size, PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_FIXED, memory->empty_file, offset) > 0)
		return;
	discard(start, size);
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
	if (shim_should_fail() || !native_owner_admit(memory->owner, size) ||
	    !make_accessible(memory, view, size))
		return NULL;
	/* Before Linux 5.14 this is unknown, and pages arrive as they are touched. */
	err = sys(SYS_madvise, view, size, MADV_POPULATE_WRITE);
	if (!err || err == -EINVAL)
		return view;
	make_hole(memory, offset, size);
	return NULL;
}

/* Only a kernel that has huge pages knows this advice. */
static bool forbid_huge(struct kgc_memory *memory, unsigned long offset)
{
	return !sys(SYS_madvise, memory->base + offset, KGC_HUGE_BYTES, MADV_NOHUGEPAGE);
}

bool kgc_memory_allow_huge(struct kgc_memory *memory)
{
	return forbid_huge(memory, 0);
}

/* A kernel that has no huge page to give uses small ones, which is as good. */
void *kgc_memory_commit_huge(struct kgc_memory *memory, unsigned long offset, bool may_wait)
{
	void *view;

	if (sys(SYS_madvise, memory->base + offset, KGC_HUGE_BYTES, MADV_HUGEPAGE))
		return NULL;
	view = kgc_memory_commit(memory, offset, KGC_HUGE_BYTES);
	if (!view)
		forbid_huge(memory, offset);
	return view;
}

bool kgc_memory_split(struct kgc_memory *memory, unsigned long offset, size_t piece, void **views,
		      const unsigned long *keep)
{
	unsigned long first, end;

	if (shim_should_fail())
		return false;
	forbid_huge(memory, offset);
	/* This advice for a part splits the page, which would otherwise wait for reclaim. */
	sys(SYS_madvise, memory->base + offset, PAGE_SIZE, MADV_COLD);
	for_each_clear_bitrange(first, end, keep, KGC_HUGE_BYTES / PAGE_SIZE)
		discard(memory->base + offset + first * PAGE_SIZE, (end - first) * PAGE_SIZE);
	/* Splitting has dropped those that were all zeroes, and a later fault could not fail. */
	for_each_set_bitrange(first, end, keep, KGC_HUGE_BYTES / PAGE_SIZE)
		sys(SYS_madvise, memory->base + offset + first * PAGE_SIZE,
		    (end - first) * PAGE_SIZE, MADV_POPULATE_WRITE);
	for (size_t i = 0; i < KGC_HUGE_BYTES / piece; i++)
		if (!views[i])
			make_hole(memory, offset + i * piece, piece);
	return true;
}

void kgc_memory_release(struct kgc_memory *memory, unsigned long offset, size_t size, void *view)
{
	WARN_ON(view && view != memory->base + offset);
	make_hole(memory, offset, size);
	if (size == KGC_HUGE_BYTES && IS_ALIGNED(offset, size))
		forbid_huge(memory, offset);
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
			discard(view + first * PAGE_SIZE, bytes);
	}
	return view;
}

/* Only a commit that keeps its size can have been punched. Under stress nothing is recommitted. */
void *kgc_memory_recommit(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
			  size_t new_size)
{
	WARN_ON(memory->stress);
	if (new_size > size)
		return kgc_memory_commit(memory, offset + size, new_size - size) ? view : NULL;
	if (shim_should_fail() || (new_size == size && !native_owner_admit(memory->owner, size)))
		return NULL;
	if (new_size < size)
		make_hole(memory, offset + new_size, size - new_size);
	else
		sys(SYS_madvise, view, size, MADV_POPULATE_WRITE);
	return view;
}

struct kgc_memory *kgc_memory_create_copy(struct kgc_owner *owner, struct kgc_memory *from)
{
	struct kgc_memory *copy = kmalloc(sizeof(*copy), GFP_KERNEL);

	if (copy) {
		*copy = *from;
		copy->owner = owner;
		INIT_LIST_HEAD(&copy->pieces);
	}
	return copy;
}

/* The fork comes later than the copy, so its own sharing of pages is of no use here. */
int kgc_memory_copy(struct kgc_memory *to, struct kgc_memory *from, unsigned long offset,
		    size_t size, const unsigned long *keep, bool may_share)
{
	size_t keep_bytes = keep ? BITS_TO_LONGS(size / PAGE_SIZE) * sizeof(*keep) : 0;
	struct piece *piece = NULL;

	if (native_owner_admit(from->owner, size))
		piece = kvmalloc(sizeof(*piece) + size + keep_bytes, GFP_KERNEL);
	if (!piece)
		return -ENOMEM;
	piece->offset = offset;
	piece->size = size;
	piece->keep = keep ? memcpy(piece->bytes + size, keep, keep_bytes) : NULL;
	for (size_t at = 0; at < size; at += PAGE_SIZE)
		if (!keep || test_bit(at / PAGE_SIZE, keep))
			memcpy(piece->bytes + at, from->base + offset + at, PAGE_SIZE);
	list_add_tail(&piece->link, &to->pieces);
	return 0;
}

static bool restore(struct kgc_memory *memory, const struct piece *piece)
{
	void *view = kgc_memory_commit(memory, piece->offset, piece->size);

	for (size_t at = 0; view && at < piece->size; at += PAGE_SIZE)
		if (!piece->keep || test_bit(at / PAGE_SIZE, piece->keep))
			memcpy(view + at, piece->bytes + at, PAGE_SIZE);
	if (view && piece->keep)
		kgc_memory_punch(memory, piece->offset, piece->size, view, piece->keep);
	return view;
}

struct kgc_memory *kgc_memory_wake(struct kgc_memory *copy)
{
	struct kgc_memory *memory;
	struct piece *piece, *next;

	only.stress = copy->stress;
	memory = set_up(copy->owner, map_unlocked(copy->base, copy->size), copy->size);
	if (!memory)
		return ERR_PTR(-EEXIST);
	list_for_each_entry_safe(piece, next, &copy->pieces, link) {
		if (!restore(memory, piece)) {
			kgc_memory_destroy(memory);
			return ERR_PTR(-ENOMEM);
		}
		list_del(&piece->link);
		kvfree(piece);
	}
	destroy_copy(copy);
	return memory;
}

void *kgc_memory_claim(struct kgc_memory *memory, unsigned long offset, size_t size,
		       size_t committed)
{
	return memory->base + offset;
}
