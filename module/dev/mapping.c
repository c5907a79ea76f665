// SPDX-License-Identifier: GPL-2.0
#include <linux/mman.h>

#include "control/collector.h"
#include "dev/instance.h"
#include "dev/mapping.h"
#include "os/compat.h"
#include "os/process.h"

static enum kgc_mapping which(unsigned long pgoff)
{
	return pgoff ? KGC_MAPPING_TABLES : KGC_MAPPING_HEAP;
}

static vm_fault_t fault(struct vm_fault *vmf)
{
	struct kgc_instance *instance = vmf->vma->vm_private_data;
	/* MADV_DOFORK can give a child a copy of the mapping. */
	struct kgc_collector *gc = kgc_instance_enter(instance, vmf->vma->vm_mm);
	unsigned long offset = vmf->pgoff << PAGE_SHIFT;
	vm_fault_t result;

	if (IS_ERR(gc))
		return VM_FAULT_SIGBUS;
	result = kgc_memory_fault(kgc_layout_is_private(&gc->heap.space.layout, offset) ?
				  kgc_member_memory(instance->member) : gc->heap.space.memory, vmf);
	kgc_instance_leave(instance);
	return result;
}

static vm_fault_t make_writable(struct vm_fault *vmf)
{
	struct kgc_instance *instance = vmf->vma->vm_private_data;
	struct kgc_collector *gc = kgc_instance_enter(instance, vmf->vma->vm_mm);
	vm_fault_t result;

	if (IS_ERR(gc))
		return VM_FAULT_SIGBUS;
	result = kgc_memory_make_writable(gc->heap.space.memory, vmf);
	kgc_instance_leave(instance);
	return result;
}

/* Where offset 0 would lie, which all segments of a mapping agree on. */
static unsigned long origin(const struct vm_area_struct *vma)
{
	return vma->vm_start - vma->vm_pgoff * PAGE_SIZE;
}

/* A refused mremap() closes its copy, too. */
static void close(struct vm_area_struct *vma)
{
	struct kgc_instance *instance = vma->vm_private_data;

	if (vma->vm_mm == READ_ONCE(instance->process->mm) &&
	    (origin(vma) == instance->origins[KGC_MAPPING_HEAP] ||
	     origin(vma) == instance->origins[KGC_MAPPING_TABLES]))
		kgc_instance_end(instance);
}

static int split_between_segments(struct vm_area_struct *vma, unsigned long address)
{
	struct kgc_instance *instance = vma->vm_private_data;
	struct kgc_collector *gc = kgc_instance_enter(instance, vma->vm_mm);
	unsigned long offset = address - origin(vma);
	bool between;

	if (IS_ERR(gc))
		return -EINVAL;
	between = kgc_layout_segment_end(&gc->heap.space.layout, offset - 1) == offset;
	kgc_instance_leave(instance);
	return between ? 0 : -EINVAL;
}

static bool is_segment_in_use(struct kgc_space *space, struct vm_area_struct *vma)
{
	unsigned long offset = vma->vm_pgoff * PAGE_SIZE;

	return kgc_layout_segment_end(&space->layout, offset) == vma->vm_end - origin(vma) &&
	       !kgc_layout_is_cards(&space->layout, offset) &&
	       kgc_memory_holds(space->memory, vma->vm_pgoff, vma->vm_pgoff + vma_pages(vma));
}

/*
 * A core dump takes a mapping that has a name, in spite of VM_DONTDUMP, and nothing
 * else asks a file's mapping for one. So this chooses the segments, and it is also
 * the only notice that a dump has begun: objects stop moving, unless other members need them to.
 */
static const char *name_for_dump(struct vm_area_struct *vma)
{
	struct kgc_instance *instance = vma->vm_private_data;
	struct kgc_collector *gc;
	bool dump;

	if (!(current->flags & PF_DUMPCORE) || !kgc_mm_dumps_private(vma->vm_mm))
		return NULL;
	gc = kgc_instance_enter(instance, vma->vm_mm);
	if (IS_ERR(gc))
		return NULL;
	if (atomic_read(&gc->members.present) == 1)
		kgc_collector_stop(gc);
	dump = is_segment_in_use(&gc->heap.space, vma);
	kgc_instance_leave(instance);
	return dump ? "[kgc]" : NULL;
}

static int refuse_move(struct vm_area_struct *vma)
{
	return -EINVAL;
}

/* Keeps NUMA balancing from taking faults on pages that it can never move. */
static __maybe_unused struct mempolicy *no_policy(KGC_GET_POLICY_PARAMETERS)
{
	return NULL;
}

#ifdef CONFIG_NUMA
#define NUMA_OPERATIONS		.get_policy = no_policy,
#else
#define NUMA_OPERATIONS
#endif

#define OPERATIONS \
	.fault = fault, .close = close, .may_split = split_between_segments, \
	.name = name_for_dump, .mremap = refuse_move, NUMA_OPERATIONS

static const struct vm_operations_struct vm_ops = { OPERATIONS };

/* Reporting writes costs a fault for each page, so only a heap that may share them does. */
static const struct vm_operations_struct sharing_vm_ops = {
	.page_mkwrite = make_writable,
	OPERATIONS
};

static int check_range(const struct kgc_instance *instance, unsigned long pgoff,
		       unsigned long length)
{
	struct kgc_ioc_init info;

	kgc_instance_describe(instance, &info);
	if (!pgoff && length == info.out_heap_length)
		return info.out_heap_address ? -EBUSY : 0;
	if (pgoff == info.out_tables_offset >> PAGE_SHIFT && length == info.out_tables_length)
		return info.out_tables_address ? -EBUSY : 0;
	return -EINVAL;
}

/* Where the parent has the mapping, or 0 if the member has no parent. */
static unsigned long inherited_address(const struct kgc_instance *instance,
				       enum kgc_mapping mapping)
{
	const struct kgc_heap *heap = &instance->gc->heap;

	if (!instance->is_guest)
		return kgc_addr_bits(heap->inherited[mapping]);
	return kgc_addr_bits(mapping == KGC_MAPPING_HEAP ? heap->space.layout.base :
							   heap->space.layout.tables_base);
}

unsigned long kgc_mapping_place(struct file *file, unsigned long address, unsigned long length,
				unsigned long pgoff, unsigned long flags)
{
	struct kgc_instance *instance = kgc_instance_of(file);
	struct kgc_collector *gc = kgc_instance_enter(instance, current->mm);
	unsigned long inherited;
	size_t align;
	int err;

	if (IS_ERR(gc))
		return PTR_ERR(gc);
	err = flags & MAP_FIXED ? -EINVAL : check_range(instance, pgoff, length);
	align = pgoff ? PAGE_SIZE : kgc_layout_alignment(&gc->heap.space.layout);
	inherited = inherited_address(instance, which(pgoff));
	kgc_instance_leave(instance);
	if (err)
		return err;

	if (inherited)
		return find_vma_intersection(current->mm, inherited, inherited + length) ?
		       -EEXIST : inherited;
	address = kgc_get_unmapped_area(length + align + (pgoff ? 0 : KGC_CLEARANCE_BYTES));
	return IS_ERR_VALUE(address) ? address : ALIGN(address, align);
}

static int create(struct kgc_instance *instance, struct kgc_collector *gc,
		  struct vm_area_struct *vma)
{
	enum kgc_mapping mapping = which(vma->vm_pgoff);
	/* The kernel trusts the tables, so not even mprotect() or ptrace may write to them. */
	vm_flags_t forbidden = mapping == KGC_MAPPING_TABLES ? VM_MAYWRITE | VM_MAYEXEC : 0;
	bool huge = mapping == KGC_MAPPING_HEAP && kgc_memory_has_huge_pages(gc->heap.space.memory);
	int err = check_range(instance, vma->vm_pgoff, vma->vm_end - vma->vm_start);

	if (err)
		return err;
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	if (forbidden && (vma->vm_flags & (VM_WRITE | VM_EXEC)))
		return -EACCES;
	if (instance->is_guest)
		err = vma->vm_start == inherited_address(instance, mapping) ? 0 : -EINVAL;
	else
		err = kgc_heap_map(&gc->heap, mapping, vma->vm_start);
	if (err)
		return err;

	kgc_vm_flags_mod(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP |
			      (huge ? 0 : VM_MIXEDMAP | VM_NOHUGEPAGE), forbidden);
	vma->vm_ops = &vm_ops;
	vma->vm_private_data = instance;
	WRITE_ONCE(instance->origins[mapping], origin(vma));
	if (mapping != KGC_MAPPING_HEAP)
		return 0;
	if (READ_ONCE(gc->heap.forks)) {
		vma->vm_ops = &sharing_vm_ops;
		kgc_memory_allow_sharing(gc->heap.space.memory);
	}
	kgc_memory_set_address(gc->heap.space.memory, vma->vm_start);
	return 0;
}

int kgc_mapping_create(struct file *file, struct vm_area_struct *vma)
{
	struct kgc_instance *instance = kgc_instance_of(file);
	struct kgc_collector *gc = kgc_instance_enter(instance, vma->vm_mm);
	int err;

	if (IS_ERR(gc))
		return PTR_ERR(gc);
	err = create(instance, gc, vma);
	kgc_instance_leave(instance);
	return err;
}
