// SPDX-License-Identifier: GPL-2.0
/*
 * Anonymous inodes, one for each heap. All opens of /dev/kgc share the node's, so
 * unmapping a range through that would take pages from every heap.
 */
#include <linux/fs.h>
#include <linux/mount.h>
#include <linux/pagemap.h>
#include <linux/pseudo_fs.h>

#include "os/process.h"

#define KGC_FS_MAGIC	0x6b676366	/* "kgcf" */

static struct vfsmount *mount;

static int init_fs_context(struct fs_context *fc)
{
	return init_pseudo(fc, KGC_FS_MAGIC) ? 0 : -ENOMEM;
}

/* It has no owner, or the mount would pin the module. Open files do that. */
static struct file_system_type fs_type = {
	.name = "kgc",
	.init_fs_context = init_fs_context,
	.kill_sb = kill_anon_super,
};

int kgc_inodes_init(void)
{
	mount = kern_mount(&fs_type);
	return PTR_ERR_OR_ZERO(mount);
}

void kgc_inodes_exit(void)
{
	kern_unmount(mount);
}

/* Pages are dirtied through their file, and there is nowhere to write them back to. */
static const struct address_space_operations no_writeback = {
	.dirty_folio = noop_dirty_folio,
};

struct inode *kgc_inode_create(void)
{
	struct inode *inode = alloc_anon_inode(mount->mnt_sb);

	if (!IS_ERR(inode))
		inode->i_mapping->a_ops = &no_writeback;
	return inode;
}
