// SPDX-License-Identifier: GPL-2.0
/*
 * Ioctls with forged arguments.
 */
#include <limits.h>
#include <unistd.h>

#include "script.h"

#define WORD		sizeof(uint64_t)
#define LARGEST_BYTES	(8 << 20)
#define BAD_ADDRESS	1
#define BUFFER_WORDS	(KGC_MAX_TYPE_RUNS * sizeof(struct kgc_slot_run) / WORD)

/* No struct has more input than this, except a type's name and what follows it. */
#define FORGED_WORDS	6

struct forgery {
	union {
		uint64_t words[sizeof(struct kgc_stats) / WORD];
		struct kgc_ioc_plain head;
		struct kgc_ioc_alloc alloc;
		struct kgc_ioc_ref ref;
		struct kgc_ioc_type type;
		struct kgc_ioc_census census;
		struct kgc_ioc_queue queue;
		struct kgc_ioc_snapshot snapshot;
		struct kgc_ioc_fork fork;
	};
	uint64_t buffer[BUFFER_WORDS];
};

/* A descriptor is right, of the wrong kind, or not open. It is never somebody else's. */
static int any_descriptor(struct script *script)
{
	switch (script_pick(script, 4)) {
	case 0:
		return -1;
	case 1:
		return script_eventfd(script);
	case 2:
		return script_own_memory(script);
	default:
		return INT_MAX;
	}
}

static void tame_snapshot(struct script *script, struct forgery *arg)
{
	struct kgc_ioc_snapshot *snapshot = &arg->snapshot;

	if (snapshot->flags & KGC_SNAPSHOT_OTHER)
		snapshot->memory_fd = any_descriptor(script);
	if (script_pick(script, 4) != 1)
		snapshot->ticket = script->ticket;
	snapshot->words = snapshot->words % 2 ? BAD_ADDRESS : (uintptr_t)arg->buffer;
	if (snapshot->words != BAD_ADDRESS)
		snapshot->count %= BUFFER_WORDS;
}

/*
 * The kernel would rightly write to any address, signal any descriptor, disturb any
 * process, and take long over any size.
 */
static void tame(struct script *script, unsigned long request, struct forgery *arg)
{
	switch (request) {
	case KGC_IOC_TYPE_GET:
		arg->type.runs = arg->type.runs % 2 ? BAD_ADDRESS : (uintptr_t)arg->buffer;
		break;
	case KGC_IOC_TYPE_ADD:
		if (script_pick(script, 2)) {
			arg->type.fields = script_any_word(script);
			arg->type.field_bytes = script_any_word(script);
		}
		break;
	case KGC_IOC_ALLOC:
		if (arg->alloc.bytes <= KGC_MAX_OBJECT_BYTES)
			arg->alloc.bytes %= LARGEST_BYTES;
		break;
	case KGC_IOC_HEAL:
	case KGC_IOC_ASK_WEAK:
		arg->ref.sequence = arg->ref.sequence ?: script->block->sequence;
		break;
	case KGC_IOC_CENSUS:
		if (arg->census.pid)
			arg->census.pid = arg->census.pid % 2 ? getpid() : INT_MAX;
		break;
	case KGC_IOC_QUEUE_ADD:
		arg->queue.eventfd = any_descriptor(script);
		break;
	case KGC_IOC_SNAPSHOT_BEGIN:
	case KGC_IOC_SNAPSHOT_READ:
	case KGC_IOC_SNAPSHOT_CANCEL:
		tame_snapshot(script, arg);
		break;
	}
}

static uint32_t any_size(struct script *script, const struct script_ioctl *ioctl)
{
	switch (script_pick(script, 8)) {
	case 1:
		return script_pick(script, sizeof(struct kgc_stats));
	case 2:
	case 3:
		return sizeof(struct kgc_stats);
	default:
		return ioctl->size;
	}
}

/* Most ioctls know only the lowest few. */
static uint32_t any_flags(struct script *script)
{
	uint32_t flags = script_pick(script, 256);

	return flags < 128 ? flags % 8 : flags - 128;
}

void script_forge_ioctl_on(struct script *script, int fd, const struct script_ioctl *ioctl)
{
	unsigned long request = ioctl->request;
	struct forgery arg = {};

	arg.head.size = any_size(script, ioctl);
	arg.head.flags = script_pick(script, 4) ? 0 : any_flags(script);
	for (size_t i = 1, count = script_pick(script, FORGED_WORDS); i <= count; i++)
		arg.words[i] = script_any_word(script);
	tame(script, request, &arg);
	if (script_ioctl_on(script, fd, request, &arg))
		return;
	if (request == KGC_IOC_FORK)
		script->device->close(arg.fork.out_fd);
	if (request == KGC_IOC_SNAPSHOT_BEGIN) {
		script->ticket = arg.snapshot.ticket;
		script->walks = arg.snapshot.flags & KGC_SNAPSHOT_WALK;
	}
}

void script_forge_ioctl(struct script *script)
{
	script_forge_ioctl_on(script, script->fd, script_any_ioctl(script));
}
