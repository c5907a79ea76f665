# SPDX-License-Identifier: GPL-2.0

.PHONY: docs
docs: ## the manual, in build/docs/html/; any warning fails
	$(Q)tools/need python3-sphinx perl groff-base
	$(Q)source=$$(tools/kernel-source) && \
		KGC_KERNEL_SOURCE="$$source" PYTHONDONTWRITEBYTECODE=1 \
		sphinx-build -q -E -W --keep-going -d $(BUILD)/docs/doctrees \
			Documentation $(BUILD)/docs/html
	$(Q)! groff -t -man -ww -z Documentation/man/*.[1-9] 2>&1 | grep .
	@echo "Built $(BUILD)/docs/html/index.html"
