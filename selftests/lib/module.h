/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The module as the rest of the guest sees it.
 */
#ifndef SELFTESTS_MODULE_H
#define SELFTESTS_MODULE_H

/* Returns once no descriptor, mapping or heap holds the module. */
void wait_for_module_unused(void);

#endif /* SELFTESTS_MODULE_H */
