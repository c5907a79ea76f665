// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/jhash.h>
#include <linux/overflow.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/string.h>

#include "heap/types.h"

void kgc_types_init(struct kgc_types *types)
{
	mutex_init(&types->lock);
	hash_init(types->by_content);
}

static void free_type(const struct kgc_type_info *type)
{
	kfree(type->fields);
	kfree(type);
}

void kgc_types_destroy(struct kgc_types *types)
{
	unsigned int i;

	for (i = 1; i <= types->count; i++) {
		free_type(kgc_types_get(types, i));
		cond_resched();
	}
	for (i = 0; i < ARRAY_SIZE(types->pages); i++)
		kfree(types->pages[i]);
}

static int by_offset(const void *left, const void *right)
{
	const struct kgc_slot_run *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

static u64 run_end(const struct kgc_slot_run *run)
{
	return run->offset + (u64)run->count * KGC_WORD_BYTES;
}

static bool run_fits(const struct kgc_type_info *type, const struct kgc_slot_run *run)
{
	if (run->offset % KGC_WORD_BYTES || run->kind < KGC_SLOT_REF ||
	    run->kind > KGC_SLOT_DEPENDENT_VALUE)
		return false;
	if (run->offset < type->fixed_bytes)
		return run_end(run) <= type->fixed_bytes;
	return !((type->fixed_bytes | type->element_bytes) % KGC_WORD_BYTES) &&
	       run_end(run) <= (u64)type->fixed_bytes + type->element_bytes;
}

/* @run starts at or after those that @type has. */
static bool append_run(struct kgc_type_info *type, const struct kgc_slot_run *run)
{
	struct kgc_slot_run *last = type->nr_runs ? &type->runs[type->nr_runs - 1] : NULL;
	bool follows = last && run_end(last) == run->offset && run->offset != type->fixed_bytes;

	if (!run_fits(type, run) || (last && run_end(last) > run->offset))
		return false;
	if (run->kind >= KGC_SLOT_DEPENDENT_REF &&
	    (run->count != 1 || !follows || last->kind != KGC_SLOT_WEAK))
		return false;

	if (follows && last->kind == run->kind) {
		last->count += run->count;
		return true;
	}
	type->runs[type->nr_runs++] = *run;
	type->nr_fixed_runs += run->offset < type->fixed_bytes;
	return true;
}

static u64 map_refs(const struct kgc_type_info *type)
{
	const struct kgc_slot_run *run;
	u64 refs = 0;

	for (run = type->runs; run < type->runs + type->nr_runs; run++) {
		if (run->kind != KGC_SLOT_REF || run_end(run) > type->fixed_bytes ||
		    run_end(run) > 64 * KGC_WORD_BYTES)
			return 0;
		refs |= GENMASK_ULL(run->count - 1, 0) << run->offset / KGC_WORD_BYTES;
	}
	return refs;
}

static char printable(char c)
{
	return c >= ' ' && c <= '~' ? c : '?';
}

/* Names are only for people, so a type does without them if there is no memory. */
static char *label_fields(const struct kgc_ioc_type *arg, const struct kgc_slot_run *runs,
			  const char *names)
{
	const size_t label_bytes = sizeof(",4294967295=");
	const char *end = names + arg->field_bytes;
	char *text, *at;
	u32 i;

	text = arg->field_bytes ? kzalloc(arg->field_bytes + arg->nr_runs * label_bytes + 1,
					  GFP_KERNEL_ACCOUNT) : NULL;
	for (at = text, i = 0; text && i < arg->nr_runs && names < end; i++, names++) {
		if (runs[i].count)
			at += snprintf(at, label_bytes, "%s%u=", at > text ? "," : "",
				       runs[i].offset);
		for (; names < end && *names != ','; names++)
			if (runs[i].count && *names != ' ')
				*at++ = printable(*names);
	}
	return text;
}

static bool fill_type(struct kgc_type_info *type, const struct kgc_ioc_type *arg,
		      struct kgc_slot_run *runs)
{
	size_t i, length = strnlen(arg->name, sizeof(arg->name));

	if (length == sizeof(arg->name))
		return false;
	for (i = 0; i < length; i++)
		type->name[i] = printable(arg->name[i]);

	type->flags = arg->flags & ~KGC_TYPE_NAMES_FIELDS;
	type->fixed_bytes = arg->fixed_bytes;
	type->element_bytes = arg->element_bytes;
	sort(runs, arg->nr_runs, sizeof(*runs), by_offset, NULL);
	for (i = 0; i < arg->nr_runs; i++)
		if (runs[i].count && !append_run(type, &runs[i]))
			return false;
	/* The marker's short path does not look for objects that must stay. */
	type->refs = type->flags & KGC_TYPE_IMMOBILE ? 0 : map_refs(type);
	return true;
}

static u32 hash_type(const struct kgc_type_info *type)
{
	u32 hash = jhash(type->name, sizeof(type->name), type->fixed_bytes + type->element_bytes);

	return jhash(type->runs, type->nr_runs * sizeof(type->runs[0]), hash);
}

static bool same_type(const struct kgc_type_info *a, const struct kgc_type_info *b)
{
	return a->fixed_bytes == b->fixed_bytes && a->element_bytes == b->element_bytes &&
	       a->flags == b->flags && a->nr_runs == b->nr_runs && !strcmp(a->name, b->name) &&
	       !memcmp(a->runs, b->runs, a->nr_runs * sizeof(a->runs[0]));
}

static int publish_type(struct kgc_types *types, struct kgc_type_info *type)
{
	struct kgc_type_info **page;
	u32 i, id = types->count + 1;

	if (id > KGC_MAX_TYPES)
		return -ENOSPC;
	page = types->pages[id / KGC_TYPE_PAGE];
	if (!page)
		page = kcalloc(KGC_TYPE_PAGE, sizeof(*page), GFP_KERNEL_ACCOUNT);
	if (!page)
		return -ENOMEM;

	type->id = id;
	types->count = id;
	WRITE_ONCE(types->flags, types->flags | type->flags);
	for (i = 0; i < type->nr_runs; i++)
		types->has_values |= type->runs[i].kind == KGC_SLOT_VALUE ||
				     type->runs[i].kind == KGC_SLOT_DEPENDENT_VALUE;
	/* Pairs with the second address dependency in kgc_types_get(). Litmus: type_table. */
	smp_store_release(&page[id % KGC_TYPE_PAGE], type);
	/* Pairs with the first. Litmus: type_table. */
	smp_store_release(&types->pages[id / KGC_TYPE_PAGE], page);
	return 0;
}

/* Returns the number; type->id is set only if @type itself was taken in. */
static int intern(struct kgc_types *types, struct kgc_type_info *type)
{
	u32 hash = hash_type(type);
	struct kgc_type_info *known;
	int err;

	hash_for_each_possible(types->by_content, known, link, hash) {
		if (same_type(known, type))
			return known->id;
		cond_resched();
	}
	err = publish_type(types, type);
	if (err)
		return err;
	hash_add(types->by_content, &type->link, hash);
	return type->id;
}

int kgc_types_add(struct kgc_types *types, struct kgc_ioc_type *arg, struct kgc_slot_run *runs,
		  const char *fields)
{
	struct kgc_type_info *type;
	int id;

	type = kzalloc(struct_size(type, runs, arg->nr_runs), GFP_KERNEL_ACCOUNT);
	if (!type)
		return -ENOMEM;

	type->fields = label_fields(arg, runs, fields);
	id = fill_type(type, arg, runs) ? mutex_lock_killable(&types->lock) : -EINVAL;
	if (!id) {
		id = intern(types, type);
		mutex_unlock(&types->lock);
	}
	if (!type->id)
		free_type(type);
	if (id < 0)
		return id;
	arg->id = id;
	return 0;
}

static int copy_type(struct kgc_types *to, const struct kgc_type_info *type)
{
	size_t bytes = struct_size(type, runs, type->nr_runs);
	struct kgc_type_info *copy = kmalloc(bytes, GFP_KERNEL_ACCOUNT);

	if (!copy)
		return -ENOMEM;
	memcpy(copy, type, bytes);
	bytes = type->fields ? strlen(type->fields) + 1 : 0;
	copy->fields = bytes ? kmalloc(bytes, GFP_KERNEL_ACCOUNT) : NULL;
	if (copy->fields)
		memcpy(copy->fields, type->fields, bytes);
	if (intern(to, copy) > 0)
		return 0;
	free_type(copy);
	return -ENOMEM;
}

int kgc_types_copy(struct kgc_types *to, const struct kgc_types *from)
{
	const struct kgc_type_info *type;
	int err = 0;

	while (!err && (type = kgc_types_get(from, to->count + 1))) {
		err = copy_type(to, type);
		cond_resched();
	}
	return err;
}

bool kgc_type_allows(const struct kgc_type_info *type, size_t payload)
{
	if (payload < type->fixed_bytes)
		return false;
	payload -= type->fixed_bytes;
	return !(type->element_bytes ? payload % type->element_bytes : payload);
}

static void note_kind(void *arg, size_t start, size_t end, u32 kind)
{
	*(u32 *)arg = kind;
}

u32 kgc_type_kind_at(const struct kgc_type_info *type, size_t at)
{
	u32 kind = 0;

	kgc_type_visit(type, at, at + KGC_WORD_BYTES, &kind, note_kind);
	return kind;
}
