"""The steps that nvcc would run, which it lists itself under --dryrun."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from traceminer.worker.build.fast import doubts, precompiled
from traceminer.worker.build.fast.steps import Declined, step
from traceminer.worker.build.recipe import CUDA, Recipe

OBJECT = "cuda.o"
# It names the anonymous namespace, so the precompiled header and the kernel must agree on it.
_MODULE_ID = "_00000000_7_cuda_cu_00000000"
_NAME_FLAG = "-DTORCH_EXTENSION_NAME="
_ENVIRONMENT = ("PATH", "LD_LIBRARY_PATH", "CICC_PATH", "NVVMIR_LIBRARY_DIR")


@dataclass(frozen=True, slots=True)
class Pass:
    """One reading of the source: the host's, or that of one GPU architecture."""

    preprocessor: list[str]  # without input, output, or the extension's name
    text: str  # the file that the front end reads
    steps: list[list[str]]


@dataclass(frozen=True, slots=True)
class Pipeline:
    env: dict[str, str]
    host: Pass
    devices: list[Pass]
    pack: list[str]  # joins the devices' code into a fat binary
    host_compiler: list[str]  # without input or output
    host_source: str  # what the host's front end writes
    module_id_file: str

    def write_module_id(self, folder: Path) -> None:
        (folder / self.module_id_file).write_text(_MODULE_ID)


def pipeline(recipe: Recipe, work: Path) -> Pipeline:
    nvcc = [*recipe.words("nvcc"), *recipe.words("cuda_cflags")]
    listing = step([*nvcc, "--dryrun", "--keep", "-c", CUDA, "-o", OBJECT], work)
    env, commands = {}, []
    for line in re.findall(r"^#\$ (.*)$", listing, re.MULTILINE):
        if setting := re.match(r"(\w+)=(.*)", line):
            env[setting[1]] = setting[2].strip()
        elif not line.startswith(("rm ", "--")):
            commands.append(shlex.split(line.replace("$CICC_PATH", env.get("CICC_PATH", ""))))
    try:
        return _arrange({name: env[name] for name in _ENVIRONMENT if name in env}, commands)
    except (ValueError, IndexError) as error:
        raise Declined("nvcc's steps are not the usual ones") from error


def _arrange(env: dict[str, str], commands: list[list[str]]) -> Pipeline:
    """Group nvcc's commands into passes. Unfamiliar ones raise ValueError or IndexError."""
    *reading, pack, last = commands
    passes: list[Pass] = []
    for command in reading:
        if "-E" in command:
            bare = _without(command, ["-include", "cuda_runtime.h"], [CUDA, "-o", command[-1]])
            bare = [word for word in precompiled.joined(bare) if not word.startswith(_NAME_FLAG)]
            bare.remove("-E")
            passes.append(Pass(_without(bare, ["-x", "c++"]), command[-1], []))
        else:
            # Older toolkits make the module's id in cicc and newer ones in cudafe++.
            passes[-1].steps.append([w for w in command if w != "--gen_module_id_file"])
    [host] = [one for one in passes if _tools(one) == ["cudafe++"]]
    devices = [one for one in passes if one is not host]
    usual = all(_tools(one)[0] == "cicc" and set(_tools(one)[1:]) <= {"ptxas"} for one in devices)
    [front_end] = host.steps
    if not (devices and usual and pack[0] == "fatbinary") or "--device-c" in front_end:
        raise ValueError
    source = front_end[front_end.index("--gen_c_file_name") + 1]
    compiler = _without(last, ["-c"], ["-x", "c++"], [source, "-o", OBJECT])
    doubts.check_flags(compiler[1:])
    doubts.check_flags(host.preprocessor[1:])
    compiler = precompiled.without_debug_information(precompiled.joined(compiler))
    # The text is preprocessed already, so Ubuntu's own definition could only spoil the header.
    compiler.append("-U_FORTIFY_SOURCE")
    module_id = front_end[front_end.index("--module_id_file_name") + 1]
    return Pipeline(env, host, devices, pack, compiler, source, module_id)


def _tools(one: Pass) -> list[str]:
    return [Path(command[0]).name for command in one.steps]


def _without(command: list[str], *runs: list[str]) -> list[str]:
    """`command` less each run of words, all of which must be there."""
    for run in runs:
        start = [command[i : i + len(run)] for i in range(len(command))].index(run)
        command = command[:start] + command[start + len(run) :]
    return command
