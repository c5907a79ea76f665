/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The ioctl ABI of /dev/kgc. Programs normally use <kgc.h> instead.
 */
#ifndef _UAPI_LINUX_KGC_H
#define _UAPI_LINUX_KGC_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "kgc_shared.h"
#include "kgc_snapshot.h"

/**
 * DOC: ioctl conventions
 *
 * Each ioctl takes a pointer to a struct that begins with its own size and a
 * flags word. A struct longer than the kernel's is accepted if the excess is
 * zero. Fields named ``out_`` are written by the kernel. A call that fails
 * has not done what it was asked, though it may have answered a handshake or run
 * cycles. A signal may interrupt a wait for a cycle; the call is then restarted,
 * whatever the handler's flags, and never fails with EINTR.
 *
 * Any call may fail with:
 *
 * - ENOTTY: the ioctl number is unknown.
 * - EFAULT: the struct, or memory that it points at, cannot be accessed.
 * - EINVAL: the struct is too short, or a field is out of range.
 * - E2BIG: the excess of a longer struct is not zero, or it exceeds a page.
 * - EOPNOTSUPP: a flag is unknown, or a reserved field is not zero.
 * - ENODEV: the descriptor has no heap yet, or the heap is not mapped.
 * - EPERM: the heap belongs to another address space.
 * - ESRCH: the call needs an attached thread, and the caller is not one.
 * - ENOMEM: there is no room in the heap, or no kernel memory.
 * - EUCLEAN: the heap has failed; %KGC_IOC_ERROR says why.
 *
 * Any call of an attached thread may answer the handshake in progress. The
 * kernel then reads the caller's stack and general registers but not its vector
 * registers, so those must hold no pointer that is not also held elsewhere.
 */
#define KGC_IOC_TYPE		0xBC

#define KGC_IOC_INIT		_IO(KGC_IOC_TYPE, 0x00)
#define KGC_IOC_ATTACH		_IO(KGC_IOC_TYPE, 0x01)
#define KGC_IOC_SYNC		_IO(KGC_IOC_TYPE, 0x02)
#define KGC_IOC_REFILL		_IO(KGC_IOC_TYPE, 0x03)
#define KGC_IOC_ALLOC		_IO(KGC_IOC_TYPE, 0x04)
#define KGC_IOC_HEAL		_IO(KGC_IOC_TYPE, 0x05)
#define KGC_IOC_ASK_WEAK	_IO(KGC_IOC_TYPE, 0x06)
#define KGC_IOC_TYPE_ADD	_IO(KGC_IOC_TYPE, 0x07)
#define KGC_IOC_TYPE_GET	_IO(KGC_IOC_TYPE, 0x08)
#define KGC_IOC_PIN		_IO(KGC_IOC_TYPE, 0x09)
#define KGC_IOC_UNPIN		_IO(KGC_IOC_TYPE, 0x0a)
#define KGC_IOC_COLLECT		_IO(KGC_IOC_TYPE, 0x0b)
#define KGC_IOC_SOFT_LIMIT	_IO(KGC_IOC_TYPE, 0x0c)
#define KGC_IOC_STATS		_IO(KGC_IOC_TYPE, 0x0d)
#define KGC_IOC_FINALIZE	_IO(KGC_IOC_TYPE, 0x0e)
#define KGC_IOC_NEXT_FINALIZED	_IO(KGC_IOC_TYPE, 0x0f)
#define KGC_IOC_STACK_ADD	_IO(KGC_IOC_TYPE, 0x10)
#define KGC_IOC_STACK_REMOVE	_IO(KGC_IOC_TYPE, 0x11)
#define KGC_IOC_STACK_ENTER	_IO(KGC_IOC_TYPE, 0x12)
#define KGC_IOC_CHECK_STORE	_IO(KGC_IOC_TYPE, 0x13)
#define KGC_IOC_ERROR		_IO(KGC_IOC_TYPE, 0x14)
#define KGC_IOC_NEXT_LOG	_IO(KGC_IOC_TYPE, 0x15)
#define KGC_IOC_CENSUS		_IO(KGC_IOC_TYPE, 0x16)
#define KGC_IOC_SEGMENTS	_IO(KGC_IOC_TYPE, 0x17)
#define KGC_IOC_STACK_RESERVE	_IO(KGC_IOC_TYPE, 0x18)
#define KGC_IOC_QUEUE_ADD	_IO(KGC_IOC_TYPE, 0x19)
#define KGC_IOC_QUEUE_REMOVE	_IO(KGC_IOC_TYPE, 0x1a)
#define KGC_IOC_QUEUE_TAKE	_IO(KGC_IOC_TYPE, 0x1b)
#define KGC_IOC_EXTERNAL	_IO(KGC_IOC_TYPE, 0x1c)
#define KGC_IOC_SNAPSHOT_BEGIN	_IO(KGC_IOC_TYPE, 0x1d)
#define KGC_IOC_SNAPSHOT_READ	_IO(KGC_IOC_TYPE, 0x1e)
#define KGC_IOC_SNAPSHOT_CANCEL	_IO(KGC_IOC_TYPE, 0x1f)
#define KGC_IOC_FORK		_IO(KGC_IOC_TYPE, 0x20)
#define KGC_IOC_INHERIT		_IO(KGC_IOC_TYPE, 0x21)
#define KGC_IOC_ANCHOR		_IO(KGC_IOC_TYPE, 0x22)

/* Limits. A later kernel may widen them. */
#define KGC_MIN_HEAP_BYTES	(4ULL << 20)
#define KGC_MAX_HEAP_BYTES	(256ULL << 30)
#define KGC_MAX_OBJECT_BYTES	(64ULL << 30)
#define KGC_MAX_STACK_BYTES	(4ULL << 30)
#define KGC_MAX_THREADS		32768
#define KGC_MAX_MEMBERS		4096
#define KGC_MAX_WORKERS		64
#define KGC_MAX_TYPES		65535
#define KGC_MAX_TYPE_RUNS	256
#define KGC_MAX_PINS		(1 << 22)	/* distinct addresses */
#define KGC_MAX_PIN_COUNT	0x7fffffff	/* for one address */
#define KGC_MAX_STACKS		(1 << 22)
#define KGC_MAX_FINALIZERS	(1 << 26)
#define KGC_MAX_QUEUES		65534
#define KGC_MAX_FIELD_BYTES	2048		/* the names of one type's slots */
#define KGC_MAX_EXTERNAL_BYTES	(1LL << 48)

#define KGC_TYPE_NAME_BYTES	64
#define KGC_MESSAGE_BYTES	256
#define KGC_LOG_BYTES		384
#define KGC_MAX_SEGMENTS	48

/**
 * enum kgc_init_flags - flags of &struct kgc_ioc_init
 * @KGC_INIT_JOIN: Fail with ENOENT instead of creating a heap.
 * @KGC_INIT_VERIFY: Check every live object at each cycle.
 * @KGC_INIT_LOG: Keep a line about each cycle for %KGC_IOC_NEXT_LOG.
 * @KGC_INIT_NO_IDLE_TRIM: Run no cycle merely because the program has gone quiet.
 * @KGC_INIT_MAX_PERCENT: &kgc_ioc_init.max_bytes is a percentage, from 1 to 100, of the
 *	cgroup's limit, or of the machine's memory if that is less.
 * @KGC_INIT_FORK_COPY: Forked children are to get a copy of the heap. Any call may add this,
 *	and every call reports it. A heap that had it when it was mapped shares its pages with them.
 * @KGC_INIT_FORK_SHARE: They are to be members of the same heap instead. Every call reports this.
 *	One that asks for it later, or for both, fails with EALREADY or EINVAL.
 */
enum kgc_init_flags {
	KGC_INIT_JOIN = 1 << 0,
	KGC_INIT_VERIFY = 1 << 1,
	KGC_INIT_LOG = 1 << 2,
	KGC_INIT_NO_IDLE_TRIM = 1 << 3,
	KGC_INIT_MAX_PERCENT = 1 << 4,
	KGC_INIT_FORK_COPY = 1 << 5,
	KGC_INIT_FORK_SHARE = 1 << 6,
};

/**
 * struct kgc_ioc_init - ioctl(KGC_IOC_INIT): create or join the process's heap
 * @size: sizeof(struct kgc_ioc_init)
 * @flags: &enum kgc_init_flags
 * @max_bytes: The most memory that objects may occupy. 0 means three quarters
 *	of the cgroup's limit, or half of the machine's memory if that is less.
 *	That and a percentage fit RLIMIT_AS, and rise with the cgroup's limit, up to 32-fold.
 * @soft_limit: See &struct kgc_ioc_soft_limit.
 * @min_bytes: Memory to commit now, in huge pages where there are some, and not
 *	to return for a trim or a soft limit. Where it is of no use, as for large
 *	objects, other memory comes on top of it. It may be rounded down, raises a
 *	default @max_bytes, and is ignored under @stress.
 * @workers: The most collector threads. 0 follows the caller's CPUs.
 * @stress: If not 0, run a cycle after this many allocations, move all that can
 *	move, and make vacated pages raise SIGBUS.
 * @tagging: Which words in a %KGC_SLOT_VALUE are references.
 * @out_heap_length: The length of the heap mapping, at file offset 0.
 * @out_heap_address: Where it is mapped, or 0.
 * @out_tables_offset: The file offset of the tables mapping.
 * @out_tables_length: Its length.
 * @out_tables_address: Where it is mapped, or 0.
 *
 * An address space has one heap. If it exists the descriptor joins it, and the
 * settings are ignored, except for a tagging. That must match the heap's, or else becomes it if
 * the heap has neither a tagging nor a type with tagged slots.
 *
 * The heap works once both mappings exist. Each is made once, whole, with
 * MAP_SHARED and at an address of the kernel's choice; the tables are
 * read-only. A second attempt fails with EBUSY, and this call then reports the
 * address. Unmapping either ends the heap.
 *
 * Errors: ENOENT, see %KGC_INIT_JOIN. EEXIST, the heap has another tagging.
 * EDQUOT, the user has too many heaps or collector threads. EINVAL, also if
 * @min_bytes is above @max_bytes. ENOMEM, also if @min_bytes is not available.
 */
struct kgc_ioc_init {
	__u32 size;
	__u32 flags;
	__aligned_u64 max_bytes;
	__aligned_u64 soft_limit;
	__aligned_u64 min_bytes;
	__u32 workers;
	__u32 stress;
	struct kgc_tagging tagging;
	__aligned_u64 out_heap_length;
	__aligned_u64 out_heap_address;
	__aligned_u64 out_tables_offset;
	__aligned_u64 out_tables_length;
	__aligned_u64 out_tables_address;
};

/**
 * struct kgc_ioc_attach - ioctl(KGC_IOC_ATTACH): make the caller a mutator
 * @size: sizeof(struct kgc_ioc_attach)
 * @flags: 0
 * @stack_start: The lowest address that the thread's stack can reach.
 * @stack_end: The address past its oldest frame. At most
 *	%KGC_MAX_STACK_BYTES above @stack_start.
 * @out_block: The address of the thread's &struct kgc_thread_block.
 *
 * A second call returns the same block. A thread detaches by exiting.
 *
 * Errors: EAGAIN, %KGC_MAX_THREADS are attached.
 */
struct kgc_ioc_attach {
	__u32 size;
	__u32 flags;
	__aligned_u64 stack_start;
	__aligned_u64 stack_end;
	__aligned_u64 out_block;
};

/**
 * enum kgc_sync_flags - flags of KGC_IOC_SYNC
 * @KGC_SYNC_WRITE: The caller is about to store; see %KGC_THREAD_REPORT_WRITE.
 * @KGC_SYNC_LOG: Empty the caller's log.
 * @KGC_SYNC_NOTICES: Empty its &kgc_thread_block.notices. Fails with ENOSPC if there are
 *	%KGC_MAX_FINALIZERS, in which case it has room for no more.
 */
enum kgc_sync_flags {
	KGC_SYNC_WRITE = 1 << 0,
	KGC_SYNC_LOG = 1 << 1,
	KGC_SYNC_NOTICES = 1 << 2,
};

/**
 * enum kgc_collect_flags - flags of KGC_IOC_COLLECT; at most one may be set
 * @KGC_COLLECT_MINOR: Collect only the young generation.
 * @KGC_COLLECT_TRIM: Compact tightly and return the free pages beyond min_bytes.
 */
enum kgc_collect_flags {
	KGC_COLLECT_MINOR = 1 << 0,
	KGC_COLLECT_TRIM = 1 << 1,
};

/**
 * struct kgc_ioc_plain - the ioctls that take only flags
 * @size: sizeof(struct kgc_ioc_plain)
 * @flags: As below.
 *
 * KGC_IOC_SYNC answers the handshake in progress and brings the thread block up
 * to date. It takes &enum kgc_sync_flags.
 *
 * KGC_IOC_COLLECT runs a cycle that starts after the call, and waits for it. It
 * takes &enum kgc_collect_flags; the default is a full cycle.
 *
 * KGC_IOC_NEXT_FINALIZED takes an object off finalization queue 0 and leaves
 * it in &kgc_thread_block.handed, or fails with ENOENT. The descriptor polls
 * readable while the queue is not empty.
 */
struct kgc_ioc_plain {
	__u32 size;
	__u32 flags;
};

/**
 * struct kgc_ioc_alloc - ioctl(KGC_IOC_REFILL) and ioctl(KGC_IOC_ALLOC)
 * @size: sizeof(struct kgc_ioc_alloc)
 * @flags: 0
 * @type: The object's type.
 * @reserved: 0
 * @bytes: The object's size, without its header.
 *
 * KGC_IOC_REFILL gives the thread a new allocation buffer with room for the
 * object, which is at most %KGC_INLINE_BYTES. The buffer is not zeroed.
 * KGC_IOC_ALLOC allocates a zeroed object of any size and leaves it in
 * &kgc_thread_block.handed.
 *
 * Errors: EINVAL, the type is unknown or has no object of that size. ENOMEM,
 * the object can never fit, or full cycles that began after the call found no
 * room for it.
 */
struct kgc_ioc_alloc {
	__u32 size;
	__u32 flags;
	__u32 type;
	__u32 reserved;
	__aligned_u64 bytes;
};

/**
 * struct kgc_ioc_ref - ioctl(KGC_IOC_HEAL) and ioctl(KGC_IOC_ASK_WEAK)
 * @size: sizeof(struct kgc_ioc_ref)
 * @flags: 0
 * @ref: A coloured reference, without tags.
 * @sequence: &kgc_thread_block.sequence when @ref was read. The answer holds
 *	while the sequence stays the same and the thread is not armed.
 * @out_address: The object's address. From KGC_IOC_ASK_WEAK, 0 if it is dead.
 *
 * KGC_IOC_HEAL finds where a stale reference leads, and first copies the object
 * and its neighbours if need be, or in a full heap its region. KGC_IOC_ASK_WEAK
 * decides whether the target of a weak slot, already healed, is alive; see
 * %KGC_THREAD_ASK_WEAK.
 *
 * Errors: EAGAIN, the sequence has moved on, so read the slot again. EINVAL,
 * @ref leads to no object.
 */
struct kgc_ioc_ref {
	__u32 size;
	__u32 flags;
	__aligned_u64 ref;
	__aligned_u64 sequence;
	__aligned_u64 out_address;
};

/**
 * enum kgc_slot_kind - what a slot holds
 * @KGC_SLOT_REF: Null or a reference.
 * @KGC_SLOT_VALUE: A tagged reference or an immediate.
 * @KGC_SLOT_WEAK: Null or a reference that does not keep its target.
 * @KGC_SLOT_DEPENDENT_REF: A reference that keeps its target only while the
 *	%KGC_SLOT_WEAK just before it is alive. The pair is an ephemeron.
 * @KGC_SLOT_DEPENDENT_VALUE: The same for a tagged value.
 */
enum kgc_slot_kind {
	KGC_SLOT_REF = 1,
	KGC_SLOT_VALUE = 2,
	KGC_SLOT_WEAK = 3,
	KGC_SLOT_DEPENDENT_REF = 4,
	KGC_SLOT_DEPENDENT_VALUE = 5,
};

/**
 * struct kgc_slot_run - adjacent slots of one kind
 * @offset: Of the first, in bytes from the object's start; a multiple of 8. An
 *	offset in the tail's first element stands for every element.
 * @count: How many. A run of none is ignored.
 * @kind: &enum kgc_slot_kind
 */
struct kgc_slot_run {
	__u32 offset;
	__u32 count;
	__u32 kind;
};

/**
 * enum kgc_type_flags - what is special about a type
 * @KGC_TYPE_ALIGNED: Its objects' addresses are multiples of 16. A buffer from
 *	%KGC_IOC_REFILL suits that, and a thread allocates 16 bytes of garbage where one does not.
 * @KGC_TYPE_IMMOBILE: Its objects never move.
 * @KGC_TYPE_NAMES_FIELDS: Its slots have names. That is no part of the layout.
 */
enum kgc_type_flags {
	KGC_TYPE_ALIGNED = 1 << 0,
	KGC_TYPE_IMMOBILE = 1 << 1,
	KGC_TYPE_NAMES_FIELDS = 1 << 2,
};

/**
 * struct kgc_ioc_type - ioctl(KGC_IOC_TYPE_ADD) and ioctl(KGC_IOC_TYPE_GET)
 * @size: sizeof(struct kgc_ioc_type), or its size up to @fields.
 * @flags: &enum kgc_type_flags. Written by GET.
 * @id: The type's number, from 1. Written by ADD, read by GET.
 * @fixed_bytes: The size of the part before the tail.
 * @element_bytes: The size of an element of the tail, or 0 if there is none.
 * @nr_runs: The length of @runs, at most %KGC_MAX_TYPE_RUNS.
 * @runs: The address of an array of &struct kgc_slot_run, in any order.
 * @name: For messages; ends with a NUL. Unprintable bytes become ``?``.
 * @fields: For ADD, the address of a name for each run, with commas between them.
 * @field_bytes: Their length, up to %KGC_MAX_FIELD_BYTES, or 0.
 * @reserved: 0
 *
 * KGC_IOC_TYPE_ADD interns a layout: the same name and layout give the same
 * number. KGC_IOC_TYPE_GET reads one back, with its runs sorted and merged.
 *
 * Errors: EINVAL, runs are misaligned, overlap or leave the object. ENOSPC,
 * there are %KGC_MAX_TYPES. ENOENT, no type has that number. EMSGSIZE, @runs
 * is too short for the answer.
 */
struct kgc_ioc_type {
	__u32 size;
	__u32 flags;
	__u32 id;
	__u32 fixed_bytes;
	__u32 element_bytes;
	__u32 nr_runs;
	__aligned_u64 runs;
	char name[KGC_TYPE_NAME_BYTES];
	__aligned_u64 fields;
	__u32 field_bytes;
	__u32 reserved;
};

/**
 * struct kgc_ioc_object - the ioctls that take an object
 * @size: sizeof(struct kgc_ioc_object)
 * @flags: 0, or %KGC_PIN_OWN for a pin that the members which this one forks do not get.
 * @address: The object. A pin may also name an address inside it.
 *
 * KGC_IOC_PIN keeps the object alive and in place until as many KGC_IOC_UNPIN
 * of the same address; addresses inside one 8-byte word share their count.
 * KGC_IOC_FINALIZE has it queued, once, when nothing else
 * keeps it alive.
 *
 * KGC_IOC_ANCHOR pins it for as long as the heap lasts, unless @address is 0 or some
 * object has been already. It then sets @address to that one, or to 0.
 *
 * Errors: EINVAL, the address is not in a part of the heap that holds objects.
 * ENOENT, it is not pinned. ENOSPC, past %KGC_MAX_PINS, %KGC_MAX_PIN_COUNT or
 * %KGC_MAX_FINALIZERS.
 */
struct kgc_ioc_object {
	__u32 size;
	__u32 flags;
	__aligned_u64 address;
};

#define KGC_PIN_OWN		(1U << 0)

/**
 * struct kgc_ioc_soft_limit - ioctl(KGC_IOC_SOFT_LIMIT)
 * @size: sizeof(struct kgc_ioc_soft_limit)
 * @flags: 0
 * @bytes: The collector works harder to keep the heap below this, but never
 *	refuses an allocation for it. 0 removes the limit.
 */
struct kgc_ioc_soft_limit {
	__u32 size;
	__u32 flags;
	__aligned_u64 bytes;
};

/**
 * struct kgc_ioc_stack_add - ioctl(KGC_IOC_STACK_ADD): scan another range
 * @size: sizeof(struct kgc_ioc_stack_add)
 * @flags: 0
 * @start: The range's first byte.
 * @end: The byte past it, at most %KGC_MAX_STACK_BYTES later.
 * @used: 0, or the address of a &struct kgc_stack_used that narrows the range.
 * @out_id: The range's number, from 1.
 * @reserved: 0
 *
 * The range is scanned like a thread's stack. A thread may touch pointers in it
 * only while its number is in &kgc_thread_block.stacks, of one thread at a time.
 * Every cycle scans it. One whose record the program keeps itself costs less; see
 * &struct kgc_ioc_stack_reserve.
 *
 * Errors: ENOSPC, there are %KGC_MAX_STACKS.
 */
struct kgc_ioc_stack_add {
	__u32 size;
	__u32 flags;
	__aligned_u64 start;
	__aligned_u64 end;
	__aligned_u64 used;
	__u32 out_id;
	__u32 reserved;
};

/**
 * struct kgc_ioc_stack - the ioctls that take a range's number
 * @size: sizeof(struct kgc_ioc_stack)
 * @flags: 0
 * @id: From %KGC_IOC_STACK_ADD.
 * @reserved: 0
 *
 * After KGC_IOC_STACK_REMOVE the kernel no longer reads the range. For
 * KGC_IOC_STACK_ENTER see %KGC_THREAD_ASK_STACK.
 *
 * Errors: ENOENT, no range has that number.
 */
struct kgc_ioc_stack {
	__u32 size;
	__u32 flags;
	__u32 id;
	__u32 reserved;
};

/**
 * struct kgc_ioc_stack_reserve - ioctl(KGC_IOC_STACK_RESERVE): get records for ranges
 * @size: sizeof(struct kgc_ioc_stack_reserve)
 * @flags: 0
 * @out_first: The number of the first. They are zeroed, and the program's for good.
 * @out_count: How many follow each other from there.
 *
 * Errors: ENOSPC, there are %KGC_MAX_STACKS.
 */
struct kgc_ioc_stack_reserve {
	__u32 size;
	__u32 flags;
	__u32 out_first;
	__u32 out_count;
};

/**
 * struct kgc_ioc_queue - the ioctls for finalization queues
 * @size: sizeof(struct kgc_ioc_queue)
 * @flags: 0
 * @id: The queue's number. Written by KGC_IOC_QUEUE_ADD. Number 0 always exists.
 * @eventfd: For KGC_IOC_QUEUE_ADD, one to signal whenever objects arrive, or -1.
 * @count: For KGC_IOC_QUEUE_TAKE, how many objects to take at most, up to
 *	%KGC_THREAD_HANDED. It writes how many it has left in &kgc_thread_block.handed_batch.
 * @reserved: 0
 *
 * After KGC_IOC_QUEUE_REMOVE, the objects that are in the queue or would come to it just die.
 *
 * Errors: ENOENT, no queue has that number. ENOSPC, there are %KGC_MAX_QUEUES. EBADF or EINVAL,
 * @eventfd is not one.
 */
struct kgc_ioc_queue {
	__u32 size;
	__u32 flags;
	__u32 id;
	__s32 eventfd;
	__u32 count;
	__u32 reserved;
};

/**
 * struct kgc_ioc_external - ioctl(KGC_IOC_EXTERNAL): report memory that objects own elsewhere
 * @size: sizeof(struct kgc_ioc_external)
 * @flags: 0
 * @bytes: By how much it has grown, within %KGC_MAX_EXTERNAL_BYTES either way.
 *
 * Growth starts cycles, and slows the caller down if they do not keep up.
 */
struct kgc_ioc_external {
	__u32 size;
	__u32 flags;
	__s64 bytes;
};

/**
 * struct kgc_ioc_fork - ioctl(KGC_IOC_FORK): copy the heap for a child that is about to be forked
 * @size: sizeof(struct kgc_ioc_fork)
 * @flags: 0
 * @out_fd: A new descriptor, with close-on-exec set. Closing it drops the copy.
 * @reserved: 0
 *
 * The call waits for the cycle in progress, and holds the other threads at their next helper
 * while it copies. The child calls KGC_IOC_INHERIT on the descriptor, with a &struct
 * kgc_ioc_plain. It then joins and maps the heap as usual, and gets the parent's addresses.
 * The first thread to attach takes the place of the one that made the copy.
 *
 * With %KGC_INIT_FORK_SHARE nothing is copied, and nobody waits. The child becomes a member, with
 * the caller's pins and ranges. What the caller's stacks hold stays until it has attached.
 *
 * Errors: EDQUOT and ENOMEM, as for %KGC_IOC_INIT. EMFILE. EAGAIN, past %KGC_MAX_MEMBERS.
 * ENOSPC, the members together would be past %KGC_MAX_PINS. From KGC_IOC_INHERIT: EINVAL, the
 * descriptor has no such copy. EEXIST, the caller has a heap, or the addresses are in use.
 */
struct kgc_ioc_fork {
	__u32 size;
	__u32 flags;
	__s32 out_fd;
	__u32 reserved;
};

/**
 * struct kgc_ioc_check_store - ioctl(KGC_IOC_CHECK_STORE), for debug builds
 * @size: sizeof(struct kgc_ioc_check_store)
 * @flags: 0
 * @slot: The address about to be written.
 * @target: The object about to be stored there, or 0.
 * @kind: The &enum kgc_slot_kind that the caller takes the slot for.
 * @reserved: 0
 *
 * Fails the heap, with EUCLEAN, unless the type of the object at @slot has such
 * a slot there and @target is an object's start. Waits while a cycle runs.
 */
struct kgc_ioc_check_store {
	__u32 size;
	__u32 flags;
	__aligned_u64 slot;
	__aligned_u64 target;
	__u32 kind;
	__u32 reserved;
};

/**
 * struct kgc_ioc_error - ioctl(KGC_IOC_ERROR): why the heap failed
 * @size: sizeof(struct kgc_ioc_error)
 * @flags: 0
 * @out_message: One line of printable text, or empty for a healthy heap.
 */
struct kgc_ioc_error {
	__u32 size;
	__u32 flags;
	char out_message[KGC_MESSAGE_BYTES];
};

/**
 * struct kgc_ioc_log - ioctl(KGC_IOC_NEXT_LOG): take the log's oldest line
 * @size: sizeof(struct kgc_ioc_log)
 * @flags: 0
 * @out_line: Printable text about one cycle, for people to read, or about how
 *	many were lost because nobody took them in time. Ends with a NUL.
 *
 * Works on a failed heap too.
 *
 * Errors: ENOENT, no line is waiting. ENODATA, the heap was created without
 * %KGC_INIT_LOG.
 */
struct kgc_ioc_log {
	__u32 size;
	__u32 flags;
	char out_line[KGC_LOG_BYTES];
};

/**
 * struct kgc_ioc_census - ioctl(KGC_IOC_CENSUS): count live objects by type
 * @size: sizeof(struct kgc_ioc_census)
 * @flags: 0
 * @pid: 0 for the descriptor's heap. Otherwise the process whose heap is meant,
 *	and then the descriptor needs none.
 * @reserved: 0
 *
 * Asks for a full cycle, and does not wait. When that has marked the heap, the
 * counts appear in the fdinfo of the owner's descriptors.
 *
 * Errors: ESRCH, there is no such process. EPERM, its user or group IDs are not
 * all the caller's, and the caller lacks CAP_SYS_PTRACE. ENODEV, it has no heap.
 */
struct kgc_ioc_census {
	__u32 size;
	__u32 flags;
	__u32 pid;
	__u32 reserved;
};

/**
 * struct kgc_ioc_segments - ioctl(KGC_IOC_SEGMENTS): where mappings may be split
 * @size: sizeof(struct kgc_ioc_segments)
 * @flags: 0
 * @out_count: How many segments there are.
 * @reserved: 0
 * @out_ends: The address past each. One that is not the first of its mapping starts
 *	where the one before ends.
 *
 * A core dump takes a mapping whole or not at all, and most of a heap's are
 * empty. It takes a segment that has been made a mapping of its own, as by
 * madvise(MADV_RANDOM), and that holds any memory. The mappings cannot be split
 * elsewhere, and unmapping a segment ends the heap.
 */
struct kgc_ioc_segments {
	__u32 size;
	__u32 flags;
	__u32 out_count;
	__u32 reserved;
	__aligned_u64 out_ends[KGC_MAX_SEGMENTS];
};

#define KGC_DELAY_BUCKETS	32

/**
 * struct kgc_delays - the delays of one kind that kgc has caused threads
 * @count: How many.
 * @total_ns: Their sum.
 * @max_ns: The longest.
 * @buckets: Bucket i counts those of at least 2^i and under 2^(i+1)
 *	nanoseconds. The first and the last are open-ended.
 */
struct kgc_delays {
	__aligned_u64 count;
	__aligned_u64 total_ns;
	__aligned_u64 max_ns;
	__aligned_u64 buckets[KGC_DELAY_BUCKETS];
};

/**
 * enum kgc_host - where a heap's collector runs
 * @KGC_HOST_MODULE: In the kernel.
 * @KGC_HOST_PROCESS: In libkgc, on threads of the heap's own process.
 */
enum kgc_host {
	KGC_HOST_MODULE = 0,
	KGC_HOST_PROCESS = 1,
};

/**
 * struct kgc_stats - ioctl(KGC_IOC_STATS): counters since the heap was created
 * @size: sizeof(struct kgc_stats), or any size from 8, since the rest is output.
 *	On return, how much the kernel has filled in.
 * @flags: 0
 * @minor_cycles: Cycles that collected the young generation alone.
 * @full_cycles: Cycles that collected both.
 * @overlapped_cycles: The minor cycles that ran during old marking.
 * @minor_ns: Time in minor cycles.
 * @full_ns: Time in full cycles, and in old marking between cycles.
 * @mark_ns: The part of both spent marking.
 * @relocate_ns: The part of both spent copying.
 * @max_bytes: The heap's limit.
 * @soft_limit: Its soft limit, or 0.
 * @bytes_allocated: By the program, with headers.
 * @bytes_live: After the last cycle. Old objects count until a full cycle.
 * @bytes_old: The part of @bytes_live in the old generation.
 * @bytes_committed: Memory that the heap holds now for objects.
 * @bytes_metadata: Memory that it holds now for bitmaps, cards and tables.
 * @bytes_mark_stack: The most memory that mark stacks ever took.
 * @bytes_returned: Memory for objects that went back to the kernel.
 * @bytes_copied: By relocation.
 * @objects_copied: By relocation.
 * @objects_self_forwarded: Chosen for relocation, but left in place.
 * @copy_failures: The part of @objects_self_forwarded for want of memory.
 * @objects_marked_young: Traced in the young generation.
 * @objects_marked_old: Traced in the old generation.
 * @mark_overflows: Objects that found no room on a mark stack.
 * @cards_scanned: Dirty cards that minor cycles visited.
 * @heals_inline: Slots healed by the program without a system call.
 * @heals_ioctl: Slots healed with one.
 * @ioctls: Calls by attached threads.
 * @handshakes: Rounds in which every thread answered.
 * @handshake_ns: Their total length, from the first thread to the last.
 * @handshake_max_ns: The longest.
 * @answers_by_kernel: Answers given on a thread's behalf.
 * @slow_handshakes: Rounds that a thread held up for over a second.
 * @slow_thread: The thread ID that last did so.
 * @threads: Attached now. An exit is noticed at the next handshake.
 * @workers: Collector threads now.
 * @pins: Addresses pinned now.
 * @answer_delays: A thread answering a handshake, or handing in its log.
 * @heal_delays: A load that entered the kernel.
 * @refill_delays: An allocation that entered the kernel, less the next two.
 * @pacing_delays: A thread slowed down because the collector was behind.
 * @stall_delays: An allocation waiting for memory, or a report of external memory for a
 *	marking, counted when the wait ends.
 * @stalled_threads: Threads that wait for memory now.
 * @bytes_external: Memory that the program says its objects own outside the heap.
 * @stacks_scanned: Registered ranges that cycles read while no thread had entered them.
 * @host: &enum kgc_host
 * @members: The processes that have the heap.
 */
struct kgc_stats {
	__u32 size;
	__u32 flags;
	__aligned_u64 minor_cycles;
	__aligned_u64 full_cycles;
	__aligned_u64 overlapped_cycles;
	__aligned_u64 minor_ns;
	__aligned_u64 full_ns;
	__aligned_u64 mark_ns;
	__aligned_u64 relocate_ns;
	__aligned_u64 max_bytes;
	__aligned_u64 soft_limit;
	__aligned_u64 bytes_allocated;
	__aligned_u64 bytes_live;
	__aligned_u64 bytes_old;
	__aligned_u64 bytes_committed;
	__aligned_u64 bytes_metadata;
	__aligned_u64 bytes_mark_stack;
	__aligned_u64 bytes_returned;
	__aligned_u64 bytes_copied;
	__aligned_u64 objects_copied;
	__aligned_u64 objects_self_forwarded;
	__aligned_u64 copy_failures;
	__aligned_u64 objects_marked_young;
	__aligned_u64 objects_marked_old;
	__aligned_u64 mark_overflows;
	__aligned_u64 cards_scanned;
	__aligned_u64 heals_inline;
	__aligned_u64 heals_ioctl;
	__aligned_u64 ioctls;
	__aligned_u64 handshakes;
	__aligned_u64 handshake_ns;
	__aligned_u64 handshake_max_ns;
	__aligned_u64 answers_by_kernel;
	__aligned_u64 slow_handshakes;
	__aligned_u64 slow_thread;
	__aligned_u64 threads;
	__aligned_u64 workers;
	__aligned_u64 pins;
	struct kgc_delays answer_delays;
	struct kgc_delays heal_delays;
	struct kgc_delays refill_delays;
	struct kgc_delays pacing_delays;
	struct kgc_delays stall_delays;
	__aligned_u64 stalled_threads;
	__aligned_u64 bytes_external;
	__aligned_u64 stacks_scanned;
	__aligned_u64 host;
	__aligned_u64 members;
};

#endif /* _UAPI_LINUX_KGC_H */
