// SPDX-License-Identifier: GPL-2.0
/*
 * What the load barrier adds to a walk along a list. The list of plain pointers
 * mirrors the heap's: its nodes lie at the same offsets, in small pages too.
 */
#include <sys/mman.h>

#include "../heap/heap.h"

#define PASSES	5

struct node {
	KGC_REF(struct node) next;
	long value;
};

KGC_DEFINE_TYPE(node_type, struct node, next);

struct plain_node {
	struct plain_node *next;
	long value;
};

/* Never called: the driver counts its instructions. */
__attribute__((used)) static struct node *one_load(struct node *node)
{
	return kgc_load(&node->next);
}

static __attribute__((noipa)) long walk_slots(struct node *node)
{
	long sum = 0;

	for (; node; node = kgc_load(&node->next))
		sum += node->value;
	return sum;
}

static __attribute__((noipa)) long walk_plain(struct plain_node *node)
{
	long sum = 0;

	for (; node; node = node->next)
		sum += node->value;
	return sum;
}

/* Each node is linked in after the one before it, or else after a random one. */
static __attribute__((noinline)) struct node *build_list(long nodes, int shuffle)
{
	struct { KGC_REF(struct node) node; } *all = heap_new_refs(nodes);
	struct node *first = heap_new(&node_type);

	kgc_store(&all[0].node, first);
	for (long i = 1; i < nodes; i++) {
		long after = shuffle ? bench_below(bench_mix(i), i) : i - 1;
		struct node *previous = kgc_load(&all[after].node), *node = heap_new(&node_type);

		node->value = i;
		kgc_store(&node->next, kgc_load(&previous->next));
		kgc_store(&previous->next, node);
		kgc_store(&all[i].node, node);
	}
	return first;
}

static struct plain_node *mirror_list(struct node *first)
{
	uintptr_t low = UINTPTR_MAX, high = 0;
	struct plain_node *mirror, **link = &mirror;
	size_t bytes;
	char *arena;

	for (struct node *node = first; node; node = kgc_load(&node->next)) {
		low = (uintptr_t)node < low ? (uintptr_t)node : low;
		high = (uintptr_t)node > high ? (uintptr_t)node : high;
	}
	low -= low % 4096;
	bytes = high - low + sizeof(*mirror);
	arena = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	bench_check(arena != MAP_FAILED, "out of memory");
	madvise(arena, bytes, MADV_NOHUGEPAGE);

	for (struct node *node = first; node; node = kgc_load(&node->next)) {
		bench_check((uintptr_t)node >= low && (uintptr_t)node <= high, "the list moves");
		*link = (struct plain_node *)(arena + ((uintptr_t)node - low));
		(*link)->value = node->value;
		link = &(*link)->next;
	}
	*link = NULL;
	return mirror;
}

int main(int argc, char **argv)
{
	float slots_ns[PASSES], plain_ns[PASSES], ratios[PASSES];
	long nodes, shuffle, laps, sum;
	struct plain_node *mirror;
	struct node *list;

	bench_args(argc, argv);
	nodes = bench_arg("nodes", 1000, 1, INT32_MAX);
	shuffle = bench_arg("shuffle", 0, 0, 1);
	laps = bench_arg("laps", (2000000 + nodes - 1) / nodes, 1, INT32_MAX);
	bench_create_heap(64 + 100 * nodes / MIB);

	list = build_list(nodes, shuffle);
	/* Leaves the collector nothing to do, also once the heap counts as idle. */
	bench_check(!kgc_trim(), "cannot trim");
	mirror = mirror_list(list);
	sum = nodes * (nodes - 1) / 2;

	bench_start();
	for (int pass = 0; pass < PASSES; pass++) {
		int64_t began = bench_now_ns(), halfway;

		for (long lap = 0; lap < laps; lap++)
			bench_check(walk_slots(list) == sum, "the list is damaged");
		halfway = bench_now_ns();
		for (long lap = 0; lap < laps; lap++)
			bench_check(walk_plain(mirror) == sum, "the mirror is damaged");
		plain_ns[pass] = (double)(bench_now_ns() - halfway) / (laps * nodes);
		slots_ns[pass] = (double)(halfway - began) / (laps * nodes);
		ratios[pass] = slots_ns[pass] / plain_ns[pass];
	}
	bench_stop();
	bench_report("slots_ns", bench_median(slots_ns, PASSES));
	bench_report("plain_ns", bench_median(plain_ns, PASSES));
	bench_report("walk_ratio", bench_median(ratios, PASSES));
	return bench_finish(0, sum);
}
