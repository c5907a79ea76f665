// SPDX-License-Identifier: GPL-2.0
/*
 * Type descriptors. Whatever the kernel accepts must be safe to scan by, must mean
 * what was asked for, and must intern to itself.
 */
#include <errno.h>
#include <string.h>

#include "fuzz.h"

#define WORD		8
#define TYPES_PER_HEAP	4096

struct input {
	uint32_t fixed_bytes;
	uint32_t element_bytes;
	char name[4];
	struct kgc_slot_run runs[KGC_MAX_TYPE_RUNS + 1];
};

static uint64_t end_of(const struct kgc_slot_run *run)
{
	return run->offset + (uint64_t)run->count * WORD;
}

static uint32_t kind_at(const struct kgc_ioc_type *type, uint64_t offset)
{
	const struct kgc_slot_run *runs = (void *)type->runs;

	for (uint32_t i = 0; i < type->nr_runs; i++)
		if (offset >= runs[i].offset && offset < end_of(&runs[i]))
			return runs[i].kind;
	return 0;
}

static void check_run(const struct kgc_ioc_type *type, const struct kgc_slot_run *run)
{
	bool in_tail = run->offset >= type->fixed_bytes;

	REQUIRE(run->count && !(run->offset % WORD));
	REQUIRE(run->kind >= KGC_SLOT_REF && run->kind <= KGC_SLOT_DEPENDENT_VALUE);
	REQUIRE(end_of(run) <= (uint64_t)type->fixed_bytes + in_tail * type->element_bytes);
	REQUIRE(!in_tail || !((type->fixed_bytes | type->element_bytes) % WORD));
	if (run->kind >= KGC_SLOT_DEPENDENT_REF)
		REQUIRE(run->count == 1 && run->offset != type->fixed_bytes &&
			kind_at(type, run->offset - (uint64_t)WORD) == KGC_SLOT_WEAK);
}

/* Kinds change only at the edges of runs, so those of both types are enough to compare. */
static void check_edges(const struct kgc_ioc_type *type, const struct kgc_ioc_type *other)
{
	const struct kgc_slot_run *runs = (void *)type->runs;

	for (const struct kgc_slot_run *run = runs; run < runs + type->nr_runs; run++) {
		REQUIRE(kind_at(type, run->offset) == kind_at(other, run->offset));
		REQUIRE(kind_at(type, end_of(run)) == kind_at(other, end_of(run)));
	}
}

static void check_accepted(int fd, const struct kgc_ioc_type *asked)
{
	struct kgc_slot_run runs[KGC_MAX_TYPE_RUNS];
	struct kgc_ioc_type type = {
		.size = sizeof(type),
		.id = asked->id,
		.nr_runs = KGC_MAX_TYPE_RUNS,
		.runs = (uintptr_t)runs,
	};

	REQUIRE(!kgc_native_ioctl(fd, KGC_IOC_TYPE_GET, &type));
	for (uint32_t i = 0; i < type.nr_runs; i++) {
		check_run(&type, &runs[i]);
		REQUIRE(!i || end_of(&runs[i - 1]) <= runs[i].offset);
	}
	check_edges(&type, asked);
	check_edges(asked, &type);
	for (const char *c = type.name; *c; c++)
		REQUIRE(*c >= ' ' && *c <= '~');
	REQUIRE(!kgc_native_ioctl(fd, KGC_IOC_TYPE_ADD, &type) && type.id == asked->id);
}

int fuzz_one(const uint8_t *bytes, size_t size)
{
	const size_t head = offsetof(struct input, runs);
	struct kgc_ioc_type arg = { .size = sizeof(arg) };
	struct input input = {};
	static int fd = -1;
	int err;

	if (size > sizeof(input))
		return 0;
	if (fd < 0)
		fd = open_heap((struct kgc_ioc_init){ .max_bytes = KGC_MIN_HEAP_BYTES });
	memcpy(&input, bytes, size);
	memcpy(arg.name, input.name, sizeof(input.name));
	arg.fixed_bytes = input.fixed_bytes;
	arg.element_bytes = input.element_bytes;
	arg.nr_runs = size < head ? 0 : (size - head) / sizeof(input.runs[0]);
	arg.runs = (uintptr_t)input.runs;
	err = kgc_native_ioctl(fd, KGC_IOC_TYPE_ADD, &arg);
	REQUIRE(!err || err == -EINVAL);
	if (!err)
		check_accepted(fd, &arg);
	if (arg.id == TYPES_PER_HEAP) {
		close_heap(fd);
		fd = -1;
	}
	return 0;
}
