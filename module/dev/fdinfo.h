/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A heap's lines in /proc/PID/fdinfo. Documentation/observing.rst lists them.
 */
#ifndef KGC_DEV_FDINFO_H
#define KGC_DEV_FDINFO_H

struct file;
struct seq_file;

void kgc_fdinfo_show(struct seq_file *out, struct file *file);

#endif /* KGC_DEV_FDINFO_H */
