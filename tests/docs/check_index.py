"""Checks that docs/api.md lists exactly the exported calls, and that no link in a page is broken.

The calls come from the ABI list, which its own test keeps equal to the library's exports.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]
API = ROOT / "docs/api.md"
CODE = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


def api_problems() -> Iterator[str]:
    abi = (ROOT / "tests/abi/abi.txt").read_text()
    exported = set(re.findall(r"^function .*?(infinirt\w+)\(", abi, re.MULTILINE))
    rows = re.findall(r"^\| \[`(\w+)`\]\((\S+)\) \| \w", API.read_text(), re.MULTILINE)
    listed = [name for name, _ in rows]
    yield from (f"{name} has no row" for name in sorted(exported - set(listed)))
    for name, link in rows:
        header = API.parent / link
        if name not in exported:
            yield f"{name} is not exported"
        elif listed.count(name) > 1:
            yield f"{name} has more than one row"
        elif header.is_file() and f"{name}(" not in header.read_text():
            yield f"{name} is not declared in {link}"


def prose(page: Path) -> str:
    return CODE.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def link_problems(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\(([^):\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {link} leads nowhere"


def main() -> None:
    problems = [f"{API.name}: {problem}" for problem in api_problems()]
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]):
        problems += [f"{page.name}: {problem}" for problem in link_problems(page)]
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
