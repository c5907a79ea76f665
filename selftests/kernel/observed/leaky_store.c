// SPDX-License-Identifier: MIT
/*
 * The cache sample's store, with the leak that Documentation/observing.rst finds.
 */
#define store_set store_set_without_leak
#include "../../../samples/cache/store.c"
#undef store_set

/* The planted leak: SET keeps what it replaces, for an UNDO that nobody calls. */
struct undo {
	KGC_REF(struct undo) older;
	KGC_REF(struct entry) replaced;
};

KGC_DEFINE_TYPE(undo_type, struct undo, older, replaced);

static KGC_ROOT(struct undo) history;

int store_set(struct text key, struct text value)
{
	uint64_t hash = hash_of(key);
	struct shard *shard = lock_shard(hash);
	struct entry *old = kgc_load(&find(shard, hash, key)->entry);
	struct undo *undo = old ? kgc_new(&undo_type) : NULL;

	if (undo) {
		kgc_store(&undo->replaced, old);
		kgc_store(&undo->older, kgc_root_get(&history));
		kgc_root_set(&history, undo);
	}
	unlock_shard(shard);
	return store_set_without_leak(key, value);
}
