# SPDX-License-Identifier: GPL-2.0

.PHONY: test-loops
test-loops: ## optimized loops and libc's string functions, with a cycle at each step (KERNELS=)
	$(Q)KGC_TEST_LONG=1 KGC_TEST_TIMEOUT=$${KGC_TEST_TIMEOUT:-14400} \
		tools/run-tests $(addprefix --kernel ,$(or $(KERNELS),6.12 musl arm64)) \
		$(or $(TESTS),loops_test libc_test libc_variants_test)
