"""Compares the library's ABI with the checked list, or rewrites the list.

The list has a line for each exported function, struct field, callback type and constant.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

LIST = Path(__file__).with_name("abi.txt")
INCLUDE = Path(__file__).parents[2] / "include"
HEADERS = "#include <infini/rt.h>\n#include <infini/rt/plugin.h>\n"
PARTS_OF_LIBC = re.compile(r"lib(c|dl|pthread)\.so\.\d+|ld-linux.*")


def output(*command: str | Path, source: str | None = None) -> str:
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def preprocess(compiler: str) -> tuple[str, list[str]]:
    """Our headers' declarations on one line, and the names of their constant macros."""
    lines, macros, ours = [], [], False
    text = output(compiler, "-E", "-dD", "-I", INCLUDE, "-xc", "-", source=HEADERS)
    for line in text.splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            ours = marker[1].startswith(str(INCLUDE))
        elif ours and (macro := re.match(r"#define (INFINI\w+) (?!__attribute__)\S", line)):
            macros.append(macro[1])
        elif ours and not line.startswith("#"):
            lines.append(line)
    code = re.sub(r"__attribute__\(\((?:[^()]|\([^()]*\))*\)\)", "", " ".join(lines))
    return re.sub(r"\s+", " ", code).replace("( ", "("), macros


def without_parameter_names(declaration: str) -> str:
    text = re.sub(r"(?<=\w) \w+(?=[,)])", "", declaration.strip())
    return re.sub(r"(?<!\()\*\w+(?=[,)])", "*", text)


def fields(body: str) -> Iterator[tuple[str, str]]:
    """Each field's name, and its declaration if it is a callback."""
    for member in body.split(";")[:-1]:
        if callback := re.search(r"\(\*(\w+)\)", member):
            yield callback[1], " " + without_parameter_names(member)
        else:
            yield from ((name, "") for name in re.findall(r"(\w+)(?:\[\w+\])?(?:,|$)", member))


def measure(compiler: str, code: str, macros: list[str]) -> list[str]:
    """Asks the compiler for layouts and values."""
    prints = []
    for body, struct in re.findall(r"typedef struct \{([^}]*)\} (\w+);", code):
        if "struct_size" not in body:  # the others may grow
            prints.append(f'"struct {struct} size %zu", sizeof({struct})')
        for name, callback in fields(body):
            prints.append(
                f'"field {struct}.{name} at %zu size %zu{callback}", '
                f"offsetof({struct}, {name}), sizeof((({struct} *)0)->{name})"
            )
    enumerators = " ".join(re.findall(r"enum \{([^}]*)\}", code))
    for name in re.findall(r"(\w+) =", enumerators) + macros:
        prints.append(f'"constant {name} %lld", (long long){name}')
    calls = "".join(f'printf({arguments}); puts("");\n' for arguments in prints)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "measure")
        source = f"#include <stdio.h>\n{HEADERS}int main(void) {{\n{calls}}}\n"
        output(compiler, "-I", INCLUDE, "-o", program, "-xc", "-", source=source)
        return output(program).splitlines()


def describe(compiler: str, library: Path) -> list[str]:
    code, macros = preprocess(compiler)
    declared = {
        match[1]: without_parameter_names(match[0])
        for match in re.finditer(r"[^;{}]*\b(infinirt\w+)\([^;]*\)(?=;)", code)
    }
    del declared["infinirtPluginInit"]  # a plugin's export
    exported = set(output("nm", "-D", "--defined-only", "-j", library).split())
    if difference := exported ^ declared.keys():
        sys.exit(f"exported or declared, but not both: {' '.join(sorted(difference))}")
    callbacks = re.findall(r"typedef ([^;{}]*\(\*\w+\)[^;]*);", code)
    return (
        [f"function {declared[name]}" for name in sorted(exported)]
        + [f"callback {without_parameter_names(text)}" for text in callbacks]
        + measure(compiler, code, macros)
    )


def check_linkage(library: Path) -> None:
    dynamic = output("readelf", "--dynamic", library)
    for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
        if not PARTS_OF_LIBC.fullmatch(needed):
            sys.exit(f"the library needs {needed}, which is not part of libc")
    if library.is_symlink() or re.findall(r"\(SONAME\).*\[(.*)\]", dynamic) != ["libinfinirt.so"]:
        sys.exit("libinfinirt.so must be the real file and the SONAME")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler")
    parser.add_argument("library", type=Path)
    parser.add_argument("--update", action="store_true")
    args = parser.parse_args()

    check_linkage(args.library)
    actual = describe(args.compiler, args.library)
    if args.update:
        LIST.write_text("\n".join(actual) + "\n")
    listed = LIST.read_text().splitlines()
    problems = [f"ABI break, gone or changed: {line}" for line in listed if line not in actual]
    problems += [f"not in the list yet: {line}" for line in actual if line not in listed]
    if problems:
        sys.exit("\n".join([*problems, "The ABI may only grow. Build `update-abi` to list more."]))


if __name__ == "__main__":
    main()
