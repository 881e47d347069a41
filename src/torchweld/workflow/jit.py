"""Serve `jit.builder`. The order comes on standard input, and the answer goes to the output."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from torchweld.base import cache, progress
from torchweld.base.findings import TorchweldError, as_text
from torchweld.engine import eviction
from torchweld.engine.context import BuildContext
from torchweld.jit.loader import Receipt, Request
from torchweld.kit import assemble, unsupported
from torchweld.kit import python as pythons
from torchweld.kit.machine import Machine
from torchweld.kit.model import Kit, KitRequest, Torch
from torchweld.project.model import Project, Target
from torchweld.target.platform import Platform
from torchweld.toolchain.flags import split
from torchweld.workflow import audits, jit_environment, native, system_errors
from torchweld.workflow.failures import explaining


class _Log(progress.Listener):
    def started(self, activity: str) -> None:
        self.said(activity)

    def said(self, text: str) -> None:
        print(text, file=sys.stderr)


def build(request: Request, kit_request: KitRequest) -> Receipt:
    torch, python = assemble.runtime(kit_request)
    target = _target(request, torch)
    kit, notes = assemble.assemble(kit_request, torch, python, needs_cuda=target.uses_cuda)
    project = Project(target.sources[0].parent, (target,))
    ctx = BuildContext(kit, project.root, int(os.environ.get("MAX_JOBS") or 0))
    # A flag may name a file, such as one with more flags.
    written = (*target.flags, *target.cuda_flags, *target.link_flags)
    named = (project.root / flag.lstrip("@").rpartition("=")[2] for flag in written if "." in flag)
    tools = ctx.inputs.of_files(stamped=(*_compilers(kit), *named))
    with explaining(target.sources, ctx):
        built = native.build_project(project, native.plan_project(project, ctx), ctx)
    binary = built.binaries[target.name]
    folders = [torch.lib_dir, *(Path(flag[2:]) for flag in target.link_flags if flag[:2] == "-L")]
    audits.check({binary.name: binary.path}, binary.name, ctx, folders)
    path = cache.build_dir("jit", binary.path.name, binary.name)
    cache.write_once(path, binary.path.read_bytes).chmod(0o755)
    for finding in (*notes, *ctx.findings):
        if finding.severity == "warning":
            print(as_text(finding), file=sys.stderr)
    read = [[tools], binary.inputs, *(each.result.inputs for each in built.objects)]
    return Receipt(
        path=str(path),
        roots={name[1:-1]: root for name, root in ctx.inputs.roots.items()},
        inputs=None if None in read else [record for each in read for record in each or ()],
    )


def _target(request: Request, torch: Torch) -> Target:
    name, is_program = request["name"], request["kind"] == "program"
    is_windows = torch.platform.is_windows
    sources = tuple(map(Path, request["sources"]))
    if not sources:
        raise SystemExit("error: `sources` is empty.")

    def flags(written: list[str]) -> tuple[str, ...]:
        # Stock torch passes them through a shell.
        return tuple(
            flag for each in written for flag in ([each] if os.path.exists(each) else split(each))
        )

    unsupported.refuse_kernels({path.suffix.lower() for path in sources}, torch)
    host = os.environ.get("CC")
    run_path = [f"-Wl,-rpath,{torch.lib_dir}"] if is_program else []
    return Target(
        name=name,
        kind="executable" if is_program else "extension",
        sources=sources,
        include_dirs=tuple(map(Path, request["include_dirs"])),
        defines=()
        if is_program
        else (f"TORCH_EXTENSION_NAME={name}", "TORCH_API_INCLUDE_EXTENSION_H"),
        # As with stock torch: assertions on, no optimisation, and on Linux .c files as C++.
        flags=(*([] if is_windows else ["-xc++"]), "-O0", "-UNDEBUG", *flags(request["flags"])),
        cuda_flags=(*(["-ccbin", host] if host else []), *flags(request["cuda_flags"])),
        link_flags=(*run_path, *flags(request["link_flags"])),
        is_imported=request["kind"] == "module",
        uses_cuda=request["with_cuda"] or any(path.suffix.lower() == ".cu" for path in sources),
        wheel_paths=() if is_program else (name + torch.platform.system.module_suffix,),
    )


def _compilers(kit: Kit) -> list[Path]:
    return [*([kit.gcc.cxx] if kit.gcc else []), *([kit.cuda.nvcc] if kit.cuda else [])]


def _answer(order: dict[str, Any]) -> object:
    request = KitRequest(torch=order.get("torch"), python=order["python"], is_for_this_machine=True)
    if "request" in order:
        return build(order["request"], request)
    python, machine = pythons.find(request.python, Platform.host()), Machine.current()
    return jit_environment.changes(python, request, machine, with_compiler=order["compiler"])[0]


def main() -> None:
    order = json.load(sys.stdin)
    listener = _Log() if order["verbose"] else progress.Listener()
    try:
        with progress.listening(listener), eviction.lease():
            answer = _answer(order)
    except (TorchweldError, OSError) as error:
        text = as_text(system_errors.explained(error)) if isinstance(error, OSError) else str(error)
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.exit(1)
    print(json.dumps(answer))
