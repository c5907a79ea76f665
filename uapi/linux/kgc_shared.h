/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The memory that a program shares with kgc. Everything that <kgc.h> inlines
 * into programs, and so everything that can never change, is in this file.
 */
#ifndef _UAPI_LINUX_KGC_SHARED_H
#define _UAPI_LINUX_KGC_SHARED_H

#include <linux/types.h>

/**
 * DOC: objects
 *
 * An object is an 8-byte header and then its payload, padded to a multiple of 8
 * and to at least 8 bytes. Its address is that of the payload.
 *
 * ======  ====================================================================
 * Bits    Header field
 * ======  ====================================================================
 * 0       Self-forwarded. The kernel changes it atomically at any time.
 * 1       Large: the object never moves, and its size takes bits 18 to 63.
 * 2-17    The type.
 * 18-35   The payload's exact size in bytes.
 * 36-63   The identity hash, or 0. The program sets it atomically.
 * ======  ====================================================================
 *
 * A thread allocates an object of up to %KGC_INLINE_BYTES by itself: it writes the
 * header, zeroes the payload and advances &kgc_thread_block.cursor.
 */
#define KGC_HEADER_BYTES		8
#define KGC_HEADER_SELF_FORWARDED	0x1ULL
#define KGC_HEADER_LARGE		0x2ULL
#define KGC_HEADER_TYPE_SHIFT		2
#define KGC_HEADER_TYPE_MASK		0xffffULL
#define KGC_HEADER_SIZE_SHIFT		18
#define KGC_HEADER_SIZE_MASK		0x3ffffULL
#define KGC_HEADER_HASH_SHIFT		36
#define KGC_INLINE_BYTES		32760

/**
 * DOC: references
 *
 * A slot holds 0 or a reference: an object's address with colour bits set. The
 * colours are four bits below bit 48 that no address in the heap has, two for
 * each generation. A reference has one old colour, and one young colour unless
 * the collector has seen that its target is old. Each relocation of a
 * generation makes the other colour of its pair the good one, so a stale colour
 * means that the target may have moved.
 *
 * A store sets the slot's card, one byte for 1 << %KGC_CARD_SHIFT bytes, to 1.
 */
#define KGC_REF_BITS			0x0000fffffffffff8ULL
#define KGC_CARD_SHIFT			9

/**
 * struct kgc_tagging - which words in a tagged slot are references
 * @high_mask: Selects among a word's top 16 bits.
 * @high_bits: What those are in a reference.
 * @low_tags: Bit i is set if a reference may have i in its low three bits. 0
 *	means that the program has no tagged references.
 * @reserved: 0
 *
 * A word is a reference if it passes both tests and has any of %KGC_REF_BITS
 * set. Its other bits are the program's, and are kept.
 */
struct kgc_tagging {
	__u16 high_mask;
	__u16 high_bits;
	__u8 low_tags;
	__u8 reserved[3];
};

/**
 * enum kgc_thread_flags - what a thread's slow paths must do
 * @KGC_THREAD_LOG_STORED: Log the reference that a store writes, too.
 * @KGC_THREAD_ASK_WEAK: Marking is ending. A weak load whose reference matches
 *	&kgc_thread_block.log_mask calls %KGC_IOC_ASK_WEAK, and then checks that
 *	the slot has not changed.
 * @KGC_THREAD_ASK_STACK: For a thread that does not write to the records of ranges.
 *	Call %KGC_IOC_STACK_ENTER before adding one to &kgc_thread_block.stacks.
 * @KGC_THREAD_REPORT_WRITE: The heap looks idle. Call %KGC_IOC_SYNC with
 *	%KGC_SYNC_WRITE before the next store.
 * @KGC_THREAD_SCANNING: Ranges are being scanned. Call %KGC_IOC_STACK_ENTER before entering
 *	one, or changing the record of one that is in use.
 * @KGC_THREAD_SHARING: The heap shares its pages with another, so a load should not write back
 *	what it has healed.
 * @KGC_THREAD_MEMBER: Other processes may be members of the heap. It never changes.
 */
enum kgc_thread_flags {
	KGC_THREAD_LOG_STORED = 1 << 0,
	KGC_THREAD_ASK_WEAK = 1 << 1,
	KGC_THREAD_ASK_STACK = 1 << 2,
	KGC_THREAD_REPORT_WRITE = 1 << 3,
	KGC_THREAD_SCANNING = 1 << 4,
	KGC_THREAD_SHARING = 1 << 5,
	KGC_THREAD_MEMBER = 1 << 6,
};

/**
 * enum kgc_busy - the ways in which a thread can be inside a barrier
 * @KGC_BUSY: The kernel waits until the thread clears the flag or exits.
 * @KGC_BUSY_ABANDONABLE: The barrier is short, makes no system call, and may be left for
 *	good at any instruction. So it writes a log entry before the count, the count and
 *	the card before the slot, and an object before the cursor. The kernel stops waiting
 *	once it sees the thread elsewhere, with no signal frame on its stacks to return by.
 */
enum kgc_busy {
	KGC_BUSY = 1,
	KGC_BUSY_ABANDONABLE = 2,
};

#define KGC_THREAD_STACKS		32
#define KGC_THREAD_HANDED		32
#define KGC_THREAD_NOTICES		40

/**
 * struct kgc_notice - a thread's word that an object is to be finalized, or is not
 * @address: The object.
 * @cancels: &kgc_common.cancels, after the increment if this is a cancellation.
 * @queue: The queue's number.
 * @is_cancel: 1 if it undoes the notices for that object and queue with a lower @cancels.
 */
struct kgc_notice {
	__aligned_u64 address;
	__aligned_u64 cancels;
	__u32 queue;
	__u32 is_cancel;
};

/* Indexes of the generations. */
#define KGC_YOUNG			0
#define KGC_OLD				1

/**
 * struct kgc_thread_block - a thread's share of the collector's state
 * @load_mask: A load ands the slot with this, which strips the good colours.
 * @load_limit: It is done if the result is below this. Read last. 0 means that
 *	the thread is armed: it must call %KGC_IOC_SYNC and start again.
 * @base: The heap's lowest address.
 * @store_limit: A store is plain if the slot lies less than this above @base
 *	and its contents do not match @log_mask.
 * @log_mask: A reference with any of these bits is logged when it is
 *	overwritten in a strong slot, or loaded from a weak one.
 * @good_colours: What a store adds to an address.
 * @cards: The address of the card table to dirty.
 * @alloc_limit: The end of the allocation buffer, or 0.
 * @type_key: Differs between heaps and has its low 32 bits clear, so that a
 *	cached type number can be tied to its heap.
 * @cursor: The next free byte of the buffer. Written by the thread.
 * @busy: An &enum kgc_busy, set by the thread from before a store, a heal or an
 *	allocation reads this block until it is complete, and never across an ioctl.
 *	The kernel does not answer for a thread that is busy.
 * @flags: &enum kgc_thread_flags
 * @tagging: The heap's.
 * @sequence: Changes whenever the thread takes up a new state.
 * @heap_bytes: The length of the address range that holds objects.
 * @colours: Both colour bits of each generation.
 * @tables: The address of each generation's &struct kgc_forwarding.
 * @table_format: A thread that does not know this format heals by ioctl.
 * @region_shift: log2 of the size of a region.
 * @handed: An object from the kernel. It is a root until the thread clears it.
 * @heals: Counts heals without an ioctl. Written by the thread.
 * @log: The address of the thread's log, an array of references without tags.
 * @log_capacity: Its length.
 * @log_count: How much of it is full. Written by the thread.
 * @stacks: The ranges that the thread has entered, or 0. Written by the thread,
 *	while it is busy and not armed.
 * @newest_colours: For debuggers: what @good_colours will be once the thread is no
 *	longer armed, or 0 if it has seen no handshake.
 * @restarting: Set by the kernel when a signal interrupts a wait for a cycle, so that the
 *	restarted call waits for the same one. A thread whose signal handlers may not
 *	return clears it before each new call.
 * @more_stacks: The first of a list of the entered ranges for which @stacks has no room, or 0.
 *	Written like @stacks.
 * @common: The address of the heap's &struct kgc_common.
 * @stack_table: The address of the records of ranges.
 * @external: Bytes outside the heap that the thread has yet to report. The kernel ignores it.
 * @notice_capacity: How much of @notices may be used.
 * @notice_count: How much of it is full. Written by the thread, while busy and not armed.
 * @notices: The kernel takes these at each handshake, and for %KGC_SYNC_NOTICES.
 * @handed_batch: Objects from %KGC_IOC_QUEUE_TAKE, which are roots like @handed.
 * @spare_record: A record of a range that the thread keeps for its next one, or 0. The kernel
 *	takes it back when the thread has exited.
 * @reserved: 0
 */
struct kgc_thread_block {
	__aligned_u64 load_mask;
	__aligned_u64 load_limit;
	__aligned_u64 base;
	__aligned_u64 store_limit;
	__aligned_u64 log_mask;
	__aligned_u64 good_colours;
	__aligned_u64 cards;
	__aligned_u64 alloc_limit;
	__aligned_u64 type_key;
	__aligned_u64 cursor;
	__u32 busy;
	__u32 flags;
	struct kgc_tagging tagging;
	__aligned_u64 sequence;
	__aligned_u64 heap_bytes;
	__aligned_u64 colours[2];
	__aligned_u64 tables[2];
	__u32 table_format;
	__u32 region_shift;
	__aligned_u64 handed;
	__aligned_u64 heals;
	__aligned_u64 log;
	__u32 log_capacity;
	__u32 log_count;
	__u32 stacks[KGC_THREAD_STACKS];
	__aligned_u64 newest_colours;
	__u32 restarting;
	__u32 more_stacks;
	__aligned_u64 common;
	__aligned_u64 stack_table;
	__s64 external;
	__u32 notice_capacity;
	__u32 notice_count;
	struct kgc_notice notices[KGC_THREAD_NOTICES];
	__aligned_u64 handed_batch[KGC_THREAD_HANDED];
	__u32 spare_record;
	__u32 reserved;
};

/**
 * struct kgc_free_list - a lock-free stack of nodes that begin with the next one's address
 * @head: The first, or 0.
 * @changes: Goes up with every change. Both words are swapped at once.
 */
struct kgc_free_list {
	__aligned_u64 head;
	__aligned_u64 changes;
} __attribute__((aligned(64)));

#define KGC_QUEUE_BUCKETS		1024

/**
 * struct kgc_common - what all threads of a member share. The kernel reads none of it.
 * @free_stacks: Records of ranges that are not in use.
 * @free_roots: Places for roots: for references, and for tagged values.
 * @cancels: How many cancellations of finalization there have been.
 * @ready: By a queue's number modulo %KGC_QUEUE_BUCKETS, how many queues are not empty.
 * @lineage: Like &kgc_thread_block.type_key, but each member has its own, which a copy keeps.
 * @root_arrays: For the program, in a shared heap: where its roots are.
 * @nr_root_arrays: Likewise.
 * @anchor: For the program to remember the result of %KGC_IOC_ANCHOR.
 */
struct kgc_common {
	struct kgc_free_list free_stacks;
	struct kgc_free_list free_roots[2];
	__aligned_u64 cancels;
	__u16 ready[KGC_QUEUE_BUCKETS];
	__aligned_u64 lineage;
	__aligned_u64 root_arrays;
	__aligned_u64 nr_root_arrays;
	__aligned_u64 anchor;
};

/**
 * DOC: records of ranges
 *
 * A range's number is the index of its record at &kgc_thread_block.stack_table. The records
 * come in groups of %KGC_STACK_GROUP, and in place of the first of each is a byte of state for
 * every one. A thread sets that to %KGC_STACK_TOUCHED before it enters a range or sets its
 * owner; the other values are the kernel's. It does both while it is busy and not armed.
 */
#define KGC_STACK_GROUP			64
#define KGC_STACK_TOUCHED		1

/* In place of an owner that has died. What the range points at may be gone. */
#define KGC_STACK_ORPHANED		1

/**
 * struct kgc_stack_record - a range that is scanned like a stack
 * @link: For the program's list of free records.
 * @start: Its first byte, or 0 if the record is not in use.
 * @end: The byte past it, or 0 likewise.
 * @used: 0, or the address of a &struct kgc_stack_used that narrows the range.
 * @owner: 0, %KGC_STACK_ORPHANED, or an object. Unless a thread has entered the range, it is
 *	a root only while that object is reachable. The object does not move.
 * @scanned: The kernel's.
 * @next_entered: The next in the list from &kgc_thread_block.more_stacks, or 0.
 * @always: 1 if threads may enter it without setting its state, so that no cycle skips it.
 * @values: 1 if no compiler's frames are in it, so that each pointer there is one whole word.
 * @reserved: 0
 */
struct kgc_stack_record {
	__aligned_u64 link;
	__aligned_u64 start;
	__aligned_u64 end;
	__aligned_u64 used;
	__aligned_u64 owner;
	__aligned_u64 scanned;
	__u32 next_entered;
	__u32 always;
	__u32 values;
	__u32 reserved;
};

/**
 * struct kgc_stack_used - the part of a registered range that holds pointers
 * @start: Its first byte.
 * @end: The byte past it.
 */
struct kgc_stack_used {
	__aligned_u64 start;
	__aligned_u64 end;
};

/**
 * DOC: forwarding tables
 *
 * A reference with a stale young colour is looked up in the young generation's
 * tables. If that colour is not stale, or the region has no table there, and
 * the old colour is stale, it is looked up in the old generation's. An object
 * whose region has no table has not moved. Positions here are those of object
 * headers, in 8-byte words from the start of their region.
 *
 * A table is an array of &struct kgc_forwarding_group that covers the region,
 * followed by one 32-bit entry for each bit set in them. An entry of 0 means
 * "not copied yet". Otherwise its low %KGC_ENTRY_WORD_BITS are the new position,
 * and the rest is an index into the destinations. Read entries with acquire.
 */
#define KGC_TABLE_FORMAT		1
#define KGC_TABLE_ALIGN			64
#define KGC_GROUP_WORDS			256
#define KGC_ENTRY_WORD_BITS		17

/**
 * struct kgc_forwarding - the start of a generation's forwarding tables
 * @nr_regions: The length of @table_at. Later regions have no table.
 * @destinations_at: Where an array of 32-bit region numbers lies.
 * @table_at: Where each region's table lies, or 0.
 *
 * Places are in units of %KGC_TABLE_ALIGN bytes from this struct.
 */
struct kgc_forwarding {
	__u32 nr_regions;
	__u32 destinations_at;
	__u32 table_at[];
};

/**
 * struct kgc_forwarding_group - the live objects in %KGC_GROUP_WORDS words
 * @bits: One for each word, set where an object starts.
 * @rank: How many objects start in the region before each element of @bits.
 */
struct kgc_forwarding_group {
	__aligned_u64 bits[4];
	__u16 rank[4];
};

#endif /* _UAPI_LINUX_KGC_SHARED_H */
