// SPDX-License-Identifier: GPL-2.0
/*
 * kgc::make(): layouts, constructors, classes that must not move, and destructors.
 */
#include <memory>
#include <string>

#include "cases.hpp"

/* Returns @many objects from @create, after they have had every chance to move. */
template <typename Create> static auto shaken(Create create)
{
	kgc::vector<kgc::ref<std::remove_pointer_t<decltype(create(0))>>> all;

	apart([&] {
		for (long i = 0; i < many; i++) {
			all.push_back(create(i));
			kgc::make<node>(-1);
		}
	});
	shake();
	return all;
}

namespace one {
struct item {
	kgc::ref<node> first;
	long number;
};

KGC_DEFINE_TYPE(item_type, item, first);
KGC_DEFINE_TYPE(the_same_again, item, first);
}

namespace two {
struct item {
	long number;
	kgc::ref<node> second[2];
};
}

extern "C" {
KGC_DEFINE_TYPE(other_item_type, two::item, second);
}

CASE(layouts_are_found_in_any_namespace)
{
	auto ones = shaken([](long i) { return kgc::make<one::item>(kgc::make<node>(i), i); });
	auto twos = shaken([](long i) {
		two::item *item = kgc::make<two::item>(i);

		item->second[1] = kgc::make<node>(i);
		return item;
	});

	for (long i = 0; i < many; i++) {
		CHECK(ones[i]->first->number == i && ones[i]->number == i);
		CHECK(!twos[i]->second[0] && twos[i]->second[1]->number == i);
	}
}

struct record {
	kgc::ref<node> nodes[2];
	int small;
	struct {
		kgc::ref<const node> constant;
		double real;
	} inner;
};

KGC_DEFINE_TYPE(record_type, record, nodes, inner.constant);

/* It learns where it is. */
struct witness {
	witness() noexcept : place(hide(this)) {}
	template <typename T> witness(T) noexcept : place(hide(this)) {}

	uintptr_t place;
};

struct witnessed {
	kgc::ref<node> first;
	witness second;
};

KGC_DEFINE_TYPE(witnessed_type, witnessed, first);

CASE(an_aggregate_with_all_its_members_is_made_in_one_step)
{
	static_assert(kgc::detail::has_draft<record, node *, std::nullptr_t, char,
					     kgc::ref<node> &, double>());
	auto all = shaken([](long i) {
		node *head = kgc::make<node>(i, kgc::make<node>(-i));

		return kgc::make<record>(head, nullptr, 'k', head->next, i / 2.0);
	});

	for (long i = 0; i < many; i++) {
		CHECK(all[i]->nodes[0]->number == i && !all[i]->nodes[1] && all[i]->small == 'k');
		CHECK(all[i]->inner.constant->number == -i && all[i]->inner.real == i / 2.0);
	}
}

CASE(a_member_with_a_constructor_is_made_in_place)
{
	witnessed *object = kgc::make<witnessed>(nullptr, 1);

	CHECK(reveal(object->second.place) == &object->second);
	object = kgc::make<witnessed>(nullptr);
	CHECK(reveal(object->second.place) == &object->second);
}

class left {
public:
	explicit left(long i) : hidden(kgc::make<node>(i)) {}
	long from_left() const { return hidden->number; }

private:
	kgc::ref<node> hidden;

	KGC_CLASS_LAYOUT(left, hidden);
};

struct right {
	virtual long sum() const { return shown->number; }

	kgc::ref<node> shown;
};

KGC_DEFINE_TYPE(right_type, right, shown);

struct middle : private left, right {
	using left::from_left;
	using left::left;
};

struct both : middle {
	explicit both(long i) : middle(i), own(kgc::make<node>(2 * i)) { shown = own->next = own; }
	long sum() const override { return from_left() + right::sum() + own->number; }

	kgc::ref<node> own;
};

KGC_DEFINE_TYPE(both_type, both, own, shown);

CASE(a_class_inherits_the_slots_of_its_bases)
{
	auto all = shaken([](long i) -> right * { return kgc::make<both>(i); });

	for (long i = 0; i < many; i++)
		CHECK(all[i]->sum() == 5 * i);
	CHECK(!(both_type.flags & KGC_TYPE_IMMOBILE));
}

template <typename T, int size> struct boxes {
	KGC_CLASS_LAYOUT(boxes, items);

	kgc::ref<T> items[size];
};

template <typename T> struct crate : boxes<T, 3> {
	KGC_CLASS_LAYOUT(crate);
};

/* Nothing but make() needs the class or its base to be complete. */
static void *new_crate()
{
	return kgc::make<crate<long>>();
}

CASE(a_base_is_found_if_make_is_what_instantiates_it)
{
	const kgc_ioc_type *layout = kgc__layout_of(new_crate());

	CHECK(layout->nr_runs == 1);
}

CASE(a_template_has_one_layout_for_all_its_instances)
{
	auto all = shaken([](long i) {
		auto outer = kgc::make<boxes<crate<node>, 1>>();

		outer->items[0] = kgc::make<crate<node>>();
		outer->items[0]->items[2] = kgc::make<node>(i);
		return outer;
	});

	for (long i = 0; i < many; i++)
		CHECK(all[i]->items[0]->items[2]->number == i);
}

struct with_slots {
	explicit with_slots(long i) : value{}, number(i) {}

	KGC_REF(node) next;
	KGC_VALUE value;
	alignas(16) long number;
};

KGC_DEFINE_TYPE(with_slots_type, with_slots, next, value);

CASE(a_class_with_the_slots_of_c_may_have_a_constructor)
{
	auto all = shaken([](long i) { return kgc::make<with_slots>(i); });

	for (long i = 0; i < many; i++)
		CHECK(all[i]->number == i && !kgc_load(&all[i]->next) && hide(all[i]) % 16 == 15);
	CHECK(!(with_slots_type.flags & KGC_TYPE_IMMOBILE));
}

struct person {
	kgc::ref<node> friends;
	std::string name;
	std::shared_ptr<int> token;
};

KGC_DEFINE_TYPE(person_type, person, friends);

CASE(a_short_string_stays_whole)
{
	auto made = shaken([](long i) {
		return kgc::make<person>(kgc::make<node>(i), std::to_string(i), nullptr);
	});
	auto placed = shaken([](long i) {
		return new (kgc_new(&person_type)) person{ nullptr, std::to_string(i), nullptr };
	});

	CHECK(!kgc::run_destructors());
	for (long i = 0; i < many; i++) {
		CHECK(made[i]->name.data() - reinterpret_cast<char *>(made[i].get()) < 64);
		CHECK(made[i]->name == std::to_string(i) && made[i]->friends->number == i);
		CHECK(placed[i]->name == std::to_string(i));
	}
}

static void drop_people(const std::shared_ptr<int> &token)
{
	apart([&] {
		for (int i = 0; i < many; i++)
			kgc::make<person>(nullptr, std::string(100, 'x'), token);
	});
	shake();
}

CASE(dead_objects_are_destroyed_on_request)
{
	auto token = std::make_shared<int>();
	long before;

	drop_people(token);
	before = token.use_count();
	CHECK(static_cast<long>(kgc::run_destructors()) == before - token.use_count());
	CHECK(token.use_count() <= 1 + strays);
}

CASE(dead_objects_are_destroyed_by_later_ones)
{
	auto token = std::make_shared<int>();

	drop_people(token);
	drop_people(nullptr);
	CHECK(token.use_count() <= 1 + strays);
	CHECK(!kgc_next_finalized());
}

CASE(a_forked_child_destroys_its_own_objects)
{
	struct child child;

	drop_people(nullptr);
	run_child(&child, [](void *) {
		CHECK(throws<std::system_error>([] { kgc::make<node>(1); }));
		make_heap(16 * MIB);
		dead_objects_are_destroyed_on_request();
		return 0;
	}, nullptr);
	CHECK(child_succeeded(&child));
}

CASE(a_child_with_a_copy_destroys_what_it_has_inherited)
{
	struct kgc_config config = {};
	auto token = std::make_shared<int>();
	struct child child = {};

	config.fork = KGC_FORK_COPY;
	CHECK(!kgc_init(&config));
	drop_people(token);
	run_child(&child, [](void *arg) -> int {
		kgc::run_destructors();
		return static_cast<std::shared_ptr<int> *>(arg)->use_count() > 1 + strays;
	}, &token);
	CHECK(child_succeeded(&child));
}

static int constructed, destroyed;

struct fussy {
	explicit fussy(bool refuses) : witness(kgc::make<node>(42))
	{
		if (refuses)
			throw std::invalid_argument("no");
		constructed++;
	}

	~fussy()
	{
		CHECK(witness->number == 42);
		kgc::make<person>();
		destroyed++;
	}

	kgc::ref<node> witness;
	char odd[3] = {};
};

KGC_DEFINE_TYPE(fussy_type, fussy, witness);

CASE(only_finished_objects_are_destroyed_and_only_once)
{
	apart([] {
		for (int i = 0; i < many; i++) {
			kgc::make<fussy>(false);
			CHECK(throws<std::invalid_argument>([] { kgc::make<fussy>(true); }));
		}
	});
	for (int round = 0; round < 2; round++) {
		shake();
		kgc::run_destructors();
	}
	CHECK(constructed == many && destroyed <= many && destroyed >= many - strays);
}

struct bulky {
	~bulky() { destroyed++; }

	char bytes[MIB];
};

KGC_DEFINE_TYPE(bulky_type, bulky);

CASE(a_full_heap_throws_but_not_while_it_holds_dead_objects)
{
	std::vector<kgc::root<bulky>> kept;

	CHECK(throws<std::bad_alloc>([&] {
		for (;;)
			kept.push_back(kgc::make<bulky>());
	}));
	CHECK(kept.size() >= 8 && !destroyed);
	kept.clear();
	scrub_stack();
	CHECK(kgc::make<bulky>() && destroyed);
}

struct buffer {
	buffer() = default;
	buffer(const buffer &) {}

	char bytes[8] = {};
	char *cursor = bytes;
};

KGC_DEFINE_TYPE(buffer_type, buffer);

CASE(a_class_with_its_own_copy_stays_in_place)
{
	for (buffer *each : shaken([](long) { return kgc::make<buffer>(); }))
		CHECK(each->cursor == each->bytes);
}

struct careless {
	char bytes[8] = {};
	char *cursor = bytes;
};

KGC_DEFINE_TYPE(careless_type, careless);

ABORTING_CASE(a_class_that_points_into_itself_is_refused, "careless points into itself")
{
	kgc::make<careless>();
}

struct declared : careless {};
struct heir : declared {};

KGC_DEFINE_TYPE_WITH(declared_type, KGC_TYPE_IMMOBILE, declared);
KGC_DEFINE_TYPE(heir_type, heir);

CASE(immobility_is_inherited)
{
	for (heir *each : shaken([](long) { return kgc::make<heir>(); }))
		CHECK(each->cursor == each->bytes);
}
