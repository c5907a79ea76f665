/* SPDX-License-Identifier: MIT */
/*
 * Classes and instances. An instance has no table of its own: its shape, shared
 * with all that got the same fields in the same order, says where each one is.
 * Each instruction that names a property caches the answer for one shape.
 *
 * A field's place is its index in the instance's tail, or the complement of its
 * index in the overflow array. A class guesses from its initializer how long a
 * tail its instances need, and learns from those that overflow.
 */
#ifndef LOX_CLASS_H
#define LOX_CLASS_H

#include "error.h"
#include "table.h"

struct class {
	KGC_REF(struct string) name;
	KGC_REF(struct table) methods;
	KGC_REF(struct shape) empty_shape;	/* of a new instance */
	KGC_VALUE initializer;
};

struct shape {
	KGC_REF(struct class) class;
	KGC_REF(struct shape) parent;		/* without the last field */
	KGC_REF(struct string) last_field;
	KGC_REF(struct table) children;		/* by the field that each adds */
	KGC_REF(struct table) known;		/* the places and methods found so far */
	int nr_fields;
	int tail_length;
};

struct instance {
	KGC_REF(struct shape) shape;
	KGC_REF(KGC_VALUE) overflow;
	KGC_VALUE fields[];
};

struct cache {
	KGC_REF(struct shape) shape;
	KGC_REF(struct shape) next_shape;	/* if a store adds the field */
	KGC_VALUE method;			/* for a call, in place of a field */
	int place;
};

KGC_DEFINE_FLEX_TYPE(instance_type, struct instance, fields, shape, overflow);

struct value new_class(struct vm *vm, struct string *name);
void add_method(struct vm *vm, struct class *class, struct string *name, struct value method);
void inherit(struct vm *vm, struct class *class, struct value superclass);
struct value find_method(struct vm *vm, struct class *class, const struct string *name);

struct cache *new_caches(struct vm *vm, size_t count);

/* What an instruction does when its cache misses. Each fills the cache if it can. */
struct value get_property(struct vm *vm, struct value object, struct string *name,
			  struct cache *cache);
void get_method(struct vm *vm, struct value object, struct string *name, struct cache *cache,
		struct value *frame);
void set_field(struct vm *vm, struct value object, struct string *name, struct cache *cache,
	       struct value value);

static inline struct value new_instance(struct vm *vm, struct class *class)
{
	struct shape *shape = kgc_load(&class->empty_shape);
	struct instance *instance = checked(vm, kgc_new_flex(&instance_type, shape->tail_length));

	kgc_store(&instance->shape, shape);
	return object_value(instance, TAG_INSTANCE);
}

static inline bool cache_hits(struct cache *cache, struct value object)
{
	struct instance *instance = as_object(object, TAG_INSTANCE);

	return likely(has_tag(object, TAG_INSTANCE)) &&
	       likely(kgc_load(&instance->shape) == kgc_load(&cache->shape));
}

static inline KGC_VALUE *field_slot(struct value object, int place)
{
	struct instance *instance = as_object(object, TAG_INSTANCE);

	if (likely(place >= 0))
		return &instance->fields[place];
	return &kgc_load(&instance->overflow)[~place];
}

static inline void store_cached_field(struct cache *cache, struct value object, struct value value)
{
	struct instance *instance = as_object(object, TAG_INSTANCE);
	struct shape *next_shape = kgc_load(&cache->next_shape);

	if (next_shape)
		kgc_store(&instance->shape, next_shape);
	store_value(field_slot(object, cache->place), value);
}

#endif /* LOX_CLASS_H */
