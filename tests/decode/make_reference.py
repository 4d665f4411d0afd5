"""Write what the tests compare with: greedy ids from transformers in float32, and two tiny models.

Needs torch and transformers. Nothing else in the project does.
"""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

HERE = Path(__file__).parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NEW_TOKENS = 32
TEXTS = [
    "The three laws of thermodynamics are",
    "def fibonacci(n):\n",
    "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n",
    # Long enough to be fed in several chunks, with an answer that lies in the first.
    "The key is under the blue vase. "
    + "".join(f"Room {i} has {i * 7 % 10} chairs. " for i in range(1, 27))
    + "Where is the key? The key is",
]
# Of different lengths and in no order, so that a batch of them needs several buckets.
TINY_PROMPTS = [[5, 9, 2], [7], list(range(40, 22, -1)), [3, 3, 11], [1, 46, 0, 8, 21, 30, 4]]
# No width is a multiple of a warp or a vector, and head_dim is not hidden_size / heads.
TINY = {
    "vocab_size": 47,
    "hidden_size": 20,
    "intermediate_size": 18,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 6,
    "max_position_embeddings": 64,
    "rms_norm_eps": 0.01,
    "rope_theta": 50.0,
}


def greedy(model: Any, prompt: list[int]) -> list[int]:
    """One sequence, with no cache, no sampling settings and no stop at the end of the text."""
    ids = list(prompt)
    for _ in range(NEW_TOKENS):
        best = model(torch.tensor([ids]), use_cache=False).logits[0, -1].topk(2)
        if best.values[0] - best.values[1] < 1e-3:
            raise ValueError("a near tie, which rounding could decide: choose another prompt")
        ids.append(int(best.indices[0]))
    return ids[len(prompt) :]


def write_cases(source: str | Path, prompts: list[list[int]], path: Path, **more: Any) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(
        source, dtype=torch.float32, experts_implementation="eager"
    )
    fields = {"transformers": transformers.__version__, **more, "prompts": prompts}
    fields["tokens"] = [greedy(model, prompt) for prompt in prompts]
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_tiny(config: Any, dtype: torch.dtype, shard: str) -> None:
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for weight in model.parameters():
        weight.normal_(1 if weight.dim() == 1 else 0, 0.4)
    folder = HERE / "models" / config.model_type
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    (folder / "generation_config.json").unlink()
    write_cases(folder, TINY_PROMPTS, folder / "reference.json")


def main() -> None:
    torch.set_grad_enabled(False)
    write_tiny(transformers.LlamaConfig(**TINY), torch.float16, "10KB")
    mixtral = transformers.MixtralConfig(**TINY, num_local_experts=4, num_experts_per_tok=2)
    write_tiny(mixtral, torch.float32, "1GB")
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    prompts = [tokenizer(text).input_ids for text in TEXTS]
    write_cases(MODEL, prompts, HERE / "models" / "smollm2.json", model=MODEL, texts=TEXTS)


if __name__ == "__main__":
    main()
