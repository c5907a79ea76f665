/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The ABI without the header's helpers in between.
 */
#ifndef SELFTESTS_RAW_H
#define SELFTESTS_RAW_H

#include "support.h"

/* Where the first region lies in a heap that has no minimum. */
#define FIRST_REGION_AT	(2 * MIB)

#define CARD_BYTES	(1 << KGC_CARD_SHIFT)

/* Returns 0 or a positive errno. */
int raw_ioctl(int fd, unsigned long request, void *arg);

/* One ioctl, whose struct has the given initialisers and the right size. */
#define RAW_CALL(fd, request, type, ...) \
	raw_ioctl(fd, request, &(struct type){ .size = sizeof(struct type), __VA_ARGS__ })

int open_device(void);

/* Makes a heap through the header, and returns another descriptor that has joined it. */
int open_heap(size_t max_bytes);

/* What KGC_IOC_INIT says about the heap that @fd has joined. */
struct kgc_ioc_init describe_heap(int fd);

/* The block of the calling thread, which is attached. */
struct kgc_thread_block *own_block(void);

/* An address at which nothing can be read or written. */
void *inaccessible_page(void);

/* The header word of an object. */
static inline uint64_t header_of(const void *object)
{
	return __atomic_load_n((const uint64_t *)object - 1, __ATOMIC_RELAXED);
}

/* The coloured word in a slot, without healing it. */
static inline uint64_t raw_slot(const void *slot)
{
	uint64_t word;

	memcpy(&word, slot, sizeof(word));
	return word;
}

#endif /* SELFTESTS_RAW_H */
