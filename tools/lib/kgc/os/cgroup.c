// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/cgroup.h"
#include "os/syscall.h"

#define MOUNT_POINT	"/sys/fs/cgroup"

/* cgroup v1 writes "no limit" as a number above this. */
#define MAX_LIMIT	BIT_ULL(60)

/* The files of /proc and of a cgroup that are read here are shorter than this. */
#define TEXT_BYTES	SZ_4K

struct memory_files {
	const char *hard;
	const char *high;
	const char *used;
	const char *inactive_label;
	const char *active_label;
};

static const struct memory_files memory_files[] = {
	[false] = { "memory.max", "memory.high", "memory.current",
		    "\ninactive_file ", "\nactive_file " },
	[true] = { "memory.limit_in_bytes", NULL, "memory.usage_in_bytes",
		   "\ntotal_inactive_file ", "\ntotal_active_file " },
};

/* @list is separated by commas. The hierarchy of cgroup v2 has an empty one. */
static bool lists(char *list, const char *controller)
{
	const char *name;

	while ((name = strsep(&list, ","))) {
		if (!strcmp(name, controller))
			return true;
	}
	return false;
}

void native_cgroup_find(struct native_cgroup *cgroup, const char *controller)
{
	char text[TEXT_BYTES], *rest = text, *line;

	snprintf(cgroup->path, sizeof(cgroup->path), MOUNT_POINT "/%s/tasks", controller);
	cgroup->is_legacy = !access(cgroup->path, F_OK);
	cgroup->root_length = strlen(MOUNT_POINT);
	if (cgroup->is_legacy)
		cgroup->root_length += 1 + strlen(controller);
	cgroup->path[cgroup->root_length] = '\0';

	/* Each line is a number, a list of controllers and a path, with colons between. */
	sys_read_text("/proc/self/cgroup", text, sizeof(text));
	while ((line = strsep(&rest, "\n"))) {
		char *list;

		strsep(&line, ":");
		list = strsep(&line, ":");
		if (line && strcmp(line, "/") && lists(list, cgroup->is_legacy ? controller : ""))
			strscpy(cgroup->path + cgroup->root_length, line,
				sizeof(cgroup->path) - cgroup->root_length);
	}
}

/* A level is a cgroup, named by the length of its path. Returns 0 above the root. */
static size_t parent_of(const struct native_cgroup *cgroup, size_t level)
{
	if (level <= cgroup->root_length)
		return 0;
	return (const char *)memrchr(cgroup->path, '/', level) - cgroup->path;
}

static bool read_file(const struct native_cgroup *cgroup, size_t level, const char *name,
		      char *text, size_t size)
{
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof(path), "%.*s/%s", (int)level, cgroup->path, name);
	return sys_read_text(path, text, size);
}

/* "max", "-1" and no text at all are no limit. */
static size_t parse_limit(const char *text)
{
	char *end;
	u64 number = strtoull(text, &end, 10);

	return end == text || number > MAX_LIMIT ? SIZE_MAX : number;
}

static size_t number_after(const char *text, const char *label)
{
	const char *line = strstr(text, label);

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

/* Leaves out the page cache that the cgroup would give up before it ran out. */
static size_t read_used(const struct native_cgroup *cgroup, size_t level, size_t limit)
{
	const struct memory_files *files = &memory_files[cgroup->is_legacy];
	char text[TEXT_BYTES];
	size_t used;

	read_file(cgroup, level, files->used, text, sizeof(text));
	used = strtoull(text, NULL, 10);
	/* The statistics are costly to read, and matter only near the limit. */
	if (used < limit / 2)
		return used;
	read_file(cgroup, level, "memory.stat", text, sizeof(text));
	return used - min(used, number_after(text, files->inactive_label) +
				number_after(text, files->active_label) / 2);
}

struct native_allowance native_cgroup_memory(const struct native_cgroup *cgroup)
{
	const struct memory_files *files = &memory_files[cgroup->is_legacy];
	struct native_allowance allowance = { SIZE_MAX, SIZE_MAX, SIZE_MAX, false };

	for (size_t level = strlen(cgroup->path); level; level = parent_of(cgroup, level)) {
		size_t hard, most, used;
		char text[32];

		if (!read_file(cgroup, level, files->hard, text, sizeof(text)))
			continue;
		allowance.is_known = true;
		hard = parse_limit(text);
		most = hard;
		if (files->high && read_file(cgroup, level, files->high, text, sizeof(text)))
			most = min(most, parse_limit(text));
		if (most == SIZE_MAX)
			continue;
		used = read_used(cgroup, level, most);
		allowance.limit = min(allowance.limit, most);
		allowance.room = min(allowance.room, most - min(most, used));
		allowance.hard_room = min(allowance.hard_room, hard - min(hard, used));
	}
	return allowance;
}

unsigned int native_cgroup_cpus(const struct native_cgroup *cgroup)
{
	size_t cpus = UINT_MAX;

	for (size_t level = strlen(cgroup->path); level; level = parent_of(cgroup, level)) {
		size_t quota, period;
		char text[64];

		read_file(cgroup, level, cgroup->is_legacy ? "cpu.cfs_quota_us" : "cpu.max", text,
			  sizeof(text));
		quota = parse_limit(text);
		if (cgroup->is_legacy)
			read_file(cgroup, level, "cpu.cfs_period_us", text, sizeof(text));
		period = number_after(text, cgroup->is_legacy ? "" : " ");
		if (quota && quota != SIZE_MAX && period)
			cpus = min(cpus, DIV_ROUND_UP(quota, period));
	}
	return cpus;
}
