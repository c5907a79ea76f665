/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The harness of the C++ cases, since the kernel's is not valid C++. Each case runs in a child
 * with a heap of its own, once plainly and once under stress.
 */
#ifndef SELFTESTS_CASES_HPP
#define SELFTESTS_CASES_HPP

#include <kgc.hpp>
#include <vector>

extern "C" {
#include "lib/support.h"
}

struct test_case {
	test_case(const char *title, void (*body)(), const char *message);

	const char *name;
	void (*run)();
	const char *last_words;		/* what it must abort with, or null */
};

#define DEFINE_CASE(name, message) \
	static void name(); \
	static test_case name##_case(#name, name, message); \
	static void name()

#define CASE(name)			DEFINE_CASE(name, nullptr)
#define ABORTING_CASE(name, message)	DEFINE_CASE(name, message)

/* A stale word on a stack may keep any one object, so cases watch many and allow a few. */
constexpr int many = 100;
constexpr int strays = 8;

struct node {
	explicit node(long value, node *rest = nullptr) : next(rest), number(value) {}

	kgc::ref<node> next;
	long number;
};

KGC_DEFINE_TYPE(node_type, node, next);

struct watcher {
	int survivors()
	{
		int count = 0;

		for (auto &weak : at)
			count += kgc_load_weak(&weak) != nullptr;
		return count;
	}

	KGC_WEAK(node) at[many];
};

KGC_DEFINE_TYPE(watcher_type, watcher, at);

/* Runs @work in frames of its own, so that the pointers which it leaves there can be wiped. */
template <typename Work> NOINLINE void apart(Work work)
{
	work();
}

/* Moves whatever can move, and overwrites the places that it left. */
void shake();

template <typename Error, typename Work> bool throws(Work work)
{
	try {
		work();
	} catch (const Error &) {
		return true;
	}
	return false;
}

#endif /* SELFTESTS_CASES_HPP */
