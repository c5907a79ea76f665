// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "mutator/pins.h"

void kgc_pins_init(struct kgc_pins *pins, struct kgc_heap *heap)
{
	pins->heap = heap;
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

	lockdep_assert_held(&pins->lock);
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

static int change(struct kgc_pins *pins, kgc_addr_t address, int by)
{
	unsigned long offset = kgc_offset_of(&pins->heap->space.layout, address) - 1;
	int err;

	if (!kgc_space_holder(&pins->heap->space, offset) && by > 0)
		return -EINVAL;
	err = mutex_lock_killable(&pins->lock);
	if (err)
		return err;
	err = change_locked(pins, offset / KGC_WORD_BYTES, by);
	mutex_unlock(&pins->lock);
	return err;
}

int kgc_pins_add(struct kgc_pins *pins, kgc_addr_t address)
{
	return change(pins, address, 1);
}

int kgc_pins_drop(struct kgc_pins *pins, kgc_addr_t address)
{
	return change(pins, address, -1);
}

int kgc_pins_copy(struct kgc_pins *to, struct kgc_pins *from)
{
	unsigned long word;
	void *entry;
	int err = 0;

	mutex_lock(&from->lock);
	to->count = from->count;
	to->lapsed = from->lapsed;
	xa_for_each(&from->counts, word, entry) {
		err = xa_insert(&to->counts, word, entry, KGC_GFP_QUIET);
		if (err)
			break;
		cond_resched();
	}
	mutex_unlock(&from->lock);
	return err;
}

void kgc_pins_sweep(struct kgc_pins *pins)
{
	unsigned long word;
	bool lapsed;
	void *entry;

	mutex_lock(&pins->lock);
	lapsed = pins->lapsed;
	pins->lapsed = false;
	mutex_unlock(&pins->lock);
	if (!lapsed)
		return;

	pins->sweeps++;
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

bool kgc_pins_find(struct kgc_pins *pins, unsigned long *offset)
{
	unsigned long word = *offset / KGC_WORD_BYTES;
	bool found = xa_find(&pins->counts, &word, ULONG_MAX, XA_PRESENT);

	*offset = word * KGC_WORD_BYTES;
	return found;
}
