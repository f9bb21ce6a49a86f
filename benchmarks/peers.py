"""Public models as bare inference loops on one thread: tokens ready, sorted by length.

Each is timed at its best batch size. Weights do not matter for timing.
"""

import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic

from emostream.models.bundle import Reach

ROBERTA = "FacebookAI/roberta-base"
MINILM = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CACHE = Path(__file__).parents[1] / ".cache"
TOKEN_LIMIT = Reach().limit
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def cpu_time(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def spread(items, count):
    """A sample with the lengths of the whole: the middle one of each equal slice, by length."""
    ordered = sorted(items, key=len)
    count = min(count, len(ordered))
    return [ordered[int((at + 0.5) * len(ordered) / count)] for at in range(count)]


def session(path, without=()):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, disabled_optimizers=list(without))


class OnnxLoop:
    """Also tries the one session option that this product uses, and keeps it if it is faster."""

    def __init__(self, path, tokenizer, texts, timed_posts):
        tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer)
        rows = tokenizer(texts, truncation=True, max_length=TOKEN_LIMIT)["input_ids"]
        self._rows, self._timed_posts = sorted(rows, key=len), timed_posts
        sessions = [session(path), session(path, ["SkipLayerNormFusion"])]
        trial = max(timed_posts // 6, 96)
        self._session = max(sessions, key=lambda s: self._rate(s, 8, trial))
        self.batch = max((1, 4, 8, 16, 32), key=lambda size: self._rate(self._session, size, trial))

    def rate(self):
        return self._rate(self._session, self.batch, self._timed_posts)

    def _rate(self, model, size, posts):
        """Batches are cut from the whole sorted set, so a sample has no more padding than it."""
        batches = [self._rows[at : at + size] for at in range(0, len(self._rows), size)]
        count = min(len(batches), max(1, posts // size))
        feeds = [
            self._feed(model, batches[int((at + 0.5) * len(batches) / count)])
            for at in range(count)
        ]
        model.run(None, feeds[0])
        seconds = cpu_time(lambda: all(model.run(None, feed) for feed in feeds))
        tokens = sum(feed["attention_mask"].sum() for feed in feeds)
        return tokens / np.mean([len(ids) for ids in self._rows]) / seconds

    @staticmethod
    def _feed(model, rows):
        ids = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows])
        mask = (np.arange(ids.shape[1]) < np.array([[len(row)] for row in rows])).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        return {given.name: inputs[given.name] for given in model.get_inputs()}


def minilm_loop(texts):
    return OnnxLoop(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), MINILM, texts, 3000)


def roberta_loop(texts):
    return OnnxLoop(int8_graph(ROBERTA), ROBERTA, texts, 400)


def multilingual_loop(texts):
    return OnnxLoop(int8_graph(MULTILINGUAL), MULTILINGUAL, texts, 1500)


def int8_graph(name):
    """Exported and quantized once, as ONNX Runtime's own guide does it."""
    path = CACHE / f"{name.rpartition('/')[2]}-int8.onnx"
    if not path.exists():
        model = transformers.AutoModelForSequenceClassification.from_pretrained(name).eval()
        ids = torch.randint(5, 100, (2, 9))
        free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
        exported = torch.onnx.export(
            model,
            kwargs={"input_ids": ids, "attention_mask": torch.ones_like(ids)},
            dynamic_shapes={"input_ids": free, "attention_mask": free},
            verbose=False,
        ).model_proto
        del exported.graph.value_info[:]  # The quantizer infers shapes itself, and disagrees.
        CACHE.mkdir(exist_ok=True)
        quantize_dynamic(exported, path, weight_type=QuantType.QInt8)
    return path
