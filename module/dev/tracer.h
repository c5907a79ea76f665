/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Snapshots of another process's heap.
 *
 * They take the right to trace that process, and no exported function checks it with
 * dumpability and the security modules. But opening /proc/PID/mem does, so the caller shows that
 * file. It also names the address space, which a PID would not across an exec().
 */
#ifndef KGC_DEV_TRACER_H
#define KGC_DEV_TRACER_H

#include <linux/kgc.h>
#include <linux/uaccess.h>

static inline bool kgc_ioctl_is_for_snapshot(unsigned int cmd)
{
	return cmd == KGC_IOC_SNAPSHOT_BEGIN || cmd == KGC_IOC_SNAPSHOT_READ ||
	       cmd == KGC_IOC_SNAPSHOT_CANCEL;
}

/* For one of those, whose @arg has %KGC_SNAPSHOT_OTHER and was read from @user. */
int kgc_tracer_ioctl(unsigned int cmd, struct kgc_ioc_snapshot *arg, void __user *user);

#endif /* KGC_DEV_TRACER_H */
