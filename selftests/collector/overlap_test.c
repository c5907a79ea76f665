// SPDX-License-Identifier: GPL-2.0
/*
 * A full cycle that gives way to a short nursery, a handshake at a time. Only the
 * collector's own cycles do that, so these cases cannot use the stepper, which
 * asks for one.
 */
#include "lib/hold.h"
#include "lib/test.h"
#include "lib/watch.h"

#define OLD_LENGTH	20000
#define SEGMENT		20

/* An array of this many slots has regions of its own, and is promoted where it is. */
#define LARGE		20000

/* So many new threads make the collector look for dead ones before it goes on. */
#define CROWD		100

static struct hold *hold;

static void replace_hold(struct hold *next)
{
	end_hold(hold);
	hold = next;
}

static void answer_held_handshake(void)
{
	for (kgc_poll(); own_block()->sequence <= hold->sequence; kgc_poll())
		usleep(100);
}

static void next_handshake(void)
{
	scrub_stack();
	replace_hold(new_hold(NULL));
	answer_held_handshake();
}

/* Promotes what is live, and then enough garbage that the next cycle due is a full one. */
static NOINLINE void make_full_cycle_wanted(void)
{
	promote_all();
	for (int i = 0; i < 3; i++)
		make_old_garbage(5 * MIB);
}

/*
 * Returns in the first handshake of a full cycle that will give way after one slice
 * of young objects. It will promote those that were allocated before this call.
 */
static NOINLINE void start_overlap(void)
{
	uint64_t paced = heap_stats().pacing_delays.count;

	scrub_stack();
	collect_minor(1);
	hold = new_hold(NULL);
	/* A cycle gives way at the point where threads begin to be paced. */
	while (heap_stats().pacing_delays.count == paced)
		CHECK(kgc_new_bytes(MIB));
	for (answer_held_handshake(); !is_taking_roots();)
		next_handshake();
	CHECK(own_block()->log_mask == own_block()->colours[KGC_OLD]);
}

/* Ends old marking, and overwrites whatever it has freed. */
static void finish_overlap(uint64_t mixed_cycles)
{
	scrub_stack();
	replace_hold(NULL);
	collect_full(1);
	CHECK(heap_stats().overlapped_cycles >= mixed_cycles);
	recycle_heap();
}

static NOINLINE uint64_t mixed_cycles_done(void)
{
	return heap_stats().overlapped_cycles;
}

/* Segments are numbered from the end of the list, which old marking reaches last. */
static size_t segment_start(size_t index)
{
	return OLD_LENGTH - (index + 1) * SEGMENT;
}

/* A node that is lost from a dense region stays intact, so only a weak slot shows it. */
static NOINLINE struct watch *watch_segments(struct node *list)
{
	struct watch *starts = new_watch();

	list = list_at(list, segment_start(WATCHED - 1));
	for (size_t index = WATCHED; index--; list = list_at(list, SEGMENT))
		kgc_store_weak(&starts->at[index], list);
	return starts;
}

FIXTURE(overlap) {
	struct node *list;
	struct watch *starts;
	struct watch *watch;
	struct nodes *watched;
};

/* With one worker, nobody marks on while the driver decides to give way. */
FIXTURE_SETUP(overlap)
{
	const struct kgc_config config = {
		.max_bytes = 64 * MIB, .workers = 1, .no_idle_trim = true
	};

	ASSERT_EQ(0, kgc_init(&config));
	self->list = new_list(OLD_LENGTH, 0);
	self->starts = watch_segments(self->list);
	self->watch = new_watch();
	self->watched = watch_new_nodes(self->watch);
	CHECK(!kgc_pin(self->list) && !kgc_pin(self->starts));
	CHECK(!kgc_pin(self->watch) && !kgc_pin(self->watched));
	make_full_cycle_wanted();
}

FIXTURE_TEARDOWN(overlap)
{
}

static NOINLINE void move_segment(struct node *list, struct nodes *to, size_t index)
{
	struct node *last = list_at(list, segment_start(index) - 1);

	kgc_store(&to->at[index], kgc_load(&last->next));
	kgc_store(&last->next, NULL);
}

static bool segments_intact(struct watch *starts, struct nodes *to, size_t count)
{
	for (size_t index = 0; index < count; index++) {
		struct node *node = kgc_load_weak(&starts->at[index]);

		if (node != kgc_load(&to->at[index]))
			return false;
		for (size_t i = 0; i < SEGMENT; i++, node = kgc_load(&node->next))
			if (!node_intact(node, segment_start(index) + i))
				return false;
	}
	return count;
}

/* The array counts as marked once it is promoted, so only the log tells of a segment. */
TEST_F(overlap, old_object_that_changes_hands_in_any_step_survives)
{
	struct nodes *to = new_nodes(LARGE);
	size_t moved = 0;

	for (start_overlap(); !mixed_cycles_done(); next_handshake())
		move_segment(self->list, to, moved++);
	finish_overlap(1);
	EXPECT_TRUE(segments_intact(self->starts, to, moved));
}

static void *attach(void *unused)
{
	CHECK(!kgc_attach());
	return NULL;
}

/*
 * Goes from the first handshake of a mixed cycle to that of another. Old marking has
 * a turn between them, of half the first one's length, which a handshake uses up.
 */
static void skip_to_second_mixed_cycle(void)
{
	uint64_t colours = own_block()->good_colours;
	uint64_t ns = heap_stats().minor_ns;

	while (own_block()->good_colours == colours)
		next_handshake();
	for (int i = 0; i < CROWD; i++)
		join_thread(start_thread(attach, NULL));
	next_handshake();
	CHECK(mixed_cycles_done() == 1 && !is_taking_roots());
	usleep((heap_stats().minor_ns - ns) / 2 / 1000 + 1);
	/* The nursery has doubled at most once, so this makes a cycle due. */
	CHECK(kgc_new_bytes(16 * MIB));
	while (!is_taking_roots())
		next_handshake();
}

TEST_F(overlap, old_object_that_changes_hands_in_a_later_minor_cycle_survives)
{
	struct nodes *to = new_nodes(LARGE);
	size_t moved = 0;

	/* Something has to move, for the colours to tell the last handshake. */
	kgc_store(&self->list->other, new_node(0));
	start_overlap();
	skip_to_second_mixed_cycle();
	for (; mixed_cycles_done() == 1; next_handshake())
		move_segment(self->list, to, moved++);
	finish_overlap(2);
	EXPECT_TRUE(segments_intact(self->starts, to, moved));
}

#define LINKS	16

static size_t link_length(size_t index)
{
	return index % 2 ? LARGE : 1;
}

static NOINLINE void hang_chain(struct nodes *link)
{
	for (size_t i = 0; i < LINKS; i++) {
		struct nodes *next = new_nodes(link_length(i));

		kgc_store(&link->at[0], (void *)next);
		link = next;
	}
}

/* Old marking scans neither kind of link, so each is lost unless it arrives marked. */
TEST_F(overlap, objects_promoted_by_copy_or_in_place_count_as_marked)
{
	struct nodes *link = new_nodes(1);

	hang_chain(link);
	start_overlap();
	finish_overlap(1);
	for (size_t i = 0; i < LINKS; i++) {
		link = (struct nodes *)kgc_load(&link->at[0]);
		ASSERT_EQ(link_length(i), link->length);
	}
}

static NOINLINE void hang_clones(struct nodes *holder, struct watch *watch)
{
	for (size_t i = 0; i < holder->length; i++)
		kgc_store(&holder->at[i], kgc_clone(watch));
}

/* The slice records the clones' slots, and then they move before their targets are judged. */
TEST_F(overlap, weak_slot_that_moves_during_old_marking_does_not_dangle)
{
	struct nodes *clones = new_nodes(2 * STRAYS);

	hang_clones(clones, self->watch);
	drop_nodes(self->watched);
	start_overlap();
	finish_overlap(1);
	for (size_t i = 0; i < clones->length; i++)
		EXPECT_LE(count_watched((struct watch *)kgc_load(&clones->at[i])), STRAYS);
}

TEST_HARNESS_MAIN
