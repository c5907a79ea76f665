/* SPDX-License-Identifier: MIT */
/*
 * The compiler's list of what KGC_DEFINE_TYPE() has defined so far in this translation unit.
 *
 * That macro may stand in any namespace, in a function or in extern "C", and more than once for
 * a class, so it can declare neither an overload nor a specialisation. Instead it instantiates
 * a template, which defines a friend function, whose return type is the entry. None of these
 * functions is ever called, so nothing of the list reaches the linker.
 */
#ifndef KGC_REGISTRY_HPP
#define KGC_REGISTRY_HPP

#include <type_traits>

#include "type.h"

namespace kgc::detail {

template <typename T, const kgc_type *defined, size_t runs> struct definition {
	using type = T;
	static constexpr const kgc_type *layout = defined;
	static constexpr size_t nr_runs = runs;

	static definition resolve();
};

/* A class is listed as soon as it is instantiated, but its offsets are known only later. */
template <typename T> struct class_definition {
	using type = T;

	static auto resolve() { return T::kgc__layout(); }
};

#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif

/* Each definition is listed under its class, and under its position. */
template <typename Key> struct key {
	friend auto entry_for(key);
};

#pragma GCC diagnostic pop

template <size_t n> struct position;

template <typename Key, typename Definition> struct add_entry {
	friend auto entry_for(key<Key>) { return Definition(); }
};

template <typename Key> using entry = decltype(entry_for(key<Key>()));

/* The compiler remembers each answer, so every question names a different Asker. */
template <typename Key, typename Asker, typename = void> struct is_listed : std::false_type {};
template <typename Key, typename Asker>
struct is_listed<Key, Asker, std::void_t<entry<Key>>> : std::true_type {};

/* The length of the list, by bisection. A heap has fewer than 2^16 types. */
template <typename Asker, size_t known = 0, size_t step = 1 << 15> constexpr size_t nr_listed()
{
	if constexpr (!step)
		return known;
	else if constexpr (is_listed<position<known + step - 1>, Asker>::value)
		return nr_listed<Asker, known + step, step / 2>();
	else
		return nr_listed<Asker, known, step / 2>();
}

/* The first definition for a class is the one that counts. */
template <typename Definition, bool = is_listed<typename Definition::type, Definition>::value>
struct enlist {};

template <typename Definition> struct enlist<Definition, false> :
	add_entry<position<nr_listed<Definition>()>, Definition>,
	add_entry<typename Definition::type, Definition> {};

} /* namespace kgc::detail */

#define KGC__DEFINITION(name, T) \
	::kgc::detail::definition<T, &name, sizeof(name##_kgc_runs) / sizeof(kgc_slot_run)>
#define KGC__ENLIST(...)	static_assert(sizeof(::kgc::detail::enlist<__VA_ARGS__>) != 0)

#undef KGC__BIND
#define KGC__BIND(name, T)	; KGC__ENLIST(KGC__DEFINITION(name, T))

/*
 * KGC_DEFINE_TYPE() without the name, inside a class. It reaches private members, and serves
 * every instance of a template. Nothing calls the function, so gcc would drop its variables.
 */
#define KGC_CLASS_LAYOUT(...) \
	friend struct ::kgc::detail::class_definition<KGC__FIRST(__VA_ARGS__, 0)>; \
	[[gnu::used]] static auto kgc__layout() \
	{ \
		KGC_DEFINE_TYPE(kgc__type, __VA_ARGS__); \
		return KGC__DEFINITION(kgc__type, KGC__FIRST(__VA_ARGS__, 0))(); \
	} \
	KGC__ENLIST(::kgc::detail::class_definition<KGC__FIRST(__VA_ARGS__, 0)>)

#endif /* KGC_REGISTRY_HPP */
