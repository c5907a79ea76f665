// SPDX-License-Identifier: GPL-2.0
/*
 * The C library's string functions, with a cycle before each instruction and arguments
 * that only the call holds. An argument may go once the function has done with it. But
 * under stress its page goes too, so a function that comes back to it faults.
 */
#include <strings.h>
#include <wchar.h>

#include "lib/single_step.h"
#include "lib/test.h"

#define PAGE		4096
#define MAX_BYTES	(3 * PAGE)
#define NARROW		sizeof(char)
#define WIDE		sizeof(wchar_t)

/* A string is FIRST, lower-case letters and LAST. */
#define FIRST		'Y'
#define LAST		'Z'
#define LETTERS		"abcdefghijklmnopqrstuvw"

enum second {
	NO_SECOND,
	ALIKE,		/* It differs from the first in its last letter. */
	HALF,		/* Both are half as long, and the first has room for the two. */
	TAIL,		/* It is the end of the first. */
	ALL_BUT_LAST,	/* It is the set of the first's characters, less the last. */
	ONLY_LAST,	/* It is a set that has only the last of them. */
	OVERLAPPING,	/* It lies in the first, a little after or before the start. */
};

enum result { POINTER, SIGN, COUNT };
enum place { HEAP, STACK, STATIC, MALLOC, PLACES };

static const char *const place_names[] = { "heap", "stack", "static", "malloc" };

/*
 * A letter in @arguments stands for each: a and b for the two strings, n and m for
 * their lengths, and F and L for FIRST and LAST. A pointer that is returned is into a.
 */
struct function {
	void *address;
	const char *arguments;
	enum second second;
	enum result result;
	size_t unit;
};

FIXTURE(libc) {
};

FIXTURE_VARIANT(libc) {
	struct function function;
};

FIXTURE_VARIANT_ADD(libc, memcpy) { { memcpy, "abn", ALIKE, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, mempcpy) { { mempcpy, "abn", ALIKE, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, memccpy) { { memccpy, "abLn", ALIKE, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, memmove) { { memmove, "abn", ALIKE, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, memmove_down) { { memmove, "abm", OVERLAPPING, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, memmove_up) { { memmove, "bam", OVERLAPPING, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, memset) { { memset, "aLn", NO_SECOND, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, memcmp) { { memcmp, "abn", ALIKE, SIGN, NARROW } };
FIXTURE_VARIANT_ADD(libc, memchr) { { memchr, "aLn", NO_SECOND, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, memrchr) { { memrchr, "aFn", NO_SECOND, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, memmem) { { memmem, "anbm", TAIL, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, strlen) { { strlen, "a", NO_SECOND, COUNT, NARROW } };
FIXTURE_VARIANT_ADD(libc, strnlen) { { strnlen, "an", NO_SECOND, COUNT, NARROW } };
FIXTURE_VARIANT_ADD(libc, strcpy) { { strcpy, "ab", ALIKE, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, stpcpy) { { stpcpy, "ab", ALIKE, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, strncpy) { { strncpy, "abn", HALF, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, stpncpy) { { stpncpy, "abn", ALIKE, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, strcat) { { strcat, "ab", HALF, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, strncat) { { strncat, "abm", HALF, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, strcmp) { { strcmp, "ab", ALIKE, SIGN, NARROW } };
FIXTURE_VARIANT_ADD(libc, strncmp) { { strncmp, "abn", ALIKE, SIGN, NARROW } };
FIXTURE_VARIANT_ADD(libc, strcasecmp) { { strcasecmp, "ab", ALIKE, SIGN, NARROW } };
FIXTURE_VARIANT_ADD(libc, strncasecmp) { { strncasecmp, "abn", ALIKE, SIGN, NARROW } };
FIXTURE_VARIANT_ADD(libc, strchr) { { strchr, "aL", NO_SECOND, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, strchrnul) { { strchrnul, "aL", NO_SECOND, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, strrchr) { { strrchr, "aF", NO_SECOND, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, strstr) { { strstr, "ab", TAIL, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, strspn) { { strspn, "ab", ALL_BUT_LAST, COUNT, NARROW } };
FIXTURE_VARIANT_ADD(libc, strcspn) { { strcspn, "ab", ONLY_LAST, COUNT, NARROW } };
FIXTURE_VARIANT_ADD(libc, strpbrk) { { strpbrk, "ab", ONLY_LAST, POINTER, NARROW } };
FIXTURE_VARIANT_ADD(libc, wmemset) { { wmemset, "aLn", NO_SECOND, POINTER, WIDE } };
FIXTURE_VARIANT_ADD(libc, wmemcmp) { { wmemcmp, "abn", ALIKE, SIGN, WIDE } };
FIXTURE_VARIANT_ADD(libc, wmemchr) { { wmemchr, "aLn", NO_SECOND, POINTER, WIDE } };
FIXTURE_VARIANT_ADD(libc, wcslen) { { wcslen, "a", NO_SECOND, COUNT, WIDE } };
FIXTURE_VARIANT_ADD(libc, wcscpy) { { wcscpy, "ab", ALIKE, POINTER, WIDE } };
FIXTURE_VARIANT_ADD(libc, wcscmp) { { wcscmp, "ab", ALIKE, SIGN, WIDE } };
FIXTURE_VARIANT_ADD(libc, wcsncmp) { { wcsncmp, "abn", ALIKE, SIGN, WIDE } };
FIXTURE_VARIANT_ADD(libc, wcschr) { { wcschr, "aL", NO_SECOND, POINTER, WIDE } };
FIXTURE_VARIANT_ADD(libc, wcsrchr) { { wcsrchr, "aF", NO_SECOND, POINTER, WIDE } };

/*
 * The size of the first string, and how far each lies into its object, which it ends.
 * Under stress an object starts a header's length into a page.
 */
struct layout {
	size_t bytes;
	size_t skips[2];
};

#define ALIGNED		(64 - KGC_HEADER_BYTES)
#define CROSSING	(PAGE - KGC_HEADER_BYTES - 13)

static const struct layout usual_layout = { 300, { 0, 5 } };

static const struct layout more_layouts[] = {
	{ 12, { 0, 0 } },
	{ 40, { 5, 0 } },
	{ 100, { CROSSING, 0 } },
	{ 100, { 0, CROSSING } },
	{ 600, { ALIGNED, ALIGNED } },
	{ 4400, { 0, 0 } },
};

struct watch {
	KGC_WEAK(char) objects[2];
};

KGC_DEFINE_TYPE(watch_type, struct watch, objects);

/* One call. It is not on the stack, whose words the collector may add to a register. */
static struct {
	const struct function *kind;
	const struct layout *layout;
	enum place places[2];
	char *memory[PLACES][2];
	size_t skips[2];
	size_t lengths[2];		/* in characters, with the terminator */
	uintptr_t hidden[2];
	char *models[2];		/* the same strings, for a call with no cycles */
	struct watch *watch;
	struct stepped_call call;
	int calls;
	int failures;
} trial;

static bool is_long_run(void)
{
	return env_number("KGC_TEST_LONG", 0);
}

/* Stepping is slow in a guest, so there a run that has to be short does less of it. */
static bool is_brief_run(void)
{
	return !is_native() && scaled(env_number("KGC_TEST_BRIEF", 0), true);
}

static int strings(void)
{
	return trial.kind->second == NO_SECOND || trial.kind->second == OVERLAPPING ? 1 : 2;
}

static void write_models(void)
{
	static char texts[2][MAX_BYTES];
	enum second second = trial.kind->second;
	size_t unit = trial.kind->unit, room = trial.layout->bytes / unit;
	size_t length = second == HALF ? room / 2 - 1 : room - 1;
	size_t tail = length / 8 + 2;

	memset(texts, 0, sizeof(texts));
	for (size_t i = 0; i < length; i++)
		texts[0][i] = !i ? FIRST : i == length - 1 ? LAST : LETTERS[i % strlen(LETTERS)];
	if (second == ALL_BUT_LAST) {
		sprintf(texts[1], "%c%s", FIRST, LETTERS);
	} else if (second == ONLY_LAST) {
		sprintf(texts[1], "#%c", LAST);
	} else if (second == TAIL) {
		memcpy(texts[1], texts[0] + length - tail, tail);
	} else {
		memcpy(texts[1], texts[0], length);
		texts[1][length - 1] = LAST - 2;
	}
	trial.lengths[0] = room;
	trial.lengths[1] = second == OVERLAPPING ? room - 3 : strlen(texts[1]) + 1;

	for (int which = 0; which < strings(); which++)
		for (size_t i = 0; i < trial.lengths[which]; i++)
			if (unit == NARROW)
				trial.models[which][i] = texts[which][i];
			else
				((wchar_t *)trial.models[which])[i] = texts[which][i];
}

static NOINLINE void place_string(int which)
{
	size_t unit = trial.kind->unit, bytes = trial.lengths[which] * unit;
	size_t skip = trial.layout->skips[which] / unit * unit;
	char *object = trial.memory[trial.places[which]][which];

	if (trial.places[which] == HEAP) {
		object = kgc_new_bytes(skip + bytes);
		CHECK(object);
		kgc_store_weak(&trial.watch->objects[which], object);
	}
	trial.skips[which] = skip;
	trial.hidden[which] = hide(memcpy(object + skip, trial.models[which], bytes));
}

/* These take and give hidden words, so an address grows as its word shrinks. */
static uintptr_t argument(char letter, uintptr_t a, uintptr_t b)
{
	switch (letter) {
	case 'a':
		return a;
	case 'b':
		return trial.kind->second == OVERLAPPING ? a - 3 : b;
	case 'n':
		return ~trial.lengths[0];
	case 'm':
		return ~trial.lengths[1];
	default:
		return ~(uintptr_t)(letter == 'F' ? FIRST : LAST);
	}
}

static void set_arguments(uintptr_t a, uintptr_t b)
{
	const char *letters = trial.kind->arguments;

	for (size_t i = 0; i < STEPPED_ARGUMENTS; i++)
		trial.call.hidden[i] = i < strlen(letters) ? argument(letters[i], a, b) : ~0UL;
}

/* The result in a form that does not depend on where the string @a is. */
static long meaning(uintptr_t hidden, uintptr_t a)
{
	int value = ~hidden;

	if (trial.kind->result == POINTER)
		return ~hidden ? (long)(a - hidden) : -1;
	return trial.kind->result == SIGN ? (value > 0) - (value < 0) : (long)~hidden;
}

static NOINLINE long call_on_models(void)
{
	void *(*function)(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) =
		trial.kind->address;
	const uintptr_t *hidden = trial.call.hidden;

	set_arguments(hide(trial.models[0]), hide(trial.models[1]));
	return meaning(hide(function(~hidden[0], ~hidden[1], ~hidden[2], ~hidden[3])),
		       hide(trial.models[0]));
}

/* Where the string is now, or NULL if it has died. */
static char *find_string(int which)
{
	char *object;

	if (trial.places[which] != HEAP)
		return reveal(trial.hidden[which]);
	object = kgc_load_weak(&trial.watch->objects[which]);
	return object ? object + trial.skips[which] : NULL;
}

static NOINLINE const char *find_problem(long expected)
{
	if (trial.call.fault)
		return "a fault";
	if (meaning(trial.call.result, trial.hidden[0]) != expected)
		return "a wrong result";
	if (trial.kind->result == POINTER && expected >= 0 &&
	    hide(find_string(0)) != trial.hidden[0])
		return "a stale result";
	for (int which = 0; which < strings(); which++) {
		char *string = find_string(which);

		if (string && memcmp(string, trial.models[which],
				     trial.lengths[which] * trial.kind->unit))
			return "wrong contents";
	}
	return NULL;
}

static NOINLINE void report(const char *problem)
{
	trial.failures++;
	fprintf(stderr, "# %s", problem);
	if (trial.call.fault)
		fprintf(stderr, " at entry%+ld",
			(long)(trial.call.fault - (uintptr_t)trial.call.function));
	fprintf(stderr, ": %zu bytes", trial.layout->bytes);
	for (int which = 0; which < strings(); which++)
		fprintf(stderr, ", %c at %s+%zu%s", 'a' + which, place_names[trial.places[which]],
			trial.skips[which],
			hide(find_string(which)) == trial.hidden[which] ? "" : " (gone)");
	fprintf(stderr, "\n");
}

static NOINLINE void try_places(enum place a, enum place b)
{
	static long expected;
	const char *problem;

	trial.places[0] = a;
	trial.places[1] = b;
	write_models();
	for (int which = 0; which < strings(); which++)
		place_string(which);
	expected = call_on_models();
	set_arguments(trial.hidden[0], trial.hidden[1]);
	call_stepped(&trial.call);
	trial.calls++;
	problem = find_problem(expected);
	if (problem)
		report(problem);
}

/* With both strings in the heap, and then each against the places from @first to @last. */
static void try_layout(const struct layout *layout, enum place first, enum place last)
{
	trial.layout = layout;
	try_places(HEAP, HEAP);
	for (enum place place = first; strings() == 2 && place <= last; place++) {
		try_places(HEAP, place);
		try_places(place, HEAP);
	}
}

static void try_function(void *unused)
{
	static char in_static[2][MAX_BYTES] __attribute__((aligned(64)));
	char on_stack[2][MAX_BYTES] __attribute__((aligned(64))) = {};

	for (int which = 0; which < 2; which++) {
		trial.models[which] = malloc(MAX_BYTES);
		trial.memory[STACK][which] = on_stack[which];
		trial.memory[STATIC][which] = in_static[which];
		trial.memory[MALLOC][which] = malloc(MAX_BYTES);
		CHECK(trial.models[which] && trial.memory[MALLOC][which]);
	}
	try_layout(&usual_layout, STACK, is_long_run() ? MALLOC : is_brief_run() ? HEAP : STACK);
	for (size_t i = 0; is_long_run() && i < ARRAY_SIZE(more_layouts); i++)
		try_layout(&more_layouts[i], STACK + i % 3, STACK + i % 3);
}

static NOINLINE void make_watch(void)
{
	trial.watch = kgc_new(&watch_type);
	CHECK(trial.watch && !kgc_pin(trial.watch));
}

static void *step_function(void *method)
{
	/* The only cycles are those between the instructions. */
	CHECK(!setenv("KGC_OPTIONS", "stress=1000000000", 1));
	make_heap(16 * MIB);
	make_watch();
	scrub_stack();
	run_stepped((uintptr_t)method, try_function, NULL);
	return NULL;
}

/* The first thread stays out: the loader has left words on its stack that can add up to a root. */
static int count_failures(const struct function *kind, enum step_method method)
{
	trial.kind = kind;
	trial.call.function = kind->address;
	trial.call.max_visits = is_long_run() ? 20 : is_brief_run() ? 1 : 2;
	join_thread(start_thread(step_function, (void *)method));
	return trial.failures;
}

FIXTURE_SETUP(libc)
{
}

FIXTURE_TEARDOWN(libc)
{
}

TEST_F_TIMEOUT(libc, under_a_debugger, 900)
{
	SKIP_IF_NATIVE("way to read a stopped thread");
	EXPECT_EQ(0, count_failures(&variant->function, STEP_BY_PTRACE));
}

#ifdef __x86_64__
TEST_F_TIMEOUT(libc, under_a_signal_handler, 900)
{
	EXPECT_EQ(0, count_failures(&variant->function, STEP_BY_TRAP_FLAG));
}
#endif

/* Leaves no pointer to the object, for one instruction. */
static __always_inline const char *drop(const char *pointer)
{
#ifdef __x86_64__
	__asm__ __volatile__("not %0; not %0" : "+r"(pointer) : : "memory");
#else
	__asm__ __volatile__("mvn %0, %0; mvn %0, %0" : "+r"(pointer) : : "memory");
#endif
	return pointer;
}

static int drop_both(const char *a, const char *b)
{
	a = drop(a);
	b = drop(b);
	return *a - *b;
}

static int fails_every_time(void *method)
{
	static const struct function kind = { drop_both, "ab", ALIKE, SIGN, NARROW };

	return count_failures(&kind, (uintptr_t)method) != trial.calls;
}

/* Shows that nothing else holds the arguments in the cases above. */
TEST(a_function_that_drops_its_arguments_fails)
{
	struct child child;

	if (!is_native()) {
		run_child(&child, fails_every_time, (void *)STEP_BY_PTRACE);
		EXPECT_TRUE(child_succeeded(&child));
	}
#ifdef __x86_64__
	run_child(&child, fails_every_time, (void *)STEP_BY_TRAP_FLAG);
	EXPECT_TRUE(child_succeeded(&child));
#endif
}

TEST_HARNESS_MAIN
