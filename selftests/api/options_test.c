// SPDX-License-Identifier: GPL-2.0
/*
 * KGC_OPTIONS.
 */
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "lib/test.h"

#define GIB		(1024 * MIB)
#define CONFIG_BYTES	(32 * MIB)

static const struct {
	const char *text;
	struct kgc_ioc_init means;
} accepted[] = {
	{ "", {} },
	{ " , ,\n", {} },
	{ "max=512M", { .max_bytes = 512 * MIB } },
	{ "max=512m", { .max_bytes = 512 * MIB } },
	{ "MAX=512MB", { .max_bytes = 512 * MIB } },
	{ "Max = 512 MiB", { .max_bytes = 512 * MIB } },
	{ "max=512Mi", { .max_bytes = 512 * MIB } },
	{ "max=1Gi", { .max_bytes = GIB } },
	{ "max=75%", { .max_bytes = 75, .flags = KGC_INIT_MAX_PERCENT } },
	{ "max=75%,max=1Gi", { .max_bytes = GIB } },
	{ "host=Process,host=module,host=auto,signal=40", {} },
	{ "max=0.5G", { .max_bytes = 512 * MIB } },
	{ "max=.5g", { .max_bytes = 512 * MIB } },
	{ "max=0.125G", { .max_bytes = 128 * MIB } },
	{ "max=524288k", { .max_bytes = 512 * MIB } },
	{ "max_bytes=536870912", { .max_bytes = 512 * MIB } },
	{ "max-bytes=1G\r\n", { .max_bytes = GIB } },
	{ "max=0.25T", { .max_bytes = 256 * GIB } },
	{ "max=1G,max=2G", { .max_bytes = 2 * GIB } },
	{ "\"max=1G verify\"", { .max_bytes = GIB, .flags = KGC_INIT_VERIFY } },
	{ "max='1G'", { .max_bytes = GIB } },
	{ "max=1G soft=64M", { .max_bytes = GIB, .soft_limit = 64 * MIB } },
	{ "min=1G no_idle_trim", { .min_bytes = GIB, .flags = KGC_INIT_NO_IDLE_TRIM } },
	{ "?colour=red,?max=1G ?newer", { .max_bytes = GIB } },
	{ "stress", { .stress = 100 } },
	{ "stress=1", { .stress = 1 } },
	{ "stress,STRESS=off", {} },
	{ "stress=50, verify", { .stress = 50, .flags = KGC_INIT_VERIFY } },
	{ "verify=yes;workers=3", { .workers = 3, .flags = KGC_INIT_VERIFY } },
	{ "verify verify=0", {} },
};

TEST(accepted_as_people_type_them)
{
	for (size_t i = 0; i < ARRAY_SIZE(accepted); i++) {
		struct kgc__options options = { 0 };

		EXPECT_TRUE(!kgc__parse_options(accepted[i].text, &options) &&
			    !memcmp(&options.init, &accepted[i].means, sizeof(options.init)))
			TH_LOG("misread: %s", accepted[i].text);
	}
}

static const char *const refused[][2] = {
	{ "verify,strss", "\"strss\" is not one of" },
	{ "?max=5X", "\"?max=5X\" is not a size" },
	{ "max", "\"max\" is not a size" },
	{ "max=,verify", "\"max=\" is not a size" },
	{ "max=512", "\"max=512\" is ambiguous" },
	{ "max=1.500G", "\"max=1.500G\" is ambiguous" },
	{ "max=1,5G", "\"max=1,5G\" is not a size" },
	{ "max=-1G", "\"max=-1G\" is not a size" },
	{ "max=5X", "\"max=5X\" is not a size" },
	{ "max=0%", "\"max=0%\" is not a whole percentage" },
	{ "max=101%", "\"max=101%\" is not a whole percentage" },
	{ "max=7.5%", "\"max=7.5%\" is not a whole percentage" },
	{ "min=50%", "\"min=50%\" is not a size" },
	{ "host=kernel", "\"host=kernel\" is not one of auto, module and process" },
	{ "signal=65", "\"signal=65\" is too large" },
	{ "max=1T", "\"max=1T\" is above" },
	{ "max=0.5T", "\"max=0.5T\" is above" },
	{ "max=1M", "\"max=1M\" is below" },
	{ "max=99999999999999999999G", "is not a size" },
	{ "stress=1,000", "\"stress=1,000\" is not a number" },
	{ "workers=1000", "\"workers=1000\" is too large" },
	{ "verify=maybe", "\"verify=maybe\" is neither" },
	{ "\033[2J", "\"?[2J\" is not one of" },
};

static int init_with(const char *options)
{
	struct kgc_config config = { .max_bytes = CONFIG_BYTES };

	CHECK(!setenv("KGC_OPTIONS", options, 1));
	return kgc_init(&config);
}

static int init_with_each_refused(void *unused)
{
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		CHECK(init_with(refused[i][0]) == -EINVAL);
	return 0;
}

TEST(refused_with_a_message_that_names_them)
{
	struct child child;

	run_child(&child, init_with_each_refused, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		EXPECT_TRUE(child_said(&child, refused[i][1]));
}

TEST(override_the_config)
{
	ASSERT_EQ(0, init_with("max=64m soft=16m"));
	EXPECT_EQ(64 * MIB, heap_stats().max_bytes);
	EXPECT_EQ(16 * MIB, heap_stats().soft_limit);
}

TEST(leave_the_rest_of_the_config)
{
	ASSERT_EQ(0, init_with("verify"));
	EXPECT_EQ(CONFIG_BYTES, heap_stats().max_bytes);
}

/* What a copy of this program does in place of the tests: exit with its limit in MiB. */
__attribute__((constructor)) static void report_limit(void)
{
	if (getenv("REPORT_LIMIT"))
		_exit(init_with("max=64M") ? 1 : heap_stats().max_bytes / MIB);
}

static int run_as_nobody(void *path)
{
	CHECK(!setenv("REPORT_LIMIT", "1", 1) && !setuid(NOBODY));
	return execl(path, path, NULL);
}

static void copy_self(const char *path)
{
	int from = open("/proc/self/exe", O_RDONLY);
	int to = open(path, O_WRONLY | O_CREAT, 0755);
	ssize_t sent;

	while ((sent = sendfile(to, from, NULL, MIB)))
		CHECK(sent > 0);
	close(from);
	close(to);
}

TEST(ignored_in_a_setuid_program)
{
	char directory[] = "/tmp/setuid.XXXXXX";
	char path[sizeof(directory) + 8];
	struct child plain, setuid_root;

	SKIP_IF_NATIVE("way into a setuid program");
	/* A file system of its own, since /tmp may be mounted nosuid. */
	ASSERT_NE(NULL, mkdtemp(directory));
	ASSERT_EQ(0, mount("none", directory, "tmpfs", 0, "mode=755"));
	snprintf(path, sizeof(path), "%s/copy", directory);
	copy_self(path);
	run_child(&plain, run_as_nobody, path);
	EXPECT_EQ(0, chmod(path, 04755));
	run_child(&setuid_root, run_as_nobody, path);
	EXPECT_EQ(0, umount2(directory, MNT_DETACH) || rmdir(directory));

	EXPECT_EQ(64, plain.exit_code);
	EXPECT_EQ(CONFIG_BYTES / MIB, setuid_root.exit_code);
}

TEST_HARNESS_MAIN
