// SPDX-License-Identifier: GPL-2.0
#include "files.h"

bool write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool taken = write(fd, text, strlen(text)) == (ssize_t)strlen(text);

	close(fd);
	return taken;
}

bool write_number(const char *path, long number)
{
	char text[32];

	snprintf(text, sizeof(text), "%ld", number);
	return write_text(path, text);
}

void read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = read(fd, text, size - 1);

	text[length > 0 ? length : 0] = '\0';
	close(fd);
}

long read_number(const char *path, const char *key)
{
	size_t length = key ? strlen(key) : 0;
	FILE *file = fopen(path, "re");
	char line[256];

	CHECK(file);
	do {
		CHECK(fgets(line, sizeof(line), file));
	} while (key && (strncmp(line, key, length) || !strchr(" \t", line[length])));
	fclose(file);
	return strtol(line + length, NULL, 0);
}
