"""Public models as bare inference loops on one thread: tokens ready, sorted by length.

Each is timed at its best batch size. Weights do not matter for timing.
"""

import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from emostream.models.bundle import Reach

ROBERTA = "FacebookAI/roberta-base"
MINILM = "Xenova/all-MiniLM-L6-v2"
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
    path = CACHE / "roberta-base-int8.onnx"
    if not path.exists():
        model = transformers.AutoModelForSequenceClassification.from_pretrained(ROBERTA).eval()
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
    return OnnxLoop(path, ROBERTA, texts, 600)


def pipeline_rate(texts):
    """Unsorted and in float, as most people deploy it. Returns the rate and its batch size."""
    torch.set_num_threads(1)
    classify = transformers.pipeline("text-classification", ROBERTA, device="cpu")
    sample = np.random.default_rng(0).permutation(spread(texts, 64)).tolist()
    classify(sample[:2], truncation=True)
    return max(
        (
            len(sample) / cpu_time(lambda n=size: classify(sample, batch_size=n, truncation=True)),
            size,
        )
        for size in (1, 4, 16)
    )


def peak_operations():
    """int8 operations a second, in one large product."""
    size = 1024
    weights = numpy_helper.from_array(np.ones((size, size), np.int8), "weights")
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["rows", "weights"], ["out"])],
        "peak",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, (size, size))],
        [helper.make_tensor_value_info("out", TensorProto.INT32, (size, size))],
        [weights],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    onnx.checker.check_model(model)
    product, rows = session(model.SerializeToString()), {"rows": np.ones((size, size), np.uint8)}
    return 2 * size**3 / min(cpu_time(lambda: product.run(None, rows)) for _ in range(50))
