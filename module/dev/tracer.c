// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/file.h>
#include <linux/magic.h>

#include "control/collector.h"
#include "dev/instance.h"
#include "dev/tracer.h"

/* Other files of a process hold its address space too, but take only the right to read them. */
static bool is_memory_file(const struct file *file)
{
	const struct dentry *dentry = file->f_path.dentry;

	/* Nothing in procfs is ever renamed. */
	return dentry->d_sb->s_magic == PROC_SUPER_MAGIC && S_ISREG(file_inode(file)->i_mode) &&
	       (file->f_mode & FMODE_READ) && file->private_data &&
	       !strcmp(dentry->d_name.name, "mem");
}

static int serve(struct mm_struct *mm, unsigned int cmd, struct kgc_ioc_snapshot *arg)
{
	struct kgc_instance *instance = kgc_instance_get(mm);
	struct kgc_collector *gc = kgc_instance_enter(instance, mm);
	int err = PTR_ERR_OR_ZERO(gc);

	if (!err) {
		err = kgc_heap_is_mapped(&gc->heap) ? kgc_heap_error(&gc->heap) : -ENODEV;
		err = err ?: kgc_snapshots_serve(&gc->snapshots, cmd, arg, NULL);
		kgc_instance_leave(instance);
	}
	if (instance)
		kgc_instance_put(instance);
	return err;
}

int kgc_tracer_ioctl(unsigned int cmd, struct kgc_ioc_snapshot *arg, void __user *user)
{
	struct file *file = fget(arg->memory_fd);
	int err;

	if (!file)
		return -EBADF;
	/* The file keeps the address space from being reused, and the pointer is only compared. */
	err = is_memory_file(file) ? serve(file->private_data, cmd, arg) : -EBADF;
	fput(file);
	if (err || cmd == KGC_IOC_SNAPSHOT_CANCEL)
		return err;
	return copy_to_user(user, arg, sizeof(*arg)) ? -EFAULT : 0;
}
