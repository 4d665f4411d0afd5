"""Compiles each C and C++ block of the README and docs/, and runs those that have a main().

A block is a file of its own, after an implied #include <infini/rt.h>.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^( *)```(c|cpp)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
NEEDS_CUDA = re.compile(r"#include <(cu\w+|nccl|infini/rt/nvidia/\w+)\.h>")
WARNINGS = "-Wall -Wextra -Werror -Wno-unused -Wno-unused-parameter".split()


def passes(compiler: list[str], source: str, library: Path) -> bool:
    command = [*compiler, *WARNINGS, "-I", str(ROOT / "include"), "-"]
    if not re.search(r"^int main\(", source, re.MULTILINE):
        return subprocess.run([*command, "-fsyntax-only"], input=source, text=True).returncode == 0
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/program"
        command += ["-o", program, f"-L{library.parent}", "-linfinirt", "-lm"]
        environment = os.environ | {"LD_LIBRARY_PATH": str(library.parent)}
        return (
            subprocess.run(command, input=source, text=True).returncode == 0
            and subprocess.run(program, cwd=folder, env=environment).returncode == 0
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cc", required=True)
    parser.add_argument("--cxx", required=True)
    parser.add_argument("--library", required=True, type=Path)
    parser.add_argument("--cuda-include", required=True, type=Path)
    args = parser.parse_args()
    compilers = {"c": [args.cc, "-std=c11", "-xc"], "cpp": [args.cxx, "-std=c++17", "-xc++"]}

    results = []
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for block in BLOCK.finditer(text):
            line = text.count("\n", 0, block.start(3)) + 1
            place = f"{page.relative_to(ROOT)}:{line}"
            headers = ["nccl.h" if "nccl" == n else "cuda.h" for n in NEEDS_CUDA.findall(block[3])]
            if not all((args.cuda_include / header).exists() for header in headers):
                print(f"{place}: skipped, for want of CUDA's or NCCL's headers")
                continue
            source = f'#include <infini/rt.h>\n#line {line} "{page}"\n{block[3]}'
            compiler = [*compilers[block[2]], f"-isystem{args.cuda_include}"]
            results.append(passes(compiler, source, args.library))
            print(f"{place}: {'ok' if results[-1] else 'FAILED'}", flush=True)
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
