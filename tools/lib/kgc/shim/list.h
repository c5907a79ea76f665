/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_LIST_H
#define KGC_SHIM_LIST_H

#include "compiler.h"

struct list_head {
	struct list_head *next, *prev;
};

#define LIST_HEAD_INIT(name)	{ &(name), &(name) }
#define LIST_HEAD(name)		struct list_head name = LIST_HEAD_INIT(name)

/* Forward links are marked, so that list_empty() needs no lock. */
static inline void shim_list_link(struct list_head *first, struct list_head *second)
{
	second->prev = first;
	WRITE_ONCE(first->next, second);
}

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	shim_list_link(head, head);
}

static inline bool list_empty(const struct list_head *head)
{
	return READ_ONCE(head->next) == head;
}

static inline void list_add(struct list_head *entry, struct list_head *head)
{
	shim_list_link(entry, head->next);
	shim_list_link(head, entry);
}

static inline void list_add_tail(struct list_head *entry, struct list_head *head)
{
	list_add(entry, head->prev);
}

static inline void list_del(struct list_head *entry)
{
	shim_list_link(entry->prev, entry->next);
	entry->next = NULL;
	entry->prev = NULL;
}

static inline void list_del_init(struct list_head *entry)
{
	shim_list_link(entry->prev, entry->next);
	INIT_LIST_HEAD(entry);
}

static inline void list_move(struct list_head *entry, struct list_head *head)
{
	shim_list_link(entry->prev, entry->next);
	list_add(entry, head);
}

static inline void list_move_tail(struct list_head *entry, struct list_head *head)
{
	shim_list_link(entry->prev, entry->next);
	list_add_tail(entry, head);
}

static inline void list_splice(const struct list_head *list, struct list_head *head)
{
	if (list_empty(list))
		return;
	shim_list_link(list->prev, head->next);
	shim_list_link(head, list->next);
}

static inline void list_splice_init(struct list_head *list, struct list_head *head)
{
	list_splice(list, head);
	INIT_LIST_HEAD(list);
}

#define list_splice_tail(list, head)		list_splice(list, (head)->prev)
#define list_splice_tail_init(list, head)	list_splice_init(list, (head)->prev)
#define list_is_singular(head)			(!list_empty(head) && (head)->next == (head)->prev)

#define list_entry(ptr, type, member)		container_of(ptr, type, member)
#define list_first_entry(head, type, member)	list_entry((head)->next, type, member)
#define list_last_entry(head, type, member)	list_entry((head)->prev, type, member)
#define list_next_entry(pos, member)	list_entry((pos)->member.next, typeof(*(pos)), member)
#define list_first_entry_or_null(head, type, member) \
	(list_empty(head) ? NULL : list_first_entry(head, type, member))

#define list_for_each_entry(pos, head, member)						\
	for (pos = list_first_entry(head, typeof(*(pos)), member); &(pos)->member != (head); \
	     pos = list_next_entry(pos, member))
#define list_for_each_entry_safe(pos, after, head, member)				\
	for (pos = list_first_entry(head, typeof(*(pos)), member);			\
	     &(pos)->member != (head) && (after = list_next_entry(pos, member), true); pos = after)

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

static inline void hlist_add_head(struct hlist_node *node, struct hlist_head *head)
{
	node->next = head->first;
	node->pprev = &head->first;
	if (node->next)
		node->next->pprev = &node->next;
	head->first = node;
}

static inline void hlist_del(struct hlist_node *node)
{
	*node->pprev = node->next;
	if (node->next)
		node->next->pprev = node->pprev;
}

#define hlist_entry_safe(ptr, type, member)	((ptr) ? container_of(ptr, type, member) : NULL)
#define hlist_for_each_entry(pos, head, member)					\
	for (pos = hlist_entry_safe((head)->first, typeof(*(pos)), member); pos;	\
	     pos = hlist_entry_safe((pos)->member.next, typeof(*(pos)), member))

#endif /* KGC_SHIM_LIST_H */
