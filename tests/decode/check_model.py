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
    length = f"--tokens={len(expected[0])}"
    tokens = generate.decode(program, model, prompts, length, "--ignore-end")
    assert tokens == expected, f"replay gave {tokens}, and transformers {expected}"

    # The last answer ends early, and generate.py leaves its end-of-text token out of the text.
    end = json.loads((model / "config.json").read_bytes())["eos_token_id"]
    answer = expected[-1][: expected[-1].index(end)]
    command = [sys.executable, str(EXAMPLE / "generate.py"), f"--decode={program}", length]
    text = subprocess.check_output([*command, str(model), reference["texts"][-1]], text=True)
    tokenizer = generate.load_tokenizer(model)
    assert text == tokenizer.decode(prompts[-1] + answer) + "\n", text
    print(f"{len(prompts)} prompts gave the {len(expected[0])} tokens of transformers")


if __name__ == "__main__":
    main()
