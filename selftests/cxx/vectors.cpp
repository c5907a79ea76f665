// SPDX-License-Identifier: GPL-2.0
/*
 * kgc::vector.
 */
#include <algorithm>

#include "cases.hpp"

struct tree {
	kgc::vector<kgc::ref<tree>> children;
	kgc::vector<kgc::vector<char>> rows;
};

KGC_DEFINE_TYPE(tree_type, tree, children, rows);

static tree *grow(int depth)
{
	tree *parent = kgc::make<tree>();

	for (int i = 0; i < depth; i++) {
		parent->children.push_back(grow(depth - 1));
		parent->rows.emplace_back(i, 'a');
	}
	return parent;
}

static bool has_depth(const tree *parent, size_t depth)
{
	bool right = parent->children.size() == depth;

	for (size_t i = 0; right && i < depth; i++)
		right = has_depth(parent->children[i], depth - 1) &&
			std::count(parent->rows[i].begin(), parent->rows[i].end(), 'a') == long(i);
	return right;
}

CASE(vectors_nest_in_objects_and_in_each_other)
{
	tree *top = grow(5), *copy = kgc::make<tree>(*top);

	top->rows[4].clear();
	shake();
	CHECK(has_depth(copy, 5) && !has_depth(top, 5));
	CHECK(!(tree_type.flags & KGC_TYPE_IMMOBILE));
}

struct entry {
	alignas(16) long key;
	kgc::ref<node> value;
};

KGC_DEFINE_TYPE(entry_type, entry, value);

static entry entry_for(long key)
{
	return { key, kgc::make<node>(key) };
}

CASE(a_vector_does_what_the_standard_one_does_while_cycles_run)
{
	kgc::vector<entry> ours;
	std::vector<long> model;
	collector cycles;
	uint64_t state = 1;

	collector_start(&cycles, 2);
	for (size_t step = 0; step < scaled(1500, 300); step++) {
		long key = next_random(&state) % 1000, at = key % (model.size() + 1);
		long end = std::min<long>(at + key % 3, model.size());

		switch (next_random(&state) % 8) {
		case 0:
			CHECK(ours.insert(ours.begin() + at, entry_for(key))->key == key);
			model.insert(model.begin() + at, key);
			break;
		case 1:
			ours.erase(ours.begin() + at, ours.begin() + end);
			model.erase(model.begin() + at, model.begin() + end);
			break;
		case 2:
			std::sort(ours.begin(), ours.end(),
				  [](const entry &a, const entry &b) { return a.key < b.key; });
			std::sort(model.begin(), model.end());
			break;
		case 3:
			ours.resize(model.size() - model.size() / 8 + 2, entry_for(key));
			model.resize(model.size() - model.size() / 8 + 2, key);
			ours.shrink_to_fit();
			ours.push_back(ours.front());
			model.push_back(model.front());
			break;
		default:
			ours.push_back(entry_for(key));
			model.push_back(key);
		}
		CHECK(ours.size() == model.size() && hide(ours.data()) % 16 == 15);
		for (size_t i = 0; i < model.size(); i++)
			CHECK(ours[i].key == model[i] && ours[i].value->number == model[i]);
	}
	collector_stop(&cycles);
}

CASE(removed_elements_keep_nothing_alive)
{
	watcher *watch = kgc::make<watcher>();
	kgc::vector<kgc::ref<node>> nodes;

	/* Otherwise one stale word could keep an outgrown array, and so most of the nodes. */
	nodes.reserve(many);
	apart([&] {
		for (auto &weak : watch->at)
			kgc_store_weak(&weak, nodes.emplace_back(kgc::make<node>(1)).get());
	});
	nodes.erase(nodes.begin(), nodes.begin() + many / 2);
	shake();
	CHECK(watch->survivors() >= many / 2 && watch->survivors() <= many / 2 + strays);
	nodes.clear();
	shake();
	CHECK(watch->survivors() <= strays && nodes.capacity() == many);
}

CASE(a_vector_is_unchanged_by_a_failure)
{
	kgc::vector<short> numbers = { 1, 2, 3 };

	CHECK(throws<std::out_of_range>([&] { numbers.at(3); }));
	CHECK(throws<std::bad_alloc>([&] { numbers.reserve(SIZE_MAX); }));
	CHECK(throws<std::bad_alloc>([&] { numbers.resize(64 * MIB); }));
	numbers.pop_back();
	numbers.resize(3);
	CHECK(numbers.size() == 3 && numbers.at(1) == 2 && numbers.back() == 0);
}
