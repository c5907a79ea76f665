// SPDX-License-Identifier: GPL-2.0
/*
 * The geometry of a heap, references and headers.
 */
#include "fixture.h"

static const size_t sizes[] = {
	KGC_MIN_HEAP_BYTES, KGC_MIN_HEAP_BYTES + 1, 96 * SZ_1M, SZ_1G, KGC_MAX_HEAP_BYTES,
};

static struct kgc_layout layout_for(size_t max_bytes)
{
	struct kgc_layout layout = {};

	kgc_layout_init(&layout, max_bytes, SIZE_MAX, false);
	layout.base = kgc_addr_in(BIT_ULL(47) - kgc_layout_alignment(&layout));
	return layout;
}

static void parts_of_the_file_do_not_overlap(struct kunit *test)
{
	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct kgc_layout layout = layout_for(sizes[i]);
		size_t cards = layout.heap_bytes >> KGC_CARD_SHIFT;

		KUNIT_EXPECT_TRUE(test, is_power_of_2(layout.heap_bytes));
		KUNIT_EXPECT_GE(test, layout.heap_bytes, sizes[i]);
		KUNIT_EXPECT_GE(test, kgc_layout_cards(&layout, 0), layout.heap_bytes);
		KUNIT_EXPECT_GE(test, kgc_layout_cards(&layout, 1) - kgc_layout_cards(&layout, 0),
				cards);
		KUNIT_EXPECT_GE(test, layout.threads_offset, kgc_layout_cards(&layout, 1) + cards);
		KUNIT_EXPECT_GE(test, layout.tables_offset - layout.threads_offset,
				KGC_MAX_THREADS * KGC_THREAD_BYTES);
		KUNIT_EXPECT_TRUE(test, PAGE_ALIGNED(layout.tables_offset | layout.tables_bytes));
	}
}

static void regions_suit_the_formats(struct kunit *test)
{
	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct kgc_layout layout = layout_for(sizes[i]);
		size_t limit = kgc_layout_small_limit(&layout);

		KUNIT_EXPECT_LE(test, layout.region_bytes / KGC_WORD_BYTES,
				BIT(KGC_ENTRY_WORD_BITS));
		KUNIT_EXPECT_GE(test, limit, KGC_HEADER_BYTES + KGC_INLINE_BYTES);
		KUNIT_EXPECT_LE(test, limit - KGC_HEADER_BYTES, KGC_HEADER_SIZE_MASK);
		/* A heap full of the smallest large objects must not run out of addresses. */
		KUNIT_EXPECT_LE(test, sizes[i] / limit, layout.heap_bytes / layout.region_bytes);
	}
}

static void colours_are_clear_of_addresses_and_tags(struct kunit *test)
{
	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct kgc_layout layout = layout_for(sizes[i]);
		u64 young = kgc_colours(&layout, KGC_YOUNG), old = kgc_colours(&layout, KGC_OLD);

		KUNIT_EXPECT_EQ(test, young & old, 0);
		KUNIT_EXPECT_EQ(test, young | old, kgc_all_colours(&layout));
		KUNIT_EXPECT_EQ(test, (young | old) & ~KGC_REF_BITS, 0);
		KUNIT_EXPECT_EQ(test, (young | old) &
				kgc_addr_bits(kgc_address_of(&layout, layout.heap_bytes - 1)), 0);
		KUNIT_EXPECT_EQ(test, hweight64(kgc_first_colours(&layout) & young), 1);
		KUNIT_EXPECT_EQ(test, hweight64(kgc_first_colours(&layout) & old), 1);
	}
}

static void references_keep_their_object_in_every_colour(struct kunit *test)
{
	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct kgc_layout layout = layout_for(sizes[i]);
		unsigned long last = layout.heap_bytes - KGC_MIN_OBJECT_BYTES;

		for (u64 mix = 0; mix < 16; mix++) {
			unsigned long object = mix % 2 ? last : 0;
			kgc_ref_t ref = kgc_ref_to(&layout, object, mix * layout.heap_bytes);
			u64 tagged = kgc_ref_bits(ref) | ~KGC_REF_BITS;

			KUNIT_EXPECT_EQ(test, kgc_ref_object(&layout, ref), object);
			KUNIT_EXPECT_EQ(test, kgc_ref_object(&layout, kgc_ref_in(tagged)), object);
		}
	}
}

static void addresses_outside_name_no_object(struct kunit *test)
{
	struct kgc_layout layout = layout_for(SZ_64M);
	const kgc_addr_t outside[] = {
		0, layout.base, kgc_address_of(&layout, layout.heap_bytes + 8), kgc_addr_in(U64_MAX)
	};

	for (int i = 0; i < ARRAY_SIZE(outside); i++)
		KUNIT_EXPECT_GE(test, kgc_object_at(&layout, outside[i]), layout.heap_bytes);
}

static void tagging_tells_references_from_immediates(struct kunit *test)
{
	const struct kgc_tagging boxed = { 0xfffc, 0xfff8, BIT(0) | BIT(5) }, none = {};

	KUNIT_EXPECT_TRUE(test, kgc_is_tagged_ref(&boxed, 0xfff8000000001000));
	KUNIT_EXPECT_TRUE(test, kgc_is_tagged_ref(&boxed, 0xfffb000000001005));
	KUNIT_EXPECT_FALSE(test, kgc_is_tagged_ref(&boxed, 0xfff8000000001001));
	KUNIT_EXPECT_FALSE(test, kgc_is_tagged_ref(&boxed, 0xfffc000000001000));
	KUNIT_EXPECT_FALSE(test, kgc_is_tagged_ref(&boxed, 0xfff8000000000005));
	KUNIT_EXPECT_FALSE(test, kgc_is_tagged_ref(&none, 0x1000));
}

static void header_fields_do_not_disturb_each_other(struct kunit *test)
{
	u64 small = kgc_header(KGC_MAX_TYPES, KGC_HEADER_SIZE_MASK, false);
	u64 large = kgc_header(1, KGC_MAX_OBJECT_BYTES, true);

	KUNIT_EXPECT_EQ(test, small & (KGC_HEADER_LARGE | KGC_HEADER_SELF_FORWARDED), 0);
	small |= KGC_HEADER_SELF_FORWARDED | U64_MAX << KGC_HEADER_HASH_SHIFT;
	KUNIT_EXPECT_EQ(test, kgc_header_type(small), KGC_MAX_TYPES);
	KUNIT_EXPECT_EQ(test, kgc_header_payload(small, false), KGC_HEADER_SIZE_MASK);
	KUNIT_EXPECT_EQ(test, kgc_header_type(large), 1);
	KUNIT_EXPECT_EQ(test, kgc_header_payload(large, true), KGC_MAX_OBJECT_BYTES);
}

static void objects_are_padded_to_words(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, kgc_object_bytes(0), 16);
	KUNIT_EXPECT_EQ(test, kgc_object_bytes(8), 16);
	KUNIT_EXPECT_EQ(test, kgc_object_bytes(9), 24);
}

static struct kunit_case layout_cases[] = {
	KUNIT_CASE(parts_of_the_file_do_not_overlap),
	KUNIT_CASE(regions_suit_the_formats),
	KUNIT_CASE(colours_are_clear_of_addresses_and_tags),
	KUNIT_CASE(references_keep_their_object_in_every_colour),
	KUNIT_CASE(addresses_outside_name_no_object),
	KUNIT_CASE(tagging_tells_references_from_immediates),
	KUNIT_CASE(header_fields_do_not_disturb_each_other),
	KUNIT_CASE(objects_are_padded_to_words),
	{}
};

static struct kunit_suite layout_suite = {
	.name = "kgc_layout",
	.test_cases = layout_cases,
};

kunit_test_suite(layout_suite);
