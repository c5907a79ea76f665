/* SPDX-License-Identifier: MIT */
/*
 * The commands. Other clients see each as atomic for one key, but not across keys.
 * A save has either all of a command's changes or none.
 */
#ifndef CACHE_COMMANDS_H
#define CACHE_COMMANDS_H

#include "resp.h"

/* Replies once, unless the request is empty. */
void run_command(struct connection *connection, const struct request *request);

#endif /* CACHE_COMMANDS_H */
