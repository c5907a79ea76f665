# SPDX-License-Identifier: GPL-2.0
"""Sphinx settings. kernel-doc and its extension come from the kernel source."""
import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any

kernel_source = Path(os.environ["KGC_KERNEL_SOURCE"])
sys.path.insert(0, str(kernel_source / "Documentation" / "sphinx"))

project = "kgc"
extensions = ["kerneldoc"]
primary_domain = "c"
highlight_language = "none"
smartquotes = False

kerneldoc_bin = str(kernel_source / "scripts" / "kernel-doc")
kerneldoc_srctree = str(Path(__file__).resolve().parent.parent)
# Or kernel-doc's own warnings would not count as Sphinx's.
os.environ["KDOC_WERROR"] = "1"

html_title = "kgc"
html_show_copyright = False
html_show_sourcelink = False
html_theme_options = {"page_width": "1100px", "fixed_sidebar": True}

INLINING_HINT = re.compile(r"\bKGC__(FAST|SLOW|COLD) ")


def setup(app: Any) -> None:
    """Keep the header's inlining hints out of the signatures."""
    directive = importlib.import_module("kerneldoc").KernelDocDirective
    parse = directive.do_parse

    def parse_without_hints(self: Any, text: Any, node: Any) -> None:
        text.data[:] = [INLINING_HINT.sub("", line) for line in text.data]
        parse(self, text, node)

    directive.do_parse = parse_without_hints
