"""Runs each kind of export in the real thing. Each gives a table's answers and labels."""

import ctypes
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import openpyxl
import pandas as pd
import pytest
from ogive import export

TABLE_NAME = 'my "rows"; --'


def records(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


def program(name):
    return shutil.which(name) or pytest.skip(f"install {name} to run this export")


def in_onnx(model, table, folder):
    export.to_onnx(model, path := folder / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)

    def column(given):
        if given.type == "tensor(string)":
            return np.array(
                [
                    ["" if (cell := row[given.name]) is None else str(cell)]
                    for row in records(table)
                ],
                object,
            )
        # A graph that reads no column has a stand-in, to count the rows.
        return table.assign(rows=0)[[given.name]].to_numpy(float, na_value=np.nan)

    answers, *labels = session.run(
        None, {given.name: column(given) for given in session.get_inputs()}
    )
    return answers, labels[0] if labels else None


def fresh_python(folder, script, given):
    """With no site packages, so with the standard library only."""
    prelude = (
        "import json, sys; sys.path.insert(0, '.'); import model; given = json.load(sys.stdin)\n"
    )
    command = [sys.executable, "-I", "-S", "-c", f"{prelude}{script}\njson.dump(found, sys.stdout)"]
    return json.loads(
        subprocess.check_output(command, cwd=folder, input=json.dumps(given), text=True)
    )


def in_python(model, table, folder):
    export.to_python(model, folder / "model.py")
    script = (
        "calls = getattr(model, 'predict_proba', model.predict), model.predict\n"
        "found = [list(map(call, given)) for call in calls]"
    )
    return fresh_python(folder, script, records(table))


class Compiled:
    def __init__(self, model, folder):
        export.to_c(model, source := folder / "model.c", name="plant")
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
        subprocess.run(
            [program("gcc"), *strict, "-shared", "-fPIC", source, "-o", folder / "model.so", "-lm"],
            check=True,
        )
        self.library = ctypes.CDLL(folder / "model.so")
        self.numbers, self.texts, self.outputs = map(self._names, ("number", "text", "output"))

    def _names(self, kind):
        names = ctypes.cast(
            getattr(self.library, f"plant_{kind}_names"), ctypes.POINTER(ctypes.c_char_p)
        )
        found = []
        while (name := names[len(found)]) is not None:
            found.append(name.decode())
        return found

    def row(self, row):
        numbers = np.array([row[name] for name in self.numbers], float)
        texts = [None if row[name] is None else str(row[name]).encode() for name in self.texts]
        return numbers.ctypes, (ctypes.c_char_p * len(texts))(*texts)


def in_c(model, table, folder):
    compiled = Compiled(model, folder)
    answers = np.zeros((len(table), len(compiled.outputs)))
    best = [
        compiled.library.plant_predict(*compiled.row(row), answer.ctypes)
        for row, answer in zip(records(table), answers, strict=True)
    ]
    return answers, [compiled.outputs[index] for index in best]


def _query(model, folder):
    export.to_sql(model, folder / "model.sql", table=TABLE_NAME, keep=["key"])
    return (folder / "model.sql").read_text(encoding="utf-8")


def _of_result(result):
    result = result.sort_values("key").drop(columns="key")
    is_classes = result.columns[0].startswith("probability_")
    return (result.iloc[:, :-1] if is_classes else result).to_numpy(), result.iloc[:, -1]


def in_duckdb(model, table, folder):
    with duckdb.connect() as database:
        database.register(TABLE_NAME, table.assign(key=range(len(table))))
        return _of_result(database.sql(_query(model, folder)).df())


def in_sqlite(model, table, folder):
    with closing(sqlite3.connect(":memory:")) as database:
        table.assign(key=range(len(table))).to_sql(TABLE_NAME, database, index=False)
        return _of_result(pd.read_sql(_query(model, folder), database))


def recalculated(books, folder):
    """The rows of each workbook's first sheet, after LibreOffice has computed them."""
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [
        program("soffice"),
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        folder / "done",
        *books,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return [
        list(openpyxl.load_workbook(folder / "done" / book.name, data_only=True).active.values)
        for book in books
    ]
