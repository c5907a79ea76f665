/* SPDX-License-Identifier: MIT */
/*
 * What every write to a slot does: colour the word, log for the marker, and
 * dirty the card. The slot is written last, so a helper that a signal handler
 * jumps out of has at worst kept some garbage for a cycle.
 */
#ifndef KGC_WRITE_H
#define KGC_WRITE_H

#include "heal.h"

KGC__FAST bool kgc__kind_is_tagged(uint32_t kind)
{
	return kind == KGC_SLOT_VALUE || kind == KGC_SLOT_DEPENDENT_VALUE;
}

KGC__FAST uint64_t kgc__coloured(const struct kgc_thread_block *self, uint64_t word, bool tagged)
{
	return kgc__holds_ref(self, word, tagged) ? word | self->good_colours : word;
}

KGC__FAST void kgc__dirty_card(const struct kgc_thread_block *self, uint64_t offset)
{
	KGC__WRITE(*(unsigned char *)(uintptr_t)(self->cards + (offset >> KGC_CARD_SHIFT)), 1);
}

KGC__FAST void kgc__commit(const struct kgc_thread_block *self, struct kgc__cell *slot,
			   uint64_t offset, uint64_t word)
{
	kgc__dirty_card(self, offset);
	/*
	 * Publishes the object. Pairs with the address dependency of each load.
	 * Litmus: store_load, marker_recolour, ephemeron_key. Model: abandon.
	 */
	__atomic_store_n(&slot->word, word, __ATOMIC_RELEASE);
}

KGC__FAST bool kgc__log_has_room(const struct kgc_thread_block *self)
{
	return self->log_count + 2 <= self->log_capacity;
}

KGC__FAST void kgc__log(struct kgc_thread_block *self, uint64_t word, bool tagged)
{
	uint32_t count = self->log_count;

	if (!(word & self->log_mask) || !kgc__holds_ref(self, word, tagged))
		return;
	kgc__cell_at(self->log)[count].word = word & KGC_REF_BITS;
	/* The place may still hold an entry from an earlier cycle. Model: abandon. */
	KGC__BARRIER();
	KGC__WRITE(self->log_count, count + 1);
}

/* Overwriting a weak slot loses no path, and its old target may be dead. */
KGC__FAST void kgc__log_write(struct kgc_thread_block *self, uint64_t before, uint64_t after,
			      uint32_t kind)
{
	if (kind != KGC_SLOT_WEAK)
		kgc__log(self, before, kgc__kind_is_tagged(kind));
	if (self->flags & KGC_THREAD_LOG_STORED)
		kgc__log(self, after, kgc__kind_is_tagged(kind));
}

KGC__FATAL void kgc__die_outside_heap(const struct kgc__cell *slot)
{
	fprintf(stderr, "kgc: store to %p, which is not in the heap; %s\n", (const void *)slot,
		"outside it, use a plain pointer and kgc_pin()");
	abort();
}

/* Begins a barrier in which the thread may write to @slot and log. */
KGC__FAST struct kgc_thread_block *kgc__begin_write(const struct kgc__cell *slot)
{
	for (;;) {
		struct kgc_thread_block *self = kgc__begin();
		bool has_room = kgc__log_has_room(self);

		if (KGC__LIKELY(!kgc__armed(self) && has_room &&
				!(self->flags & KGC_THREAD_REPORT_WRITE))) {
			if (KGC__UNLIKELY(kgc__address(slot) - self->base >= self->heap_bytes))
				kgc__die_outside_heap(slot);
			return self;
		}
		kgc__end(self);
		kgc__sync(KGC_SYNC_WRITE | (has_room ? 0 : KGC_SYNC_LOG));
	}
}

KGC__SLOW void kgc__store_slow(struct kgc__cell *slot, uint64_t word, uint32_t kind)
{
	struct kgc_thread_block *self = kgc__begin_write(slot);

	word = kgc__coloured(self, word, kgc__kind_is_tagged(kind));
	kgc__log_write(self, KGC__READ(slot->word), word, kind);
	kgc__commit(self, slot, kgc__address(slot) - self->base, word);
	kgc__end(self);
}

#ifdef KGC_DEBUG
KGC__SLOW void kgc__check_store(const struct kgc__cell *slot, uint64_t word, uint32_t kind)
{
	struct kgc_ioc_check_store arg = { 0, 0, kgc__address(slot), word, kind, 0 };
	int err = kgc_attach();

	if (kgc__kind_is_tagged(kind))
		arg.target = kgc__is_tagged_ref(kgc__self, word) ? word & KGC_REF_BITS : 0;
	if (!err)
		err = kgc__call(KGC_IOC_CHECK_STORE, &arg, sizeof(arg));
	if (err)
		kgc__die("cannot check a store", err);
}
#else
KGC__FAST void kgc__check_store(const struct kgc__cell *slot, uint64_t word, uint32_t kind)
{
	(void)slot;
	(void)word;
	(void)kind;
}
#endif

KGC__FAST void kgc__store(struct kgc__cell *slot, uint64_t word, uint32_t kind)
{
	struct kgc_thread_block *self;
	uint64_t offset;

	kgc__check_store(slot, word, kind);
	self = kgc__begin();
	offset = kgc__address(slot) - self->base;
	if (KGC__UNLIKELY(offset >= KGC__READ(self->store_limit) ||
			  (KGC__READ(slot->word) & self->log_mask))) {
		kgc__end(self);
		kgc__store_slow(slot, word, kind);
		return;
	}
	kgc__commit(self, slot, offset, kgc__coloured(self, word, kgc__kind_is_tagged(kind)));
	kgc__end(self);
}

/*
 * Writes @desired if the slot holds *@expected, or in any case without one.
 * Returns what it held. Only a change of that value makes the attempt count as
 * lost: a change of colour is tried again.
 */
KGC__SLOW uint64_t kgc__swap(struct kgc__cell *slot, const uint64_t *expected, uint64_t desired,
			     uint32_t kind)
{
	bool tagged = kgc__kind_is_tagged(kind);

	kgc__check_store(slot, desired, kind);
	for (;; kgc__end(kgc__self)) {
		struct kgc_thread_block *self = kgc__begin_write(slot);
		uint64_t before, after, found;

		if (!kgc__read_healed(self, slot, tagged, true, &before))
			continue;
		found = kgc__plain(self, before, tagged);
		if (!expected || found == *expected) {
			after = kgc__coloured(self, desired, tagged);
			kgc__log_write(self, before, after, kind);
			kgc__dirty_card(self, kgc__address(slot) - self->base);
			/* Litmus: swap_load. Model: abandon. */
			if (!__atomic_compare_exchange_n(&slot->word, &before, after, false,
							 __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
				continue;
		}
		kgc__end(self);
		return found;
	}
}

#endif /* KGC_WRITE_H */
