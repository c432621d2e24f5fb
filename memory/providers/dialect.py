"""The parameters that a model server accepts, inferred from its error responses. No I/O.

"OpenAI-compatible" servers differ: DeepSeek has no JSON schemas, LM Studio no `json_object`, OpenAI's
reasoning models no `max_tokens` or `temperature`, and Ollama reads only `max_tokens`.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

_FORMATS = ("json_schema", "json_object", "prompt")
# Parameters that disable reasoning in Ollama, llama.cpp and vLLM, DashScope, and DeepSeek, in that order.
_DISABLE_REASONING_PARAMETERS = {
    "reasoning_effort": "none",
    "chat_template_kwargs": {"enable_thinking": False},
    "enable_thinking": False,
    "thinking": {"type": "disabled"},
}
_REASONING_TOKENS = 6000


@dataclass(frozen=True)
class Dialect:
    format: str = _FORMATS[0]
    # Parameters that the server has rejected.
    rejected_parameters: frozenset[str] = frozenset()
    # The model has used output tokens for reasoning in an earlier response.
    uses_reasoning: bool = False

    def build_parameters(
        self, response_model: type[BaseModel], max_tokens: int, *, output_budget: float
    ) -> dict[str, Any]:
        """`output_budget` is the number of tokens that remain in the context window after the prompt."""
        limit_name = "max_completion_tokens" if "max_tokens" in self.rejected_parameters else "max_tokens"
        parameters: dict[str, Any] = {
            limit_name: min(max_tokens + _REASONING_TOKENS * self.uses_reasoning, output_budget),
            "temperature": 0,
        }
        if self.format == "json_schema":
            schema = {"name": response_model.__name__, "schema": response_model.model_json_schema()}
            parameters["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif self.format == "json_object":
            parameters["response_format"] = {"type": "json_object"}
        if self.uses_reasoning:
            parameters |= _DISABLE_REASONING_PARAMETERS
        return {name: value for name, value in parameters.items() if name not in self.rejected_parameters}

    def get_fallback(self, error_message: str, sent_parameters: dict[str, Any]) -> Dialect | None:
        """Returns the dialect to try after `error_message`, or None if no fallback remains."""
        error_message = error_message.lower()
        # OpenAI's reasoning models can report running out of output tokens as a 400.
        if "output limit was reached" in error_message:
            return None if self.uses_reasoning else replace(self, uses_reasoning=True)
        if "enable_thinking" in error_message and not self.uses_reasoning:
            return replace(self, uses_reasoning=True)
        is_format_error = any(word in error_message for word in ("response_format", "json_schema", "json_object"))
        error_words = set(re.findall(r"\w+", error_message))
        rejected_names = [name for name in sent_parameters if name in error_words and name != "response_format"]
        if rejected_names and not is_format_error:
            return replace(self, rejected_parameters=self.rejected_parameters | {rejected_names[0]})
        remaining_formats = _FORMATS[_FORMATS.index(self.format) + 1 :]
        return replace(self, format=remaining_formats[0]) if remaining_formats else None
