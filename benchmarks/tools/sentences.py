"""Real sentence embeddings: labelled texts, put through the model all-MiniLM-L6-v2.

The definitions and their 45 topics are those of Princeton's WordNet 3.0, from Debian's package
`wordnet-base`. The model is by Reimers and others, and is downloaded from Hugging Face.
"""

from pathlib import Path

import joblib
import numpy as np
from sklearn.preprocessing import normalize

from marginlab.kernels.arrays import Array

MODEL = "Xenova/all-MiniLM-L6-v2"
WORDNET = Path("/usr/share/wordnet")


def definitions(part_of_speech: str, count: int) -> tuple[list[str], Array]:
    """Return a random sample of WordNet's definitions, and the number of each one's topic."""
    lines = (WORDNET / f"data.{part_of_speech}").read_text().splitlines()
    entries = [line for line in lines if not line.startswith(" ")]  # the licence is indented
    chosen = [entries[k] for k in np.random.default_rng(0).permutation(len(entries))[:count]]
    topics = np.array([int(line.split()[1]) for line in chosen])
    return [line.partition("|")[2].strip() for line in chosen], topics


@joblib.Memory("build/embeddings", verbose=0).cache
def embedded(texts: list[str]) -> Array:
    """Return each text's mean token vector, scaled to length 1."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    encoder = tokenizer.compile()
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def mean_vector(text: str) -> Array:
        ids = np.array([encoder.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return model.run(None, inputs)[0][0].mean(axis=0)

    return normalize(np.array([mean_vector(text) for text in texts], float))
