/* SPDX-License-Identifier: MIT */
/*
 * Constructing objects in the heap.
 */
#ifndef KGC_MAKE_HPP
#define KGC_MAKE_HPP

#include <new>
#include <utility>

#include "alloc.h"
#include "destructors.hpp"
#include "draft.hpp"
#include "layout.hpp"

namespace kgc {
namespace detail {

template <typename T> constexpr bool needs_destructor = !std::is_trivially_destructible_v<T>;

template <typename T> static const kgc_type *object_type()
{
	using whole = layout_of<T>;

	if constexpr (!whole::inherits && !needs_destructor<T>) {
		return whole::own::layout;
	} else {
		static built_layout<whole::nr_runs> built([](auto &layout) {
			whole::add_to(layout, 0);
			layout.type.fixed_bytes =
				needs_destructor<T> ? (sizeof(T) + 7) / 8 * 8 + sizeof(destructor) :
						      sizeof(T);
		});

		return &built.type;
	}
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* Before C++20, parentheses do not initialise an aggregate. */
template <typename T, typename... Args> T *construct(void *place, Args &&...args)
{
	if constexpr (std::is_aggregate_v<T> && !std::is_constructible_v<T, Args...>)
		return ::new (place) T{ std::forward<Args>(args)... };
	else
		return ::new (place) T(std::forward<Args>(args)...);
}

#pragma GCC diagnostic pop

/* A slot that leads to its own object has colours, so it is not taken for such a pointer. */
[[gnu::cold]] inline void refuse_self_pointer(const kgc_type *type, const void *object) noexcept
{
	const kgc__cell *cells = static_cast<const kgc__cell *>(object);

	for (size_t i = 0; i < type->fixed_bytes / 8 && !(type->flags & KGC_TYPE_IMMOBILE); i++)
		if (KGC__READ(cells[i].word) - kgc__address(object) < type->fixed_bytes)
			misuse(type->name,
			       "points into itself, so it must be defined with KGC_TYPE_IMMOBILE");
}

/* The compiler cannot see every class that is unsafe to move, so look at the first of each. */
template <typename T> void inspect_first(const kgc_type *type, const T *object) noexcept
{
	static bool inspected;

	if (KGC__UNLIKELY(!KGC__READ(inspected))) {
		KGC__WRITE(inspected, true);
		refuse_self_pointer(type, object);
	}
}

/* Dead objects keep their memory until they are destroyed, so that comes before giving up. */
[[gnu::cold]] inline void *allocate_again(const kgc_type *type)
{
	void *object = nullptr;
	int err = errno;

	while (!object && err == ENOMEM && run_destructors()) {
		object = kgc_new(type);
		err = errno;
	}
	if (!object)
		fail(-err);
	return object;
}

template <typename T, typename... Args> T *make_in_place(const kgc_type *type, Args &&...args)
{
	void *place;
	T *object;

	if constexpr (needs_destructor<T>)
		destroy_batch();
	place = kgc_new(type);
	if (KGC__UNLIKELY(!place))
		place = needs_destructor<T> ? allocate_again(type) : allocated(place);
	object = construct<T>(place, std::forward<Args>(args)...);
	if constexpr (needs_destructor<T>)
		destroy_when_dead(object, [](void *dead) noexcept { static_cast<T *>(dead)->~T(); });
	else
		inspect_first(type, object);
	return object;
}

} /* namespace detail */

/*
 * Allocates a T and constructs it from @args. If T has a destructor, the object never moves, and
 * after it has died a later make() of any such class destroys it, as does run_destructors().
 */
template <typename T, typename... Args> [[gnu::always_inline]] inline T *make(Args &&...args)
{
	using type = std::remove_cv_t<T>;

	static_assert(detail::has_layout<type>,
		      "kgc: this class needs a KGC_DEFINE_TYPE() of its own, after <kgc.hpp>");
	if constexpr (detail::has_layout<type>) {
		const kgc_type *layout = detail::object_type<type>();

		if constexpr (!detail::needs_destructor<type> && !detail::layout_of<type>::inherits &&
			      detail::has_draft<type, Args...>()) {
			void *object;

			if (detail::make_from_draft<type, detail::plain_t<Args>...>(layout, &object,
										    args...))
				return static_cast<T *>(detail::allocated(object));
		}
		return detail::make_in_place<type>(layout, std::forward<Args>(args)...);
	} else {
		return nullptr;
	}
}

} /* namespace kgc */

#endif /* KGC_MAKE_HPP */
