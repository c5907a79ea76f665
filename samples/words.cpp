// SPDX-License-Identifier: MIT
/*
 * A tree of words in C++, in which each node counts the words that begin with its path.
 *
 * usage: words PREFIX... <TEXT
 */
#include <cctype>
#include <iostream>
#include <kgc.hpp>
#include <map>
#include <string>

struct node {
	node(node *above, char last) : parent(above), letter(last) {}

	node *find(char wanted) const
	{
		for (node *child : children)
			if (child->letter == wanted)
				return child;
		return nullptr;
	}

	std::string spelling() const { return parent ? parent->spelling() + letter : ""; }

	kgc::ref<node> parent;				/* a cycle needs no care */
	kgc::vector<kgc::ref<node>> children;
	long count = 0;
	char letter;
};

KGC_DEFINE_TYPE(node_type, node, parent, children);

static node *extend(node *prefix, char letter)
{
	node *child = prefix->find(letter);

	if (!child) {
		child = kgc::make<node>(prefix, letter);
		prefix->children.push_back(child);
	}
	return child;
}

static char lower(char c)
{
	return static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
}

static void count_words(node *top, std::istream &text)
{
	node *at = top;		/* a pointer in a local needs nothing */

	for (char c; text.get(c);) {
		if (!std::isalpha(static_cast<unsigned char>(c))) {
			at = top;
			continue;
		}
		top->count += at == top;
		at = extend(at, lower(c));
		at->count++;
	}
}

int main(int argc, char **argv)
try {
	/* A standard container is outside the heap, so it holds roots. */
	std::map<std::string, kgc::root<node>> asked;
	node *top;

	if (argc < 2) {
		std::cerr << "usage: words PREFIX... <TEXT\n";
		return 2;
	}
	if (kgc_init(nullptr))
		return 1;
	top = kgc::make<node>(nullptr, '\0');
	for (int i = 1; i < argc; i++) {
		node *at = top;

		for (const char *c = argv[i]; *c; c++)
			at = extend(at, lower(*c));
		asked[at->spelling()] = at;
	}
	count_words(top, std::cin);
	for (const auto &[prefix, found] : asked)
		std::cout << prefix << ' ' << found->count << '\n';
	return !std::cout.flush();
} catch (const std::exception &error) {
	std::cerr << "words: " << error.what() << '\n';
	return 1;
}
