// SPDX-License-Identifier: GPL-2.0
/*
 * A script's well-formed calls, other than those for objects, snapshots and forks.
 */
#include <sys/eventfd.h>
#include <unistd.h>

#include "script.h"

#define RANGE_IDS	4

static void join(struct script *script)
{
	struct kgc_ioc_init arg = { .size = sizeof(arg), .flags = KGC_INIT_JOIN };

	arg.flags |= script_pick(script, 2) * KGC_INIT_FORK_COPY;
	if (script_pick(script, 2))
		arg.tagging = SCRIPT_TAGGING;
	script_ioctl(script, KGC_IOC_INIT, &arg);
}

static void attach_again(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_ATTACH, kgc_ioc_attach, .stack_start = (uintptr_t)script,
		    .stack_end = (uintptr_t)(script + 1));
}

static void get_type(struct script *script)
{
	struct kgc_slot_run runs[8];
	uint32_t id = script->types[script_pick(script, SCRIPT_TYPES)];

	SCRIPT_CALL(script, KGC_IOC_TYPE_GET, kgc_ioc_type, .id = id,
		    .nr_runs = 8 - script_pick(script, 8), .runs = (uintptr_t)runs);
}

void script_name_object(struct script *script)
{
	static const unsigned long requests[] = { KGC_IOC_PIN, KGC_IOC_UNPIN, KGC_IOC_FINALIZE };
	uint64_t choice = script_pick(script, 6);

	SCRIPT_CALL(script, requests[choice % 3], kgc_ioc_object,
		    .flags = choice == 3 ? KGC_PIN_OWN : 0, .address = *script_object(script));
}

static void anchor(struct script *script)
{
	uint64_t *object = script_object(script);
	struct kgc_ioc_object arg = { .size = sizeof(arg), .address = *object };

	if (!script_ioctl(script, KGC_IOC_ANCHOR, &arg))
		*object = script_checked(script, arg.address);
}

void script_take_finalized(struct script *script)
{
	if (!SCRIPT_CALL(script, KGC_IOC_NEXT_FINALIZED, kgc_ioc_plain))
		*script_object(script) = script_checked(script, script->block->handed);
}

/* The range is part of the script, which is scanned anyway. */
void script_use_range(struct script *script)
{
	struct kgc_ioc_stack_add add = {
		.size = sizeof(add),
		.start = (uintptr_t)script->objects,
		.end = (uintptr_t)(script->objects + SCRIPT_OBJECTS),
		.used = script_pick(script, 2) ? (uintptr_t)&script->next : 0,
	};
	struct kgc_ioc_stack stack = { sizeof(stack), .id = script_pick(script, RANGE_IDS) };

	if (!stack.id)
		script_ioctl(script, KGC_IOC_STACK_ADD, &add);
	else if (script_pick(script, 2))
		script_ioctl(script, KGC_IOC_STACK_REMOVE, &stack);
	else if (!script_ioctl(script, KGC_IOC_STACK_ENTER, &stack))
		script->block->stacks[stack.id] ^= stack.id;
}

/* Fills in a record of the script's own, for the same range. */
static void use_record(struct script *script)
{
	struct kgc_ioc_stack_reserve arg = { .size = sizeof(arg) };
	uint64_t record, states, id;

	if (script_ioctl(script, KGC_IOC_STACK_RESERVE, &arg) || !arg.out_count ||
	    (script->block->flags & KGC_THREAD_SCANNING))
		return;
	id = arg.out_first + script_pick(script, arg.out_count);
	record = script->layout.stack_table + id * sizeof(struct kgc_stack_record);
	states = record - id % KGC_STACK_GROUP * sizeof(struct kgc_stack_record);
	poke_bytes(states + id % KGC_STACK_GROUP, KGC_STACK_TOUCHED, 1);
	poke_bytes(record + offsetof(struct kgc_stack_record, values), script_pick(script, 2), 1);
	poke(record + offsetof(struct kgc_stack_record, owner), *script_object(script));
	poke(record + offsetof(struct kgc_stack_record, start), (uintptr_t)script->objects);
	poke(record + offsetof(struct kgc_stack_record, end),
	     (uintptr_t)(script->objects + SCRIPT_OBJECTS));
}

static void set_soft_limit(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_SOFT_LIMIT, kgc_ioc_soft_limit,
		    .bytes = script_pick(script, 256) << 16);
}

static void report_external(struct script *script)
{
	int64_t bytes = (int64_t)script_pick(script, 256) - 64;

	SCRIPT_CALL(script, KGC_IOC_EXTERNAL, kgc_ioc_external,
		    .bytes = bytes * (1 << script_pick(script, 20)));
}

static void read_stats(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_STATS, kgc_stats);
}

static void read_error(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_ERROR, kgc_ioc_error);
}

static void read_log(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_NEXT_LOG, kgc_ioc_log);
}

static void read_segments(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_SEGMENTS, kgc_ioc_segments);
}

static void ask_for_census(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_CENSUS, kgc_ioc_census,
		    .pid = script_pick(script, 4) == 1 ? getpid() : 0);
}

int script_eventfd(struct script *script)
{
	if (script->eventfd < 0)
		script->eventfd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	return script->eventfd;
}

static void add_queue(struct script *script)
{
	struct kgc_ioc_queue arg = { .size = sizeof(arg), .eventfd = -1 };

	if (script_pick(script, 2))
		arg.eventfd = script_eventfd(script);
	if (!script_ioctl(script, KGC_IOC_QUEUE_ADD, &arg))
		script->queue = arg.id;
}

static void remove_queue(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_QUEUE_REMOVE, kgc_ioc_queue, .id = script->queue);
}

static void take_from_queue(struct script *script)
{
	struct kgc_ioc_queue arg = { .size = sizeof(arg) };

	arg.id = script_pick(script, 4) == 1 ? 0 : script->queue;
	arg.count = KGC_THREAD_HANDED - script_pick(script, KGC_THREAD_HANDED);
	if (script_ioctl(script, KGC_IOC_QUEUE_TAKE, &arg) || !arg.count)
		return;
	*script_object(script) = script_checked(script, script->block->handed_batch[0]);
	for (uint32_t i = 0; i < arg.count; i++)
		script->block->handed_batch[i] = 0;
}

/* Asks for an object to come to the script's queue, or takes that back. */
void script_give_notice(struct script *script)
{
	const uint64_t cancels = script->layout.common + offsetof(struct kgc_common, cancels);
	struct kgc_thread_block *block = script->block;
	uint32_t count, is_cancel = script_pick(script, 4) == 1;
	uint64_t object = *script_object(script);

	if (!script->queue)
		add_queue(script);
	if (block->notice_count >= block->notice_capacity || script_pick(script, 4) == 1)
		SCRIPT_CALL(script, KGC_IOC_SYNC, kgc_ioc_plain,
			    .flags = KGC_SYNC_WRITE | KGC_SYNC_NOTICES);
	count = block->notice_count;
	if (!object || !script->queue || count >= block->notice_capacity ||
	    count >= KGC_THREAD_NOTICES)
		return;
	if (is_cancel)
		poke(cancels, peek(cancels) + 1);
	block->notices[count] = (struct kgc_notice){ object, peek(cancels), script->queue,
						     is_cancel };
	block->notice_count = count + 1;
}

#define IOCTL(name, type, step)	{ KGC_IOC_##name, sizeof(struct type), step }

/*
 * The heap fuzzer does not build while <linux/kgc.h> has an ioctl that is missing here. If
 * a new struct holds an address, a descriptor or a process, script_forge.c has to tame it.
 */
const struct script_ioctl script_ioctls[] = {
	IOCTL(INIT, kgc_ioc_init, join),
	IOCTL(ATTACH, kgc_ioc_attach, attach_again),
	IOCTL(SYNC, kgc_ioc_plain, script_give_notice),
	IOCTL(REFILL, kgc_ioc_alloc, script_allocate),
	IOCTL(ALLOC, kgc_ioc_alloc, script_allocate),
	IOCTL(HEAL, kgc_ioc_ref, script_load),
	IOCTL(ASK_WEAK, kgc_ioc_ref, script_load),
	IOCTL(TYPE_ADD, kgc_ioc_type, script_make_up_type),
	IOCTL(TYPE_GET, kgc_ioc_type, get_type),
	IOCTL(PIN, kgc_ioc_object, script_name_object),
	IOCTL(UNPIN, kgc_ioc_object, script_name_object),
	IOCTL(COLLECT, kgc_ioc_plain, script_collect),
	IOCTL(SOFT_LIMIT, kgc_ioc_soft_limit, set_soft_limit),
	IOCTL(STATS, kgc_stats, read_stats),
	IOCTL(FINALIZE, kgc_ioc_object, script_name_object),
	IOCTL(NEXT_FINALIZED, kgc_ioc_plain, script_take_finalized),
	IOCTL(STACK_ADD, kgc_ioc_stack_add, script_use_range),
	IOCTL(STACK_REMOVE, kgc_ioc_stack, script_use_range),
	IOCTL(STACK_ENTER, kgc_ioc_stack, script_use_range),
	IOCTL(CHECK_STORE, kgc_ioc_check_store, script_check_store),
	IOCTL(ERROR, kgc_ioc_error, read_error),
	IOCTL(NEXT_LOG, kgc_ioc_log, read_log),
	IOCTL(CENSUS, kgc_ioc_census, ask_for_census),
	IOCTL(SEGMENTS, kgc_ioc_segments, read_segments),
	IOCTL(STACK_RESERVE, kgc_ioc_stack_reserve, use_record),
	IOCTL(QUEUE_ADD, kgc_ioc_queue, add_queue),
	IOCTL(QUEUE_REMOVE, kgc_ioc_queue, remove_queue),
	IOCTL(QUEUE_TAKE, kgc_ioc_queue, take_from_queue),
	IOCTL(EXTERNAL, kgc_ioc_external, report_external),
	IOCTL(SNAPSHOT_BEGIN, kgc_ioc_snapshot, script_begin_snapshot),
	IOCTL(SNAPSHOT_READ, kgc_ioc_snapshot, script_read_snapshot),
	IOCTL(SNAPSHOT_CANCEL, kgc_ioc_snapshot, script_cancel_snapshot),
	IOCTL(FORK, kgc_ioc_fork, script_fork),
	IOCTL(INHERIT, kgc_ioc_plain, script_fork),
	IOCTL(ANCHOR, kgc_ioc_object, anchor),
};

const size_t script_nr_ioctls = sizeof(script_ioctls) / sizeof(*script_ioctls);

void script_call_any(struct script *script)
{
	script_any_ioctl(script)->step(script);
}
