// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The ioctls: copying their structs in and out, and taking the calling thread
 * through its handshake. User memory is touched only outside the thread's lock,
 * since a fault can take as long as the owner likes.
 */
#include <linux/ktime.h>
#include <linux/nospec.h>
#include <linux/slab.h>

#include "control/collector.h"
#include "control/membership.h"
#include "dev/ioctl.h"
#include "mark/verify.h"
#include "mark/weak.h"
#include "relocate/heal.h"

union kgc_arg {
	struct kgc_ioc_plain plain;
	struct kgc_ioc_attach attach;
	struct kgc_ioc_alloc alloc;
	struct kgc_ioc_ref ref;
	struct kgc_ioc_type type;
	struct kgc_ioc_object object;
	struct kgc_ioc_soft_limit soft_limit;
	struct kgc_ioc_stack_add stack_add;
	struct kgc_ioc_stack stack;
	struct kgc_ioc_stack_reserve stack_reserve;
	struct kgc_ioc_queue queue;
	struct kgc_ioc_external external;
	struct kgc_ioc_fork fork;
	struct kgc_ioc_check_store check_store;
	struct kgc_ioc_error error;
	struct kgc_ioc_log log;
	struct kgc_ioc_census census;
	struct kgc_ioc_segments segments;
	struct kgc_ioc_snapshot snapshot;
};

struct kgc_call {
	struct kgc_collector *gc;
	struct kgc_heap *heap;
	struct kgc_member *member;
	struct kgc_thread *thread;	/* NULL if the caller is not attached */
	unsigned int cmd;
	void __user *user;
	union kgc_arg arg;
};

enum kgc_op_flags {
	OP_THREAD = 1 << 0,		/* the caller must be attached */
	OP_LOCKED = 1 << 1 | OP_THREAD,	/* runs under its lock */
	OP_OUT = 1 << 2,		/* the struct is copied back */
	OP_EVEN_FAILED = 1 << 3,	/* works on a failed heap */
};

struct kgc_op {
	int (*run)(struct kgc_call *call);
	unsigned int size;
	u32 known_flags;
	unsigned int flags;
};

static int do_attach(struct kgc_call *call)
{
	return kgc_collector_attach(call->member, &call->arg.attach);
}

static int do_sync(struct kgc_call *call)
{
	struct kgc_collector *gc = call->gc;
	u32 flags = call->arg.plain.flags;
	int err = 0;

	if (flags & KGC_SYNC_LOG)
		err = kgc_pacer_wait_for_satb(&gc->pacer, &gc->handshake, call->thread);
	err = err ?: kgc_thread_enter(&gc->handshake, call->thread);
	if (err)
		return err;
	if (flags & KGC_SYNC_WRITE)
		kgc_thread_note_write(call->thread);
	if (flags & KGC_SYNC_LOG) {
		u64 start = ktime_get_ns();

		err = kgc_satb_take_buffer(&gc->satb, call->thread);
		kgc_count(call->heap, delay, answer_delays, ktime_get_ns() - start);
	}
	if (!err && (flags & KGC_SYNC_NOTICES))
		err = kgc_notices_take_block(&gc->notices, call->thread) ?:
		      call->thread->notice_capacity ? 0 : -ENOSPC;
	kgc_thread_leave(call->thread);
	/* Only a marking matches cancellations, and only a full one forgets them. */
	if ((flags & KGC_SYNC_NOTICES) && (kgc_notices_are_many(&gc->notices) || err == -ENOSPC))
		kgc_request(&gc->requests, err ? KGC_REQUEST_FULL : KGC_REQUEST_ROOM,
			    KGC_CAUSE_ALLOCATION);
	return err;
}

static int do_refill(struct kgc_call *call)
{
	return kgc_allocate_tlab(&call->gc->allocator, call->thread, &call->arg.alloc);
}

static int do_alloc(struct kgc_call *call)
{
	return kgc_allocate_object(&call->gc->allocator, call->thread, &call->arg.alloc);
}

static int check_ref(const struct kgc_call *call)
{
	const struct kgc_layout *layout = &call->heap->space.layout;
	const struct kgc_ioc_ref *arg = &call->arg.ref;

	if (arg->sequence != call->thread->adopted)
		return -EAGAIN;
	if ((arg->ref & ~KGC_REF_BITS) ||
	    kgc_ref_object(layout, kgc_ref_in(arg->ref)) >= layout->heap_bytes)
		return -EINVAL;
	return 0;
}

static int do_heal(struct kgc_call *call)
{
	struct kgc_heap *heap = call->heap;
	u64 start = ktime_get_ns();
	unsigned long object;
	int err = check_ref(call) ?: kgc_heal(&call->gc->relocation, kgc_ref_in(call->arg.ref.ref),
					      call->thread->phase.colours, &object);

	if (err)
		return err;
	call->arg.ref.out_address = kgc_addr_bits(kgc_object_address(&heap->space.layout, object));
	WRITE_ONCE(call->thread->asked_heals, call->thread->asked_heals + 1);
	kgc_count(heap, delay, heal_delays, ktime_get_ns() - start);
	return 0;
}

/* A thread that has to wait does so a step at a time, and repeats its load after each. */
static int do_ask_weak(struct kgc_call *call)
{
	struct kgc_collector *gc = call->gc;
	int err = kgc_thread_enter(&gc->handshake, call->thread);
	u64 start = ktime_get_ns();

	if (err)
		return err;
	err = check_ref(call) ?: kgc_weak_ask(&gc->marking, &call->arg.ref,
					      kgc_handshake_is_held_up(&gc->handshake));
	kgc_thread_leave(call->thread);
	kgc_count(call->heap, delay, heal_delays, ktime_get_ns() - start);
	if (err != -EBUSY)
		return err;
	kgc_handshake_wake(&gc->handshake);
	kgc_pacer_step(&gc->pacer);
	return -EAGAIN;
}

static int do_type_add(struct kgc_call *call)
{
	struct kgc_ioc_type *arg = &call->arg.type;
	size_t run_bytes = arg->nr_runs * sizeof(struct kgc_slot_run);
	int err = -EFAULT;
	void *copy;

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (arg->nr_runs > KGC_MAX_TYPE_RUNS || arg->field_bytes > KGC_MAX_FIELD_BYTES)
		return -EINVAL;
	copy = kmalloc(run_bytes + arg->field_bytes, GFP_KERNEL_ACCOUNT);
	if (!copy)
		return -ENOMEM;
	if (!copy_from_user(copy, u64_to_user_ptr(arg->runs), run_bytes) &&
	    !copy_from_user(copy + run_bytes, u64_to_user_ptr(arg->fields), arg->field_bytes))
		err = kgc_types_add(&call->heap->types, arg, copy, copy + run_bytes);
	kfree(copy);
	return err;
}

static int do_type_get(struct kgc_call *call)
{
	struct kgc_ioc_type *arg = &call->arg.type;
	const struct kgc_type_info *type = kgc_types_get(&call->heap->types, arg->id);

	if (!type)
		return -ENOENT;
	if (arg->nr_runs < type->nr_runs)
		return -EMSGSIZE;
	if (copy_to_user(u64_to_user_ptr(arg->runs), type->runs,
			 type->nr_runs * sizeof(type->runs[0])))
		return -EFAULT;
	arg->flags = type->flags;
	arg->fixed_bytes = type->fixed_bytes;
	arg->element_bytes = type->element_bytes;
	arg->nr_runs = type->nr_runs;
	memcpy(arg->name, type->name, sizeof(arg->name));
	return 0;
}

static int do_pin(struct kgc_call *call)
{
	return kgc_pins_add(&call->member->pins, kgc_addr_in(call->arg.object.address),
			    call->arg.object.flags & KGC_PIN_OWN);
}

static int do_anchor(struct kgc_call *call)
{
	return kgc_roots_anchor(&call->gc->roots, &call->arg.object.address);
}

static int do_unpin(struct kgc_call *call)
{
	kgc_thread_note_write(call->thread);
	return kgc_pins_drop(&call->member->pins, kgc_addr_in(call->arg.object.address));
}

static int do_collect(struct kgc_call *call)
{
	struct kgc_requests *requests = &call->gc->requests;

	switch (call->arg.plain.flags) {
	case 0:
		return kgc_request_and_wait(requests, call->thread, KGC_REQUEST_FULL);
	case KGC_COLLECT_MINOR:
		return kgc_request_and_wait(requests, call->thread, KGC_REQUEST_MINOR);
	case KGC_COLLECT_TRIM:
		return kgc_request_and_wait(requests, call->thread, KGC_REQUEST_TRIM);
	default:
		return -EINVAL;
	}
}

static int do_soft_limit(struct kgc_call *call)
{
	kgc_driver_set_soft_limit(call->gc, call->arg.soft_limit.bytes);
	return 0;
}

static int do_finalize(struct kgc_call *call)
{
	kgc_thread_note_write(call->thread);
	return kgc_notices_add(&call->gc->notices, call->thread,
			       kgc_addr_in(call->arg.object.address));
}

/* Leaves up to @most objects of a queue in the thread's block, at @to. Returns how many. */
static int hand_from_queue(struct kgc_call *call, u32 id, __u64 *to, int most)
{
	kgc_ref_t refs[KGC_THREAD_HANDED];
	int i, count = kgc_queues_take(&call->gc->queues, id, refs, most);

	for (i = 0; i < count; i++) {
		unsigned long object;
		int err = kgc_heal(&call->gc->relocation, refs[i], call->thread->phase.colours,
				   &object);

		if (err)
			return err;
		WRITE_ONCE(to[i], kgc_addr_bits(kgc_object_address(&call->heap->space.layout,
								   object)));
	}
	if (count > 0)
		kgc_thread_note_write(call->thread);
	return count;
}

static int do_next_finalized(struct kgc_call *call)
{
	int count = hand_from_queue(call, 0, &call->thread->block->handed, 1);

	return count > 0 ? 0 : count ?: -ENOENT;
}

static int do_queue_add(struct kgc_call *call)
{
	struct kgc_ioc_queue *arg = &call->arg.queue;

	return arg->reserved ? -EOPNOTSUPP :
	       kgc_queues_add(&call->gc->queues, call->member, arg->eventfd, &arg->id);
}

static int do_queue_remove(struct kgc_call *call)
{
	struct kgc_ioc_queue *arg = &call->arg.queue;

	return arg->reserved ? -EOPNOTSUPP :
	       kgc_queues_remove(&call->gc->queues, call->member, arg->id);
}

static int do_queue_take(struct kgc_call *call)
{
	struct kgc_ioc_queue *arg = &call->arg.queue;
	int count;

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (arg->count > KGC_THREAD_HANDED)
		return -EINVAL;
	count = hand_from_queue(call, arg->id, call->thread->block->handed_batch, arg->count);
	arg->count = count;
	return min(count, 0);
}

static int do_external(struct kgc_call *call)
{
	s64 bytes = call->arg.external.bytes;
	int err;

	if (bytes < -KGC_MAX_EXTERNAL_BYTES || bytes > KGC_MAX_EXTERNAL_BYTES)
		return -EINVAL;
	err = kgc_pacer_add_external(&call->gc->pacer, &call->gc->handshake, bytes);
	if (!err)
		atomic_long_add(bytes, &call->member->external);
	return err;
}

static int do_stack_reserve(struct kgc_call *call)
{
	return kgc_stacks_reserve(&call->member->stacks, call->thread, &call->arg.stack_reserve);
}

static int do_stack_add(struct kgc_call *call)
{
	return kgc_stacks_add(&call->member->stacks, call->thread, &call->arg.stack_add);
}

static int do_stack_remove(struct kgc_call *call)
{
	if (call->arg.stack.reserved)
		return -EOPNOTSUPP;
	kgc_thread_note_write(call->thread);
	return kgc_stacks_remove(&call->member->stacks, call->thread, call->arg.stack.id);
}

static int do_stack_enter(struct kgc_call *call)
{
	if (call->arg.stack.reserved)
		return -EOPNOTSUPP;
	return kgc_stacks_enter(&call->member->stacks, call->thread, call->arg.stack.id);
}

static int do_check_store(struct kgc_call *call)
{
	const struct kgc_ioc_check_store *arg = &call->arg.check_store;
	int err;

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (arg->kind < KGC_SLOT_REF || arg->kind > KGC_SLOT_DEPENDENT_VALUE)
		return -EINVAL;
	atomic_inc(&call->gc->pacer.checking);
	err = mutex_lock_interruptible(&call->gc->pacer.quiescence);
	atomic_dec(&call->gc->pacer.checking);
	if (err)
		return -ERESTARTNOINTR;
	if (!kgc_fork_claim(call->gc, KGC_CLAIM_ALL))
		kgc_verify_store(call->heap, arg);
	mutex_unlock(&call->gc->pacer.quiescence);
	return kgc_heap_error(call->heap);
}

static int do_error(struct kgc_call *call)
{
	kgc_heap_read_message(call->heap, call->arg.error.out_message);
	return 0;
}

static int do_next_log(struct kgc_call *call)
{
	return kgc_cycle_log_next_line(&call->gc->log, call->arg.log.out_line);
}

/* The device serves a call that names a process. */
static int do_census(struct kgc_call *call)
{
	if (call->arg.census.reserved || call->arg.census.pid)
		return -EOPNOTSUPP;
	return kgc_collector_request_census(call->gc);
}

/* The device serves a call that names a process. */
static int do_snapshot(struct kgc_call *call)
{
	if (call->arg.snapshot.flags & KGC_SNAPSHOT_OTHER)
		return -EOPNOTSUPP;
	return kgc_snapshots_serve(&call->gc->snapshots, call->cmd, &call->arg.snapshot,
				   call->thread);
}

static int do_segments(struct kgc_call *call)
{
	const struct kgc_layout *layout = &call->heap->space.layout;
	unsigned long size = layout->tables_offset + KGC_GENERATIONS * layout->tables_bytes;
	struct kgc_ioc_segments *arg = &call->arg.segments;
	unsigned long start, end;

	if (arg->reserved)
		return -EOPNOTSUPP;
	arg->out_count = 0;
	for (start = 0; start < size && arg->out_count < KGC_MAX_SEGMENTS; start = end) {
		end = kgc_layout_segment_end(layout, start);
		arg->out_ends[arg->out_count++] = kgc_addr_bits(start < layout->tables_offset ?
			kgc_address_of(layout, end) :
			kgc_address_in_tables(layout, end - layout->tables_offset));
	}
	return 0;
}

/* All but the head is output, so any length from that on will do. */
static int do_stats(struct kgc_call *call)
{
	size_t size = min_t(size_t, call->arg.plain.size, sizeof(struct kgc_stats));
	struct kgc_stats *stats = kmalloc(sizeof(*stats), GFP_KERNEL_ACCOUNT);
	int err;

	if (!stats)
		return -ENOMEM;
	kgc_collector_read_stats(call->gc, stats);
	stats->size = size;
	err = copy_to_user(call->user, stats, size) ? -EFAULT : 0;
	kfree(stats);
	return err;
}

#define OP(name, fn, type, known, how) \
	[_IOC_NR(KGC_IOC_##name)] = { fn, sizeof(struct type), known, how }

static const struct kgc_op ops[] = {
	OP(INIT, NULL, kgc_ioc_init,
	   KGC_INIT_JOIN | KGC_INIT_VERIFY | KGC_INIT_LOG | KGC_INIT_NO_IDLE_TRIM |
	   KGC_INIT_MAX_PERCENT | KGC_INIT_FORK_COPY | KGC_INIT_FORK_SHARE, OP_OUT),
	OP(ATTACH, do_attach, kgc_ioc_attach, 0, OP_OUT),
	OP(SYNC, do_sync, kgc_ioc_plain, KGC_SYNC_WRITE | KGC_SYNC_LOG | KGC_SYNC_NOTICES,
	   OP_THREAD),
	OP(REFILL, do_refill, kgc_ioc_alloc, 0, OP_THREAD),
	OP(ALLOC, do_alloc, kgc_ioc_alloc, 0, OP_THREAD),
	OP(HEAL, do_heal, kgc_ioc_ref, 0, OP_LOCKED | OP_OUT),
	OP(ASK_WEAK, do_ask_weak, kgc_ioc_ref, 0, OP_THREAD | OP_OUT),
	OP(TYPE_ADD, do_type_add, kgc_ioc_type,
	   KGC_TYPE_ALIGNED | KGC_TYPE_IMMOBILE | KGC_TYPE_NAMES_FIELDS, OP_OUT),
	OP(TYPE_GET, do_type_get, kgc_ioc_type, 0, OP_OUT),
	OP(PIN, do_pin, kgc_ioc_object, KGC_PIN_OWN, OP_LOCKED),
	OP(UNPIN, do_unpin, kgc_ioc_object, 0, OP_LOCKED),
	OP(COLLECT, do_collect, kgc_ioc_plain, KGC_COLLECT_MINOR | KGC_COLLECT_TRIM, OP_THREAD),
	OP(SOFT_LIMIT, do_soft_limit, kgc_ioc_soft_limit, 0, 0),
	OP(STATS, do_stats, kgc_ioc_plain, 0, OP_EVEN_FAILED),
	OP(FINALIZE, do_finalize, kgc_ioc_object, 0, OP_LOCKED),
	OP(NEXT_FINALIZED, do_next_finalized, kgc_ioc_plain, 0, OP_LOCKED),
	OP(STACK_ADD, do_stack_add, kgc_ioc_stack_add, 0, OP_LOCKED | OP_OUT),
	OP(STACK_REMOVE, do_stack_remove, kgc_ioc_stack, 0, OP_LOCKED),
	OP(STACK_ENTER, do_stack_enter, kgc_ioc_stack, 0, OP_LOCKED),
	OP(CHECK_STORE, do_check_store, kgc_ioc_check_store, 0, OP_THREAD),
	OP(ERROR, do_error, kgc_ioc_error, 0, OP_OUT | OP_EVEN_FAILED),
	OP(NEXT_LOG, do_next_log, kgc_ioc_log, 0, OP_OUT | OP_EVEN_FAILED),
	OP(CENSUS, do_census, kgc_ioc_census, 0, 0),
	OP(SEGMENTS, do_segments, kgc_ioc_segments, 0, OP_OUT),
	OP(STACK_RESERVE, do_stack_reserve, kgc_ioc_stack_reserve, 0, OP_LOCKED | OP_OUT),
	OP(QUEUE_ADD, do_queue_add, kgc_ioc_queue, 0, OP_OUT),
	OP(QUEUE_REMOVE, do_queue_remove, kgc_ioc_queue, 0, 0),
	OP(QUEUE_TAKE, do_queue_take, kgc_ioc_queue, 0, OP_LOCKED | OP_OUT),
	OP(EXTERNAL, do_external, kgc_ioc_external, 0, OP_THREAD),
	OP(SNAPSHOT_BEGIN, do_snapshot, kgc_ioc_snapshot, KGC_SNAPSHOT_OTHER | KGC_SNAPSHOT_WALK,
	   OP_OUT),
	OP(SNAPSHOT_READ, do_snapshot, kgc_ioc_snapshot, KGC_SNAPSHOT_OTHER, OP_OUT),
	OP(SNAPSHOT_CANCEL, do_snapshot, kgc_ioc_snapshot, KGC_SNAPSHOT_OTHER, 0),
	OP(FORK, NULL, kgc_ioc_fork, 0, OP_OUT),
	OP(INHERIT, NULL, kgc_ioc_plain, 0, 0),
	OP(ANCHOR, do_anchor, kgc_ioc_object, 0, OP_LOCKED | OP_OUT),
};

bool kgc_ioctl_is_known(unsigned int cmd)
{
	return _IOC_NR(cmd) < ARRAY_SIZE(ops) && cmd == _IO(KGC_IOC_TYPE, _IOC_NR(cmd)) &&
	       ops[array_index_nospec(_IOC_NR(cmd), ARRAY_SIZE(ops))].size;
}

/* The size that the struct had in its first version. */
static size_t least_size(const struct kgc_op *op)
{
	if (op->run == do_type_add || op->run == do_type_get)
		return offsetof(struct kgc_ioc_type, fields);
	return op->size;
}

static int write_arg(const struct kgc_op *op, const void *arg, void __user *user)
{
	const struct kgc_ioc_plain *head = arg;

	return (op->flags & OP_OUT) && copy_to_user(user, arg, min(op->size, head->size)) ?
	       -EFAULT : 0;
}

static int read_arg(const struct kgc_op *op, void *arg, void __user *user)
{
	struct kgc_ioc_plain head;
	int err;

	if (copy_from_user(&head, user, sizeof(head)))
		return -EFAULT;
	if (head.size < least_size(op))
		return -EINVAL;
	if (head.size > PAGE_SIZE)
		return -E2BIG;
	err = op->run == do_stats ? 0 : copy_struct_from_user(arg, op->size, user, head.size);
	if (err)
		return err;
	/* The second read of the head is dropped. */
	memcpy(arg, &head, sizeof(head));
	if (head.flags & ~op->known_flags)
		return -EOPNOTSUPP;
	/* So that a call whose answer cannot be delivered changes nothing. */
	return write_arg(op, arg, user);
}

int kgc_ioctl_read_init(struct kgc_ioc_init *init, void __user *user)
{
	return read_arg(&ops[_IOC_NR(KGC_IOC_INIT)], init, user) ?: kgc_heap_check_init(init);
}

int kgc_ioctl_read_census(struct kgc_ioc_census *census, void __user *user)
{
	return read_arg(&ops[_IOC_NR(KGC_IOC_CENSUS)], census, user) ?:
	       census->reserved ? -EOPNOTSUPP : 0;
}

int kgc_ioctl_read_snapshot(unsigned int cmd, struct kgc_ioc_snapshot *snapshot, void __user *user)
{
	return read_arg(&ops[array_index_nospec(_IOC_NR(cmd), ARRAY_SIZE(ops))], snapshot, user);
}

int kgc_ioctl_read_inherit(void __user *user)
{
	struct kgc_ioc_plain arg;

	return read_arg(&ops[_IOC_NR(KGC_IOC_INHERIT)], &arg, user);
}

struct kgc_member *kgc_ioctl_fork(struct kgc_member *member, void __user *user)
{
	struct kgc_collector *gc = kgc_collector_of(member);
	struct kgc_thread *thread = kgc_thread_current(member);
	struct kgc_ioc_fork arg;
	int err = read_arg(&ops[_IOC_NR(KGC_IOC_FORK)], &arg, user) ?:
		  arg.reserved ? -EOPNOTSUPP :
		  !kgc_heap_is_mapped(&gc->heap) ? -ENODEV :
		  kgc_heap_error(&gc->heap) ?: thread ? 0 : -ESRCH;

	return err ? ERR_PTR(err) : kgc_membership_grant(gc, thread);
}

/* These may wait for a cycle, and be restarted after a signal. Model: abandon. */
static int run_restartable(const struct kgc_op *op, struct kgc_call *call)
{
	struct kgc_thread *thread = call->thread;
	int err;

	if (!READ_ONCE(thread->block->restarting))
		thread->restart = (struct kgc_restart){};
	err = op->run(call);
	if (err == -ERESTARTNOINTR)
		WRITE_ONCE(thread->block->restarting, 1);
	return err;
}

static int run(const struct kgc_op *op, struct kgc_call *call)
{
	int err;

	if (!(op->flags & OP_THREAD))
		return op->run(call);
	if ((op->flags & OP_LOCKED) != OP_LOCKED)
		return run_restartable(op, call);
	err = kgc_thread_enter(&call->gc->handshake, call->thread);
	if (err)
		return err;
	err = op->run(call);
	kgc_thread_leave(call->thread);
	return err;
}

long kgc_ioctl(struct kgc_member *member, unsigned int cmd, void __user *user)
{
	struct kgc_collector *gc = kgc_collector_of(member);
	struct kgc_heap *heap = &gc->heap;
	const struct kgc_op *op;
	struct kgc_call call;
	int err;

	if (!kgc_ioctl_is_known(cmd))
		return -ENOTTY;
	op = &ops[array_index_nospec(_IOC_NR(cmd), ARRAY_SIZE(ops))];
	if (!op->run)
		return -ENOTTY;
	err = read_arg(op, &call.arg, user);
	if (err)
		return err;
	if (!kgc_heap_is_mapped(heap))
		return -ENODEV;
	err = kgc_heap_error(heap);
	if (err && !(err == -EUCLEAN && (op->flags & OP_EVEN_FAILED)))
		return err;

	call.gc = gc;
	call.heap = heap;
	call.member = member;
	call.cmd = cmd;
	call.user = user;
	call.thread = kgc_thread_current(member);
	if (call.thread)
		WRITE_ONCE(call.thread->ioctls, call.thread->ioctls + 1);
	else if (op->flags & OP_THREAD)
		return -ESRCH;

	return run(op, &call) ?: write_arg(op, &call.arg, user);
}
