#!/bin/sh
# Installs those of the named Debian packages that are missing, saying so first.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. The build needs its equivalents of: $*"
    exit 0
fi

missing=
for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing with ${sudo:+sudo }apt-get:$missing"
# One unreachable source need not stop the install, which says if it lacks something.
$sudo apt-get -qq update || true
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install \
    --no-install-recommends $missing >/dev/null
