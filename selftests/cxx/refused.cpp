// SPDX-License-Identifier: GPL-2.0
/*
 * What must not compile. cxx_compile_test.sh expects a message for each line that has a
 * comment, with the comment's text in it, and none once those lines are removed.
 */
#include <kgc.hpp>
#include <string>

struct node { kgc::ref<node> next; long number; };
struct undefined { kgc::ref<node> next; };
struct heir : node { kgc::ref<node> more; };
struct shared : virtual node {};
struct rooted { kgc::root<node> root; };
struct bases { kgc::base_ref<node> each[2]; };
struct plain { node *next; };

KGC_DEFINE_TYPE(node_type, node, next);
KGC_DEFINE_TYPE(shared_type, shared);
KGC_DEFINE_TYPE(rooted_type, rooted, root);			// named as a slot
KGC_DEFINE_TYPE(bases_type, bases, each);			// named as a slot
KGC_DEFINE_TYPE(plain_type, plain, next);			// named as a slot

void use([[maybe_unused]] node *a, [[maybe_unused]] kgc::root<node> root)
{
	kgc::make<undefined>();					// KGC_DEFINE_TYPE() of its own
	kgc::make<heir>();					// KGC_DEFINE_TYPE() of its own
	kgc::make<shared>();					// virtual or repeated
	kgc::vector<std::string>().resize(1);			// never destroys
	kgc::vector<kgc::root<node>>().resize(1);		// never destroys
	kgc::vector<node *>().resize(1);			// use kgc::ref
	kgc::vector<undefined>().resize(1);			// elements needs a KGC_DEFINE_TYPE
	a->next = &a->number;					// =
	a->next = static_cast<const node *>(a);			// const node
	kgc::ref<heir> down = a->next;				// conversion
	(void)(root < root);					// deleted
	(void)(a->next < a->next);				// deleted
}
