/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What ties a process's descriptors to its membership of a heap.
 *
 * That ends when the heap is unmapped or the last descriptor is closed, whichever is
 * first. The heap ends with its last member. Its memory is freed as soon as the last call inside
 * has left, even if a descriptor lives on in another process.
 */
#ifndef KGC_DEV_INSTANCE_H
#define KGC_DEV_INSTANCE_H

#include <linux/completion.h>
#include <linux/fs.h>
#include <linux/kgc.h>
#include <linux/refcount.h>
#include <linux/workqueue.h>

/**
 * struct kgc_instance - a member as the device sees it
 * @files: How many refer to it.
 * @calls: One until the membership ends, and one for each call inside it.
 * @gc: The heap and its collector. Valid while @calls is not zero.
 * @member: Likewise.
 * @owner: Valid throughout.
 * @process: Likewise.
 * @is_asleep: It is for a forked child, and nobody has tried to take it yet.
 * @is_guest: It is for a forked child, in a heap that another process has mapped first.
 * @origins: The address less the offset of the two mappings, to tell them from copies.
 * @link: In the table of heaps that have not ended.
 * @teardown: Releases the member, and perhaps the heap, whose threads may need the mmap lock.
 * @destroyed: It has done so.
 * @is_awaited: The owner's exit has waited for that, or is waiting.
 */
struct kgc_instance {
	refcount_t files;
	refcount_t calls;
	struct kgc_collector *gc;
	struct kgc_member *member;
	struct kgc_owner *owner;
	struct kgc_process *process;
	int is_asleep;
	bool is_guest;
	unsigned long origins[2];
	struct hlist_node link;
	struct work_struct teardown;
	struct completion destroyed;
	int is_awaited;
};

int kgc_instances_init(void);
void kgc_instances_exit(void);

/* Gives @file the calling process's heap, which is created unless @init says to join. */
int kgc_instance_bind(struct file *file, const struct kgc_ioc_init *init);
void kgc_instance_unbind(struct file *file);

/* Gives a @file that nobody else has the result of kgc_ioctl_fork(), which it takes over. */
int kgc_instance_bind_child(struct file *file, struct kgc_member *child);

/* Makes the calling process that child. @instance may be NULL. */
int kgc_instance_inherit(struct kgc_instance *instance);

static inline struct kgc_instance *kgc_instance_of(struct file *file)
{
	/* Pairs with the release in kgc_instance_bind(). Litmus: file_instance. */
	return smp_load_acquire(&file->private_data);
}

/* Returns @gc if it belongs to @mm; else -ENODEV or -EPERM. @instance may be NULL. */
struct kgc_collector *kgc_instance_enter(struct kgc_instance *instance, struct mm_struct *mm);
void kgc_instance_leave(struct kgc_instance *instance);

/* kgc_heap_describe(), with the addresses at which this member has mapped it. Inside a call. */
void kgc_instance_describe(const struct kgc_instance *instance, struct kgc_ioc_init *init);

/* Holds the instance of @mm as a file would, or returns NULL. @mm is only compared. */
struct kgc_instance *kgc_instance_get(struct mm_struct *mm);
void kgc_instance_put(struct kgc_instance *instance);

/* For the heap of any process that the caller may observe. */
int kgc_instance_request_census(pid_t nr);

/* Does not sleep. */
void kgc_instance_end(struct kgc_instance *instance);

/* For a process that is exiting, which no signal reaches. So the wait is bounded instead. */
void kgc_instance_await_teardown(struct kgc_instance *instance);

#endif /* KGC_DEV_INSTANCE_H */
