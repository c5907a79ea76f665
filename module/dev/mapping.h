/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The owner's two mappings. Each is made once, cannot be moved, and can be split only
 * between the segments of a core dump.
 */
#ifndef KGC_DEV_MAPPING_H
#define KGC_DEV_MAPPING_H

#include <linux/fs.h>

unsigned long kgc_mapping_place(struct file *file, unsigned long address, unsigned long length,
				unsigned long pgoff, unsigned long flags);
int kgc_mapping_create(struct file *file, struct vm_area_struct *vma);

#endif /* KGC_DEV_MAPPING_H */
