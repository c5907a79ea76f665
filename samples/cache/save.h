/* SPDX-License-Identifier: MIT */
/*
 * Saving in the background. A forked child has a copy of the heap, which it writes to a
 * temporary file. That takes the place of the last save only once it is on the disk.
 */
#ifndef CACHE_SAVE_H
#define CACHE_SAVE_H

#include <stdbool.h>

/**
 * struct save_status - what INFO and LASTSAVE report
 * @in_progress: A save has started, and its child has not yet been reaped.
 * @failed: The last save to end was not a success.
 * @last_success: When one last was, or else when the server started, in Unix time.
 * @fork_us: How long the last fork kept writers waiting.
 */
struct save_status {
	bool in_progress;
	bool failed;
	long long last_success;
	long long fork_us;
};

/* @path may be NULL. Exits with a message if the file's directory cannot be used. */
void save_init(const char *path);

/*
 * Returns once the snapshot has been taken: 0, -ENOENT if there is no file to save to, -EBUSY
 * if a save is in progress, or -ECHILD if there could be no child.
 */
int save_start(void);

struct save_status save_status(void);

#endif /* CACHE_SAVE_H */
