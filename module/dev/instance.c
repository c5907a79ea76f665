// SPDX-License-Identifier: GPL-2.0
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "control/collector.h"
#include "control/membership.h"
#include "dev/instance.h"
#include "os/process.h"

/* A teardown takes far less, unless its threads get no CPU. An exit then goes on without. */
#define TEARDOWN_JIFFIES	(5 * HZ)

/* By address space. The lock also guards the binding of files. */
static DEFINE_HASHTABLE(instances, 8);
static DEFINE_SPINLOCK(instances_lock);

static struct workqueue_struct *teardown_queue;

int kgc_instances_init(void)
{
	teardown_queue = alloc_workqueue("kgc_teardown", WQ_UNBOUND, 0);
	return teardown_queue ? 0 : -ENOMEM;
}

void kgc_instances_exit(void)
{
	destroy_workqueue(teardown_queue);
}

static void tear_down(struct work_struct *work)
{
	struct kgc_instance *instance = container_of(work, struct kgc_instance, teardown);

	if (instance->gc->heap.is_shared)
		kgc_process_shut_out(instance->process, instance->owner);
	kgc_membership_release(instance->member);
	complete_all(&instance->destroyed);
}

struct kgc_collector *kgc_instance_enter(struct kgc_instance *instance, struct mm_struct *mm)
{
	/* Pairs with the release in kgc_process_adopt(). Litmus: file_instance. */
	if (instance && smp_load_acquire(&instance->process->mm) != mm)
		return ERR_PTR(-EPERM);
	if (!instance || !refcount_inc_not_zero(&instance->calls))
		return ERR_PTR(-ENODEV);
	return instance->gc;
}

void kgc_instance_leave(struct kgc_instance *instance)
{
	if (refcount_dec_and_test(&instance->calls))
		queue_work(teardown_queue, &instance->teardown);
}

static void stop(struct kgc_instance *instance)
{
	kgc_membership_end(instance->member);
	kgc_instance_leave(instance);
}

void kgc_instance_end(struct kgc_instance *instance)
{
	bool first;

	spin_lock(&instances_lock);
	first = hash_hashed(&instance->link);
	hash_del(&instance->link);
	spin_unlock(&instances_lock);
	if (first)
		stop(instance);
}

void kgc_instance_await_teardown(struct kgc_instance *instance)
{
	/* This is called for each descriptor, of which there may be any number. */
	if (!xchg(&instance->is_awaited, 1))
		wait_for_completion_timeout(&instance->destroyed, TEARDOWN_JIFFIES);
}

/* Waits, so that a process that has been reaped has given all of its memory back. */
static void free_instance(struct kgc_instance *instance)
{
	flush_work(&instance->teardown);
	kgc_process_put(instance->process);
	kgc_owner_put(instance->owner);
	kfree(instance);
}

void kgc_instance_put(struct kgc_instance *instance)
{
	if (!refcount_dec_and_test(&instance->files))
		return;
	kgc_instance_end(instance);
	free_instance(instance);
}

/* Takes over @member, which may be an error. */
static struct kgc_instance *wrap(struct kgc_member *member)
{
	struct kgc_instance *instance;

	if (IS_ERR(member))
		return ERR_CAST(member);
	instance = kzalloc(sizeof(*instance), GFP_KERNEL_ACCOUNT);
	if (!instance) {
		kgc_membership_end(member);
		kgc_membership_release(member);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&instance->files, 1);
	refcount_set(&instance->calls, 1);
	instance->gc = kgc_collector_of(member);
	instance->member = member;
	instance->owner = kgc_owner_get(instance->gc->heap.owner);
	instance->process = member->process;
	kref_get(&member->process->ref);
	INIT_WORK(&instance->teardown, tear_down);
	init_completion(&instance->destroyed);
	return instance;
}

/* Takes the instance of @mm, or else enters @fresh, if given, as that. */
static struct kgc_instance *find_or_add(struct mm_struct *mm, struct kgc_instance *fresh)
{
	unsigned long key = (unsigned long)mm;
	struct kgc_instance *instance;

	spin_lock(&instances_lock);
	hash_for_each_possible(instances, instance, link, key)
		if (instance->process->mm == mm && refcount_inc_not_zero(&instance->files))
			break;
	if (!instance && fresh)
		hash_add(instances, &fresh->link, key);
	spin_unlock(&instances_lock);
	return instance ?: fresh;
}

struct kgc_instance *kgc_instance_get(struct mm_struct *mm)
{
	return find_or_add(mm, NULL);
}

static struct kgc_instance *get_instance(const struct kgc_ioc_init *init)
{
	struct kgc_instance *fresh, *instance = kgc_instance_get(current->mm);
	struct kgc_collector *gc;

	if (instance)
		return instance;
	if (init->flags & KGC_INIT_JOIN)
		return ERR_PTR(-ENOENT);

	gc = kgc_collector_create(init);
	fresh = wrap(IS_ERR(gc) ? ERR_CAST(gc) : kgc_members_first(&gc->members));
	/* Another thread's heap may be what took the memory. */
	if (IS_ERR(fresh))
		return kgc_instance_get(current->mm) ?: fresh;
	instance = find_or_add(current->mm, fresh);
	if (instance != fresh) {
		stop(fresh);
		free_instance(fresh);
	}
	return instance;
}

static int check_join(struct kgc_instance *instance, const struct kgc_ioc_init *init)
{
	struct kgc_collector *gc = kgc_instance_enter(instance, current->mm);
	int err;

	if (IS_ERR(gc))
		return PTR_ERR(gc);
	err = kgc_collector_join(gc, init);
	kgc_instance_leave(instance);
	return err;
}

static void set_instance(struct file *file, struct kgc_instance *instance)
{
	/* mmap() is refused until the next line, so no mapping has the old one. */
	file->f_mapping = instance->owner->inode->i_mapping;
	/* Pairs with the acquire in kgc_instance_of(). Litmus: file_instance. */
	smp_store_release(&file->private_data, instance);
}

int kgc_instance_bind_child(struct file *file, struct kgc_member *child)
{
	struct kgc_instance *instance = wrap(child);

	if (IS_ERR(instance))
		return PTR_ERR(instance);
	instance->is_asleep = 1;
	instance->is_guest = instance->gc->heap.is_shared;
	if (instance->is_guest)
		kgc_owner_fix_memcg(instance->owner);
	spin_lock(&instances_lock);
	hash_add(instances, &instance->link, (unsigned long)instance);
	spin_unlock(&instances_lock);
	set_instance(file, instance);
	return 0;
}

int kgc_instance_inherit(struct kgc_instance *instance)
{
	unsigned long key = (unsigned long)current->mm;
	struct kgc_instance *other;
	int err;

	/* Nothing else can enter or end a member that is nobody, while this file is open. */
	if (!instance || !xchg(&instance->is_asleep, 0))
		return -EINVAL;
	err = kgc_membership_take(instance->member);

	spin_lock(&instances_lock);
	hash_for_each_possible(instances, other, link, key)
		if (other->process->mm == current->mm)
			err = -EEXIST;
	if (!err) {
		kgc_process_adopt(instance->process, instance->owner);
		hash_del(&instance->link);
		hash_add(instances, &instance->link, key);
	}
	spin_unlock(&instances_lock);
	if (err)
		kgc_instance_end(instance);
	return err;
}

void kgc_instance_describe(const struct kgc_instance *instance, struct kgc_ioc_init *init)
{
	kgc_heap_describe(&instance->gc->heap, init);
	if (instance->is_guest && !READ_ONCE(instance->origins[KGC_MAPPING_HEAP]))
		init->out_heap_address = 0;
	if (instance->is_guest && !READ_ONCE(instance->origins[KGC_MAPPING_TABLES]))
		init->out_tables_address = 0;
}

int kgc_instance_bind(struct file *file, const struct kgc_ioc_init *init)
{
	struct kgc_instance *instance = kgc_instance_of(file);
	bool bound = false;
	int err;

	if (instance)
		return check_join(instance, init);
	instance = get_instance(init);
	if (IS_ERR(instance))
		return PTR_ERR(instance);

	err = check_join(instance, init);
	spin_lock(&instances_lock);
	if (!err && !file->private_data) {
		set_instance(file, instance);
		bound = true;
	}
	spin_unlock(&instances_lock);
	if (!bound)
		kgc_instance_put(instance);
	return err;
}

void kgc_instance_unbind(struct file *file)
{
	struct kgc_instance *instance = kgc_instance_of(file);

	file->f_mapping = file_inode(file)->i_mapping;
	if (instance)
		kgc_instance_put(instance);
}

int kgc_instance_request_census(pid_t nr)
{
	struct pid *pid = find_get_pid(nr);
	struct kgc_instance *instance;
	int bucket, err = -ENODEV;

	if (!pid)
		return -ESRCH;
	if (!kgc_may_observe(pid)) {
		put_pid(pid);
		return -EPERM;
	}
	/* An instance in the table has not ended, so its heap is valid. */
	spin_lock(&instances_lock);
	hash_for_each(instances, bucket, instance, link)
		if (instance->process->tgid == pid)
			err = kgc_collector_request_census(instance->gc);
	spin_unlock(&instances_lock);
	put_pid(pid);
	return err;
}
