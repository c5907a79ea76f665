/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_DEV_IOCTL_H
#define KGC_DEV_IOCTL_H

#include <linux/kgc.h>
#include <linux/uaccess.h>

struct kgc_member;

/* Whether @cmd is one of kgc's. */
bool kgc_ioctl_is_known(unsigned int cmd);

/* Any ioctl but KGC_IOC_INIT, by a thread of @member. */
long kgc_ioctl(struct kgc_member *member, unsigned int cmd, void __user *user);

/* Copies in the argument of KGC_IOC_INIT, and makes sure that it can be written back. */
int kgc_ioctl_read_init(struct kgc_ioc_init *init, void __user *user);
int kgc_ioctl_read_census(struct kgc_ioc_census *census, void __user *user);

/* @cmd is one of the three ioctls for snapshots. */
int kgc_ioctl_read_snapshot(unsigned int cmd, struct kgc_ioc_snapshot *snapshot, void __user *user);

int kgc_ioctl_read_inherit(void __user *user);

/* The part of KGC_IOC_FORK that comes before the descriptor. Returns the child's member. */
struct kgc_member *kgc_ioctl_fork(struct kgc_member *member, void __user *user);

#endif /* KGC_DEV_IOCTL_H */
