/* SPDX-License-Identifier: MIT */
/*
 * The whole layout of a class: the slots that its own definition names, and those of its bases.
 */
#ifndef KGC_LAYOUT_HPP
#define KGC_LAYOUT_HPP

#include <initializer_list>
#include <utility>

#include "registry.hpp"

namespace kgc::detail {

/* A &struct kgc_type that is put together at run time. It points into itself. */
template <size_t capacity> struct built_layout {
	template <typename Fill> explicit built_layout(Fill fill) { fill(*this); }
	built_layout(const built_layout &) = delete;

	/* A class may name the slots of its bases again. */
	void add(const kgc_type &part, size_t offset) noexcept
	{
		for (uint32_t i = 0; i < part.nr_runs; i++) {
			kgc_slot_run run = part.runs[i];

			run.offset += static_cast<uint32_t>(offset);
			if (!run.count || !has(run))
				runs[type.nr_runs++] = run;
		}
		type.flags |= part.flags;
	}

	bool has(const kgc_slot_run &run) const noexcept
	{
		for (uint32_t i = 0; i < type.nr_runs; i++)
			if (runs[i].offset == run.offset && runs[i].count == run.count)
				return true;
		return false;
	}

	uint64_t cache = 0;
	kgc_slot_run runs[capacity] = {};
	kgc_type type = { nullptr, 0, 0, 0, 0, runs, &cache };
};

template <typename T, typename Base, typename = void> struct has_fixed_place : std::false_type {};
template <typename T, typename Base>
struct has_fixed_place<T, Base, std::void_t<decltype((T *)std::declval<Base *>())>> :
	std::true_type {};

/* A position means another class in each translation unit, so the linker must not merge these. */
namespace {

template <typename T, size_t n> struct inherited {
	using base = typename entry<position<n>>::type;
	static constexpr bool is_base = std::is_base_of_v<base, T> && !std::is_same_v<base, T>;
	using listed = decltype(entry<std::conditional_t<is_base, base, T>>::resolve());

	/* The first run of a definition is empty. */
	static constexpr size_t nr_runs = is_base ? listed::nr_runs : 0;

	template <typename Layout> static void add_to(Layout &layout, size_t offset) noexcept
	{
		if constexpr (nr_runs > 1) {
			static_assert(has_fixed_place<T, base>::value,
				      "kgc: a base class with slots is virtual or repeated");
			/* Only this kind of cast reaches a private base. Null would stay null. */
			T *object = reinterpret_cast<T *>(alignof(T));

			offset += kgc__address((base *)object) - alignof(T);
		}
		if constexpr (nr_runs > 0)
			layout.add(*listed::layout, offset);
	}
};

template <typename T, typename = std::make_index_sequence<nr_listed<key<T>>()>> struct layout_of;

template <typename T, size_t... n> struct layout_of<T, std::index_sequence<n...>> {
	using own = decltype(entry<T>::resolve());

	static constexpr size_t count_runs()
	{
		const size_t counts[] = { inherited<T, n>::nr_runs... };
		size_t total = own::nr_runs;

		for (size_t count : counts)
			total += count;
		return total;
	}

	static constexpr size_t nr_runs = count_runs();
	static constexpr bool inherits = nr_runs > own::nr_runs;

	/* The class's own runs come first, since the names of the fields are in that order. */
	template <typename Layout> static void add_to(Layout &layout, size_t offset) noexcept
	{
		layout.type.name = own::layout->name;
		layout.add(*own::layout, offset);
		for (auto add : { &inherited<T, n>::template add_to<Layout>... })
			add(layout, offset);
	}
};

/* The size instantiates a template, which may list itself. */
template <typename T> constexpr bool has_layout = is_listed<T, position<sizeof(T)>>::value;

} /* namespace */
} /* namespace kgc::detail */

#endif /* KGC_LAYOUT_HPP */
