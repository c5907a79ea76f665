// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "gate.h"

static pthread_rwlock_t inside = PTHREAD_RWLOCK_INITIALIZER;

/* Busy readers can starve an rwlock's writer, so newcomers queue here while one waits. */
static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool closing;

void gate_enter(void)
{
	if (closing) {
		pthread_mutex_lock(&queue);
		pthread_mutex_unlock(&queue);
	}
	pthread_rwlock_rdlock(&inside);
}

void gate_leave(void)
{
	pthread_rwlock_unlock(&inside);
}

void gate_close(void)
{
	pthread_mutex_lock(&queue);
	closing = true;
	pthread_rwlock_wrlock(&inside);
}

void gate_open(void)
{
	pthread_rwlock_unlock(&inside);
	closing = false;
	pthread_mutex_unlock(&queue);
}
