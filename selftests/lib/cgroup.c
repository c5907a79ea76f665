// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

#include "cgroup.h"

bool read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	text[length < 0 ? 0 : length] = '\0';
	return length >= 0;
}

uint64_t read_number(const char *path, const char *label)
{
	char text[8192];
	const char *line = text;

	CHECK(read_text(path, text, sizeof(text)));
	while (strncmp(line, label, strlen(label))) {
		line = strchr(line, '\n');
		CHECK(line++);
	}
	return strtoull(line + strlen(label), NULL, 10);
}

void write_number(const char *path, uint64_t number)
{
	int fd = open(path, O_WRONLY);

	/* memory.reclaim gives EAGAIN when it finds less than it was asked for. */
	CHECK(fd >= 0 && (dprintf(fd, "%llu", (unsigned long long)number) > 0 || errno == EAGAIN));
	close(fd);
}

/* The next collector thread of @owner whose name goes on with @suffix, or 0. */
static pid_t next_worker(DIR *proc, pid_t owner, const char *suffix)
{
	char prefix[32], path[PATH_MAX], name[32];
	struct dirent *entry;

	CHECK(proc);
	snprintf(prefix, sizeof(prefix), "kgc/%d:%s", owner, suffix);
	while ((entry = readdir(proc))) {
		snprintf(path, sizeof(path), "/proc/%s/comm", entry->d_name);
		if (read_text(path, name, sizeof(name)) && !strncmp(name, prefix, strlen(prefix)))
			return atoi(entry->d_name);
	}
	return 0;
}

pid_t find_driver(pid_t owner)
{
	DIR *proc = opendir("/proc");
	pid_t driver = next_worker(proc, owner, "0");

	closedir(proc);
	CHECK(driver);
	return driver;
}

uint64_t read_workers(const char *file, const char *label)
{
	DIR *proc = opendir("/proc");
	char path[PATH_MAX];
	uint64_t sum = 0;
	int found = 0;

	for (pid_t pid; (pid = next_worker(proc, getpid(), "")); found++) {
		snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
		sum += read_number(path, label);
	}
	closedir(proc);
	CHECK(found);
	return sum;
}

bool is_guest(void)
{
	return !is_native() && getenv("KGC_MODULE");
}

static const char *path_of(const char *name, const char *file)
{
	static __thread char path[256];

	snprintf(path, sizeof(path), "/sys/fs/cgroup/%s/%s", name, file);
	return path;
}

void cgroup_create(const char *name)
{
	CHECK(is_guest());
	/*
	 * The first cgroup and the last make the kernel patch its own code, which now and
	 * then crashes an emulated guest. So one stays.
	 */
	mkdir(path_of("kgc_lasting", ""), 0755);
	/* A case that timed out has left its own behind. */
	if (!access(path_of(name, ""), F_OK))
		cgroup_remove(name);
	CHECK(!mkdir(path_of(name, ""), 0755));
}

void cgroup_enter(const char *name)
{
	cgroup_write(name, "cgroup.procs", 0);
}

uint64_t cgroup_read(const char *name, const char *file, const char *label)
{
	return read_number(path_of(name, file), label);
}

void cgroup_write(const char *name, const char *file, uint64_t number)
{
	write_number(path_of(name, file), number);
}

void cgroup_remove(const char *name)
{
	cgroup_write(name, "cgroup.kill", 1);
	while (rmdir(path_of(name, ""))) {
		CHECK(errno == EBUSY);
		usleep(1000);
	}
}

void *occupy(size_t bytes)
{
	char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	CHECK(memory != MAP_FAILED);
	for (size_t at = 0; at < bytes; at += 4 * KIB)
		memory[at] = 1;
	return memory;
}

size_t mapped_bytes(const char *label)
{
	return read_number("/proc/self/smaps_rollup", label) * KIB;
}
