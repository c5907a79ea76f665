/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Pages that a heap has given up while a pipe or some I/O still holds them. They stay
 * charged to the user until that lets go, or vmsplice() would lead past max_user_bytes.
 */
#ifndef KGC_OS_LENT_H
#define KGC_OS_LENT_H

#include <linux/mm_types.h>

struct kgc_quota;

/*
 * If anyone else holds @page, which is no longer mapped, takes over the caller's reference
 * and the page's charge to @quota, and returns true.
 */
bool kgc_lent_keep(struct kgc_quota *quota, struct page *page);

/* Lets go of them all. No heap may be left. */
void kgc_lent_exit(void);

#endif /* KGC_OS_LENT_H */
