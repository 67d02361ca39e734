"""Finds each contender's toolchain, and builds its program."""

from __future__ import annotations

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from model import FROM_C, NGINX, PLAIN, TITLES, TWILL, Failed, Run, Skipped

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "bench" / "peers"
OUTPUT = ROOT / "build" / "bench"
CMAKE_BUILD = ROOT / "build" / "demo"  # the release build, with the benchmarks turned on
PREFIX = OUTPUT / "prefix"  # where that build is installed
UNPACKED_NGINX = OUTPUT / "nginx" / "usr" / "sbin" / "nginx"  # by scripts/bench.sh

CLIENT = "client"  # built like a contender, and sends the latency group's requests to them all
TWILL_TLS = "twill_tls"  # stands in for twill in the rows with TLS
TWILL_HTTP = "twill_http"  # and in those with libtwill-http
TWILL_LIBC = "twill_libc"  # and in those with libtwill-libc
TWILL_CXX = "twill_cxx"  # and in those with <twill.hpp>
STAND_INS = {
    TWILL_TLS: "twill with TLS",
    TWILL_HTTP: "twill with HTTP",
    TWILL_LIBC: "twill with libtwill-libc",
    TWILL_CXX: "twill from C++",
}

CONDA_GO = "go-nocgo=1.26"
DEBIAN_CRATES = Path("/usr/share/cargo/registry")
CMAKE_PEER_PACKAGES = {
    "boost": "libboost-fiber-dev",
    "openmp": "a compiler with OpenMP",
    "libuv": "libuv1-dev",
    "liburing": "liburing-dev",
    TWILL_TLS: "libssl-dev",
    TWILL_HTTP: "libssl-dev, libnghttp2-dev and zlib1g-dev",
    TWILL_LIBC: "libhiredis-dev",
    PLAIN: "libhiredis-dev",
}
# The preset leaves the add-ons out, to build quickly.
ADDON_OPTIONS = {
    TWILL_TLS: ["-DTWILL_WITH_TLS=AUTO"],
    TWILL_HTTP: ["-DTWILL_WITH_TLS=AUTO", "-DTWILL_WITH_HTTP=AUTO"],
}


@dataclass(frozen=True)
class Program:
    path: Path
    version: str


def stand_in(run: Run) -> str:
    """The name of twill's program for a run."""
    choices = {TWILL_HTTP: run.http, TWILL_TLS: run.tls, TWILL_LIBC: run.libc, TWILL_CXX: run.cxx}
    return next((name for name, wanted in choices.items() if wanted), TWILL)


def _run(*command: str | Path, cwd: Path = ROOT) -> str:
    """Returns a command's output, which is shown only if the command fails."""
    try:
        done = subprocess.run(
            command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    except OSError as error:
        raise Failed(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise Failed(f"{' '.join(map(str, command))}\n{done.stdout}")
    return done.stdout


def _configured() -> dict[str, str]:
    found: dict[str, str] = json.loads((CMAKE_BUILD / "bench" / "configured.json").read_text())
    return found


def _build_targets(*targets: str) -> None:
    jobs = os.environ.get("JOBS", str(len(os.sched_getaffinity(0))))
    _run("cmake", "--build", CMAKE_BUILD, "--parallel", jobs, "--target", *targets)


def _build_with_cmake(name: str) -> Program:
    target = f"{name}_bench"
    if target not in _configured()["programs"].split():
        # Its library may have been installed since.
        _run("cmake", *ADDON_OPTIONS.get(name, []), CMAKE_BUILD)
    if target not in _configured()["programs"].split():
        raise Skipped(f"it needs {CMAKE_PEER_PACKAGES[name]}")
    _build_targets(target)
    return Program(CMAKE_BUILD / "bench" / target, _configured().get(name, ""))


def _build_and_install(name: str) -> Program:
    """twill's programs run against its installed libraries, as a user's do."""
    built = _build_with_cmake(name)
    _build_targets(*_configured()["libraries"].split())
    install = ("env", "--unset=DESTDIR", "cmake", "--install", CMAKE_BUILD, "--prefix", PREFIX)
    _run(*install)
    _run(*install, "--component", "bench")
    return Program(PREFIX / "bin" / built.path.name, built.version)


def _find_go() -> str:
    if chosen := os.environ.get("GO"):
        return os.path.abspath(shutil.which(chosen) or chosen)
    prefix = OUTPUT / "conda-go"
    conda_go = prefix / "bin" / "go"
    if not conda_go.exists() and shutil.which("micromamba"):
        print(f"Fetching conda-forge's {CONDA_GO} into {prefix}", file=sys.stderr)
        channel = ("--override-channels", "--channel", "conda-forge")
        try:
            _run("micromamba", "create", "--yes", "--prefix", prefix, *channel, CONDA_GO)
        except Failed as error:
            print(f"That failed, so the system's Go will do: {error}", file=sys.stderr)
    if go := shutil.which(conda_go) or shutil.which("go"):
        return str(go)
    raise Skipped("it needs golang-go or micromamba, or the variable GO")


def _build_go() -> Program:
    go, program = _find_go(), OUTPUT / "go_bench"
    # There is no go.mod, whose version line would hold a newer Go to an older runtime's behaviour.
    sources = sorted(path.name for path in (PEERS / "go").glob("*.go"))
    _run("env", "CGO_ENABLED=0", go, "build", "-o", program, *sources, cwd=PEERS / "go")
    return Program(program, _run(go, "env", "GOVERSION").strip().removeprefix("go"))


def _build_tokio() -> Program:
    if not shutil.which("cargo"):
        raise Skipped("it needs cargo")
    for crate in ("tokio", "async-channel"):
        if not any(DEBIAN_CRATES.glob(f"{crate}-[0-9]*")):
            raise Skipped(f"it needs librust-{crate}-dev")
    # Cargo writes its lock file beside the manifest, so it works on a copy. A fresh lock file each
    # time follows the distribution's upgrades.
    copy = OUTPUT / "tokio"
    shutil.copytree(PEERS / "tokio", copy, dirs_exist_ok=True)
    (copy / "Cargo.lock").unlink(missing_ok=True)
    registry = (
        *("--config", 'source.crates-io.replace-with="debian"'),
        *("--config", f'source.debian.directory="{DEBIAN_CRATES}"'),
    )
    _run("cargo", *registry, "build", "--offline", "--release", "--target-dir=target", cwd=copy)
    locked = re.search(r'name = "tokio"\nversion = "(.*)"', (copy / "Cargo.lock").read_text())
    return Program(copy / "target" / "release" / "tokio-peer", locked[1] if locked else "")


def _find_nginx() -> Program:
    found = shutil.which(UNPACKED_NGINX) or shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if not found:
        raise Skipped("it needs nginx, which --install-peers fetches")
    return Program(Path(found), _run(found, "-v").strip().rpartition("/")[2])


def build_client() -> Program:
    return _build_with_cmake(CLIENT)


def _title(name: str) -> str:
    return STAND_INS.get(name) or TITLES[name]


def build_programs(names: Sequence[str]) -> dict[str, Program]:
    """Builds those contenders that can be built here, and says which cannot."""
    OUTPUT.mkdir(parents=True, exist_ok=True)
    print(f"Building {', '.join(map(_title, names))}", file=sys.stderr)
    builders: dict[str, Callable[[], Program]] = {
        TWILL: lambda: _build_and_install(TWILL),
        **{name: functools.partial(_build_and_install, name) for name in STAND_INS},
        FROM_C: lambda: Program(_build_and_install(TWILL).path, ""),
        PLAIN: lambda: _build_and_install(PLAIN),
        "go": _build_go,
        "tokio": _build_tokio,
        NGINX: _find_nginx,
    }
    shutil.rmtree(PREFIX, ignore_errors=True)  # installing compares times only to the second
    programs = {}
    for name in names:
        try:
            programs[name] = builders[name]() if name in builders else _build_with_cmake(name)
        except Skipped as reason:
            print(f"Skipping {_title(name)}: {reason}", file=sys.stderr)
    return programs
