/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The journal: what the latest cycles did. The director writes it and never waits
 * for a reader, so one that falls behind loses the oldest records.
 */
#ifndef KGC_GC_JOURNAL_H
#define KGC_GC_JOURNAL_H

#include <linux/kgc.h>
#include <linux/spinlock.h>

#define KGC_JOURNAL_RECORDS	64

struct kgc_heap;

/* Why a cycle runs. */
enum kgc_cause {
	KGC_CAUSE_ALLOCATION,
	KGC_CAUSE_PROMOTION,
	KGC_CAUSE_MARKED,
	KGC_CAUSE_REQUEST,
	KGC_CAUSE_STALL,
	KGC_CAUSE_SOFT_LIMIT,
	KGC_CAUSE_IDLE,
	KGC_CAUSE_PRESSURE,
	KGC_CAUSE_CENSUS,
};

/* The parts of a cycle, which the manual calls phases. */
enum kgc_stage {
	KGC_STAGE_ROOTS,
	KGC_STAGE_MARK,
	KGC_STAGE_SELECT,
	KGC_STAGE_MOVE,
	KGC_STAGES,
};

/**
 * struct kgc_record - one cycle
 * @number: From 1.
 * @cause: Why it ran.
 * @kind: "minor", "full", or "mixed" for a minor cycle that leaves old marking on.
 * @start_ns: When it began, since the heap was created.
 * @ns: How long it took.
 * @stage_ns: The parts of that.
 * @used_before: The memory of the regions in use when it began.
 * @used_after: The same when it ended.
 * @live: See &kgc_stats.bytes_live.
 * @moved: The objects that it copied.
 * @moved_bytes: Their size.
 * @stayed: The objects that it chose to copy, but left in place.
 * @on_stacks: Those among them that a stack or a register pointed at.
 * @pinned: Those that only a pin held.
 * @no_room: Those that there was no memory for. Threads needed the rest too early.
 */
struct kgc_record {
	u64 number;
	const char *cause;
	const char *kind;
	u64 start_ns;
	u64 ns;
	u64 stage_ns[KGC_STAGES];
	u64 used_before;
	u64 used_after;
	u64 live;
	u64 moved;
	u64 moved_bytes;
	u64 stayed;
	u64 on_stacks;
	u64 pinned;
	u64 no_room;
};

/**
 * struct kgc_journal - a ring of records
 * @logs: The owner reads them; see %KGC_INIT_LOG.
 * @created_ns: When the heap was.
 * @cause: Of the cycles that the director runs next. For it alone, as is @open.
 * @open: The cycle in progress. Until it ends, counters hold their starting values.
 * @lock: Guards the rest.
 * @written: The number of the newest record.
 * @logged: That of the newest that the owner has had, or has been told is lost.
 * @records: By number, modulo their count.
 */
struct kgc_journal {
	bool logs;
	u64 created_ns;
	enum kgc_cause cause;
	struct kgc_record open;
	spinlock_t lock;	/* see above */
	u64 written;
	u64 logged;
	struct kgc_record records[KGC_JOURNAL_RECORDS];
};

void kgc_journal_init(struct kgc_journal *journal);

/* For the director. The stages end in order. */
void kgc_journal_begin(struct kgc_heap *heap, bool full);
void kgc_journal_end_stage(struct kgc_heap *heap, enum kgc_stage stage);
void kgc_journal_end(struct kgc_heap *heap, bool full);

/* Copies the record of the cycle @number, if the ring has it. */
bool kgc_journal_read(struct kgc_journal *journal, u64 number, struct kgc_record *record);

/* Implements %KGC_IOC_NEXT_LOG. */
int kgc_journal_next_line(struct kgc_journal *journal, char line[KGC_LOG_BYTES]);

#endif /* KGC_GC_JOURNAL_H */
