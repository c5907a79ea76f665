# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# Fetch and unpack Debian packages without installing them. apt runs on a private
# state, so this needs no privilege, can look at any suite and architecture, and
# leaves the system's sources and lists alone.

# The suite that has both Linux 6.1 and 6.12.
base_suite=bookworm
# The stable release, whose backports follow the newest kernel.
stable_suite=trixie

# Print "URI LABEL" for each Debian archive that the system's apt uses.
apt_archives()
{
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --format '$(REPO_URI) $(LABEL)' 'Origin: Debian' 'Created-By: Packages' |
		sort -u
}

# apt_mirror LABEL: print the system's mirror of Debian or of Debian-Security.
apt_mirror()
{
	apt_archives | awk -v label="$1" '$2 == label && NF == 2 { print $1; exit }'
}

# apt_open STATE ARCH SUITE...: point the functions below at these suites,
# with backports last.
apt_open()
{
	local arch=$2 main security suite

	apt_state=$1
	shift 2
	command -v apt-get >/dev/null ||
		die "fetching Debian's kernels takes apt; see 'Other distributions' in" \
		    "Documentation/testing.rst"

	# apt knows an archive's origin only once it has fetched the lists.
	[[ $(apt_mirror Debian) ]] || need --update
	main=${KGC_MIRROR:-$(apt_mirror Debian)}
	security=$(apt_mirror Debian-Security)
	[[ $main ]] || die "apt uses no Debian archive; set KGC_MIRROR to the URL of one"
	need debian-archive-keyring

	mkdir -p "$apt_state"/{lists/partial,cache,none,debs}
	: >"$apt_state/status"
	for suite; do
		echo "$main $suite"
		[[ $suite != "$base_suite" || ! $security ]] || echo "$security $suite-security"
	done | sed 's|.*|deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] & main|' \
		>"$apt_state/sources.list"

	apt_options=(
		-o "Dir::Etc::SourceList=$apt_state/sources.list"
		-o "Dir::Etc::SourceParts=$apt_state/none"
		-o "Dir::Etc::PreferencesParts=$apt_state/none"
		-o "Dir::State::Lists=$apt_state/lists"
		-o "Dir::State::Status=$apt_state/status"
		-o "Dir::Cache=$apt_state/cache"
		-o "Dir::Cache::pkgcache=pkgcache.bin"
		-o "APT::Architecture=$arch"
		-o "APT::Sandbox::User=$(id -un)"
		-o "Acquire::Languages=none"
		-c "$top/tools/vm/apt.conf"
		-o "APT::Architectures::=$arch"
	)
	# Backports win only when asked for.
	[[ ${*: -1} != *-backports ]] || apt_options+=(-o "APT::Default-Release=${*: -1}")
	say "reading the package lists of $* ($arch)"
	apt-get "${apt_options[@]}" -qq --error-on=any update
}

# apt_depends PACKAGE REGEX: print PACKAGE's direct dependencies that match.
apt_depends()
{
	apt-cache "${apt_options[@]}" depends "$1" |
		awk '$1 ~ /Depends:$/ { print $2 }' | grep -E "$2" ||
		die "$1 depends on nothing like $2"
}

# apt_closure PACKAGE...: print the packages and all that they depend on.
apt_closure()
{
	apt-get "${apt_options[@]}" -qq --simulate --no-install-recommends install "$@" |
		awk '$1 == "Inst" { print $2 }'
}

# apt_unpack ROOT PACKAGE...
apt_unpack()
{
	local root=$1 deb

	shift
	if (($# <= 5)); then
		say "downloading $*"
	else
		say "downloading $# packages"
	fi
	(cd "$apt_state/debs" && apt-get "${apt_options[@]}" -qq download "$@")
	mkdir -p "$root"
	for deb in "$apt_state"/debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar -C "$root" -x --keep-directory-symlink --no-same-owner
		rm "$deb"
	done
}

apt_close()
{
	rm -rf "$apt_state"
}
