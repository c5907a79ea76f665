// SPDX-License-Identifier: GPL-2.0
/*
 * Nothing tells when another holder lets go of a page, so a work item looks now and then.
 * The pages are linked through their lru members, and each has its quota as private data.
 */
#include <linux/mm.h>
#include <linux/workqueue.h>

#include "os/compat.h"
#include "os/lent.h"
#include "os/quota.h"

/* Most holders are I/O that is about to end. */
#define LOOK_JIFFIES		(HZ / 10)

/* The looks grow rarer with the list, so that they take about 1% of a CPU at most. */
#define PAGES_PER_SECOND	250000

static LIST_HEAD(lent);
static DEFINE_SPINLOCK(lent_lock);

static void look(struct work_struct *work);
static DECLARE_DELAYED_WORK(next_look, look);

static bool is_lent(struct page *page)
{
	return page_ref_count(page) > 1;
}

static void let_go(struct page *page)
{
	struct kgc_quota *quota = (struct kgc_quota *)page_private(page);

	list_del(&page->lru);
	set_page_private(page, 0);
	kgc_quota_uncharge(quota, KGC_RESOURCE_BYTES, page_size(page));
	kgc_quota_unhold(quota);
	put_page(page);
}

static void look(struct work_struct *work)
{
	struct page *page, *next;
	unsigned long left = 0;
	LIST_HEAD(pages);

	spin_lock(&lent_lock);
	list_splice_init(&lent, &pages);
	spin_unlock(&lent_lock);

	list_for_each_entry_safe(page, next, &pages, lru) {
		if (is_lent(page))
			left++;
		else
			let_go(page);
		cond_resched();
	}

	spin_lock(&lent_lock);
	list_splice(&pages, &lent);
	spin_unlock(&lent_lock);
	if (left)
		mod_delayed_work(kgc_unbound_queue, &next_look,
				 LOOK_JIFFIES + left * HZ / PAGES_PER_SECOND);
}

bool kgc_lent_keep(struct kgc_quota *quota, struct page *page)
{
	if (!is_lent(page))
		return false;
	kgc_quota_hold(quota);
	set_page_private(page, (unsigned long)quota);
	spin_lock(&lent_lock);
	list_add(&page->lru, &lent);
	spin_unlock(&lent_lock);
	queue_delayed_work(kgc_unbound_queue, &next_look, LOOK_JIFFIES);
	return true;
}

void kgc_lent_exit(void)
{
	struct page *page, *next;

	cancel_delayed_work_sync(&next_look);
	list_for_each_entry_safe(page, next, &lent, lru) {
		let_go(page);
		cond_resched();
	}
}
