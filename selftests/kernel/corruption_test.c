// SPDX-License-Identifier: GPL-2.0
/*
 * A program that damages its heap fails that heap, with a message. Each case has
 * a healthy heap of its own beside the damaged one, and checks it afterwards.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/stepper.h"
#include "lib/test.h"

#define LENGTH	2000

FIXTURE(neighbour) {
	struct node *list;
};

FIXTURE_SETUP(neighbour)
{
	make_heap(8 * MIB);
	self->list = new_list(LENGTH, 1);
}

FIXTURE_TEARDOWN(neighbour)
{
	EXPECT_EQ(0, kgc_collect());
	EXPECT_TRUE(list_intact(self->list, LENGTH));
}

static void overwrite(void *where, uint64_t word)
{
	memcpy(where, &word, sizeof(word));
}

static void unknown_type(struct node *node)
{
	overwrite((char *)node - KGC_HEADER_BYTES, header_of(node) | 999 << KGC_HEADER_TYPE_SHIFT);
}

static void wrong_size(struct node *node)
{
	overwrite((char *)node - KGC_HEADER_BYTES,
		  header_of(node) | KGC_HEADER_SIZE_MASK << KGC_HEADER_SIZE_SHIFT);
}

static void size_below_the_type(struct node *node)
{
	uint64_t header = header_of(node) & ~(KGC_HEADER_SIZE_MASK << KGC_HEADER_SIZE_SHIFT);

	overwrite((char *)node - KGC_HEADER_BYTES, header | 16 << KGC_HEADER_SIZE_SHIFT);
}

static void zeroed_header(struct node *node)
{
	overwrite((char *)node - KGC_HEADER_BYTES, 0);
}

static void slot_to_malloc(struct node *node)
{
	overwrite(&node->other, (uintptr_t)malloc(sizeof(*node)));
}

static void slot_with_text(struct node *node)
{
	memset((char *)node + offsetof(struct node, other), 'A', sizeof(node->other));
}

static void slot_to_unused_region(struct node *node)
{
	struct kgc_thread_block *block = own_block();

	overwrite(&node->other, (block->base + block->heap_bytes - 64) | block->good_colours);
}

static void slot_into_an_object(struct node *node)
{
	overwrite(&node->other, (uintptr_t)&node->count | own_block()->good_colours);
}

struct damage {
	const char *name;
	void (*inflict)(struct node *node);
	const char *cause;	/* words that the message has */
};

static const struct damage damages[] = {
	{ "unknown type", unknown_type, "header" },
	{ "wrong size", wrong_size, "the header of the object at" },
	{ "size below the type's", size_below_the_type, "the header of the object at" },
	{ "zeroed header", zeroed_header, "header" },
	{ "slot to malloc", slot_to_malloc, "slot" },
	{ "slot with text", slot_with_text, "slot" },
	{ "slot to an unused region", slot_to_unused_region, "slot" },
	{ "slot into an object", slot_into_an_object, "" },
};

/* Ends in abort(), at a load. */
static int damage_and_collect(void *arg)
{
	const struct damage *damage = arg;
	struct node *list;

	make_heap(8 * MIB);
	list = new_list(LENGTH, 1);
	damage->inflict(list_at(list, LENGTH / 2));
	if (kgc_collect() != -EUCLEAN || kgc_collect_minor() != -EUCLEAN ||
	    kgc_pin(list) != -EUCLEAN)
		return 1;
	if (kgc_new(&node_type) || errno != EUCLEAN)
		return 2;
	return kgc_load(&list->next) ? 3 : 4;
}

TEST_F(neighbour, damage_fails_the_heap_and_is_named)
{
	struct child child;

	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		run_child(&child, damage_and_collect, (void *)&damages[i]);
		EXPECT_EQ(SIGABRT, child.signal)
			TH_LOG("%s: exit code %d", damages[i].name, child.exit_code);
		EXPECT_TRUE(child_said(&child, "kgc: the heap has failed: "));
		EXPECT_TRUE(child_said(&child, damages[i].cause));
	}
}

static int read_error(void *unused)
{
	struct kgc_ioc_error error = { .size = sizeof(error), .out_message = "stale" };
	int fd = open_heap(8 * MIB);
	struct node *node = new_node(0);

	CHECK(!raw_ioctl(fd, KGC_IOC_ERROR, &error) && !error.out_message[0]);
	slot_with_text(node);
	CHECK(RAW_CALL(fd, KGC_IOC_COLLECT, kgc_ioc_plain) == EUCLEAN);
	kgc_keep_alive(node);
	CHECK(!raw_ioctl(fd, KGC_IOC_ERROR, &error));
	fputs(error.out_message, stderr);
	return 0;
}

TEST_F(neighbour, error_names_the_type_of_the_holder)
{
	struct child child;

	run_child(&child, read_error, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "struct node"));
}

static int store_outside(void *unused)
{
	static struct node global;

	make_heap(8 * MIB);
	kgc_store(&global.next, new_node(0));
	return 0;
}

TEST_F(neighbour, store_outside_the_heap_is_named)
{
	struct child child;

	run_child(&child, store_outside, NULL);
	EXPECT_EQ(SIGABRT, child.signal);
	EXPECT_TRUE(child_said(&child, "not in the heap"));
}

/* Uses no helper after the damage, so that only the kernel meets it. */
static int collect_after_damage(int fd)
{
	const uint32_t kinds[] = { KGC_COLLECT_MINOR, 0, KGC_COLLECT_MINOR, KGC_COLLECT_TRIM };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		int err = RAW_CALL(fd, KGC_IOC_COLLECT, kgc_ioc_plain, .flags = kinds[i]);

		CHECK(!err || err == EUCLEAN);
	}
	return 0;
}

static int flip_bits_in_objects(void *seed)
{
	int fd = open_heap(8 * MIB);
	struct node *list = new_list(LENGTH, 1);
	uint64_t *words = (uint64_t *)list_at(list, next_random(seed) % LENGTH) - 1;

	for (int i = 0; i < 2; i++)
		words[next_random(seed) % 3] ^= 1ULL << next_random(seed) % 48;
	collect_after_damage(fd);
	kgc_keep_alive(list);
	return 0;
}

static int scribble_on_the_block(void *seed)
{
	int fd = open_heap(8 * MIB);
	struct node *list = new_list(LENGTH, 1);
	struct kgc_thread_block *block = own_block();

	for (size_t at = 0; at < sizeof(*block); at += sizeof(uint64_t))
		if (next_random(seed) % 4 == 0)
			overwrite((char *)block + at, next_random(seed) >> next_random(seed) % 64);
	/* That would only hold the cycle up, as it should. */
	block->busy = 0;
	collect_after_damage(fd);
	kgc_keep_alive(list);
	return 0;
}

TEST_F(neighbour, random_damage_gives_an_error_or_nothing)
{
	struct child child;

	for (uint64_t round = 1; round <= scaled(12, 4); round++) {
		uint64_t seed = round * 0x9e3779b97f4a7c15;

		run_child(&child, round % 2 ? flip_bits_in_objects : scribble_on_the_block, &seed);
		EXPECT_TRUE(child_succeeded(&child))
			TH_LOG("round %lu", round);
	}
}

TEST_F(neighbour, needlessly_dirty_cards_do_no_harm)
{
	struct kgc_thread_block *block = own_block();

	promote_all();
	kgc_poll();
	memset((void *)block->cards + FIRST_REGION_AT / CARD_BYTES, 0xff, MIB / CARD_BYTES);
	recycle_heap();
}

/* What lies beyond the log is no reference, and would fail the heap if it were read. */
TEST_F(neighbour, log_is_read_no_further_than_its_end)
{
	struct kgc_thread_block *block;
	struct stepper stepper;

	stepper_start(&stepper, false);
	block = kgc__begin_synced();
	for (size_t i = 0; i < block->log_capacity; i++)
		overwrite((uint64_t *)block->log + i, (uintptr_t)self->list | block->good_colours);
	block->log_count = block->log_capacity + 1;
	kgc__end(block);
	stepper_finish(&stepper);
	EXPECT_EQ(0, block->log_count);
}

TEST_HARNESS_MAIN
