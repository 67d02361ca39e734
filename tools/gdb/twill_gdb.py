"""gdb commands for twill's fibers, in a live process or a core file.

    twill fibers              list them
    twill backtrace ID        show one's stack
    twill apply ID COMMAND    run any command, such as "frame apply level 3 info locals", on it
    twill gcore FILE          write a core file that has the fibers' stacks

They change nothing in the process. They need twill's debug information.
"""

import bisect
import json
import os
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, Iterator, Optional

import gdb
import gdb.unwinder

# A suspended context: its size in words, and the registers at its start. See src/arch.
X86_64_CONTEXT = (7, ["r15", "r14", "r13", "r12", "rbx", "rbp", "rip"])
AARCH64_CONTEXT = (20, ["x29", "pc"] + [f"x{n}" for n in range(19, 29)])
PT_LOAD = 1
ADDRESS_MASK = (1 << 48) - 1  # above it, AArch64 may sign a return address
WAITS_ON_HANDLES = ("readable", "writable", "accept", "file", "close")


def word(value: Any) -> int:
    """The bits of an integer or a pointer, atomic or not."""
    memory = gdb.selected_inferior().read_memory(int(value.address), value.type.sizeof)
    return int.from_bytes(bytes(memory), "little")


def view(address: int, type_name: str) -> Any:
    return gdb.Value(address).cast(gdb.lookup_type(type_name).pointer()).dereference()


def follow(pointer: Any, type_name: str) -> Any:
    return view(word(pointer), type_name)


@dataclass
class Fiber:
    runtime: int
    descriptor: Any
    worker: Any  # the one that runs it, or None

    @property
    def id(self) -> int:
        return word(self.descriptor["id"])

    @property
    def sp(self) -> int:
        return word(self.descriptor["context"]["sp"])

    def name(self) -> str:
        if not word(self.descriptor["name"]):
            return ""
        return " " + json.dumps(self.descriptor["name"].string("utf-8", "replace"))

    @property
    def own_thread(self) -> Any:
        """Its agent, if that is a thread of its own, or else None."""
        if not word(self.descriptor["agent"]):
            return None
        agent = follow(self.descriptor["agent"], "struct agent")
        return agent if word(agent["is_own_thread"]) else None

    def state(self) -> str:
        if (agent := self.own_thread) is not None:
            doing = wait_of(follow(agent["thread"], "struct twill_fiber")) or "running"
            return f"{doing} on its own thread {word(agent['handle']['id'])}"
        if self.worker is not None:
            return f"running on worker {word(self.worker['index'])}"
        if not self.sp and word(self.descriptor["stack"]):
            return "switching"
        if not self.sp and str(self.descriptor["continuation"]) != "CONTINUATION_WAITING":
            return "yet to start"
        return wait_of(self.descriptor) or "ready to run"

    def __str__(self) -> str:
        site = gdb.find_pc_line(word(self.descriptor["spawn_site"]) - 1)
        origin = f", spawned at {site.symtab.filename}:{site.line}" if site.symtab else ""
        entry = describe(word(self.descriptor["fn"]))
        return f"{self.runtime}.{self.id}{self.name()} {self.state()}; runs {entry}{origin}"


def wait_of(descriptor: Any) -> Optional[str]:
    if not word(descriptor["verdict"]["ticket"]):
        return None
    kind = gdb.Value(word(descriptor["wait_kind"])).cast(gdb.lookup_type("enum wait_kind"))
    target = word(descriptor["wait_object"])
    what = str(kind).removeprefix("WAIT_").lower().replace("_", " ")
    if not target:
        return f"waiting: {what}"
    if what in WAITS_ON_HANDLES:
        fd = int(view(target, "struct twill_io")["fd"])
        if fd >= 0:
            return f"waiting: {what} {describe(target)} (fd {fd})"
    return f"waiting: {what} {describe(target)}"


def describe(address: int) -> str:
    """An address, with its symbol if it has one."""
    return str(gdb.Value(address).format_string(format="a"))


def descriptors(slab_pointer: Any) -> Iterator[Any]:
    listing_offset = gdb.lookup_type("struct slab_chunk")["listing"].bitpos // 8
    size = gdb.lookup_type("struct twill_fiber").sizeof
    node = first = word(follow(slab_pointer, "struct slab")["chunks"]["first"])
    while node:
        chunk = view(node - listing_offset, "struct slab_chunk")
        for index in range(word(chunk["carved"])):
            fiber = view(int(chunk["fibers"].address) + index * size, "struct twill_fiber")
            if word(fiber["join"]["state"]):
                yield fiber
        node = word(chunk["listing"]["next"])
        if node == first:
            return


def fibers_of(entry: Any) -> list[Fiber]:
    scheduler = follow(entry["scheduler"], "struct scheduler")
    count = word(scheduler["worker_slots"])
    workers = [follow(scheduler["workers"][n], "struct worker") for n in range(count)]
    running = {word(worker["current"]): worker for worker in workers}
    found = [
        Fiber(word(entry["number"]), descriptor, running.get(int(descriptor.address)))
        for slab in [scheduler["outside_slab"]] + [worker["slab"] for worker in workers]
        for descriptor in descriptors(slab)
    ]
    return sorted(found, key=lambda fiber: fiber.id)


def list_of_runtimes() -> gdb.Value:
    # Link-time optimization describes the variable twice, once with no address, and an expression
    # may find either.
    for symbol in gdb.lookup_static_symbols("registered_runtimes"):
        if symbol.addr_class == gdb.SYMBOL_LOC_STATIC:
            return symbol.value().address
    raise gdb.GdbError("twill is not loaded, or its debug information is missing")


def all_fibers() -> Iterator[Fiber]:
    root = list_of_runtimes()
    address = word(root.cast(gdb.lookup_type("unsigned long").pointer()).dereference())
    while address:
        entry = view(address, "struct registry_entry")
        yield from fibers_of(entry)
        address = word(entry["next"])


def find_fiber(text: str) -> Fiber:
    found = [f for f in all_fibers() if text in (str(f.id), f"{f.runtime}.{f.id}")]
    if len(found) > 1:
        raise gdb.GdbError(f"several runtimes have a fiber {text}: write RUNTIME.{text}")
    if not found:
        raise gdb.GdbError(f'there is no fiber "{text}": see "twill fibers"')
    return found[0]


def saved_registers(sp: int) -> dict[str, int]:
    inferior = gdb.selected_inferior()
    is_arm = "aarch64" in inferior.architecture().name()
    words, names = AARCH64_CONTEXT if is_arm else X86_64_CONTEXT
    values = struct.unpack(f"<{len(names)}Q", bytes(inferior.read_memory(sp, 8 * len(names))))
    if not values[-1] and not values[1]:
        raise gdb.GdbError('the core lacks this stack: use "twill gcore", not gdb\'s own')
    registers = dict(zip(names, values))
    registers["sp" if is_arm else "rsp"] = sp + 8 * words
    if is_arm:
        registers["pc"] &= ADDRESS_MASK
    return registers


@dataclass
class FrameId:
    sp: Any
    pc: Any


class Graft(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Makes a fiber the caller of the thread's innermost frame, as a core's registers are fixed."""

    def __init__(self) -> None:
        super().__init__("twill")
        self.registers: Optional[dict[str, int]] = None
        self.thread_sp = 0

    def __call__(self, frame: Any) -> Any:
        if self.registers is None or int(frame.read_register("sp")) != self.thread_sp:
            return None
        pc = frame.read_register("pc")
        # So low that no stack looks corrupt for lying below it.
        info = frame.create_unwind_info(FrameId(gdb.Value(8).cast(pc.type), pc))
        for name, value in self.registers.items():
            info.add_saved_register(name, gdb.Value(value).cast(pc.type))
        return info


GRAFT = Graft()


def thread_of(fiber: Fiber) -> Optional[gdb.InferiorThread]:
    inferior = gdb.selected_inferior()
    if fiber.worker is not None:
        return inferior.thread_from_handle(struct.pack("<Q", word(fiber.worker["thread"]["id"])))
    wanted = word(fiber.own_thread["handle"]["id"])
    return next((thread for thread in inferior.threads() if thread.ptid[1] == wanted), None)


def apply_on_thread(fiber: Fiber, command: str) -> None:
    thread = thread_of(fiber)
    if thread is None:
        raise gdb.GdbError(f"the fiber is {fiber.state()}, whose thread gdb cannot find")
    gdb.execute(f"thread apply {thread.num} -q {command}")


def apply_to_suspended(fiber: Fiber, command: Optional[str]) -> None:
    level = gdb.selected_frame().level()
    GRAFT.thread_sp = int(gdb.newest_frame().read_register("sp"))
    GRAFT.registers = saved_registers(fiber.sp)
    gdb.invalidate_cached_frames()
    try:
        frames = [gdb.newest_frame()]
        while (older := frames[-1].older()) is not None:
            frames.append(older)
        own = [frame for frame in frames if int(frame.read_register("sp")) != GRAFT.thread_sp]
        own[0].select()
        gdb.execute(command or f"backtrace -{len(own)}")
    finally:
        GRAFT.registers = None
        gdb.invalidate_cached_frames()
        gdb.execute(f"select-frame level {level}")


def apply(fiber: Fiber, command: Optional[str]) -> None:
    """Without a command, shows the backtrace."""
    if fiber.worker is not None or fiber.own_thread is not None:
        apply_on_thread(fiber, command or "backtrace")
    elif fiber.sp:
        apply_to_suspended(fiber, command)
    else:
        raise gdb.GdbError(f"the fiber has no stack to show: it is {fiber.state()}")


def loaded_segments(core: BinaryIO) -> list[tuple[int, int, int]]:
    """Each one's address, size and place in the file, in order of address."""
    header = core.read(64)
    table, sections = struct.unpack_from("<QQ", header, 32)
    entry_size, count = struct.unpack_from("<HH", header, 54)
    if count == 0xFFFF:  # the real count is in the first section header
        core.seek(sections + 44)
        (count,) = struct.unpack("<I", core.read(4))
    core.seek(table)
    entries = [struct.unpack_from("<IIQQQQ", core.read(entry_size)) for _ in range(count)]
    return sorted((at, size, place) for kind, _, place, at, _, size in entries if kind == PT_LOAD)


def add_stacks(path: str) -> None:
    """gdb gives up on a mapping at the first guard page in it, and leaves zeros."""
    with open(path, "r+b") as core:
        segments = loaded_segments(core)
        for fiber in all_fibers():
            top = word(fiber.descriptor["stack"])
            if not top:
                continue
            start = fiber.sp or word(view(top, "struct stack")["limit"])
            at, size, place = segments[bisect.bisect(segments, (start + 1, 0, 0)) - 1]
            if at <= start and top <= at + size:
                core.seek(place + start - at)
                core.write(bytes(gdb.selected_inferior().read_memory(start, top - start)))


class Gcore(gdb.Command):  # type: ignore[misc]
    """Write a core file that has the fibers' stacks: twill gcore FILE."""

    def invoke(self, argument: str, _from_tty: bool) -> None:
        path = os.path.expanduser(argument.strip())
        if not path:
            raise gdb.GdbError("usage: twill gcore FILE")
        gdb.execute(f"generate-core-file {path}")
        add_stacks(path)


class Fibers(gdb.Command):  # type: ignore[misc]
    """List twill's fibers, each as RUNTIME.ID."""

    def invoke(self, _argument: str, _from_tty: bool) -> None:
        for fiber in all_fibers():
            gdb.write(f"{fiber}\n")


class Backtrace(gdb.Command):  # type: ignore[misc]
    """Show a fiber's stack: twill backtrace [RUNTIME.]ID."""

    def invoke(self, argument: str, _from_tty: bool) -> None:
        apply(find_fiber(argument.strip()), None)


class Apply(gdb.Command):  # type: ignore[misc]
    """Run a command on a fiber's stack: twill apply [RUNTIME.]ID COMMAND."""

    def invoke(self, argument: str, _from_tty: bool) -> None:
        which, _, command = argument.strip().partition(" ")
        if not command:
            raise gdb.GdbError("usage: twill apply ID COMMAND")
        apply(find_fiber(which), command)


class Twill(gdb.Command):  # type: ignore[misc]
    """Look at twill's fibers."""


Twill("twill", gdb.COMMAND_STACK, prefix=True)
Fibers("twill fibers", gdb.COMMAND_STACK)
Backtrace("twill backtrace", gdb.COMMAND_STACK)
Apply("twill apply", gdb.COMMAND_STACK)
Gcore("twill gcore", gdb.COMMAND_FILES)
gdb.unwinder.register_unwinder(None, GRAFT, replace=True)
