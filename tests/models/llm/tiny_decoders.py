"""Untrained decoders with SmolLM2's tokenizer, which load and run in milliseconds."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from tests.models.llm.llama import SMOL


def make_decoder(vocab_size=99):
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        "llama",
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        vocab_size=vocab_size,
    )
    return AutoModelForCausalLM.from_config(config).eval()


def save_decoder(directory, first_token="Yes", chat_template=None, dtype=torch.float32):
    """Save a decoder whose most probable next token is always `first_token`."""
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template = chat_template or tokenizer.chat_template
    network = make_decoder(len(tokenizer))
    with torch.no_grad():
        network.get_input_embeddings().weight[:, 0] = 0.1
        network.lm_head.weight[tokenizer.convert_tokens_to_ids(first_token), 0] = 1
    network.to(dtype).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return {"kind": "llm", "local": str(directory)}
