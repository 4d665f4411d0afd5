"""Compiles and runs the code in the README and docs/.

A C or C++ block is a file of its own, after an implied #include <infini/rt.h>, and is run if it has
a main(). A block that starts with a comment such as /* name.c */ is instead saved under that name.
The commands of a `console` block are run among the page's saved files, and must print what the
block shows.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^( *)```(c|cpp|cuda|console)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"/\* (\w+\.\w+) \*/\n")
NEEDS_CUDA = re.compile(r"#include <(cu\w+|nccl|infini/rt/nvidia/\w+)\.h>")
NEEDS_GPU = re.compile(r"^\$ .*\b(nvcc|nvidia)\b", re.MULTILINE)
WARNINGS = "-Wall -Wextra -Werror -Wno-unused -Wno-unused-parameter".split()


@dataclass
class Tools:
    cc: str
    cxx: str
    library: Path
    cuda_include: Path
    simulator: Path | None

    @property
    def nvcc(self) -> Path:
        return self.cuda_include.parent / "bin/nvcc"

    def run(self, script: str, folder: Path) -> subprocess.CompletedProcess[str]:
        """Runs shell commands as a reader would, with this build's compilers and library."""
        commands = {"cc": [self.cc, "-std=c11"], "c++": [self.cxx]}
        prelude = "set -e\n" + "".join(
            f'{name}() {{ command {shlex.join([*words, *WARNINGS])} "$@"; }}\n'
            for name, words in commands.items()
        )
        libraries = [self.library.parent, *([self.simulator.parent] if self.simulator else [])]
        environment = os.environ | {
            "PATH": f"{os.environ['PATH']}:{self.nvcc.parent}",
            "CPATH": str(ROOT / "include"),
            "LIBRARY_PATH": str(self.library.parent),
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
        }
        return subprocess.run(
            ["bash", "-c", prelude + script],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )


def check_source(tools: Tools, language: str, source: str, folder: Path) -> str:
    headers = ["nccl.h" if name == "nccl" else "cuda.h" for name in NEEDS_CUDA.findall(source)]
    if not all((tools.cuda_include / header).exists() for header in headers):
        return "skipped, for want of CUDA's or NCCL's headers"
    (folder / "block").write_text(f"#include <infini/rt.h>\n{source}")
    compiler = {"c": "cc -xc", "cpp": "c++ -std=c++17 -xc++"}[language]
    script = f"{compiler} -isystem {shlex.quote(str(tools.cuda_include))} block "
    has_main = re.search(r"^int main\(", source, re.MULTILINE)
    script += "-o program -linfinirt -lm\n./program" if has_main else "-fsyntax-only"
    result = tools.run(script, folder)
    return "ok" if result.returncode == 0 else f"FAILED\n{result.stdout}"


def check_console(tools: Tools, text: str, folder: Path) -> str:
    if NEEDS_GPU.search(text) and not (tools.simulator and tools.nvcc.exists()):
        return "skipped, for want of the CUDA toolkit"
    lines = text.splitlines()
    script = "".join(f"{line[2:]} || exit\n" for line in lines if line.startswith("$ "))
    result = tools.run(script, folder)
    shown = [line for line in lines if not line.startswith("$ ")]
    if result.returncode == 0 and result.stdout.splitlines() == shown:
        return "ok"
    return f"FAILED with status {result.returncode}, after printing:\n{result.stdout}"


def check_page(tools: Tools, page: Path, folder: Path) -> list[str]:
    text, results, saved, commands = page.read_text(), [], [], ""
    for block in BLOCK.finditer(text):
        language, code = block[2], block[3]
        line = text.count("\n", 0, block.start(3)) + 1
        source = f'#line {line} "{page}"\n{code}'
        if name := FILE_NAME.match(code):
            (folder / name[1]).write_text(source)
            saved.append(name[1])
            commands += "".join(re.findall(r'#include ".*"', code))
        elif language == "console":
            results.append(f"{line}: {check_console(tools, code, folder)}")
            commands += code
        elif language != "cuda":
            results.append(f"{line}: {check_source(tools, language, source, folder)}")
    return results + [
        f"{name}: FAILED, as nothing uses it" for name in saved if name not in commands
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cc", required=True)
    parser.add_argument("--cxx", required=True)
    parser.add_argument("--library", required=True, type=Path)
    parser.add_argument("--cuda-include", required=True, type=Path)
    parser.add_argument("--simulator", type=Path, help="the simulated libcuda.so.1")
    parser.add_argument("pages", nargs="*", type=Path, help="all of them by default")
    args = parser.parse_args()
    tools = Tools(args.cc, args.cxx, args.library, args.cuda_include, args.simulator)

    results = []
    for page in args.pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        with tempfile.TemporaryDirectory() as folder:
            for result in check_page(tools, page, Path(folder)):
                print(f"{page.name}:{result}", flush=True)
                results.append(result)
    sys.exit(not results or any(": FAILED" in result for result in results))


if __name__ == "__main__":
    main()
