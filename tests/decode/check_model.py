"""Check the real model's tokens, by replay, against those stored from transformers.

Usage: check_model.py DECODE. Exits with 77, a skip to ctest, if it cannot get the model.
"""

import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples" / "decode"


def main() -> None:
    reference = json.loads((HERE / "models" / "smollm2.json").read_bytes())
    sys.path.insert(0, str(EXAMPLE))
    try:
        import generate
        from huggingface_hub import hf_hub_download

        for name in ["config.json", "tokenizer.json", "model.safetensors"]:
            model = Path(hf_hub_download(reference["model"], name)).parent
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        print(f"skipped: cannot get {reference['model']}: {error!r}")
        print("It needs `pip install huggingface_hub 'tokenizers>=1'` and access to Hugging Face.")
        sys.exit(77)

    program, prompts, expected = Path(sys.argv[1]), reference["prompts"], reference["tokens"]
    tokens = generate.decode(program, model, prompts, len(expected[0]))
    assert tokens == expected, f"replay gave {tokens}, and transformers {expected}"

    command = [sys.executable, str(EXAMPLE / "generate.py"), f"--decode={program}", "--tokens=8"]
    text = subprocess.check_output([*command, str(model), reference["texts"][0]], text=True)
    tokenizer = generate.load_tokenizer(model)
    assert text == tokenizer.decode(prompts[0] + expected[0][:8]) + "\n", text
    print(f"{len(prompts)} prompts gave the {len(expected[0])} tokens of transformers")


if __name__ == "__main__":
    main()
