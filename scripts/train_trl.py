"""Runs TRL's GRPOTrainer on rock-paper-scissors with no dataset, and compares log and records.

The model is tiny and starts from random weights, so it is first taught the form of a tool call.
Only a tokenizer is downloaded. Needs `pip install trl`, so CI does not run it.
Usage, from the repository's root: python scripts/train_trl.py [--steps N]
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from pathlib import Path
from statistics import mean

import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen2_5_chat_template

from trialyard import records
from trialyard.adapters import as_trl_environment

ROUNDS, GROUP = 2, 8


def tiny_tokenizer(texts):
    full = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer = full.train_new_from_iterator(texts, vocab_size=600, show_progress=False)
    tokenizer.chat_template = qwen2_5_chat_template  # SmolLM2's own has no tools
    return tokenizer


def random_game(env):
    """As a conversation."""
    messages = [{"role": "user", "content": env.reset()}]
    while not env.done:
        move = {"move": random.choice(["ROCK", "PAPER", "SCISSORS"])}
        call = {"type": "function", "function": {"name": "act", "arguments": move}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "content": env.act(**move)})
    return [*messages, {"role": "assistant", "content": "Done."}]


def model_that_calls_tools(env):
    games = [random_game(env) for _ in range(64)]
    plain = tiny_tokenizer([json.dumps(games[0])])
    texts = [plain.apply_chat_template(game, tools=[env.act], tokenize=False) for game in games]
    tokenizer = tiny_tokenizer(texts)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    special = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    config = LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=2, **sizes, **special)
    model = LlamaForCausalLM(config)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    for _ in range(400):
        tokens = tokenizer(random.choice(texts), return_tensors="pt").input_ids
        model(tokens, labels=tokens).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return model, tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    steps = parser.parse_args().steps
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)
    game = {"max_ticks": ROUNDS, "actors": {"bo": "mixed"}}
    model, tokenizer = model_that_calls_tools(as_trl_environment(**game, record=False)())
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "trials.db"
        factory = as_trl_environment(**game, store=store)
        config = GRPOConfig(
            folder,
            max_steps=steps,
            per_device_train_batch_size=GROUP,
            num_generations=GROUP,
            max_completion_length=256,
            learning_rate=1e-4,
            logging_steps=1,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to="none",
        )
        trainer = GRPOTrainer(
            model, args=config, processing_class=tokenizer, environment_factory=factory
        )
        trainer.train()
        factory.close()
        with records.open(store) as opened:
            trials = list(opened.trials())
    logs = [entry for entry in trainer.state.log_history if "reward" in entry]
    print(f"{len(trials)} trials: {dict(Counter(str(trial.outcome) for trial in trials))}")
    print(f"Rollouts for each seed: {set(Counter(trial.seed for trial in trials).values())}")
    print(f"Tool calls per rollout: {mean(entry['tools/call_frequency'] for entry in logs):.2f}")
    print(f"Mean reward in the trainer's log: {mean(entry['reward'] for entry in logs):.3f}")
    print(f"Mean return in the records: {mean(trial.returns['ana'] for trial in trials):.3f}")


if __name__ == "__main__":
    main()
