// SPDX-License-Identifier: GPL-2.0
/*
 * Ioctl sequences and heap contents. The first two bytes set a new heap up, and the
 * rest is a script for it, in which the collector's own allocations may fail too.
 */
#include <errno.h>

#include "fuzz.h"
#include "lib/script.h"

#define SETUP_BYTES	2

/* Allocations fail while this is between 1 and the count. */
static int countdown;
static int failure_count;

static void fail_allocations(int skip, int count)
{
	__atomic_store_n(&failure_count, count, __ATOMIC_RELAXED);
	__atomic_store_n(&countdown, skip + count, __ATOMIC_RELAXED);
}

static bool should_fail(void)
{
	int left = __atomic_fetch_sub(&countdown, 1, __ATOMIC_RELAXED);

	return left > 0 && left <= __atomic_load_n(&failure_count, __ATOMIC_RELAXED);
}

/* The real one reads files after each cycle, and would make a run depend on the machine. */
size_t fixed_headroom(void *owner) __asm__("__wrap_kgc_owner_headroom");

size_t fixed_headroom(void *owner)
{
	return 1UL << 30;
}

static struct kgc_ioc_init settings(uint8_t bits)
{
	/* The last has the largest regions. */
	static const uint64_t megabytes[] = { 4, 5, 16, 256 };

	return (struct kgc_ioc_init){
		.max_bytes = megabytes[bits & 3] << 20,
		.min_bytes = bits >> 4 >= 12 ? 2 << 20 : 0,
		.flags = (bits & 4 ? KGC_INIT_VERIFY : 0) | (bits & 16 ? KGC_INIT_LOG : 0),
		.workers = bits & 8 ? 1 : 0,
		.stress = bits >> 4 == 15 ? 200 : 0,
		.tagging = SCRIPT_TAGGING,
	};
}

static int heap_fd;

/* A real fork would be slow, and libFuzzer would not see what the child covers. */
static void abandon(int child_fd)
{
	close_heap(heap_fd);
	heap_fd = child_fd;
}

int fuzz_one(const uint8_t *bytes, size_t size)
{
	struct script_device device = {
		.ioctl = kgc_native_ioctl,
		.map = map_heap,
		.close = kgc_native_close,
		.fail_allocations = fail_allocations,
		.finish = end_heap,
		.abandon = abandon,
	};

	if (size < SETUP_BYTES)
		return 0;
	kgc_native_fail_allocation = should_fail;
	fail_allocations(bytes[1] % 16, bytes[1] >= 240);
	device.fd = open_heap(settings(bytes[0]));
	if (device.fd == -ENOMEM)
		return 0;
	REQUIRE(device.fd >= 0);
	heap_fd = device.fd;
	/* The second byte also puts damage off, so that there is a heap to do it to. */
	size -= SETUP_BYTES;
	run_script(&device, bytes + SETUP_BYTES, size, size * (bytes[1] % 4) / 3, true);
	close_heap(heap_fd);
	return 0;
}
