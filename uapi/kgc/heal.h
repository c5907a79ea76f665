/* SPDX-License-Identifier: MIT */
/*
 * The slow path of every load: find where a stale reference leads, and write
 * that back to the slot.
 */
#ifndef KGC_HEAL_H
#define KGC_HEAL_H

#include "device.h"

KGC__FAST bool kgc__is_tagged_ref(const struct kgc_thread_block *self, uint64_t word)
{
	return ((word >> 48) & self->tagging.high_mask) == self->tagging.high_bits &&
	       (self->tagging.low_tags >> (word & 7) & 1) && (word & KGC_REF_BITS);
}

KGC__FAST bool kgc__holds_ref(const struct kgc_thread_block *self, uint64_t word, bool tagged)
{
	return tagged ? kgc__is_tagged_ref(self, word) : word != 0;
}

KGC__FAST uint64_t kgc__all_colours(const struct kgc_thread_block *self)
{
	return self->colours[KGC_YOUNG] | self->colours[KGC_OLD];
}

/* The builtin is a library call unless the program is built for a newer CPU. */
KGC__FAST uint32_t kgc__popcount(uint64_t bits)
{
#if defined(__POPCNT__) || defined(__aarch64__)
	return (uint32_t)__builtin_popcountll(bits);
#else
	bits -= (bits >> 1) & 0x5555555555555555;
	bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333);
	return (uint32_t)((((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >> 56);
#endif
}

KGC__FAST const void *kgc__table_place(const struct kgc_forwarding *tables, uint64_t at)
{
	return (const void *)(uintptr_t)(kgc__address(tables) + at * KGC_TABLE_ALIGN);
}

/* The tables of generation @gen if @stale selects them and they cover @region. */
KGC__FAST const struct kgc_forwarding *kgc__tables_for(const struct kgc_thread_block *self,
						       uint64_t stale, int gen, uint64_t region)
{
	const struct kgc_forwarding *tables =
		(const struct kgc_forwarding *)(uintptr_t)self->tables[gen];

	if ((stale & self->colours[gen]) && region < tables->nr_regions && tables->table_at[region])
		return tables;
	return NULL;
}

/* Returns the object's address, or 0 if only the kernel can tell. */
KGC__FAST uint64_t kgc__forward(const struct kgc_thread_block *self, uint64_t ref)
{
	uint64_t stale = ref & ~self->good_colours;
	uint64_t address = ref & ~kgc__all_colours(self);
	uint64_t offset = address - KGC_HEADER_BYTES - self->base;
	uint64_t region = offset >> self->region_shift;
	uint64_t region_words = (uint64_t)1 << (self->region_shift - 3);
	uint64_t word = (offset >> 3) & (region_words - 1);
	const struct kgc_forwarding_group *groups, *group;
	const struct kgc_forwarding *tables;
	const uint32_t *entries, *regions;
	uint64_t bits;
	uint32_t entry;

	if (self->table_format != KGC_TABLE_FORMAT || offset >= self->heap_bytes)
		return 0;
	tables = kgc__tables_for(self, stale, KGC_YOUNG, region);
	if (!tables)
		tables = kgc__tables_for(self, stale, KGC_OLD, region);
	if (!tables)
		return address;

	groups = (const struct kgc_forwarding_group *)
		 kgc__table_place(tables, tables->table_at[region]);
	group = &groups[word / KGC_GROUP_WORDS];
	bits = group->bits[word / 64 % 4] << (63 - word % 64);
	if (!(bits >> 63))
		return 0;
	entries = (const uint32_t *)(groups + region_words / KGC_GROUP_WORDS);
	/*
	 * Pairs with the fence in kgc_forwarding_install(): the caller reads the copy.
	 * Litmus: copy_install, reader_heal.
	 */
	entry = __atomic_load_n(&entries[group->rank[word / 64 % 4] + kgc__popcount(bits) - 1],
				__ATOMIC_ACQUIRE);
	if (!entry)
		return 0;
	regions = (const uint32_t *)kgc__table_place(tables, tables->destinations_at);
	region = regions[entry >> KGC_ENTRY_WORD_BITS];
	word = entry & ((1U << KGC_ENTRY_WORD_BITS) - 1);
	return self->base + (region << self->region_shift) + word * 8 + KGC_HEADER_BYTES;
}

/*
 * Asks the kernel about @ref from inside a barrier, which is ended for the call
 * and begun again. Returns false if the caller has to start over from the slot.
 */
KGC__SLOW bool kgc__ask(struct kgc_thread_block *self, unsigned long request, uint64_t ref,
			uint64_t *address)
{
	struct kgc_ioc_ref arg = { 0, 0, ref, self->sequence, 0 };
	int err;

	kgc__end(self);
	err = kgc__call(request, &arg, sizeof(arg));
	if (err == -EINVAL) {
		fprintf(stderr, "kgc: a slot holds %#llx, which leads to no object; %s\n",
			(unsigned long long)ref, "try KGC_OPTIONS=verify and -DKGC_DEBUG");
		abort();
	}
	if (err && err != -EAGAIN && err != -ENOMEM)
		kgc__die("cannot load", err);
	kgc__begin();
	*address = arg.out_address;
	return !err && !kgc__armed(self) && self->sequence == arg.sequence;
}

/*
 * Inside a barrier, reads @slot into @word with good colours, and with @write_back leaves that
 * in the slot too. Returns false if the thread has to end the barrier and start over.
 */
KGC__FAST bool kgc__read_healed(struct kgc_thread_block *self, struct kgc__cell *slot, bool tagged,
				bool write_back, uint64_t *word)
{
	/*
	 * A colour that looks stale may be the next one, stored by a thread that has
	 * answered. All threads are armed before any answers, so look at that second.
	 * Pairs with the release in kgc__commit(). Litmus: new_colour.
	 */
	uint64_t seen = __atomic_load_n(&slot->word, __ATOMIC_ACQUIRE);
	uint64_t ref = seen & KGC_REF_BITS;
	uint64_t address, colours;

	if (kgc__armed(self))
		return false;
	*word = seen;
	if (!kgc__holds_ref(self, seen, tagged) ||
	    (ref & self->load_mask) - self->base < self->heap_bytes)
		return true;

	address = kgc__forward(self, ref);
	if (address)
		KGC__WRITE(self->heals, self->heals + 1);
	else if (!kgc__ask(self, KGC_IOC_HEAL, ref, &address))
		return false;

	colours = self->good_colours;
	if (!(ref & self->colours[KGC_YOUNG]))
		colours &= self->colours[KGC_OLD];
	*word = (seen & ~KGC_REF_BITS) | address | colours;
	if (!write_back)
		return true;
	/*
	 * Relaxed is enough on x86-64 and arm64, where the copy that this thread has
	 * seen is seen by all. A failure means a newer store, or the same heal.
	 * Litmus: reader_heal.
	 */
	__atomic_compare_exchange_n(&slot->word, &seen, *word, false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
	return true;
}

/* What the program sees of a word with good colours. */
KGC__FAST uint64_t kgc__plain(const struct kgc_thread_block *self, uint64_t word, bool tagged)
{
	if (kgc__holds_ref(self, word, tagged))
		word &= ~kgc__all_colours(self);
	return kgc__address(kgc__pointer(word));
}

KGC__SLOW uint64_t kgc__load_slow(struct kgc__cell *slot, bool tagged)
{
	for (;;) {
		struct kgc_thread_block *self = kgc__begin_synced();
		uint64_t word;

		if (kgc__read_healed(self, slot, tagged, !(self->flags & KGC_THREAD_SHARING),
				     &word)) {
			word = kgc__plain(self, word, tagged);
			kgc__end(self);
			return word;
		}
		kgc__end(self);
	}
}

#endif /* KGC_HEAL_H */
