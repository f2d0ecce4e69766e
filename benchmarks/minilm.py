"""The embedding model all-MiniLM-L6-v2 on NumPy, since neither PyTorch nor ONNX Runtime is needed for six layers."""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
LAYER_COUNT = 6
HEAD_COUNT = 12
MAX_TOKENS = 256


class MiniLM:
    """A function from texts to vectors. Creating the first one downloads 90 MB."""

    def __init__(self):
        self._weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
        self._tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def __call__(self, texts):
        token_ids = [self._tokenizer.encode(text).ids for text in texts]
        # All texts are rows of one matrix, with no padding. Only attention and pooling treat them separately.
        offsets = np.cumsum([len(ids) for ids in token_ids])[:-1]
        positions = np.concatenate([np.arange(len(ids)) for ids in token_ids])
        states = self._weights["embeddings.word_embeddings.weight"][np.concatenate(token_ids)]
        states += self._weights["embeddings.position_embeddings.weight"][positions]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalize_layer(states, "embeddings.LayerNorm")
        for index in range(LAYER_COUNT):
            states = self._apply_layer(states, offsets, f"encoder.layer.{index}")
        return [text_states.mean(axis=0).tolist() for text_states in np.split(states, offsets)]

    def _apply_layer(self, states, offsets, name):
        projections = [
            np.split(self._apply_linear(states, f"{name}.attention.self.{role}"), offsets)
            for role in ("query", "key", "value")
        ]
        attended = np.concatenate(list(map(compute_attention, *projections, strict=True)))
        states = states + self._apply_linear(attended, f"{name}.attention.output.dense")
        states = self._normalize_layer(states, f"{name}.attention.output.LayerNorm")
        hidden = compute_gelu(self._apply_linear(states, f"{name}.intermediate.dense"))
        states = states + self._apply_linear(hidden, f"{name}.output.dense")
        return self._normalize_layer(states, f"{name}.output.LayerNorm")

    def _apply_linear(self, states, name):
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalize_layer(self, states, name):
        centered = states - states.mean(axis=-1, keepdims=True)
        scaled = centered / np.sqrt(states.var(axis=-1, keepdims=True) + 1e-12)
        return scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def compute_attention(queries, keys, values):
    def split_heads(matrix):
        return matrix.reshape(len(matrix), HEAD_COUNT, -1).transpose(1, 0, 2)

    scores = split_heads(queries) @ split_heads(keys).transpose(0, 2, 1) / (queries.shape[1] / HEAD_COUNT) ** 0.5
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return (weights @ split_heads(values)).transpose(1, 0, 2).reshape(queries.shape)


def compute_gelu(values):
    """The tanh approximation, since NumPy has no error function."""
    return 0.5 * values * (1 + np.tanh(0.7978845608 * (values + 0.044715 * values * values * values)))
