// SPDX-License-Identifier: GPL-2.0
/*
 * Replaces the native build's os/memory.c, in which the collector sees the heap as
 * one range, so that running off the end of a region goes unnoticed. Here, as in
 * the module, each commit has a view of its own. It lies between guard pages.
 *
 * Mapping and faulting pages would take most of an input's time. So all heaps use one
 * file at one address, and a view that is given up stays mapped for the next commit at
 * its offset. ASan's poison stands in for unmapping it, and a bitmap for the program's
 * holes. That is why this file replaces lib/access.c too.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "lib/access.h"
#include "os/memory.h"

/* Wider than the most that the header of a small object can claim. */
#define GUARD_BYTES	(1UL << 20)
#define WORD_BITS	(8 * sizeof(long))
#define PAGE_BYTES	4096UL

/* These suit a heap of up to 256 MiB. */
#define FILE_BYTES	(16UL << 30)
#define FILE_ALIGN	(128UL << 30)

/* When a heap ends with more than this in views, all of them and their pages go. */
#define MOST_KEPT_BYTES	(256UL << 20)
#define BUCKETS		1021

struct view {
	struct view *next;
	void *start;
	unsigned long offset;
	size_t capacity;
	bool in_use;
};

/* One commit of a copy for a child. Most of its @pages are zero, and so are left NULL. */
struct piece {
	struct piece *next;
	unsigned long offset;
	size_t size;
	void *pages[];
};

/* One heap at a time has the file. The copies that are asleep have only @pieces. */
static struct kgc_memory {
	size_t size;
	struct piece *pieces;
} only;

static struct {
	pthread_mutex_t lock;	/* covers the views */
	struct view *views[BUCKETS];
	size_t view_bytes;
	void *base;
	int fd;
	bool is_present[FILE_BYTES / PAGE_BYTES];
} file = { PTHREAD_MUTEX_INITIALIZER };

static bool should_fail(void)
{
	return kgc_native_fail_allocation && kgc_native_fail_allocation();
}

static void *reserve(size_t size)
{
	void *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			   0);

	REQUIRE(start != MAP_FAILED);
	return start;
}

static void *map_file(void *address, unsigned long offset, size_t size)
{
	REQUIRE(mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.fd,
		     offset) == address);
	return address;
}

static void create_file(void)
{
	void *room = reserve(FILE_BYTES + FILE_ALIGN);

	file.fd = memfd_create("kgc-fuzz", MFD_CLOEXEC);
	REQUIRE(getpagesize() == PAGE_BYTES && !ftruncate(file.fd, FILE_BYTES));
	file.base = map_file(room + -(uintptr_t)room % FILE_ALIGN, 0, FILE_BYTES);
}

static struct view **bucket_of(unsigned long offset)
{
	return &file.views[offset / PAGE_BYTES % BUCKETS];
}

static struct view *add_view(unsigned long offset, size_t capacity)
{
	struct view *view = malloc(sizeof(*view));
	void *start = map_file(reserve(capacity + 2 * GUARD_BYTES) + GUARD_BYTES, offset, capacity);

	REQUIRE(view);
	*view = (struct view){ *bucket_of(offset), start, offset, capacity };
	*bucket_of(offset) = view;
	file.view_bytes += capacity;
	ASAN_POISON_MEMORY_REGION(start, capacity);
	return view;
}

static void *get_view(unsigned long offset, size_t size)
{
	size_t capacity = PAGE_BYTES;
	struct view *view;

	while (capacity < size)
		capacity *= 2;
	pthread_mutex_lock(&file.lock);
	view = *bucket_of(offset);
	while (view && (view->in_use || view->offset != offset || view->capacity != capacity))
		view = view->next;
	view = view ?: add_view(offset, capacity);
	view->in_use = true;
	pthread_mutex_unlock(&file.lock);
	ASAN_UNPOISON_MEMORY_REGION(view->start, size);
	return view->start;
}

/* Without a @start, it is whichever view of @offset is in use. */
static void put_view(void *start, unsigned long offset, size_t size)
{
	struct view *view;

	pthread_mutex_lock(&file.lock);
	view = *bucket_of(offset);
	while (view && (start ? view->start != start : !view->in_use || view->offset != offset))
		view = view->next;
	REQUIRE(view && view->in_use && view->offset == offset);
	ASAN_POISON_MEMORY_REGION(view->start, size);
	view->in_use = false;
	pthread_mutex_unlock(&file.lock);
}

static void drop_views(void)
{
	for (struct view **bucket = file.views; bucket < file.views + BUCKETS; bucket++) {
		while (*bucket) {
			struct view *view = *bucket;

			*bucket = view->next;
			ASAN_UNPOISON_MEMORY_REGION(view->start, view->capacity);
			munmap(view->start - GUARD_BYTES, view->capacity + 2 * GUARD_BYTES);
			free(view);
		}
	}
	file.view_bytes = 0;
	REQUIRE(!fallocate(file.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, FILE_BYTES));
}

static void set_present(unsigned long offset, size_t size, bool present)
{
	REQUIRE(offset <= only.size && size <= only.size - offset);
	memset(&file.is_present[offset / PAGE_BYTES], present, size / PAGE_BYTES);
}

static void add_zeroed(unsigned long offset, size_t size)
{
	set_present(offset, size, true);
	memset(file.base + offset, 0, size);
}

static bool is_present(uint64_t address)
{
	uint64_t offset = address - (uintptr_t)file.base;

	return offset < FILE_BYTES && file.is_present[offset / PAGE_BYTES];
}

uint64_t peek(uint64_t address)
{
	return is_present(address) ? __atomic_load_n((uint64_t *)address, __ATOMIC_ACQUIRE) : 0;
}

bool poke(uint64_t address, uint64_t word)
{
	if (!is_present(address))
		return false;
	__atomic_store_n((uint64_t *)address, word, __ATOMIC_RELEASE);
	return true;
}

bool poke_bytes(uint64_t address, int byte, size_t count)
{
	uint64_t end = address;

	while (end < address + count && is_present(end))
		end += PAGE_BYTES - end % PAGE_BYTES;
	memset((void *)address, byte, end - address < count ? end - address : count);
	return end - address >= count;
}

void *native_memory_base(void)
{
	return file.base;
}

/* Holes are the same under stress, and no fuzzer forks its process. */
void native_memory_set_stress(bool stress)
{
}

void native_memory_forget(void)
{
}

struct kgc_memory *kgc_memory_create(struct kgc_owner *owner, size_t size, size_t align)
{
	REQUIRE(!only.size && size <= FILE_BYTES && align <= FILE_ALIGN);
	if (should_fail())
		return NULL;
	if (!file.base)
		create_file();
	only.size = size;
	return &only;
}

void kgc_memory_destroy(struct kgc_memory *memory)
{
	while (memory->pieces) {
		struct piece *piece = memory->pieces;

		memory->pieces = piece->next;
		if (memory == &only)
			set_present(piece->offset, piece->size, false);
		for (size_t i = 0; i < piece->size / PAGE_BYTES; i++)
			free(piece->pages[i]);
		free(piece);
	}
	if (memory != &only) {
		free(memory);
		return;
	}
	only.size = 0;
	if (file.view_bytes > MOST_KEPT_BYTES)
		drop_views();
}

void *kgc_memory_commit(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	if (should_fail())
		return NULL;
	add_zeroed(offset, size);
	return get_view(offset, size);
}

bool kgc_memory_allow_huge(struct kgc_memory *memory)
{
	return true;
}

void *kgc_memory_commit_huge(struct kgc_memory *memory, unsigned long offset, bool may_wait)
{
	return kgc_memory_commit(memory, offset, KGC_HUGE_BYTES);
}

void kgc_memory_release(struct kgc_memory *memory, unsigned long offset, size_t size, void *view)
{
	set_present(offset, size, false);
	if (view)
		put_view(view, offset, size);
}

static bool is_kept(const unsigned long *keep, size_t at)
{
	return !keep || keep[at / PAGE_BYTES / WORD_BITS] >> at / PAGE_BYTES % WORD_BITS & 1;
}

/* The new view is taken first, so that it differs from the old one. */
static void *replace_view(void *view, unsigned long offset, size_t size, size_t new_size)
{
	void *new_view = get_view(offset, new_size);

	put_view(view, offset, size);
	return new_view;
}

void *kgc_memory_punch(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
		       const unsigned long *keep)
{
	if (should_fail())
		return NULL;
	for (size_t at = 0; at < size; at += PAGE_BYTES)
		if (!is_kept(keep, at))
			add_zeroed(offset + at, PAGE_BYTES);
	return replace_view(view, offset, size, size);
}

bool kgc_memory_split(struct kgc_memory *memory, unsigned long offset, size_t piece, void **views,
		      const unsigned long *keep)
{
	if (should_fail())
		return false;
	put_view(NULL, offset, KGC_HUGE_BYTES);
	for (size_t at = 0; at < KGC_HUGE_BYTES; at += PAGE_BYTES) {
		if (!views[at / piece])
			set_present(offset + at, PAGE_BYTES, false);
		else if (!is_kept(keep, at))
			add_zeroed(offset + at, PAGE_BYTES);
	}
	for (size_t i = 0; i < KGC_HUGE_BYTES / piece; i++)
		if (views[i])
			views[i] = get_view(offset + i * piece, piece);
	return true;
}

void *kgc_memory_recommit(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
			  size_t new_size)
{
	if (should_fail())
		return NULL;
	if (new_size < size)
		set_present(offset + new_size, size - new_size, false);
	else
		add_zeroed(offset + size, new_size - size);
	return replace_view(view, offset, size, new_size);
}

struct kgc_memory *kgc_memory_create_copy(struct kgc_owner *owner, struct kgc_memory *from)
{
	struct kgc_memory *copy = should_fail() ? NULL : calloc(1, sizeof(*copy));

	if (copy)
		copy->size = from->size;
	return copy;
}

/* ASan's memcmp() goes a byte at a time. */
static __attribute__((no_sanitize("address", "undefined"))) bool is_zero(const uint64_t *page)
{
	for (size_t i = 0; i < PAGE_BYTES / sizeof(*page); i += 4)
		if (page[i] | page[i + 1] | page[i + 2] | page[i + 3])
			return false;
	return true;
}

int kgc_memory_copy(struct kgc_memory *to, struct kgc_memory *from, unsigned long offset,
		    size_t size, const unsigned long *keep, bool may_share)
{
	struct piece *piece;

	if (should_fail())
		return -ENOMEM;
	piece = calloc(1, offsetof(struct piece, pages[size / PAGE_BYTES]));
	*piece = (struct piece){ to->pieces, offset, size };
	for (size_t at = 0; at < size; at += PAGE_BYTES) {
		void *page = file.base + offset + at;

		REQUIRE(is_present((uintptr_t)page));
		if (is_kept(keep, at) && !is_zero(page))
			piece->pages[at / PAGE_BYTES] = memcpy(malloc(PAGE_BYTES), page,
							       PAGE_BYTES);
	}
	to->pieces = piece;
	return 0;
}

/* The heap keeps the pieces, since it may end before it has a use for each. */
struct kgc_memory *kgc_memory_wake(struct kgc_memory *copy)
{
	REQUIRE(!only.size);
	if (should_fail())
		return (struct kgc_memory *)-ENOMEM;
	only = *copy;
	free(copy);
	for (struct piece *piece = only.pieces; piece; piece = piece->next) {
		void *page = file.base + piece->offset;

		add_zeroed(piece->offset, piece->size);
		for (size_t i = 0; i < piece->size / PAGE_BYTES; i++, page += PAGE_BYTES)
			if (piece->pages[i])
				memcpy(page, piece->pages[i], PAGE_BYTES);
	}
	return &only;
}

/* A failure here rightly fails a heap, which would look like a fault in an honest script. */
void *kgc_memory_claim(struct kgc_memory *memory, unsigned long offset, size_t size,
		       size_t committed)
{
	return get_view(offset, size);
}
