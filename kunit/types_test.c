// SPDX-License-Identifier: GPL-2.0
/*
 * Type descriptors: what is refused, what is the same, and where the slots are.
 */
#include "fixture.h"

#define REF		KGC_SLOT_REF
#define VALUE		KGC_SLOT_VALUE
#define WEAK		KGC_SLOT_WEAK
#define DEPENDENT	KGC_SLOT_DEPENDENT_REF
#define MAX_RUNS	4
#define VISITED_WORDS	24

/* Runs that are left out have a count of 0, which is ignored. */
struct descriptor {
	char name[KGC_TYPE_NAME_BYTES];
	u32 fixed_bytes;
	u32 element_bytes;
	struct kgc_slot_run runs[MAX_RUNS];
};

static const struct descriptor refused[] = {
	{ "misaligned", 16, 0, { { 4, 1, REF } } },
	{ "no kind", 8, 0, { { 0, 1, 0 } } },
	{ "unknown kind", 8, 0, { { 0, 1, KGC_SLOT_DEPENDENT_VALUE + 1 } } },
	{ "past the end", 12, 0, { { 8, 1, REF } } },
	{ "no tail", 8, 0, { { 8, 1, REF } } },
	{ "count wraps", 16, 0, { { 0, BIT(29) + 1, REF } } },
	{ "offset wraps", 16, 8, { { U32_MAX - 7, 2, REF } } },
	{ "overlap", 32, 0, { { 8, 1, REF }, { 0, 2, REF } } },
	{ "into the tail", 8, 8, { { 0, 2, REF } } },
	{ "past the element", 8, 8, { { 8, 2, REF } } },
	{ "odd element", 8, 12, { { 8, 1, REF } } },
	{ "no key", 8, 0, { { 0, 1, DEPENDENT } } },
	{ "strong key", 16, 0, { { 0, 1, REF }, { 8, 1, DEPENDENT } } },
	{ "distant key", 24, 0, { { 0, 1, WEAK }, { 16, 1, DEPENDENT } } },
	{ "two dependents", 24, 0, { { 0, 1, WEAK }, { 8, 2, DEPENDENT } } },
	{ "key before the tail", 8, 8, { { 0, 1, WEAK }, { 8, 1, DEPENDENT } } },
};

static const struct descriptor accepted[] = {
	{ "data", 20, 0 },
	{ "fixed", 52, 0, { { 32, 2, VALUE }, { 0, 1, REF }, { 16, 1, WEAK } } },
	{ "array", 0, 8, { { 0, 1, REF } } },
	{ "slot and array", 8, 8, { { 0, 1, REF }, { 8, 1, REF } } },
	{ "slots and bytes", 16, 1, { { 0, 2, REF } } },
	{ "pairs", 8, 16, { { 8, 2, VALUE } } },
	{ "table", 16, 32, { { 8, 1, REF }, { 24, 1, WEAK }, { 32, 1, DEPENDENT } } },
};

static struct kgc_types *types_of(const struct kunit *test)
{
	return &((struct kgc_heap *)test->priv)->types;
}

/* Returns the number, or an error. */
static int add(struct kunit *test, struct descriptor descriptor)
{
	struct kgc_ioc_type arg = {
		.fixed_bytes = descriptor.fixed_bytes,
		.element_bytes = descriptor.element_bytes,
		.nr_runs = MAX_RUNS,
	};

	memcpy(arg.name, descriptor.name, sizeof(arg.name));
	return kgc_types_add(types_of(test), &arg, descriptor.runs, NULL) ?: arg.id;
}

static const struct kgc_type_info *shape(struct kunit *test, struct descriptor descriptor)
{
	const struct kgc_type_info *type = kgc_types_get(types_of(test), add(test, descriptor));

	KUNIT_ASSERT_NOT_NULL_MSG(test, type, "%s", descriptor.name);
	return type;
}

static void bad_descriptors_change_nothing(struct kunit *test)
{
	u32 count = types_of(test)->count;

	for (int i = 0; i < ARRAY_SIZE(refused); i++)
		KUNIT_EXPECT_EQ_MSG(test, add(test, refused[i]), -EINVAL, "%s", refused[i].name);
	KUNIT_EXPECT_EQ(test, types_of(test)->count, count);
}

static void names_are_terminated_and_printable(struct kunit *test)
{
	struct descriptor descriptor = { "a\n\x1b\xff~" };

	KUNIT_EXPECT_STREQ(test, shape(test, descriptor)->name, "a???~");
	memset(descriptor.name, 'x', sizeof(descriptor.name));
	KUNIT_EXPECT_EQ(test, add(test, descriptor), -EINVAL);
}

static void interning_goes_by_content(struct kunit *test)
{
	static const struct descriptor whole = { "a", 16, 0, { { 0, 2, REF } } };
	static const struct descriptor split = { "a", 16, 0, { { 8, 1, REF }, { 0, 1, REF } } };
	static const struct descriptor others[] = {
		{ "b", 16, 0, { { 0, 2, REF } } },
		{ "a", 24, 0, { { 0, 2, REF } } },
		{ "a", 16, 8, { { 0, 2, REF } } },
		{ "a", 16, 0, { { 0, 2, WEAK } } },
	};
	int id = add(test, whole);

	KUNIT_EXPECT_EQ(test, add(test, split), id);
	for (int i = 0; i < ARRAY_SIZE(others); i++)
		KUNIT_EXPECT_EQ(test, add(test, others[i]), id + 1 + i);
}

static void only_numbers_in_use_have_a_type(struct kunit *test)
{
	struct kgc_types *types = types_of(test);

	while (types->count <= KGC_TYPE_PAGE) {
		u32 id = types->count + 1;

		KUNIT_ASSERT_EQ(test, shape(test, (struct descriptor){ "", id })->id, id);
	}
	KUNIT_EXPECT_NULL(test, kgc_types_get(types, 0));
	KUNIT_EXPECT_NULL(test, kgc_types_get(types, types->count + 1));
	KUNIT_EXPECT_NULL(test, kgc_types_get(types, KGC_MAX_TYPES));
	KUNIT_EXPECT_NULL(test, kgc_types_get(types, U32_MAX));
}

static void sizes_must_fit_the_tail(struct kunit *test)
{
	const struct kgc_type_info *fixed = shape(test, (struct descriptor){ "fixed", 20 });
	const struct kgc_type_info *flex = shape(test, (struct descriptor){ "flex", 16, 12 });

	for (size_t bytes = 0; bytes < 52; bytes++) {
		KUNIT_EXPECT_EQ(test, kgc_type_allows(fixed, bytes), bytes == 20);
		KUNIT_EXPECT_EQ(test, kgc_type_allows(flex, bytes),
				bytes == 16 || bytes == 28 || bytes == 40);
	}
}

/* Straight from the definition, with none of the visitor's short cuts. */
static u32 kind_by_definition(const struct descriptor *descriptor, size_t at)
{
	if (at >= descriptor->fixed_bytes && descriptor->element_bytes)
		at = descriptor->fixed_bytes +
		     (at - descriptor->fixed_bytes) % descriptor->element_bytes;
	for (int i = 0; i < MAX_RUNS; i++)
		if ((at - descriptor->runs[i].offset) / KGC_WORD_BYTES < descriptor->runs[i].count)
			return descriptor->runs[i].kind;
	return 0;
}

/* A second visit to a word shows too. */
static void record(void *arg, size_t start, size_t end, u32 kind)
{
	u8 *kinds = arg;

	for (; start < end; start += KGC_WORD_BYTES)
		kinds[min_t(size_t, start / KGC_WORD_BYTES, VISITED_WORDS)] += kind;
}

static void check_visit(struct kunit *test, const struct descriptor *descriptor,
			const struct kgc_type_info *type, size_t from, size_t to)
{
	u8 seen[VISITED_WORDS + 1] = {}, expected[VISITED_WORDS + 1] = {};

	for (size_t word = from; word < to; word++)
		expected[word] = kind_by_definition(descriptor, word * KGC_WORD_BYTES);
	kgc_type_visit(type, from * KGC_WORD_BYTES, to * KGC_WORD_BYTES, seen, record);
	KUNIT_ASSERT_EQ_MSG(test, memcmp(seen, expected, sizeof(seen)), 0, "%s, words %zu to %zu",
			    type->name, from, to);
}

static void every_range_visits_exactly_its_slots(struct kunit *test)
{
	for (int i = 0; i < ARRAY_SIZE(accepted); i++) {
		const struct kgc_type_info *type = shape(test, accepted[i]);

		for (size_t to = 1; to <= VISITED_WORDS; to++)
			for (size_t from = 0; from < to; from++)
				check_visit(test, &accepted[i], type, from, to);
	}
}

static void slots_are_found_far_into_a_tail(struct kunit *test)
{
	for (int i = 0; i < ARRAY_SIZE(accepted); i++) {
		const struct kgc_type_info *type = shape(test, accepted[i]);

		for (size_t at = KGC_MAX_OBJECT_BYTES - 64; at < KGC_MAX_OBJECT_BYTES; at += 8)
			KUNIT_EXPECT_EQ(test, kgc_type_kind_at(type, at),
					kind_by_definition(&accepted[i], at));
	}
}

static struct kunit_case types_cases[] = {
	KUNIT_CASE(bad_descriptors_change_nothing),
	KUNIT_CASE(names_are_terminated_and_printable),
	KUNIT_CASE(interning_goes_by_content),
	KUNIT_CASE(only_numbers_in_use_have_a_type),
	KUNIT_CASE(sizes_must_fit_the_tail),
	KUNIT_CASE(every_range_visits_exactly_its_slots),
	KUNIT_CASE(slots_are_found_far_into_a_tail),
	{}
};

static struct kunit_suite types_suite = {
	.name = "kgc_types",
	.init = test_heap_init,
	.test_cases = types_cases,
};

kunit_test_suite(types_suite);
