"""Writes DeBERTa-v3 as an ONNX graph, straight from its weights.

Tracing it with torch takes gigabytes and most of a minute. This holds one matrix at a time. The
graph reads one text, so it needs no mask, and no text's result depends on another's.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
_PAGE = 65_536
"""A tensor that starts at a multiple of this can be mapped on any system."""
_LONGEST = 512
_ROTATION = (reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 6) / 8).astype(np.float32)
"""Hadamard's matrix, which is its own inverse."""


def write_graph(
    path: Path,
    config: Mapping[str, Any],
    weight: Callable[[str], Array],
    layers: Sequence[int],
    in_int8: bool = True,
) -> None:
    """The graph takes `ids`, and gives each token's state after each of `layers`, from 1."""
    with (path.parent / "weights").open("wb") as file:
        graph = _Deberta(file, config, weight, in_int8)
        states = [graph.embedded()]
        for number in range(max(layers)):
            states.append(graph.layer(states[-1], f"encoder.layer.{number}"))
    taken = [graph.add("Unsqueeze", states[number], np.array([0])) for number in layers]
    output = graph.add("Concat", *taken, axis=0)
    whole = helper.make_graph(
        graph.nodes,
        "deberta",
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ["tokens"])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        graph.tensors,
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(whole, opset_imports=versions, ir_version=8), path)


class _Graph:
    def __init__(self, file: BinaryIO) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []
        self._file = file

    def add(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def _constant(self, values: Array) -> str:
        name = f"t{len(self.tensors)}"
        if values.nbytes < _PAGE:
            self.tensors.append(numpy_helper.from_array(values, name))
            return name
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        tensor = TensorProto(name=name, dims=values.shape, data_type=kind)
        tensor.data_location = TensorProto.EXTERNAL
        offset = self._file.seek(-self._file.tell() % _PAGE, 1)
        length = self._file.write(np.ascontiguousarray(values).data)
        for key, value in {"location": "weights", "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        self.tensors.append(tensor)
        return name


class _Deberta(_Graph):
    def __init__(
        self,
        file: BinaryIO,
        config: Mapping[str, Any],
        weight: Callable[[str], Array],
        in_int8: bool,
    ) -> None:
        super().__init__(file)
        self._stored, self._in_int8 = weight, in_int8
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._size = config["hidden_size"] // self._heads
        table = self._weight("encoder.rel_embeddings.weight")
        table = (table - table.mean(1, keepdims=True)) / np.sqrt(
            table.var(1, keepdims=True) + self._epsilon
        )
        gain, shift = self._weight_and_bias("encoder.LayerNorm")
        self._distances = table * gain + shift
        self._count = self.add("Shape", "ids")
        buckets = _buckets(config["position_buckets"], config["max_position_embeddings"])
        ends = [self.add(kind, np.array([_LONGEST]), self._count) for kind in ("Sub", "Add")]
        self._rising = self.add("Slice", buckets, *ends)
        self._falling = self.add("Slice", buckets[::-1], *ends)
        self._skewed = self.add(
            "Concat", np.array([self._heads]), self._count, np.array([-1]), axis=0
        )

    def embedded(self) -> str:
        words = self.add("Gather", self._stored("embeddings.word_embeddings.weight"), "ids")
        return self._normed(self.add("Cast", words, to=TensorProto.FLOAT), "embeddings.LayerNorm")

    def layer(self, state: str, name: str) -> str:
        mixed = self._dense(self._attended(state, name), f"{name}.attention.output.dense")
        state = self._normed(self.add("Add", mixed, state), f"{name}.attention.output.LayerNorm")
        wide = self._dense(state, f"{name}.intermediate.dense")
        narrow = self._dense(self.add("Gelu", wide, domain="com.microsoft"), f"{name}.output.dense")
        return self._normed(self.add("Add", narrow, state), f"{name}.output.LayerNorm")

    def _attended(self, state: str, layer: str) -> str:
        names = [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        by_head = np.array([-1, self._heads, self._size])
        queries, keys, values = (
            self.add(
                "Transpose", self.add("Reshape", self._dense(state, name), by_head), perm=[1, 0, 2]
            )
            for name in names
        )
        to_places = self._by_distance(queries, names[1], self._falling)
        from_places = self._by_distance(keys, names[0], self._rising)
        scores = self.add("Add", self._products(queries, keys), to_places)
        scores = self.add("Add", scores, self.add("Transpose", from_places, perm=[0, 2, 1]))
        mixed = self.add("MatMul", self.add("Softmax", scores), values)
        by_token = self.add("Transpose", mixed, perm=[1, 0, 2])
        return self.add("Reshape", by_token, np.array([0, -1]))

    def _by_distance(self, vectors: str, projection: str, buckets: str) -> str:
        """Each vector's product with the embedding of its distance from each token."""
        weight, bias = self._weight_and_bias(projection)
        table = (self._distances @ weight.T + bias).reshape(-1, self._heads, self._size)
        products = self._products(
            vectors, self.add("Gather", table.swapaxes(0, 1), buckets, axis=1)
        )
        # With rows that are one shorter, each row starts one distance further on.
        flat = self.add("Reshape", products, np.array([0, -1]))
        flat = self.add("Slice", flat, self._count, np.array([2**62]), np.array([1]))
        rows = self.add("Reshape", flat, self._skewed)
        return self.add("Slice", rows, np.array([0]), self._count, np.array([2]))

    def _products(self, left: str, right: str) -> str:
        scale = 1 / math.sqrt(3 * self._size)
        return self.add("FusedMatMul", left, right, domain="com.microsoft", transB=1, alpha=scale)

    def _dense(self, state: str, name: str) -> str:
        weight, bias = self._weight_and_bias(name)
        if not self._in_int8:
            return self.add("Add", self.add("MatMul", state, weight.T), bias)
        if weight.shape[1] > weight.shape[0]:
            # A few neurons dwarf the rest. A rotation spreads them out, and the weights undo it.
            blocks = self.add("Reshape", state, np.array([-1, len(_ROTATION)]))
            turned = self.add("MatMul", blocks, _ROTATION)
            state = self.add("Reshape", turned, np.array([-1, weight.shape[1]]))
            weight = (weight.reshape(-1, len(_ROTATION)) @ _ROTATION).reshape(weight.shape)
        # Without VNNI, a processor adds each two neighbouring products in 16 bits.
        pairs = np.abs(weight[:, ::2] + weight[:, 1::2]).max(1)
        steps = np.maximum(np.maximum(np.abs(weight).max(1), pairs), 1e-12) / 127
        whole = np.rint(weight.T / steps).astype(np.int8)
        # A few tokens have huge values, so each token gets a scale of its own.
        sizes = self.add("ReduceMax", self.add("Abs", state), axes=[1])
        scaled = self.add("Div", state, sizes)
        product = self.add("DynamicQuantizeMatMul", scaled, whole, steps, domain="com.microsoft")
        return self.add("Add", self.add("Mul", product, sizes), bias)

    def _normed(self, state: str, name: str) -> str:
        gain, shift = self._weight_and_bias(name)
        return self.add("LayerNormalization", state, gain, shift, epsilon=self._epsilon)

    def _weight_and_bias(self, name: str) -> tuple[Array, Array]:
        return self._weight(f"{name}.weight"), self._weight(f"{name}.bias")

    def _weight(self, name: str) -> Array:
        return self._stored(name).astype(np.float32)


def _buckets(count: int, reach: int) -> Array:
    """The row of the table of distances for each distance, from the most negative."""
    distances, exact = np.arange(-_LONGEST, _LONGEST + 1), count // 2
    far = np.maximum(np.abs(distances), exact)
    coarse = np.ceil(np.log(far / exact) / np.log((reach - 1) / exact) * (exact - 1)) + exact
    buckets = np.where(np.abs(distances) <= exact, distances, coarse * np.sign(distances))
    return np.array(np.clip(buckets + count, 0, 2 * count - 1), np.int64)
