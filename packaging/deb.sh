#!/usr/bin/env bash
# Makes build/cairn_VERSION_ARCHITECTURE.deb from a finished build. It needs no root.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

source=$PWD
version=$(build/cairn --version)
version=${version#cairn }
architecture=$(dpkg --print-architecture)
# Debian's format demands an address, and the project has none.
maintainer="${DEBFULLNAME:-The Cairn authors} <${DEBEMAIL:-cairn@packages.invalid}>"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
# dpkg-shlibdeps expects the layout of a source package.
root=$work/debian/cairn
mkdir -p "$root/DEBIAN"
echo 'Source: cairn' >"$work/debian/control"
PREFIX=/usr DESTDIR=$root packaging/install.sh install >/dev/null

cd "$root/usr"
rm lib/cairn/installed-files
binaries=("$PWD"/bin/* "$PWD"/lib/cairn/{libcairn.so,libprofiler.so.0})
# This keeps the unwind tables and dynamic symbols, which are all that the agent needs of itself.
strip --strip-unneeded --remove-section=.comment "${binaries[@]}"
mv share/zsh/{site-functions,vendor-completions}

# gdb trusts this folder, also through a link, so the script loads whenever gdb meets the agent.
scripts=share/gdb/auto-load/usr/lib/cairn
mkdir -p $scripts
mv lib/cairn/libcairn.so-gdb.py $scripts
ln --symbolic --relative $scripts/libcairn.so-gdb.py lib/cairn

cat share/doc/cairn/LICENSE "$source/packaging/deb/copyright" >share/doc/cairn/copyright
rm share/doc/cairn/LICENSE
ln --symbolic copyright share/doc/cairn/LICENSE
cat >share/doc/cairn/changelog <<END
cairn ($version) unstable; urgency=medium

  * Cairn $version. The history of changes is in its Git repository.

 -- $maintainer  $(date --utc --rfc-email --date "@$SOURCE_DATE_EPOCH")
END
gzip -9 --no-name share/doc/cairn/changelog share/man/man1/*

cd "$root"
depends=$(cd "$work" && dpkg-shlibdeps -O "${binaries[@]}")
depends+=", libcapstone$(pkg-config --modversion capstone | cut -d. -f1)" # loaded when needed
control=$(<"$source/packaging/deb/control")
control=${control/@VERSION@/"$version"}
control=${control/@ARCHITECTURE@/"$architecture"}
control=${control/@MAINTAINER@/"$maintainer"}
control=${control/@SIZE@/"$(du --summarize --apparent-size --block-size=1K usr | cut -f1)"}
echo "${control/@DEPENDS@/"${depends#*=}"}" >DEBIAN/control
find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums

cd "$source"
dpkg-deb --root-owner-group --build "$root" "build/cairn_${version}_$architecture.deb"
