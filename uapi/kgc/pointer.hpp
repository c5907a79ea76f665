/* SPDX-License-Identifier: MIT */
/*
 * What kgc::ref, kgc::base_ref and kgc::root have in common: the syntax of a pointer.
 */
#ifndef KGC_POINTER_HPP
#define KGC_POINTER_HPP

#include <cstddef>
#include <type_traits>

#include "object.h"

namespace kgc::detail {

template <typename From, typename To>
using if_converts = std::enable_if_t<std::is_convertible_v<From *, To *>>;

/* Unlike the standard's trait, this takes an incomplete type. */
template <typename T> auto has_vtable(T *p) -> decltype(dynamic_cast<const volatile void *>(p),
							  std::true_type());
std::false_type has_vtable(...);

/* The whole object, as far as the type or its virtual table tells. */
template <typename T> const void *start_of(T *pointer) noexcept
{
	if constexpr (decltype(has_vtable(pointer))::value)
		return dynamic_cast<const void *>(pointer);
	else
		return pointer;
}

/* How far into its object the T of @pointer lies. */
template <typename T, typename U> std::ptrdiff_t offset_in_object(U *pointer) noexcept
{
	const void *part = static_cast<T *>(pointer);

	return static_cast<const char *>(part) - static_cast<const char *>(start_of(pointer));
}

/* The same for a ref or a root, which knows where its object starts. */
template <typename T, typename Pointer> std::ptrdiff_t offset_from(const Pointer &from) noexcept
{
	const void *part = static_cast<T *>(from.get());

	return static_cast<const char *>(part) - static_cast<const char *>(from.object());
}

template <typename T> T *part_at(const void *object, std::ptrdiff_t offset) noexcept
{
	return reinterpret_cast<T *>(kgc__address(object) + static_cast<uint64_t>(offset));
}

/* Self has get(). Comparisons for equality, tests and indexing go through the conversion. */
template <typename Self, typename T> struct pointer {
	using element_type = T;

	operator T *() const noexcept { return static_cast<const Self *>(this)->get(); }
	T *operator->() const noexcept { return *this; }

	/* For static_cast<Derived *>(base), which would not try the conversion above. */
	template <typename U, typename = if_converts<U, T>,
		  typename = std::enable_if_t<!std::is_convertible_v<T *, U *>>>
	explicit operator U *() const noexcept { return static_cast<U *>(operator->()); }

	/* The order of two addresses changes as objects move, which would break a std::set. */
	friend bool operator<(const Self &, const Self &) = delete;
	friend bool operator>(const Self &, const Self &) = delete;
	friend bool operator<=(const Self &, const Self &) = delete;
	friend bool operator>=(const Self &, const Self &) = delete;
};

template <typename Pointer> struct identity_hash {
	std::size_t operator()(const Pointer &pointer) const noexcept
	{
		const void *object = pointer.object();

		return object ? kgc_hash(object) : 0;
	}
};

} /* namespace kgc::detail */

#endif /* KGC_POINTER_HPP */
