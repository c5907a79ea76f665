// SPDX-License-Identifier: GPL-2.0
/*
 * Snapshots within a process: what the graph holds, and what the program and the reader may do
 * meanwhile. host/heapsnapshot_test.sh checks the file.
 */
#include <sys/syscall.h>

#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

#define LOST		"(moved or dropped during the snapshot)"
#define LENGTH		100

/* Twice what the collector's buffer holds, so a survey waits in the middle of this array. */
#define WIDE_SLOTS	MIB
#define SPARE_READS	14

static KGC_ROOT(struct nodes) wide;

static const char *name_of(const struct kgc__graph *graph, uint32_t node)
{
	return kgc__string(&graph->names, kgc__node_name(graph, node));
}

/* Objects are told apart by their sizes. */
static uint32_t object_of(const struct kgc__graph *graph, size_t payload)
{
	uint32_t found = 0;

	for (uint32_t node = 1; node <= graph->nr_objects; node++) {
		if (kgc__node_at(graph, node)->bytes == KGC_HEADER_BYTES + payload) {
			CHECK(!found);
			found = node;
		}
	}
	return found;
}

/* Whether a node named @from has an edge to @to, which for any but an element is named @label. */
static bool holds(const struct kgc__graph *graph, const char *from, uint32_t kind,
		  const char *label, size_t to)
{
	uint32_t target = object_of(graph, to);

	for (uint32_t node = 1; node < graph->nodes.count; node++)
		for (struct kgc__edge *edge = kgc__edges_of(graph, node);
		     edge < kgc__edges_of(graph, node + 1); edge++)
			if (edge->to == target && (edge->label & KGC__EDGE_KIND) == kind &&
			    !strcmp(name_of(graph, node), from) &&
			    (!label || !strcmp(label, kgc__string(&graph->names,
								  edge->label & ~KGC__EDGE_KIND))))
				return true;
	return false;
}

static bool is_root(const struct kgc__graph *graph, const char *holder, size_t payload)
{
	return holds(graph, holder, KGC__EDGE_ELEMENT, NULL, payload);
}

/* How many objects named @type there are that only the last holder leads to, and in all. */
struct counts {
	size_t lost;
	size_t all;
};

static struct counts count(const struct kgc__graph *graph, const char *type)
{
	unsigned char *states = calloc(graph->nodes.count, 1);
	uint32_t *stack = calloc(graph->nodes.count, sizeof(*stack));
	struct counts counts = {};

	CHECK(!strcmp(name_of(graph, graph->nodes.count - 1), LOST));
	CHECK(kgc__flood(graph, 0, states, stack) == graph->nodes.count);
	memset(states, KGC__UNSEEN, graph->nodes.count);
	states[graph->nodes.count - 1] = KGC__REACHED;
	kgc__flood(graph, 0, states, stack);
	for (uint32_t node = 1; node <= graph->nr_objects; node++) {
		if (!strcmp(name_of(graph, node), type)) {
			counts.all++;
			counts.lost += states[node] != KGC__REACHED;
		}
	}
	free(states);
	free(stack);
	return counts;
}

enum { PINNED = 1000, ROOTED = 1008, PARKED = 1016, OWNER = 1024, OWNED = 1032, LOCAL = 1040 };

/* These have to die. They are no arrays, which a stale word on a stack could keep by accident. */
enum { QUEUED = 24, ORPHAN = 40 };

KGC__DEFINE(queued_type, "queued", QUEUED, 0, { 0, 1, KGC_SLOT_REF });
KGC__DEFINE(orphan_type, "orphan", ORPHAN, 0, { 0, 1, KGC_SLOT_REF });

static KGC_ROOT(void) variable;
static struct kgc_stack stacks[3];
static void *ranges[3][2];

static NOINLINE void hold_in_range(int index, void *object, void *owner)
{
	CHECK(!kgc_stack_register(&stacks[index], ranges[index], sizeof(ranges[index])));
	CHECK(!kgc_stack_enter(&stacks[index]));
	ranges[index][0] = object;
	CHECK(!owner || !kgc_stack_set_owner(&stacks[index], owner));
	CHECK(!kgc_stack_leave(&stacks[index]));
}

static void *make_roots(void *queue)
{
	void *owner = kgc_new_bytes(OWNER);

	CHECK(!kgc_pin(kgc_new_bytes(PINNED)) && !kgc_pin(owner));
	CHECK(!kgc_root_set(&variable, kgc_new_bytes(ROOTED)));
	hold_in_range(0, kgc_new_bytes(PARKED), NULL);
	hold_in_range(1, kgc_new_bytes(OWNED), owner);
	hold_in_range(2, kgc_new(&orphan_type), new_node(0));
	CHECK(!kgc_queue_watch(*(int *)queue, kgc_new(&queued_type)));
	return NULL;
}

TEST(names_every_kind_of_root)
{
	struct kgc__graph graph = {};
	char name[64];
	void *local;
	int queue;

	make_heap(32 * MIB);
	queue = kgc_queue_create(-1);
	local = kgc_new_bytes(LOCAL);
	join_thread(start_thread(make_roots, &queue));
	ASSERT_EQ(0, kgc__read_graph(&graph, kgc__call_own_heap, NULL));
	kgc_keep_alive(local);

	EXPECT_TRUE(is_root(&graph, "pins", PINNED));
	snprintf(name, sizeof(name), "KGC_ROOT at %p", (void *)&variable);
	EXPECT_TRUE(is_root(&graph, name, ROOTED));
	snprintf(name, sizeof(name), "stack of thread %ld", syscall(SYS_gettid));
	EXPECT_TRUE(is_root(&graph, name, LOCAL));
	snprintf(name, sizeof(name), "registered stack %u", stacks[0].id);
	EXPECT_TRUE(is_root(&graph, name, PARKED));
	snprintf(name, sizeof(name), "finalization queue %d", queue);
	EXPECT_TRUE(is_root(&graph, name, QUEUED));
	EXPECT_TRUE(holds(&graph, "bytes", KGC__EDGE_IMPLIED, "(registered stack that this owns)",
			  OWNED));
	EXPECT_EQ(0, object_of(&graph, ORPHAN));
	EXPECT_EQ(0, count(&graph, "bytes").lost);
	kgc__graph_destroy(&graph);
}

struct mixed {
	KGC_REF(void) strong;
	KGC_WEAK(void) weak;
	KGC_VALUE tagged;
	KGC_VALUE immediate;

	KGC_REF(void) several[3];
	struct {
		long data;

		KGC_REF(void) key;
	} entries[];
};

KGC_DEFINE_FLEX_TYPE(mixed_type, struct mixed, entries, strong, weak, tagged, immediate, several,
		     entries[0].key);
KGC__DEFINE(unnamed_type, "unnamed", 32, 0, { 16, 1, KGC_SLOT_REF });

TEST(labels_edges)
{
	const struct kgc_config config = { .max_bytes = 32 * MIB, .tagging = KGC_LOW_TAGS(0x55) };
	struct kgc__graph graph = {};
	struct kgc_ephemeron *pair;
	struct node *unnamed;
	struct mixed *mixed;
	void *key;

	ASSERT_EQ(0, kgc_init(&config));
	mixed = kgc_new_flex(&mixed_type, 4);
	unnamed = kgc_new(&unnamed_type);
	key = kgc_new_bytes(1000);
	pair = kgc_new_ephemeron(key, kgc_new_bytes(1008));
	kgc_store(&mixed->strong, key);
	kgc_store_weak(&mixed->weak, key);
	kgc_store_value(&mixed->tagged, (uintptr_t)kgc_new_bytes(1016) | 2);
	kgc_store_value(&mixed->immediate, 0x55);
	kgc_store(&mixed->several[2], kgc_new_bytes(1024));
	kgc_store(&mixed->entries[3].key, kgc_new_bytes(MIB));
	kgc_store(&unnamed->next + 2, (struct node *)kgc_new_bytes(1032));
	ASSERT_EQ(0, kgc__read_graph(&graph, kgc__call_own_heap, NULL));
	kgc_keep_alive(mixed);
	kgc_keep_alive(unnamed);
	kgc_keep_alive(pair);

	EXPECT_TRUE(holds(&graph, "struct mixed", KGC__EDGE_FIELD, "strong", 1000));
	EXPECT_TRUE(holds(&graph, "struct mixed", KGC__EDGE_WEAK, "weak", 1000));
	EXPECT_TRUE(holds(&graph, "struct mixed", KGC__EDGE_FIELD, "tagged", 1016));
	EXPECT_TRUE(holds(&graph, "struct mixed", KGC__EDGE_FIELD, "several", 1024));
	EXPECT_TRUE(holds(&graph, "struct mixed", KGC__EDGE_FIELD, "entries[].key", MIB));
	EXPECT_TRUE(holds(&graph, "unnamed", KGC__EDGE_FIELD, "offset 16", 1032));
	EXPECT_TRUE(holds(&graph, "bytes", KGC__EDGE_IMPLIED,
			  "(value of an ephemeron with this key)", 1008));
	kgc__graph_destroy(&graph);
}

/* In a thread, so that no stack is left with a pointer into the list. */
static void *make_wide(void *unused)
{
	struct nodes *nodes = new_nodes(WIDE_SLOTS);
	struct node *filler = kgc_new_bytes(8);

	for (size_t i = 0; i < WIDE_SLOTS - 1; i++)
		kgc_store(&nodes->at[i], filler);
	kgc_store(&nodes->at[WIDE_SLOTS - 1], new_list(LENGTH, 0));
	CHECK(!kgc_root_set(&wide, nodes));
	return NULL;
}

static void make_wide_heap(size_t max_bytes)
{
	make_heap(max_bytes);
	join_thread(start_thread(make_wide, NULL));
}

/* @run is called after each of the reads from @first to @last, counted from 1. */
struct meanwhile {
	void (*run)(void);
	int first;
	int last;
	int reads;
};

static int call_and_run(void *context, unsigned long request, struct kgc_ioc_snapshot *arg)
{
	struct meanwhile *meanwhile = context;
	int err = kgc__call_own_heap(NULL, request, arg);

	if (!err && request == KGC_IOC_SNAPSHOT_READ && ++meanwhile->reads >= meanwhile->first &&
	    meanwhile->reads <= meanwhile->last)
		meanwhile->run();
	return err;
}

static int read_with(struct kgc__graph *graph, void (*run)(void), int first, int last)
{
	struct meanwhile meanwhile = { run, first, last, 0 };

	return kgc__read_graph(graph, call_and_run, &meanwhile);
}

/* The old head ends up behind a new array of new nodes, which all lead to it. */
static void replace_the_head(void)
{
	struct nodes *nodes = kgc_root_get(&wide), *heads = new_nodes(3 * LENGTH);

	for (size_t i = 0; i < 3 * LENGTH; i++) {
		struct node *head = new_node(i);

		kgc_store(&head->next, kgc_load(&nodes->at[WIDE_SLOTS - 1]));
		kgc_store(&heads->at[i], head);
	}
	kgc_store(&nodes->at[WIDE_SLOTS - 1], (struct node *)heads);
}

TEST(follows_a_list_whose_head_is_replaced_meanwhile)
{
	struct kgc__graph graph = {}, again = {};

	make_wide_heap(128 * MIB);
	ASSERT_EQ(0, read_with(&graph, replace_the_head, 1, 1));
	EXPECT_EQ(4 * LENGTH, count(&graph, "struct node").all);
	EXPECT_EQ(0, count(&graph, "struct node").lost);
	kgc__graph_destroy(&graph);

	/* A mark that the survey had left behind would keep this cycle from scanning its object. */
	ASSERT_EQ(0, kgc__read_graph(&again, kgc__call_own_heap, NULL));
	EXPECT_EQ(4 * LENGTH, count(&again, "struct node").all);
	kgc__graph_destroy(&again);
}

static void move_the_list_back(void)
{
	struct nodes *nodes = kgc_root_get(&wide);

	kgc_store(&nodes->at[0], kgc_exchange(&nodes->at[WIDE_SLOTS - 1], NULL));
}

TEST(says_so_when_a_path_has_changed)
{
	struct kgc__graph graph = {};
	size_t last;

	make_wide_heap(128 * MIB);
	ASSERT_EQ(0, read_with(&graph, move_the_list_back, 1, 1));
	EXPECT_EQ(LENGTH, count(&graph, "struct node").lost);
	last = graph.nodes.count - 1;
	EXPECT_EQ(1, kgc__edges_of(&graph, last + 1) - kgc__edges_of(&graph, last));
	kgc__graph_destroy(&graph);
}

/* Over all the reads, this would fill the nursery and the queue of logs several times. */
static void allocate_and_store(void)
{
	struct nodes *nodes = kgc_root_get(&wide);

	make_garbage(4 * MIB);
	for (int i = 0; i < 40000; i++)
		kgc_store(&nodes->at[0], kgc_load(&nodes->at[1]));
}

TEST(does_not_slow_a_busy_program_down)
{
	struct kgc__graph graph = {};
	uint64_t steps;

	make_wide_heap(256 * MIB);
	collect_full(1);
	steps = heap_stats().pacing_delays.count;
	ASSERT_EQ(0, read_with(&graph, allocate_and_store, 1, SPARE_READS));
	EXPECT_EQ(steps, heap_stats().pacing_delays.count);
	EXPECT_EQ(0, count(&graph, "struct node").lost);
	kgc__graph_destroy(&graph);
}

/* No marker has checked a slot that is written now, nor the new object that it leads into. */
static void forge_a_slot(void)
{
	struct nodes *nodes = kgc_root_get(&wide);
	char *bytes = kgc_new_bytes(64);
	uint64_t forged = (uintptr_t)(bytes + 16) | own_block()->good_colours;

	memset(bytes, 0xff, 64);
	memcpy((void *)&nodes->at[WIDE_SLOTS - 2], &forged, sizeof(forged));
}

TEST(ends_at_an_object_that_makes_no_sense)
{
	struct kgc__graph graph = {};

	make_wide_heap(128 * MIB);
	EXPECT_EQ(-EIO, read_with(&graph, forge_a_slot, 1, 1));
	kgc__graph_destroy(&graph);
}

static void collect_once(void)
{
	collect_full(1);
}

static void fill_the_heap(void)
{
	make_garbage(24 * MIB);
}

/* The reader is the thread that needs the cycle to end, so it can never catch up. */
TEST(drops_the_snapshot_of_a_reader_that_holds_the_program_up)
{
	void (*const needs[])(void) = { collect_once, fill_the_heap };
	struct kgc__graph graph = {};

	make_wide_heap(24 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		EXPECT_EQ(-ENOBUFS, read_with(&graph, needs[i], 1, 1));
		kgc__graph_destroy(&graph);
		graph = (struct kgc__graph){};
	}
	EXPECT_TRUE(list_intact(kgc_load(&kgc_root_get(&wide)->at[WIDE_SLOTS - 1]), LENGTH));
}

#define CALL(fd, name, ...)	RAW_CALL(fd, KGC_IOC_SNAPSHOT_##name, kgc_ioc_snapshot, __VA_ARGS__)

TEST(refuses_bad_requests)
{
	struct kgc_ioc_snapshot begun = { .size = sizeof(begun) };
	int fd = open_heap(16 * MIB);
	uint64_t word, at = (uintptr_t)&word;

	EXPECT_EQ(ESTALE, CALL(fd, READ, .words = at, .count = 1));
	EXPECT_EQ(ESTALE, CALL(fd, CANCEL, .ticket = 1));
	EXPECT_EQ(EINVAL, CALL(fd, BEGIN, .flags = KGC_SNAPSHOT_WALK, .type = 999));
	EXPECT_EQ(EINVAL, CALL(fd, BEGIN, .type = kgc__number(&node_type)));
	EXPECT_EQ(EOPNOTSUPP, CALL(fd, READ, .flags = KGC_SNAPSHOT_WALK));

	ASSERT_EQ(0, raw_ioctl(fd, KGC_IOC_SNAPSHOT_BEGIN, &begun));
	EXPECT_EQ(EINVAL, CALL(fd, READ, .ticket = begun.ticket, .words = at));
	EXPECT_EQ(ESTALE, CALL(fd, READ, .ticket = begun.ticket + 1, .words = at, .count = 1));
	EXPECT_EQ(EFAULT, CALL(fd, READ, .ticket = begun.ticket,
			       .words = (uintptr_t)inaccessible_page(), .count = 1));
	EXPECT_EQ(0, CALL(fd, READ, .ticket = begun.ticket, .words = at, .count = 1));
	EXPECT_EQ(0, CALL(fd, CANCEL, .ticket = begun.ticket));
	EXPECT_EQ(ESTALE, CALL(fd, READ, .ticket = begun.ticket, .words = at, .count = 1));
	/* The heap ends with this one open. */
	EXPECT_EQ(0, CALL(fd, BEGIN));
}

TEST(reports_what_goes_wrong_with_the_file)
{
	int full = open("/dev/full", O_WRONLY);

	EXPECT_EQ(-ENODEV, kgc_snapshot(full));
	make_heap(16 * MIB);
	EXPECT_EQ(-EBADF, kgc_snapshot(-1));
	EXPECT_EQ(-ENOSPC, kgc_snapshot(full));
}

TEST(writes_numbers_of_every_length)
{
	for (uint64_t power = 1; power <= 1000000000000000; power *= 10) {
		const uint64_t numbers[] = { power - 1, power, power * 10 / 7, power * 10 - 1 };

		for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
			char written[KGC__ROW_BYTES], expected[KGC__ROW_BYTES];

			*kgc__put_number(written, numbers[i]) = 0;
			snprintf(expected, sizeof(expected), ",%llu",
				 (unsigned long long)numbers[i]);
			EXPECT_STREQ(expected, written);
		}
	}
}

TEST_HARNESS_MAIN
