// SPDX-License-Identifier: GPL-2.0
#include "values.h"

/* Sums of a stack's words hold some dozens of values in place, and now and then a few hundred. */
#define MOST_ACCIDENTS	256

KGC_DEFINE_FLEX_TYPE(values_type, struct values, at);

/* A value begins and ends with this. */
static uint64_t seal_of(size_t index, size_t bytes)
{
	return (index * 0x9e3779b97f4a7c15) ^ bytes;
}

void renew_value(struct values *values, size_t index, size_t bytes)
{
	uint64_t seal = seal_of(index, bytes);
	char *value = kgc_new_bytes(bytes);

	CHECK(value);
	memcpy(value, &seal, sizeof(seal));
	memcpy(value + bytes - sizeof(seal), &seal, sizeof(seal));
	kgc_store(&values->at[index], value);
}

struct values *new_values(size_t count, size_t least, size_t most)
{
	struct values *values = kgc_new_flex(&values_type, count);
	uint64_t state = 1;

	CHECK(values);
	values->count = count;
	for (size_t i = 0; i < count; i++)
		renew_value(values, i, least + next_random(&state) % (most - least + 1));
	return values;
}

struct values *fill_heap(size_t bytes)
{
	return new_values(bytes / KIB, KIB - KGC_HEADER_BYTES, KIB - KGC_HEADER_BYTES);
}

void thin_values(struct values *values, unsigned int one_in)
{
	uint64_t state = 2;

	for (size_t i = 0; i < values->count; i++)
		if ((next_random(&state) >> 16) % one_in)
			kgc_store(&values->at[i], NULL);
}

size_t check_values(struct values *values)
{
	size_t total = kgc_size(values);

	for (size_t i = 0; i < values->count; i++) {
		const char *value = kgc_load(&values->at[i]);
		size_t bytes = value ? kgc_size(value) : 0;
		uint64_t seal = seal_of(i, bytes);

		CHECK(!value || (!memcmp(value, &seal, sizeof(seal)) &&
				 !memcmp(value + bytes - sizeof(seal), &seal, sizeof(seal))));
		total += bytes;
	}
	return total;
}

size_t tight_size(struct values *values)
{
	uint64_t held = heap_stats().objects_self_forwarded;

	return check_values(values) / 8 * 9 + 512 * KIB +
	       (held < MOST_ACCIDENTS ? held : MOST_ACCIDENTS) * 4 * KIB;
}
