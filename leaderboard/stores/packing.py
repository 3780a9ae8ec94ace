"""Gather records into few files, so that a cold start needs few downloads."""

from collections.abc import Container, Iterator, Mapping, Sequence

from leaderboard.records import Record, encode
from leaderboard.stores import layout
from leaderboard.stores.layout import RecordFile

# Below the size at which the Hub moves a text file out of git.
PACK_BYTES = 8 * 1000**2
MAX_LOOSE = 8
# The Hub advises fewer than 100 files a commit.
MAX_MERGED = 90


def _packs(lines: list[bytes]) -> Iterator[bytes]:
    start, size = 0, 0
    for end, line in enumerate(lines):
        if size and size + len(line) > PACK_BYTES:
            yield b"".join(lines[start:end])
            start, size = end, 0
        size += len(line)
    yield b"".join(lines[start:])


def files_for(records: Sequence[Record], taken: Container[str]) -> dict[str, bytes]:
    """Return a file for each of a few new records, or packs for many."""
    files: dict[str, bytes] = {}
    for folder in layout.FOLDERS:
        in_folder = [record for record in records if layout.folder_of(record) == folder]
        if len(in_folder) < MAX_LOOSE:
            files |= {layout.record_path(record, taken): encode(record) for record in in_folder}
        else:
            files |= {layout.pack_path(folder, pack, taken): pack for pack in _packs(list(map(encode, in_folder)))}
    return files


def due_for_merging(folder: str, files: Mapping[str, RecordFile]) -> list[str]:
    """Return the paths to merge into one pack, if any. A file with a record that was skipped is never among them.

    A pack joins only while it is at most twice the size of the rest. So there are few packs, and a large one is
    rarely rewritten.
    """
    sound = [path for path, file in files.items() if path.startswith(f"{folder}/") and not file.skipped]
    chosen = sorted(path for path in sound if not layout.is_pack(path))[:MAX_MERGED]
    if len(chosen) < MAX_LOOSE:
        chosen = []
    size = sum(files[path].size for path in chosen)
    for path in sorted(filter(layout.is_pack, sound), key=lambda path: files[path].size):
        if size + files[path].size > PACK_BYTES:
            break
        if files[path].size > 2 * size:
            if len(chosen) > 1:
                break
            chosen, size = [], 0
        chosen.append(path)
        size += files[path].size
    return chosen if len(chosen) > 1 else []


def merged(sources: Mapping[str, tuple[RecordFile, bytes]]) -> bytes:
    """Return the records' own lines, oldest first and each once."""
    lines = sorted(
        (head.created, head.id, content[head.offset : head.offset + head.length])
        for file, content in sources.values()
        for head in file.heads
    )
    unique: dict[str, bytes] = {}
    for _, key, line in lines:
        unique.setdefault(key, line.replace(b"\r", b"").replace(b"\n", b"") + b"\n")
    return b"".join(unique.values())
