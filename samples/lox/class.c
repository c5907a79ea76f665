// SPDX-License-Identifier: MIT
#include "class.h"
#include "object.h"

/* Keeps one instance with very many fields from making all the later ones large. */
#define MAX_TAIL_LENGTH	16

KGC_DEFINE_TYPE(class_type, struct class, name, methods, initializer, empty_shape);
KGC_DEFINE_TYPE(shape_type, struct shape, class, parent, last_field, children, known);

struct caches {
	size_t count;
	struct cache at[];
};

KGC_DEFINE_FLEX_TYPE(caches_type, struct caches, at, at[0].shape, at[0].next_shape, at[0].method);

/* A pointer into an object holds it as well as one to its start does. */
struct cache *new_caches(struct vm *vm, size_t count)
{
	struct caches *caches = checked(vm, kgc_new_flex(&caches_type, count));

	caches->count = count;
	return caches->at;
}

static struct shape *new_shape(struct vm *vm, struct class *class, int tail_length)
{
	return checked(vm, KGC_MAKE(shape_type, .class = { class }, .tail_length = tail_length));
}

static int tail_length(struct class *class)
{
	return kgc_load(&class->empty_shape)->tail_length;
}

/* Affects only the instances made from now on. */
static void lengthen_tail(struct vm *vm, struct class *class, int length)
{
	if (length > MAX_TAIL_LENGTH)
		length = MAX_TAIL_LENGTH;
	if (length > tail_length(class))
		kgc_store(&class->empty_shape, new_shape(vm, class, length));
}

struct value new_class(struct vm *vm, struct string *name)
{
	struct class *class = checked(vm, KGC_MAKE(class_type, .name = { name }));

	kgc_store(&class->empty_shape, new_shape(vm, class, 0));
	return object_value(class, TAG_CLASS);
}

void add_method(struct vm *vm, struct class *class, struct string *name, struct value method)
{
	struct closure *closure = as_object(method, TAG_CLOSURE);

	kgc_store(&class->methods, table_set(vm, kgc_load(&class->methods), name, method));
	if (!strcmp(name->bytes, "init")) {
		store_value(&class->initializer, method);
		lengthen_tail(vm, class, tail_length(class) + closure->function->nr_fields);
	}
}

void inherit(struct vm *vm, struct class *class, struct value superclass)
{
	struct class *parent = as_object(superclass, TAG_CLASS);

	if (!has_tag(superclass, TAG_CLASS))
		runtime_error(vm, "Superclass must be a class.");
	kgc_store(&class->methods, table_add_all(vm, NULL, kgc_load(&parent->methods)));
	store_value(&class->initializer, load_value(&parent->initializer));
	lengthen_tail(vm, class, tail_length(parent));
}

struct value find_method(struct vm *vm, struct class *class, const struct string *name)
{
	struct value method = table_get(kgc_load(&class->methods), name);

	if (is_absent(method))
		runtime_error(vm, "Undefined property '%s'.", name->bytes);
	return method;
}

static int last_place(const struct shape *shape)
{
	int index = shape->nr_fields - 1;

	return index < shape->tail_length ? index : ~(index - shape->tail_length);
}

/* Returns the place of a field as a number, or a method, or else nil. */
static struct value look_up(struct vm *vm, struct shape *shape, struct string *name)
{
	struct value found = table_get(kgc_load(&shape->known), name);
	struct shape *adder = shape;

	if (!is_absent(found))
		return found;
	while (adder && kgc_load(&adder->last_field) != name)
		adder = kgc_load(&adder->parent);
	if (adder)
		found = number_value(last_place(adder));
	else
		found = table_get(kgc_load(&kgc_load(&shape->class)->methods), name);
	if (is_absent(found))
		found = NIL;
	kgc_store(&shape->known, table_set(vm, kgc_load(&shape->known), name, found));
	return found;
}

static struct shape *shape_of(struct value object)
{
	struct instance *instance = as_object(object, TAG_INSTANCE);

	return kgc_load(&instance->shape);
}

static struct value look_up_readable(struct vm *vm, struct value object, struct string *name)
{
	struct value found;

	if (!has_tag(object, TAG_INSTANCE))
		runtime_error(vm, "Only instances have properties.");
	found = look_up(vm, shape_of(object), name);
	if (!is_truthy(found))
		runtime_error(vm, "Undefined property '%s'.", name->bytes);
	return found;
}

struct value get_property(struct vm *vm, struct value object, struct string *name,
			  struct cache *cache)
{
	struct value found = look_up_readable(vm, object, name);

	if (!is_number(found))
		return new_bound_method(vm, found, object);
	kgc_store(&cache->shape, shape_of(object));
	cache->place = as_number(found);
	return load_value(field_slot(object, cache->place));
}

void get_method(struct vm *vm, struct value object, struct string *name, struct cache *cache,
		struct value *frame)
{
	struct value found = look_up_readable(vm, object, name);

	if (is_number(found)) {
		found = load_value(field_slot(object, as_number(found)));
	} else {
		kgc_store(&cache->shape, shape_of(object));
		store_value(&cache->method, found);
	}
	frame[FRAME_CALLEE] = found;
	frame[FRAME_THIS] = object;
}

static struct shape *shape_with(struct vm *vm, struct shape *shape, struct string *name)
{
	struct table *children = kgc_load(&shape->children);
	struct shape *child = as_object(table_get(children, name), TAG_INTERNAL);
	struct class *class = kgc_load(&shape->class);

	if (child)
		return child;
	child = new_shape(vm, class, shape->tail_length);
	child->nr_fields = shape->nr_fields + 1;
	kgc_store(&child->parent, shape);
	kgc_store(&child->last_field, name);
	children = table_set(vm, children, name, object_value(child, TAG_INTERNAL));
	kgc_store(&shape->children, children);
	lengthen_tail(vm, class, child->nr_fields);
	return child;
}

void set_field(struct vm *vm, struct value object, struct string *name, struct cache *cache,
	       struct value value)
{
	struct instance *instance = as_object(object, TAG_INSTANCE);
	struct shape *shape, *next_shape;
	struct value found;
	int place;

	if (!has_tag(object, TAG_INSTANCE))
		runtime_error(vm, "Only instances have fields.");
	shape = shape_of(object);
	found = look_up(vm, shape, name);
	next_shape = is_number(found) ? NULL : shape_with(vm, shape, name);
	place = next_shape ? last_place(next_shape) : as_number(found);

	if (next_shape && place < 0) {
		KGC_VALUE *overflow = make_room(vm, kgc_load(&instance->overflow), ~place);

		kgc_store(&instance->overflow, overflow);
		store_value(field_slot(object, place), value);
		kgc_store(&instance->shape, next_shape);
		return;
	}
	kgc_store(&cache->shape, shape);
	kgc_store(&cache->next_shape, next_shape);
	cache->place = place;
	store_cached_field(cache, object, value);
}
