// SPDX-License-Identifier: GPL-2.0
/*
 * What coroutines cost: garbage beside many that are parked, and the life of a short one.
 */
#include <string.h>

#include "../heap/heap.h"

#define STACK_BYTES	2048
#define GARBAGE_BYTES	56

struct place {
	HEAP_REF(void) owner;
};

struct coroutine {
	struct kgc_stack stack;
	void *words[STACK_BYTES / sizeof(void *)];
};

static struct coroutine *new_coroutine(void *owner)
{
	struct coroutine *coroutine = malloc(sizeof(*coroutine));

	bench_check(coroutine &&
		    !kgc_stack_register(&coroutine->stack, coroutine->words, STACK_BYTES) &&
		    !kgc_stack_set_owner(&coroutine->stack, owner) &&
		    !kgc_stack_enter(&coroutine->stack), "cannot start a coroutine");
	return coroutine;
}

static void park(struct place *place)
{
	void *owner = heap_new_bytes(16);
	struct coroutine *coroutine = new_coroutine(owner);

	memset(coroutine->words, 0, STACK_BYTES);
	coroutine->words[0] = owner;
	coroutine->words[1] = heap_new_bytes(GARBAGE_BYTES);
	kgc_stack_leave(&coroutine->stack);
	heap_store(&place->owner, owner);
}

static void make_garbage(long count)
{
	while (count--)
		heap_new_bytes(GARBAGE_BYTES);
}

static double time_lives(void *owner, long count)
{
	int64_t began = bench_now_ns();

	for (long i = 0; i < count; i++) {
		struct coroutine *coroutine =
			owner ? new_coroutine(owner) : malloc(sizeof(*coroutine));

		kgc_keep_alive(coroutine);
		if (owner) {
			kgc_stack_leave(&coroutine->stack);
			kgc_stack_unregister(&coroutine->stack);
		}
		free(coroutine);
	}
	return (double)(bench_now_ns() - began) / count;
}

int main(int argc, char **argv)
{
	long parked, objects, lives;
	struct place *owners;

	bench_args(argc, argv);
	parked = bench_arg("parked", 100000, 0, KGC_MAX_STACKS);
	objects = bench_arg("garbage", 4096, 1, INT32_MAX) * MIB / (GARBAGE_BYTES + 8);
	lives = bench_arg("lives", 2000000, 1, INT32_MAX);
	bench_create_heap(1024);

	bench_report("life_ns", time_lives(heap_new_bytes(16), lives));
	bench_report("malloc_ns", time_lives(NULL, lives));
	owners = heap_new_refs(parked);
	for (long i = 0; i < parked; i++)
		park(&owners[i]);
	/* Long enough for what they hold to be promoted, and the nursery to settle. */
	for (int i = 0; i < 4; i++) {
		make_garbage(bench_warmup(objects));
		kgc_collect_minor();
	}
	bench_start();
	make_garbage(objects);
	bench_stop();
	kgc_keep_alive(owners);
	return bench_finish(objects, 0);
}
