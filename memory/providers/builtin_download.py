"""Downloads the built-in embedder and converts its layers to an ONNX graph, once per machine."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors import deserialize

from memory.providers import builtin_embedder

_CONTRIB_DOMAIN = "com.microsoft"


def install_model() -> None:
    model_directory = builtin_embedder.get_model_directory()
    model_directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=model_directory.parent) as temp_directory:

        def download_file(name: str) -> Path:
            repository, revision = builtin_embedder.REPOSITORY, builtin_embedder.REVISION
            return Path(hf_hub_download(repository, name, revision=revision, local_dir=temp_directory, token=False))

        output_directory = Path(temp_directory) / "converted"
        output_directory.mkdir()
        config, weights = (
            json.loads(download_file("config.json").read_bytes()),
            _load_weights(download_file("model.safetensors")),
        )
        np.save(
            output_directory / builtin_embedder.WORD_VECTORS_FILE,
            _quantise_word_vectors(weights["embeddings.word_embeddings.weight"]),
        )
        onnx.save(_EncoderGraphBuilder(config, weights).build_model(), output_directory / builtin_embedder.LAYERS_FILE)
        shutil.copy(download_file(builtin_embedder.VOCABULARY_FILE), output_directory)
        output_directory.rename(model_directory)


def _load_weights(file: Path) -> dict[str, Any]:
    """The file contains bfloat16 values, which NumPy does not support. Each is the upper half of a float32."""
    return {
        name: (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
        for name, tensor in deserialize(file.read_bytes())
    }


def _quantise_rows(values: Any, max_value: int) -> tuple[Any, Any]:
    """Returns int8 values within ±`max_value`, and a scale for each row."""
    scales = np.maximum(np.abs(values).max(axis=-1) / max_value, np.float32(1e-12))
    return np.rint(values / scales[..., None]).astype(np.int8), scales


def _quantise_word_vectors(table: Any) -> Any:
    word_vectors = np.empty(len(table), [("values", np.int8, table.shape[1]), ("scale", np.float32)])
    word_vectors["values"], word_vectors["scale"] = _quantise_rows(table, 127)
    return word_vectors


class _EncoderGraphBuilder:
    """Builds an XLM-RoBERTa encoder that maps one text's word vectors to its embedding (the first token's state)."""

    def __init__(self, config: dict[str, Any], weights: dict[str, Any]) -> None:
        self._config, self._weights = config, weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._outlier_scales: dict[str, Any] = {}

    def _add_node(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        input_names = []
        for node_input in inputs:
            if not isinstance(node_input, str):
                self._constants.append(
                    numpy_helper.from_array(np.asarray(node_input), f"constant{len(self._constants)}")
                )
            input_names.append(node_input if isinstance(node_input, str) else self._constants[-1].name)
        self._nodes.append(
            helper.make_node(operator, input_names, [f"value{len(self._nodes)}"], domain=domain, **attributes)
        )
        return str(self._nodes[-1].output[0])

    def _add_linear(self, state: str, name: str) -> str:
        weight = self._weights[f"{name}.weight"]
        if state in self._outlier_scales:
            # Scale down the outlier dimensions, which would leave few 8-bit quantisation levels for the others.
            state, weight = (
                self._add_node("Mul", state, 1 / self._outlier_scales[state]),
                weight * self._outlier_scales[state],
            )
        # Seven bits: with eight, the sums overflow on processors that have AVX2 but not VNNI.
        values, scales = _quantise_rows(weight, 63)
        bias = self._weights[f"{name}.bias"]
        return self._add_node(
            "DynamicQuantizeMatMul", state, np.ascontiguousarray(values.T), scales, "", bias, domain=_CONTRIB_DOMAIN
        )

    def _add_residual_norm(self, state: str, residual: str, name: str) -> str:
        scale, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        result = self._add_node(
            "LayerNormalization",
            self._add_node("Add", state, residual),
            scale,
            bias,
            epsilon=self._config["layer_norm_eps"],
        )
        magnitudes = np.abs(scale) + np.abs(bias)
        self._outlier_scales[result] = np.maximum(magnitudes / np.median(magnitudes), 1)
        return result

    def _add_encoder_layer(self, state: str, name: str, *, is_last: bool) -> str:
        # Only the first token's state is needed from the last layer.
        query_state = self._add_node("Slice", state, [0], [1], [1]) if is_last else state
        sources = {"query": query_state, "key": state, "value": state}
        projections = [self._add_linear(source, f"{name}.attention.self.{part}") for part, source in sources.items()]
        head_count = self._config["num_attention_heads"]
        attention_output = self._add_node(
            "MultiHeadAttention", *projections, domain=_CONTRIB_DOMAIN, num_heads=head_count
        )
        state = self._add_residual_norm(
            query_state,
            self._add_linear(attention_output, f"{name}.attention.output.dense"),
            f"{name}.attention.output",
        )
        intermediate = self._add_node(
            "Gelu", self._add_linear(state, f"{name}.intermediate.dense"), domain=_CONTRIB_DOMAIN
        )
        return self._add_residual_norm(state, self._add_linear(intermediate, f"{name}.output.dense"), f"{name}.output")

    def build_model(self) -> onnx.ModelProto:
        # Position ids start at 2. Every token is of type 0, so that embedding is added here once.
        positions = self._weights["embeddings.position_embeddings.weight"][2:]
        positions = positions + self._weights["embeddings.token_type_embeddings.weight"][0]
        used_positions = self._add_node("Slice", positions, [0], self._add_node("Shape", "words", start=1, end=2))
        state, layer_count = (
            self._add_residual_norm("words", used_positions, "embeddings"),
            self._config["num_hidden_layers"],
        )
        for index in range(layer_count):
            state = self._add_encoder_layer(state, f"encoder.layer.{index}", is_last=index == layer_count - 1)
        hidden_size, float_type = self._config["hidden_size"], onnx.TensorProto.FLOAT
        inputs_and_outputs = (
            [helper.make_tensor_value_info("words", float_type, [1, "tokens", hidden_size])],
            [helper.make_tensor_value_info(state, float_type, None)],
        )
        graph = helper.make_graph(self._nodes, "layers", *inputs_and_outputs, self._constants)
        return helper.make_model(
            graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
        )
