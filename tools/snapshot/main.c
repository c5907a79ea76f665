// SPDX-License-Identifier: GPL-2.0
/*
 * kgc-snapshot PID [TYPE]: takes a snapshot of another process's heap, for kgcstat.
 *
 * It writes a .heapsnapshot to standard output, which it empties first if that is a file. With
 * TYPE it prints the paths to that type instead. It says on standard error why it has failed.
 */
#include <kgc.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "symbols.h"
#include "why.h"

/**
 * struct subject - the process
 * @pid: Its ID.
 * @device: A descriptor of /dev/kgc.
 * @memory: One of its /proc/PID/mem, which is the proof of the right to look. It is never read.
 * @lumps: Roots of which a program may have thousands get one name.
 * @has_symbols: @symbols has been loaded.
 * @symbols: Its static variables.
 */
struct subject {
	pid_t pid;
	int device;
	int memory;
	bool lumps;
	bool has_symbols;
	struct kgc__vector symbols;
};

static __attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(1);
}

static int call_subject(void *context, unsigned long request, struct kgc_ioc_snapshot *arg)
{
	const struct subject *subject = context;

	arg->size = sizeof(*arg);
	arg->flags = KGC_SNAPSHOT_OTHER;
	arg->memory_fd = subject->memory;
	return ioctl(subject->device, request, arg) ? -errno : 0;
}

static void name_variable(struct subject *subject, uint64_t address, char *name)
{
	const struct symbol *symbol;

	if (!subject->has_symbols)
		symbols_load(&subject->symbols, subject->pid);
	subject->has_symbols = true;
	symbol = symbols_find(&subject->symbols, address);
	if (symbol && (subject->lumps || address == symbol->address))
		snprintf(name, KGC__NAME_BYTES, "KGC_ROOT %s", symbol->name);
	else if (symbol)
		snprintf(name, KGC__NAME_BYTES, "KGC_ROOT %s+%llu", symbol->name,
			 (unsigned long long)(address - symbol->address));
	else if (subject->lumps)
		snprintf(name, KGC__NAME_BYTES, "KGC_ROOT without a symbol");
}

static void name_thread(const struct subject *subject, int id, char *name)
{
	char path[64], comm[32] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", subject->pid, id);
	file = fopen(path, "r");
	if (!file)
		return;
	if (fgets(comm, sizeof(comm), file))
		snprintf(name, KGC__NAME_BYTES, "stack of thread %d (%.*s)", id,
			 (int)strcspn(comm, "\n"), comm);
	fclose(file);
}

static void name_holder(void *context, uint32_t kind, uint64_t value, char *name)
{
	struct subject *subject = context;

	if (kind == KGC_RECORD_VARIABLE)
		name_variable(subject, value, name);
	else if (kind == KGC_RECORD_THREAD)
		name_thread(subject, value, name);
	else if (kind == KGC_RECORD_RANGE && subject->lumps)
		kgc__word_holder(name, kind, 0);
	/* The kernel does the same to the names of types. */
	for (; *name; name++)
		if (*name < ' ' || *name > '~')
			*name = '?';
}

static void open_subject(struct subject *subject)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", subject->pid);
	subject->memory = open(path, O_RDONLY);
	if (subject->memory < 0 && (errno == EACCES || errno == EPERM))
		fail("it takes the right to trace process %d, and %s cannot be opened",
		     subject->pid, path);
	if (subject->memory < 0)
		fail("%s: %s", path, strerror(errno));
	subject->device = open("/dev/kgc", O_RDONLY);
	if (subject->device < 0)
		fail("/dev/kgc: %s", strerror(errno));
}

static const char *explain(int err)
{
	switch (-err) {
	case ENOBUFS:
		return "kgcstat fell behind, and the program could not wait; try again";
	case ETIMEDOUT:
	case ESTALE:
		return "kgcstat was held up for too long; try again";
	case ENODEV:
		return "its heap has ended";
	case EUCLEAN:
		return "its heap has failed";
	case EIO:
		return "its heap is damaged";
	case ENOTTY:
		return "the module that is loaded is too old";
	case EOVERFLOW:
		return "it has too many objects and references";
	default:
		return strerror(-err);
	}
}

static int write_file(const struct kgc__graph *graph)
{
	struct stat status;

	if (fstat(STDOUT_FILENO, &status) ||
	    (S_ISREG(status.st_mode) && ftruncate(STDOUT_FILENO, 0)))
		return -errno;
	return kgc__write_graph(graph, STDOUT_FILENO);
}

int main(int argc, char **argv)
{
	struct subject subject = { .lumps = argc == 3 };
	struct kgc__graph graph = { .namer = name_holder, .context = &subject };
	char *end = NULL;
	long pid = argc == 2 || argc == 3 ? strtol(argv[1], &end, 10) : 0;
	int err;

	if (pid <= 0 || pid > INT_MAX || *end)
		fail("usage: kgc-snapshot PID [TYPE]");
	subject.pid = pid;
	open_subject(&subject);
	err = kgc__read_graph(&graph, call_subject, &subject);
	if (err)
		fail("no snapshot of process %ld: %s", pid, explain(err));

	err = argc == 3 ? why_print(&graph, argv[2]) : write_file(&graph);
	if (err == -ENOENT && argc == 3)
		fail("process %ld has no type \"%s\"; --types lists them", pid, argv[2]);
	if (err || fclose(stdout))
		fail("cannot write the result: %s", strerror(err ? -err : errno));
	kgc__graph_destroy(&graph);
	symbols_free(&subject.symbols);
	return 0;
}
