/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The cycle log: what the latest cycles did. The driver writes it and never waits
 * for a reader, so one that falls behind loses the oldest records.
 */
#ifndef KGC_CONTROL_CYCLE_LOG_H
#define KGC_CONTROL_CYCLE_LOG_H

#include "base/heap.h"

#define KGC_CYCLE_LOG_RECORDS	64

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
	KGC_CAUSE_SNAPSHOT,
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
 * struct kgc_cycle_record - one cycle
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
 * @immobile: Those that stayed only for their type, or as residents.
 * @no_room: Those that there was no memory for. Threads needed the rest too early.
 */
struct kgc_cycle_record {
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
	u64 immobile;
	u64 no_room;
};

/**
 * struct kgc_cycle_log - a ring of records
 * @heap: The heap.
 * @printed: The owner reads them; see %KGC_INIT_LOG.
 * @created_ns: When the heap was.
 * @cause: Of the cycles that the driver runs next. For it alone, as is @open.
 * @open: The cycle in progress. Until it ends, counters hold their starting values.
 * @lock: Guards the rest.
 * @written: The number of the newest record.
 * @logged: That of the newest that the owner has had, or has been told is lost.
 * @records: By number, modulo their count.
 */
struct kgc_cycle_log {
	struct kgc_heap *heap;
	bool printed;
	u64 created_ns;
	enum kgc_cause cause;
	struct kgc_cycle_record open;
	spinlock_t lock;	/* see above */
	u64 written;
	u64 logged;
	struct kgc_cycle_record records[KGC_CYCLE_LOG_RECORDS];
};

void kgc_cycle_log_init(struct kgc_cycle_log *log, struct kgc_heap *heap, bool printed);

/* For the driver. The stages end in order. */
void kgc_cycle_log_begin(struct kgc_cycle_log *log, bool full);
void kgc_cycle_log_end_stage(struct kgc_cycle_log *log, enum kgc_stage stage);
void kgc_cycle_log_end(struct kgc_cycle_log *log, bool full, bool old_marking);

/* Copies the record of the cycle @number, if the ring has it. */
bool kgc_cycle_log_read(struct kgc_cycle_log *log, u64 number, struct kgc_cycle_record *record);

/* For %KGC_IOC_NEXT_LOG. */
int kgc_cycle_log_next_line(struct kgc_cycle_log *log, char line[KGC_LOG_BYTES]);

#endif /* KGC_CONTROL_CYCLE_LOG_H */
