// SPDX-License-Identifier: GPL-2.0
/*
 * The record of the ABI. Compiled programs depend on every number here, so none
 * may change. A struct may grow at its end, and a limit may rise.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

struct fact {
	const char *name;
	uint64_t actual;
	uint64_t recorded;
	bool may_grow;
};

#define VALUE(name, value)		{ #name, name, value, false }
#define LIMIT(name, value)		{ #name, name, value, true }
#define SIZE(type, bytes)		{ #type, sizeof(struct type), bytes, true }
#define FIXED_SIZE(type, bytes)		{ #type, sizeof(struct type), bytes, false }
#define FIELD(type, field, offset) \
	{ #type "." #field, offsetof(struct type, field), offset, false }

static const struct fact ioctl_numbers[] = {
	VALUE(KGC_IOC_INIT, 0xbc00),
	VALUE(KGC_IOC_ATTACH, 0xbc01),
	VALUE(KGC_IOC_SYNC, 0xbc02),
	VALUE(KGC_IOC_REFILL, 0xbc03),
	VALUE(KGC_IOC_ALLOC, 0xbc04),
	VALUE(KGC_IOC_HEAL, 0xbc05),
	VALUE(KGC_IOC_ASK_WEAK, 0xbc06),
	VALUE(KGC_IOC_TYPE_ADD, 0xbc07),
	VALUE(KGC_IOC_TYPE_GET, 0xbc08),
	VALUE(KGC_IOC_PIN, 0xbc09),
	VALUE(KGC_IOC_UNPIN, 0xbc0a),
	VALUE(KGC_IOC_COLLECT, 0xbc0b),
	VALUE(KGC_IOC_SOFT_LIMIT, 0xbc0c),
	VALUE(KGC_IOC_STATS, 0xbc0d),
	VALUE(KGC_IOC_FINALIZE, 0xbc0e),
	VALUE(KGC_IOC_NEXT_FINALIZED, 0xbc0f),
	VALUE(KGC_IOC_STACK_ADD, 0xbc10),
	VALUE(KGC_IOC_STACK_REMOVE, 0xbc11),
	VALUE(KGC_IOC_STACK_ENTER, 0xbc12),
	VALUE(KGC_IOC_CHECK_STORE, 0xbc13),
	VALUE(KGC_IOC_ERROR, 0xbc14),
	VALUE(KGC_IOC_NEXT_LOG, 0xbc15),
	VALUE(KGC_IOC_CENSUS, 0xbc16),
	VALUE(KGC_IOC_SEGMENTS, 0xbc17),
	VALUE(KGC_IOC_STACK_RESERVE, 0xbc18),
	VALUE(KGC_IOC_QUEUE_ADD, 0xbc19),
	VALUE(KGC_IOC_QUEUE_REMOVE, 0xbc1a),
	VALUE(KGC_IOC_QUEUE_TAKE, 0xbc1b),
	VALUE(KGC_IOC_EXTERNAL, 0xbc1c),
	VALUE(KGC_IOC_SNAPSHOT_BEGIN, 0xbc1d),
	VALUE(KGC_IOC_SNAPSHOT_READ, 0xbc1e),
	VALUE(KGC_IOC_SNAPSHOT_CANCEL, 0xbc1f),
	VALUE(KGC_IOC_FORK, 0xbc20),
	VALUE(KGC_IOC_INHERIT, 0xbc21),
	VALUE(KGC_IOC_ANCHOR, 0xbc22),
};

static const struct fact ioctl_constants[] = {
	VALUE(KGC_TYPE_NAME_BYTES, 64),
	VALUE(KGC_MESSAGE_BYTES, 256),
	VALUE(KGC_LOG_BYTES, 384),
	VALUE(KGC_MAX_SEGMENTS, 48),
	VALUE(KGC_DELAY_BUCKETS, 32),
	VALUE(KGC_INIT_JOIN, 1),
	VALUE(KGC_INIT_VERIFY, 2),
	VALUE(KGC_INIT_LOG, 4),
	VALUE(KGC_INIT_NO_IDLE_TRIM, 8),
	VALUE(KGC_INIT_MAX_PERCENT, 16),
	VALUE(KGC_HOST_MODULE, 0),
	VALUE(KGC_HOST_PROCESS, 1),
	VALUE(KGC_INIT_FORK_COPY, 32),
	VALUE(KGC_INIT_FORK_SHARE, 64),
	VALUE(KGC_PIN_OWN, 1),
	VALUE(KGC_SYNC_WRITE, 1),
	VALUE(KGC_SYNC_LOG, 2),
	VALUE(KGC_SYNC_NOTICES, 4),
	VALUE(KGC_TYPE_ALIGNED, 1),
	VALUE(KGC_TYPE_IMMOBILE, 2),
	VALUE(KGC_TYPE_NAMES_FIELDS, 4),
	VALUE(KGC_SNAPSHOT_OTHER, 1),
	VALUE(KGC_SNAPSHOT_WALK, 2),
	VALUE(KGC_RECORD_PLACE_SHIFT, 4),
	VALUE(KGC_RECORD_VALUE_SHIFT, 42),
	VALUE(KGC_RECORD_TYPE_BITS, 16),
	VALUE(KGC_RECORD_END, 0),
	VALUE(KGC_RECORD_WIDE, 1),
	VALUE(KGC_RECORD_OBJECT, 2),
	VALUE(KGC_RECORD_EDGE, 3),
	VALUE(KGC_RECORD_WEAK_EDGE, 4),
	VALUE(KGC_RECORD_KEYED, 5),
	VALUE(KGC_RECORD_OWNED, 6),
	VALUE(KGC_RECORD_THREAD, 7),
	VALUE(KGC_RECORD_RANGE, 8),
	VALUE(KGC_RECORD_PIN, 9),
	VALUE(KGC_RECORD_VARIABLE, 10),
	VALUE(KGC_RECORD_QUEUE, 11),
	VALUE(KGC_RECORD_TYPE, 12),
	VALUE(KGC_RECORD_TEXT, 13),
	VALUE(KGC_COLLECT_MINOR, 1),
	VALUE(KGC_COLLECT_TRIM, 2),
	VALUE(KGC_SLOT_REF, 1),
	VALUE(KGC_SLOT_VALUE, 2),
	VALUE(KGC_SLOT_WEAK, 3),
	VALUE(KGC_SLOT_DEPENDENT_REF, 4),
	VALUE(KGC_SLOT_DEPENDENT_VALUE, 5),
};

static const struct fact limits[] = {
	LIMIT(KGC_MAX_HEAP_BYTES, 0x4000000000),
	LIMIT(KGC_MAX_OBJECT_BYTES, 0x1000000000),
	LIMIT(KGC_MAX_STACK_BYTES, 0x100000000),
	LIMIT(KGC_MAX_THREADS, 32768),
	LIMIT(KGC_MAX_MEMBERS, 4096),
	LIMIT(KGC_MAX_WORKERS, 64),
	LIMIT(KGC_MAX_TYPES, 0xffff),
	LIMIT(KGC_MAX_TYPE_RUNS, 256),
	LIMIT(KGC_MAX_PINS, 0x400000),
	LIMIT(KGC_MAX_PIN_COUNT, 0x7fffffff),
	LIMIT(KGC_MAX_STACKS, 0x400000),
	LIMIT(KGC_MAX_FINALIZERS, 0x4000000),
};

static const struct fact ioctl_structs[] = {
	SIZE(kgc_ioc_init, 88),
	FIELD(kgc_ioc_init, size, 0),
	FIELD(kgc_ioc_init, flags, 4),
	FIELD(kgc_ioc_init, max_bytes, 8),
	FIELD(kgc_ioc_init, soft_limit, 16),
	FIELD(kgc_ioc_init, min_bytes, 24),
	FIELD(kgc_ioc_init, workers, 32),
	FIELD(kgc_ioc_init, stress, 36),
	FIELD(kgc_ioc_init, tagging, 40),
	FIELD(kgc_ioc_init, out_heap_length, 48),
	FIELD(kgc_ioc_init, out_heap_address, 56),
	FIELD(kgc_ioc_init, out_tables_offset, 64),
	FIELD(kgc_ioc_init, out_tables_length, 72),
	FIELD(kgc_ioc_init, out_tables_address, 80),

	SIZE(kgc_ioc_attach, 32),
	FIELD(kgc_ioc_attach, size, 0),
	FIELD(kgc_ioc_attach, flags, 4),
	FIELD(kgc_ioc_attach, stack_start, 8),
	FIELD(kgc_ioc_attach, stack_end, 16),
	FIELD(kgc_ioc_attach, out_block, 24),

	SIZE(kgc_ioc_plain, 8),
	FIELD(kgc_ioc_plain, size, 0),
	FIELD(kgc_ioc_plain, flags, 4),

	SIZE(kgc_ioc_alloc, 24),
	FIELD(kgc_ioc_alloc, size, 0),
	FIELD(kgc_ioc_alloc, flags, 4),
	FIELD(kgc_ioc_alloc, type, 8),
	FIELD(kgc_ioc_alloc, reserved, 12),
	FIELD(kgc_ioc_alloc, bytes, 16),

	SIZE(kgc_ioc_ref, 32),
	FIELD(kgc_ioc_ref, size, 0),
	FIELD(kgc_ioc_ref, flags, 4),
	FIELD(kgc_ioc_ref, ref, 8),
	FIELD(kgc_ioc_ref, sequence, 16),
	FIELD(kgc_ioc_ref, out_address, 24),

	FIXED_SIZE(kgc_slot_run, 12),
	FIELD(kgc_slot_run, offset, 0),
	FIELD(kgc_slot_run, count, 4),
	FIELD(kgc_slot_run, kind, 8),

	SIZE(kgc_ioc_type, 96),
	FIELD(kgc_ioc_type, size, 0),
	FIELD(kgc_ioc_type, flags, 4),
	FIELD(kgc_ioc_type, id, 8),
	FIELD(kgc_ioc_type, fixed_bytes, 12),
	FIELD(kgc_ioc_type, element_bytes, 16),
	FIELD(kgc_ioc_type, nr_runs, 20),
	FIELD(kgc_ioc_type, runs, 24),
	FIELD(kgc_ioc_type, name, 32),
	FIELD(kgc_ioc_type, fields, 96),
	FIELD(kgc_ioc_type, field_bytes, 104),

	SIZE(kgc_ioc_object, 16),
	FIELD(kgc_ioc_object, size, 0),
	FIELD(kgc_ioc_object, flags, 4),
	FIELD(kgc_ioc_object, address, 8),

	SIZE(kgc_ioc_soft_limit, 16),
	FIELD(kgc_ioc_soft_limit, size, 0),
	FIELD(kgc_ioc_soft_limit, flags, 4),
	FIELD(kgc_ioc_soft_limit, bytes, 8),

	SIZE(kgc_ioc_stack_add, 40),
	FIELD(kgc_ioc_stack_add, size, 0),
	FIELD(kgc_ioc_stack_add, flags, 4),
	FIELD(kgc_ioc_stack_add, start, 8),
	FIELD(kgc_ioc_stack_add, end, 16),
	FIELD(kgc_ioc_stack_add, used, 24),
	FIELD(kgc_ioc_stack_add, out_id, 32),
	FIELD(kgc_ioc_stack_add, reserved, 36),

	SIZE(kgc_ioc_stack, 16),
	FIELD(kgc_ioc_stack, size, 0),
	FIELD(kgc_ioc_stack, flags, 4),
	FIELD(kgc_ioc_stack, id, 8),
	FIELD(kgc_ioc_stack, reserved, 12),

	SIZE(kgc_ioc_check_store, 32),
	FIELD(kgc_ioc_check_store, size, 0),
	FIELD(kgc_ioc_check_store, flags, 4),
	FIELD(kgc_ioc_check_store, slot, 8),
	FIELD(kgc_ioc_check_store, target, 16),
	FIELD(kgc_ioc_check_store, kind, 24),
	FIELD(kgc_ioc_check_store, reserved, 28),

	SIZE(kgc_ioc_error, 264),
	FIELD(kgc_ioc_error, size, 0),
	FIELD(kgc_ioc_error, flags, 4),
	FIELD(kgc_ioc_error, out_message, 8),

	SIZE(kgc_ioc_log, 392),
	FIELD(kgc_ioc_log, size, 0),
	FIELD(kgc_ioc_log, flags, 4),
	FIELD(kgc_ioc_log, out_line, 8),

	SIZE(kgc_ioc_census, 16),
	FIELD(kgc_ioc_census, size, 0),
	FIELD(kgc_ioc_census, flags, 4),
	FIELD(kgc_ioc_census, pid, 8),
	FIELD(kgc_ioc_census, reserved, 12),

	SIZE(kgc_ioc_snapshot, 40),
	FIELD(kgc_ioc_snapshot, size, 0),
	FIELD(kgc_ioc_snapshot, flags, 4),
	FIELD(kgc_ioc_snapshot, memory_fd, 8),
	FIELD(kgc_ioc_snapshot, type, 12),
	FIELD(kgc_ioc_snapshot, ticket, 16),
	FIELD(kgc_ioc_snapshot, words, 24),
	FIELD(kgc_ioc_snapshot, count, 32),

	SIZE(kgc_ioc_segments, 400),
	FIELD(kgc_ioc_segments, size, 0),
	FIELD(kgc_ioc_segments, flags, 4),
	FIELD(kgc_ioc_segments, out_count, 8),
	FIELD(kgc_ioc_segments, reserved, 12),
	FIELD(kgc_ioc_segments, out_ends, 16),

	FIXED_SIZE(kgc_delays, 280),
	FIELD(kgc_delays, count, 0),
	FIELD(kgc_delays, total_ns, 8),
	FIELD(kgc_delays, max_ns, 16),
	FIELD(kgc_delays, buckets, 24),

	SIZE(kgc_stats, 1736),
	FIELD(kgc_stats, size, 0),
	FIELD(kgc_stats, flags, 4),
	FIELD(kgc_stats, minor_cycles, 8),
	FIELD(kgc_stats, full_cycles, 16),
	FIELD(kgc_stats, overlapped_cycles, 24),
	FIELD(kgc_stats, minor_ns, 32),
	FIELD(kgc_stats, full_ns, 40),
	FIELD(kgc_stats, mark_ns, 48),
	FIELD(kgc_stats, relocate_ns, 56),
	FIELD(kgc_stats, max_bytes, 64),
	FIELD(kgc_stats, soft_limit, 72),
	FIELD(kgc_stats, bytes_allocated, 80),
	FIELD(kgc_stats, bytes_live, 88),
	FIELD(kgc_stats, bytes_old, 96),
	FIELD(kgc_stats, bytes_committed, 104),
	FIELD(kgc_stats, bytes_metadata, 112),
	FIELD(kgc_stats, bytes_mark_stack, 120),
	FIELD(kgc_stats, bytes_returned, 128),
	FIELD(kgc_stats, bytes_copied, 136),
	FIELD(kgc_stats, objects_copied, 144),
	FIELD(kgc_stats, objects_self_forwarded, 152),
	FIELD(kgc_stats, copy_failures, 160),
	FIELD(kgc_stats, objects_marked_young, 168),
	FIELD(kgc_stats, objects_marked_old, 176),
	FIELD(kgc_stats, mark_overflows, 184),
	FIELD(kgc_stats, cards_scanned, 192),
	FIELD(kgc_stats, heals_inline, 200),
	FIELD(kgc_stats, heals_ioctl, 208),
	FIELD(kgc_stats, ioctls, 216),
	FIELD(kgc_stats, handshakes, 224),
	FIELD(kgc_stats, handshake_ns, 232),
	FIELD(kgc_stats, handshake_max_ns, 240),
	FIELD(kgc_stats, answers_by_kernel, 248),
	FIELD(kgc_stats, slow_handshakes, 256),
	FIELD(kgc_stats, slow_thread, 264),
	FIELD(kgc_stats, threads, 272),
	FIELD(kgc_stats, workers, 280),
	FIELD(kgc_stats, pins, 288),
	FIELD(kgc_stats, answer_delays, 296),
	FIELD(kgc_stats, heal_delays, 576),
	FIELD(kgc_stats, refill_delays, 856),
	FIELD(kgc_stats, pacing_delays, 1136),
	FIELD(kgc_stats, stall_delays, 1416),
	FIELD(kgc_stats, stalled_threads, 1696),
	FIELD(kgc_stats, host, 1720),
	FIELD(kgc_stats, members, 1728),
};

static const struct fact shared_constants[] = {
	VALUE(KGC_THREAD_SCANNING, 16),
	VALUE(KGC_THREAD_SHARING, 32),
	VALUE(KGC_THREAD_MEMBER, 64),
	VALUE(KGC_STACK_GROUP, 64),
	VALUE(KGC_STACK_TOUCHED, 1),
	VALUE(KGC_STACK_ORPHANED, 1),
	VALUE(KGC_QUEUE_BUCKETS, 1024),
	VALUE(KGC_HEADER_BYTES, 8),
	VALUE(KGC_HEADER_SELF_FORWARDED, 1),
	VALUE(KGC_HEADER_LARGE, 2),
	VALUE(KGC_HEADER_TYPE_SHIFT, 2),
	VALUE(KGC_HEADER_TYPE_MASK, 0xffff),
	VALUE(KGC_HEADER_SIZE_SHIFT, 18),
	VALUE(KGC_HEADER_SIZE_MASK, 0x3ffff),
	VALUE(KGC_HEADER_HASH_SHIFT, 36),
	VALUE(KGC_INLINE_BYTES, 32760),
	VALUE(KGC_REF_BITS, 0xfffffffffff8),
	VALUE(KGC_CARD_SHIFT, 9),
	VALUE(KGC_THREAD_STACKS, 32),
	VALUE(KGC_YOUNG, 0),
	VALUE(KGC_OLD, 1),
	VALUE(KGC_TABLE_FORMAT, 1),
	VALUE(KGC_TABLE_ALIGN, 64),
	VALUE(KGC_GROUP_WORDS, 256),
	VALUE(KGC_ENTRY_WORD_BITS, 17),
	VALUE(KGC_THREAD_LOG_STORED, 1),
	VALUE(KGC_THREAD_ASK_WEAK, 2),
	VALUE(KGC_THREAD_ASK_STACK, 4),
	VALUE(KGC_THREAD_REPORT_WRITE, 8),
};

static const struct fact shared_structs[] = {
	FIXED_SIZE(kgc_tagging, 8),
	FIELD(kgc_tagging, high_mask, 0),
	FIELD(kgc_tagging, high_bits, 2),
	FIELD(kgc_tagging, low_tags, 4),
	FIELD(kgc_tagging, reserved, 5),

	SIZE(kgc_thread_block, 328),
	FIELD(kgc_thread_block, load_mask, 0),
	FIELD(kgc_thread_block, load_limit, 8),
	FIELD(kgc_thread_block, base, 16),
	FIELD(kgc_thread_block, store_limit, 24),
	FIELD(kgc_thread_block, log_mask, 32),
	FIELD(kgc_thread_block, good_colours, 40),
	FIELD(kgc_thread_block, cards, 48),
	FIELD(kgc_thread_block, alloc_limit, 56),
	FIELD(kgc_thread_block, type_key, 64),
	FIELD(kgc_thread_block, cursor, 72),
	FIELD(kgc_thread_block, busy, 80),
	FIELD(kgc_thread_block, flags, 84),
	FIELD(kgc_thread_block, tagging, 88),
	FIELD(kgc_thread_block, sequence, 96),
	FIELD(kgc_thread_block, heap_bytes, 104),
	FIELD(kgc_thread_block, colours, 112),
	FIELD(kgc_thread_block, tables, 128),
	FIELD(kgc_thread_block, table_format, 144),
	FIELD(kgc_thread_block, region_shift, 148),
	FIELD(kgc_thread_block, handed, 152),
	FIELD(kgc_thread_block, heals, 160),
	FIELD(kgc_thread_block, log, 168),
	FIELD(kgc_thread_block, log_capacity, 176),
	FIELD(kgc_thread_block, log_count, 180),
	FIELD(kgc_thread_block, stacks, 184),
	FIELD(kgc_thread_block, newest_colours, 312),
	FIELD(kgc_thread_block, restarting, 320),
	FIELD(kgc_thread_block, more_stacks, 324),
	FIELD(kgc_thread_block, common, 328),
	FIELD(kgc_thread_block, stack_table, 336),
	FIELD(kgc_thread_block, external, 344),
	FIELD(kgc_thread_block, notice_capacity, 352),
	FIELD(kgc_thread_block, notice_count, 356),
	FIELD(kgc_thread_block, notices, 360),
	FIELD(kgc_thread_block, handed_batch, 1320),
	FIELD(kgc_thread_block, spare_record, 1576),

	FIXED_SIZE(kgc_notice, 24),
	FIELD(kgc_notice, cancels, 8),
	FIELD(kgc_notice, queue, 16),
	FIELD(kgc_notice, is_cancel, 20),

	FIELD(kgc_common, free_roots, 64),
	FIELD(kgc_common, cancels, 192),
	FIELD(kgc_common, ready, 200),
	FIELD(kgc_common, lineage, 2248),
	FIELD(kgc_common, root_arrays, 2256),
	FIELD(kgc_common, nr_root_arrays, 2264),
	FIELD(kgc_common, anchor, 2272),

	FIXED_SIZE(kgc_stack_record, 64),
	FIELD(kgc_stack_record, start, 8),
	FIELD(kgc_stack_record, end, 16),
	FIELD(kgc_stack_record, used, 24),
	FIELD(kgc_stack_record, owner, 32),
	FIELD(kgc_stack_record, next_entered, 48),
	FIELD(kgc_stack_record, always, 52),
	FIELD(kgc_stack_record, values, 56),

	FIXED_SIZE(kgc_stack_used, 16),
	FIELD(kgc_stack_used, start, 0),
	FIELD(kgc_stack_used, end, 8),

	FIXED_SIZE(kgc_forwarding, 8),
	FIELD(kgc_forwarding, nr_regions, 0),
	FIELD(kgc_forwarding, destinations_at, 4),
	FIELD(kgc_forwarding, table_at, 8),

	FIXED_SIZE(kgc_forwarding_group, 40),
	FIELD(kgc_forwarding_group, bits, 0),
	FIELD(kgc_forwarding_group, rank, 32),
};

static int count_changes(const struct fact *facts, size_t count)
{
	int changes = 0;

	for (const struct fact *fact = facts; fact < facts + count; fact++) {
		if (fact->actual == fact->recorded ||
		    (fact->may_grow && fact->actual > fact->recorded))
			continue;
		fprintf(stderr, "# %s is %#lx, and was %#lx\n", fact->name, fact->actual,
			fact->recorded);
		changes++;
	}
	return changes;
}

TEST(ioctls_are_as_recorded)
{
	EXPECT_EQ(0, count_changes(ioctl_numbers, ARRAY_SIZE(ioctl_numbers)));
	EXPECT_EQ(0, count_changes(ioctl_constants, ARRAY_SIZE(ioctl_constants)));
	EXPECT_EQ(0, count_changes(ioctl_structs, ARRAY_SIZE(ioctl_structs)));
}

TEST(no_limit_has_narrowed)
{
	EXPECT_EQ(0, count_changes(limits, ARRAY_SIZE(limits)));
	EXPECT_LE(KGC_MIN_HEAP_BYTES, 4 * MIB);
}

TEST(shared_memory_is_as_recorded)
{
	EXPECT_EQ(0, count_changes(shared_constants, ARRAY_SIZE(shared_constants)));
	EXPECT_EQ(0, count_changes(shared_structs, ARRAY_SIZE(shared_structs)));
}

TEST(colours_lie_between_the_addresses_and_the_tags)
{
	struct kgc_thread_block *block;
	uint64_t young, old;
	struct node *node;

	make_heap(8 * MIB);
	block = own_block();
	young = block->colours[KGC_YOUNG];
	old = block->colours[KGC_OLD];
	EXPECT_EQ(2, __builtin_popcountll(young));
	EXPECT_EQ(2, __builtin_popcountll(old));
	EXPECT_EQ(0, young & old);
	EXPECT_EQ(0, (young | old) & ~KGC_REF_BITS);
	EXPECT_EQ(0, (young | old) & (block->base | (block->base + block->heap_bytes - 1)));
	EXPECT_EQ(1, __builtin_popcountll(block->good_colours & young));
	EXPECT_EQ(1, __builtin_popcountll(block->good_colours & old));
	EXPECT_EQ(KGC_TABLE_FORMAT, block->table_format);

	node = new_node(1);
	kgc_store(&node->next, node);
	EXPECT_EQ((uintptr_t)node | block->good_colours, raw_slot(&node->next));
	EXPECT_EQ(0, raw_slot(&node->other));
}

TEST_HARNESS_MAIN
