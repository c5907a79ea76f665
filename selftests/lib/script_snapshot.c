// SPDX-License-Identifier: GPL-2.0
/*
 * A script's snapshots. One stays open while other steps run, until a call that waits.
 */
#include <fcntl.h>
#include <unistd.h>

#include "script.h"

#define MOST_WORDS	64

int script_own_memory(struct script *script)
{
	if (script->memory_fd < 0)
		script->memory_fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	return script->memory_fd;
}

/* Some calls name the script's process, as a tracer's would. */
static struct kgc_ioc_snapshot describe(struct script *script)
{
	struct kgc_ioc_snapshot arg = { .size = sizeof(arg), .ticket = script->ticket };

	if (script_pick(script, 8) == 1) {
		arg.flags = KGC_SNAPSHOT_OTHER;
		arg.memory_fd = script_own_memory(script);
	}
	return arg;
}

void script_begin_snapshot(struct script *script)
{
	struct kgc_ioc_snapshot arg = describe(script);
	bool walks = script_pick(script, 2);

	arg.flags |= walks ? KGC_SNAPSHOT_WALK : 0;
	if (walks && script_pick(script, 2))
		arg.type = script->types[script_pick(script, SCRIPT_TYPES)];
	if (script_ioctl(script, KGC_IOC_SNAPSHOT_BEGIN, &arg))
		return;
	script->ticket = arg.ticket;
	script->walks = walks;
}

/* Returns whether there is more. */
static bool read_words(struct script *script, struct kgc_ioc_snapshot arg, uint64_t *object)
{
	uint64_t words[MOST_WORDS];

	arg.words = (uintptr_t)words;
	if (script_ioctl(script, KGC_IOC_SNAPSHOT_READ, &arg))
		return false;
	if (script->walks && !arg.flags && words[0])
		*object = script_checked(script, words[0]);
	if (!words[arg.count - 1])
		script->ticket = 0;
	return script->ticket;
}

void script_read_snapshot(struct script *script)
{
	uint64_t *object = script_object(script);
	struct kgc_ioc_snapshot arg;

	if (!script->ticket)
		script_begin_snapshot(script);
	arg = describe(script);
	arg.count = MOST_WORDS - script_pick(script, MOST_WORDS);
	for (int reads = 1 << script_pick(script, 8); reads && read_words(script, arg, object);)
		reads--;
}

void script_cancel_snapshot(struct script *script)
{
	struct kgc_ioc_snapshot arg = describe(script);

	if (!script_ioctl(script, KGC_IOC_SNAPSHOT_CANCEL, &arg))
		script->ticket = 0;
}

void script_drop_snapshot(struct script *script)
{
	struct kgc_ioc_snapshot arg = { .size = sizeof(arg), .ticket = script->ticket };

	if (script->ticket)
		script->device->ioctl(script->fd, KGC_IOC_SNAPSHOT_CANCEL, &arg);
	script->ticket = 0;
}
