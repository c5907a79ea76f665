// SPDX-License-Identifier: GPL-2.0
/*
 * Tools such as lsof read this file without caring for it, and seq_file may ask
 * for it several times in one read. So it only copies what is there already: it
 * touches no object, waits for no cycle, and its length is bounded.
 */
#include <linux/ktime.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "control/collector.h"
#include "dev/fdinfo.h"
#include "dev/instance.h"
#include "os/process.h"

#define MAP_CELLS	512
#define SHOWN_CYCLES	16

struct field {
	const char *name;
	size_t offset;
};

#define FIELD(member)	{ #member, offsetof(struct kgc_stats, member) }

static const struct field counters[] = {
	FIELD(minor_cycles), FIELD(full_cycles), FIELD(overlapped_cycles), FIELD(minor_ns),
	FIELD(full_ns), FIELD(mark_ns), FIELD(relocate_ns), FIELD(max_bytes), FIELD(soft_limit),
	FIELD(bytes_allocated), FIELD(bytes_live), FIELD(bytes_old), FIELD(bytes_committed),
	FIELD(bytes_metadata), FIELD(bytes_mark_stack), FIELD(bytes_returned),
	FIELD(bytes_copied), FIELD(objects_copied), FIELD(objects_self_forwarded),
	FIELD(copy_failures), FIELD(objects_marked_young), FIELD(objects_marked_old),
	FIELD(mark_overflows), FIELD(cards_scanned), FIELD(heals_inline), FIELD(heals_ioctl),
	FIELD(ioctls), FIELD(handshakes), FIELD(handshake_ns), FIELD(handshake_max_ns),
	FIELD(answers_by_kernel), FIELD(slow_handshakes), FIELD(slow_thread), FIELD(threads),
	FIELD(workers), FIELD(pins), FIELD(stalled_threads), FIELD(bytes_external),
	FIELD(stacks_scanned), FIELD(host), FIELD(members),
};

static const struct field delays[] = {
	FIELD(answer_delays), FIELD(heal_delays), FIELD(refill_delays), FIELD(pacing_delays),
	FIELD(stall_delays),
};

/* Every member is shown, except the size and the flags. */
static_assert(sizeof(struct kgc_stats) == offsetofend(struct kgc_stats, flags) +
	      ARRAY_SIZE(counters) * sizeof(u64) + ARRAY_SIZE(delays) * sizeof(struct kgc_delays));

enum kind { ABSENT, POOLED, NEW, YOUNG, OLD, LARGE, CHOSEN, KINDS };

static const char kind_letters[KINDS + 1] = ".fnyolc";

static void show_delays(struct seq_file *out, const char *name, const struct kgc_delays *these)
{
	int i;

	seq_printf(out, "kgc-%s:\t%llu %llu %llu", name, these->count, these->total_ns,
		   these->max_ns);
	for (i = 0; i < KGC_DELAY_BUCKETS; i++)
		seq_put_decimal_ull(out, " ", these->buckets[i]);
	seq_putc(out, '\n');
}

static void show_stats(struct seq_file *out, const struct kgc_stats *stats)
{
	const void *base = stats;
	int i;

	for (i = 0; i < ARRAY_SIZE(counters); i++)
		seq_printf(out, "kgc-%s:\t%llu\n", counters[i].name,
			   *(const u64 *)(base + counters[i].offset));
	for (i = 0; i < ARRAY_SIZE(delays); i++)
		show_delays(out, delays[i].name, base + delays[i].offset);
}

/* Takes no lock, so a region that is changing may show as a mixture of two states. */
static enum kind classify(const struct kgc_space *space, unsigned long offset, size_t *live)
{
	const struct kgc_region *region = kgc_space_region(space, offset);
	u8 state;

	*live = 0;
	if (!region)
		return ABSENT;
	state = kgc_region_state(region);
	if (state == KGC_REGION_FREE)
		return READ_ONCE(region->view) ? POOLED : ABSENT;
	*live = space->layout.region_bytes;
	if (state == KGC_REGION_TAIL)
		return LARGE;
	if (READ_ONCE(region->large)) {
		*live = min(*live, READ_ONCE(region->bytes));
		return LARGE;
	}
	if (READ_ONCE(region->walkable))
		return NEW;
	*live = min_t(size_t, *live, atomic_long_read(&region->live_bytes));
	if (READ_ONCE(region->chosen))
		return CHOSEN;
	return state == KGC_OLD ? OLD : YOUNG;
}

/* The commonest kind among the regions that have memory, and how full the whole cell is. */
static void show_cell(struct seq_file *out, const struct kgc_space *space, unsigned long first,
		      unsigned long count)
{
	const struct kgc_layout *layout = &space->layout;
	unsigned long votes[KINDS] = {}, index;
	enum kind kind, winner = ABSENT;
	size_t live, total = 0;

	for (index = first; index < first + count; index++) {
		kind = classify(space, index << layout->region_shift, &live);
		if (kind == ABSENT)
			continue;
		if (++votes[kind] > votes[winner])
			winner = kind;
		total += live;
	}
	seq_putc(out, kind_letters[winner]);
	seq_putc(out, '0' + min_t(size_t, total * 10 / (count << layout->region_shift), 9));
}

static void show_map(struct seq_file *out, const struct kgc_space *space)
{
	unsigned long nr_regions = READ_ONCE(space->nr_regions);
	unsigned long per_cell = roundup_pow_of_two(DIV_ROUND_UP(nr_regions, MAP_CELLS) ?: 1);
	unsigned long first;

	seq_printf(out, "kgc-map:\t%lu ", per_cell << space->layout.region_shift);
	for (first = 0; first < nr_regions && !fatal_signal_pending(current); first += per_cell) {
		show_cell(out, space, first, per_cell);
		cond_resched();
	}
	seq_putc(out, '\n');
}

static void show_cycles(struct seq_file *out, struct kgc_cycle_log *log, u64 newest)
{
	struct kgc_cycle_record record;
	u64 number;

	for (number = newest - min_t(u64, newest, SHOWN_CYCLES - 1); number <= newest; number++)
		if (kgc_cycle_log_read(log, number, &record))
			seq_printf(out, "kgc-cycle:\t%llu %s %s %llu %llu %llu %llu\n", number,
				   record.kind, record.cause, record.start_ns, record.ns,
				   record.used_before, record.used_after);
}

static void show_census(struct seq_file *out, struct kgc_collector *gc)
{
	struct kgc_census *census = &gc->census;
	unsigned int i;

	spin_lock(&census->lock);
	if (census->cycle)
		seq_printf(out, "kgc-census:\t%llu %llu %llu\n", census->cycle,
			   census->total.objects, census->total.bytes);
	for (i = 0; i < census->nr_rows; i++) {
		const struct kgc_census_row *row = &census->rows[i];
		const struct kgc_type_info *type = kgc_types_get(&gc->heap.types, row->type);

		seq_printf(out, "kgc-type:\t%llu %llu %s\n", row->objects, row->bytes,
			   type ? type->name : "?");
	}
	spin_unlock(&census->lock);
}

struct listing {
	struct seq_file *out;
	char separator;
};

/* A member outside the reader's namespace shows as 0. */
static bool show_member(struct task_struct *thread, void *arg)
{
	struct listing *listing = arg;

	if (thread_group_leader(thread)) {
		seq_printf(listing->out, "%c%d", listing->separator, task_tgid_vnr(thread));
		listing->separator = ' ';
	}
	return false;
}

static void show_heap(struct seq_file *out, struct kgc_instance *instance)
{
	struct kgc_collector *gc = instance->gc;
	struct kgc_stats *stats = kmalloc(sizeof(*stats), GFP_KERNEL_ACCOUNT);

	if (!stats)
		return;
	kgc_collector_read_stats(gc, stats);
	/* The reader's number for the process. The kernel's own would pierce its namespace. */
	seq_printf(out, "kgc-owner:\t%d\n", pid_vnr(instance->process->tgid));
	seq_puts(out, "kgc-member_pids:");
	kgc_owner_search(instance->owner, show_member, &(struct listing){ out, '\t' });
	seq_putc(out, '\n');
	seq_printf(out, "kgc-failed:\t%d\n", kgc_heap_error(&gc->heap) == -EUCLEAN);
	seq_printf(out, "kgc-age_ns:\t%llu\n", ktime_get_ns() - gc->log.created_ns);
	seq_printf(out, "kgc-bytes_used:\t%zu\n", kgc_space_used(&gc->heap.space));
	show_stats(out, stats);
	show_map(out, &gc->heap.space);
	show_cycles(out, &gc->log, stats->minor_cycles + stats->full_cycles);
	show_census(out, gc);
	kfree(stats);
}

void kgc_fdinfo_show(struct seq_file *out, struct file *file)
{
	struct kgc_instance *instance = kgc_instance_of(file);
	struct kgc_collector *gc;

	/* /proc has checked the process that holds the descriptor, which may be another. */
	if (!instance || !READ_ONCE(instance->process->mm) ||
	    !kgc_may_observe(READ_ONCE(instance->process->tgid)))
		return;
	gc = kgc_instance_enter(instance, instance->process->mm);
	if (IS_ERR(gc))
		return;
	show_heap(out, instance);
	kgc_instance_leave(instance);
}
