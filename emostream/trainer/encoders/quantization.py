"""Static int8 for the products with constant weights. All else stays in float.

ONNX Runtime's `quantize_static` would also round the residual stream, leave each bias as a pass
of its own, and give RoBERTa's outlying channels the same scale as the rest.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from emostream.arrays import FloatArray, IntArray

_WEIGHT_STEPS = 63  # Seven bits: eight overflow on CPUs without VNNI.
_TOLERATED_ERROR = 0.07
_TRIED_TOKENS = 200


@dataclass(frozen=True)
class _Product:
    balance: FloatArray | None
    """Multiplies the input by channel, which moves part of an outlier's range into the weights."""
    scale: np.float32
    zero: np.uint8
    codes: IntArray
    column_scales: FloatArray

    @staticmethod
    def fit(tokens: FloatArray, weights: FloatArray, balance: FloatArray | None) -> "_Product":
        if balance is not None:
            tokens, weights = tokens * balance, weights / balance[:, None]
        low, high = min(tokens.min(), 0), max(tokens.max(), 1e-6)
        scale = np.float32((high - low) / 255)
        columns = np.maximum(np.abs(weights).max(0), 1e-8) / _WEIGHT_STEPS
        codes = np.round(weights / columns).astype(np.int8)
        return _Product(balance, scale, np.uint8(round(-low / scale)), codes, columns)

    def error(self, tokens: FloatArray, weights: FloatArray) -> float:
        """Against the spread of the exact output."""
        tokens = tokens[:: len(tokens) // _TRIED_TOKENS + 1]
        exact = tokens @ weights
        steps = np.round((tokens if self.balance is None else tokens * self.balance) / self.scale)
        rounded = steps @ self.codes.astype(np.float32) * self.scale * self.column_scales
        return float(
            np.linalg.norm(rounded - exact) / (np.linalg.norm(exact - exact.mean(0)) + 1e-9)
        )


def _best_product(tokens: FloatArray, weights: FloatArray) -> _Product:
    """Balancing costs a pass over the input, so it is used only where it is needed."""
    plain = _Product.fit(tokens, weights, None)
    if plain.error(tokens, weights) <= _TOLERATED_ERROR:
        return plain
    reach = np.abs(tokens).max(0)
    reach = np.maximum(reach, np.median(reach) + 1e-6)
    options = [plain] + [_Product.fit(tokens, weights, reach**-power) for power in (0.4, 0.7)]
    return min(options, key=lambda product: product.error(tokens, weights))


def quantize_products(model: onnx.ModelProto, inputs: list[FloatArray]) -> None:
    """In place. `inputs` holds typical tokens for each product, in the graph's order."""
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    products = [n for n in graph.node if n.op_type == "MatMul" and n.input[1] in constants]
    biases = {n.input[0]: n for n in graph.node if n.op_type == "Add" and n.input[1] in constants}
    replacements: dict[str, list[onnx.NodeProto]] = {}
    for node, tokens in zip(products, inputs, strict=True):
        product = _best_product(tokens, constants[node.input[1]])
        names = {field: f"{node.name}.{field}" for field in vars(product)}
        constants |= {names[field]: value for field, value in vars(product).items()}
        source, steps = node.input[0], []
        if product.balance is not None:
            steps.append(helper.make_node("Mul", [source, names["balance"]], [f"{node.name}.x"]))
            source = f"{node.name}.x"
        rounded = f"{node.name}.rounded"
        steps.append(
            helper.make_node("QuantizeLinear", [source, names["scale"], names["zero"]], [rounded])
        )
        operands = [rounded, *(names[f] for f in ("codes", "scale", "column_scales", "zero")), ""]
        last = node
        if bias := biases.get(node.output[0]):
            operands.append(bias.input[1])
            replacements[bias.name], last = [], bias
        steps.append(
            helper.make_node("MatMulIntegerToFloat", operands, last.output, domain="com.microsoft")
        )
        replacements[node.name] = steps
    nodes = [new for node in graph.node for new in replacements.get(node.name, [node])]
    used = {name for node in nodes for name in node.input}
    tensors = [numpy_helper.from_array(np.asarray(v), n) for n, v in constants.items() if n in used]
    rebuilt = helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors)
    graph.CopyFrom(rebuilt)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
