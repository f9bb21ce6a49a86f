"""Models made for a test."""

import shutil
from dataclasses import replace

from emostream.models.bundle import SHIPPED, Bundle
from tests.support.posts import labelled_posts


def variant(folder, **provenance):
    """The shipped model under another version."""
    manifest = Bundle.open(shutil.copytree(SHIPPED, folder)).manifest
    provenance = manifest.provenance | provenance | {"name": folder.name}
    return Bundle.seal(folder, replace(manifest, provenance=provenance))


def tiny_tokenizer(family, more_texts=()):
    """WordPiece, byte-level BPE or SentencePiece, as the family has it."""
    import transformers

    kinds = {
        "roberta": transformers.RobertaTokenizer,
        "xlm-roberta": transformers.XLMRobertaTokenizer,
    }
    texts = [post["text"] for post in labelled_posts(200)] + list(more_texts)
    untrained = kinds.get(family, transformers.BertTokenizer)()
    return untrained.train_new_from_iterator([texts], 420, show_progress=False)


def tiny_encoder(folder, family):
    """A randomly initialized encoder with a tokenizer of its family's kind, saved as on the hub."""
    import torch
    import transformers

    tokenizer = tiny_tokenizer(family)
    sizes = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 2}
    sizes["hidden_dim" if family == "distilbert" else "intermediate_size"] = 48
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **sizes)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
