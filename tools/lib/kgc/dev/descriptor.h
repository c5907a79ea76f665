/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The descriptors that stand for /dev/kgc. Each is an eventfd, known by its number.
 */
#ifndef KGC_NATIVE_DESCRIPTOR_H
#define KGC_NATIVE_DESCRIPTOR_H

enum descriptor_state {
	DESCRIPTOR_OTHER,	/* not ours */
	DESCRIPTOR_OPEN,	/* has no heap yet */
	DESCRIPTOR_JOINED,
	DESCRIPTOR_INHERITED,	/* belongs to the heap of a parent */
};

enum descriptor_state descriptor_state(int fd);
void descriptor_join(int fd);

/* Whether the program has closed it by some other way than kgc_native_close(). */
bool descriptor_is_lost(int fd);

/* Returns the state that it had. */
enum descriptor_state descriptor_close(int fd);

/* In a forked child. */
void descriptors_inherit(void);

#endif /* KGC_NATIVE_DESCRIPTOR_H */
