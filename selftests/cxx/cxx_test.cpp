// SPDX-License-Identifier: GPL-2.0
/*
 * Runs the cases of <kgc.hpp>, which are in the other files of this folder.
 */
#include <csignal>

#include "cases.hpp"

static std::vector<test_case *> &all_cases()
{
	static std::vector<test_case *> cases;

	return cases;
}

test_case::test_case(const char *title, void (*body)(), const char *message) :
	name(title), run(body), last_words(message)
{
	all_cases().push_back(this);
}

void shake()
{
	scrub_stack();
	collect_minor(1);
	CHECK(!kgc_trim());
	make_garbage(4 * KIB);
}

static int run_with_heap(void *test)
{
	alarm(150);
	make_heap(16 * MIB);
	static_cast<test_case *>(test)->run();
	return 0;
}

static bool passes(test_case *test)
{
	struct child child;

	run_child(&child, run_with_heap, test);
	if (test->last_words)
		return child_said(&child, test->last_words) && child.signal == SIGABRT;
	return child_succeeded(&child);
}

int main()
{
	int count = 0, failed = 0;

	puts("TAP version 13");
	for (const char *options : { "verify", "verify,stress=200" }) {
		CHECK(!setenv("KGC_OPTIONS", options, 1));
		for (test_case *test : all_cases()) {
			bool ok;

			if (strstr(options, "stress") && (test->last_words || !scaled(1, 0)))
				continue;
			fflush(stdout);
			ok = passes(test);
			failed += !ok;
			printf("%sok %d %s (%s)\n", ok ? "" : "not ", ++count, test->name, options);
		}
	}
	printf("1..%d\n", count);
	return failed != 0;
}
