"""Writes small Windows binaries that Wine loads. Every export is a function that returns at once."""

import struct

MACHINES = {"x86": 0x14C, "x64": 0x8664, "arm64": 0xAA64}
START = 0x1000
EXPORTS, IMPORTS, RESOURCES, LOAD_CONFIG, DELAY_IMPORTS, MANAGED = 0, 1, 2, 10, 13, 14


class Image:
    """One section, which holds everything."""

    def __init__(self, architecture):
        self.word = "I" if architecture == "x86" else "Q"
        self.content = bytearray(b"\x31\xc0\xc3")
        self.tables = {}

    def next_address(self):
        self.content += bytes(-len(self.content) % 8)
        return START + len(self.content)

    def add(self, data):
        address = self.next_address()
        self.content += data
        return address

    def add_text(self, text):
        return self.add(text.encode() + b"\0")

    def add_numbers(self, code, numbers):
        return self.add(struct.pack(f"<{len(numbers)}{code}", *numbers))

    def add_table(self, index, data):
        self.tables[index] = (self.add(data), len(data))

    def add_exports(self, exports):
        names = sorted(exports)
        header = self.add(bytes(40))
        functions = [self.add_text(exports[name]) if exports[name] else START for name in names]
        lists = [("I", functions), ("I", [self.add_text(name) for name in names]), ("H", range(len(names)))]
        fields = [self.add_text("library"), 1, len(names), len(names), *(self.add_numbers(*item) for item in lists)]
        struct.pack_into("<7I", self.content, header - START + 12, *fields)
        self.tables[EXPORTS] = (header, self.next_address() - header)

    def add_imports(self, imports, delayed):
        by_ordinal = 1 << (8 * struct.calcsize(self.word) - 1)
        table = b""
        for library, symbols in imports.items():
            thunks = [by_ordinal | item if isinstance(item, int) else self.add_text("\0\0" + item) for item in symbols]
            names, addresses = (self.add_numbers(self.word, [*thunks, 0]) for _ in range(2))
            name = self.add_text(library)
            fields = (
                [1, name, self.add(bytes(8)), addresses, names, 0, 0, 0] if delayed else [names, 0, 0, name, addresses]
            )
            table += struct.pack(f"<{len(fields)}I", *fields)
        self.add_table(DELAY_IMPORTS if delayed else IMPORTS, table + bytes(32 if delayed else 20))

    def add_resources(self, resources):
        """Each is (type, number, content)."""

        def directory(*entries):
            return struct.pack("<14xH", len(entries)) + b"".join(struct.pack("<II", *entry) for entry in entries)

        inner = 1 << 31
        starts = [16 + 8 * len(resources) + 64 * index for index in range(len(resources))]
        table = directory(*((kind, inner | start) for (kind, _, _), start in zip(resources, starts, strict=True)))
        for (_, number, content), start in zip(resources, starts, strict=True):
            table += directory((number, inner | start + 24)) + directory((0x409, start + 48))
            table += struct.pack("<II8x", self.add(content), len(content))
        self.add_table(RESOURCES, table)


def version_resource(version):
    a, b, c, d = map(int, [*version.split("."), 0, 0, 0][:4])
    fixed = struct.pack("<II8H28x", 0xFEEF04BD, 0x10000, b, a, d, c, b, a, d, c)
    return struct.pack("<3H", 92, 52, 0) + "VS_VERSION_INFO\0\0".encode("utf-16-le") + fixed


def pe_file(
    imports=None,
    exports=("f",),
    *,
    architecture="x64",
    program=False,
    delayed=None,
    version=None,
    manifest=None,
    load_flags=0,
    strings=(),
    metadata=None,
):
    """Imports are {library: names or ordinals}, or just libraries. Exports are names, or {name: forwarder}."""
    image = Image(architecture)
    wide = image.word == "Q"
    for text in strings:
        image.add_text("\0" + text)
    if exports:
        image.add_exports(exports if isinstance(exports, dict) else dict.fromkeys(exports))
    for table, is_delayed in ((imports, False), (delayed, True)):
        if table:
            image.add_imports(table if isinstance(table, dict) else dict.fromkeys(table, ("f",)), is_delayed)
    resources = [(16, 1, version_resource(version))] if version else []
    resources += [(24, 1 if program else 2, manifest.encode())] if manifest else []
    if resources:
        image.add_resources(resources)
    if load_flags:
        image.add_table(LOAD_CONFIG, struct.pack("<I74xH32x" if wide else "<I50xH56x", 112, load_flags))
    if metadata:
        image.add_table(MANAGED, struct.pack("<IHH3I52x", 72, 2, 5, image.add(metadata), len(metadata), 1))

    content = image.content + bytes(-len(image.content) % 0x1000)
    optional = struct.pack("<HBB12xI4x", 0x20B if wide else 0x10B, 14, 29, START if program else 0)
    optional += struct.pack("<Q", 0x180000000) if wide else struct.pack("<4xI", 0x10000000)
    optional += struct.pack("<II6H4xII4xHH", 0x1000, 0x200, 6, 0, 0, 0, 6, 0, START + len(content), 0x200, 3, 0x140)
    optional += struct.pack(f"<4{image.word}4xI", 1 << 20, 0x1000, 1 << 20, 0x1000, 16)
    optional += b"".join(struct.pack("<II", *image.tables.get(index, (0, 0))) for index in range(16))
    flags = 2 | (0x20 if wide else 0x100) | (0 if program else 0x2000)
    header = (
        b"MZ" + struct.pack("<58xI4sHH12xHH", 64, b"PE", MACHINES[architecture], 1, len(optional), flags) + optional
    )
    header += struct.pack("<8s4I12xI", b".rdata", len(content), START, len(content), 0x200, 0xE0000060)
    return header.ljust(0x200, b"\0") + content
