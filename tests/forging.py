"""Model files that were altered and given a right checksum, so that they reach the loader's checks.

python tests/forging.py MINUTES     fuzz for that long, and print each crash, hang or panic (Linux)
"""

import io
import json
import os
import random
import signal
import sys
import tempfile
import time
import warnings
import zlib
from contextlib import suppress
from pathlib import Path

import msgpack
import numpy as np
import ogive
import plants
from model_zoo import NUMBER, TABLE, ZOO, answers, fitted
from ogive.errors import OgiveError

SAVED = Path(__file__).parent / "saved"
ODD = {
    int: [0, 1, 2, 7, 65, 1000, 99_999, 2**31, 2**63, 2**64 - 1],
    float: [0.0, -1.0, 1e-300, 1e300, 1e15, np.nan, np.inf, -np.inf],
}


def body_of(path):
    return msgpack.unpackb(msgpack.unpackb(path.read_bytes())[2])


def version_of(path):
    return msgpack.unpackb(path.read_bytes())[1]


def sealed(body, version):
    """A file as `docs/format.md` describes it."""
    return msgpack.packb(["ogive", version, body, zlib.crc32(body)])


def with_lookups(model):
    """A copy that reads each text column through tables of random numbers, as no fit yet does."""
    file = io.BytesIO()
    model.save(file)
    _, version, packed, _ = msgpack.unpackb(file.getvalue())
    body = msgpack.unpackb(packed)
    columns = body["model"]["table"]["encoding"]["columns"]
    rng = np.random.default_rng(0)
    for member in body["model"]["table"]["members"]:
        tables = member["features"]["tables"]
        for each in member["features"]["inputs"]:
            if levels := columns[each["column"]]["kind"].get("levels"):
                each["form"] = {"lookup": {"table": len(tables)}}
                values = rng.normal(size=len(levels["shares"])).tolist()
                tables.append({"values": values, "is_trained": False})
    return ogive.load(io.BytesIO(sealed(msgpack.packb(body), version)))


def places(value, path=""):
    """Every container in a body with a key into it, but for the middles of long lists."""
    keys = (
        list(value)
        if isinstance(value, dict)
        else sorted({0, len(value) - 1} & set(range(len(value))))
    )
    for key in keys:
        yield value, key, f"{path}.{key}"
        if isinstance(value[key], dict | list):
            yield from places(value[key], f"{path}.{key}")


def alter(tree, chance):
    """Changes one value to an odd one, or to another of its type from the tree. Says which."""
    everywhere = list(places(tree))
    holder, key, path = chance.choice(everywhere)
    old = holder[key]
    alike = [each[at] for each, at, _ in everywhere if type(each[at]) is type(old)]
    choices = [None, msgpack.unpackb(msgpack.packb(chance.choice(alike))), *ODD.get(type(old), [])]
    choices += [[], old[:-1], old * 2, old[::-1]] if isinstance(old, list) else []
    holder[key] = (not old) if isinstance(old, bool) else chance.choice(choices)
    return f"{path} = {str(holder[key])[:40]}"


def forge(source, seed, folder):
    """The forged file, and what was changed in it."""
    body, chance, path = body_of(source), random.Random(seed), folder / "forged.ogive"
    kind = chance.choice(["model"] * 6 + ["bytes", "notes"])
    if kind == "bytes":
        content = bytearray(msgpack.packb(body))
        for _ in range(chance.choice([1, 1, 3, 20])):
            content[chance.randrange(len(content) - len(body["notes"]))] = chance.randrange(256)
        path.write_bytes(sealed(bytes(content), version_of(source)))
        return path, "bytes"
    tree = body["model"] if kind == "model" else json.loads(body["notes"])
    changes = [alter(tree, chance) for _ in range(chance.choice([1, 1, 1, 2, 3])) if tree]
    body["notes"] = json.dumps(tree) if kind == "notes" else body["notes"]
    path.write_bytes(sealed(msgpack.packb(body), version_of(source)))
    return path, f"{kind}{'; '.join(changes)}"


def calls_on(model, scratch):
    yield lambda: (repr(model.summary()), model.save(scratch))
    if hasattr(model, "simulate"):
        yield lambda: model.simulate(plants.U[:60], plants.Y[:50])
        yield lambda: model.predict(plants.U[:70], plants.Y[:70])
        yield lambda: model.stepper().step([0, 0])
        if hasattr(model, "forecast"):
            yield lambda: model.forecast(5, plants.U[:5], 0.9)
        return
    table, has_classes = TABLE[:60], hasattr(model, "classes_")
    y = np.resize(model.classes_, 60) if has_classes else NUMBER[:60]
    for name in ("extrapolation", "extrapolation_by_column", "gradient", "transform"):
        yield lambda name=name: getattr(model, name)(table)
    yield lambda: (answers(model, table), model.predict_one(table.iloc[0].to_dict()))
    yield lambda: (model.predict_set if has_classes else model.predict_interval)(table)
    yield lambda: has_classes or model.predict_interval(table, kind="confidence")
    yield lambda: model.evaluate(table, y)
    yield lambda: model.partial_fit(table, y)


def use(source, path, change):
    """Forged notes may fail in Python in any way; a forged model, only with ogive's errors."""
    model = ogive.load(path, *[plants.relaxation] * ("Hybrid" in source.name))
    for call in calls_on(model, path.with_name("again.ogive")):
        with suppress(Exception if change.startswith("notes") else OgiveError):
            call()


def sources(folder):
    for kind in ZOO:
        fitted(kind)[0].save(folder / f"{kind}.ogive")
    return sorted([*SAVED.glob("*.ogive"), *folder.glob("*.ogive")])


def campaign(minutes, folder):
    """Each child tries files until one kills it."""
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
    files, end, note = sources(folder), time.monotonic() + 60 * minutes, folder / "latest"
    first = seed = random.randrange(10**9)
    while time.monotonic() < end:
        if not os.fork():
            os.close(2)
            while time.monotonic() < end:
                source = files[seed % len(files)]
                path, change = forge(source, seed, folder)
                note.write_text(f"{seed} {source.stem} {change}")
                signal.alarm(10)
                try:
                    with suppress(OgiveError):
                        use(source, path, change)
                except BaseException as error:
                    print(repr(error)[:100], note.read_text(), flush=True)
                seed += 1
            os._exit(0)
        if status := os.wait()[1]:
            print(f"Died with status {status}:", note.read_text(), flush=True)
        seed = int(note.read_text().split()[0]) + 1
    print(f"Tried {seed - first:,} files")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        campaign(float(sys.argv[1]), Path(name))
