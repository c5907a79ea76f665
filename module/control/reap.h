/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Releasing what holds objects only until the next cycle: pins that have been undone, and all
 * that belonged to members who are dead.
 */
#ifndef KGC_MODULE_CONTROL_REAP_H
#define KGC_MODULE_CONTROL_REAP_H

struct kgc_collector;

/* For the driver, between cycles. */
void kgc_reap(struct kgc_collector *gc);

#endif /* KGC_MODULE_CONTROL_REAP_H */
