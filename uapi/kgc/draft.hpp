/* SPDX-License-Identifier: MIT */
/*
 * make.h for C++. An aggregate of scalars and refs runs none of the program's code as it is
 * built, so nobody can tell that it is built as a local and then copied.
 */
#ifndef KGC_DRAFT_HPP
#define KGC_DRAFT_HPP

#include <new>
#include <utility>

#include "make.h"
#include "ref.hpp"

namespace kgc::detail {

template <typename T> struct is_ref : std::false_type {};
template <typename T> struct is_ref<ref<T>> : std::true_type { using target = T; };

/* Stands for an argument in the draft's braces, and initialises only a scalar or a ref. */
template <typename Arg> struct field {
	Arg value;
	size_t &refs;	/* counts those that the draft has */

	template <typename S, typename = std::enable_if_t<std::is_scalar_v<S>>,
		  typename = std::enable_if_t<std::is_convertible_v<Arg, S>>,
		  typename = decltype(S{ std::declval<Arg>() })>
	operator S() const noexcept { return value; }

	template <typename R, typename T = typename is_ref<R>::target,
		  std::enable_if_t<std::is_convertible_v<Arg, T *>, int> = 0>
	operator R() const noexcept
	{
		refs++;
		if constexpr (std::is_null_pointer_v<Arg>)
			return R(in_draft(), nullptr);
		else
			return R(in_draft(), whole_object<T>(value));
	}

	/* Keeps a constructor that takes anything from taking this. */
	template <typename C, std::enable_if_t<std::conjunction_v<
		std::is_class<C>, std::negation<is_ref<C>>, std::negation<std::is_aggregate<C>>>,
		long> = 0>
	operator C() const = delete;
};

struct any_field {
	template <typename T> operator T() const;
};

template <typename Arg> struct plain { using type = Arg; };
template <typename T> struct plain<ref<T>> { using type = T *; };
template <typename Arg> using plain_t = typename plain<std::decay_t<Arg>>::type;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

template <typename T, typename... Fields>
auto takes(int) -> decltype(T{ std::declval<Fields>()... }, std::true_type());
template <typename T, typename... Fields> std::false_type takes(long);

template <typename T, typename... Fields>
auto takes_more(int) -> decltype(T{ std::declval<Fields>()..., {} }, std::true_type());
template <typename T, typename... Fields> std::false_type takes_more(long);

/* A member that got no argument would run a constructor. The layout rules out references. */
template <typename T, typename... Args> constexpr bool has_draft()
{
	if constexpr (std::is_aggregate_v<T> && std::is_standard_layout_v<T> &&
		      sizeof(T) <= KGC__DRAFT_BYTES && sizeof...(Args) > 0 &&
		      (std::is_scalar_v<plain_t<Args>> && ...))
		return decltype(takes<T, field<plain_t<Args>>...>(0))::value &&
		       !decltype(takes<T, field<plain_t<Args>>..., any_field>(0))::value &&
		       !decltype(takes_more<T, field<plain_t<Args>>...>(0))::value;
	else
		return false;
}

/*
 * Returns false, with nothing allocated, if @type leaves a ref out. That ref has to be stored,
 * or neither "verify" nor KGC_DEBUG would find the mistake.
 */
template <typename T, typename... Args> [[gnu::always_inline]] inline
bool make_from_draft(const kgc_type *type, void **object, Args... args) noexcept
{
	alignas(16) kgc__cell draft[KGC__SPARE_WORDS(T)] = {};
	kgc__cell spare[KGC__SPARE_WORDS(T)];
	size_t refs = 0;

	::new (draft) T{ field<Args>{ args, refs }... };
	KGC__UNROLL
	for (uint32_t i = 0; i < type->nr_runs; i++)
		refs -= type->runs[i].count;
	if (refs)
		return false;
	*object = kgc__make(type, draft, spare);
	return true;
}

#pragma GCC diagnostic pop

} /* namespace kgc::detail */

#endif /* KGC_DRAFT_HPP */
