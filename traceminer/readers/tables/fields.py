"""What a table's fields can mean, their usual names, and the user's mapping."""

from __future__ import annotations

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import read_text
from traceminer.readers.tables.paths import plain

# The usual names of each meaning. Those after a `/` count only where none before it is found.
OF_THE_ROW = {
    "problem": "problem_id task_id / problem task definition / problem_name task_name op_name"
    " / sample_key instance_id module_name / name",
    "problem_name": "problem_name task_name op_name definition / name",
    "level": "level level_id",
    "variant": "variant",
    "model": "model model_name model_id llm",
    "run": "run run_name / experiment run_id",
    "sample": "sample_id sample sample_index sample_idx",
    "dataset": "dataset dataset_name benchmark",
    "backend": "backend",
    "precision": "precision",
    "tolerance": "tolerance",
    "hardware": "hardware gpu gpu_name",
    "reference": "reference ref_code reference_code ref_arch_src pytorch_code pytorch_code_module"
    " reference_src problem_code",
    "reward": "reward / score",
    "turns": "turns / steps rounds iterations attempts history trajectory",
    "messages": "messages full_messages conversation conversations / trajectory history rollout",
}
OF_AN_ATTEMPT = {
    "kernel": "kernel kernel_code kernel_src custom_code custom_cuda generated_code extracted_code"
    " triton_code cuda_code optimized_code generated_kernel solution submission / code source",
    "kernel_file": "",
    "prompt": "prompt / input question instruction",
    "response": "response raw_response completion full_completion generation model_output"
    " / output answer",
    "reasoning": "reasoning model_reasoning reasoning_content / thinking",
    "feedback": "feedback feedback_given observation",
    "correct": "correct correctness is_correct passed pass all_passed tests_passed exe_ok"
    " / outcome verdict / status result / success ok / reward",
    "compiled": "compiled compiles compile_ok compile_success compilation_success",
    "ran": "call_ok run_ok ran",
    "max_error": "max_absolute_error max_abs_error max_abs_err max_abs_diff",
    "error": "error errors error_message error_msg stderr traceback compilation_error"
    " compile_error runtime_error correctness_issue cuda_error other_error failure_reason log",
    "workloads": "per_workload workloads",
    "runtime_ms": "runtime_ms runtime runtime_us kernel_time_ms latency_ms time_ms exec_time_ms"
    " cuda_runtime",
    "ref_runtime_ms": "ref_runtime_ms ref_runtime ref_runtime_us reference_time_ms ref_time_ms"
    " reference_latency_ms reference_runtime_ms / baseline_time_ms baseline_runtime_ms"
    " baseline_latency_ms baseline_ms pytorch_native_runtime",
    "speedup": "speedup speedup_factor torch_speedup cuda_speedup_native",
    "input_tokens": "input_tokens prompt_tokens",
    "output_tokens": "output_tokens completion_tokens",
}
USUAL_NAMES = frozenset(
    map(plain, " ".join((OF_THE_ROW | OF_AN_ATTEMPT).values()).replace("/", "").split())
)
OF_THE_FILE = ("files", "rows")
MEANINGS = (*OF_THE_FILE, *OF_THE_ROW, *OF_AN_ATTEMPT)
TAG = "tags."

# Each meaning's expression. Several, separated by commas, are the turns of one row.
Fields = Mapping[str, str]


def read_fields(file: Path | None = None, given: Mapping[str, Any] | None = None) -> dict[str, str]:
    """The mapping in a TOML file, with `given` on top of it."""
    table: dict[str, Any] = {}
    if file:
        try:
            table = tomllib.loads(read_text(file, "mapping"))
        except tomllib.TOMLDecodeError as error:
            raise TraceminerError(f"The mapping {file} is not valid TOML: {error}") from error
        if isinstance(table.get("fields"), dict):
            table |= table.pop("fields")
        if isinstance(table.get("tags"), dict):
            table |= {TAG + name: value for name, value in table.pop("tags").items()}
        if not table:
            raise TraceminerError(f"The mapping {file} is empty.")
    return dict(_checked(name, value) for name, value in {**table, **(given or {})}.items())


def _checked(name: str, value: Any) -> tuple[str, str]:
    """One entry of a mapping as a normalised name and an expression. Raises if it is invalid."""
    if not name.startswith(TAG):
        name = name.strip().lower().replace("-", "_")
        if name not in MEANINGS:
            close = difflib.get_close_matches(name, MEANINGS, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise TraceminerError(
                f"A mapping has no field {name}.{hint} It takes {', '.join(MEANINGS)}, tags.NAME."
            )
    if isinstance(value, bool | int | float):
        return name, f"'{str(value).lower()}'"
    parts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(part, str) for part in parts):
        raise TraceminerError(f"The mapping's {name} must be a field's name, not {value!r}.")
    return name, ",".join(parts).strip()
