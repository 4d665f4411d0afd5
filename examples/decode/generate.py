"""Answer a prompt with the decode example: text to token ids, and ids back to text."""

import argparse
import subprocess
import sys
from pathlib import Path

from tokenizers import CompiledTokenizer, Tokenizer  # 1.0 or later


def load_tokenizer(model: Path) -> CompiledTokenizer:
    return Tokenizer.from_str((model / "tokenizer.json").read_text("utf-8-sig")).compile()


def decode(program: Path, model: Path, prompts: list[list[int]], *options: str) -> list[list[int]]:
    """Return each prompt's new ids, decoded by replay as one batch."""
    command = [str(program.absolute()), "--replay-only", f"--model={model}", *options]
    command += [f"--prompt={','.join(map(str, ids))}" for ids in prompts]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    lines = [line.split() for line in output.splitlines() if line.startswith("tokens:")]
    return [[int(word) for word in words[1:]] for words in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Hugging Face folder with a tokenizer.json")
    parser.add_argument("prompt", help="the text to continue; no chat template is applied")
    parser.add_argument("--tokens", type=int, default=32, help="the most new tokens")
    parser.add_argument("--decode", type=Path, default=Path("build/bin/decode"), help="the program")
    args = parser.parse_args()
    try:
        tokenizer = load_tokenizer(args.model)
        prompt = tokenizer.encode(args.prompt).ids
        [ids] = decode(args.decode, args.model, [prompt], f"--tokens={args.tokens}")
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    print(args.prompt + tokenizer.decode(ids, skip_special_tokens=True))


if __name__ == "__main__":
    main()
