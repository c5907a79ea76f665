// SPDX-License-Identifier: GPL-2.0
/*
 * A script's forks. Whether the child has a copy or is a member is up to the heap.
 */
#include "script.h"

/* A copy costs more than any other step. */
#define MOST_FORKS	3

int script_inherit(const struct script_device *device, int fd)
{
	struct kgc_ioc_init init = { .size = sizeof(init), .flags = KGC_INIT_JOIN };
	struct kgc_ioc_plain plain = { .size = sizeof(plain) };

	return device->ioctl(fd, KGC_IOC_INHERIT, &plain) ?:
	       device->ioctl(fd, KGC_IOC_INIT, &init) ?: device->map(fd, &init);
}

void script_fork(struct script *script)
{
	const struct script_device *device = script->device;
	struct kgc_ioc_fork arg = { .size = sizeof(arg) };
	struct kgc_ioc_plain plain = { .size = sizeof(plain) };
	uint64_t fate = script_pick(script, 4);

	if (script->forks == MOST_FORKS || script_ioctl(script, KGC_IOC_FORK, &arg))
		return;
	script->forks++;
	if (fate >= 2) {
		script_hand_over(script, arg.out_fd);
		return;
	}
	/* This process has a heap already, so the call is refused late. */
	if (fate)
		script_ioctl_on(script, arg.out_fd, KGC_IOC_INHERIT, &plain);
	device->close(arg.out_fd);
}

/* Any call on a child's descriptor, before there is a child. */
void script_misuse_fork(struct script *script)
{
	const struct script_ioctl *ioctl = script_any_ioctl(script);
	struct kgc_ioc_fork arg = { .size = sizeof(arg) };

	if (script->forks == MOST_FORKS || script_ioctl(script, KGC_IOC_FORK, &arg))
		return;
	script->forks++;
	script_forge_ioctl_on(script, arg.out_fd, ioctl);
	script->device->close(arg.out_fd);
}
