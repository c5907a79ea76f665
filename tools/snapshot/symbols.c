// SPDX-License-Identifier: GPL-2.0
/*
 * The process chooses its files and may be changing them, so they are copied and checked.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/elf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols.h"

/* The largest programs have tables of some tens of MiB. */
#define MAX_TABLE_BYTES	(1UL << 28)

/* No variable's name is told apart by more than this. */
#define MAX_NAME_BYTES	200

/* Returns @bytes of the file with a NUL after them, in malloc'd memory, or NULL. */
static void *read_part(int fd, uint64_t offset, uint64_t bytes)
{
	char *part = bytes <= MAX_TABLE_BYTES ? calloc(bytes + 1, 1) : NULL;

	if (part && pread(fd, part, bytes, offset) == (ssize_t)bytes)
		return part;
	free(part);
	return NULL;
}

static void add_table(struct kgc__vector *symbols, int fd, const struct elf64_shdr *table,
		      const struct elf64_shdr *strings, uint64_t bias)
{
	struct elf64_sym *entries = read_part(fd, table->sh_offset, table->sh_size);
	char *names = read_part(fd, strings->sh_offset, strings->sh_size);

	for (size_t i = 0; entries && names && i < table->sh_size / sizeof(*entries); i++) {
		struct symbol symbol = { bias + entries[i].st_value, entries[i].st_size, NULL };

		if (ELF64_ST_TYPE(entries[i].st_info) != STT_OBJECT || !symbol.bytes ||
		    entries[i].st_shndx == SHN_UNDEF || entries[i].st_name >= strings->sh_size)
			continue;
		symbol.name = strndup(names + entries[i].st_name, MAX_NAME_BYTES);
		if (symbol.name && kgc__vector_add(symbols, sizeof(symbol), &symbol, 1))
			free(symbol.name);
	}
	free(entries);
	free(names);
}

/* The file's first byte is mapped at @start. */
static void add_file(struct kgc__vector *symbols, int fd, uint64_t start)
{
	struct elf64_phdr *segments;
	struct elf64_shdr *sections;
	struct elf64_hdr head;
	int first = 0;

	if (pread(fd, &head, sizeof(head), 0) != sizeof(head) ||
	    memcmp(head.e_ident, ELFMAG, SELFMAG) || head.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	segments = read_part(fd, head.e_phoff, head.e_phnum * sizeof(*segments));
	sections = read_part(fd, head.e_shoff, head.e_shnum * sizeof(*sections));
	while (segments && first < head.e_phnum && segments[first].p_type != PT_LOAD)
		first++;
	for (int i = 0; segments && sections && first < head.e_phnum && i < head.e_shnum; i++)
		if ((sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM) &&
		    sections[i].sh_link < head.e_shnum)
			add_table(symbols, fd, &sections[i], &sections[sections[i].sh_link],
				  start - (segments[first].p_vaddr - segments[first].p_offset));
	free(segments);
	free(sections);
}

/* Opening a device or a FIFO could have an effect, or wait. */
static int open_regular(pid_t pid, const char *name)
{
	char path[PATH_MAX + 32];
	struct stat status;
	int place, fd = -1;

	snprintf(path, sizeof(path), "/proc/%d/root%s", pid, name);
	place = open(path, O_PATH);
	if (place < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", place);
	if (!fstat(place, &status) && S_ISREG(status.st_mode))
		fd = open(path, O_RDONLY);
	close(place);
	return fd;
}

static int by_address(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

void symbols_load(struct kgc__vector *symbols, pid_t pid)
{
	char path[32], last[PATH_MAX] = "", *line = NULL;
	size_t capacity = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	maps = fopen(path, "r");
	if (!maps)
		return;
	while (getline(&line, &capacity, maps) > 0) {
		char *name = strchr(line, '/');
		unsigned long long start, offset;
		int fd;

		line[strcspn(line, "\n")] = 0;
		/* A small file's first page may be mapped again for each of its segments. */
		if (!name || sscanf(line, "%llx-%*x %*s %llx", &start, &offset) != 2 ||
		    offset || !strcmp(name, last))
			continue;
		snprintf(last, sizeof(last), "%s", name);
		fd = open_regular(pid, name);
		if (fd >= 0) {
			add_file(symbols, fd, start);
			close(fd);
		}
	}
	free(line);
	fclose(maps);
	if (symbols->count)
		qsort(symbols->items, symbols->count, sizeof(struct symbol), by_address);
}

void symbols_free(struct kgc__vector *symbols)
{
	for (size_t i = 0; i < symbols->count; i++)
		free(KGC__ITEMS(struct symbol, *symbols)[i].name);
	free(symbols->items);
}

static int compare_with_extent(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct symbol *symbol = item;

	return address < symbol->address ? -1 : address - symbol->address >= symbol->bytes;
}

const struct symbol *symbols_find(const struct kgc__vector *symbols, uint64_t address)
{
	return !symbols->count ? NULL : bsearch(&address, symbols->items, symbols->count,
						sizeof(struct symbol), compare_with_extent);
}
