// SPDX-License-Identifier: GPL-2.0
/*
 * Translation units and shared objects, however linked, share one heap, one
 * block for each thread and one number for each type.
 */
#include <dlfcn.h>

#include "lib/raw.h"
#include "lib/test.h"
#include "linkage/part.h"

#define LENGTH	3000

FIXTURE(part) {
	const struct part *part;
	void *library;
};

FIXTURE_VARIANT(part) {
	const char *file;
};

FIXTURE_VARIANT_ADD(part, translation_unit) { NULL };
FIXTURE_VARIANT_ADD(part, shared_object) { "part-plain.so" };
FIXTURE_VARIANT_ADD(part, symbolic) { "part-symbolic.so" };
FIXTURE_VARIANT_ADD(part, version_script) { "part-versioned.so" };
FIXTURE_VARIANT_ADD(part, own_thread_locals) { "part-tls.so" };

FIXTURE_SETUP(part)
{
	self->part = &kgc_test_part;
	if (!variant->file)
		return;
#ifdef STATIC_LINK
	SKIP(return, "a static program has no shared objects");
#else
	self->library = dlopen(variant->file, RTLD_NOW);
	ASSERT_NE(NULL, self->library)
		TH_LOG("%s", dlerror());
	self->part = dlsym(self->library, "kgc_test_part");
	ASSERT_NE(&kgc_test_part, self->part);
#endif
}

FIXTURE_TEARDOWN(part)
{
}

/* The program and the part take turns to allocate, and then to load. */
static void *take_turns(void *arg)
{
	const struct part *part = arg;
	struct node *list = NULL;
	uint64_t id = 0;

	for (uint64_t i = LENGTH; i; i -= 2) {
		struct node *node = new_node(i - 2);

		list = part->prepend(list);
		CHECK(list && !((header_of(list) ^ header_of(node)) & ~KGC_HEADER_SELF_FORWARDED));
		list->id = i - 1;
		kgc_store(&node->next, list);
		list = node;
		make_garbage(1);
	}
	CHECK(!part->collect());
	for (list = part->clone(list); list; id++) {
		CHECK(list->id == id);
		list = id % 2 ? kgc_load(&list->next) : part->next(list);
	}
	CHECK(id == LENGTH);
	return NULL;
}

TEST_F(part, joins_the_heap_unasked)
{
	make_heap(8 * MIB);
	take_turns((void *)self->part);
	EXPECT_EQ(1, heap_stats().threads);
	EXPECT_GT(heap_stats().objects_copied, 0);
	join_thread(start_thread(take_turns, (void *)self->part));
}

static int use_new_heap(void *part)
{
	make_heap(4 * MIB);
	/* Takes the number that the part has cached for its own type. */
	make_garbage(1);
	return !!take_turns(part);
}

TEST_F(part, makes_the_heap_and_forgets_it_in_a_child)
{
	struct child child;

	ASSERT_EQ(0, self->part->init(12 * MIB));
	take_turns((void *)self->part);
	EXPECT_EQ(12 * MIB, heap_stats().max_bytes);
	run_child(&child, use_new_heap, (void *)self->part);
	EXPECT_TRUE(child_succeeded(&child));
}

TEST_F(part, leaves_its_heap_and_objects_behind)
{
	struct node *node;

	ASSERT_EQ(0, self->part->init(8 * MIB));
	node = self->part->prepend(new_list(LENGTH, 1));
	ASSERT_TRUE(!self->library || !dlclose(self->library));
	recycle_heap();
	EXPECT_TRUE(list_intact(kgc_load(&node->next), LENGTH));
}

/* A library's first call may come after the program has shut itself in. */
TEST_F(part, joins_from_a_jail)
{
	char jail[] = "/dev/jail.XXXXXX";

	if (!getenv("KGC_MODULE"))
		SKIP(return, "only in a guest of kgc-vm");
	make_heap(8 * MIB);
	ASSERT_TRUE(mkdtemp(jail) && !chroot(jail));
	become_nobody();
	take_turns((void *)self->part);
}

#ifndef STATIC_LINK
static int lowest_free_descriptor(void)
{
	int fd = dup(STDERR_FILENO);

	CHECK(!close(fd));
	return fd;
}

static pthread_key_t lowest_free_key(void)
{
	pthread_key_t key;

	CHECK(!pthread_key_create(&key, NULL) && !pthread_key_delete(key));
	return key;
}

static void load_use_and_unload(const char *file)
{
	void *library = dlopen(file, RTLD_NOW);
	const struct part *part = dlsym(library, "kgc_test_part");

	CHECK(!part->init(8 * MIB) && !part->next(part->prepend(NULL)) && !dlclose(library));
}

TEST(reloading_leaks_no_descriptor_and_no_key)
{
	pthread_key_t key;
	int fd;

	/* musl unloads nothing, so there the first load keeps what it takes. */
	load_use_and_unload("part-tls.so");
	fd = lowest_free_descriptor();
	key = lowest_free_key();
	for (int i = 0; i < 3; i++)
		load_use_and_unload("part-tls.so");
	EXPECT_EQ(fd, lowest_free_descriptor());
	EXPECT_EQ(key, lowest_free_key());
}
#endif

TEST_HARNESS_MAIN
