/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Hashes, hash tables and random numbers. The hashes are not the kernel's, since
 * nothing depends on their values.
 */
#ifndef KGC_SHIM_HASH_H
#define KGC_SHIM_HASH_H

#include "list.h"
#include "math.h"

static inline u32 hash_64(u64 value, unsigned int bits)
{
	return value * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}

#define hash_32(value, bits)	hash_64((u32)(value), bits)
#define hash_long(value, bits)	hash_64(value, bits)
#define hash_ptr(ptr, bits)	hash_64((unsigned long)(ptr), bits)

static inline u32 jhash(const void *key, u32 bytes, u32 seed)
{
	for (u32 i = 0; i < bytes; i++)
		seed = hash_64((u64)seed << 8 | ((const u8 *)key)[i], 32) + 1;
	return seed;
}

#define jhash2(key, words, seed)	jhash(key, (words) * sizeof(u32), seed)
#define jhash_2words(a, b, seed)	jhash2(((u32[]){ a, b }), 2, seed)
#define jhash_3words(a, b, c, seed)	jhash2(((u32[]){ a, b, c }), 3, seed)

#define DECLARE_HASHTABLE(name, bits)	struct hlist_head name[1 << (bits)]
#define shim_bucket(table, key)		(&(table)[hash_64(key, ilog2(ARRAY_SIZE(table)))])
#define hash_init(table)		((void)__builtin_memset(table, 0, sizeof(table)))
#define hash_add(table, node, key)	hlist_add_head(node, shim_bucket(table, key))
#define hash_del(node)			hlist_del(node)
#define hash_for_each_possible(table, pos, member, key) \
	hlist_for_each_entry(pos, shim_bucket(table, key), member)

u64 get_random_u64(void);
#define get_random_u32()	((u32)get_random_u64())

#endif /* KGC_SHIM_HASH_H */
