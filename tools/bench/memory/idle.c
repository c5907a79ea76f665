// SPDX-License-Identifier: GPL-2.0
/*
 * usage: idle values|pins
 *
 * Fill a heap, drop most of it, and then do nothing for ten seconds.
 */
#include "lib/values.h"
#include "sampler.h"

#define IDLE_SECONDS	10
#define PINS		300

static struct values *leave_values(void)
{
	struct values *values = new_values(1000000, 64, 511);

	thin_values(values, 10);
	return values;
}

/* The garbage stays live until the end, so that the pins lie evenly through all of it. */
static struct values *leave_pins(void)
{
	struct values *values = new_values(150 * MIB / 512, 512, 512);
	size_t stride = values->count / PINS;

	for (size_t i = 0; i < values->count; i += stride)
		CHECK(!kgc_pin(kgc_load(&values->at[i])));
	for (size_t i = 0; i < values->count; i++)
		if (i % stride)
			kgc_store(&values->at[i], NULL);
	return values;
}

static void run(bool pins)
{
	struct values *values;

	CHECK(!kgc_init(NULL));
	values = pins ? leave_pins() : leave_values();
	printf("quiet %.2f\n", seconds());
	sleep(IDLE_SECONDS);
	printf("final %.2f %zu\n", seconds(), subject_memory());
	printf("live %zu\n", check_values(values));
}

int main(int argc, char **argv)
{
	int done[2];
	char byte;
	bool passed;

	CHECK(argc == 2 && !pipe(done));
	if (start_subject()) {
		run(!strcmp(argv[1], "pins"));
		CHECK(write(done[1], "", 1) == 1);
		pause();
	}
	close(done[1]);
	passed = read(done[0], &byte, 1) == 1;
	end_subject();
	return !passed;
}
