# SPDX-License-Identifier: GPL-2.0

.PHONY: models
models: ## the SPIN models, the litmus tests and the arm64 barriers (MODELS=)
	$(Q)selftests/models/run $(MODELS)
