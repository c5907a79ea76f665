/* SPDX-License-Identifier: MIT */
/*
 * The strings of a snapshot, and which of them name each type and each slot.
 */
#ifndef KGC_NAMES_H
#define KGC_NAMES_H

#include <stdio.h>

#include "records.h"

/* A longer name of a slot or of a root is cut short. */
#define KGC__NAME_BYTES		256

/* @name and @fields are numbers of strings. A @name of 0 means that there is no such type. */
struct kgc__named_type {
	uint32_t name;
	uint32_t fields;
	uint32_t fixed_bytes;
	uint32_t element_bytes;
};

/*
 * The strings. Number 0 is empty.
 * @text: Their bytes, each with its NUL.
 * @starts: A size_t for each, into @text.
 * @types: By number, and as many as a header can name.
 * @slots: The string for a type and an offset.
 * @error: The first, after which a new string is number 0.
 */
struct kgc__names {
	struct kgc__vector text;
	struct kgc__vector starts;
	struct kgc__named_type *types;
	struct kgc__table slots;
	int error;
};

static inline const char *kgc__string(const struct kgc__names *names, uint32_t number)
{
	return KGC__ITEMS(char, names->text) + KGC__ITEMS(size_t, names->starts)[number];
}

/* Numbers what has been added to the text from @start on, unless adding it gave @err. */
static inline uint32_t kgc__close_string(struct kgc__names *names, size_t start, int err)
{
	err = err ? err : kgc__vector_add(&names->starts, sizeof(start), &start, 1);
	names->error = names->error ? names->error : err;
	return err ? 0 : (uint32_t)names->starts.count - 1;
}

static inline uint32_t kgc__add_string(struct kgc__names *names, const char *string)
{
	size_t start = names->text.count;

	return kgc__close_string(names, start,
				 kgc__vector_add(&names->text, 1, string, strlen(string) + 1));
}

/* @names is zeroed. Whether or not this fails, kgc__names_destroy() follows. */
static inline int kgc__names_init(struct kgc__names *names)
{
	names->types = (struct kgc__named_type *)calloc(KGC_MAX_TYPES + 1, sizeof(*names->types));
	kgc__add_string(names, "");
	return names->types ? names->error : -ENOMEM;
}

static inline void kgc__names_destroy(struct kgc__names *names)
{
	free(names->text.items);
	free(names->starts.items);
	free(names->types);
	free(names->slots.entries);
}

/* For a type's @record, whose text is at *@at. */
static inline int kgc__name_type(struct kgc__names *names, const struct kgc__record *record,
				 const uint64_t **at)
{
	struct kgc__named_type *type = &names->types[record->value & KGC_MAX_TYPES];
	size_t start = names->text.count;

	type->fixed_bytes = (uint32_t)(record->value >> KGC_RECORD_TYPE_BITS);
	type->element_bytes = (uint32_t)record->place;
	type->name = kgc__close_string(names, start, kgc__next_text(at, &names->text));
	start = names->text.count;
	type->fields = kgc__close_string(names, start, kgc__next_text(at, &names->text));
	return names->error;
}

/*
 * An array is named at its first offset, so a slot takes the last name that is not past it.
 * Returns that name and sets *@offset to its own, or returns NULL. A comma or a NUL ends it.
 */
static inline const char *kgc__find_field(const char *fields, uint64_t least, uint64_t *offset)
{
	const char *best = NULL;
	uint64_t most = *offset;

	while (*fields) {
		char *end;
		uint64_t at = strtoull(fields, &end, 10);

		if (*end == '=' && end[1] && end[1] != ',' && at >= least && at <= most) {
			best = end + 1;
			least = at;
			*offset = at;
		}
		fields += strcspn(fields, ",");
		fields += *fields == ',';
	}
	return best;
}

/* The slots of a tail were declared as those of its first element, as in "entries[0].key". */
static inline void kgc__word_slot(char *name, const char *field, uint64_t offset, bool in_tail)
{
	char *zero;

	if (!field) {
		snprintf(name, KGC__NAME_BYTES, in_tail ? "[] offset %llu" : "offset %llu",
			 (unsigned long long)offset);
		return;
	}
	snprintf(name, KGC__NAME_BYTES, "%.*s", (int)strcspn(field, ","), field);
	zero = in_tail ? strstr(name, "[0]") : NULL;
	if (zero)
		memmove(zero + 1, zero + 2, strlen(zero + 1));
}

KGC__SLOW uint32_t kgc__name_new_slot(struct kgc__names *names, uint32_t id, uint64_t offset)
{
	const struct kgc__named_type *type = &names->types[id];
	uint64_t least = offset >= type->fixed_bytes ? type->fixed_bytes : 0, named = offset;
	const char *field = kgc__find_field(kgc__string(names, type->fields), least, &named);
	uint32_t string = kgc__table_get(&names->slots, named << KGC_RECORD_TYPE_BITS | id);
	char name[KGC__NAME_BYTES];

	if (!string) {
		kgc__word_slot(name, field, offset - least, offset >= type->fixed_bytes);
		string = kgc__add_string(names, name);
		if (string &&
		    kgc__table_add(&names->slots, named << KGC_RECORD_TYPE_BITS | id, string))
			names->error = -ENOMEM;
	}
	if (string && named != offset &&
	    kgc__table_add(&names->slots, offset << KGC_RECORD_TYPE_BITS | id, string))
		names->error = -ENOMEM;
	return string;
}

/* The string for the slot at @offset of the type @id. All elements of a tail share theirs. */
static inline uint32_t kgc__name_slot(struct kgc__names *names, uint32_t id, uint64_t offset)
{
	const struct kgc__named_type *type = &names->types[id];
	uint32_t string;

	if (offset >= type->fixed_bytes && type->element_bytes)
		offset = type->fixed_bytes + (offset - type->fixed_bytes) % type->element_bytes;
	string = kgc__table_get(&names->slots, offset << KGC_RECORD_TYPE_BITS | id);
	return KGC__LIKELY(string) ? string : kgc__name_new_slot(names, id, offset);
}

#endif /* KGC_NAMES_H */
