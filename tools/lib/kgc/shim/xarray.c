// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "xarray.h"

#define NODE_SHIFT	6
#define NODE_SLOTS	BIT(NODE_SHIFT)

/**
 * struct xa_node - one level of the tree
 * @shift: Each slot covers 2^@shift indexes. At 0 the slots are entries.
 * @used: The slots with any entry below them.
 * @full: The slots with no free index below them.
 * @slots: Written with release, for readers without the lock.
 */
struct xa_node {
	unsigned int shift;
	unsigned long used;
	unsigned long full;
	void *slots[NODE_SLOTS];
};

#define follow(link)		__atomic_load_n(&(link), __ATOMIC_ACQUIRE)
#define publish(link, target)	__atomic_store_n(&(link), target, __ATOMIC_RELEASE)

static bool covers(const struct xa_node *root, unsigned long index)
{
	return root && index >> root->shift < NODE_SLOTS;
}

static unsigned int slot_of(const struct xa_node *node, unsigned long index)
{
	return (index >> node->shift) % NODE_SLOTS;
}

void *xa_load(struct xarray *xa, unsigned long index)
{
	struct xa_node *node = follow(xa->root);

	if (!covers(node, index))
		return NULL;
	while (node && node->shift)
		node = follow(node->slots[slot_of(node, index)]);
	return node ? follow(node->slots[slot_of(node, index)]) : NULL;
}

bool xa_empty(const struct xarray *xa)
{
	const struct xa_node *root = follow(xa->root);

	return !root || !READ_ONCE(root->used);
}

/* Moves @index up to the first that @node covers under @slot, unless it is there. */
static void advance(const struct xa_node *node, unsigned long *index, unsigned int slot)
{
	*index = max(*index, (ALIGN_DOWN(*index >> node->shift, NODE_SLOTS) + slot) << node->shift);
}

static void *find_entry(struct xa_node *node, unsigned long *index)
{
	unsigned long slots = READ_ONCE(node->used) & (~0UL << slot_of(node, *index));

	for (; slots; slots &= slots - 1) {
		void *entry = follow(node->slots[__ffs(slots)]);

		advance(node, index, __ffs(slots));
		if (entry && node->shift)
			entry = find_entry(entry, index);
		if (entry)
			return entry;
	}
	return NULL;
}

static bool find_free(struct xa_node *node, unsigned long *index)
{
	unsigned long slots = ~node->full & (~0UL << slot_of(node, *index));

	for (; slots; slots &= slots - 1) {
		struct xa_node *child = node->slots[__ffs(slots)];

		advance(node, index, __ffs(slots));
		if (!child || find_free(child, index))
			return true;
	}
	return false;
}

void *xa_find(struct xarray *xa, unsigned long *index, unsigned long last, unsigned int filter)
{
	struct xa_node *root = follow(xa->root);
	unsigned long at = *index;
	void *entry = covers(root, at) ? find_entry(root, &at) : NULL;

	if (!entry || at > last)
		return NULL;
	*index = at;
	return entry;
}

void *xa_find_after(struct xarray *xa, unsigned long *index, unsigned long last,
		    unsigned int filter)
{
	unsigned long at = *index + 1;
	void *entry = at ? xa_find(xa, &at, last, filter) : NULL;

	if (entry)
		*index = at;
	return entry;
}

static struct xa_node *new_node(unsigned int shift)
{
	struct xa_node *node = kzalloc(sizeof(*node), GFP_KERNEL);

	if (node)
		node->shift = shift;
	return node;
}

static void summarize(struct xa_node *node, unsigned int slot)
{
	struct xa_node *child = node->slots[slot];
	unsigned long used = node->shift ? child->used != 0 : !!child;
	unsigned long full = node->shift ? child->full == ~0UL : !!child;

	WRITE_ONCE(node->used, (node->used & ~BIT(slot)) | used << slot);
	node->full = (node->full & ~BIT(slot)) | full << slot;
}

static bool grow(struct xarray *xa, unsigned long index)
{
	while (!covers(xa->root, index)) {
		struct xa_node *root = new_node(xa->root ? xa->root->shift + NODE_SHIFT : 0);

		if (!root)
			return false;
		root->slots[0] = xa->root;
		summarize(root, 0);
		publish(xa->root, root);
	}
	return true;
}

static bool store(struct xa_node *node, unsigned long index, void *entry)
{
	unsigned int slot = slot_of(node, index);

	if (!node->shift) {
		publish(node->slots[slot], entry);
	} else {
		if (!node->slots[slot])
			publish(node->slots[slot], new_node(node->shift - NODE_SHIFT));
		if (!node->slots[slot] || !store(node->slots[slot], index, entry))
			return false;
	}
	summarize(node, slot);
	return true;
}

void *__xa_store(struct xarray *xa, unsigned long index, void *entry, gfp_t flags)
{
	void *old = xa_load(xa, index);

	if (old == entry || (grow(xa, index) && store(xa->root, index, entry)))
		return old;
	return (void *)(-ENOMEM * 4L + 2);
}

/* The kernel would reserve the index for a NULL @entry. */
int __xa_insert(struct xarray *xa, unsigned long index, void *entry, gfp_t flags)
{
	WARN_ON(!entry);
	return xa_load(xa, index) ? -EBUSY : xa_err(__xa_store(xa, index, entry, flags));
}

int __xa_alloc(struct xarray *xa, u32 *id, void *entry, struct xa_limit limit, gfp_t flags)
{
	unsigned long index = max(limit.min, xa->first_id);
	int err;

	if (covers(xa->root, index) && !find_free(xa->root, &index))
		index = NODE_SLOTS << xa->root->shift;
	if (index > limit.max)
		return -EBUSY;
	err = __xa_insert(xa, index, entry, flags);
	if (!err)
		*id = index;
	return err;
}

static void free_tree(struct xa_node *node)
{
	for (unsigned int slot = 0; node && node->shift && slot < NODE_SLOTS; slot++)
		free_tree(node->slots[slot]);
	kfree(node);
}

void xa_destroy(struct xarray *xa)
{
	free_tree(xchg(&xa->root, NULL));
}
