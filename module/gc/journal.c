// SPDX-License-Identifier: GPL-2.0
#include <linux/ktime.h>
#include <linux/string.h>

#include "gc/heap.h"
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
};

static const char *const stage_names[KGC_STAGES] = { "roots", "mark", "select", "move" };

void kgc_journal_init(struct kgc_journal *journal)
{
	spin_lock_init(&journal->lock);
	journal->created_ns = ktime_get_ns();
}

/* Turns each counter in @record into what the heap's has grown by since. */
static void count_since(struct kgc_heap *heap, struct kgc_record *record)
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

void kgc_journal_begin(struct kgc_heap *heap, bool full)
{
	struct kgc_journal *journal = &heap->journal;
	enum kgc_cause cause = journal->cause;

	/* Allocation starts a full cycle only if the old generation has grown. */
	if (full && cause == KGC_CAUSE_ALLOCATION)
		cause = KGC_CAUSE_PROMOTION;
	journal->open = (struct kgc_record){
		.number = journal->written + 1,
		.cause = cause_names[cause],
		.kind = full ? "full" : "minor",
		.start_ns = ktime_get_ns() - journal->created_ns,
		.used_before = kgc_space_used(&heap->space),
	};
	count_since(heap, &journal->open);
	trace_kgc_cycle_begin(heap->owner, journal->open.number, journal->open.kind,
			      journal->open.cause, journal->open.used_before);
}

void kgc_journal_end_stage(struct kgc_heap *heap, enum kgc_stage stage)
{
	struct kgc_record *record = &heap->journal.open;
	u64 ns = ktime_get_ns() - heap->journal.created_ns - record->start_ns;

	record->stage_ns[stage] = ns - record->ns;
	record->ns = ns;
	trace_kgc_phase(heap->owner, record->number, stage_names[stage], record->stage_ns[stage]);
}

void kgc_journal_end(struct kgc_heap *heap, bool full)
{
	struct kgc_journal *journal = &heap->journal;
	struct kgc_record *record = &journal->open;

	kgc_journal_end_stage(heap, KGC_STAGE_MOVE);
	count_since(heap, record);
	record->kind = full ? "full" : heap->marking.active[KGC_OLD] ? "mixed" : "minor";
	record->used_after = kgc_space_used(&heap->space);
	trace_kgc_cycle_end(heap->owner, record->number, record->kind, record->ns,
			    record->used_after, record->live, record->moved, record->stayed);

	spin_lock(&journal->lock);
	journal->records[record->number % KGC_JOURNAL_RECORDS] = *record;
	journal->written = record->number;
	spin_unlock(&journal->lock);
}

bool kgc_journal_read(struct kgc_journal *journal, u64 number, struct kgc_record *record)
{
	spin_lock(&journal->lock);
	*record = journal->records[number % KGC_JOURNAL_RECORDS];
	spin_unlock(&journal->lock);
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

static void format_record(const struct kgc_record *record, char *line)
{
	u64 explained = record->on_stacks + record->pinned + record->no_room;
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
	length += add_stayed(line, length, record->stayed - min(record->stayed, explained),
			     "held by early loads");
	add_stayed(line, length, record->no_room, "held for lack of memory");
}

int kgc_journal_next_line(struct kgc_journal *journal, char line[KGC_LOG_BYTES])
{
	struct kgc_record record;
	u64 waiting, lost;

	if (!journal->logs)
		return -ENODATA;
	spin_lock(&journal->lock);
	waiting = journal->written - journal->logged;
	lost = waiting - min_t(u64, waiting, KGC_JOURNAL_RECORDS);
	journal->logged += lost ?: !!waiting;
	record = journal->records[journal->logged % KGC_JOURNAL_RECORDS];
	spin_unlock(&journal->lock);
	if (!waiting)
		return -ENOENT;

	memset(line, 0, KGC_LOG_BYTES);
	if (lost)
		snprintf(line, KGC_LOG_BYTES, "%llu cycles are missing from this log", lost);
	else
		format_record(&record, line);
	return 0;
}
