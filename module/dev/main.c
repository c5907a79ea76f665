// SPDX-License-Identifier: GPL-2.0
/*
 * kgc: a garbage-collected heap that the kernel compacts while its owner runs.
 * This file is /dev/kgc.
 */
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>

#include "control/collector.h"
#include "dev/fdinfo.h"
#include "dev/instance.h"
#include "dev/ioctl.h"
#include "dev/mapping.h"
#include "dev/tracer.h"
#include "os/lent.h"
#include "os/process.h"

static int kgc_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	return nonseekable_open(inode, file);
}

/*
 * A collector thread that waits for a page of a stack would keep the address space alive.
 * A core dump still needs the heap; its thread has its own descriptors, and comes here later.
 */
static int kgc_flush(struct file *file, fl_owner_t id)
{
	struct kgc_instance *instance = kgc_instance_of(file);

	if (!instance || !(current->signal->flags & SIGNAL_GROUP_EXIT) ||
	    task_tgid(current) != READ_ONCE(instance->process->tgid) ||
	    READ_ONCE(current->signal->core_state))
		return 0;
	kgc_instance_end(instance);
	/* Whoever reaps the process may remove its cgroup next, which must be empty by then. */
	if (current->flags & PF_EXITING)
		kgc_instance_await_teardown(instance);
	return 0;
}

static int kgc_release(struct inode *inode, struct file *file)
{
	kgc_instance_unbind(file);
	return 0;
}

static __poll_t kgc_poll(struct file *file, struct poll_table_struct *table)
{
	struct kgc_instance *instance = kgc_instance_of(file);

	if (!instance)
		return EPOLLERR;
	poll_wait(file, &instance->owner->poll_wait, table);
	return READ_ONCE(instance->owner->readable) ? EPOLLIN | EPOLLRDNORM : 0;
}

static long init(struct file *file, void __user *user)
{
	struct kgc_ioc_init arg;
	struct kgc_collector *gc;
	int err = kgc_ioctl_read_init(&arg, user) ?: kgc_instance_bind(file, &arg);

	if (err)
		return err;
	gc = kgc_instance_enter(kgc_instance_of(file), current->mm);
	if (IS_ERR(gc))
		return PTR_ERR(gc);
	kgc_instance_describe(kgc_instance_of(file), &arg);
	kgc_instance_leave(kgc_instance_of(file));
	return copy_to_user(user, &arg, sizeof(arg)) ? -EFAULT : 0;
}

/* The new file comes from the open one, so it needs neither the node nor permission for it. */
static long fork_heap(struct file *file, struct kgc_member *member,
		      struct kgc_ioc_fork __user *user)
{
	struct file *copy = dentry_open(&file->f_path, O_RDWR, file->f_cred);
	int err, fd;

	if (IS_ERR(copy))
		return PTR_ERR(copy);
	err = kgc_instance_bind_child(copy, kgc_ioctl_fork(member, user));
	fd = err ?: get_unused_fd_flags(O_CLOEXEC);
	if (fd >= 0 && !put_user(fd, &user->out_fd)) {
		fd_install(fd, copy);
		return 0;
	}
	if (fd >= 0)
		put_unused_fd(fd);
	fput(copy);
	return fd < 0 ? fd : -EFAULT;
}

static long kgc_unlocked_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct kgc_instance *instance = kgc_instance_of(file);
	struct kgc_collector *gc;
	long err;

	if (!kgc_ioctl_is_known(cmd))
		return -ENOTTY;
	if (cmd == KGC_IOC_INIT)
		return init(file, (void __user *)arg);
	if (cmd == KGC_IOC_INHERIT)
		return kgc_ioctl_read_inherit((void __user *)arg) ?: kgc_instance_inherit(instance);
	if (cmd == KGC_IOC_CENSUS) {
		struct kgc_ioc_census census;

		err = kgc_ioctl_read_census(&census, (void __user *)arg);
		if (err || census.pid)
			return err ?: kgc_instance_request_census(census.pid);
	}
	if (kgc_ioctl_is_for_snapshot(cmd)) {
		struct kgc_ioc_snapshot snapshot;

		err = kgc_ioctl_read_snapshot(cmd, &snapshot, (void __user *)arg);
		if (err || (snapshot.flags & KGC_SNAPSHOT_OTHER))
			return err ?: kgc_tracer_ioctl(cmd, &snapshot, (void __user *)arg);
	}

	gc = kgc_instance_enter(instance, current->mm);
	if (IS_ERR(gc))
		return PTR_ERR(gc);
	kgc_freezer_recall(instance->owner);
	if (cmd == KGC_IOC_FORK)
		err = fork_heap(file, instance->member, (void __user *)arg);
	else
		err = kgc_ioctl(instance->member, cmd, (void __user *)arg);
	kgc_instance_leave(instance);
	return err;
}

static const struct file_operations kgc_fops = {
	.owner = THIS_MODULE,
	.open = kgc_open,
	.flush = kgc_flush,
	.release = kgc_release,
	.poll = kgc_poll,
	.unlocked_ioctl = kgc_unlocked_ioctl,
	.get_unmapped_area = kgc_mapping_place,
	.mmap = kgc_mapping_create,
	.show_fdinfo = kgc_fdinfo_show,
};

static struct miscdevice kgc_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kgc",
	.fops = &kgc_fops,
};

static int __init kgc_module_init(void)
{
	int err = kgc_inodes_init();

	if (err)
		return err;
	err = kgc_pressure_init();
	if (err)
		goto exit_inodes;
	err = kgc_freezers_init();
	if (err)
		goto exit_pressure;
	err = kgc_instances_init();
	if (err)
		goto exit_freezers;
	err = misc_register(&kgc_device);
	if (err)
		goto exit_instances;
	return 0;

exit_instances:
	kgc_instances_exit();
exit_freezers:
	kgc_freezers_exit();
exit_pressure:
	kgc_pressure_exit();
exit_inodes:
	kgc_inodes_exit();
	return err;
}

static void __exit kgc_module_exit(void)
{
	misc_deregister(&kgc_device);
	kgc_instances_exit();
	kgc_lent_exit();
	kgc_freezers_exit();
	kgc_pressure_exit();
	kgc_inodes_exit();
}

module_init(kgc_module_init);
module_exit(kgc_module_exit);

MODULE_DESCRIPTION("A garbage-collected heap that is compacted while its owner runs");
MODULE_LICENSE("GPL");
