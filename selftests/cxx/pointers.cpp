// SPDX-License-Identifier: GPL-2.0
/*
 * kgc::ref, kgc::base_ref and kgc::root.
 */
#include <map>
#include <optional>
#include <thread>
#include <ucontext.h>
#include <unordered_set>

#include "cases.hpp"

static node *new_list(long length)
{
	node *list = nullptr;

	while (length)
		list = kgc::make<node>(--length, list);
	return list;
}

static bool counts_to(const node *list, long length)
{
	long seen = 0;

	for (; list && list->number == seen; list = list->next)
		seen++;
	return !list && seen == length;
}

CASE(a_ref_follows_its_object)
{
	node *list = new_list(many);

	shake();
	CHECK(counts_to(list, many));
	CHECK(heap_stats().objects_copied >= many - strays);
}

static kgc::ref<node> second(kgc::ref<node> list)
{
	return list ? list->next : nullptr;
}

CASE(a_ref_has_the_syntax_of_a_pointer)
{
	node *list = new_list(3), *last = list->next->next;
	kgc::ref<const node> constant = list->next;
	kgc::ref<void> untyped = list;

	CHECK((*list->next).number == 1 && list->next[0].number == 1);
	CHECK(!last->next && last->next == nullptr && nullptr != list->next && last->next == NULL);
	CHECK(list->next != last && list->next == constant && untyped == list);
	CHECK(second(second(list)) == last && !second(nullptr));
	CHECK((last->next ? last->next : list->next) == constant);
	CHECK(kgc_load(&list->next) == constant && kgc_cas(&last->next, nullptr, list));
	std::swap(list->next, last->next);
	shake();
	CHECK(list->next == list && last->next->number == 1);
	list->next = last->next = NULL;
	CHECK(!list->next && !last->next);
}

CASE(copies_in_locals_keep_their_objects)
{
	node *list = new_list(many + 1);
	kgc::ref<node> copies[many];

	apart([&] {
		int count = 0;

		for (auto at = list->next; at; at = at->next)
			copies[count++] = at;
		for (auto &copy : copies)
			copy->next = nullptr;
		list->next = nullptr;
	});
	shake();
	shake();
	for (int i = 0; i < many; i++)
		CHECK(copies[i]->number == i + 1);
}

CASE(a_ref_is_the_first_thing_that_a_thread_touches)
{
	kgc::root<node> shared = kgc::make<node>(0);
	node *object = shared;

	CHECK(!kgc_pin(object));
	std::thread([object] { object->next = object; }).join();
	CHECK(!kgc_unpin(object));
	apart([&] { object->next->next = kgc::make<node>(7); });
	std::thread([&shared] {
		auto copy = shared->next;

		shake();
		CHECK(copy->number == 7);
	}).join();
}

static void copy_in_coroutine()
{
	auto copy = new_list(2)->next;

	collect_full(1);
	CHECK(copy->number == 1);
}

CASE(a_coroutine_may_have_refs_in_its_locals)
{
	std::vector<char> memory(256 * KIB);
	ucontext_t caller, callee;
	kgc_stack stack;

	CHECK(!getcontext(&callee));
	callee.uc_stack.ss_sp = memory.data();
	callee.uc_stack.ss_size = memory.size();
	callee.uc_link = &caller;
	makecontext(&callee, copy_in_coroutine, 0);
	CHECK(!kgc_stack_register(&stack, memory.data(), memory.size()));
	CHECK(!kgc_stack_enter(&stack));
	CHECK(!swapcontext(&caller, &callee));
	CHECK(!kgc_stack_unregister(&stack));
}

ABORTING_CASE(a_ref_in_a_standard_container_is_refused, "use kgc::root")
{
	std::vector<kgc::ref<node>> refs(3);

	refs[0] = kgc::make<node>(1);
}

ABORTING_CASE(a_ref_in_a_global_is_refused, "use kgc::root")
{
	static kgc::ref<node> global;

	global = kgc::make<node>(1);
}

struct named {
	virtual long name() const = 0;
};

struct sized {
	virtual long size() const = 0;
};

struct plain {
	long weight = 5;
};

struct thing : named, sized, plain {
	explicit thing(long value) : number(value) {}
	long name() const override { return number; }
	long size() const override { return -number; }

	long number;
};

KGC_DEFINE_TYPE(thing_type, thing);

struct views {
	kgc::base_ref<sized> as_sized;
	kgc::base_ref<plain> as_plain;
	kgc::ref<named> as_named;
	long after = 3;
};

KGC_DEFINE_TYPE(views_type, views, as_sized, as_plain, as_named);

CASE(a_base_may_lie_anywhere_in_its_object)
{
	std::vector<kgc::root<plain>> roots;
	kgc::vector<kgc::ref<views>> all;

	apart([&] {
		for (long i = 0; i < many; i++) {
			sized *only_base = kgc::make<thing>(i);
			kgc::ref<thing> whole = kgc::make<thing>(i);

			all.push_back(kgc::make<views>(only_base, whole, kgc::make<thing>(i)));
			roots.push_back(kgc::make<thing>(i));
		}
	});
	shake();
	for (long i = 0; i < many; i++) {
		kgc::root<plain> converted = all[i]->as_plain;

		CHECK(all[i]->as_sized->size() == -i && all[i]->as_named->name() == i);
		CHECK(static_cast<thing *>(all[i]->as_plain)->number == i && all[i]->after == 3);
		CHECK(static_cast<thing *>(roots[i])->number == i && roots[i]->weight == 5);
		CHECK(converted == all[i]->as_plain && converted.object() != converted.get());
	}
	all[0]->as_sized = nullptr;
	CHECK(!all[0]->as_sized);
}

ABORTING_CASE(a_ref_refuses_a_later_base, "kgc::base_ref")
{
	kgc::ref<plain> base = kgc::make<thing>(1);

	CHECK(base);
}

ABORTING_CASE(a_ref_refuses_a_later_base_that_was_converted_already, "kgc::base_ref")
{
	sized *converted = kgc::make<thing>(1);
	kgc::ref<sized> base = converted;

	CHECK(base);
}

static kgc::root<node> global_root;

CASE(roots_work_in_globals_and_containers)
{
	std::unordered_set<kgc::root<node>> set;
	std::map<long, kgc::root<node>> map;
	std::vector<kgc::root<node>> vector;

	apart([&] {
		global_root = new_list(many);
		for (long i = 0; i < many; i++) {
			vector.insert(vector.begin(), kgc::make<node>(many - 1 - i));
			set.insert(vector.front());
			map[i] = kgc::make<node>(i);
		}
	});
	shake();
	CHECK(counts_to(global_root, many));
	for (long i = 0; i < many; i++)
		CHECK(vector[i]->number == i && map[i]->number == i && set.count(vector[i]));
	CHECK(heap_stats().objects_copied >= 3 * many - strays);
}

CASE(a_root_lets_go_when_it_is_destroyed_or_assigned)
{
	watcher *watch = kgc::make<watcher>();
	std::vector<kgc::root<node>> roots;

	apart([&] {
		for (auto &weak : watch->at)
			kgc_store_weak(&weak, roots.emplace_back(kgc::make<node>(1)).get());
	});
	roots.resize(many / 2);
	for (auto &root : roots)
		root = nullptr;
	shake();
	CHECK(watch->survivors() <= strays);
}

CASE(a_root_travels_in_an_exception)
{
	std::exception_ptr saved;

	apart([&] {
		try {
			throw kgc::root<node>(new_list(many));
		} catch (...) {
			saved = std::current_exception();
		}
	});
	shake();
	try {
		std::rethrow_exception(saved);
	} catch (const kgc::root<node> &thrown) {
		CHECK(counts_to(thrown, many));
	}
}

CASE(a_forked_child_may_destroy_a_root)
{
	std::optional<kgc::root<node>> root = kgc::make<node>(1);
	struct child child;

	run_child(&child, [](void *copy) {
		static_cast<decltype(root) *>(copy)->reset();
		return 0;
	}, &root);
	CHECK(child_succeeded(&child));
}
