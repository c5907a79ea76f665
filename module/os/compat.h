/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Differences between the supported kernels.
 */
#ifndef KGC_OS_COMPAT_H
#define KGC_OS_COMPAT_H

#include <linux/list_lru.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sched/coredump.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/version.h>
#ifdef CONFIG_X86_64
#include <asm/msr.h>
#endif

static inline void kgc_vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set, vm_flags_t clear)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
	vm_flags_mod(vma, set, clear);
#else
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
#endif
}

static inline long kgc_get_user_pages_remote(struct mm_struct *mm, unsigned long start,
					     unsigned long count, unsigned int flags,
					     struct page **pages, int *locked)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 5, 0)
	return get_user_pages_remote(mm, start, count, flags, pages, locked);
#else
	return get_user_pages_remote(mm, start, count, flags, pages, NULL, locked);
#endif
}

/* Whether it has PR_SET_THP_DISABLE. */
static inline bool kgc_mm_refuses_huge_pages(struct mm_struct *mm)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 18, 0)
	return mm_flags_test(MMF_DISABLE_THP_COMPLETELY, mm);
#else
	return test_bit(MMF_DISABLE_THP, &mm->flags);
#endif
}

/* Whether its coredump_filter selects private anonymous memory. */
static inline bool kgc_mm_dumps_private(struct mm_struct *mm)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 18, 0)
	return mm_flags_test(MMF_DUMP_ANON_PRIVATE, mm);
#else
	return test_bit(MMF_DUMP_ANON_PRIVATE, &mm->flags);
#endif
}

/* Where an anonymous mapping would go. */
static inline unsigned long kgc_get_unmapped_area(unsigned long length)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 19, 0)
	return mm_get_unmapped_area(NULL, 0, length, 0, 0);
#elif LINUX_VERSION_CODE >= KERNEL_VERSION(6, 10, 0)
	return mm_get_unmapped_area(current->mm, NULL, 0, length, 0, 0);
#else
	return current->mm->get_unmapped_area(NULL, 0, length, 0, 0);
#endif
}

/*
 * Before 6.2 a thread kept the pages that it mapped in a count of its own until it had
 * taken 64 faults, which a heap's pages do not cause. The OOM killer does not see that count.
 */
static inline void kgc_publish_rss(struct mm_struct *mm)
{
#ifdef SPLIT_RSS_COUNTING
	if (current->mm == mm) {
		atomic_long_add(current->rss_stat.count[MM_FILEPAGES],
				&mm->rss_stat.count[MM_FILEPAGES]);
		current->rss_stat.count[MM_FILEPAGES] = 0;
	}
#endif
}

static inline struct mem_cgroup *kgc_memcg_get(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	css_get(&memcg->css);
#endif
	return memcg;
}

static inline bool kgc_task_has_robust_list(struct task_struct *task)
{
#if defined(CONFIG_FUTEX) && defined(_LINUX_FUTEX_TYPES_H)
	return READ_ONCE(task->futex.robust_list);
#elif defined(CONFIG_FUTEX)
	return READ_ONCE(task->robust_list);
#else
	return false;
#endif
}

#define KGC_CPU_MAX_THROTTLES_KTHREADS	(LINUX_VERSION_CODE < KERNEL_VERSION(6, 18, 0))

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 17, 0)
#define kgc_unbound_queue	system_dfl_wq
#else
#define kgc_unbound_queue	system_unbound_wq
#endif

/* Registers a shrinker that knows about cgroups and nodes, or returns NULL. */
static inline struct shrinker *
kgc_shrinker_create(unsigned long (*count)(struct shrinker *, struct shrink_control *),
		    unsigned long (*scan)(struct shrinker *, struct shrink_control *), long batch)
{
	unsigned int flags = SHRINKER_MEMCG_AWARE | SHRINKER_NUMA_AWARE;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 7, 0)
	struct shrinker *shrinker = shrinker_alloc(flags, KBUILD_MODNAME);
#else
	struct shrinker *shrinker = kzalloc(sizeof(*shrinker), GFP_KERNEL);
#endif

	if (!shrinker)
		return NULL;
	shrinker->count_objects = count;
	shrinker->scan_objects = scan;
	shrinker->batch = batch;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 7, 0)
	shrinker_register(shrinker);
#else
	shrinker->flags = flags;
	shrinker->seeks = DEFAULT_SEEKS;
	if (register_shrinker(shrinker, KBUILD_MODNAME)) {
		kfree(shrinker);
		return NULL;
	}
#endif
	return shrinker;
}

static inline void kgc_shrinker_destroy(struct shrinker *shrinker)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 7, 0)
	shrinker_free(shrinker);
#else
	unregister_shrinker(shrinker);
	kfree(shrinker);
#endif
}

/* For an item in a slab object, whose cgroup and node choose the list. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 8, 0)
#define kgc_list_lru_add	list_lru_add_obj
#define kgc_list_lru_del	list_lru_del_obj
#else
#define kgc_list_lru_add	list_lru_add
#define kgc_list_lru_del	list_lru_del
#endif

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
#define KGC_LRU_WALK_PARAMETERS(item, arg) \
	struct list_head *(item), struct list_lru_one *list, void *(arg)
#else
#define KGC_LRU_WALK_PARAMETERS(item, arg) \
	struct list_head *(item), struct list_lru_one *list, spinlock_t *lock, void *(arg)
#endif

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 7, 0)
#define KGC_GET_POLICY_PARAMETERS	struct vm_area_struct *vma, unsigned long addr, pgoff_t *ilx
#else
#define KGC_GET_POLICY_PARAMETERS	struct vm_area_struct *vma, unsigned long addr
#endif

#ifdef CONFIG_X86_64
static inline unsigned long kgc_read_fs_base(void)
{
	u64 base;

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 16, 0)
	rdmsrq(MSR_FS_BASE, base);
#else
	rdmsrl(MSR_FS_BASE, base);
#endif
	return base;
}

static inline struct fpu *kgc_task_fpu(struct task_struct *task)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 16, 0)
	/* What x86_task_fpu() computes; with CONFIG_X86_DEBUG_FPU that is not exported. */
	return (void *)task + sizeof(*task);
#else
	return &task->thread.fpu;
#endif
}
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 8, 0)
#define kgc_eventfd_signal(context)	eventfd_signal(context, 1)
#else
#define kgc_eventfd_signal(context)	eventfd_signal(context)
#endif

#endif /* KGC_OS_COMPAT_H */
