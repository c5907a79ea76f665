# SPDX-License-Identifier: GPL-2.0
#
# usage: awk -v dir=DIR -f examples.awk FILE...
#
# Write each complete C program in Markdown or reST files to DIR/FILE-LINE.c. A
# program is a fenced or literal block that defines main().

function indent_of(line,    i, column)
{
	for (i = 1; substr(line, i, 1) ~ /[ \t]/; i++)
		column += substr(line, i, 1) == "\t" ? 8 - column % 8 : 1
	return column + 0
}

function open_block(new_kind)
{
	kind = new_kind
	margin = indent_of($0)
	name = FILENAME
	sub(/.*\//, "", name)
	name = dir "/" name "-" FNR ".c"
}

function close_block()
{
	if (text ~ /int main\(/) {
		printf "%s", text >name
		close(name)
	}
	kind = text = ""
}

FNR == 1 { close_block() }
kind == "fenced" && /^ *```/ { close_block(); next }
kind == "literal" && NF && indent_of($0) <= margin { close_block() }
kind == "literal" && text == "" && /^[ \t]+:[a-z-]+:/ { next }
kind { text = text $0 "\n"; next }
FILENAME ~ /\.md$/ && /^ *```/ { open_block("fenced") }
FILENAME ~ /\.rst$/ && (/::$/ || /\.\. code(-block)?::/) { open_block("literal") }
END { close_block() }
