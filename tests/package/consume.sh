#!/bin/bash
# Builds and runs consumer/ outside the checkout, through one route to the library.
# Usage: consume.sh ROUTE SOURCE_DIR BUILD_DIR LIBDIR
set -euo pipefail
route=$1 source=$2 build=$3 libdir=$4
unset INFINI_RT_ROOT INFINI_RT_DEVICES LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH DESTDIR

work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$source/tests/package/consumer" .
prefix="$work/a prefix"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Every route gets a prefix that was moved after the install.
install_from() {
    cmake --install "$1" --prefix "$work/first" >/dev/null
    mv "$work/first" "$prefix"
}

# expect_run PROGRAM PLUGIN_DIR: the replay is right, and plugins are sought in the right folder.
expect_run() {
    "$1" | tee output
    grep -qx 'sum 42' output || fail "wrong sum"
    grep -qF "$2/nvidia.so" output || fail "did not look for plugins in $2"
}

with_pkg_config() {
    local flags
    flags=$(PKG_CONFIG_LIBDIR=$1/pkgconfig pkg-config --cflags --libs infinirt)
    echo "$flags" | xargs "$CC" consumer/main.c -o program
    LD_LIBRARY_PATH=$1 expect_run ./program "$1/infinirt"
}

configure() {
    rm -rf out
    cmake -S consumer -B out "$@" >/dev/null
}

# with_cmake PLUGIN_DIR OPTION...
with_cmake() {
    configure "${@:2}"
    cmake --build out --target consumer >/dev/null
    expect_run out/consumer "$1"
}

# refused MISSING OPTION...
refused() {
    configure "${@:2}" 2>errors && fail "configured without $1"
    grep -F "$1" errors || fail "the message does not name $1: $(cat errors)"
}

copy_find_module() {
    mkdir modules
    cp "$source/cmake/FindInfiniRT.cmake" modules
    module_path=-DCMAKE_MODULE_PATH=$work/modules
}

route_pkg_config() {
    install_from "$build"
    with_pkg_config "$prefix/$libdir"
    [ -f "$prefix/$libdir/infinirt/nvidia.so" ] || fail "the plugins were not installed"
    [ -z "$(find "$prefix" -name 'libcuda*')" ] || fail "the simulated driver was installed"
    "$prefix/bin/infinirt" --help >/dev/null || fail "the tool does not find the moved library"
    echo '#include <infinirt.h>' | "$CC" -I "$prefix/include" -fsyntax-only -xc -
}

route_example() {
    install_from "$build"
    cp -r "$source/examples/decode" .
    PKG_CONFIG_PATH=$prefix/$libdir/pkgconfig cmake -S decode -B out -DINFINIRT_EXAMPLE_CUDA=OFF \
        -DCMAKE_BUILD_TYPE=None >/dev/null
    cmake --build out >/dev/null
    out/decode --layers 1 --tokens 4
}

route_find_package() {
    install_from "$build"
    with_cmake "$prefix/$libdir/infinirt" "-DInfiniRT_DIR=$prefix/$libdir/cmake/InfiniRT"
}

route_root() {
    install_from "$build"
    copy_find_module
    with_cmake "$prefix/$libdir/infinirt" "$module_path" "-DINFINI_RT_ROOT=$prefix"
    with_cmake "$prefix/$libdir/infinirt" "$module_path" "-DInfiniRT_DIR=$prefix/$libdir/cmake/InfiniRT"
    INFINI_RT_ROOT=" $prefix/ " with_cmake "$prefix/$libdir/infinirt" "$module_path"
}

# A whole installation is within reach each time, and must not be taken in the root's place.
route_broken_root() {
    install_from "$build"
    copy_find_module
    local other=-DInfiniRT_DIR=$prefix/$libdir/cmake/InfiniRT
    cp -r "$prefix" no-header
    rm no-header/include/infini/rt.h
    refused include/infini/rt.h "$other" "-DINFINI_RT_ROOT=$work/no-header"
    cp -r "$prefix" no-library
    rm "no-library/$libdir/libinfinirt.so"
    INFINI_RT_ROOT=$work/no-library refused lib/libinfinirt.so "$other"
    refused include/infini/rt.h "$other" "$module_path" "-DINFINI_RT_ROOT=$work/nothing"
}

route_moved_lib64() {
    cmake -S "$source" -B lib64-build -DCMAKE_INSTALL_LIBDIR=lib64 -DBUILD_TESTING=OFF \
        -DCMAKE_BUILD_TYPE=None >/dev/null
    cmake --build lib64-build >/dev/null
    install_from lib64-build
    [ ! -e "$prefix/lib" ] || fail "something was installed in lib"
    copy_find_module
    with_pkg_config "$prefix/lib64"
    with_cmake "$prefix/lib64/infinirt" "-DInfiniRT_DIR=$prefix/lib64/cmake/InfiniRT"
    INFINI_RT_ROOT=$prefix with_cmake "$prefix/lib64/infinirt" "$module_path"
}

route_packages() {
    cpack --config "$build/CPackConfig.cmake" -B packages >/dev/null
    mkdir tarball
    tar -xf packages/infinirt-*.tar.gz -C tarball --strip-components 1
    with_pkg_config "$work/tarball/$libdir"
    dpkg-deb --extract packages/infinirt_*.deb deb
    with_cmake "$work/deb/usr/$libdir/infinirt" "-DCMAKE_PREFIX_PATH=$work/deb/usr"
    dpkg-deb --field packages/infinirt_*.deb Depends | grep -x 'libc6 ([^)]*)' ||
        fail "the package should depend on libc alone"
}

# From a repository of the files as they are now, committed or not.
route_fetch_content() {
    git init --quiet --initial-branch main repository
    cp -r "$source"/{CMakeLists.txt,cmake,include,pkgconfig,src,tests,tools} repository
    git -C repository add --all
    git -C repository -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
        commit --quiet --message Snapshot
    with_cmake "$work/out/_deps/infinirt-build/lib/infinirt" "-DGIT_URL=file://$work/repository"
    [ ! -e out/_deps/infinirt-build/tests ] || fail "a dependency configured its tests"
}

# What auditwheel does: the one file, under another name, with the needed name rewritten.
route_lone_file() {
    "$CC" consumer/main.c -I "$source/include" -L "$build/lib" -linfinirt -o program
    mkdir wheel
    cp "$build/lib/libinfinirt.so" wheel
    LD_LIBRARY_PATH=$work/wheel expect_run ./program "$work/wheel/infinirt"
    mv wheel/libinfinirt.so wheel/libinfinirt-1a2b.so
    patchelf --set-soname libinfinirt-1a2b.so wheel/libinfinirt-1a2b.so
    patchelf --replace-needed libinfinirt.so libinfinirt-1a2b.so program
    LD_LIBRARY_PATH=$work/wheel expect_run ./program "$work/wheel/infinirt"
}

# finds_metax WHERE COMMAND...: the tool reaches the simulated MetaX device through that plugin.
finds_metax() {
    MACA_PATH=$build/simulator/metax INFINI_RT_DEVICES=metax "${@:2}" info --verbose >output
    grep -q '^metax:0 ' output || fail "no device: $(cat output)"
    grep -qF "$1: loaded" output || fail "$1 was not used: $(cat output)"
}

# refuses_metax COMMAND...: a plugin file that is not a library is reported, and not replaced.
refuses_metax() {
    MACA_PATH=$build/simulator/metax INFINI_RT_DEVICES=metax "$@" info --verbose >output
    grep -q 'metax.so: file too short' output || fail "no reason: $(cat output)"
    ! grep -q '^metax:0 ' output || fail "another plugin took the broken one's place"
}

route_other_root() {
    local tool=$build/bin/infinirt
    mkdir -p root/lib/infinirt root/lib64/infinirt
    export INFINI_RT_ROOT=$work/root
    finds_metax "$(realpath "$build")/lib/infinirt/metax.so" "$tool"
    touch root/lib/infinirt/metax.so
    refuses_metax "$tool"
    cp "$build/lib/infinirt/metax.so" root/lib64/infinirt
    finds_metax "$work/root/lib64/infinirt/metax.so" "$tool"
}

# As build systems and caches lay files out: each is a link to a file with no neighbours.
route_link_tree() {
    mkdir -p store tree/infinirt
    cp "$build/lib/libinfinirt.so" store/1
    cp "$build/lib/infinirt/metax.so" store/2
    ln -s ../store/1 tree/libinfinirt.so
    ln -s ../../store/2 tree/infinirt/metax.so
    local tool=$build/bin/infinirt
    finds_metax "$work/tree/infinirt/metax.so" env "LD_LIBRARY_PATH=$work/tree" "$tool"
    finds_metax "$work/tree/infinirt/metax.so" env LD_LIBRARY_PATH=tree "$tool"
    mkdir store/infinirt
    cp store/2 store/infinirt/metax.so
    finds_metax "$work/store/infinirt/metax.so" env LD_LIBRARY_PATH=tree "$tool"
}

# The one file that a wheel copies, with every vendor in it.
route_builtin_plugins() {
    cmake -S "$source" -B builtin -DINFINIRT_BUILTIN_PLUGINS=ON -DBUILD_TESTING=OFF \
        -DCMAKE_BUILD_TYPE=None >/dev/null
    cmake --build builtin --target infinirt >/dev/null
    mkdir wheel
    cp builtin/lib/libinfinirt.so wheel
    diff <(nm -Dj --defined-only wheel/libinfinirt.so) <(nm -Dj --defined-only "$build/lib/libinfinirt.so") ||
        fail "the plugins changed the library's exports"
    local tool=(env "LD_LIBRARY_PATH=$work/wheel" "$build/bin/infinirt") plugin

    finds_metax 'the built-in plugin' "${tool[@]}"
    for plugin in "$build"/lib/infinirt/*.so; do
        INFINI_RT_DEVICES=$(basename "$plugin" .so) "${tool[@]}" info --verbose >output
        grep -q 'the built-in plugin: ' output || fail "$plugin is not built in"
    done
    # Plugins with code in common must not have its state in common.
    MACA_PATH=$build/simulator/metax MUSA_ROOT=$build/simulator/moore \
        ASCEND_HOME_PATH=$build/simulator/ascend INFINI_RT_DEVICES=metax,moore,ascend \
        "${tool[@]}" info >output
    [ "$(grep -cE '^(metax|moore|ascend):0 ' output)" = 3 ] || fail "a vendor is missing: $(cat output)"
    MUSA_ROOT=$build/simulator/moore "${tool[@]}" check moore --filter copy.,record.

    mkdir wheel/infinirt
    touch wheel/infinirt/metax.so
    refuses_metax "${tool[@]}"
    cp "$build/lib/infinirt/metax.so" wheel/infinirt
    finds_metax "$work/wheel/infinirt/metax.so" "${tool[@]}"
}

"route_$route"
