/* SPDX-License-Identifier: MIT */
/*
 * A growable array whose elements are in the heap.
 */
#ifndef KGC_VECTOR_HPP
#define KGC_VECTOR_HPP

#include <algorithm>
#include <initializer_list>
#include <iterator>

#include "make.hpp"
#include "ref.hpp"

namespace kgc {
namespace detail {

/* The elements follow it. Past @size their slots are null, so that they keep nothing alive. */
struct vector_head {
	size_t size;
	size_t capacity;
};

template <typename T> static constexpr size_t runs_in_element()
{
	if constexpr (has_layout<T>)
		return layout_of<T>::nr_runs;
	else
		return 1;
}

template <typename T> static const kgc_type *vector_type()
{
	constexpr uint32_t kind = kgc__kind_of<T>::kind;

	static_assert(kgc__is_movable<T>::value && alignof(T) <= 16,
		      "kgc: a vector moves its elements and never destroys them; keep refs in it");
	static_assert(!std::is_pointer_v<T> || !std::is_class_v<std::remove_pointer_t<T>>,
		      "kgc: a plain pointer in a vector keeps nothing; use kgc::ref");
	static_assert(kind || has_layout<T> || std::is_trivially_copy_constructible_v<T> ||
		      !kgc__is_movable<T>::value,
		      "kgc: the class of a vector's elements needs a KGC_DEFINE_TYPE()");

	static built_layout<runs_in_element<T>()> built([](auto &layout) {
		if constexpr (has_layout<T>)
			layout_of<T>::add_to(layout, sizeof(vector_head));
		else if (kind)
			layout.runs[layout.type.nr_runs++] = { sizeof(vector_head), 1, kind };
		if (layout.type.flags & KGC_TYPE_IMMOBILE)
			misuse(layout.type.name, "is immobile, but a vector moves its elements");
		layout.type.name = "kgc::vector";
		layout.type.flags = alignof(T) > 8 ? KGC_TYPE_ALIGNED : 0;
		layout.type.fixed_bytes = sizeof(vector_head);
		layout.type.element_bytes = sizeof(T);
	});

	return &built.type;
}

} /* namespace detail */

/*
 * It is one slot, and may be wherever a ref may. Iterators are plain pointers, which in locals
 * keep the elements in place. T may be incomplete until the vector is used.
 */
template <typename T> class vector {
public:
	using value_type = T;
	using size_type = size_t;
	using difference_type = std::ptrdiff_t;
	using reference = T &;
	using const_reference = const T &;
	using iterator = T *;
	using const_iterator = const T *;

	vector() noexcept = default;
	explicit vector(size_t count) { resize(count); }
	vector(size_t count, const T &value) { resize(count, value); }
	vector(std::initializer_list<T> values) : vector(values.begin(), values.end()) {}
	vector(const vector &other) : vector(other.begin(), other.end()) {}
	vector(vector &&other) noexcept { swap(other); }

	template <typename Iterator, typename = typename std::iterator_traits<Iterator>::value_type>
	vector(Iterator first, Iterator last)
	{
		for (; first != last; ++first)
			emplace_back(*first);
	}

	vector &operator=(vector other) noexcept
	{
		swap(other);
		return *this;
	}

	void swap(vector &other) noexcept
	{
		detail::vector_head *mine = head;

		head = other.head;
		other.head = mine;
	}

	size_t size() const noexcept
	{
		const detail::vector_head *found = head;

		return found ? found->size : 0;
	}

	size_t capacity() const noexcept
	{
		const detail::vector_head *found = head;

		return found ? found->capacity : 0;
	}

	bool empty() const noexcept { return !size(); }

	T *data() noexcept { return head ? elements(head) : nullptr; }
	T *begin() noexcept { return data(); }
	T *end() noexcept { return data() + size(); }
	T &operator[](size_t index) noexcept { return elements(head)[index]; }
	T &at(size_t index) { return (*this)[checked(index)]; }
	T &front() noexcept { return (*this)[0]; }
	T &back() noexcept { return (*this)[size() - 1]; }

	const T *data() const noexcept { return head ? elements(head) : nullptr; }
	const T *begin() const noexcept { return data(); }
	const T *end() const noexcept { return data() + size(); }
	const T &operator[](size_t index) const noexcept { return elements(head)[index]; }
	const T &at(size_t index) const { return (*this)[checked(index)]; }
	const T &front() const noexcept { return (*this)[0]; }
	const T &back() const noexcept { return (*this)[size() - 1]; }

	void reserve(size_t count)
	{
		if (count > capacity())
			reallocate(count);
	}

	void shrink_to_fit()
	{
		if (empty())
			head = nullptr;
		else if (size() < capacity())
			reallocate(size());
	}

	/* An argument may be an element, since the old array stays as it was. */
	template <typename... Args> T &emplace_back(Args &&...args)
	{
		detail::vector_head *found = head;
		T *element;

		if (KGC__UNLIKELY(!found || found->size == found->capacity))
			found = reallocate(std::max<size_t>(2 * size(), 4));

		/* A constructor that throws may have filled some slots. */
		struct undo {
			T *unfinished;

			~undo()
			{
				if (unfinished)
					forget(unfinished);
			}
		} guard = { elements(found) + found->size };

		element = detail::construct<T>(guard.unfinished, std::forward<Args>(args)...);
		guard.unfinished = nullptr;
		found->size++;
		return *element;
	}

	void push_back(const T &value) { emplace_back(value); }
	void push_back(T &&value) { emplace_back(std::move(value)); }
	void pop_back() noexcept { truncate(size() - 1); }
	void clear() noexcept { truncate(0); }

	template <typename... Value> void resize(size_t count, const Value &...value)
	{
		if (count > capacity())
			reallocate(std::max(count, 2 * size()));
		while (size() < count)
			emplace_back(value...);
		truncate(count);
	}

	T *insert(const T *before, T value)
	{
		difference_type index = before - begin();

		emplace_back(std::move(value));
		std::rotate(begin() + index, end() - 1, end());
		return begin() + index;
	}

	T *erase(const T *first, const T *last)
	{
		T *gap = begin() + (first - begin());

		if (first != last)
			truncate(static_cast<size_t>(std::move(gap + (last - first), end(), gap) -
						     begin()));
		return gap;
	}

	T *erase(const T *element) { return erase(element, element + 1); }

private:
	static T *elements(detail::vector_head *found) noexcept
	{
		return reinterpret_cast<T *>(found + 1);
	}

	static void forget(T *element) noexcept
	{
		const kgc_type *type = detail::vector_type<T>();
		uint64_t base = kgc__address(element) - sizeof(detail::vector_head);

		for (const kgc_slot_run *run = type->runs; run < type->runs + type->nr_runs; run++)
			for (uint32_t i = 0; i < run->count; i++)
				kgc__store(kgc__cell_at(base + run->offset) + i, 0, run->kind);
	}

	size_t checked(size_t index) const
	{
		if (index >= size())
			detail::raise(std::out_of_range("kgc::vector::at"));
		return index;
	}

	void truncate(size_t count) noexcept
	{
		detail::vector_head *found = head;

		while (found && found->size > count)
			forget(elements(found) + --found->size);
	}

	detail::vector_head *reallocate(size_t count)
	{
		const detail::vector_head *old = head;
		void *array = old ? kgc_resize(old, count) :
				    kgc_new_flex(detail::vector_type<T>(), count);
		auto *grown = static_cast<detail::vector_head *>(detail::allocated(array));

		grown->capacity = count;
		head = grown;
		return grown;
	}

	ref<detail::vector_head> head;
};

} /* namespace kgc */

template <typename T> struct kgc__kind_of<kgc::vector<T>> : kgc__kind_of<KGC_REF(void)> {};

#endif /* KGC_VECTOR_HPP */
