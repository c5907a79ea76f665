/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A process's part in a heap, from the fork that gives it one to its end.
 */
#ifndef KGC_MODULE_CONTROL_MEMBERSHIP_H
#define KGC_MODULE_CONTROL_MEMBERSHIP_H

struct kgc_collector;
struct kgc_member;
struct kgc_thread;

/*
 * Returns the member for the child that the calling @thread is about to fork. It is one of the
 * same heap if that is shared, and otherwise the only one of a copy that is asleep.
 */
struct kgc_member *kgc_membership_grant(struct kgc_collector *gc, struct kgc_thread *thread);

/* In the child, before it maps the heap. */
int kgc_membership_take(struct kgc_member *member);

/* The member makes no new call. The heap ends with its last. Does not sleep. */
void kgc_membership_end(struct kgc_member *member);

/* Follows that, once no call is left inside. The heap is freed with its last member. */
void kgc_membership_release(struct kgc_member *member);

#endif /* KGC_MODULE_CONTROL_MEMBERSHIP_H */
