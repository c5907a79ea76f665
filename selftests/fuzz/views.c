// SPDX-License-Identifier: GPL-2.0
/*
 * Replaces the native build's os/memory.c, in which the collector sees the heap as
 * one range, so that running off the end of a region goes unnoticed. Here, as in
 * the module, each commit has a view of its own. It lies between guard pages.
 */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "os/memory.h"

/* Wider than the most that the header of a small object can claim. */
#define GUARD_BYTES	(1UL << 20)
#define WORD_BITS	(8 * sizeof(long))

static struct kgc_memory {
	void *base;
	size_t size;
	int file;
} only;

static bool should_fail(void)
{
	return kgc_native_fail_allocation && kgc_native_fail_allocation();
}

static void *reserve(void *address, size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);

	address = mmap(address, size, PROT_NONE, flags, -1, 0);
	REQUIRE(address != MAP_FAILED);
	return address;
}

static void *map_file(void *address, unsigned long offset, size_t size)
{
	REQUIRE(mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, only.file,
		     offset) == address);
	return address;
}

static void punch(unsigned long offset, size_t size)
{
	REQUIRE(!fallocate(only.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size));
}

static void *map_view(unsigned long offset, size_t size)
{
	return map_file(reserve(NULL, size + 2 * GUARD_BYTES) + GUARD_BYTES, offset, size);
}

static void unmap_view(void *view, size_t size)
{
	REQUIRE(!munmap(view - GUARD_BYTES, size + 2 * GUARD_BYTES));
}

void *native_memory_base(void)
{
	return only.base;
}

/* Holes always fault here, and no fuzzer forks with a heap. */
void native_memory_set_stress(bool stress)
{
}

void native_memory_forget(void)
{
}

struct kgc_memory *kgc_memory_create(struct kgc_owner *owner, size_t size, size_t align)
{
	void *room;
	size_t gap;

	if (should_fail())
		return NULL;
	room = reserve(NULL, size + align);
	gap = align - (uintptr_t)room % align;
	only = (struct kgc_memory){ room + gap, size, memfd_create("kgc-fuzz", MFD_CLOEXEC) };
	munmap(room, gap);
	munmap(only.base + size, align - gap);
	REQUIRE(!ftruncate(only.file, size));
	return &only;
}

void kgc_memory_destroy(struct kgc_memory *memory)
{
	munmap(memory->base, memory->size);
	close(memory->file);
	memory->base = NULL;
}

void *kgc_memory_commit(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	REQUIRE(offset <= memory->size && size <= memory->size - offset);
	if (should_fail())
		return NULL;
	punch(offset, size);
	map_file(memory->base + offset, offset, size);
	return map_view(offset, size);
}

void *kgc_memory_commit_for_good(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	return kgc_memory_commit(memory, offset, size);
}

void kgc_memory_release(struct kgc_memory *memory, unsigned long offset, size_t size, void *view)
{
	unmap_view(view, size);
	reserve(memory->base + offset, size);
}

void *kgc_memory_punch(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
		       const unsigned long *keep)
{
	size_t page_bytes = getpagesize();
	void *new_view;

	if (should_fail())
		return NULL;
	for (size_t page = 0; page < size / page_bytes; page++)
		if (!(keep[page / WORD_BITS] >> page % WORD_BITS & 1))
			punch(offset + page * page_bytes, page_bytes);
	new_view = map_view(offset, size);
	unmap_view(view, size);
	return new_view;
}

void *kgc_memory_recommit(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
			  size_t new_size)
{
	if (should_fail())
		return NULL;
	if (new_size < size)
		reserve(memory->base + offset + new_size, size - new_size);
	if (new_size > size)
		punch(offset + size, new_size - size);
	unmap_view(view, size);
	map_file(memory->base + offset, offset, new_size);
	return map_view(offset, new_size);
}

/* There is never memory for a child's copy, so the three that follow this are not reached. */
struct kgc_memory *kgc_memory_create_copy(struct kgc_owner *owner, struct kgc_memory *from)
{
	return NULL;
}

int kgc_memory_copy(struct kgc_memory *to, struct kgc_memory *from, unsigned long offset,
		    size_t size, const unsigned long *keep, bool may_share)
{
	abort();
}

struct kgc_memory *kgc_memory_wake(struct kgc_memory *memory)
{
	abort();
}

void *kgc_memory_claim(struct kgc_memory *memory, unsigned long offset, size_t size,
		       size_t committed)
{
	abort();
}
