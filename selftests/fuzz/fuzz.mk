# SPDX-License-Identifier: GPL-2.0

FUZZERS := heap types options
FUZZ_SECONDS := 1200

.PHONY: fuzz torture coverage
fuzz: ## libFuzzer on the native build, for FUZZ_SECONDS= on each of FUZZERS=
	$(Q)for name in $(FUZZERS); do \
		selftests/fuzz/run $$name -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

torture: ## the shadow graph with injected delays (NATIVE_CYCLES=, GUEST_CYCLES=, SEED=, KERNEL=)
	$(Q)selftests/fuzz/torture native $(or $(NATIVE_CYCLES),90000) $(SEED)
	$(Q)selftests/fuzz/torture $(KERNEL) $(or $(GUEST_CYCLES),10000) $(SEED)

coverage: ## the lines of the collector that the selftests run natively
	$(Q)selftests/fuzz/coverage
