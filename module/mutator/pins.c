// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched/signal.h>

#include "mutator/pins.h"

#define OWN	1UL

static unsigned long count_in(void *entry)
{
	return xa_to_value(entry) >> 1;
}

void kgc_pins_init(struct kgc_pins *pins, struct kgc_heap *heap, atomic_long_t *total)
{
	pins->heap = heap;
	pins->total = total;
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
	atomic_long_sub(pins->count, pins->total);
}

static bool count_one_more(struct kgc_pins *pins)
{
	if (!atomic_long_add_unless(pins->total, 1, KGC_MAX_PINS))
		return false;
	pins->count++;
	return true;
}

static void count_one_less(struct kgc_pins *pins)
{
	atomic_long_dec(pins->total);
	pins->count--;
}

static int change_locked(struct kgc_pins *pins, unsigned long word, int by, bool is_own)
{
	void *entry = xa_load(&pins->counts, word);
	unsigned long before = count_in(entry);
	unsigned long after = before + by;
	int err;

	lockdep_assert_held(&pins->lock);
	if (!before && by < 0)
		return -ENOENT;
	if (after > KGC_MAX_PIN_COUNT || (!before && !count_one_more(pins)))
		return -ENOSPC;
	is_own |= before && (xa_to_value(entry) & OWN);
	err = xa_err(xa_store(&pins->counts, word, xa_mk_value(after << 1 | is_own),
			      GFP_KERNEL_ACCOUNT));
	if (err ? !before : !after)
		count_one_less(pins);
	if (err)
		return err;
	pins->lapsed |= !after;
	return 0;
}

static int change(struct kgc_pins *pins, kgc_addr_t address, int by, bool is_own)
{
	unsigned long offset = kgc_offset_of(&pins->heap->space.layout, address) - 1;
	int err;

	if (!kgc_space_holder(&pins->heap->space, offset) && by > 0)
		return -EINVAL;
	err = mutex_lock_killable(&pins->lock);
	if (err)
		return err;
	err = change_locked(pins, offset / KGC_WORD_BYTES, by, is_own);
	mutex_unlock(&pins->lock);
	return err;
}

int kgc_pins_add(struct kgc_pins *pins, kgc_addr_t address, bool is_own)
{
	return change(pins, address, 1, is_own);
}

int kgc_pins_drop(struct kgc_pins *pins, kgc_addr_t address)
{
	return change(pins, address, -1, false);
}

int kgc_pins_copy(struct kgc_pins *to, struct kgc_pins *from, bool own_too)
{
	unsigned long word;
	void *entry;
	int err = 0;

	if (mutex_lock_killable(&from->lock))
		return -EINTR;
	xa_for_each(&from->counts, word, entry) {
		cond_resched();
		if (!count_in(entry) || (!own_too && (xa_to_value(entry) & OWN)))
			continue;
		err = fatal_signal_pending(current) ? -EINTR : !count_one_more(to) ? -ENOSPC :
		      xa_insert(&to->counts, word, entry, KGC_GFP_QUIET);
		if (err)
			break;
	}
	mutex_unlock(&from->lock);
	return err;
}

bool kgc_pins_sweep(struct kgc_pins *pins)
{
	unsigned long word;
	bool lapsed;
	void *entry;

	mutex_lock(&pins->lock);
	lapsed = pins->lapsed;
	pins->lapsed = false;
	mutex_unlock(&pins->lock);
	if (!lapsed)
		return false;

	xa_for_each(&pins->counts, word, entry) {
		if (!count_in(entry)) {
			mutex_lock(&pins->lock);
			if (xa_load(&pins->counts, word) == entry)
				xa_erase(&pins->counts, word);
			mutex_unlock(&pins->lock);
		}
		cond_resched();
	}
	return true;
}

bool kgc_pins_find(struct kgc_pins *pins, unsigned long *offset)
{
	unsigned long word = *offset / KGC_WORD_BYTES;
	bool found = xa_find(&pins->counts, &word, ULONG_MAX, XA_PRESENT);

	*offset = word * KGC_WORD_BYTES;
	return found;
}
