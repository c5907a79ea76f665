// SPDX-License-Identifier: GPL-2.0
/*
 * usage: PROGRAM [TEXT...]
 *
 * Runs the generated loops, or those with a TEXT in their names, with a cycle at
 * each step. A loop uses all its arrays after each step, so none may move or die in
 * one. Its result and its stores must also be those of a run without cycles.
 */
#include <setjmp.h>
#include <sys/mman.h>

#include "lib/support.h"
#include "loops.h"

#define BOXES		3
#define SLOW_SHARE	16

/* No build has more shapes than this that the collector cannot defend. */
#define MOST_UNDEFENDED	8

/* What local buffers hold. The numbers are too large to lead back to an array. */
#define TEXT		0x6867666564636261
#define NUMBERS		700000000

enum layout { DENSE, STRESS, LAYOUTS };
enum holder { HEAP_TOO, LOOP_ONLY, HOLDERS };
enum path { DIRECT, TOGETHER, PAST_TEXT, PAST_NUMBERS, PATHS, EACH_IN_TURN = PATHS, NO_CYCLE };

/* So many numbers push an index out of the collector's window, which leaves only KGC_HOLD. */
#ifdef HELD
#define IS_HELD		true
#else
#define IS_HELD		false
#endif
#define TRIED_PATHS	(IS_HELD ? PATHS : PAST_NUMBERS)

enum verdict { UNFINISHED, PASSED, MOVED, FREED, FAULTED, WRONG };

static const char *const layout_names[] = { "dense", "stress" };
static const char *const holder_names[] = { "also in the heap", "only in the loop" };
static const char *const path_names[] = { "direct", "together", "text", "numbers" };
static const char *const verdict_names[] = {
	"did not finish", "passed", "moved", "freed", "faulted", "wrong result",
};

/* A run that fails is repeated with each path alone, for @paths. */
struct outcome {
	enum verdict verdict;
	bool paths[PATHS];
};

struct report {
	struct outcome of[LAYOUTS][HOLDERS][BOUNDS];
};

/* Not on the stack, where the collector could add a bound to a base that a loop has biased. */
static struct {
	const struct shape *shape;
	enum layout layout;
	enum holder holder;
	int bound;
	enum path path;
	enum path latest;
	long steps;
	uintptr_t hidden[MAX_ARRAYS];
	unsigned long sum;
	sigjmp_buf escape;
} run;

static struct report *reports;
static char **wanted;

KGC_DEFINE_TYPE(roots_type, struct roots, strong, weak);

struct roots *roots;
void *malloced[MAX_ARRAYS];
void (*next_cycle)(void);

static void cycle(void)
{
	CHECK(!kgc_collect());
}

static void cycle_together(void)
{
	call_together(cycle);
}

static void cycle_past_text(void)
{
	call_apart(cycle, TEXT);
}

static void cycle_past_numbers(void)
{
	call_apart(cycle, NUMBERS);
}

static void no_cycle(void)
{
}

/* Under stress an object takes a page, so one is enough to part two arrays. */
static void litter(void)
{
	for (int i = 0; i < (run.layout == STRESS ? 1 : 100); i++) {
		size_t bytes = 8 + i % 5 * 8;
		void *garbage = kgc_new_bytes(bytes);

		CHECK(garbage);
		memset(garbage, 0xdb, bytes);
	}
}

void before_cycle(void)
{
	static void (*const paths[])(void) = {
		[DIRECT] = cycle,
		[TOGETHER] = cycle_together,
		[PAST_TEXT] = cycle_past_text,
		[PAST_NUMBERS] = cycle_past_numbers,
		[NO_CYCLE] = no_cycle,
	};

	run.latest = run.path == EACH_IN_TURN ? (run.steps + run.holder) % TRIED_PATHS : run.path;
	next_cycle = paths[run.latest];
	for (int i = 0; run.holder == LOOP_ONLY && i < MAX_ARRAYS; i++)
		kgc_store(&roots->strong[i], NULL);
}

long after_cycle(void)
{
	for (int i = 0; i < MAX_ARRAYS; i++) {
		void *array = kgc_load_weak(&roots->weak[i]);

		if (hide(array) != run.hidden[i])
			siglongjmp(run.escape, array ? MOVED : FREED);
	}
	if (run.layout == DENSE)
		litter();
	return ++run.steps;
}

static void on_fault(int number)
{
	siglongjmp(run.escape, FAULTED);
}

NOINLINE long *new_box(long value)
{
	long *box = kgc_new_bytes(sizeof(*box));

	CHECK(box);
	*box = value;
	return box;
}

/* These bytes make a modest number of any type, doubles included. */
static void fill_bytes(unsigned char *bytes, size_t count, int seed)
{
	for (size_t i = 0; i < count; i++)
		bytes[i] = 0x3d + (i * 7 + seed) % 5;
}

static void fill_cells(struct cell *cells, size_t count, int seed)
{
	for (size_t i = 0; i < count; i++)
		kgc_store(&cells[i].box,
			  i < BOXES ? new_box(seed + i + 1) : kgc_load(&cells[i - BOXES].box));
}

NOINLINE void adopt(int number, void *array)
{
	const struct array *kind = &run.shape->arrays[number];

	CHECK(array);
	litter();
	if (kind->slots)
		fill_cells(array, kind->bytes / sizeof(struct cell), number);
	else
		fill_bytes(array, kind->bytes, number);
	kgc_store(&roots->strong[number], array);
	kgc_store_weak(&roots->weak[number], array);
	run.hidden[number] = hide(array);
	litter();
}

static NOINLINE void prepare(int number)
{
	const struct array *kind = &run.shape->arrays[number];

	kgc_store(&roots->strong[number], NULL);
	kgc_store_weak(&roots->weak[number], NULL);
	run.hidden[number] = hide(NULL);
	free(malloced[number]);
	malloced[number] = NULL;
	if (!kind->bytes)
		return;

	litter();
	if (kind->source == MALLOCED) {
		malloced[number] = malloc(kind->bytes);
		CHECK(malloced[number]);
		fill_bytes(malloced[number], kind->bytes, number);
	} else if (kind->source == LOADED) {
		adopt(number, kind->slots ? kgc_new_refs(kind->bytes / sizeof(struct cell)) :
					    kgc_new_bytes(kind->bytes));
	}
}

static NOINLINE void add_contents(int number)
{
	const struct array *kind = &run.shape->arrays[number];
	void *array = malloced[number] ?: reveal(run.hidden[number]);
	unsigned char *bytes = array;
	struct cell *cells = array;

	for (size_t i = 0; i < kind->bytes / (kind->slots ? sizeof(*cells) : 1); i++)
		run.sum = run.sum * 31 + (kind->slots ? *kgc_load(&cells[i].box) : bytes[i]);
}

static void enter_shape(void)
{
	const struct shape *shape = run.shape;
	long lo = shape->bounds[run.bound];

	run.sum = shape->run(lo, lo + shape->trips, -lo, shape->width);
}

static NOINLINE enum verdict attempt(enum path path)
{
	int escaped;

	run.path = path;
	run.steps = 0;
	escaped = sigsetjmp(run.escape, 0);
	if (escaped)
		return escaped;
	for (int i = 0; i < MAX_ARRAYS; i++)
		prepare(i);
	scrub_stack();
	/* So that the loop inherits nothing in its registers, nor has our frames near. */
	call_apart(enter_shape, NUMBERS);
	CHECK(run.steps);
	for (int i = 0; i < MAX_ARRAYS; i++)
		add_contents(i);
	return PASSED;
}

static enum verdict judge(enum path path, unsigned long sum)
{
	enum verdict verdict = attempt(path);

	return verdict == PASSED && run.sum != sum ? WRONG : verdict;
}

static void try_shape(struct outcome *outcome)
{
	enum verdict verdict;
	unsigned long sum;

	CHECK(attempt(NO_CYCLE) == PASSED);
	sum = run.sum;
	verdict = judge(EACH_IN_TURN, sum);
	outcome->paths[run.latest] = verdict == MOVED || verdict == FREED;
	for (int path = 0; verdict != PASSED && path < TRIED_PATHS; path++)
		outcome->paths[path] |= judge(path, sum) != PASSED;
	outcome->verdict = verdict;
}

static NOINLINE uintptr_t load_hidden(void)
{
	return hide(kgc_load(&roots->strong[0]));
}

static unsigned long drop_the_array(long lo, long hi, long minus_lo, long width)
{
	uintptr_t hidden = load_hidden();

	step(0);
	return *(long *)reveal(hidden);
}

/* Shows that in this build nothing but its loop holds an array. */
static void run_control(void)
{
	static const struct shape control = { .run = drop_the_array, .arrays[0].bytes = 32 };

	run.shape = &control;
	for (run.holder = 0; run.holder < HOLDERS; run.holder++)
		for (int path = 0; path < PATHS; path++)
			CHECK(attempt(path) == (run.holder == HEAP_TOO ? MOVED : FREED));
}

static bool is_wanted(size_t index)
{
	for (char **text = wanted; *text; text++)
		if (strstr(shapes[index].name, *text))
			return true;
	return !*wanted && index % scaled(1, SLOW_SHARE) == 0;
}

/* A short run still tries each bound, but with only one layout and holder. */
static bool is_due(size_t index, enum layout layout, enum holder holder, int bound)
{
	return *wanted || env_number("KGC_TEST_LONG", 0) ||
	       (int)((index + layout * HOLDERS + holder) % BOUNDS) == bound;
}

static NOINLINE void set_up_heap(void)
{
	struct sigaction action = { .sa_handler = on_fault, .sa_flags = SA_NODEFER };

	/* The only cycles are those of step(). */
	CHECK(!setenv("KGC_OPTIONS", run.layout == STRESS ? "stress=1000000000" : "", 1));
	make_heap(64 * MIB);
	CHECK(!sigaction(SIGBUS, &action, NULL) && !sigaction(SIGSEGV, &action, NULL));
	roots = kgc_new(&roots_type);
	CHECK(roots && !kgc_pin(roots));
}

static void *run_shapes(void *unused)
{
	set_up_heap();
	run_control();
	for (size_t i = 0; i < shape_count; i++) {
		struct report *report = &reports[i];

		if (!is_wanted(i))
			continue;
		run.shape = &shapes[i];
		for (run.holder = 0; run.holder < HOLDERS; run.holder++)
			for (run.bound = 0; run.bound < BOUNDS; run.bound++)
				if (is_due(i, run.layout, run.holder, run.bound))
					try_shape(&report->of[run.layout][run.holder][run.bound]);
	}
	return NULL;
}

/* The first thread stays out: the loader has left words on its stack that can add up to a root. */
static int run_layout(void *layout)
{
	run.layout = (uintptr_t)layout;
	join_thread(start_thread(run_shapes, NULL));
	return 0;
}

static bool show_outcome(size_t index, enum layout layout, enum holder holder, int bound)
{
	const struct outcome *outcome = &reports[index].of[layout][holder][bound];

	if (!is_due(index, layout, holder, bound) || outcome->verdict == PASSED)
		return true;
	printf("# %s: lo=%ld, %s, %s; paths:", verdict_names[outcome->verdict],
	       shapes[index].bounds[bound], layout_names[layout], holder_names[holder]);
	for (int path = 0; path < PATHS; path++)
		if (outcome->paths[path])
			printf(" %s", path_names[path]);
	printf("\n");
	return false;
}

/*
 * Without KGC_HOLD, two things are beyond the collector. A compiler can put a constant bias
 * in its instructions, where no word shows it. And among dense garbage a base can be another
 * object's address, which with one more doubt holds the array in place, but not alive.
 */
static bool may_be_undefended(size_t index, enum layout layout, enum holder holder)
{
	return !IS_HELD &&
	       (strstr(shapes[index].name, "__const") || (layout == DENSE && holder == LOOP_ONLY));
}

static bool show_report(size_t index, int *undefended)
{
	bool passed = true, clean = true;

	for (int layout = 0; layout < LAYOUTS; layout++) {
		for (int holder = 0; holder < HOLDERS; holder++) {
			for (int bound = 0; bound < BOUNDS; bound++) {
				if (show_outcome(index, layout, holder, bound))
					continue;
				clean = false;
				passed &= may_be_undefended(index, layout, holder);
			}
		}
	}
	if (passed && !clean) {
		printf("# %s needs KGC_HOLD\n", shapes[index].name);
		++*undefended;
	}
	return passed;
}

static bool show_case(int number, const char *name, bool passed)
{
	printf("%sok %d %s (%s)\n", passed ? "" : "not ", number, name, BUILT_WITH);
	return passed;
}

int main(int argc, char **argv)
{
	struct child children[LAYOUTS];
	bool passed = true;
	int cases = 0, undefended = 0;

	wanted = argv + 1;
	reports = mmap(NULL, shape_count * sizeof(*reports), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(reports != MAP_FAILED);
	printf("TAP version 13\n");

	for (uintptr_t layout = 0; layout < LAYOUTS; layout++)
		child_start(&children[layout], run_layout, (void *)layout);
	for (int layout = 0; layout < LAYOUTS; layout++) {
		child_wait(&children[layout]);
		passed &= show_case(++cases, layout_names[layout],
				    child_succeeded(&children[layout]));
	}
	for (size_t i = 0; i < shape_count; i++)
		if (is_wanted(i))
			passed &= show_case(++cases, shapes[i].name, show_report(i, &undefended));
	printf("# %d of %zu shapes need KGC_HOLD\n", undefended, shape_count);
	passed &= show_case(++cases, "few shapes need KGC_HOLD", undefended <= MOST_UNDEFENDED);
	printf("1..%d\n", cases);
	return !passed;
}
