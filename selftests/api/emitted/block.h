/* SPDX-License-Identifier: MIT */
/*
 * What the emitted sequences need of <linux/kgc_shared.h>, as numbers.
 */
#ifndef SELFTESTS_EMITTED_BLOCK_H
#define SELFTESTS_EMITTED_BLOCK_H

/* Offsets in struct kgc_thread_block */
#define LOAD_MASK	0
#define LOAD_LIMIT	8
#define BASE		16
#define STORE_LIMIT	24
#define LOG_MASK	32
#define GOOD_COLOURS	40
#define CARDS		48
#define ALLOC_LIMIT	56
#define CURSOR		72
#define BUSY		80

/* KGC_BUSY_ABANDONABLE and KGC_CARD_SHIFT */
#define ABANDONABLE	2
#define CARD_SHIFT	9

#endif /* SELFTESTS_EMITTED_BLOCK_H */
