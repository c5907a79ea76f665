// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>

#include "gc/heap.h"
#include "gc/roots.h"

void kgc_pins_init(struct kgc_pins *pins)
{
	mutex_init(&pins->lock);
	xa_init_flags(&pins->counts, XA_FLAGS_ACCOUNT);
}

void kgc_pins_destroy(struct kgc_pins *pins)
{
	unsigned long word;
	void *entry;

	/* xa_destroy() alone would hold its spinlock over millions of nodes. */
	xa_for_each(&pins->counts, word, entry) {
		xa_erase(&pins->counts, word);
		cond_resched();
	}
	xa_destroy(&pins->counts);
}

static int change_locked(struct kgc_pins *pins, unsigned long word, int by)
{
	void *entry = xa_load(&pins->counts, word);
	unsigned long before = entry ? xa_to_value(entry) : 0;
	unsigned long after = before + by;
	int err;

	if (!before && by < 0)
		return -ENOENT;
	if (after > KGC_MAX_PIN_COUNT || (!before && pins->count == KGC_MAX_PINS))
		return -ENOSPC;
	err = xa_err(xa_store(&pins->counts, word, xa_mk_value(after), GFP_KERNEL_ACCOUNT));
	if (err)
		return err;
	WRITE_ONCE(pins->count, pins->count + !before - !after);
	pins->lapsed |= !after;
	return 0;
}

static int change(struct kgc_heap *heap, u64 address, int by)
{
	unsigned long offset = address - 1 - heap->space.layout.base;
	int err;

	if (!kgc_space_holder(&heap->space, offset) && by > 0)
		return -EINVAL;
	err = mutex_lock_killable(&heap->pins.lock);
	if (err)
		return err;
	err = change_locked(&heap->pins, offset / KGC_WORD_BYTES, by);
	mutex_unlock(&heap->pins.lock);
	return err;
}

int kgc_pins_add(struct kgc_heap *heap, u64 address)
{
	return change(heap, address, 1);
}

int kgc_pins_drop(struct kgc_heap *heap, u64 address)
{
	return change(heap, address, -1);
}

void kgc_pins_sweep(struct kgc_heap *heap)
{
	struct kgc_pins *pins = &heap->pins;
	unsigned long word;
	bool lapsed;
	void *entry;

	mutex_lock(&pins->lock);
	lapsed = pins->lapsed;
	pins->lapsed = false;
	mutex_unlock(&pins->lock);
	if (!lapsed)
		return;

	xa_for_each(&pins->counts, word, entry) {
		if (!xa_to_value(entry)) {
			mutex_lock(&pins->lock);
			if (xa_load(&pins->counts, word) == entry)
				xa_erase(&pins->counts, word);
			mutex_unlock(&pins->lock);
		}
		cond_resched();
	}
}

void kgc_pins_visit(struct kgc_heap *heap, const struct kgc_root_visitor *visitor)
{
	unsigned long word;
	void *entry;

	xa_for_each(&heap->pins.counts, word, entry) {
		if (kgc_heap_error(heap))
			return;
		kgc_roots_visit(heap, visitor, word * KGC_WORD_BYTES);
		cond_resched();
	}
}
