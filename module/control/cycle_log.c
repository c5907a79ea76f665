// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ktime.h>
#include <linux/string.h>

#include "control/cycle_log.h"
#include "os/owner.h"
#include "os/trace.h"

static const char *const cause_names[] = {
	[KGC_CAUSE_ALLOCATION] = "allocation",
	[KGC_CAUSE_PROMOTION] = "promotion",
	[KGC_CAUSE_MARKED] = "old-marked",
	[KGC_CAUSE_REQUEST] = "request",
	[KGC_CAUSE_STALL] = "stall",
	[KGC_CAUSE_SOFT_LIMIT] = "soft-limit",
	[KGC_CAUSE_IDLE] = "idle",
	[KGC_CAUSE_PRESSURE] = "pressure",
	[KGC_CAUSE_CENSUS] = "census",
	[KGC_CAUSE_SNAPSHOT] = "snapshot",
};

static const char *const stage_names[KGC_STAGES] = { "roots", "mark", "select", "move" };

void kgc_cycle_log_init(struct kgc_cycle_log *log, struct kgc_heap *heap, bool printed)
{
	log->heap = heap;
	log->printed = printed;
	spin_lock_init(&log->lock);
	log->created_ns = ktime_get_ns();
}

/* Turns each counter in @record into what the heap's has grown by since. */
static void count_since(struct kgc_heap *heap, struct kgc_cycle_record *record)
{
	const struct kgc_stats *total = &heap->stats.total;

	spin_lock(&heap->stats.lock);
	record->live = total->bytes_live;
	record->moved = total->objects_copied - record->moved;
	record->moved_bytes = total->bytes_copied - record->moved_bytes;
	record->stayed = total->objects_self_forwarded - record->stayed;
	record->no_room = total->copy_failures - record->no_room;
	spin_unlock(&heap->stats.lock);
}

void kgc_cycle_log_begin(struct kgc_cycle_log *log, bool full)
{
	struct kgc_heap *heap = log->heap;
	enum kgc_cause cause = log->cause;

	/* Allocation starts a full cycle only if the old generation has grown. */
	if (full && cause == KGC_CAUSE_ALLOCATION)
		cause = KGC_CAUSE_PROMOTION;
	log->open = (struct kgc_cycle_record){
		.number = log->written + 1,
		.cause = cause_names[cause],
		.kind = full ? "full" : "minor",
		.start_ns = ktime_get_ns() - log->created_ns,
		.used_before = kgc_space_used(&heap->space),
	};
	count_since(heap, &log->open);
	trace_kgc_cycle_begin(heap->owner, log->open.number, log->open.kind,
			      log->open.cause, log->open.used_before);
}

void kgc_cycle_log_end_stage(struct kgc_cycle_log *log, enum kgc_stage stage)
{
	struct kgc_cycle_record *record = &log->open;
	u64 ns = ktime_get_ns() - log->created_ns - record->start_ns;

	record->stage_ns[stage] = ns - record->ns;
	record->ns = ns;
	trace_kgc_phase(log->heap->owner, record->number, stage_names[stage],
			record->stage_ns[stage]);
}

void kgc_cycle_log_end(struct kgc_cycle_log *log, bool full, bool old_marking)
{
	struct kgc_heap *heap = log->heap;
	struct kgc_cycle_record *record = &log->open;

	kgc_cycle_log_end_stage(log, KGC_STAGE_MOVE);
	count_since(heap, record);
	record->kind = full ? "full" : old_marking ? "mixed" : "minor";
	record->used_after = kgc_space_used(&heap->space);
	trace_kgc_cycle_end(heap->owner, record->number, record->kind, record->ns,
			    record->used_after, record->live, record->moved, record->stayed);

	spin_lock(&log->lock);
	log->records[record->number % KGC_CYCLE_LOG_RECORDS] = *record;
	log->written = record->number;
	spin_unlock(&log->lock);
}

bool kgc_cycle_log_read(struct kgc_cycle_log *log, u64 number, struct kgc_cycle_record *record)
{
	spin_lock(&log->lock);
	*record = log->records[number % KGC_CYCLE_LOG_RECORDS];
	spin_unlock(&log->lock);
	return number && record->number == number;
}

/* A number as text, which lasts until the end of the statement that makes it. */
struct figure {
	char text[24];
};

static struct figure in_units(u64 value, u64 unit)
{
	u64 hundredths = (value % unit * 100 + unit / 2) / unit;
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%llu.%02llu", value / unit + hundredths / 100,
		 hundredths % 100);
	return figure;
}

#define MS(ns)		(in_units(ns, NSEC_PER_MSEC).text)
#define MIB(bytes)	(in_units(bytes, SZ_1M).text)

static size_t add_stayed(char *line, size_t length, u64 count, const char *why)
{
	if (!count)
		return 0;
	return scnprintf(line + length, KGC_LOG_BYTES - length, ", %llu %s", count, why);
}

static void format_record(const struct kgc_cycle_record *record, char *line)
{
	u64 explained = record->on_stacks + record->pinned + record->immobile + record->no_room;
	size_t length;
	int stage;

	length = scnprintf(line, KGC_LOG_BYTES, "[%ss] #%llu %s (%s) %s ms:",
			   in_units(record->start_ns, NSEC_PER_SEC).text, record->number,
			   record->kind, record->cause, MS(record->ns));
	for (stage = 0; stage < KGC_STAGES; stage++)
		length += scnprintf(line + length, KGC_LOG_BYTES - length, " %s %s",
				    stage_names[stage], MS(record->stage_ns[stage]));
	length += scnprintf(line + length, KGC_LOG_BYTES - length,
			    "; used %s -> %s MiB, live %s; moved %llu (%s MiB)",
			    MIB(record->used_before), MIB(record->used_after), MIB(record->live),
			    record->moved, MIB(record->moved_bytes));
	length += add_stayed(line, length, record->on_stacks, "held by stacks");
	length += add_stayed(line, length, record->pinned, "held by pins");
	length += add_stayed(line, length, record->immobile, "held as immobile");
	length += add_stayed(line, length, record->stayed - min(record->stayed, explained),
			     "held by early loads");
	length += add_stayed(line, length, record->no_room, "held for lack of memory");
	scnprintf(line + length, KGC_LOG_BYTES - length, "; host=%s",
		  kgc_owner_host() == KGC_HOST_MODULE ? "module" : "process");
}

int kgc_cycle_log_next_line(struct kgc_cycle_log *log, char line[KGC_LOG_BYTES])
{
	struct kgc_cycle_record record;
	u64 waiting, lost;

	if (!log->printed)
		return -ENODATA;
	spin_lock(&log->lock);
	waiting = log->written - log->logged;
	lost = waiting - min_t(u64, waiting, KGC_CYCLE_LOG_RECORDS);
	log->logged += lost ?: !!waiting;
	record = log->records[log->logged % KGC_CYCLE_LOG_RECORDS];
	spin_unlock(&log->lock);
	if (!waiting)
		return -ENOENT;

	memset(line, 0, KGC_LOG_BYTES);
	if (lost)
		snprintf(line, KGC_LOG_BYTES, "%llu cycles are missing from this log", lost);
	else
		format_record(&record, line);
	return 0;
}
